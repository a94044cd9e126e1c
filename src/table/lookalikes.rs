//! Levels of a category that are probably one value, typed in two ways.

use std::collections::HashMap;

use unicode_normalization::UnicodeNormalization;

use super::Values;

/// With more levels than this a column is free text, and no one would mend it level by level.
const MAX_LEVELS: usize = 10_000;

impl Values {
    /// The first two levels that differ only in case, spacing, Unicode form or a final full stop.
    pub fn lookalikes(&self) -> Option<[&str; 2]> {
        let (Self::Categories { levels, .. }, mut seen) = (self, HashMap::new()) else { return None };
        let mut levels = levels.iter().filter(|level| levels.len() <= MAX_LEVELS && !level.is_empty());
        levels.find_map(|level| Some([seen.insert(bare(level), level.as_str())?, level]))
    }
}

fn bare(level: &str) -> String {
    level
        .trim_end_matches('.')
        .nfkc()
        .filter(|sign| !sign.is_whitespace())
        .flat_map(char::to_lowercase)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn other_spellings_are_found_and_other_values_are_not() {
        let is_alike = |other: &str| {
            let levels = ["São Paulo", "", "A+", other].map(String::from).into();
            Values::Categories { levels, codes: Vec::new() }.lookalikes().is_some()
        };
        assert!(
            ["SÃO PAULO", "Sa\u{303}o Paulo", "São\u{a0}Paulo", "São Paulo.", "Ａ+"]
                .into_iter()
                .all(is_alike)
        );
        assert!(!["Sao Paulo", "A-", "A", "."].into_iter().any(is_alike));
    }
}
