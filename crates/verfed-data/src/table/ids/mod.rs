//! Ids and consent: which rows take part, and as whom. Tables in memory, streamed files, Spark's
//! batches and the requests of `serve` all come through here.

mod canonical;
mod phone;
mod skip;
mod statistics;
#[cfg(test)]
mod tests;

use verfed_crypto::{Hash, Id};

pub use canonical::Normalise;
pub use phone::Country;
pub use skip::{Duplicates, SkipReason};
pub use statistics::IdStatistics;

use verfed_core::format::{count, quoted};
use verfed_core::{Result, refuse};

use super::cells::Stored;
use super::{Cell, Format, Table, Texts};

/// How the parties agreed to compare ids.
#[derive(Clone, Copy)]
pub struct IdRules<'a> {
    pub hash: Hash,
    /// None, one for all the parts of an id, or one for each.
    pub normalise: &'a [Normalise],
    pub country: Option<Country>,
}

/// Every row's id, as it was spelt and as it is compared, and its consent.
pub struct Ids {
    texts: Texts,
    /// As it is compared, where that differs from its spelling.
    normalised: Texts,
    /// As format 1 spelt it, if the table has a column that it spelt otherwise.
    format_1: Option<Texts>,
    named_as_spelt: bool,
    hashes: Vec<Option<Id>>,
    consent: Option<Vec<bool>>,
    /// Of the rows that have an id and consent.
    pub id_statistics: IdStatistics,
}

/// Joins the parts of an id, so that `(ab, c)` and `(a, bc)` differ.
const SEPARATOR: char = '\u{1f}';

impl Ids {
    /// Reads a table, or one block of it. `names` are the columns that make up an id, and `consent` has
    /// each row's mark. The caller checks the census, once it has that of every block.
    pub fn read(table: &Table, names: &[String], consent: Option<Vec<bool>>, rules: IdRules) -> Result<Self> {
        rules.check(names.len())?;
        let columns: Vec<_> = names.iter().map(|name| table.find(name, "`id`")).collect::<Result<_>>()?;
        let (texts, hashes) = (Texts::default(), Vec::with_capacity(table.rows()));
        let format_1 = columns.iter().any(|column| table.uuids.contains(column)).then(Texts::default);
        let (normalised, id_statistics) = (Texts::default(), IdStatistics::default());
        let mut ids =
            Self { texts, normalised, format_1, named_as_spelt: false, hashes, consent, id_statistics };
        let (mut spelt, mut compared) = (String::new(), String::new());
        for row in 0..table.rows() {
            spelt.clear();
            compared.clear();
            let mut complete = true;
            for (index, &column) in columns.iter().enumerate() {
                spelt.extend((index > 0).then_some(SEPARATOR));
                let start = spelt.len();
                table.print(row, column, &mut spelt);
                let part = &spelt[start..];
                let added = match table.columns[column].stored(row) {
                    number if is_rounded(number, table.format) => Err(canonical::ROUNDED),
                    Stored::Decimal { .. } => {
                        rules.append(&table.cell(row, column).text(), index, names.len(), &mut compared)
                    }
                    _ => rules.append(part, index, names.len(), &mut compared),
                };
                complete &=
                    added.map_err(|why| table.error_at(row, column, format!("{} {why}", quoted(part))))?;
            }
            let fits = ids.texts.push(&spelt)
                && ids.normalised.push(if compared == spelt { "" } else { &compared })
                && ids
                    .format_1
                    .as_mut()
                    .is_none_or(|texts| texts.push(&as_in_format_1(&spelt, &columns, table)));
            if !fits {
                refuse!("the ids of {} are past the limit of 4 GiB", table.file);
            }
            if complete && ids.consents(row) {
                ids.id_statistics.count(compared.split(SEPARATOR));
            }
            ids.hashes.push(complete.then(|| rules.digest(&compared)));
        }
        Ok(ids)
    }

    /// The id as its file spells it.
    pub fn get(&self, row: usize) -> &str {
        self.texts.get(row)
    }

    /// What a person's coin, noise and place in the split are drawn for. It is the id as it is compared, so
    /// that another spelling gets no fresh draw.
    pub fn name(&self, row: usize) -> &str {
        self.spellings(row)[0]
    }

