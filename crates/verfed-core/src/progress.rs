//! What a party reports while it works.

use std::sync::Arc;

/// A report from a running party.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// The start of a stage. The names are those of `stages` in `run.json`.
    Stage(&'a str),
    /// The rough share of the stage that is done, from 0 to 1.
    Progress(f64),
    /// A remark that needs no action.
    Note(&'a str),
    /// A warning, which is also kept in `run.json`.
    Warning(&'a str),
}

/// A callback that receives each event with the name of the party that it comes from.
pub type Observer = Arc<dyn Fn(&str, Event<'_>) + Send + Sync>;

/// One party's channel to the observer.
pub struct Progress {
    party: String,
    observer: Option<Observer>,
    warnings: Vec<String>,
    /// The index of the part of the stage that is under way, and the number of equal parts.
    part: (usize, usize),
}

impl Progress {
    pub fn new(party: &str, observer: Option<Observer>) -> Self {
        Self { party: party.into(), observer, warnings: Vec::new(), part: (0, 1) }
    }

    /// Makes a channel that nobody observes.
    pub fn silent() -> Self {
        Self::new("", None)
    }

    /// Makes a channel for another thread of the same party. Its warnings are not kept.
    pub fn fork(&self) -> Self {
        Self::new(&self.party, self.observer.clone())
    }

    /// Reports that a stage begins.
    pub fn stage(&mut self, name: &str) {
        self.part(0, 1);
        self.emit(Event::Stage(name));
    }

    /// Scales later progress to part `index` of a stage that has `of` equal parts.
    pub fn part(&mut self, index: usize, of: usize) {
        self.part = (index, of);
    }

    /// Reports the share of the current part that is done, from 0 to 1.
    pub fn advance(&self, share: f64) {
        self.emit(Event::Progress((self.part.0 as f64 + share.clamp(0.0, 1.0)) / self.part.1 as f64));
    }

    pub fn note(&self, text: impl AsRef<str>) {
        self.emit(Event::Note(text.as_ref()));
    }

    /// Reports a warning and keeps it, unless it was given before.
    pub fn warn(&mut self, text: impl Into<String>) {
        let text = text.into();
        if !self.warnings.contains(&text) {
            self.emit(Event::Warning(&text));
            self.warnings.push(text);
        }
    }

    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    fn emit(&self, event: Event<'_>) {
        if let Some(observer) = &self.observer {
            observer(&self.party, event);
        }
    }
}
