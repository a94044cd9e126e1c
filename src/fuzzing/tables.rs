//! The targets for delimited text, for the numbers and dates in its cells, and for ids.

use verfed_core::Result;
use verfed_crypto::Hash;
use verfed_data::table::{
    Country, IdRules, Ids, LabelValues, Layout, Normalise, ParseOptions, Table, Values, parse_day,
};
use verfed_readers::{Dialect, read_text};

pub const FILES: &[&str] = &[
    "id,x,kind\n1,0.5,a\n2,,\"b, \"\"c\"\"\"\n",
    "\u{feff}Loans, March\r\n\r\nid;x;y\r\n1;1,5;2\r\n2;3;4\r\nTotal;4,5;6\r\n",
    "sep=|\nid|x\n1|2\n",
    "\tid\tv\n0\ta\t[1, 2]\n1\tb\t[3, 4]\n",
];

/// A column's cells, one on each line.
pub const VALUES: &[&str] = &[
    "1,234.50\n(3)\n−4\n1e3\n１２\nNA",
    "$12\n$3.50",
    "12%\n3.5%",
    "1.234,5\n3-\n1 000,25 €",
    "2025-01-31\n2025-02-01T10:00:00+01:00\n2025/3/4 5:06",
    "31/01/2025\n1.2.2025\n3 Mar 2025\n2025年3月4日\n20250304",
    "yes\nNo\ntrue\n0",
];

/// The rule, and then the ids.
pub const IDS: &[&str] = &[
    "0\n007\n12.0\nAb c\n１２",
    "1\nAnn@Example.org\nÉ",
    "2\n123-45\n(6) 78",
    "3\n+86 138 0013 8000\n0086 13800138001\n13800138002",
];

pub fn delimited(input: &[u8]) -> Result<()> {
    let id = ["id".to_owned()];
    let table = read_text("t.csv", input, &Layout { id: &id, ..Layout::around("id") }, Dialect::default())?;
    (0..table.names().len()).try_for_each(|column| infer(&table, column))
}

pub fn values(input: &[u8]) -> Result<()> {
    let text = String::from_utf8_lossy(input);
    for day in text.lines().filter_map(parse_day) {
        assert_eq!(parse_day(&day.to_string()), Some(day));
    }
    let (table, options) = (table_of(text.lines())?, ParseOptions::default());
    let rows = Vec::from_iter(0..table.rows());
    let labels = table
        .labels(0, LabelValues { positive: None, negative: &[] }, options)
        .map(|labels| assert_eq!(labels.len(), rows.len()));
    let days = table.days(0, &rows, options).map(|days| assert_eq!(days.len(), rows.len()));
    infer(&table, 0).or(days).or(labels)
}

/// Checks that a request's id finds the row that has the same text.
pub fn ids(input: &[u8]) -> Result<()> {
    let text = String::from_utf8_lossy(input);
    let rule = usize::from(input.first().map_or(0, |byte| byte % 4));
    let normalise =
        &[Normalise::None, Normalise::Lowercase, Normalise::Digits, Normalise::Phone][rule..=rule];
    let country = Country::try_from("CN".to_owned()).ok().filter(|_| rule == 3);
    let (table, rules) =
        (table_of(text.lines().skip(1))?, IdRules { hash: Hash::Sha256, normalise, country });
    let ids = Ids::read(&table, table.names().split_at(1).0, None, rules)?;
    for row in (0..table.rows()).filter(|&row| ids.hash(row).is_some()) {
        assert_eq!(rules.hash(&[table.cell(row, 0).text().into()]), Ok(ids.hash(row)));
    }
    Ok(())
}

/// Makes a table whose first column has these cells.
fn table_of<'a>(cells: impl Iterator<Item = &'a str>) -> Result<Table> {
    let rows = String::from_iter(cells.map(|cell| format!("\"{}\",1\n", cell.replace('"', "\"\""))));
    read_text("t.csv", format!("x,other\n{rows}").as_bytes(), &Layout::around("x"), Dialect::default())
}

/// Checks that a column has sound values, and that its schema reads the same rows in the same way, as
/// `predict` needs.
fn infer(table: &Table, column: usize) -> Result<()> {
    let (rows, options) = (Vec::from_iter(0..table.rows()), ParseOptions::default());
    for inferred in table.infer(&[(column, None)], &rows, options)? {
        match &inferred.column.values {
            Values::Numbers(numbers) => {
                assert!(numbers.len() == rows.len() && !numbers.iter().any(|number| number.is_infinite()));
                if table.position(&inferred.schema.name) == Some(column) && inferred.excluded.is_none() {
                    let again = table
                        .read_as(&[&inferred.schema], &rows, options)
                        .expect("training's own rows")
                        .remove(0)
                        .values;
                    assert!(
                        matches!(again, Values::Numbers(again) if format!("{again:?}") == format!("{numbers:?}"))
                    );
                }
            }
            Values::Categories { levels, codes } => {
                assert!(
                    codes.len() == rows.len() && codes.iter().all(|&code| (code as usize) < levels.len())
                );
            }
        }
    }
    Ok(())
}
