//! Excel's xlsx. A cell gives its value, not the way in which the sheet shows it.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use calamine::{CellErrorType, DataRef, Reader, SheetType, SheetVisible, Xlsx, XlsxError};
use chrono::{NaiveDate, NaiveTime};

use super::builder::Builder;
use super::{Cell, Date, Format, Layout, MAX_COLUMNS, MAX_TITLE_LINES, same_name};
use crate::error::{Error, Result, refuse};
use crate::words::{quoted, some_of, suggestion};

struct Workbook<'a> {
    path: &'a Path,
    file: Xlsx<BufReader<File>>,
}

/// A row's number on the sheet, and its cells up to the last that holds something.
type Row<'a> = (usize, Vec<DataRef<'a>>);

pub(super) fn read(path: &Path, input: BufReader<File>, layout: Layout, builder: &mut Builder) -> Result<()> {
    let file = Xlsx::new(input).map_err(|cause| {
        let advice = "save the table as .xlsx or as CSV";
        Error::own(format!(
            "{} is a zip archive, but no whole .xlsx workbook ({cause}); {advice}",
            path.display()
        ))
    })?;
    let mut workbook = Workbook { path, file };
    let (sheet, (header, names)) = workbook.find_table(layout)?;
    let width = names.len();
    builder.header(names, Format::Workbook)?;
    workbook.each_row(&sheet, usize::MAX, |(number, mut cells)| {
        if number <= header {
            return Ok(());
        }
        cells.resize(width.max(cells.len()), DataRef::Empty);
        cells.iter().enumerate().try_for_each(|(column, value)| builder.push(column, cell(value)))?;
        builder.end_rows(std::iter::once(number))
    })
}

impl Workbook<'_> {
    /// The one sheet, and its first row, that names the anchor column.
    fn find_table(&mut self, layout: Layout) -> Result<(String, (usize, Vec<String>))> {
        let (mut found, mut widest) = (Vec::new(), Vec::new());
        for sheet in self.candidates(layout.sheet)? {
            let mut header = None;
            self.each_row(&sheet, MAX_TITLE_LINES, |(number, values)| {
                let row: (_, Vec<_>) = (number, values.iter().map(|value| cell(value).to_string()).collect());
                if row.1.iter().any(|name| same_name(name, layout.anchor)) {
                    header.get_or_insert(row);
                } else if row.1.len() > widest.len() {
                    widest = row.1;
                }
                Ok(())
            })?;
            found.extend(header.map(|header| (sheet, header)));
        }
        let (file, anchor) = (self.path.display(), quoted(layout.anchor));
        match found.len() {
            0 => refuse!("{file}: there is no column {anchor}; {}", suggestion(layout.anchor, &widest)),
            1 => Ok(found.remove(0)),
            _ => refuse!(
                "{file}: the sheets {} each have a column {anchor}; set `sheet` to the one to read",
                some_of(found.iter().map(|(sheet, _)| sheet))
            ),
        }
    }

    /// The sheet of that name, or else of that number; without either, all that a person sees.
    fn candidates(&self, wanted: Option<&str>) -> Result<Vec<String>> {
        let sheets = self.file.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
        let visible = sheets.clone().filter(|sheet| sheet.visible == SheetVisible::Visible);
        let Some(wanted) = wanted else { return Ok(visible.map(|sheet| sheet.name.clone()).collect()) };
        let numbered = || visible.clone().nth(wanted.parse::<usize>().ok()?.checked_sub(1)?);
        match sheets.clone().find(|sheet| same_name(sheet.name.trim(), wanted)).or_else(numbered) {
            Some(sheet) => Ok(vec![sheet.name.clone()]),
            None => refuse!(
                "{} has no sheet {}; {}",
                self.path.display(),
                quoted(wanted),
                suggestion(wanted, &sheets.map(|sheet| &sheet.name).collect::<Vec<_>>())
            ),
        }
    }

    /// Visits the rows that hold something, up to the row of number `last`.
    fn each_row(&mut self, sheet: &str, last: usize, mut visit: impl FnMut(Row) -> Result<()>) -> Result<()> {
        let unreadable = |cause: XlsxError| Error::unreadable(self.path, cause);
        let (mut cells, mut row) =
            (self.file.worksheet_cells_reader(sheet).map_err(unreadable)?, Row::default());
        while let Some(found) = cells.next_cell().map_err(unreadable)? {
            let (number, column) = (found.get_position().0 as usize + 1, found.get_position().1 as usize);
            if number > last {
                break;
            } else if cell(found.get_value()).is_empty() {
                continue;
            } else if number < row.0 || column >= MAX_COLUMNS {
                refuse!("{} is damaged: a cell of row {number} is out of place", self.path.display());
            } else if number > row.0 {
                let finished = std::mem::replace(&mut row, (number, Vec::new()));
                Some(finished).filter(|row| !row.1.is_empty()).map_or(Ok(()), &mut visit)?;
            }
            row.1.resize(row.1.len().max(column + 1), DataRef::Empty);
            row.1[column] = found.get_value().clone();
        }
        if row.1.is_empty() { Ok(()) } else { visit(row) }
    }
}

fn cell<'a>(value: &'a DataRef) -> Cell<'a> {
    match value {
        DataRef::Empty => Cell::Empty,
        DataRef::SharedString(text) => Cell::from_text(text),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
            Cell::from_text(text)
        }
        DataRef::Int(number) => Cell::Number(*number as f64),
        DataRef::Float(number) => Cell::Number(*number),
        DataRef::Bool(truth) => Cell::Bool(*truth),
        DataRef::Error(error) => Cell::Text(match error {
            CellErrorType::Div0 => "#DIV/0!",
            CellErrorType::NA => "#N/A",
            CellErrorType::Name => "#NAME?",
            CellErrorType::Null => "#NULL!",
            CellErrorType::Num => "#NUM!",
            CellErrorType::Ref => "#REF!",
            CellErrorType::Value | CellErrorType::GettingData => "#VALUE!",
        }),
        DataRef::DateTime(days) if days.is_duration() => Cell::Number(days.as_f64()),
        DataRef::DateTime(moment) => {
            let (year, month, day, hour, minute, second, _) = moment.to_ymd_hms_milli();
            let time = NaiveTime::from_hms_opt(hour.into(), minute.into(), second.into());
            let time = time.filter(|&time| time != NaiveTime::MIN);
            // Excel counts a 29 February 1900, which the calendar lacks.
            let day = NaiveDate::from_ymd_opt(year.into(), month.into(), day.into());
            day.map_or(Cell::Empty, |day| Cell::Date(Date { day, time, offset: None }))
        }
    }
}
