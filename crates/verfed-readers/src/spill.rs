//! Sorting more records than fit in memory: sorted runs in one file, merged as they are read.
//!
//! The file has no name, so no other user can open it, and it goes away even if the process is killed.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use bytemuck::{Pod, Zeroable};
use rayon::prelude::*;
use verfed_core::{Error, Result};

/// An external sorter of records, each a key, a note and some bytes. It orders them by key and then by note.
pub struct Sorter(Sorted);

/// The sorted records, in memory or as runs in a file.
pub struct Sorted {
    folder: PathBuf,
    budget: usize,
    entries: Vec<Entry>,
    bytes: Vec<u8>,
    /// The file of runs. Once there is one, all records end up in it.
    file: Option<File>,
    runs: Vec<Range<u64>>,
}

/// A reader of the records, in order. There can be several at once.
pub struct Cursor<'a> {
    sorted: &'a Sorted,
    in_memory: std::slice::Iter<'a, Entry>,
    latest: Entry,
    runs: Vec<BufReader<Run<'a>>>,
    /// The next record of each run, once reading has begun.
    heads: Option<BinaryHeap<Reverse<(Entry, usize)>>>,
    from_disk: Vec<u8>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(C)]
struct Entry {
    key: u128,
    note: u64,
    start: u32,
    length: u32,
}

struct Run<'a> {
    file: &'a File,
    unread: Range<u64>,
}

impl Sorter {
    /// Makes a sorter whose records, beyond `budget` bytes, go to a file in `folder`.
    pub fn new(folder: &Path, budget: usize) -> Self {
        // An entry finds its bytes by 32 bits.
        let (folder, budget) = (folder.into(), budget.min(1 << 31));
        Self(Sorted { folder, budget, entries: Vec::new(), bytes: Vec::new(), file: None, runs: Vec::new() })
    }

    pub fn push(&mut self, key: u128, note: u64, bytes: &[u8]) -> Result<()> {
        let sorted = &mut self.0;
        let length =
            u32::try_from(bytes.len()).map_err(|_| Error::own("a row is past the limit of 4 GiB"))?;
        sorted.entries.push(Entry { key, note, start: sorted.bytes.len() as u32, length });
        sorted.bytes.extend_from_slice(bytes);
        if size_of_val(&sorted.entries[..]) + sorted.bytes.len() > sorted.budget {
            sorted.write_run().map_err(|cause| sorted.failure(cause))?;
        }
        Ok(())
    }

    pub fn finish(self) -> Result<Sorted> {
        let mut sorted = self.0;
        if sorted.file.is_some() {
            sorted.write_run().map_err(|cause| sorted.failure(cause))?;
            (sorted.entries, sorted.bytes) = Default::default();
        }
        sorted.entries.par_sort_unstable();
        Ok(sorted)
    }
}

impl Sorted {
    pub fn cursor(&self) -> Cursor<'_> {
        let buffer = (self.budget / 4 / self.runs.len().max(1)).clamp(1 << 12, 1 << 18);
        let open = |file| {
            self.runs
                .iter()
                .map(move |run| BufReader::with_capacity(buffer, Run { file, unread: run.clone() }))
        };
        Cursor {
            sorted: self,
            in_memory: self.entries.iter(),
            latest: Entry::default(),
            runs: self.file.iter().flat_map(open).collect(),
            heads: None,
            from_disk: Vec::new(),
        }
    }

    fn write_run(&mut self) -> io::Result<()> {
        self.entries.par_sort_unstable();
        let mut file = self.file.take().map_or_else(|| tempfile::tempfile_in(&self.folder), Ok)?;
        let mut out = BufWriter::with_capacity(1 << 16, &mut file);
        for entry in &self.entries {
            out.write_all(bytemuck::bytes_of(entry))?;
            out.write_all(self.bytes_of(entry))?;
        }
        out.flush()?;
        self.runs.push(self.runs.last().map_or(0, |run| run.end)..out.stream_position()?);
        drop(out);
        self.file = Some(file);
        self.entries.clear();
        self.bytes.clear();
        Ok(())
    }

    fn bytes_of(&self, entry: &Entry) -> &[u8] {
        &self.bytes[entry.start as usize..][..entry.length as usize]
    }

    fn failure(&self, cause: io::Error) -> Error {
        Error::own(format!(
            "cannot keep the rows that do not fit in `memory` in {}: {cause}",
            self.folder.display()
        ))
    }
}

