//! From shares of each row's score `z` to shares of `c·e^(rate·z)`, where the label party knows `c`.
//!
//! ```text
//! label ⇄ partner   row product       16 to each share's fractional part
//! label ⇄ partner   masked operands   the bits of the sum of the shares' whole parts, and a selection by each
//! label ⇄ partner   opened shares     one bit for all rows: whether the values are within the limits
//! ```
//!
//! In base 16, an exponent's two shares are whole numbers plus fractions, so the power is a product of two
//! factors from 1 to 16 and a shift. No factor depends on how large a party's part is. So parts that cancel
//! lose nothing, and any shares will do.

use std::f64::consts::LN_2;
use std::ops::Range;

use verfed_core::Result;

use crate::cross_product::{CrossProduct, RowFactors, RowShape};
use crate::series::{SCORE_BITS, fixed_score};
use crate::shares::{Binary, Bits, Pair, Shares};

/// The fractional bits of the scores that are given.
pub(crate) const INPUT_BITS: u32 = 22;

/// The rows that are worked on together, which bounds the memory.
const ROWS_AT_ONCE: usize = 1 << 16;
/// The natural logarithm of the base.
const STEP: f64 = 4.0 * LN_2;
/// The fractional bits of a factor.
const FACTOR_BITS: u32 = 11;
/// The bits of a shift. A value below 2^−16 may count as zero, and one from 2^12 up may be past the limit.
const SHIFT_BITS: usize = 3;
/// The shift that a value from 1 to 16 has. It is added to every exponent.
const UNIT_SHIFT: u32 = 5;
/// The natural logarithms below which a value is always zero, and above which it is always past the limit.
const ENDS: [f64; 2] = [-14.0, 12.0];

/// One exponential of the scores.
pub(crate) struct Term {
    pub rate: f64,
    /// Each row's `c`, at the label party.
    pub factors: Option<Vec<f64>>,
}

/// The public limits of some exponentials.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    /// A bound on every score.
    pub bound: f64,
    /// The most that one term may add up to over the rows, on average over the terms.
    pub sum: f64,
}

/// Computes shares of each term for each row, with so many fractional bits. Returns `None` at both parties if
/// the values are past the limits.
pub(crate) fn exponentials<const N: usize>(
    pair: &mut Pair,
    product: &mut CrossProduct,
    scores: &Shares,
    terms: [Term; N],
    limits: Limits,
    bits: u32,
) -> Result<Option<[Shares; N]>> {
    let reach = terms.iter().map(|term| term.rate.abs() * limits.bound).fold(0.0, f64::max);
    let whole_bits = (((2.0 * reach + ENDS[1]) / STEP + f64::from(UNIT_SHIFT) + 1.0).log2().ceil() as u32
        + 1)
    .min(64 - SCORE_BITS);
    let (mut values, mut too_large) = ([(); N].map(|()| Vec::new()), 0u64);
    for first in (0..scores.len()).step_by(ROWS_AT_ONCE) {
        let rows = first..scores.len().min(first + ROWS_AT_ONCE);
        let exponents =
            Shares::concat(&terms.each_ref().map(|term| term.exponents(scores, rows.clone(), reach)));
        let (powers, count) = powers(pair, product, (&exponents, whole_bits), N * scores.len(), bits)?;
        too_large = too_large.wrapping_add(count);
        for (values, words) in values.iter_mut().zip(powers.words().chunks(rows.len())) {
            values.extend(words);
        }
    }
    let values = values.map(|words| Shares::new(words, 64));
    let sum = values.iter().fold(0u64, |sum, values| sum.wrapping_add(values.sum()));
    let limits = [1 << 32, (N as f64 * limits.sum * f64::from(bits).exp2()) as u64]
        .map(|limit| if pair.is_first() { limit.wrapping_neg() } else { 0 });
    let are_below = pair.is_negative(&Shares::new(vec![too_large << 32, sum], 64).plus(limits))?;
    let is_within = pair.all(&are_below)?;
    Ok(pair.open_bits(&is_within)?.get(0).then_some(values))
}

impl Term {
    /// Computes this party's shares of some rows' exponents in base 16, raised by [`UNIT_SHIFT`].
    fn exponents(&self, scores: &Shares, rows: Range<usize>, reach: f64) -> Shares {
        let multiplier = (self.rate / STEP * f64::from(SCORE_BITS - INPUT_BITS).exp2()).round() as i64 as u64;
        let own = |factor: &f64| {
            fixed_score(factor.ln().clamp(ENDS[0] - reach, ENDS[1] + reach) / STEP + f64::from(UNIT_SHIFT))
        };
        let scaled = scores.range(rows.clone()).times(multiplier);
        scaled.plus(self.factors.iter().flat_map(|factors| &factors[rows.clone()]).map(own))
    }
}

