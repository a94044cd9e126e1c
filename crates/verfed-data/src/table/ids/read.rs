//! Reading every row's id and consent from a table.

use verfed_core::format::quoted;
use verfed_core::{Result, refuse};
use verfed_crypto::Id;

use super::rules::SEPARATOR;
use super::{IdRules, IdStatistics, canonical};
use crate::table::{Cell, Format, Stored, Table, Texts};

/// Every row's id, as it was spelt and as it is compared, and its consent.
pub struct Ids {
    texts: Texts,
    /// Each id as it is compared, where that differs from its spelling.
    normalised: Texts,
    /// Each id as format 1 spells it, if the table has a column that it spells otherwise.
    format_1: Option<Texts>,
    named_as_spelt: bool,
    hashes: Vec<Option<Id>>,
    consent: Option<Vec<bool>>,
    /// The statistics of the rows that have an id and consent.
    pub id_statistics: IdStatistics,
}

impl Ids {
    /// Reads the ids of a table, or of one block of it. `names` are the columns that make up an id, and
    /// `consent` says whether each row may take part. The caller checks the statistics, once it has those of
    /// every block.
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
                if index > 0 {
                    spelt.push(SEPARATOR);
                }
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

    /// Returns the id as its file spells it.
    pub fn get(&self, row: usize) -> &str {
        self.texts.get(row)
    }

    /// Returns the name that a person's label flip, noise and place in the split are drawn for. It is the id
    /// as it is compared, so that another spelling gets no fresh draw.
    pub fn name(&self, row: usize) -> &str {
        self.spellings(row)[0]
    }

    /// Makes each name the id as format 1 spells it, for a run or a model that began with those.
    pub fn name_as_spelt(&mut self) {
        self.named_as_spelt = true;
    }

    /// Tells whether any row's name differs from its id as that is compared.
    pub fn has_unnormalised_names(&self) -> bool {
        (0..self.hashes.len()).map(|row| self.spellings(row)).any(|[name, normalised, ..]| name != normalised)
    }

    /// Returns the name, and then every form in which an earlier run may have known the id.
    pub fn spellings(&self, row: usize) -> [&str; 4] {
        let spelt = self.get(row);
        let normalised = Some(self.normalised.get(row)).filter(|id| !id.is_empty()).unwrap_or(spelt);
        let format_1 = self.format_1.as_ref().map_or(spelt, |texts| texts.get(row));
        [if self.named_as_spelt { format_1 } else { normalised }, normalised, format_1, spelt]
    }

    /// Returns the hash that stands for a row's id in alignment, or `None` if a part of the id is empty.
    pub fn hash(&self, row: usize) -> Option<Id> {
        self.hashes[row]
    }

    pub fn consents(&self, row: usize) -> bool {
        self.consent.as_ref().is_none_or(|consent| consent[row])
    }

    /// Returns the last part of a [name](Self::name), if it has several.
    pub fn last_of_several(name: &str) -> Option<&str> {
        name.rsplit_once(SEPARATOR).map(|parts| parts.1)
    }

    /// Formats an id for an output file. The parts of an id of several columns are joined by `|`.
    pub fn shown(&self, row: usize) -> String {
        self.get(row).replace(SEPARATOR, "|")
    }
}

/// Spells an id as format 1 does, which writes a value of Parquet's UUID type without hyphens.
fn as_in_format_1(spelt: &str, columns: &[usize], table: &Table) -> String {
    let part = |(part, column): (&str, &usize)| {
        if table.uuids.contains(column) { part.replace('-', "") } else { part.to_owned() }
    };
    spelt.split(SEPARATOR).zip(columns).map(part).collect::<Vec<_>>().join(&SEPARATOR.to_string())
}

/// Tells whether a number is too large for its type to tell it from the next whole number.
fn is_rounded(value: Stored, format: Format) -> bool {
    match value {
        Stored::Float(number) => number.abs() >= (1 << f32::MANTISSA_DIGITS) as f32,
        // A spreadsheet keeps 15 digits.
        Stored::Cell(Cell::Number(number)) if format == Format::Workbook => number.abs() >= 1e15,
        Stored::Cell(Cell::Number(number)) => number.abs() >= (1u64 << f64::MANTISSA_DIGITS) as f64,
        _ => false,
    }
}
