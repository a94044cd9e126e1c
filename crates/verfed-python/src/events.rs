//! A run's events, as Python gets them.

use pyo3::prelude::*;
use verfed::Event;

/// The fields of `_events.Message`.
#[derive(IntoPyObject)]
pub struct Message {
    party: String,
    kind: &'static str,
    text: String,
    share: f64,
}

impl Message {
    pub fn of(party: &str, event: Event) -> Self {
        let (kind, text, share) = match event {
            Event::Stage(name) => ("stage", name, 0.0),
            Event::Progress(share) => ("progress", "", share),
            Event::Note(text) => ("note", text, 0.0),
            Event::Warning(text) => ("warning", text, 0.0),
            _ => ("other", "", 0.0),
        };
        Self { party: party.into(), kind, text: text.into(), share }
    }
}
