//! The privacy ledger's file: JSON lines, a header and then a line for each draw. It is only ever appended to.

use std::fs::{File, OpenOptions};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use verfed_crypto::Prg;

use super::convert::{Stored, stored};
use super::unknown_format;
use crate::error::{Error, Result};
use crate::privacy::{self, Ledger, Quote, Spending};

const FORMAT: u32 = 1;

/// A ledger on disk. It holds the file's lock, so that two runs cannot both spend the last of a budget.
pub struct LedgerFile {
    path: PathBuf,
    file: File,
    ledger: Ledger,
}

#[derive(Deserialize, Serialize)]
struct Header {
    format: u32,
    #[serde(default)]
    salt: String,
}

stored! {
    struct Draw for privacy::Draw {
        epsilon: f64,
        label_version: String,
        unix_time: u64,
        coin: String,
        people: Vec<u64>,
    }
}

impl LedgerFile {
    pub fn open(path: &Path) -> Result<Self> {
        let mut options = OpenOptions::new();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let mut bytes = Vec::new();
        let opened = options.read(true).append(true).create(true).open(path).and_then(|mut file| {
            file.lock()?;
            file.read_to_end(&mut bytes).map(|_| file)
        });
        let file = opened.map_err(|cause| Error::unwritable(path, cause))?;
        if bytes.is_empty() {
            let salt = hex::encode(Prg::from_entropy().bytes::<16>());
            let mut new = Self { path: path.into(), file, ledger: Ledger { salt, draws: Vec::new() } };
            return new.append(&Header { format: FORMAT, salt: new.ledger.salt.clone() }).map(|()| new);
        }

        // Guessing at a damaged ledger could only forget spending.
        let damaged = |cause| {
            Error::unreadable(
                path,
                format!("it is not a whole privacy ledger ({cause}); restore it from a backup"),
            )
        };
        let mut entries = serde_json::Deserializer::from_slice(&bytes);
        let Header { format, salt } = Header::deserialize(&mut entries).map_err(damaged)?;
        if format != FORMAT {
            return Err(unknown_format(path, "ledger", format));
        }
        let draws: Vec<Draw> = entries.into_iter().collect::<Result<_, _>>().map_err(damaged)?;
        Ok(Self { path: path.into(), file, ledger: Ledger { salt, draws: draws.open() } })
    }

    /// Prices a spending, and refuses one past the limit.
    pub fn quote(&self, spending: &Spending) -> Result<Quote> {
        self.price(spending).map(|(quote, _)| quote)
    }

    /// The same, and charges it on disk.
    pub fn spend(&mut self, spending: &Spending) -> Result<Quote> {
        let (quote, draw) = self.price(spending)?;
        if !draw.people.is_empty() {
            self.append(&Draw::of(&draw))?;
            self.ledger.draws.push(draw);
        }
        Ok(quote)
    }

    fn price(&self, spending: &Spending) -> Result<(Quote, privacy::Draw)> {
        self.ledger.price(spending).map_err(|error| error.within(self.path.display()))
    }

    /// Adds a line. One that a full disk cuts short is taken back; nothing was sent on the strength of it.
    fn append(&mut self, entry: &impl Serialize) -> Result<()> {
        let mut append = || -> io::Result<()> {
            let (line, length) = (serde_json::to_string(entry)? + "\n", self.file.metadata()?.len());
            let written = self.file.write_all(line.as_bytes()).and_then(|()| self.file.sync_all());
            written.inspect_err(|_| drop(self.file.set_len(length)))
        };
        append().map_err(|cause| Error::unwritable(&self.path, cause))
    }
}

#[cfg(test)]
mod tests {
    use verfed_crypto::Secret;

    use super::*;
    use crate::privacy::TrueLabels;

    fn spend(path: &Path, ids: &[&str], epsilon: f64, secret: &[u8]) -> Result<f64> {
        let (labels, secret) = (
            &TrueLabels::new(vec![true; ids.len()], &crate::testing::private(epsilon), ""),
            &Secret::new(secret),
        );
        LedgerFile::open(path)?
            .spend(&Spending { labels, ids, epsilon: epsilon.try_into().unwrap(), secret, limit: Some(3.0) })
            .map(|quote| quote.total)
    }

    #[test]
    fn budgets_add_up_for_each_person_and_reruns_are_free() {
        let folder = tempfile::tempdir().unwrap();
        let path = &folder.path().join("ledger");
        assert_eq!(spend(path, &["ann", "bob"], 1.0, b"key").unwrap(), 1.0);
        assert_eq!(spend(path, &["bob", "ann", "cy"], 1.0, b"key").unwrap(), 1.0);
        assert_eq!(spend(path, &["cy"], 0.5, b"key").unwrap(), 1.5);
        assert_eq!(spend(path, &["cy"], 1.0, b"new key").unwrap(), 2.5);
        assert_eq!(spend(path, &["dee"], 2.0, b"key").unwrap(), 2.0);
        assert!(
            spend(path, &["ann", "cy"], 2.0, b"key")
                .unwrap_err()
                .to_string()
                .contains("ε = 4.5, past `max_epsilon` = 3")
        );
        assert_eq!(spend(path, &["ann"], 2.0, b"key").unwrap(), 3.0, "a refused run spent nothing");
        assert!(!std::fs::read_to_string(path).unwrap().contains("ann"));
    }

    #[test]
    fn a_damaged_or_newer_ledger_is_refused_and_left_alone() {
        let folder = tempfile::tempdir().unwrap();
        let path = &folder.path().join("ledger");
        for (text, cause) in [
            ("{\"format\":1,\"salt\":\"\"}\n{\"epsilon\":", "not a whole privacy ledger"),
            ("{\"format\":2}\n", "newer"),
        ] {
            std::fs::write(path, text).unwrap();
            assert!(spend(path, &["ann"], 1.0, b"key").unwrap_err().to_string().contains(cause));
            assert_eq!(std::fs::read_to_string(path).unwrap(), text);
        }
    }
}
