//! A party's buckets in one nameless file, for a partner that aligns in turns.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use verfed_core::{Error, Result};
use verfed_protocols::align::{self, Buckets, Plan, Turn, WorkerSetup};
use verfed_protocols::context::Context;

use crate::stages::read::sorted_ids::SortedIds;

/// Each bucket's ids, received messages and common marks, in a temporary file.
pub(super) struct BucketFile {
    setup: WorkerSetup,
    folder: PathBuf,
    file: File,
    /// The start and length of each piece in the file, by bucket and by `Part`.
    pieces: Vec<[Vec<(u64, usize)>; 3]>,
}

#[derive(Clone, Copy)]
enum Part {
    Ids,
    Received,
    Common,
}

impl BucketFile {
    /// Writes every bucket to a file in `folder`, and aligns them all.
    pub fn relayed(context: &mut Context, plan: &Plan, sorted: &SortedIds, folder: &Path) -> Result<Self> {
        let folder = folder.to_owned();
        let file = tempfile::tempfile_in(&folder).map_err(|cause| Error::unwritable(&folder, cause))?;
        let (setup, pieces) = (WorkerSetup::new(context, plan), vec![Default::default(); plan.buckets]);
        let mut bucket_file = Self { setup, folder, file, pieces };
        for (bucket, ids) in sorted.buckets(plan.buckets).enumerate() {
            bucket_file.append(bucket, Part::Ids, ids?.as_flattened())?;
        }
        align::relay(context, plan, &mut bucket_file).map(|()| bucket_file)
    }

    /// Returns whether each id of an aligned bucket is common.
    pub fn common(&mut self, bucket: usize) -> Result<Vec<bool>> {
        Ok(self.read(bucket, Part::Common)?.into_iter().map(|mark| mark == 1).collect())
    }

    fn append(&mut self, bucket: usize, part: Part, bytes: &[u8]) -> Result<()> {
        let start =
            self.file.seek(SeekFrom::End(0)).and_then(|start| self.file.write_all(bytes).map(|()| start));
        let start = start.map_err(|cause| Error::unwritable(&self.folder, cause))?;
        self.pieces[bucket][part as usize].push((start, bytes.len()));
        Ok(())
    }

    fn read(&mut self, bucket: usize, part: Part) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        for &(start, length) in &self.pieces[bucket][part as usize] {
            self.file
                .seek(SeekFrom::Start(start))
                .and_then(|_| (&self.file).take(length as u64).read_to_end(&mut bytes))
                .map_err(|cause| Error::unreadable(&self.folder, cause))?;
        }
        Ok(bytes)
    }
}

impl Buckets for BucketFile {
    fn begin_turn(&mut self) -> Result<()> {
        Ok(())
    }

    fn sent(&mut self, bucket: usize) -> Result<(Vec<u8>, bool)> {
        let (ids, received) = (self.read(bucket, Part::Ids)?, self.read(bucket, Part::Received)?);
        let Turn { sent, common } = self.setup.turn(bucket, ids.as_chunks().0, received)?;
        if let Some(common) = &common {
            self.pieces[bucket][Part::Common as usize].clear();
            self.append(bucket, Part::Common, bytemuck::cast_slice(common))?;
        }
        Ok((sent, common.is_some()))
    }

    fn deliver(&mut self, bucket: usize, bytes: &[u8]) -> Result<()> {
        self.append(bucket, Part::Received, bytes)
    }
}
