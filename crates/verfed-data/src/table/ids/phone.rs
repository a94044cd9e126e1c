//! Phone numbers in international form, for `normalise = "phone"`.

use serde::{Deserialize, Serialize};

use crate::table::number::is_digits;

/// The `country` setting, as its calling code.
#[derive(Clone, Copy, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub struct Country(u16);

impl Country {
    /// Returns what follows this calling code, if the number starts with it.
    fn strip(self, number: &str) -> Option<&str> {
        let (code, rest) = number.split_at_checked(self.0.ilog10() as usize + 1)?;
        (code.parse() == Ok(self.0)).then_some(rest)
    }

    fn longest(self) -> usize {
        COUNTRIES.iter().find(|known| known.1 == self.0).map_or(usize::MAX, |known| known.2)
    }

    /// Takes off what is dialled only from inside the country.
    fn without_trunk_prefix(self, number: &str) -> &str {
        let prefix = match self.0 {
            // An Italian number's zero is part of it.
            39 => "",
            36 => "06",
            7 if number.len() > self.longest() => "8",
            _ => "0",
        };
        number.strip_prefix(prefix).unwrap_or(number)
    }
}

impl TryFrom<String> for Country {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let named = COUNTRIES.iter().find(|known| known.0.eq_ignore_ascii_case(&text)).map(|known| known.1);
        let code = text.strip_prefix('+').filter(|code| is_digits(code)).and_then(|code| code.parse().ok());
        named.or(code).filter(|code| (1..1000).contains(code)).map(Self).ok_or(
            "this is a country that Verfed knows by two letters, such as \"CN\", or any calling code, such \
             as \"+356\"",
        )
    }
}

impl From<Country> for String {
    fn from(country: Country) -> Self {
        format!("+{}", country.0)
    }
}

/// Appends `+`, the calling code and the national number. A placeholder such as `00000000` adds nothing.
pub(super) fn append(text: &str, country: Option<Country>, out: &mut String) -> Result<(), &'static str> {
    let digits: String = text.replace("(0)", "").chars().filter(char::is_ascii_digit).collect();
    if is_placeholder(&digits) {
        return Ok(());
    }
    let has_plus = text.chars().take_while(|sign| !sign.is_ascii_digit()).any(|sign| sign == '+');
    let exit = if matches!(country, Some(Country(1))) { "011" } else { "00" };
    let (code, national) = match (has_plus.then_some(&*digits).or(digits.strip_prefix(exit)), country) {
        (Some(number), _) => {
            let codes = country.into_iter().chain(COUNTRIES.iter().map(|known| Country(known.1)));
            let mut known = codes.filter_map(|code| Some((Some(code), code.strip(number)?)));
            known.next().unwrap_or((None, number))
        }
        // A spreadsheet drops the plus, which leaves a number that is too long to be a national one.
        (None, Some(own)) => {
            (Some(own), own.strip(&digits).filter(|_| digits.len() > own.longest()).unwrap_or(&digits))
        }
        (None, None) => return Err("has no country code; set `country` under [align], such as \"CN\""),
    };
    let national = code.map_or(national, |code| code.without_trunk_prefix(national));
    if !is_placeholder(national) {
        out.push_str(&code.map_or("+".into(), String::from));
        out.push_str(national);
    }
    Ok(())
}

/// Tells whether a phone number has a country code. Returns `None` if the text is not written as one.
pub(super) fn has_country_code(text: &str) -> Option<bool> {
    let (rest, plus) =
        text.trim_start_matches('(').strip_prefix('+').map_or((text, false), |rest| (rest, true));
    if !rest.bytes().all(|byte| byte.is_ascii_digit() || b" -()".contains(&byte)) {
        return None;
    }
    // Without a plus, a code is plain only before the fixed length of a Chinese mobile number.
    let mobile = rest.strip_prefix("00").unwrap_or(rest).strip_prefix("86");
    let mobile = mobile.map(|number| number.trim_start_matches([' ', '-']));
    match rest.bytes().filter(u8::is_ascii_digit).count() {
        8..=15 if plus || mobile.is_some_and(|number| number.len() == 11 && number.starts_with('1')) => {
            Some(true)
        }
        7..=12 if !plus => Some(false),
        _ => None,
    }
}

/// A country's ISO code, its calling code, and the most digits of its usual numbers without any prefix.
#[rustfmt::skip]
const COUNTRIES: [(&str, u16, usize); 64] = [
    ("AE", 971, 9), ("AR", 54, 11), ("AT", 43, 11), ("AU", 61, 9), ("BD", 880, 10), ("BE", 32, 9),
    ("BR", 55, 11), ("CA", 1, 10), ("CH", 41, 9), ("CL", 56, 9), ("CN", 86, 11), ("CO", 57, 10),
    ("CZ", 420, 9), ("DE", 49, 11), ("DK", 45, 8), ("EG", 20, 10), ("ES", 34, 9), ("ET", 251, 9),
    ("FI", 358, 10), ("FR", 33, 9), ("GB", 44, 10), ("GH", 233, 9), ("GR", 30, 10), ("HK", 852, 8),
    ("HU", 36, 9), ("ID", 62, 10), ("IE", 353, 9), ("IL", 972, 9), ("IN", 91, 10), ("IT", 39, 10),
    ("JP", 81, 10), ("KE", 254, 9), ("KR", 82, 10), ("KZ", 7, 10), ("LK", 94, 9), ("MA", 212, 9),
    ("MO", 853, 8), ("MX", 52, 10), ("MY", 60, 10), ("NG", 234, 10), ("NL", 31, 9), ("NO", 47, 8),
    ("NZ", 64, 9), ("PE", 51, 9), ("PH", 63, 10), ("PK", 92, 10), ("PL", 48, 9), ("PT", 351, 9),
    ("RO", 40, 9), ("RU", 7, 10), ("RW", 250, 9), ("SA", 966, 9), ("SE", 46, 9), ("SG", 65, 8),
    ("SK", 421, 9), ("TH", 66, 9), ("TR", 90, 10), ("TW", 886, 9), ("TZ", 255, 9), ("UA", 380, 9),
    ("UG", 256, 9), ("US", 1, 10), ("VN", 84, 9), ("ZA", 27, 9),
];

/// The fewest digits of a subscriber's number, after its prefixes.
const MIN_DIGITS: usize = 6;

fn is_placeholder(digits: &str) -> bool {
    digits.len() < MIN_DIGITS || digits.bytes().all(|digit| digit == digits.as_bytes()[0])
}
