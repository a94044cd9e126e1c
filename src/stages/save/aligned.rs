//! `aligned.csv`: a party's common rows, each under its pseudonym.

use verfed_core::{Result, refuse};
use verfed_data::table::Table;
use verfed_readers::spilled_rows;

use crate::output::Folder;
use crate::stages::align::SortedRows;

const FILE: &str = "aligned.csv";
const PSEUDO_ID: &str = "pseudo_id";

/// Refuses a folder in which the file cannot be written, or holds an earlier alignment that `force` does not
/// give up.
pub fn protect_alignment(folder: &Folder, force: bool) -> Result<()> {
    folder.check(FILE)?;
    let earlier = folder.path().join(FILE);
    if earlier.exists() && !force {
        refuse!(
            "{} has the pseudonyms of an earlier run, which cannot be made again; use --force to replace it, \
             or another --out",
            earlier.display()
        );
    }
    Ok(())
}

/// Refuses a table that has a column of pseudonyms already.
pub fn check_aligned_header(header: &Table) -> Result<()> {
    if header.position(PSEUDO_ID).is_some() {
        refuse!("{} already has a column `{PSEUDO_ID}`, which `align` adds; rename it", header.file());
    }
    Ok(())
}

/// Stages the common rows, in the agreed order.
pub fn aligned(folder: &mut Folder, header: &Table, common: &SortedRows) -> Result<()> {
    folder.stage_csv(FILE, |out| {
        out.write_record(std::iter::once(PSEUDO_ID).chain(header.names().iter().map(String::as_str)))?;
        let mut rows = common.rows.cursor();
        while let Some((rank, _)) = rows.advance().map_err(std::io::Error::other)? {
            out.write_field(common.naming.pseudonym(rank))?;
            out.write_record(spilled_rows::cells(rows.bytes()))?;
        }
        Ok(())
    })
}
