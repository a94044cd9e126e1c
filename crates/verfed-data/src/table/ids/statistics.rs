//! Counts of the forms of a party's ids. They show damage that no single id does.

use serde::{Deserialize, Serialize};
use verfed_core::format::{count, grouped, quoted};
use verfed_core::{Result, refuse};

use super::{IdRules, Normalise, phone};
use crate::table::number::is_digits;

/// The counts for each id column. Those of a table's blocks add up to the table's.
#[derive(Clone, Default, Deserialize, Serialize)]
pub struct IdStatistics(Vec<Counts>);

/// The length from which an id is not counted as a number.
const LENGTHS: usize = 32;
const SPREADSHEET_DIGITS: usize = 15;
/// Each type's name, its bits, and the power of two from which its numbers are large. Below 2²⁹, ids that
/// go up in hundreds or thousands would look like a FLOAT's.
const FLOATS: [(&str, u32, u32); 2] =
    [("FLOAT", f32::MANTISSA_DIGITS, 29), ("DOUBLE", f64::MANTISSA_DIGITS, 53)];
/// The fewest ids of one form that count as the file's convention, and not as a few stray cells.
const MIN_IDS: usize = 10;

impl IdStatistics {
    /// Adds the counts of another block of the table.
    pub fn add(&mut self, other: &Self) {
        self.0.resize_with(self.0.len().max(other.0.len()), Counts::default);
        for (own, other) in self.0.iter_mut().zip(&other.0) {
            let add = |own: &mut [usize], other: &[usize]| {
                for (sum, count) in own.iter_mut().zip(other) {
                    *sum += count;
                }
            };
            own.ids += other.ids;
            add(&mut own.numeric, &other.numeric);
            add(&mut own.padded, &other.padded);
            add(&mut own.zeroed, &other.zeroed);
            add(own.large.as_flattened_mut(), other.large.as_flattened());
            add(&mut own.phones, &other.phones);
        }
    }

    /// Refuses a whole table's ids if they would match the wrong people, or miss many of the right ones.
    pub fn check(&self, file: &str, names: &[String], rules: IdRules) -> Result<()> {
        for (index, (counts, name)) in self.0.iter().zip(names).enumerate() {
            if let Some(symptom) = counts.rounding() {
                refuse!(
                    "{file}, column {}: {symptom}, so a floating-point number has rounded them and they \
                     could match other people's; export the column from its source again, as text. If they \
                     are right, put a letter before each, at every party",
                    quoted(name)
                );
            }
            let [without, with] = counts.phones;
            let is_mixed = without.min(with) >= MIN_IDS && (without + with) * 10 >= counts.ids * 9;
            if is_mixed && rules.rule(index) != Normalise::Phone {
                refuse!(
                    "{file}, column {}: {} have a country code and {} have none, so many would not match; \
                     under [align], set `normalise` to \"phone\" and give the `country`",
                    quoted(name),
                    count(with, "phone number"),
                    grouped(without)
                );
            }
        }
        Ok(())
    }

    /// Finds, for each id column, the one length that its numbers are filled up to with zeros, if they are.
    pub fn padded_lengths(&self) -> Vec<Option<u8>> {
        let length = |counts: &Counts| {
            let is_usual = |&length: &usize| counts.numeric[length] * 10 >= counts.ids * 9;
            (0..LENGTHS)
                .filter(|&length| counts.padded[length] >= MIN_IDS)
                .find(is_usual)
                .map(|length| length as u8)
        };
        self.0.iter().map(length).collect()
    }

    /// Counts the ids of a column that are shorter than a partner's padded ones, if they plainly lost their
    /// zeros.
    pub fn unpadded(&self, column: usize, length: u8) -> Option<usize> {
        let counts = self.0.get(column)?;
        let shorter: usize = counts.numeric.iter().take(length.into()).sum();
        // The id `0` starts with a zero too.
        (shorter >= MIN_IDS && counts.padded.iter().skip(2).all(|&ids| ids == 0)).then_some(shorter)
    }

    /// Counts one id, by the parts that are compared.
    pub(super) fn count<'a>(&mut self, parts: impl Iterator<Item = &'a str>) {
        for (index, part) in parts.enumerate() {
            if index == self.0.len() {
                self.0.push(Counts::default());
            }
            self.0[index].count(part);
        }
    }
}

#[derive(Clone, Default, Deserialize, Serialize)]
struct Counts {
    ids: usize,
    /// The ids that are all digits, by their length.
    numeric: [usize; LENGTHS],
    /// The numeric ids that start with a zero.
    padded: [usize; LENGTHS],
    /// The other numeric ids that have only zeros after the digits that a spreadsheet keeps.
    zeroed: [usize; LENGTHS],
    /// The large numbers for each of `FLOATS`: all, those that it holds exactly, and those that need its last
    /// bit.
    large: [[usize; 3]; 2],
    /// The phone numbers without a country code, and with one.
    phones: [usize; 2],
}

impl Counts {
    fn count(&mut self, id: &str) {
        self.ids += 1;
        if let Some(coded) = phone::has_country_code(id) {
            self.phones[usize::from(coded)] += 1;
        }
        if id.len() >= LENGTHS || !is_digits(id) {
            return;
        }
        self.numeric[id.len()] += 1;
        if id.starts_with('0') {
            self.padded[id.len()] += 1;
            return;
        }
        if id.len() > SPREADSHEET_DIGITS && id.bytes().skip(SPREADSHEET_DIGITS).all(|digit| digit == b'0') {
            self.zeroed[id.len()] += 1;
        }
        let number: u128 = id.parse().expect("it has under 32 digits");
        let bits = number.ilog2() + 1 - number.trailing_zeros();
        for ([large, exact, with_last_bit], (_, precision, from)) in self.large.iter_mut().zip(FLOATS) {
            if number >> from > 0 {
                *large += 1;
                *exact += usize::from(bits <= precision);
                *with_last_bit += usize::from(bits == precision);
            }
        }
    }

    /// Describes what shows that the ids were rounded, if anything does.
    fn rounding(&self) -> Option<String> {
        let from = |shortest: usize| {
            let long: usize =
                (shortest..LENGTHS).map(|length| self.numeric[length] - self.padded[length]).sum();
            (long, self.zeroed[shortest..].iter().sum::<usize>())
        };
        let zeros: usize = (SPREADSHEET_DIGITS..LENGTHS)
            .map(|length| self.zeroed[length] * (length - SPREADSHEET_DIGITS))
            .sum();
        let ((long, zeroed), (longer, longer_zeroed)) =
            (from(SPREADSHEET_DIGITS + 1), from(SPREADSHEET_DIGITS + 2));
        if zeroed == long && zeroed >= 3 && zeros >= 9
            || longer_zeroed >= MIN_IDS && longer_zeroed * 5 >= longer
        {
            return Some(format!("{} have only zeros after the 15th digit", count(zeroed, "id")));
        }
        self.large.into_iter().zip(FLOATS).find_map(|([large, exact, with_last_bit], (name, _, from))| {
            (exact == large && with_last_bit >= 2 * MIN_IDS).then(|| {
                format!("all {} from 2^{from} are numbers that a {name} can hold", count(large, "id"))
            })
        })
    }
}
