//! Ids: text, trimmed, and otherwise as they came, unless the parties agree to normalise them.

use foldhash::{HashMap, HashMapExt};
use serde::{Deserialize, Serialize};
use verfed_crypto::{Hash, Id};

use super::{Table, Texts};
use crate::error::{Error, Result, refuse};
use crate::progress::Progress;
use crate::words::{count, quoted};

/// What to do with rows that share an id.
#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Duplicates {
    #[default]
    Error,
    First,
    Last,
}

/// What is done to a part of an id before it is compared.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Normalise {
    None,
    Lowercase,
    Digits,
}

/// How the parties agreed to compare ids.
#[derive(Clone, Copy)]
pub struct IdRules<'a> {
    pub hash: Hash,
    /// None, one for all the parts of an id, or one for each.
    pub normalise: &'a [Normalise],
}

/// Every row's id, as it came and as it is compared.
pub struct Ids {
    texts: Texts,
    hashes: Vec<Option<Id>>,
}

/// Reads the ids of one table, which may come in blocks.
pub struct IdReader<'a> {
    names: &'a [String],
    rules: IdRules<'a>,
    /// For each id column: how many of its cells a spreadsheet seems to have rewritten, and the first.
    damaged: Vec<(usize, String)>,
}

/// Joins the parts of an id, so that `(ab, c)` and `(a, bc)` differ.
const SEPARATOR: char = '\u{1f}';

impl Ids {
    pub fn get(&self, row: usize) -> &str {
        self.texts.get(row)
    }

    /// `None` if a part of the id is empty.
    pub fn hash(&self, row: usize) -> Option<Id> {
        self.hashes[row]
    }

    /// For an output file: the parts of an id of several columns are joined by `|`.
    pub fn shown(&self, row: usize) -> String {
        self.get(row).replace(SEPARATOR, "|")
    }
}

impl IdRules<'_> {
    /// What stands for an id in alignment. `None` if a part is empty. `text` is room to work in.
    pub fn hash<'p>(&self, parts: impl Iterator<Item = &'p str>, text: &mut String) -> Option<Id> {
        text.clear();
        for (index, part) in parts.enumerate() {
            text.extend((index > 0).then_some(SEPARATOR));
            let start = text.len();
            match self.normalise.get(index).or(self.normalise.first()) {
                None | Some(Normalise::None) => text.push_str(part),
                Some(Normalise::Lowercase) => text.push_str(&part.to_lowercase()),
                Some(Normalise::Digits) => text.extend(part.chars().filter_map(digit)),
            }
            if text.len() == start {
                return None;
            }
        }
        Some(self.hash.short("id", &[text.as_bytes()]))
    }
}

impl<'a> IdReader<'a> {
    /// `names` are the columns that make up an id.
    pub fn new(names: &'a [String], rules: IdRules<'a>) -> Result<Self> {
        if rules.normalise.len() > 1 && rules.normalise.len() != names.len() {
            refuse!(
                "`normalise` lists {}, and `id` has {}; give one rule, or one for each column",
                count(rules.normalise.len(), "rule"),
                count(names.len(), "column")
            );
        }
        Ok(Self { names, rules, damaged: vec![Default::default(); names.len()] })
    }

    pub fn read(&mut self, table: &Table) -> Result<Ids> {
        let columns: Vec<_> =
            self.names.iter().map(|name| table.find(name, "`id`")).collect::<Result<_>>()?;
        let mut ids = Ids { texts: Texts::default(), hashes: Vec::with_capacity(table.rows()) };
        let mut text = String::new();
        for row in 0..table.rows() {
            text.clear();
            for (index, (&column, (damaged, first))) in columns.iter().zip(&mut self.damaged).enumerate() {
                let part = &*table.cell(row, column).text();
                if part.contains(SEPARATOR) {
                    return Err(table.error_at(
                        row,
                        column,
                        "an id cannot hold the control character 0x1F".into(),
                    ));
                }
                if looks_like_a_float(part) {
                    *damaged += 1;
                    if *damaged == 1 {
                        *first = table.line(row);
                    }
                }
                text.extend((index > 0).then_some(SEPARATOR));
                text.push_str(part);
            }
            if !ids.texts.push(&text) {
                refuse!("the ids of {} are past the limit of 4 GiB", table.file);
            }
            ids.hashes.push(self.rules.hash(ids.texts.get(row).split(SEPARATOR), &mut text));
        }
        Ok(ids)
    }

    pub fn warn_of_damage(self, file: &str, progress: &mut Progress) {
        for (name, (damaged, first)) in self.names.iter().zip(self.damaged).filter(|(_, found)| found.0 > 0) {
            progress.warn(format!(
                "{file}: {} in {}, the first on {first}, look like numbers that a spreadsheet rewrote \
                 (1.1E+17, 123.0) and may match nothing; export the column as text",
                count(damaged, "id"),
                quoted(name),
            ));
        }
    }
}

impl Table {
    /// The rows that the policy leaves out because another has the same id.
    pub fn repeats(&self, ids: &Ids, policy: Duplicates) -> Result<Vec<usize>> {
        let (mut kept, mut left_out) = (HashMap::with_capacity(self.rows()), Vec::new());
        for (row, id) in (0..self.rows()).filter_map(|row| Some((row, ids.hash(row)?))) {
            let holder = kept.entry(id).or_insert(row);
            match policy {
                _ if *holder == row => {}
                Duplicates::First => left_out.push(row),
                Duplicates::Last => left_out.push(std::mem::replace(holder, row)),
                Duplicates::Error => return Err(self.repeated([self.lines[*holder], self.lines[row]])),
            }
        }
        Ok(left_out)
    }

    /// The error for two rows, given by their lines, that have the same id.
    pub fn repeated(&self, [first, second]: [u32; 2]) -> Error {
        let Self { file, unit, .. } = self;
        Error::own(format!(
            "{file}: {unit} {first} and {unit} {second} have the same id; remove one, or set `duplicates` to \"first\" or \"last\""
        ))
    }
}

/// Full-width digits, which East Asian keyboards type, count as the plain ones.
fn digit(character: char) -> Option<char> {
    match character {
        '０'..='９' => char::from_digit(character as u32 - '０' as u32, 10),
        _ => character.is_numeric().then_some(character),
    }
}

fn looks_like_a_float(id: &str) -> bool {
    let Some((whole, fraction)) = id.split_once(['.', ',']) else { return false };
    let is_number = || format!("{whole}.{fraction}").parse::<f64>().is_ok();
    (fraction == "0" || fraction.contains(['e', 'E'])) && is_number()
}