    /// Makes each name the id as format 1 spelt it, for a run or a model that began with those.
    pub fn name_as_spelt(&mut self) {
        self.named_as_spelt = true;
    }

    pub fn has_unnormalised_names(&self) -> bool {
        (0..self.hashes.len()).map(|row| self.spellings(row)).any(|[name, normalised, ..]| name != normalised)
    }

    /// The name, and then every form in which an earlier run may have known the id.
    pub fn spellings(&self, row: usize) -> [&str; 4] {
        let spelt = self.get(row);
        let normalised = Some(self.normalised.get(row)).filter(|id| !id.is_empty()).unwrap_or(spelt);
        let format_1 = self.format_1.as_ref().map_or(spelt, |texts| texts.get(row));
        [if self.named_as_spelt { format_1 } else { normalised }, normalised, format_1, spelt]
    }

    /// `None` if a part of the id is empty.
    pub fn hash(&self, row: usize) -> Option<Id> {
        self.hashes[row]
    }

    pub fn consents(&self, row: usize) -> bool {
        self.consent.as_ref().is_none_or(|consent| consent[row])
    }

    /// For an output file: the parts of an id of several columns are joined by `|`.
    pub fn shown(&self, row: usize) -> String {
        self.get(row).replace(SEPARATOR, "|")
    }
}

impl IdRules<'_> {
    /// What stands for one id in alignment, or `None` if a part is empty.
    pub fn hash(&self, parts: &[String]) -> Result<Option<Id>, String> {
        let (mut compared, mut complete) = (String::new(), true);
        for (index, part) in parts.iter().enumerate() {
            let added = self.append(&Cell::from_text(part).text(), index, parts.len(), &mut compared);
            complete &= added.map_err(|why| format!("the id {why}"))?;
        }
        Ok(complete.then(|| self.digest(&compared)))
    }

    fn check(&self, parts: usize) -> Result<()> {
        if self.normalise.len() > 1 && self.normalise.len() != parts {
            refuse!(
                "`normalise` lists {}, and `id` has {}; give one rule, or one for each column",
                count(self.normalise.len(), "rule"),
                count(parts, "column")
            );
        }
        Ok(())
    }

    fn rule(&self, index: usize) -> Normalise {
        self.normalise.get(index).or(self.normalise.first()).copied().unwrap_or(Normalise::None)
    }

    /// Adds the part at `index` of `parts` to an id, as it is compared. Returns whether it held anything.
    fn append(&self, part: &str, index: usize, parts: usize, id: &mut String) -> Result<bool, &'static str> {
        if part.contains(SEPARATOR) {
            return Err("holds the control character 0x1F, which no id can");
        } else if parts == 1 && part.contains('*') && canonical::is_masked(part) {
            return Err("is masked, so it could be any of many people's; export the whole ids");
        }
        id.extend((index > 0).then_some(SEPARATOR));
        let start = id.len();
        self.rule(index).apply(&canonical::form(part)?, self.country, id)?;
        Ok(id.len() > start)
    }

    fn digest(&self, id: &str) -> Id {
        self.hash.short("id", &[id.as_bytes()])
    }
}

/// Format 1 wrote a value of Parquet's UUID type without hyphens.
fn as_in_format_1(spelt: &str, columns: &[usize], table: &Table) -> String {
    let part = |(part, column): (&str, &usize)| {
        if table.uuids.contains(column) { part.replace('-', "") } else { part.to_owned() }
    };
    spelt.split(SEPARATOR).zip(columns).map(part).collect::<Vec<_>>().join(&SEPARATOR.to_string())
}

/// Whether a number is too large for its type to tell it from the next whole number.
fn is_rounded(value: Stored, format: Format) -> bool {
    match value {
        Stored::Float(number) => number.abs() >= (1 << f32::MANTISSA_DIGITS) as f32,
        // A spreadsheet keeps 15 digits.
        Stored::Cell(Cell::Number(number)) if format == Format::Workbook => number.abs() >= 1e15,
        Stored::Cell(Cell::Number(number)) => number.abs() >= (1u64 << f64::MANTISSA_DIGITS) as f64,
        _ => false,
    }
}
