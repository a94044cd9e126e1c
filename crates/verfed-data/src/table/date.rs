//! Dates and timestamps, as typed values and as text.

use std::fmt::{self, Display};

use chrono::{FixedOffset, NaiveDate, NaiveTime};

/// A day, or a moment on the clock of its own time zone.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Date {
    pub day: NaiveDate,
    pub time: Option<NaiveTime>,
    pub offset: Option<FixedOffset>,
}

impl Display for Date {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.day.fmt(f)?;
        if let Some(time) = self.time {
            write!(f, "T{time}")?;
        }
        match self.offset {
            Some(offset) if offset.local_minus_utc() == 0 => f.write_str("Z"),
            Some(offset) => offset.fmt(f),
            None => Ok(()),
        }
    }
}

/// Tells whether the text is a day of the calendar in a usual form, with or without a time after it:
/// `2024-03-31`, `31/3/24`, `3/31/2024`, `31.03.2024`, `31-Mar-2024`, `March 31, 2024` or `2024年3月31日`.
/// Digits alone, such as `20240331`, are a number.
pub fn is_date(text: &str) -> bool {
    readings(text) != [None; 2]
}

/// Returns the day that such a text means if its day stands before its month, and the one if it stands after.
/// Most forms leave no doubt, and give the same day twice.
pub(super) fn readings(text: &str) -> [Option<NaiveDate>; 2] {
    let Some(([first, second, third], [mark, other_mark], rest)) = fields(text) else { return [None; 2] };
    let number = |field: &str, digits| field.parse::<u32>().ok().filter(|_| field.len() <= digits);
    let day = |year: &str, month: Option<u32>, day: &str| {
        let year = match (year.len(), year.parse::<i32>()) {
            (4, Ok(year)) if matches!(year, 1 | 1700..=2999 | 9999) => year,
            // A year of two digits gets its century as in POSIX.
            (2, Ok(year)) => year + if year < 69 { 2000 } else { 1900 },
            _ => return None,
        };
        NaiveDate::from_ymd_opt(year, month?, number(day, 2)?)
    };
    let rest = rest.trim_start_matches(['日', '일', '.']);
    match (month(first), month(second)) {
        _ if !rest.is_empty() && !is_time(rest) => [None; 2],
        (Some(month), _) => [day(third, Some(month), second); 2],
        (_, Some(month)) => [day(third, Some(month), first).or(day(first, Some(month), third)); 2],
        _ if matches!((mark, other_mark), ("年", "月") | ("년", "월")) => {
            [day(first, number(second, 2), third); 2]
        }
        _ if mark != other_mark || !matches!(mark, "-" | "/" | ".") => [None; 2],
        _ if first.len() == 4 => [day(first, number(second, 2), third); 2],
        // `1.2.10` is a version, and `1-2-10` a code.
        _ if mark != "/" && third.len() == 2 && first.len() + second.len() < 4 => [None; 2],
        _ => match [day(third, number(second, 2), first), day(third, number(first, 2), second)] {
            // Those who write dates with points put the day first.
            [Some(day), _] if mark == "." => [Some(day), None],
            both => both,
        },
    }
}

/// Splits off the first three runs of digits or of ASCII letters, what stands between them, and what follows.
fn fields(text: &str) -> Option<([&str; 3], [&str; 2], &str)> {
    let mut rest = text;
    let mut take = |belongs: fn(&char) -> bool| {
        let taken;
        (taken, rest) = rest.split_at(rest.find(|sign| !belongs(&sign)).unwrap_or(rest.len()));
        taken
    };
    let (mut fields, mut marks) = ([""; 3], [""; 2]);
    for (index, field) in fields.iter_mut().enumerate() {
        if index > 0 {
            marks[index - 1] = take(|sign| " -/.,年月년월".contains(*sign)).trim();
        }
        *field = take(char::is_ascii_digit);
        if field.is_empty() {
            *field = take(char::is_ascii_alphabetic);
        }
    }
    (!fields.contains(&"")).then_some((fields, marks, rest))
}

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

fn month(name: &str) -> Option<u32> {
    let is_named =
        |month: &&str| month.get(..name.len()).is_some_and(|start| start.eq_ignore_ascii_case(name));
    MONTHS.iter().position(is_named).filter(|_| name.len() >= 3).map(|index| index as u32 + 1)
}

/// Tells whether the text is hours and minutes, and then at most seconds, `PM` and a zone.
fn is_time(text: &str) -> bool {
    let clock = text.trim_start_matches(['T', ' ', ',', ':', '上', '下', '午']);
    let Some((hours, rest)) = clock.split_once(':') else { return false };
    hours.parse::<u8>().is_ok_and(|hours| hours <= 24)
        && rest.get(..2).is_some_and(|minutes| minutes.parse::<u8>().is_ok_and(|minutes| minutes < 60))
        && rest.chars().filter(|sign| sign.is_alphabetic()).count() <= 6
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn usual_dates_are_recognised_and_codes_are_not() {
        let dates = "2024-03-31|2024/3/1|31/3/24|3/31/2024|31.03.2024|31.03.24|31-Mar-2024|\
            31MAR2024:08:30:00|March 31, 2024|1 Sept 2024|2024年3月31日|2024년 3월 31일|\
            2024-03-31T08:30:00.123+08:00|2024-03-31 08:30:00 UTC|3/31/2024 8:30 PM|9999-12-31";
        for date in dates.split('|') {
            assert!(is_date(date), "{date}");
        }
        let others = "|20240331|2024-02-30|13/13/2024|1.2.10|10.0.0.1|555-12-1234|1.234.567|1,2,2024|\
            12 3 2024|2024-03-31-7|2024-03-31 call back|May|18-25|A-1-2024|4711-01-02";
        for other in others.split('|') {
            assert!(!is_date(other), "{other}");
        }
    }
}
