//! A table's rows as the records of an external sort by their ids' hashes.

use verfed_core::Result;
use verfed_data::table::{Duplicates, Ids, Table};

use crate::spill::Sorter;

/// The byte that ends each cell of a row. No UTF-8 text holds it.
const CELL_END: u8 = 0xff;

/// Adds each row of a block that has an id, with its cells if asked. Returns how many have none.
///
/// A record's note is the rank of its line and, in the lowest bit, its consent. Of rows with one id, the one
/// that counts has the lowest note.
pub fn push_block(
    sorter: &mut Sorter,
    block: &Table,
    ids: &Ids,
    duplicates: Duplicates,
    with_cells: bool,
) -> Result<usize> {
    let (mut without_id, mut cells, mut text) = (0, Vec::new(), String::new());
    for row in 0..block.rows() {
        let Some(id) = ids.hash(row) else {
            without_id += 1;
            continue;
        };
        cells.clear();
        for column in (0..block.names().len()).filter(|_| with_cells) {
            text.clear();
            block.print(row, column, &mut text);
            cells.extend_from_slice(text.as_bytes());
            cells.push(CELL_END);
        }
        let rank = duplicates.rank(block.line_number(row));
        let note = u64::from(rank) << 1 | u64::from(ids.consents(row));
        sorter.push(u128::from_be_bytes(id), note, &cells)?;
    }
    Ok(without_id)
}

/// Splits a row from [`Members::row`] into its cells.
pub fn cells(row: &[u8]) -> impl Iterator<Item = &[u8]> {
    row.split_inclusive(|&byte| byte == CELL_END).map(|cell| &cell[..cell.len() - 1])
}
