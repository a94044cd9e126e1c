//! Names in a job that stand for several columns: a list column's, and patterns with `*` and `?`.

use verfed_core::Result;
use wildmatch::WildMatch;

use super::Table;

impl Table {
    /// Finds the columns that these names stand for, and refuses a name that stands for none.
    pub fn find_all(&self, names: &[String], wanted_by: &str) -> Result<Vec<usize>> {
        let mut columns = Vec::new();
        for name in names {
            match self.matching(name) {
                none if none.is_empty() => columns.push(self.find(name, wanted_by)?),
                some => columns.extend(some),
            }
        }
        Ok(columns)
    }

    /// Lists the columns that one name stands for. A column that has this very name goes before a pattern.
    pub fn matching(&self, name: &str) -> Vec<usize> {
        match (self.embedding_columns(name), self.position(name)) {
            (block, _) if !block.is_empty() => block,
            (_, Some(column)) => vec![column],
            _ if !name.contains(['*', '?']) => Vec::new(),
            _ => (0..self.names.len()).filter(|&column| fits(name, &self.names[column])).collect(),
        }
    }
}

/// Tells whether a name fits a pattern, in any letter case.
pub fn fits(pattern: &str, name: &str) -> bool {
    WildMatch::new_case_insensitive(pattern).matches(name)
}
