//! A party's rows in the order of their ids' hashes, on disk where they do not fit in its `memory`.

use verfed_crypto::Id;

use super::party::Party;
use super::rows;
use crate::align::bucket_of;
use crate::error::Result;
use crate::job::Private;
use crate::spill::{Cursor, Sorted, Sorter};
use crate::table::{Census, Duplicates, Layout, SkipReason, Table};

/// A row's note is the rank of its line and, in the lowest bit, its consent. Of rows with one id, the one that
/// counts has the lowest note.
pub(super) struct SortedIds {
    pub header: Table,
    /// How many rows take part.
    pub len: usize,
    pub census: Census,
    rows: Sorted,
}

/// Goes through the rows that take part.
pub(super) struct Members<'a> {
    rows: Cursor<'a>,
    previous: Option<u128>,
}

/// Ends each cell of a row. No UTF-8 text holds it.
const CELL_END: u8 = 0xff;

impl SortedIds {
    pub fn read(party: &mut Party, with_cells: bool) -> Result<Self> {
        let (name, private, progress) = (party.name(), &party.private, &mut party.context.progress);
        let mut census = Census::default();
        let mut sorter = Sorter::new(party.folder.path(), share(private));
        let (mut total, mut without_id, mut cells, mut text) = (0, 0, Vec::new(), String::new());
        let source = rows::source(party.job, name, private)?;
        let layout = Layout { reads_dropped: with_cells, ..rows::file_layout(party.job, private) };
        let header = Table::read_in_blocks(source, layout, progress, |block| {
            let ids = rows::ids(party.job, private, block)?;
            census.add(&ids.census);
            total += block.rows();
            (0..block.rows()).try_for_each(|row| {
                let Some(id) = ids.hash(row) else {
                    without_id += 1;
                    return Ok(());
                };
                cells.clear();
                for column in (0..block.names().len()).filter(|_| with_cells) {
                    text.clear();
                    block.print(row, column, &mut text);
                    cells.extend_from_slice(text.as_bytes());
                    cells.push(CELL_END);
                }
                let rank = private.duplicates.rank(block.line_number(row));
                let note = u64::from(rank) << 1 | u64::from(ids.consents(row));
                sorter.push(u128::from_be_bytes(id), note, &cells)
            })
        })?;
        census.check(header.file(), &private.id, party.job.agreement.align.id_rules())?;

        let rows = sorter.finish()?;
        let Tally { members, repeats, first_repeat } = Tally::of(&rows)?;
        if let Some(lines) = first_repeat.filter(|_| private.duplicates == Duplicates::Error) {
            return Err(header.repeated(lines));
        }
        SkipReason::NoId.warn(header.file(), without_id, progress);
        SkipReason::RepeatedId.warn(header.file(), repeats, progress);
        SkipReason::NoConsent.warn(header.file(), total - without_id - repeats - members, progress);
        party.outcome.rows.own = total;
        Ok(Self { header, len: members, census, rows })
    }

    pub fn members(&self) -> Members<'_> {
        Members { rows: self.rows.cursor(), previous: None }
    }

    /// The ids of each of `count` buckets in turn.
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
    /// The next id that takes part.
    pub fn advance(&mut self) -> Result<Option<Id>> {
        while let Some((id, note)) = self.rows.advance()? {
            let is_repeat = self.previous.replace(id) == Some(id);
            if SkipReason::of(true, is_repeat, note & 1 == 1).is_none() {
                return Ok(Some(id.to_be_bytes()));
            }
        }
        Ok(None)
    }

    /// The row of the latest id, to be taken apart by [`cells`].
    pub fn row(&self) -> &[u8] {
        self.rows.bytes()
    }
}

pub(super) fn cells(row: &[u8]) -> impl Iterator<Item = &[u8]> {
    row.split_inclusive(|&byte| byte == CELL_END).map(|cell| &cell[..cell.len() - 1])
}

/// The memory for one sort. Two are alive at a time, beside a bucket and the link's queues.
pub(super) fn share(private: &Private) -> usize {
    private.memory / 6
}

#[derive(Default)]
struct Tally {
    members: usize,
    repeats: usize,
    /// The lines of the earliest row that repeats an id, and of the row that it repeats.
    first_repeat: Option<[u32; 2]>,
}

impl Tally {
    fn of(rows: &Sorted) -> Result<Self> {
        let (mut tally, mut cursor, mut holder) = (Self::default(), rows.cursor(), None);
        while let Some((id, note)) = cursor.advance()? {
            let line = (note >> 1) as u32;
            match holder {
                Some((held, first)) if held == id => {
                    tally.repeats += 1;
                    if tally.first_repeat.is_none_or(|[_, second]| line < second) {
                        tally.first_repeat = Some([first, line]);
                    }
                }
                _ => (holder, tally.members) = (Some((id, line)), tally.members + (note & 1) as usize),
            }
        }
        Ok(tally)
    }
}
