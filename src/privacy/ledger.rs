//! The label party's account of the privacy budget that it has spent.
//!
//! The budget belongs to people, not to files: a draw is charged to each id that it covers. So
//! adding a row or renaming a file resets nothing, and data about other people has its own budget.
//!
//! The file is JSON lines, and is only ever appended to.

use std::fs::{File, OpenOptions};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use verfed_crypto::{Prg, Secret};

use super::TrueLabels;
use crate::error::{Error, Result, refuse};
use crate::job::Epsilon;

const FORMAT: u32 = 1;

/// Holds the file's lock, so that two runs cannot both spend the last of a budget.
pub struct Ledger {
    path: PathBuf,
    file: File,
    salt: String,
    draws: Vec<Draw>,
}

/// A release of labels that a run means to make.
pub struct Spending<'a> {
    pub labels: &'a TrueLabels,
    pub ids: &'a [&'a str],
    pub epsilon: Epsilon,
    pub secret: &'a Secret,
    pub limit: Option<f64>,
}

pub struct Quote {
    /// The most that any of these people will have spent.
    pub total: f64,
    /// People for whom this coin was flipped when their label was another.
    pub relabelled: usize,
}

#[derive(Deserialize, Serialize)]
struct Header {
    format: u32,
    #[serde(default)]
    salt: String,
}

#[derive(Deserialize, Serialize)]
struct Draw {
    epsilon: f64,
    label_version: String,
    unix_time: u64,
    /// Names the coin and says nothing of it. Flipping the same coin again is free.
    coin: String,
    /// Salted hashes of the ids that the coin was first flipped for, sorted. The lowest bit is the
    /// label, under a pad from the secret.
    people: Vec<u64>,
}

impl Ledger {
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
        let mut ledger = Self { path: path.into(), file, salt: String::new(), draws: Vec::new() };
        if bytes.is_empty() {
            ledger.salt = hex::encode(Prg::from_entropy().bytes::<16>());
            ledger.append(&Header { format: FORMAT, salt: ledger.salt.clone() })?;
            return Ok(ledger);
        }

        // Guessing at a damaged ledger could only forget spending.
        let damaged = |cause| {
            Error::unreadable(
                path,
                format!("it is not a whole privacy ledger ({cause}); restore it from a backup"),
            )
        };
        let mut entries = serde_json::Deserializer::from_slice(&bytes);
        let header = Header::deserialize(&mut entries).map_err(damaged)?;
        if header.format != FORMAT {
            return Err(Error::newer_format(path, "ledger", header.format));
        }
        ledger.salt = header.salt;
        ledger.draws = entries.into_iter().collect::<Result<_, _>>().map_err(damaged)?;
        Ok(ledger)
    }

    /// Refuses a spending past the limit.
    pub fn quote(&self, spending: &Spending) -> Result<Quote> {
        self.price(spending).map(|(quote, _)| quote)
    }

    /// The same, once it is on disk.
    pub fn spend(&mut self, spending: &Spending) -> Result<Quote> {
        let (quote, draw) = self.price(spending)?;
        if !draw.people.is_empty() {
            self.append(&draw)?;
            self.draws.push(draw);
        }
        Ok(quote)
    }

    fn price(&self, Spending { labels, ids, epsilon, secret, limit }: &Spending) -> Result<(Quote, Draw)> {
        let coin = hex::encode(&labels.coin(*epsilon, secret).hash(b"name")[..16]);
        let salt = Secret::new(self.salt.as_bytes());
        let pad = labels.coin(*epsilon, secret).derive("ledger pad");
        let account = |(id, &label): (&&str, &bool)| {
            let person = (salt.number(id.as_bytes()) as u64 & !1)
                | ((pad.number(id.as_bytes()) as u64 & 1) ^ u64::from(label));
            let past = self.draws.iter().filter_map(|draw| {
                let place = draw.people.binary_search_by_key(&(person >> 1), |other| other >> 1).ok()?;
                Some((draw, draw.people[place]))
            });
            let earlier = past.clone().find(|(draw, _)| draw.coin == coin).map(|(_, entry)| entry);
            let total = past.map(|(draw, _)| draw.epsilon).sum::<f64>()
                + f64::from(earlier.is_none()) * epsilon.get();
            ((total, earlier.is_some_and(|entry| entry != person)), earlier.is_none().then_some(person))
        };
        let ((totals, changes), people): ((Vec<_>, Vec<_>), Vec<_>) =
            ids.par_iter().zip(&labels.values).map(account).unzip();
        // Rounded, so that 0.1 + 0.2 is within a limit of 0.3.
        let total = (totals.into_iter().fold(0.0, f64::max) * 1e9).round() / 1e9;
        if let Some(limit) = limit.filter(|&limit| total > limit) {
            refuse!(
                "this run would bring the budget spent on these people to ε = {total}, past `max_epsilon` = {limit}; \
                 a rerun with an earlier `label_epsilon` spends nothing (the ledger is {})",
                self.path.display()
            );
        }
        let mut people: Vec<_> = people.into_iter().flatten().collect();
        people.par_sort_unstable();
        let unix_time = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_secs());
        Ok((
            Quote { total, relabelled: changes.into_iter().filter(|&changed| changed).count() },
            Draw { epsilon: epsilon.get(), label_version: labels.version.clone(), unix_time, coin, people },
        ))
    }

    /// A line that a full disk cuts short is taken back; nothing was sent on the strength of it.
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
    use super::*;

    fn spend(path: &Path, ids: &[&str], epsilon: f64, secret: &[u8]) -> Result<f64> {
        let (labels, secret) = (
            &TrueLabels::new(vec![true; ids.len()], &crate::testing::private(epsilon), ""),
            &Secret::new(secret),
        );
        Ledger::open(path)?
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
