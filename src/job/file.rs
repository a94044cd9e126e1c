//! The text of a job or of a node's file, and errors that point into it.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytes;
use serde::de::DeserializeOwned;
use toml::de::{DeTable, ValueDeserializer};
use verfed_core::format::{printable, suggestion};
use verfed_core::{Error, Result, refuse};

const MAX_BYTES: u64 = 16 << 20;

/// A job's text, with the path that names it in messages.
pub(super) struct JobFile {
    path: PathBuf,
    pub text: String,
}

impl JobFile {
    pub fn new(path: &Path, text: String) -> Self {
        Self { path: path.into(), text }
    }

    pub fn read(path: &Path) -> Result<Self> {
        let mut text = String::new();
        File::open(path)
            .and_then(|file| DecodeReaderBytes::new(file).take(MAX_BYTES).read_to_string(&mut text))
            .map_err(|cause| Error::unreadable(path, cause))?;
        if text.len() as u64 == MAX_BYTES {
            refuse!("{} is over 16 MiB, which is too large for a job file", path.display());
        }
        Ok(Self::new(path, text))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Returns the folder that the file's paths are relative to.
    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        toml::from_str(&self.text).map_err(|error| self.explain(&error))
    }

    /// Parses one nested table, and leaves the others unread.
    pub fn parse_at<T: DeserializeOwned>(&self, keys: &[&str]) -> Result<Option<T>> {
        let root = DeTable::parse(&self.text).map_err(|error| self.explain(&error))?;
        let first = root.get_ref().get(keys[0]);
        let table = keys[1..].iter().fold(first, |value, key| value?.get_ref().get(*key));
        let parsed = table.map(|table| T::deserialize(ValueDeserializer::from(table.clone())));
        parsed.transpose().map_err(|error| self.explain(&error))
    }

    /// Turns a parser's error into one that quotes the line.
    fn explain(&self, error: &toml::de::Error) -> Error {
        let message = reword(error.message());
        let Some(before) = error.span().and_then(|span| self.text.get(..span.start)) else {
            return Error::own(message).within(self.path.display());
        };
        let line_start = before.rfind('\n').map_or(0, |newline| newline + 1);
        let line = self.text[line_start..].lines().next().unwrap_or_default();
        let is_escape = ["escape", "unicode", "hex"].iter().any(|word| message.contains(word));
        let hint = if is_escape && line.contains('\\') {
            "; write a Windows path in single quotes, as in 'C:\\data\\loans.csv'"
        } else {
            ""
        };
        Error::own(format!(
            "{}, line {}, column {}: {message}{hint}\n    {}",
            self.path.display(),
            before.matches('\n').count() + 1,
            before[line_start..].chars().count() + 1,
            // A line that is not TOML may hold a database's password.
            if line.contains("://") { "…".into() } else { printable(line.trim()) },
        ))
    }
}

/// Rewords serde's message, which lists every known name after an unknown one, to suggest the nearest.
fn reword(message: &str) -> String {
    let names: Vec<_> = message.split('`').skip(1).step_by(2).collect();
    let unknown = |noun| format!("unknown {noun} `{}`; {}", names[0], suggestion(names[0], &names[1..]));
    match message.split(" `").next() {
        Some("unknown field") => unknown("key"),
        Some("unknown variant") => unknown("value"),
        Some("missing field") => format!("`{}` must be given", names[0]),
        _ => message.into(),
    }
}
