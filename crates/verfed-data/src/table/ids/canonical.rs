//! The form in which one part of an id is compared.
//!
//! Two spellings become one only where they cannot be two people's, since a false match is worse than
//! a missed one.

use std::borrow::Cow;

use chrono::{NaiveDate, NaiveTime};
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use super::phone::{self, Country};
use crate::table::number::is_digits;

/// A rule that the parties agree to apply to a part of an id, after it has its canonical form.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Normalise {
    None,
    Lowercase,
    Digits,
    Phone,
}

pub(super) const ROUNDED: &str = "is an id that a floating-point number has rounded, so it could match \
    someone else's; export the column from its source again, as text";

/// Returns the canonical form, which is empty for no id. An error says why the text cannot be used.
pub(super) fn form(text: &str) -> Result<Cow<'_, str>, &'static str> {
    if text.is_ascii() {
        return fold(text);
    }
    let normal: String = text.chars().filter(|&sign| !is_invisible(sign)).nfkc().collect();
    fold(normal.trim()).map(|form| form.into_owned().into())
}

/// Tells whether stars hide some of an id's characters, as in `138****8000`.
pub(super) fn is_masked(text: &str) -> bool {
    text.contains("***") && text.contains(char::is_alphanumeric)
}

impl Normalise {
    /// Appends what the rule makes of a canonical form.
    pub(super) fn apply(
        self,
        form: &str,
        country: Option<Country>,
        out: &mut String,
    ) -> Result<(), &'static str> {
        match self {
            Self::None => out.push_str(form),
            Self::Lowercase => out.push_str(&form.to_lowercase()),
            Self::Digits | Self::Phone if has_fraction(form) => {
                return Err("may be a number with a fraction, whose digits would be another id's; \
                    correct it, or write the ids without a point or comma");
            }
            Self::Digits => out.extend(form.chars().filter(|sign| sign.is_numeric())),
            Self::Phone => phone::append(form, country, out)?,
        }
        Ok(())
    }
}

/// The words that programs write for no value. `NA` and `Nan` are not here, since they can be a code and a
/// name.
const EMPTY: [&str; 22] = [
    "NULL",
    "Null",
    "null",
    "(null)",
    "NaN",
    "nan",
    "NAN",
    "\\N",
    "None",
    "NaT",
    "<NA>",
    "N/A",
    "n/a",
    "undefined",
    "#N/A",
    "#NULL!",
    "#VALUE!",
    "#REF!",
    "#NAME?",
    "#NUM!",
    "#DIV/0!",
    "#SPILL!",
];

/// The lengths of MD5, SHA-1, SHA-2, SHA-3 and SM3 in hexadecimal.
const DIGEST_LENGTHS: [usize; 6] = [32, 40, 56, 64, 96, 128];

fn fold(text: &str) -> Result<Cow<'_, str>, &'static str> {
    let text = unescaped(text);
    if text.len() < DIGEST_LENGTHS[0] && is_digits(text) {
        return Ok(text.into());
    }
    if EMPTY.contains(&text) || text.chars().all(|sign| "-–—?.*#_/".contains(sign)) {
        return Ok("".into());
    }
    if is_scientific(text) {
        return Err(ROUNDED);
    }
    Ok(match whole_number(text) {
        // Only a float is printed with one place.
        Some(whole)
            if text.len() == whole.len() + 2 && whole.parse::<i64>().map_or(true, |id| id >= 1 << 53) =>
        {
            return Err(ROUNDED);
        }
        Some(whole) => whole.into(),
        None if text.len() == 18 && text.strip_suffix('x').is_some_and(is_digits) => {
            text.to_uppercase().into()
        }
        None if is_hex_digest(text) => text.to_ascii_lowercase().into(),
        None => date(text).map_or(text.into(), Cow::from),
    })
}

/// Removes the escaping for spreadsheets. `="007"` and `'007` are how exports keep one from taking an id for
/// a number, and `'=a` is how Verfed keeps it from taking one for a formula.
fn unescaped(text: &str) -> &str {
    let text = verfed_core::spreadsheet::unescape_formula(text);
    let formula = text.strip_prefix("=\"").and_then(|rest| rest.strip_suffix('"'));
    formula.or(text.strip_prefix('\'').filter(|rest| is_digits(rest))).unwrap_or(text)
}

