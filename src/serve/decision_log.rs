//! The label party's log of its answers: a line of JSON for each row that was asked for.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::Value;
use verfed_core::{Error, Result};

use super::http::{Answer, Query, Refusal, Score};
use super::log_file;
use crate::clock;

const START: &[u8] = br#"{"time":"#;

/// A file that is only appended to. It is opened for each round, so that it can be rotated by renaming it.
pub struct DecisionLog {
    path: PathBuf,
}

#[derive(Serialize)]
struct Line<'a> {
    time: &'a str,
    request_id: &'a Option<Box<str>>,
    id: &'a [String],
    features: &'a BTreeMap<String, Value>,
    #[serde(flatten)]
    score: Option<&'a Score>,
    #[serde(flatten)]
    refusal: Option<&'a Refusal>,
}

impl DecisionLog {
    /// Returns whether the file is a log already, empty or absent, so that appending to it spoils nothing.
    pub fn can_extend(path: &Path) -> bool {
        START.starts_with(&log_file::head(path, START.len()))
    }

    pub fn open(path: &Path) -> Result<Self> {
        log_file::open(path).map(|_| Self { path: path.into() })
    }

    /// Writes a round's lines in one piece, so that those of two models do not mix.
    pub(super) fn record<'a>(&self, answers: impl Iterator<Item = (&'a Query, &'a Answer)>) -> Result<()> {
        let (time, mut lines) = (&clock::timestamp(), Vec::new());
        for (Query { id, cells, request_id }, answer) in answers {
            let line = Line {
                time,
                request_id,
                id,
                features: cells,
                score: answer.as_ref().ok(),
                refusal: answer.as_ref().err(),
            };
            serde_json::to_writer(&mut lines, &line).expect("a line is plain data");
            lines.push(b'\n');
        }
        log_file::open(&self.path)?.write_all(&lines).map_err(|cause| Error::unwritable(&self.path, cause))
    }
}
