//! The ways in which one value gets written: missing markers, truth words, letter case and spacing.

use unicode_normalization::UnicodeNormalization;

use super::{Cell, Decimal};

/// The words that programs write for a missing value.
const NULLS: [&str; 6] = ["", "NA", "N/A", "NaN", "null", "#N/A"];
/// Markers that mean missing among numbers, and may be levels among words.
const PLACEHOLDERS: [&str; 14] =
    ["\\N", "None", "?", "-", "--", "–", "—", ".", "<NA>", "NaT", "n.a.", "#NA", "(null)", "nil"];

/// A party's own `missing` values. Numbers among them are compared as numbers.
#[derive(Clone, Default)]
pub struct Markers {
    words: Vec<String>,
    numbers: Vec<f64>,
}

impl Markers {
    pub fn new<'a>(words: impl IntoIterator<Item = &'a String>) -> Self {
        let words: Vec<_> = words.into_iter().cloned().collect();
        Self { numbers: words.iter().filter_map(|word| word.parse().ok()).collect(), words }
    }

    #[inline]
    pub fn lists_word(&self, text: &str) -> bool {
        self.words.iter().any(|word| canonical(word).eq_ignore_ascii_case(canonical(text)))
    }

    #[inline]
    pub fn lists_number(&self, number: f64) -> bool {
        self.numbers.contains(&number)
    }

    /// Tells whether it lists this text, or the number that the text is.
    pub fn lists(&self, text: &str) -> bool {
        self.lists_word(text) || text.parse().is_ok_and(|number| self.lists_number(number))
    }
}

/// Tells whether the text is one that programs write for a missing value.
pub fn is_null(text: &str) -> bool {
    NULLS.iter().any(|word| text.eq_ignore_ascii_case(word))
}

/// Tells whether the text means missing where a number is due.
pub fn is_usual_marker(text: &str) -> bool {
    is_null(text) || PLACEHOLDERS.iter().any(|word| text.eq_ignore_ascii_case(word))
}

/// Reads `1`, `true`, `yes`, `y` and `t` as true, and their opposites as false.
pub fn truth(text: &str) -> Option<bool> {
    let text = canonical(text);
    let among = |words: [&str; 5]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    match (among(["1", "true", "yes", "y", "t"]), among(["0", "false", "no", "n", "f"])) {
        (false, false) => None,
        (is_true, _) => Some(is_true),
    }
}

/// Picks one spelling for a value that programs write in several: `1` and `1.0`, `TRUE` and `true`.
pub fn canonical(text: &str) -> &str {
    let truth = ["true", "false"].into_iter().find(|word| text.eq_ignore_ascii_case(word));
    truth.unwrap_or_else(|| match text.trim_end_matches('0').strip_suffix(['.', ',']) {
        Some(whole) if whole.parse::<i64>().is_ok() && (1..=3).contains(&(text.len() - whole.len())) => whole,
        _ => text,
    })
}

/// Returns the text as it looks: in NFKC, with single spaces, and without marks that take no room.
pub fn visible(text: &str) -> String {
    let takes_room =
        |sign: &char| !matches!(sign, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}');
    let text: String = text.nfkc().filter(takes_room).collect();
    canonical(&text.split_whitespace().collect::<Vec<_>>().join(" ")).into()
}

/// Strips a text of letter case, spaces, the style of apostrophes, the apostrophe before a formula and a
/// final full stop.
pub fn folded(text: &str) -> String {
    let text = visible(verfed_core::spreadsheet::unescape_formula(text))
        .to_lowercase()
        .replace(' ', "")
        .replace('’', "'");
    text.strip_suffix('.').filter(|rest| !rest.is_empty()).unwrap_or(&text).into()
}

/// Reads a code such as `01` or `1.50` as a number.
pub fn as_number(text: &str) -> Option<f64> {
    // A float has too few digits to tell longer codes apart.
    let number = Decimal::Point.parse(text).or_else(|| Decimal::Comma.parse(text));
    number.filter(|number| number.is_finite() && text.len() <= 15)
}

/// Tells whether two names differ only in letter case, or in the apostrophe that Verfed puts before a
/// formula.
pub fn same_name(a: &str, b: &str) -> bool {
    let (a, b) =
        (verfed_core::spreadsheet::unescape_formula(a), verfed_core::spreadsheet::unescape_formula(b));
    a.chars().flat_map(char::to_lowercase).eq(b.chars().flat_map(char::to_lowercase))
}

impl Cell<'_> {
    /// Tells whether the cell says nothing, where a number or a mark is due.
    pub(super) fn is_missing(self, markers: &Markers) -> bool {
        match self {
            Self::Empty => true,
            Self::Text(text) => is_usual_marker(text) || markers.lists(text),
            other => !markers.words.is_empty() && markers.lists(&other.text()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn other_spellings_fold_together_and_other_values_do_not() {
        let alike = |text: &str| ["São Paulo", "A+"].iter().any(|level| folded(level) == folded(text));
        let spellings =
            ["SÃO PAULO", "Sa\u{303}o Paulo", "São\u{a0}Paulo", "São Paulo.", "Ａ+", "A\u{200b}+"];
        assert!(spellings.into_iter().all(alike));
        assert!(!["Sao Paulo", "A-", "A", "."].into_iter().any(alike));
    }
}
