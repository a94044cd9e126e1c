//! Excel's xlsx. A cell gives its value, not the way in which the sheet shows it.

use std::collections::HashMap;
use std::io::{Cursor, Read};
use std::path::Path;

use calamine::{CellErrorType, DataRef, Dimensions, Reader, SheetType, SheetVisible, Xlsx, XlsxError};
use chrono::{NaiveDate, NaiveTime};
use verfed_core::format::{quoted, quoted_list, suggestion};
use verfed_core::{Error, Result, refuse};
use verfed_data::table::{
    Builder, Cell, Date, Format, Layout, MAX_COLUMNS, UnpackLimits, is_unnamed, same_name,
};

use super::header::{self, MAX_TITLE_LINES};
use super::workbook_archive::Archive;

pub(super) fn read(
    path: &Path,
    mut input: impl Read,
    sheet: Option<&str>,
    builder: &mut Builder,
) -> Result<()> {
    let (file, mut bytes) = (path.display(), Vec::new());
    input.read_to_end(&mut bytes).map_err(|cause| Error::unreadable(path, cause))?;
    let no_workbook = |cause: &dyn std::fmt::Display| {
        Error::own(format!(
            "{file} is a zip archive, but no whole .xlsx workbook ({cause}); save the table as .xlsx or as \
             CSV"
        ))
    };
    let file_bytes = bytes.len() as u64;
    let Archive { bytes, is_uncalculated, unpacked_bytes } =
        Archive::open(bytes).map_err(|cause| no_workbook(&cause))?;
    builder.unpack_limits.check_archive(unpacked_bytes).map_err(|error| error.within(&file))?;
    let mut workbook = Workbook {
        path,
        file_bytes,
        file: Xlsx::new(Cursor::new(bytes)).map_err(|cause| no_workbook(&cause))?,
    };
    let sheet = workbook.find_sheet(builder.layout, sheet)?;
    let merged =
        workbook.file.merge_cells_by_sheet_name(&sheet).map_err(|cause| Error::unreadable(path, cause))?;
    let (numbers, rows): (Vec<_>, Vec<_>) =
        workbook.first_rows(&sheet, &merged, MAX_TITLE_LINES + header::MAX_EXTRA_ROWS)?.into_iter().unzip();
    let anchor = builder.layout.anchor;
    let index = rows.iter().position(|row| names_column(row, anchor)).expect("the sheet was chosen for it");
    let (names, last) = header::names(&rows, index, anchor);
    builder.header(&names, Format::Workbook)?;

    let dropped = builder.layout.dropped(&names);
    let is_needed = |&column: &usize| column < names.len() && !dropped[column] && !is_unnamed(&names[column]);
    let no_result = |(row, column)| {
        Error::own(format!(
            "{file}: the formula in cell {}{row} has no saved result; open the workbook in a spreadsheet \
             and save it, or write values",
            letters(column)
        ))
    };
    // XlsxWriter saves 0 as the result of every formula.
    let (mut first_formula, mut all_zero) = (None, is_uncalculated);
    workbook.each_row(
        &sheet,
        &merged,
        usize::MAX,
        |Row { number, mut values, formulas, unknown_error }| {
            if number < numbers[last] {
                return Ok(());
            } else if let Some(error) = unknown_error {
                refuse!(
                    "{file}: a cell of row {number} or the next holds the error {}; correct or clear it",
                    quoted(&error)
                );
            } else if number == numbers[last] {
                return Ok(());
            }
            values.resize(names.len().max(values.len()), DataRef::Empty);
            for (column, value) in values.iter().enumerate() {
                builder.push(column, cell(value))?;
            }
            let before = builder.rows();
            builder.end_rows(number..number + 1)?;
            // A row of totals is left out, and needs no results.
            for column in formulas.into_iter().filter(is_needed).filter(|_| builder.rows() > before) {
                if values[column] == DataRef::Empty {
                    return Err(no_result((number, column)));
                }
                first_formula.get_or_insert((number, column));
                all_zero &= values[column] == DataRef::Float(0.0);
            }
            Ok(())
        },
    )?;
    first_formula.filter(|_| all_zero).map_or(Ok(()), |place| Err(no_result(place)))
}

struct Workbook<'a> {
    path: &'a Path,
    file: Xlsx<Cursor<Vec<u8>>>,
    file_bytes: u64,
}

#[derive(Default)]
struct Row<'a> {
    /// Its number as the sheet shows it, from 1.
    number: usize,
    /// Its cells, up to the last that holds something.
    values: Vec<DataRef<'a>>,
    /// The columns of its formulas.
    formulas: Vec<usize>,
    /// An error value that the library does not know, and so gives no place for, in this row or the next.
    unknown_error: Option<String>,
}

