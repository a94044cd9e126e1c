//! Rows that are no one's data: totals, footers and repeated headers.

use std::collections::BTreeMap;

use foldhash::HashSet;
use verfed_core::format::count;
use verfed_core::{Progress, Result, refuse};

use super::{Cell, Layout, Table, same_name};

/// Recognises what a database's client prints around its rows: `(2000 rows)`, `2,000 rows selected.` or
/// `----+----`.
pub fn is_footer(text: &str) -> bool {
    let inner = text.strip_prefix('(').unwrap_or(text);
    let words = inner.trim_start_matches(|sign: char| sign.is_ascii_digit() || sign == ',');
    let is_count =
        [" row", " record", " 行", " Zeile", " ligne", " fila"].iter().any(|noun| words.starts_with(noun));
    is_count && words.len() < inner.len() || text.len() > 1 && is_rule(text)
}

/// A filter for stray rows, with counts of those that it has found.
#[derive(Default)]
pub(super) struct StrayRows {
    /// The id's columns, or else the anchor.
    keys: Vec<usize>,
    /// Whether `keys` are the id's. A label may well be `total`.
    has_id: bool,
    names: HashSet<String>,
    /// The number of rows of each kind that were found, and the first one's line.
    found: BTreeMap<&'static str, (usize, u32)>,
}

pub(super) const FOOTER: &str = "a footer or a rule";

impl StrayRows {
    pub fn new(table: &Table, layout: &Layout) -> Self {
        let mut keys: Vec<_> = layout.id.iter().filter_map(|name| table.position(name)).collect();
        let has_id = !keys.is_empty();
        if !has_id {
            keys.extend(table.position(layout.anchor));
        }
        Self { keys, has_id, names: table.names.iter().cloned().collect(), found: BTreeMap::new() }
    }

    /// Tells whether the row must be left out, and counts it if so.
    pub fn check(&mut self, table: &Table, row: usize) -> Result<bool> {
        let mut found = None;
        for &key in &self.keys {
            found = found.or(self.classify(table, row, key)?);
        }
        if let Some(what) = found {
            self.note(what, table.lines[row]);
        }
        Ok(found.is_some())
    }

    pub fn note(&mut self, what: &'static str, line: u32) {
        self.found.entry(what).or_insert((0, line)).0 += 1;
    }

    pub fn warn(&self, table: &Table, progress: &mut Progress) {
        for (what, (rows, first)) in &self.found {
            progress.warn(format!(
                "{}: {} left out as {what}, the first on {} {first}",
                table.file,
                count(*rows, "row"),
                table.format.unit()
            ));
        }
    }

    /// Names the kind of stray row that this is, if it is one, from its cell in the column `key`.
    fn classify(&self, table: &Table, row: usize, key: usize) -> Result<Option<&'static str>> {
        let filled =
            || (0..table.names.len()).map(|column| table.cell(row, column)).filter(|cell| !cell.is_empty());
        // A row without an id says in its first cell what it is.
        let Some(Cell::Text(text)) =
            Some(table.cell(row, key)).filter(|id| !id.is_empty()).or_else(|| filled().next())
        else {
            return Ok(None);
        };
        Ok(if self.names.contains(without_bom(text)) && self.is_header(table, row)? {
            Some("a repeated header")
        } else if text.ends_with(|sign: char| sign.is_ascii_digit()) && !text.contains(':') {
            None
        } else if self.has_id && (is_total(text) || self.keys.len() == 1 && AGGREGATES.contains(&text)) {
            Some("a total")
        } else {
            (is_footer(text) && filled().skip(1).all(|cell| is_rule(&cell.text()))).then_some(FOOTER)
        })
    }

    /// Tells whether a row repeats the header, as where files were joined end to end. Refuses one that
    /// differs.
    fn is_header(&self, table: &Table, row: usize) -> Result<bool> {
        let (mut read, mut named, mut in_place) = (0, 0, 0);
        for column in (0..table.names.len()).filter(|&column| !table.is_unread(column)) {
            let cell = table.cell(row, column).text();
            read += 1;
            named += usize::from(self.names.contains(without_bom(&cell)));
            in_place += usize::from(same_name(without_bom(&cell), &table.names[column]));
        }
        if in_place < read && named * 2 > read {
            refuse!(
                "{}, {}: this is a second header, with other columns or in another order; make the parts \
                 agree",
                table.file,
                table.line(row)
            );
        }
        Ok(in_place == read)
    }
}

/// The words that mark a row of totals, in any ASCII case.
const TOTALS: [&str; 25] = [
    "total",
    "totals",
    "grand total",
    "subtotal",
    "sub total",
    "sub-total",
    "totale",
    "totaal",
    "total général",
    "total general",
    "gesamt",
    "gesamtergebnis",
    "summe",
    "Итого",
    "Всего",
    "合计",
    "总计",
    "小计",
    "汇总",
    "合計",
    "總計",
    "総計",
    "小計",
    "합계",
    "총계",
];
/// The words that mark a row of totals only as they are, and only as a whole id, since `ALL` is a ticker and
/// `Sum` a surname.
const AGGREGATES: [&str; 7] = ["All", "Sum", "SUM", "sum", "Average", "Mean", "mean"];

fn is_rule(text: &str) -> bool {
    text.chars().all(|sign| matches!(sign, '-' | '+' | '='))
}

/// Recognises `Total`, `TOTAL:` or `Total (2000)`.
fn is_total(text: &str) -> bool {
    let word = text.split([':', '：', '(', '（']).next().unwrap_or(text).trim_end();
    TOTALS.iter().any(|total| total.eq_ignore_ascii_case(word))
}

/// Strips a byte order mark, and the quotation marks that it hid from the parser. A file that was joined to
/// another keeps its mark in the text.
fn without_bom(text: &str) -> &str {
    text.strip_prefix('\u{feff}').map_or(text, |rest| rest.trim_matches('"'))
}
