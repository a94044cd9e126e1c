//! What kind of column a party's cells make, in training.

use foldhash::HashSet;
use rayon::prelude::*;
use verfed_core::Result;

use super::cells::{CellError, CellIter};
use super::decimal::{self, MarkCounts};
use super::levels::Spellings;
use super::{Content, Levels, Numbers, ParseOptions, Schema};
use crate::table::spelling::{Markers, is_null, is_usual_marker, truth};
use crate::table::{Cell, Column, ColumnKind, Decimal, Table, Values, is_date};

/// The fewest rows in which whole numbers do not look like dates, or a count of the rows, by chance.
const ENOUGH_ROWS: usize = 50;

/// A column as training reads it.
pub struct Inferred {
    pub schema: Schema,
    pub column: Column,
    pub excluded: Option<Excluded>,
}

/// A kind of column that is kept out of a model. What dates and row numbers say would not hold for later
/// rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Excluded {
    Dates,
    RowNumbers,
    /// One that `select.drop` lists.
    Dropped,
}

impl Table {
    /// Reads the given rows of some columns. Where no kind is given, the cells decide.
    pub fn infer(
        &self,
        wanted: &[(usize, Option<ColumnKind>)],
        rows: &[usize],
        options: ParseOptions,
    ) -> Result<Vec<Inferred>> {
        let marks = self.decimal_marks(wanted, rows, options);
        self.infer_with(wanted, (&marks, marks.iter().sum()), rows, options)
    }

    /// Does what [`infer`](Self::infer) does, and blanks each column once it is read. A column's text takes
    /// about three times the memory of its numbers.
    pub fn infer_and_erase(
        &mut self,
        wanted: &[(usize, Option<ColumnKind>)],
        rows: &[usize],
        options: ParseOptions,
    ) -> Result<Vec<Inferred>> {
        let (marks, batch) = (self.decimal_marks(wanted, rows, options), rayon::current_num_threads());
        let (file, mut inferred) = (marks.iter().sum(), Vec::new());
        for (wanted, marks) in wanted.chunks(batch).zip(marks.chunks(batch)) {
            inferred.extend(self.infer_with(wanted, (marks, file), rows, options)?);
            for &(column, _) in wanted {
                self.columns[column] = Default::default();
            }
        }
        Ok(inferred)
    }

    fn decimal_marks(
        &self,
        wanted: &[(usize, Option<ColumnKind>)],
        rows: &[usize],
        options: ParseOptions,
    ) -> Vec<MarkCounts> {
        let markers = Markers::new(options.missing);
        let marks = |&(column, kind): &(usize, Option<ColumnKind>)| match kind {
            Some(ColumnKind::Category) => MarkCounts::default(),
            _ => MarkCounts::of(self.cells(column, rows), &markers),
        };
        wanted.par_iter().map(marks).collect()
    }

    /// Reads some columns, given the decimal marks that each has and that the whole file has.
    fn infer_with(
        &self,
        wanted: &[(usize, Option<ColumnKind>)],
        (marks, file): (&[MarkCounts], MarkCounts),
        rows: &[usize],
        options: ParseOptions,
    ) -> Result<Vec<Inferred>> {
        let markers = Markers::new(options.missing);
        let infer = |(&(column, kind), &own): (&(usize, Option<ColumnKind>), &MarkCounts)| {
            let mark =
                options.decimal.map_or_else(|| decimal::in_training([own, file]), |mark| Ok(Some(mark)));
            let stored_kind = self.is_categorical(column).then_some(ColumnKind::Category);
            let (content, values, excluded) =
                read(self.cells(column, rows), kind.or(stored_kind), mark, &markers)
                    .map_err(|error| self.cell_error(column, rows, error))?;
            let missing = (0..rows.len()).filter(|&row| values.is_missing(row)).count();
            let name = self.names[column].clone();
            let schema = Schema {
                name: name.clone(),
                missing: options.missing.into(),
                missing_share: missing as f64 / rows.len().max(1) as f64,
                content,
            };
            Ok(Inferred {
                schema,
                column: Column { name, values },
                excluded: excluded.filter(|_| kind.is_none()),
            })
        };
        let columns: Vec<_> = wanted.par_iter().zip(marks).map(infer).collect();
        columns.into_iter().collect()
    }

    /// Reads some columns by the rules of format 1, whose checkpoints know their data that way: numbers if
    /// every cell is one, and otherwise a level for each spelling.
    pub fn read_as_format_1(
        &self,
        wanted: &[(usize, Option<ColumnKind>)],
        rows: &[usize],
        options: ParseOptions,
    ) -> Result<Vec<Column>> {
        let markers = Markers::new(options.missing);
        let spellings: Vec<_> =
            wanted.iter().map(|&(column, _)| Spellings::of(self.cells(column, rows), &markers)).collect();
        let is_numeric = |index: usize| {
            wanted[index].1.is_none()
                && spellings[index].texts.iter().all(|(text, _)| is_null(text) || is_number(text))
        };
        let numeric = (0..wanted.len()).filter(|&index| is_numeric(index));
        let numeric: Vec<_> = numeric.map(|index| (wanted[index].0, Some(ColumnKind::Number))).collect();
        let mut numbers = self.infer(&numeric, rows, options)?.into_iter();
        let column = |index: usize| {
            if is_numeric(index) {
                numbers.next().expect("each numeric column was read").column
            } else {
                Column {
                    name: self.names[wanted[index].0].clone(),
                    values: spellings[index].values(|text| if is_null(text) { "" } else { text }),
                }
            }
        };
        Ok((0..wanted.len()).map(column).collect())
    }
}