impl Workbook<'_> {
    /// Finds the one sheet that names the anchor column.
    fn find_sheet(&mut self, layout: &Layout, named: Option<&str>) -> Result<String> {
        let (mut found, mut widest) = (Vec::new(), Vec::new());
        for sheet in self.candidates(named)? {
            let rows = self.first_rows(&sheet, &[], MAX_TITLE_LINES)?;
            if rows.iter().any(|(_, row)| names_column(row, layout.anchor)) {
                found.push(sheet);
            }
            for (_, mut row) in rows {
                row.retain(|name| !name.is_empty());
                if row.len() > widest.len() {
                    widest = row;
                }
            }
        }
        let (file, anchor) = (self.path.display(), quoted(layout.anchor));
        match found.len() {
            0 => refuse!("{file}: there is no column {anchor}; {}", suggestion(layout.anchor, &widest)),
            1 => Ok(found.remove(0)),
            _ => refuse!(
                "{file}: the sheets {} each have a column {anchor}; set `sheet` to the one to read",
                quoted_list(found)
            ),
        }
    }

    /// Lists the sheet of that name, or else of that number; without either, all that a person sees.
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

    /// Reads the numbers and texts of the rows up to that of number `last`, all of one width.
    fn first_rows(
        &mut self,
        sheet: &str,
        merged: &[Dimensions],
        last: usize,
    ) -> Result<Vec<(usize, Vec<String>)>> {
        let mut rows = Vec::<(_, Vec<_>)>::new();
        let (file, mut unpack_limits) = (self.path.display(), UnpackLimits::new(Some(self.file_bytes)));
        self.each_row(sheet, merged, last, |row| {
            for (column, value) in row.values.iter().enumerate() {
                let at_column = |error: Error| error.within(format!("{file}, column {}", letters(column)));
                unpack_limits.count_cell(cell(value).text().len()).map_err(at_column)?;
            }
            rows.push((row.number, row.values.iter().map(|value| cell(value).to_string()).collect()));
            Ok(())
        })?;
        let width = rows.iter().map(|(_, row)| row.len()).max().unwrap_or(0);
        for (_, row) in &mut rows {
            row.resize(width, String::new());
        }
        Ok(rows)
    }

    /// Visits the rows that hold something, up to the row of number `last`. A cell that is merged
    /// downwards gives its value to each of them that it covers.
    fn each_row(
        &mut self,
        sheet: &str,
        merged: &[Dimensions],
        last: usize,
        mut visit: impl FnMut(Row) -> Result<()>,
    ) -> Result<()> {
        let unreadable = |cause: XlsxError| Error::unreadable(self.path, cause);
        let tall = merged.iter().filter(|range| range.end.0 > range.start.0);
        let last_rows: HashMap<_, _> = tall.map(|range| (range.start, range.end.0 as usize + 1)).collect();
        // The column, last row and value of each merged cell that has begun.
        let mut open = Vec::<(usize, usize, DataRef)>::new();
        let (mut cells, mut row) =
            (self.file.worksheet_cells_reader(sheet).map_err(unreadable)?, Row::default());
        loop {
            let found = match cells.next_cell_with_formula_metadata() {
                Err(XlsxError::CellError(error)) => {
                    row.unknown_error = Some(error);
                    continue;
                }
                found => found.map_err(unreadable)?.filter(|found| (found.pos.0 as usize) < last),
            };
            let Some(found) = found else { return if row.number > 0 { visit(row) } else { Ok(()) } };
            let (number, column) = (found.pos.0 as usize + 1, found.pos.1 as usize);
            let is_pending = found.formula.is_some() && found.value == DataRef::Empty;
            if cell(&found.value).is_empty() && !is_pending {
                continue;
            } else if number < row.number || column >= MAX_COLUMNS {
                refuse!("{} is damaged: a cell of row {number} is out of place", self.path.display());
            } else if number > row.number {
                let finished = std::mem::replace(&mut row, Row { number, ..Row::default() });
                if finished.number > 0 {
                    visit(finished)?;
                }
                open.retain(|&(_, last_row, _)| last_row >= number);
                for (column, _, value) in &open {
                    row.set(*column, value.clone());
                }
            }
            if let Some(&last_row) = last_rows.get(&found.pos) {
                open.push((column, last_row, found.value.clone()));
            }
            if found.formula.is_some() {
                row.formulas.push(column);
            }
            row.set(column, found.value);
        }
    }
}

impl<'a> Row<'a> {
    fn set(&mut self, column: usize, value: DataRef<'a>) {
        self.values.resize(self.values.len().max(column + 1), DataRef::Empty);
        self.values[column] = value;
    }
}

fn names_column(row: &[String], anchor: &str) -> bool {
    row.iter().any(|name| same_name(name, anchor))
}

/// Returns a column's name on the sheet: `A` for 0, and `AA` for 26.
fn letters(column: usize) -> String {
    let before = if column < 26 { String::new() } else { letters(column / 26 - 1) };
    format!("{before}{}", char::from(b'A' + (column % 26) as u8))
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
