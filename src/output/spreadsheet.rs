//! CSV in which no cell runs as a formula in a spreadsheet.

use std::io::{self, Write};

use verfed_core::spreadsheet::needs_apostrophe;

/// A writer of CSV that puts an apostrophe before each cell that would be a formula.
pub struct CsvWriter<'a>(csv::Writer<&'a mut dyn Write>);

impl CsvWriter<'_> {
    pub fn write_field(&mut self, cell: impl AsRef<[u8]>) -> csv::Result<()> {
        match cell.as_ref() {
            cell @ ([] | [b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z', ..]) => self.0.write_field(cell),
            cell if str::from_utf8(cell).is_ok_and(needs_apostrophe) => {
                self.0.write_field([b"'", cell].concat())
            }
            cell => self.0.write_field(cell),
        }
    }

    /// Writes these cells, and ends the row.
    pub fn write_record(&mut self, cells: impl IntoIterator<Item: AsRef<[u8]>>) -> csv::Result<()> {
        for cell in cells {
            self.write_field(cell)?;
        }
        self.0.write_record(None::<&[u8]>)
    }
}

pub fn write_csv(
    out: &mut dyn Write,
    write: impl FnOnce(&mut CsvWriter) -> csv::Result<()>,
) -> io::Result<()> {
    let mut table = CsvWriter(csv::Writer::from_writer(out));
    write(&mut table)?;
    table.0.flush()
}

/// Formats the cell for a number that may be absent.
pub fn number(value: Option<f64>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}
