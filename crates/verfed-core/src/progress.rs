//! What a party reports while it works.

use std::sync::Arc;

/// Something that a running party has to say.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// A stage begins. The names are those of `stages` in `run.json`.
    Stage(&'a str),
    /// The stage is about this far along, from 0 to 1.
    Progress(f64),
    Note(&'a str),
    /// Also kept in `run.json`.
    Warning(&'a str),
}

/// Receives each event with the name of the party that it comes from.
pub type Observer = Arc<dyn Fn(&str, Event<'_>) + Send + Sync>;

/// One party's channel to the observer.
pub struct Progress {
    party: String,
    observer: Option<Observer>,
    warnings: Vec<String>,
    /// Which of how many equal parts of the stage is under way.
    part: (usize, usize),
}

impl Progress {
    pub fn new(party: &str, observer: Option<Observer>) -> Self {
        Self { party: party.into(), observer, warnings: Vec::new(), part: (0, 1) }
    }

    /// A channel that nobody observes.
    pub fn silent() -> Self {
        Self::new("", None)
    }

    /// A channel for another thread of the same party. Its warnings are not kept.
    pub fn fork(&self) -> Self {
        Self::new(&self.party, self.observer.clone())
    }

    pub fn stage(&mut self, name: &str) {
        self.part(0, 1);
        self.emit(Event::Stage(name));
    }

    /// From now on, progress is that of one part of the stage.
    pub fn part(&mut self, index: usize, of: usize) {
        self.part = (index, of);
    }

    pub fn advance(&self, share: f64) {
        self.emit(Event::Progress((self.part.0 as f64 + share.clamp(0.0, 1.0)) / self.part.1 as f64));
    }

    pub fn note(&self, text: impl AsRef<str>) {
        self.emit(Event::Note(text.as_ref()));
    }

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
