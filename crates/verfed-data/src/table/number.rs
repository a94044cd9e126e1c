//! Numbers as people and spreadsheets write them.

use serde::Deserialize;
use unicode_normalization::UnicodeNormalization;

/// The mark before a number's fraction. The other of the two may group its thousands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub enum Decimal {
    #[serde(rename = ".")]
    Point,
    #[serde(rename = ",")]
    Comma,
}

const CURRENCIES: [char; 7] = ['$', '€', '£', '¥', '￥', '₹', '₩'];
const SPACERS: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '’'];

impl Decimal {
    /// Reads `1234.5`, `1,234.5`, `$1 234.50`, `(12)`, `−3`, `3-` or `12%`. The result may be infinite.
    #[inline]
    pub(super) fn parse(self, text: &str) -> Option<f64> {
        if (self == Self::Point || !text.contains('.'))
            && let Ok(number) = text.parse()
        {
            return Some(number);
        }
        self.parse_formatted(text)
    }

    fn parse_formatted(self, text: &str) -> Option<f64> {
        // East Asian keyboards type these in full width.
        let is_wide = |sign: char| ('！'..='～').contains(&sign);
        if text.contains(is_wide) {
            return self.parse(&text.nfkc().collect::<String>());
        }
        let (text, bracketed) = strip(text, |text| text.strip_prefix('(')?.strip_suffix(')'));
        let (text, percent) = strip(text, |text| text.strip_suffix('%'));
        let (text, minus_first) = strip(text, |text| text.strip_prefix(['-', '−']));
        let (text, minus_last) = strip(text, |text| text.strip_suffix('-'));
        let (text, _) = strip(text, |text| text.strip_prefix(CURRENCIES).or(text.strip_suffix(CURRENCIES)));
        let (text, minus_second) = strip(text, |text| text.strip_prefix(['-', '−']));
        let (text, _) = strip(text, |text| text.strip_prefix('+'));
        let signs =
            [bracketed, minus_first, minus_second, minus_last].into_iter().filter(|&sign| sign).count();
        let digits = self.plain_digits(text).filter(|_| signs <= 1)?;
        // Moving the point in the text keeps 12.3% exactly 0.123.
        let magnitude: f64 = if percent { format!("{digits}e-2") } else { digits }.parse().ok()?;
        Some(if signs == 1 { -magnitude } else { magnitude })
    }

    /// Rewrites a number without grouping, and with a point for the decimal mark.
    fn plain_digits(self, text: &str) -> Option<String> {
        let (mark, grouper) = if self == Self::Point { ('.', ',') } else { (',', '.') };
        let (whole, fraction) = text.split_once(mark).unwrap_or((text, ""));
        let groups: Vec<_> = whole.split(|c| c == grouper || SPACERS.contains(&c)).collect();
        let well_grouped = match &groups[..] {
            // Groups of two, as in India, may come before the last.
            [first, middle @ .., last] => {
                (1..=3).contains(&first.len())
                    && !first.starts_with('0')
                    && middle.iter().all(|group| group.len() == 3 || group.len() == 2 && grouper == ',')
                    && last.len() == 3
            }
            _ => true,
        };
        let numeric = text.starts_with(|c: char| c.is_ascii_digit() || c == mark);
        let point = if text.contains(mark) { "." } else { "" };
        (numeric && well_grouped).then(|| format!("{}{point}{fraction}", groups.concat()))
    }
}

/// Finds the sign of a currency in a number's text.
pub(super) fn currency(text: &str) -> Option<char> {
    text.chars().find(|sign| CURRENCIES.contains(sign)).map(|sign| if sign == '￥' { '¥' } else { sign })
}

/// Tells whether the text is one or more ASCII digits.
pub(super) fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn strip<'a>(text: &'a str, affix: impl Fn(&'a str) -> Option<&'a str>) -> (&'a str, bool) {
    affix(text).map_or((text, false), |rest| (rest.trim(), true))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use verfed_testing::seeded;

    use super::Decimal::{Comma, Point};

    #[test]
    fn reads_what_spreadsheets_write() {
        for (text, point, comma) in [
            ("1,234", Some(1234.0), Some(1.234)),
            ("1.234", Some(1.234), Some(1234.0)),
            ("0,123", None, Some(0.123)),
            ("1,5E-3", None, Some(0.0015)),
            ("1.234,5 €", None, Some(1234.5)),
            ("-$1,234.50", Some(-1234.5), None),
            ("12,34,567", Some(1_234_567.0), None),
            ("(1\u{a0}200)", Some(-1200.0), Some(-1200.0)),
            ("−12.3%", Some(-0.123), None),
            ("1.234,50-", None, Some(-1234.5)),
            ("－１２．５％", Some(-0.125), None),
            ("-1-", None, None),
            ("--1", None, None),
            ("10.20.300", None, None),
            ("2024-01-31", None, None),
            ("$", None, None),
        ] {
            assert_eq!((Point.parse(text), Comma.parse(text)), (point, comma), "{text}");
        }
    }

    proptest! {
        #![proptest_config(seeded(512))]

        #[test]
        fn a_printed_number_reads_back_with_either_mark(number in -1e12..1e12f64) {
            prop_assert_eq!(Point.parse(&number.to_string()), Some(number));
            prop_assert_eq!(Comma.parse(&number.to_string().replace('.', ",")), Some(number));
        }

        #[test]
        fn text_without_a_mark_means_the_same_under_both(text in "[-+−$€%()' 0-9eE]{0,10}") {
            prop_assert_eq!(Point.parse(&text), Comma.parse(&text));
        }
    }
}
