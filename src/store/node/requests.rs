//! The agreements that wait for the operator, and those that have been decided. A file's extension is its
//! state.

use std::fs;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use verfed_core::format::keyword;
use verfed_core::{Error, Result};

use super::Store;
use super::files::{entries, is_id, read, write};

/// An agreement, as the operator is shown it.
#[derive(Deserialize, Serialize)]
pub struct Request {
    pub id: String,
    pub time: String,
    pub partner: String,
    pub dataset: String,
    /// The settings that are not defaults, each as `key = value`.
    pub settings: Vec<String>,
    /// Each disclosure, with the commands that make it.
    pub disclosures: Vec<(String, Vec<String>)>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum RequestState {
    Waiting,
    Approved,
    Denied,
}

impl Store {
    /// Returns a request's state, if there is such a request. The id may be untrusted text.
    pub fn request_state(&self, id: &str) -> Option<RequestState> {
        use RequestState::{Approved, Denied, Waiting};
        // A decision renames the file, so `waiting` is looked for first, and a decision that is found
        // afterwards overrides it.
        [Waiting, Approved, Denied]
            .into_iter()
            .filter(|&state| is_id(id) && self.request_file(id, state).exists())
            .fold(None, |_, state| Some(state))
    }

    /// Lists the ids of all requests, whatever their state.
    pub fn request_ids(&self) -> Vec<String> {
        let files = entries(&self.0.join("requests"));
        files
            .iter()
            .filter_map(|file| Some(file.file_stem()?.to_str().filter(|id| is_id(id))?.into()))
            .collect()
    }

    pub fn add_request(&self, request: &Request) -> Result<()> {
        write(&self.request_file(&request.id, RequestState::Waiting), request)
    }

    /// Lists the requests that wait, the oldest first.
    pub fn waiting_requests(&self) -> Result<Vec<Request>> {
        let files = entries(&self.0.join("requests"))
            .into_iter()
            .filter(|file| file.extension().is_some_and(|end| end == "waiting"));
        let mut requests: Vec<Request> =
            files.filter_map(|file| read(&file).transpose()).collect::<Result<_>>()?;
        requests.retain(|request| self.request_state(&request.id) == Some(RequestState::Waiting));
        requests.sort_by(|a, b| a.time.cmp(&b.time));
        Ok(requests)
    }

    /// Decides a request, or changes a decision. Returns `None` if there is no such request.
    pub fn decide(&self, id: &str, decision: RequestState) -> Result<Option<Request>> {
        let Some(state) = self.request_state(id) else { return Ok(None) };
        let file = self.request_file(id, decision);
        fs::rename(self.request_file(id, state), &file).map_err(|cause| Error::unwritable(&file, cause))?;
        read(&file)
    }

    fn request_file(&self, id: &str, state: RequestState) -> PathBuf {
        self.0.join("requests").join(format!("{id}.{}", keyword(&state)))
    }
}