/// Computes shares of 16 to the power of each exponent, whose whole part fits `whole_bits`. Also returns a
/// share, modulo 2^32, of the number of results that are too large.
fn powers(
    pair: &mut Pair,
    product: &mut CrossProduct,
    (exponents, whole_bits): (&Shares, u32),
    all_rows: usize,
    bits: u32,
) -> Result<(Shares, u64)> {
    let (len, sum_bits) = (exponents.len(), 2 * (FACTOR_BITS + 4));
    let factor = |&word: &u64| {
        let fraction = (word << (64 - SCORE_BITS)) as f64 / 2f64.powi(64);
        ((4.0 * fraction + f64::from(FACTOR_BITS)).exp2() + 0.5) as i64
    };
    let centre = i64::from(pair.is_first()) << (sum_bits - 1);
    let own = RowFactors {
        shape: RowShape { rows: len, terms: 1, sum_bits, all_rows },
        factors: &|rows| exponents.words()[rows].iter().map(factor).collect(),
        centre: &|_| centre,
    };
    let mut values = product.row_shares(pair, own)?;

    let Binary(mut shift) = pair.to_binary_by_ripple(&exponents.high_bits(SCORE_BITS, whole_bits))?;
    let high = pair.complement(&Binary(shift.split_off(SHIFT_BITS)));
    for (place, is_set) in shift.iter().enumerate() {
        values = &values + &pair.select(is_set, &values)?.times((1 << (4 << place)) - 1);
    }
    let values = pair.truncate(&values, 2 * FACTOR_BITS + 4 * UNIT_SHIFT - bits)?;

    let is_not_negative: Bits = high.sign().clone();
    let is_inside = pair.all_of(high.0)?;
    let ones = pair.plus(Shares::zeros(len, 32), 1);
    let mut selected =
        pair.select_each(&[(&is_inside, &values), (&(&is_not_negative ^ &is_inside), &ones)])?;
    let too_large = selected[1].sum();
    Ok((selected.swap_remove(0), too_large))
}

#[cfg(test)]
mod tests {
    use rand::RngExt;
    use verfed_testing::{generator, roster};

    use super::*;
    use crate::cross_product::Cipher;
    use crate::testing::world;

    const BITS: u32 = 24;

    /// Computes `c·e^(rate·z)` for each `[z, c]`, from random shares.
    fn opened(rows: &[[f64; 2]], rate: f64, limits: Limits, cipher: Cipher) -> Option<Vec<f64>> {
        let results = world(&roster(1), |context| {
            let (is_label, mut rng) = (context.link.is_coordinator(), generator(5));
            let (label, peer) =
                (context.link.roster().label_party(), context.link.roster().feature_parties()[0]);
            let share = |row: &[f64; 2]| match (rng.random::<u64>(), is_label) {
                (mask, true) => {
                    ((row[0] * f64::from(1 << INPUT_BITS)).round() as i64 as u64).wrapping_sub(mask)
                }
                (mask, false) => mask,
            };
            let (scores, pair) = (
                Shares::new(rows.iter().map(share).collect(), 64),
                &mut Pair::new(context, if is_label { peer } else { label }),
            );
            let term = Term { rate, factors: is_label.then(|| rows.iter().map(|row| row[1]).collect()) };
            let [values] =
                exponentials(pair, &mut CrossProduct::new(cipher), &scores, [term], limits, BITS).unwrap()?;
            pair.open_to(label, &values).unwrap()
        });
        Some(
            results
                .into_iter()
                .flatten()
                .next()?
                .into_iter()
                .map(|value| value as f64 / f64::from(1 << BITS))
                .collect(),
        )
    }

    #[test]
    fn values_are_right_to_a_few_parts_in_ten_thousand_whatever_the_shares() {
        let mut rng = generator(1);
        for (rate, bound, cipher) in [
            (1.0, 8.0, Cipher::Lattice),
            (-0.5, 16.0, Cipher::Plain),
            (1.0, 300.0, Cipher::Plain),
            (0.0, 4.0, Cipher::Plain),
        ] {
            let row = |index| {
                let score: f64 = rng.random_range(-bound..bound);
                [
                    score,
                    if index % 10 == 0 { 0.0 } else { (rng.random_range(-16.0..8.3) - rate * score).exp() },
                ]
            };
            let rows: Vec<_> = (0..3000).map(row).collect();
            let values = opened(&rows, rate, Limits { bound, sum: 1e9 }, cipher).unwrap();
            for (value, [score, factor]) in values.into_iter().zip(rows) {
                let exact = factor * (rate * score).exp();
                assert!((value - exact).abs() < 6e-4 * exact + 1.6e-5, "{value} for {exact}");
            }
        }
    }

    #[test]
    fn a_value_or_a_sum_past_the_limit_is_noticed() {
        let is_within =
            |rows: &[[f64; 2]], sum| opened(rows, 1.0, Limits { bound: 40.0, sum }, Cipher::Plain).is_some();
        assert!(is_within(&[[0.0, 1.0], [0.0, 2.0], [-40.0, 1.0]], 3.1));
        assert!(!is_within(&[[0.0, 1.0], [0.0, 2.0]], 2.9));
        for too_large in [[11.2, 1.0], [40.0, 1e300], [-40.0, 1e300]] {
            assert!(!is_within(&[[0.0, 1.0], too_large], 1e9));
        }
    }
}