impl Cursor<'_> {
    /// Moves to the next record, and returns its key and note.
    pub fn advance(&mut self) -> Result<Option<(u128, u64)>> {
        let next = match self.sorted.file {
            Some(_) => self.merge().map_err(|cause| self.sorted.failure(cause))?,
            None => self.in_memory.next().copied(),
        };
        self.latest = next.unwrap_or_default();
        Ok(next.map(|entry| (entry.key, entry.note)))
    }

    /// Returns the bytes of the latest record.
    pub fn bytes(&self) -> &[u8] {
        if self.sorted.file.is_some() { &self.from_disk } else { self.sorted.bytes_of(&self.latest) }
    }

    fn merge(&mut self) -> io::Result<Option<Entry>> {
        let heads = match &mut self.heads {
            Some(heads) => heads,
            None => {
                let heads =
                    self.runs.iter_mut().enumerate().filter_map(|(index, run)| head(run, index).transpose());
                self.heads.insert(heads.collect::<io::Result<_>>()?)
            }
        };
        let Some(Reverse((entry, index))) = heads.pop() else { return Ok(None) };
        self.from_disk.resize(entry.length as usize, 0);
        self.runs[index].read_exact(&mut self.from_disk)?;
        heads.extend(head(&mut self.runs[index], index)?);
        Ok(Some(entry))
    }
}

/// Reads a run's next entry, as an item for the heap.
fn head(run: &mut impl BufRead, index: usize) -> io::Result<Option<Reverse<(Entry, usize)>>> {
    if run.fill_buf()?.is_empty() {
        return Ok(None);
    }
    let mut entry = Entry::default();
    run.read_exact(bytemuck::bytes_of_mut(&mut entry)).map(|()| Some(Reverse((entry, index))))
}

impl Read for Run<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.seek(SeekFrom::Start(self.unread.start))?;
        let length = self.file.take(self.unread.end - self.unread.start).read(buffer)?;
        self.unread.start += length as u64;
        Ok(length)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use verfed_testing::seeded;

    use super::*;

    proptest! {
        #![proptest_config(seeded(64))]

        #[test]
        fn any_budget_gives_the_sorted_records_to_two_readers_and_shows_no_file(
            records in prop::collection::vec((0..50u128, prop::collection::vec(any::<u8>(), 0..300)), 0..200),
            budget in 0..40_000usize,
        ) {
            let folder = tempfile::tempdir().unwrap();
            let numbered = records.into_iter().zip(0u64..);
            let mut expected: Vec<_> =
                numbered.map(|((key, bytes), note)| (key << 60, !note, bytes)).collect();
            let mut sorter = Sorter::new(folder.path(), budget);
            for (key, note, bytes) in &expected {
                sorter.push(*key, *note, bytes).unwrap();
                prop_assert!(sorter.0.bytes.len() <= budget);
            }
            let sorted = sorter.finish().unwrap();
            prop_assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 0);
            expected.sort();
            let mut cursors = [sorted.cursor(), sorted.cursor()];
            for (key, note, bytes) in &expected {
                for cursor in &mut cursors {
                    prop_assert_eq!(cursor.advance().unwrap(), Some((*key, *note)));
                    prop_assert_eq!(cursor.bytes(), bytes);
                }
            }
            prop_assert_eq!(cursors[0].advance().unwrap(), None);
        }
    }

    #[test]
    fn a_folder_that_takes_no_file_is_named() {
        let error = Sorter::new(Path::new("no such folder"), 0).push(1, 2, b"row").unwrap_err();
        assert!(error.to_string().contains("`memory` in no such folder"), "{error}");
    }
}
