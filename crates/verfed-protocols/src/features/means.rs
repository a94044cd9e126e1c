//! The mean and the missing share of each column that several label parties have.
//!
//! ```text
//! label parties → partner   column tags   keyed hashes of their columns' names, under a key that the partner lacks
//! partner → label parties   common tags   those that came more than once
//! all                       `pooled`      each such column's rows, values and sum, for those that have it
//! ```

use std::collections::BTreeMap;

use rand::RngExt;
use verfed_core::format::quoted;
use verfed_core::{Result, refuse};
use verfed_crypto::Secret;
use verfed_data::table::{Column, MIN_LEVEL_ROWS, Values};
use verfed_net::{Link, Message};

use crate::context::Context;
use crate::pooled;

type Tag = [u8; 32];

const COLUMN_TAGS: Message<Vec<Tag>> = Message::large("column tags");
const COMMON_TAGS: Message<Vec<Tag>> = Message::large("common tags");

/// The unit of a sum in fixed point. It is sent in three limbs, whose totals over the parties each fit a
/// word.
const UNIT: f64 = (1u64 << 40) as f64;
const LIMB_BITS: u32 = 42;
const MAX_SUM: f64 = 1e24;
const WORDS: usize = 5;

/// The totals of one column, over some rows.
#[derive(Clone, Copy)]
pub struct ColumnTotals {
    rows: i64,
    /// The rows that have a value.
    present: i64,
    /// The sum of those values, unless they are levels.
    sum: Option<f64>,
}

impl ColumnTotals {
    /// Adds up these rows. A `special` number counts as missing.
    pub fn of(column: &Column, special: &[f64], rows: &[usize]) -> Self {
        let (present, sum) = match &column.values {
            Values::Numbers(numbers) => {
                let values = rows
                    .iter()
                    .map(|&row| numbers[row])
                    .filter(|value| !value.is_nan() && !special.contains(value));
                let (present, sum) = values.fold((0, 0.0), |(count, sum), value| (count + 1, sum + value));
                (present, Some(sum))
            }
            levels => (rows.iter().filter(|&&row| !levels.is_missing(row)).count() as i64, None),
        };
        Self { rows: rows.len() as i64, present, sum }
    }

    pub fn mean(self) -> Option<f64> {
        self.sum.filter(|_| self.present > 0).map(|sum| sum / self.present as f64)
    }

    pub fn missing_share(self) -> f64 {
        1.0 - self.present as f64 / self.rows.max(1) as f64
    }

    /// Encodes the totals as words to add up. Random carries between the limbs hide the true carries, which
    /// would show how many of the sums are negative.
    fn words(self, carries: [u16; 2]) -> [i64; WORDS] {
        // A sum of a few values would disclose something about those people.
        let is_shown = self.present >= MIN_LEVEL_ROWS as i64;
        let sum = (self.sum.filter(|_| is_shown).unwrap_or(0.0) * UNIT).round() as i128;
        let low = |limb: u32| (sum >> (limb * LIMB_BITS)) as i64 & ((1 << LIMB_BITS) - 1);
        let [first, second] = carries.map(|carry| i64::from(carry / 2));
        [
            self.rows,
            if is_shown { self.present } else { 0 },
            low(0) + (first << LIMB_BITS),
            low(1) - first + (second << LIMB_BITS),
            (sum >> (2 * LIMB_BITS)) as i64 - second,
        ]
    }

    fn with_words(self, words: &[i64]) -> Self {
        let sum = words[2..].iter().rfold(0i128, |sum, &limb| (sum << LIMB_BITS).wrapping_add(limb.into()));
        Self { rows: words[0], present: words[1], sum: self.sum.map(|_| sum as f64 / UNIT) }
    }
}

/// Replaces the totals of each named column that another label party has too with those over all that have
/// it. Columns are the same if their names are, in any letter case, and both or neither are numbers.
pub fn pool_totals(context: &mut Context, own: &mut [(&str, ColumnTotals)]) -> Result<()> {
    if let Some((name, _)) =
        own.iter().find(|(_, totals)| totals.sum.is_some_and(|sum| !(0.0..MAX_SUM).contains(&sum.abs())))
    {
        refuse!(
            "the values of {} add up to over 1e24, which is too much to pool; rescale or drop it",
            quoted(name)
        );
    }
    let key = Secret::new(bytemuck::cast_slice(&Vec::from_iter(context.masks.common().take(4))));
    let tag = |(name, totals): &(&str, ColumnTotals)| {
        key.derive([totals.sum.is_some().into()]).hash(name.to_lowercase().as_bytes())
    };
    let places: BTreeMap<_, _> = own.iter().map(tag).zip(0..).collect();
    let partner = context.link.coordinator();
    context.link.send(partner, COLUMN_TAGS, &places.keys().copied().collect())?;
    let common: Vec<Option<usize>> =
        context.link.receive(partner, COMMON_TAGS)?.iter().map(|tag| places.get(tag).copied()).collect();
    let words =
        |place: &Option<usize>| place.map_or([0; WORDS], |place| own[place].1.words(context.rng.random()));
    let terms = common.iter().flat_map(words).collect();
    for (place, words) in common.into_iter().zip(pooled::total(context, terms)?.chunks(WORDS)) {
        if let Some(place) = place {
            own[place].1 = own[place].1.with_words(words);
        }
    }
    Ok(())
}

/// Runs the side of the label parties' partner in [`pool_totals`].
pub fn relay_totals(link: &mut Link) -> Result<()> {
    let mut holders = BTreeMap::<_, Vec<_>>::new();
    for party in link.roster().label_parties() {
        for tag in link.receive(party, COLUMN_TAGS)? {
            holders.entry(tag).or_default().push(party);
        }
    }
    let (common, holders): (Vec<_>, Vec<_>) =
        holders.into_iter().filter(|(_, holders)| holders.len() > 1).unzip();
    link.broadcast(COMMON_TAGS, &common)?;
    pooled::relay_some(link, vec![0; WORDS * common.len()], |party, place| {
        holders[place / WORDS].contains(&party)
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use verfed_testing::seeded;

    use super::*;

    proptest! {
        #![proptest_config(seeded(200))]

        #[test]
        fn limbs_add_up_to_the_sum(sums in prop::collection::vec((-1.0..1.0, -6..24), 2..32)) {
            let sums: Vec<f64> = sums.into_iter().map(|(digits, power): (f64, i32)| digits * 10f64.powi(power)).collect();
            let totals = |sum| ColumnTotals { rows: 40, present: 20, sum: Some(sum) };
            let word = |index: usize| sums.iter().map(|&sum| totals(sum).words([u16::MAX, sum.to_bits() as u16])[index]).sum();
            let pooled = totals(0.0).with_words(&Vec::from_iter((0..WORDS).map(word)));
            let largest = sums.iter().fold(1.0, |largest: f64, sum| largest.max(sum.abs()));
            prop_assert!((pooled.sum.unwrap() - sums.iter().sum::<f64>()).abs() < 1e-10 * largest);
            prop_assert_eq!(pooled.missing_share(), 0.5);
        }
    }
}
