//! Which columns a reader looks for, and which it skips.

use std::collections::HashSet;

use super::{IdRules, same_name};

/// The rules for which columns and rows of a file make up the table, whatever its format.
#[derive(Clone, Default)]
pub struct Layout<'a> {
    /// A column that the table is known to have. The header is the first line that names it.
    pub anchor: &'a str,
    /// The id columns, by which a row of totals is recognised.
    pub id: &'a [String],
    /// Columns that keep their names and are not parsed, so that nothing in them can be an error.
    pub drop: Vec<&'a str>,
    /// Whether the columns in `drop` are read after all, as far as they can be.
    pub reads_dropped: bool,
    /// How ids are compared, if one that repeats is an error.
    pub unique_ids: Option<IdRules<'a>>,
}

impl<'a> Layout<'a> {
    /// Makes a layout that knows only one column, by which the header is found.
    pub fn around(anchor: &'a str) -> Self {
        Self { anchor, ..Self::default() }
    }

    /// Tells whether `drop` names each column, or the list that it is from. Names are matched as in
    /// [`Table::position`](super::Table::position).
    pub fn dropped(&self, names: &[String]) -> Vec<bool> {
        let known: HashSet<_> = names.iter().map(String::as_str).collect();
        let (exact, others): (HashSet<_>, _) =
            self.drop.iter().copied().partition(|name| known.contains(name));
        let is_dropped = |name: &String| {
            let list = name.strip_suffix(']').and_then(|name| name.rsplit_once('['));
            let is_in_list =
                list.is_some_and(|(list, place)| others.contains(list) && place.parse::<usize>().is_ok());
            exact.contains(&**name) || is_in_list || others.iter().any(|other| same_name(other, name))
        };
        names.iter().map(is_dropped).collect()
    }
}

/// Tells whether a column has no real name. pandas and R save row numbers in such a column, which must not
/// become a feature.
pub fn is_unnamed(name: &str) -> bool {
    name.is_empty() || name.starts_with("Unnamed: ") || name.starts_with("__index_level_")
}
