//! The columns' names, from a header of one row or of several.
//!
//! Only a name that is blank or repeated is joined with the rows around it, so a plain header is read
//! as it stands, whatever is above it.

use std::collections::HashMap;

use verfed_data::table::{is_unnamed, same_name};

/// The number of lines in which a header is looked for.
pub(super) const MAX_TITLE_LINES: usize = 100;

/// The most rows above or below the anchor's that may belong to the header.
pub(super) const MAX_EXTRA_ROWS: usize = 3;

/// Returns the columns' names, and the index of the header's last row. `rows` are the first of a file, and
/// the one at `index` names the anchor.
pub(super) fn names(rows: &[Vec<String>], index: usize, anchor: &str) -> (Vec<String>, usize) {
    let (mut names, mut last) = (rows[index].clone(), index);
    let anchor = names.iter().position(|name| same_name(name, anchor)).expect("the row names the anchor");
    for row in rows[index + 1..].iter().take(MAX_EXTRA_ROWS) {
        let Some(joined) = join_below(&names, row, anchor) else { break };
        (names, last) = (joined, last + 1);
    }
    let above = &rows[index.saturating_sub(MAX_EXTRA_ROWS)..index];
    (join_above(&names, above, &rows[last + 1..], anchor).unwrap_or(names), last)
}

/// Joins the names with the row below: `id,income,,age` over `,mean,max,` gives `income.mean` and
/// `income.max`. Returns `None` if the row is data.
fn join_below(names: &[String], row: &[String], anchor: usize) -> Option<Vec<String>> {
    // A cell that is merged downwards repeats its name.
    let below =
        |column: usize| Some(cell(row, column)).filter(|&lower| lower != cell(names, column)).unwrap_or("");
    let is_amount = |text: &str| text.parse::<f64>().is_ok_and(|number| !(1900.0..2100.0).contains(&number));
    if !below(anchor).is_empty() || (0..row.len()).any(|column| is_amount(below(column))) {
        return None;
    }
    let mut joined = names.to_vec();
    let unclear = unclear(&joined, anchor);
    for column in (0..joined.len()).filter(|&column| !below(column).is_empty()) {
        let starts_group = unclear.get(column + 1) == Some(&true) && cell(names, column + 1).is_empty();
        if unclear[column] || starts_group && !below(column + 1).is_empty() {
            joined[column] = join(group(names, column, anchor), below(column));
        }
    }
    (joined != names || !cell(row, anchor).is_empty()).then_some(joined)
}

/// Joins the names with the rows above: `,income,income` and `,mean,max` over `id,,` give `income.mean` and
/// `income.max`. Returns `None` if that would not tell them apart.
fn join_above(
    names: &[String],
    rows: &[Vec<String>],
    data: &[Vec<String>],
    anchor: usize,
) -> Option<Vec<String>> {
    let first_named = names.iter().position(|name| !is_unnamed(name))?;
    let is_title = |row: &[String]| (first_named + 1..row.len()).all(|column| cell(row, column).is_empty());
    let rows: Vec<_> = rows.iter().rev().take_while(|row| !is_title(row)).collect();
    let mut joined = names.to_vec();
    let before = unclear(&joined, anchor);
    // Text that stands over an empty column beside the table is a note.
    let is_used =
        |column| !cell(names, column).is_empty() || data.iter().any(|row| !cell(row, column).is_empty());
    for column in (0..joined.len()).filter(|&column| before[column] && is_used(column)) {
        for row in &rows {
            let lower = cell(&joined, column);
            let upper = if lower.is_empty() { cell(row, column) } else { group(row, column, anchor) };
            joined[column] = join(upper, lower);
        }
    }
    let after = unclear(&joined, anchor);
    joined.iter().zip(after).all(|(name, unclear)| !unclear || is_unnamed(name)).then_some(joined)
}

/// Marks the columns that have a repeated name, or none though one before them has.
fn unclear(names: &[String], anchor: usize) -> Vec<bool> {
    let mut uses = HashMap::new();
    for name in names {
        *uses.entry(name).or_insert(0) += 1;
    }
    let first_named = names.iter().position(|name| !is_unnamed(name));
    let is_unclear = |(column, name): (usize, &String)| {
        if is_unnamed(name) { Some(column) > first_named } else { uses[name] > 1 && *name != names[anchor] }
    };
    names.iter().enumerate().map(is_unclear).collect()
}

/// Finds the name that spans a column. A cell that is merged sideways has it at its left end.
fn group(row: &[String], column: usize, anchor: usize) -> &str {
    let leftwards = (0..=column).rev().take_while(|&left| left != anchor);
    leftwards.map(|left| cell(row, left)).find(|name| !name.is_empty()).unwrap_or("")
}

fn cell(row: &[String], column: usize) -> &str {
    row.get(column).filter(|name| !is_unnamed(name)).map_or("", |name| name)
}

fn join(upper: &str, lower: &str) -> String {
    match (upper, lower) {
        ("", name) | (name, "") => name.into(),
        _ if upper == lower => upper.into(),
        _ => format!("{upper}.{lower}"),
    }
}