/// Reads one column in training, as the given kind or else as the one that its cells suggest.
fn read<'a>(
    cells: impl CellIter<'a>,
    kind: Option<ColumnKind>,
    mark: Result<Option<Decimal>, CellError>,
    markers: &Markers,
) -> Result<(Content, Values, Option<Excluded>), CellError> {
    let mut number_error = None;
    if kind == Some(ColumnKind::Number) || kind.is_none() && !are_codes(cells.clone(), markers) {
        match mark.and_then(|mark| Numbers::infer(cells.clone(), mark, markers)) {
            Ok((numbers, values)) => {
                let excluded = excluded_whole_numbers(&values);
                return Ok((Content::Numbers(numbers), Values::Numbers(values), excluded));
            }
            Err(why) if kind.is_some() => return Err(why),
            Err(why) => number_error = Some(why),
        }
    }
    let spellings = Spellings::of(cells.clone(), markers);
    if let Some((place, why)) = number_error.filter(|_| are_meant_as_numbers(&spellings)) {
        let is_word = cells.clone().nth(place).is_some_and(|cell| !is_number(&cell.text()));
        let advice = "is not a number, as the rest of this column is; correct it, list it under `missing`, \
            or list the column under `categorical` or `drop`";
        return Err((place, if is_word { advice.into() } else { why }));
    }
    let [dates, others] = count_rows(&spellings, is_date);
    // Free text and dates never reach a model, so their spellings need no comparing.
    if spellings.texts.len() > 100_000 && 2 * spellings.texts.len() > dates + others {
        let values = spellings.values(|text| if is_null(text) { "" } else { text });
        let levels = Levels::new(Vec::new(), false, 1.0);
        return Ok((Content::Levels(levels), values, (dates > others).then_some(Excluded::Dates)));
    }
    let levels = Levels::infer(&spellings);
    let values = levels.read(&spellings);
    Ok((Content::Levels(levels), values, (dates > others).then_some(Excluded::Dates)))
}

fn is_number(text: &str) -> bool {
    [Decimal::Point, Decimal::Comma].iter().any(|mark| mark.parse(text).is_some())
}

/// Lists the texts that are not missing, with their rows.
fn present(spellings: &Spellings) -> impl Iterator<Item = (&str, usize)> + Clone {
    spellings
        .texts
        .iter()
        .map(|(text, rows)| (text.as_str(), *rows))
        .filter(|(text, _)| !is_usual_marker(text))
}

/// Counts the rows with a value that pass a test, and those that do not.
fn count_rows(spellings: &Spellings, test: impl Fn(&str) -> bool) -> [usize; 2] {
    let mut rows = [0; 2];
    for (text, count) in present(spellings) {
        rows[usize::from(!test(text))] += count;
    }
    rows
}

/// Tells whether the words in a column are strays among numbers: most cells are numbers, or a few words stand
/// beside many different numbers. A flag may be written as both.
fn are_meant_as_numbers(spellings: &Spellings) -> bool {
    let [numbers, words] = count_rows(spellings, is_number);
    let few_words = || present(spellings).filter(|(text, _)| !is_number(text)).nth(3).is_none();
    let is_flag = present(spellings).all(|(text, _)| truth(text).is_some());
    !is_flag
        && (numbers > words
            || few_words() && present(spellings).filter(|(text, _)| is_number(text)).count() > 10)
}

/// Tells whether leading zeros make codes of a column, and are not the padding of amounts.
fn are_codes<'a>(cells: impl CellIter<'a>, markers: &Markers) -> bool {
    let is_padded = |text: &&str| matches!(text.as_bytes(), [b'0', b'0'..=b'9', ..]);
    let texts = cells.filter_map(|cell| if let Cell::Text(text) = cell { Some(text) } else { None });
    let padded = texts.clone().filter(is_padded);
    if padded.clone().nth(4).is_none() {
        return false;
    }
    let texts = texts.filter(|&text| !Cell::Text(text).is_missing(markers));
    let rows = texts.clone().count();
    let places: HashSet<_> =
        texts.clone().map(|text| text.rfind(['.', ',']).map(|mark| text.len() - mark)).collect();
    let have_cents = places.len() == 1 && !places.contains(&None);
    let have_one_width = padded.clone().map(str::len).collect::<HashSet<_>>().len() == 1;
    let seldom_repeat = || 10 * texts.clone().collect::<HashSet<_>>().len() > rows.max(10 * 20);
    100 * padded.count() >= rows && !(have_cents || have_one_width && seldom_repeat())
}

/// Recognises whole numbers that are dates such as 20240331, or that count the rows: no two are equal, and
/// they leave at most a third of their range unused.
fn excluded_whole_numbers(values: &[f64]) -> Option<Excluded> {
    let present = values.iter().copied().filter(|value| !value.is_nan());
    let is_day = |value: f64| {
        let digits = value as u32;
        (19e6..21e6).contains(&value)
            && chrono::NaiveDate::from_ymd_opt(digits as i32 / 10_000, digits / 100 % 100, digits % 100)
                .is_some()
    };
    if present.clone().any(|value| value.fract() != 0.0) || present.clone().count() < ENOUGH_ROWS {
        return None;
    } else if present.clone().all(is_day) {
        return Some(Excluded::Dates);
    }
    let low = present.clone().fold(f64::MAX, f64::min);
    let mut taken = vec![false; present.clone().count() * 3 / 2];
    let is_first = |value: f64| {
        taken.get_mut((value - low) as usize).is_some_and(|taken| !std::mem::replace(taken, true))
    };
    present.clone().all(is_first).then_some(Excluded::RowNumbers)
}
