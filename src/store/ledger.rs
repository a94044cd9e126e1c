//! The privacy ledger's file: JSON lines, a header with a checksum and then a line for each entry.
//!
//! Entries are only ever added. The file is replaced first, and then the key file records how long it is and
//! its digest. So a ledger must begin with what its key recorded, and a crash between the two loses nothing.

use std::fmt::Display;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{self, Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use verfed_core::{Error, Result, refuse};
use verfed_crypto::Prg;
use verfed_net::LedgerRecord;

use super::convert::{Stored, stored};
use super::key;
use super::replace::Lock;
use super::version::unknown_format;
use crate::ledger::{self, Ledger};

const FORMAT: u32 = 2;

/// The place where a ledger is, or will be.
pub struct Location {
    pub path: PathBuf,
    /// The key file that keeps a record of it. A simulation has none.
    pub key: Option<PathBuf>,
    /// The key's record of the ledger, as it was when the key was read.
    pub record: Option<LedgerRecord>,
}

/// A ledger as it was read. One that is not there yet is empty.
pub struct LedgerFile {
    pub ledger: Ledger,
    salt: String,
    /// The lines after the header.
    body: Vec<u8>,
    /// The format that the file has, if it is there.
    format: Option<u32>,
}

/// Starts a new privacy ledger for a key, at `ledger` or else beside the key. It knows nothing of what was
/// spent, and labels are flipped afresh under it.
///
/// A file that is in its place is kept under another name, which is returned.
pub fn restart_ledger(key: impl AsRef<Path>, ledger: Option<&Path>) -> Result<Option<PathBuf>> {
    let key = key.as_ref();
    let path = ledger.map_or_else(|| beside(key), PathBuf::from);
    let location = Location { path, key: Some(key.into()), record: key::load(key)?.ledger().cloned() };
    if location.path.is_dir() || key::load(&location.path).is_ok() {
        refuse!("{} is a folder or a key, and a ledger needs a file of its own", location.path.display());
    }
    let (lock, mut file) = (location.lock()?, LedgerFile::fresh());
    push_line(&mut file.body, &Entry::Restart(Stored::of(&ledger::Restart::now())));
    // A key that has no record need not be written, so a read-only one can start its first ledger.
    if let Err(cause) = key::update(key, |key| Ok(key.with_ledger(Some(location.record_of(&file)))))?
        && location.record.is_some()
    {
        return Err(Error::unwritable(key, cause));
    }
    let mut free = (1..).map(|number| location.path.with_extension(format!("old-{number}.ledger")));
    let old = free.find(|path| !path.exists()).filter(|_| location.path.exists());
    if let Some(old) = &old {
        fs::copy(&location.path, old).map_err(|cause| Error::unwritable(old, cause))?;
    }
    location.save(&mut file, &[], &Ok(lock)).map(|()| old)
}

/// Returns where a key's ledger is, unless the job says otherwise.
pub fn beside(key: &Path) -> PathBuf {
    key.with_extension("ledger")
}

impl Location {
    /// Locks the ledger. Hold the lock from reading to saving, so that two runs cannot both spend the last of
    /// a budget.
    pub fn lock(&self) -> Result<Lock> {
        Lock::take(&self.path).map_err(|cause| self.unwritable(cause))
    }

    /// Reads the ledger. Guessing at one that is damaged or lost could only forget spending, so that is an
    /// error.
    pub fn read(&self) -> Result<LedgerFile> {
        let file = match (fs::read(&self.path), &self.record) {
            (Ok(bytes), _) => self.parse(bytes)?,
            (Err(cause), _) if cause.kind() != ErrorKind::NotFound => {
                return Err(Error::unreadable(&self.path, cause));
            }
            (Err(_), Some(record)) => {
                return Err(self.unusable(format!("is missing, and its key last used {}", record.path)));
            }
            (Err(_), None) => LedgerFile::fresh(),
        };
        self.check_record(&file, self.record.as_ref()).map(|()| file)
    }

    /// Refuses to start a ledger that the key cannot record. A deleted one would look like one not yet
    /// started.
    pub fn check_start(&self, file: &LedgerFile) -> Result<()> {
        let Some(key) = self.key.as_ref().filter(|_| !file.exists()) else { return Ok(()) };
        key::update(key, Ok)?.map(drop).map_err(|cause| {
            self.unusable(format!(
                "is not there, and its key cannot be written ({cause}) to show if it ever was"
            ))
        })
    }

    /// Adds entries to the file on disk, and brings one of format 1 up to date.
    pub fn save(&self, file: &mut LedgerFile, entries: &[ledger::Entry], lock: &Result<Lock>) -> Result<()> {
        if file.format == Some(FORMAT) && entries.is_empty() {
            return Ok(());
        }
        let lock = lock.as_ref().map_err(Error::clone)?;
        for entry in entries {
            push_line(&mut file.body, &Entry::of(entry));
        }
        let (mut header, checksum) = (Vec::new(), digest(&file.salt, &file.body));
        push_line(&mut header, &Header { format: FORMAT, salt: file.salt.clone(), checksum });
        lock.replace(&[&header, &file.body]).map_err(|cause| self.unwritable(cause))?;
        file.format = Some(FORMAT);
        Ok(())
    }

    /// Records a saved ledger in its key file. The inner error says why that cannot be written.
    pub fn record_in_key(&self, file: &LedgerFile) -> Result<io::Result<()>> {
        let new = self.record_of(file);
        let is_recorded = self.record.as_ref().is_some_and(|record| record.digest == new.digest);
        let Some(key) = self.key.as_ref().filter(|_| !is_recorded) else { return Ok(Ok(())) };
        // Another run may have given the key a record since it was read.
        let updated = key::update(key, |key| {
            self.check_record(file, key.ledger()).map(|()| key.with_ledger(Some(new)))
        });
        updated.map(|written| written.map(drop))
    }

    fn record_of(&self, file: &LedgerFile) -> LedgerRecord {
        let path = path::absolute(&self.path).unwrap_or(self.path.clone()).display().to_string();
        LedgerRecord { path, bytes: file.body.len(), digest: digest(&file.salt, &file.body) }
    }

    fn check_record(&self, file: &LedgerFile, record: Option<&LedgerRecord>) -> Result<()> {
        let Some(LedgerRecord { path, bytes, digest: recorded }) = record else { return Ok(()) };
        if file.body.get(..*bytes).is_some_and(|start| digest(&file.salt, start) == *recorded) {
            return Ok(());
        }
        Err(self
            .unusable(format!("is another ledger than its key last used, at {path}, or an older copy of it")))
    }

    fn parse(&self, mut bytes: Vec<u8>) -> Result<LedgerFile> {
        let damaged = || self.unusable("has been emptied, cut or edited");
        let body =
            bytes.split_off(bytes.iter().position(|&byte| byte == b'\n').map_or(bytes.len(), |end| end + 1));
        let Header { format, salt, checksum } = serde_json::from_slice(&bytes).map_err(|_| damaged())?;
        let mut file =
            LedgerFile { ledger: Ledger::new(&salt), salt, body: Vec::new(), format: Some(format) };
        match format {
            1 if checksum.is_empty() && !file.salt.is_empty() => {
                for draw in serde_json::Deserializer::from_slice(&body).into_iter() {
                    let entry = Entry::Draw(draw.map_err(|_| damaged())?);
                    push_line(&mut file.body, &entry);
                    file.ledger.add(entry.open());
                }
            }
            FORMAT if checksum == digest(&file.salt, &body) => {
                for entry in serde_json::Deserializer::from_slice(&body).into_iter::<Entry>() {
                    file.ledger.add(entry.map_err(|_| damaged())?.open());
                }
                file.body = body;
            }
            ..=FORMAT => return Err(damaged()),
            _ => return Err(unknown_format(&self.path, "ledger", format)),
        }
        Ok(file)
    }

    fn unusable(&self, fault: impl Display) -> Error {
        let start = format!("the privacy ledger {} {fault}", self.path.display());
        let Some(key) = &self.key else {
            return Error::own(format!("{start}; it is a simulation's, so delete it to start a new one"));
        };
        let name = if key.extension().is_some_and(|end| end == "key") {
            key.with_extension("")
        } else {
            key.clone()
        };
        let place =
            if self.path == beside(key) { String::new() } else { format!(" {}", self.path.display()) };
        Error::own(format!(
            "{start}, so what has been spent is not known. Restore it, or name its place as `ledger`. \
             To start a new one on purpose, which forgets all that was spent, \
             run `verfed keygen {} --new-ledger{place}`",
            name.display()
        ))
    }

    fn unwritable(&self, cause: io::Error) -> Error {
        let path = self.path.display();
        Error::own(format!(
            "cannot write the privacy ledger {path}: {cause}; set `ledger` to a path in a folder that can be \
             written to"
        ))
    }
}

impl LedgerFile {
    pub fn exists(&self) -> bool {
        self.format.is_some()
    }

    fn fresh() -> Self {
        let salt = hex::encode(Prg::from_entropy().bytes::<16>());
        Self { ledger: Ledger::new(&salt), salt, body: Vec::new(), format: None }
    }
}

#[derive(Deserialize, Serialize)]
struct Header {
    format: u32,
    #[serde(default)]
    salt: String,
    #[serde(default)]
    checksum: String,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
enum Entry {
    Draw(Draw),
    TrueRun(TrueRun),
    Aliases(Vec<Alias>),
    Restart(Restart),
}

stored! {
    /// A draw, which is also every line of format 1 after its header.
    struct Draw for ledger::Draw {
        epsilon: f64,
        label_version: String,
        unix_time: u64,
        coin: String,
        people: Vec<u64>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        gaussian: Option<Concentrated>,
    }

    struct Concentrated for verfed_core::Concentrated { rho: f64, delta: f64 }

    struct TrueRun for ledger::TrueRun { unix_time: u64, partner: Partner }

    struct Restart for ledger::Restart { unix_time: u64, name: String }

    struct Partner for ledger::Partner { name: String, fingerprint: String }

    struct Alias for ledger::Alias { tag: u64, name: String }
}

impl Stored for Entry {
    type Working = ledger::Entry;

    fn of(entry: &ledger::Entry) -> Self {
        match entry {
            ledger::Entry::Draw(draw) => Self::Draw(Stored::of(draw)),
            ledger::Entry::TrueRun(run) => Self::TrueRun(Stored::of(run)),
            ledger::Entry::Aliases(aliases) => Self::Aliases(Stored::of(aliases)),
            ledger::Entry::Restart(restart) => Self::Restart(Stored::of(restart)),
        }
    }

    fn open(self) -> ledger::Entry {
        match self {
            Self::Draw(draw) => ledger::Entry::Draw(draw.open()),
            Self::TrueRun(run) => ledger::Entry::TrueRun(run.open()),
            Self::Aliases(aliases) => ledger::Entry::Aliases(aliases.open()),
            Self::Restart(restart) => ledger::Entry::Restart(restart.open()),
        }
    }
}

fn push_line(bytes: &mut Vec<u8>, value: &impl Serialize) {
    serde_json::to_writer(&mut *bytes, value).expect("a ledger is plain data");
    bytes.push(b'\n');
}

fn digest(salt: &str, body: &[u8]) -> String {
    hex::encode(Sha256::new().chain_update(salt).chain_update(body).finalize())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_damaged_or_newer_ledger_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let location = Location { path: folder.path().join("ledger"), key: None, record: None };
        for (text, cause) in [
            ("{\"format\":1,\"salt\":\"00\"}\n{\"epsilon\":", "cut or edited"),
            ("{\"format\":2,\"salt\":\"00\"}\n", "cut or edited"),
            ("{\"format\":3}\n", "newer"),
        ] {
            fs::write(&location.path, text).unwrap();
            assert!(location.read().err().unwrap().to_string().contains(cause));
        }
    }
}
