//! A party's rows in the order of their ids' hashes, on disk where they do not fit in its `memory`.

use std::path::Path;

use verfed_core::{Progress, Result};
use verfed_crypto::Id;
use verfed_data::table::{Duplicates, IdStatistics, Layout, SkipReason, Table};
use verfed_protocols::align::bucket_of;
use verfed_readers::spill::{Cursor, Sorted, Sorter};
use verfed_readers::spilled_rows::push_block;

use super::derived;
use super::rows::{self, TableSpec};

/// A party's rows, sorted by their ids' hashes, as [`push_block`] records them.
pub struct SortedIds {
    /// The table's name and columns.
    pub header: Table,
    /// The number of rows in the table.
    pub own_rows: usize,
    /// The number of rows that take part.
    pub len: usize,
    pub id_statistics: IdStatistics,
    rows: Sorted,
}

/// A cursor over the rows that take part.
pub struct Members<'a> {
    rows: Cursor<'a>,
    previous: Option<u128>,
}

impl SortedIds {
    /// Reads the ids and, if asked, the cells. What does not fit in memory goes to nameless files in
    /// `folder`.
    pub fn read(spec: &TableSpec, with_cells: bool, folder: &Path, progress: &mut Progress) -> Result<Self> {
        let settings = &spec.private.table;
        let mut id_statistics = IdStatistics::default();
        let mut sorter = Sorter::new(folder, share(settings.memory));
        let (mut total, mut without_id) = (0, 0);

        let layout = Layout { reads_dropped: with_cells, ..spec.layout() };
        let mut take = |block: &Table| {
            let ids = rows::ids(block, settings, spec.id_rules())?;
            id_statistics.add(&ids.id_statistics);
            total += block.rows();
            without_id += push_block(&mut sorter, block, &ids, settings.duplicates, with_cells)?;
            Ok(())
        };
        let header = match derived::read(spec, progress)? {
            Some((table, _)) => {
                let table = table.without_unread();
                take(&table).map(|()| table)?
            }
            None => spec.source.read_in_blocks(&layout, settings.format_options(), progress, take)?,
        };
        spec.check_ids(header.file(), &id_statistics)?;

        let rows = sorter.finish()?;
        let RowCounts { members, repeats, first_repeat } = RowCounts::of(&rows)?;
        if let Some(lines) = first_repeat.filter(|_| settings.duplicates == Duplicates::Error) {
            return Err(header.repeated(lines));
        }
        rows::warn_of_skipped(
            header.file(),
            settings,
            [without_id, repeats, total - without_id - repeats - members],
            progress,
        );
        Ok(Self { header, own_rows: total, len: members, id_statistics, rows })
    }

    pub fn members(&self) -> Members<'_> {
        Members { rows: self.rows.cursor(), previous: None }
    }

    /// Yields the ids of each of `count` buckets in turn.
    pub fn buckets(&self, count: usize) -> impl Iterator<Item = Result<Vec<Id>>> {
        let mut ids = self.each_id().peekable();
        (0..count).map(move |bucket| {
            let is_here = |id: &Result<Id>| id.as_ref().ok().is_none_or(|id| bucket_of(id, count) == bucket);
            std::iter::from_fn(|| ids.next_if(is_here)).collect()
        })
    }

    pub fn ids(&self) -> Result<Vec<Id>> {
        self.each_id().collect()
    }

    fn each_id(&self) -> impl Iterator<Item = Result<Id>> {
        let mut members = self.members();
        std::iter::from_fn(move || members.advance().transpose())
    }
}

impl Members<'_> {
    /// Returns the next id that takes part.
    pub fn advance(&mut self) -> Result<Option<Id>> {
        while let Some((id, note)) = self.rows.advance()? {
            let is_repeat = self.previous.replace(id) == Some(id);
            if SkipReason::of(true, is_repeat, note & 1 == 1).is_none() {
                return Ok(Some(id.to_be_bytes()));
            }
        }
        Ok(None)
    }

    /// Returns the row of the latest id, to be taken apart by [`cells`](verfed_readers::spilled_rows::cells).
    pub fn row(&self) -> &[u8] {
        self.rows.bytes()
    }
}

/// Returns the memory for one sort. Two are alive at a time, beside a bucket and the link's queues.
pub fn share(memory: usize) -> usize {
    memory / 6
}

#[derive(Default)]
struct RowCounts {
    members: usize,
    repeats: usize,
    /// The lines of the earliest row that repeats an id, and of the row that it repeats.
    first_repeat: Option<[u32; 2]>,
}

impl RowCounts {
    fn of(rows: &Sorted) -> Result<Self> {
        let (mut counts, mut cursor, mut current) = (Self::default(), rows.cursor(), None);
        while let Some((id, note)) = cursor.advance()? {
            let line = (note >> 1) as u32;
            match current {
                Some((previous, first)) if previous == id => {
                    counts.repeats += 1;
                    if counts.first_repeat.is_none_or(|[_, second]| line < second) {
                        counts.first_repeat = Some([first, line]);
                    }
                }
                _ => (current, counts.members) = (Some((id, line)), counts.members + (note & 1) as usize),
            }
        }
        Ok(counts)
    }
}
