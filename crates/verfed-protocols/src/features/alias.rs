//! The names by which the label party knows the columns of a party that keeps its own.
//!
//! An alias is a keyed hash of the column's name. So it does not move when other columns come or go, and
//! no guess at the name can be tested against it.

use std::collections::HashMap;

use verfed_crypto::Secret;

use super::column::BinnedColumn;

/// Gives each column its alias: `f` and eight digits, or sixteen if two would be the same.
pub fn assign_aliases(columns: &mut [BinnedColumn], secret: &Secret) {
    let alias = |column: &BinnedColumn, digits| alias(&column.name, digits, secret);
    let mut uses = HashMap::<_, usize>::new();
    for column in columns.iter() {
        *uses.entry(alias(column, 8)).or_default() += 1;
    }
    for column in columns {
        column.known_as = alias(column, if uses[&alias(column, 8)] == 1 { 8 } else { 16 });
    }
}

/// Returns a name's alias of so many digits.
pub fn alias(name: &str, digits: usize, secret: &Secret) -> String {
    format!("f{:0digits$}", secret.derive("column alias").number(name.as_bytes()) % 10u128.pow(digits as u32))
}
