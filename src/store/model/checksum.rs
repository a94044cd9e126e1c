//! The checksum of a model's text, which shows damage and is no defence against forgery.
//!
//! It is the SHA-256 of every line but its own, each trimmed, so other line endings or indents do no harm.

use sha2::{Digest, Sha256};

const KEY: &str = "\"checksum\":";

pub(super) fn of(text: &str) -> String {
    let own = own_line(text);
    let lines = text.lines().enumerate().filter(|&(index, _)| Some(index) != own);
    hex::encode(lines.fold(Sha256::new(), |hash, (_, line)| hash.chain_update(line.trim_ascii())).finalize())
}

/// Returns the text with its true checksum in place of the one that it has.
pub fn renewed(text: &str) -> String {
    let (own, stated) = (own_line(text), format!("  {KEY} \"{}\",", of(text)));
    text.lines()
        .enumerate()
        .flat_map(|(index, line)| [if Some(index) == own { &stated } else { line }, "\n"])
        .collect()
}

/// Finds the checksum's line, which is the first with the key: a user's column may have the same name,
/// further down.
fn own_line(text: &str) -> Option<usize> {
    text.lines().position(|line| line.trim_ascii().starts_with(KEY))
}