/// Recognises `1.1459E+17` or `1e+17`, but not a code such as `12E345`.
fn is_scientific(text: &str) -> bool {
    let Some((mantissa, exponent)) = text.trim_start_matches('-').split_once(['e', 'E']) else {
        return false;
    };
    let signed = exponent.strip_prefix('+');
    let is_mantissa = match mantissa.split_once(['.', ',']) {
        Some((whole, fraction)) => whole.len() == 1 && is_digits(whole) && is_digits(fraction),
        None => signed.is_some() && mantissa.len() == 1 && is_digits(mantissa),
    };
    is_mantissa && is_digits(signed.unwrap_or(exponent))
}

/// Returns the `26` of `26.0` or `26,00`. `26.000` may be twenty-six thousand, and stays as it is.
fn whole_number(text: &str) -> Option<&str> {
    let (whole, fraction) = split_number(text)?;
    let is_zero = fraction.bytes().all(|digit| digit == b'0');
    let is_padded = whole.len() > 1 && whole.starts_with('0');
    (is_zero && !is_padded && (fraction.len() != 3 || whole.len() > 3)).then_some(whole)
}

/// Recognises `26.5` or `26.000`, but not the phone number `555.0123`.
fn has_fraction(text: &str) -> bool {
    split_number(text).is_some_and(|(_, fraction)| fraction.len() < 3 || fraction == "000")
}

fn split_number(text: &str) -> Option<(&str, &str)> {
    let (whole, fraction) = text.split_once(['.', ','])?;
    (is_digits(whole.strip_prefix('-').unwrap_or(whole)) && is_digits(fraction)).then_some((whole, fraction))
}

/// Recognises a hexadecimal digest, or a UUID, which is one with hyphens.
fn is_hex_digest(text: &str) -> bool {
    let is_hex = |text: &str| text.bytes().all(|byte| byte.is_ascii_hexdigit());
    let is_uuid = || text.split('-').map(str::len).eq([8, 4, 4, 4, 12]) && text.split('-').all(is_hex);
    DIGEST_LENGTHS.contains(&text.len()) && is_hex(text) || text.len() == 36 && is_uuid()
}

/// Rewrites a date that starts with its year in ISO form. Midnight is left off, since pandas gives every date
/// one.
fn date(text: &str) -> Option<String> {
    let year = text.get(..4).filter(|year| is_digits(year))?;
    let marks = match text[4..].chars().next()? {
        mark @ ('-' | '/') => [mark, mark],
        '年' => ['年', '月'],
        _ => return None,
    };
    let (month, rest) = text[4..].strip_prefix(marks[0])?.split_once(marks[1])?;
    let (day, clock) = rest.split_once(['T', ' ']).unwrap_or((rest, ""));
    let number = |text: &str| text.parse().ok().filter(|_| text.len() <= 2 && is_digits(text));
    let day =
        NaiveDate::from_ymd_opt(year.parse().ok()?, number(month)?, number(day.trim_end_matches('日'))?)?;
    if clock.is_empty() {
        return Some(day.to_string());
    }
    let (time, zone) = clock.split_at(clock.find(['Z', '+', '-']).unwrap_or(clock.len()));
    let zone = if zone == "+00:00" { "Z" } else { zone };
    match time.parse::<NaiveTime>().ok()? {
        _ if zone.len() > "+00:00".len() => None,
        NaiveTime::MIN => Some(day.to_string()),
        time => Some(format!("{day}T{time}{zone}")),
    }
}

/// Recognises Unicode's format characters that show nothing, and the variation selectors.
fn is_invisible(sign: char) -> bool {
    matches!(
        u32::from(sign),
        0xad | 0x34f | 0x61c | 0x180b..=0x180f | 0x200b..=0x200f | 0x202a..=0x202e | 0x2060..=0x206f
            | 0xfe00..=0xfe0f | 0xfeff | 0xfff9..=0xfffb | 0x1bca0..=0x1bca3 | 0x1d173..=0x1d17a
            | 0xe0000..=0xe01ef
    )
}
