//! CSV of which a spreadsheet runs no cell as a formula.

use std::io::{self, Write};

/// Writes CSV, and puts an apostrophe before each cell that would be a formula.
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
        cells.into_iter().try_for_each(|cell| self.write_field(cell))?;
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

/// The cell as a table has it. A leading apostrophe makes a spreadsheet take it as text.
pub fn inert(cell: String) -> String {
    if needs_apostrophe(&cell) { format!("'{cell}") } else { cell }
}

/// Undoes [`inert`].
pub fn original(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|rest| needs_apostrophe(rest)).unwrap_or(cell)
}

fn needs_apostrophe(cell: &str) -> bool {
    let mut signs = cell.trim_start().chars();
    // Without a name or an operator, what follows a sign is an amount or a phone number, and can call nothing.
    let is_figures = |rest: &str, marks: &str| {
        rest.chars().all(|sign| sign.is_numeric() || sign.is_whitespace() || marks.contains(sign))
    };
    match signs.next() {
        _ if cell.starts_with(['\t', '\r']) => true,
        Some('=' | '@' | '＝' | '＠') => true,
        Some('+' | '-') if cell.parse::<f64>().is_ok() || cell == "--" => false,
        Some('+' | '＋') => !is_figures(signs.as_str(), ".,%()-‐‑–/|"),
        Some('-' | '－') => !is_figures(signs.as_str(), ".,%'’$€£¥₹|"),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_formulas_are_changed_and_each_can_be_had_back() {
        let formulas = ["=1+1", "@SUM(A1)", "-A1", "+1+1", "-2+3", "+1|' /C x'!A0", "\t1", " =1", "＝A1"];
        let texts =
            ["", "a=b", "-0.5", "-1e-7", "-1.234,5", "-$5", "-", "+44 (20) 7946-0958", "'007", "'+4420"];
        for cell in formulas {
            assert_eq!(inert(inert(cell.into())), format!("'{cell}"));
        }
        for cell in texts {
            assert_eq!(inert(cell.into()), cell);
        }
        for cell in formulas.into_iter().chain(texts) {
            assert_eq!(original(&inert(cell.into())), cell);
        }
    }
}
