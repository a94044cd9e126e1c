//! A party's checkpoints: the result of each joint step of training, in order.
//!
//! The rest of a run follows from its data, its job and its secret. So a rerun goes through the same
//! code, and takes the steps that every party holds from here and not from its peers.
//!
//! The file is `VERFEDCP`, a little-endian 32-bit format, and records: a 64-bit length, a keyed hash,
//! and that many bytes of postcard. The first record is a header. A torn one ends the file.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;
use verfed_crypto::Secret;

use crate::error::{Error, Result};

pub const FILE: &str = "checkpoint";

const MAGIC: &[u8; 8] = b"VERFEDCP";
const FORMAT: u32 = 1;
const PREAMBLE: u64 = 12;

const UNFIT: &str = "it does not fit this run; delete it";

/// The default one replays nothing and keeps nothing.
#[derive(Default)]
pub struct Journal(Option<Open>);

/// What an earlier run left.
pub struct Saved<H> {
    pub header: H,
    /// Where the header and each whole step end.
    ends: Vec<u64>,
    open: Open,
}

struct Open {
    path: PathBuf,
    file: File,
    secret: Secret,
    to_replay: usize,
}

impl Journal {
    /// Replaces any earlier one.
    pub fn create(path: &Path, secret: &Secret, header: &impl Serialize) -> Result<Self> {
        let created = || {
            let temporary = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(Path::new(".")))?;
            let mut file = temporary.persist(path)?;
            file.write_all(&[&MAGIC[..], &FORMAT.to_le_bytes()].concat()).map(|()| file)
        };
        let file = created().map_err(|cause: io::Error| Error::unwritable(path, cause))?;
        let mut journal = Self(Some(Open::new(path, file, secret)));
        journal.record(header).map(|()| journal)
    }

    /// The next step's result, if every party holds it. Otherwise the step must be run and recorded.
    pub fn replay<T: DeserializeOwned>(&mut self) -> Result<Option<T>> {
        let Some(open) = self.0.as_mut().filter(|open| open.to_replay > 0) else { return Ok(None) };
        open.to_replay -= 1;
        let step = open.read().and_then(|bytes| postcard::from_bytes(&bytes).ok());
        step.map(Some).ok_or_else(|| Error::unreadable(&open.path, UNFIT))
    }

    pub fn record(&mut self, step: &impl Serialize) -> Result<()> {
        let Some(Open { path, file, secret, .. }) = &mut self.0 else { return Ok(()) };
        let bytes = postcard::to_stdvec(step).expect("steps are plain data");
        let record = [&(bytes.len() as u64).to_le_bytes()[..], &secret.hash(&bytes), &bytes].concat();
        file.write_all(&record).map_err(|cause| Error::unwritable(path, cause))
    }

    /// A step that is worked out afresh in each run. The steps after it fit only if it comes out the same.
    pub fn confirm(&mut self, step: &impl Serialize) -> Result<()> {
        let Some(open) = &self.0 else { return Ok(()) };
        let (digest, path) =
            (open.secret.hash(&serde_json::to_vec(step).expect("steps are plain data")), open.path.clone());
        match self.replay::<[u8; 32]>()? {
            None => self.record(&digest),
            Some(saved) if saved == digest => Ok(()),
            Some(_) => Err(Error::unreadable(&path, UNFIT)),
        }
    }

    /// Deletes the file, once the run has no more need of it.
    pub fn discard(&mut self) -> Result<()> {
        let Some(Open { path, .. }) = self.0.take() else { return Ok(()) };
        fs::remove_file(&path).map_err(|cause| Error::unwritable(&path, cause))
    }
}

impl<H: DeserializeOwned> Saved<H> {
    /// `None` if there is no file, or none that was written whole under this secret.
    pub fn open(path: &Path, secret: &Secret) -> Result<Option<Self>> {
        let mut file = match File::options().read(true).write(true).open(path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
            opened => opened.map_err(|cause| Error::unreadable(path, cause))?,
        };
        let mut preamble = [0; PREAMBLE as usize];
        let (Ok(()), [magic @ .., a, b, c, d]) = (file.read_exact(&mut preamble), preamble) else {
            return Ok(None);
        };
        let format = u32::from_le_bytes([a, b, c, d]);
        if magic == *MAGIC && format != FORMAT {
            return Err(Error::newer_format(path, "checkpoint", format));
        }
        let (mut open, mut header, mut ends) = (Open::new(path, file, secret), None, Vec::new());
        while let Some(bytes) = open.read() {
            header.get_or_insert_with(|| postcard::from_bytes(&bytes).ok());
            ends.push(open.file.stream_position().map_err(|cause| Error::unreadable(path, cause))?);
        }
        Ok(header.flatten().map(|header| Self { header, ends, open }))
    }

    pub fn steps(&self) -> usize {
        self.ends.len() - 1
    }

    /// For a file that is only a header. The journal serves to discard it.
    pub fn into_header(self) -> (H, Journal) {
        (self.header, Journal(Some(self.open)))
    }

    /// Keeps so many steps to replay, and drops the later ones.
    pub fn resume(self, steps: usize) -> Result<Journal> {
        let Self { mut open, ends, .. } = self;
        let rewound = open.file.set_len(ends[steps]).and_then(|()| open.file.seek(SeekFrom::Start(ends[0])));
        rewound.map_err(|cause| Error::unwritable(&open.path, cause))?;
        Ok(Journal(Some(Open { to_replay: steps, ..open })))
    }
}

impl Open {
    fn new(path: &Path, file: File, secret: &Secret) -> Self {
        Self { path: path.into(), file, secret: secret.derive("checkpoint"), to_replay: 0 }
    }

    fn read(&mut self) -> Option<Vec<u8>> {
        let (mut length, mut hash, mut bytes) = ([0; 8], [0; 32], Vec::new());
        self.file.read_exact(&mut length).and_then(|()| self.file.read_exact(&mut hash)).ok()?;
        (&self.file).take(u64::from_le_bytes(length)).read_to_end(&mut bytes).ok()?;
        (self.secret.hash(&bytes) == hash).then_some(bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_cut_anywhere_gives_back_its_whole_steps_and_takes_more() {
        let (folder, secret) = (tempfile::tempdir().unwrap(), Secret::new(b"key"));
        let path = folder.path().join(FILE);
        let mut journal = Journal::create(&path, &secret, &b'h').unwrap();
        [1u8, 2, 3].iter().for_each(|step| journal.record(step).unwrap());
        let (whole, open) = (fs::read(&path).unwrap(), || Saved::<u8>::open(&path, &secret).unwrap());
        assert!(Saved::<u8>::open(&path, &Secret::new(b"other")).unwrap().is_none());
        for length in 0..=whole.len() {
            fs::write(&path, &whole[..length]).unwrap();
            let expected = (length.saturating_sub(12) / 41).checked_sub(1);
            assert_eq!(open().map(|saved| saved.steps()), expected);
        }

        let mut journal = open().unwrap().resume(1).unwrap();
        assert_eq!([journal.replay().unwrap(), journal.replay().unwrap()], [Some(1u8), None]);
        journal.record(&9u8).unwrap();
        let mut journal = open().unwrap().resume(2).unwrap();
        assert_eq!([journal.replay().unwrap(), journal.replay().unwrap()], [Some(1u8), Some(9)]);
    }
}
