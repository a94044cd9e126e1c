//! From shares of each row's score to shares of its gradient and curvature, by a table that the label party
//! fills for that row.
//!
//! The table has steps of 1/4, and a score beyond its ends counts as that end. Scores and entries are rounded at
//! random, from the label party's secret, so the errors cancel in sums and a rerun repeats them.

use rand::RngExt;
use verfed_core::Result;
use verfed_crypto::Secret;
use verfed_crypto::tables::ENTRIES;
use verfed_data::objective::Objective;
use verfed_data::target::Target;

use super::precision::Precision;
use crate::shares::{Binary, INDEX_BITS, Pair, Shares};

/// The steps of the table in a score of 1, as a power of two.
const STEP_BITS: u32 = 2;
const STEP: f64 = 1.0 / (1 << STEP_BITS) as f64;
/// The bits below an entry's unit by which it is rounded at random.
const DITHER_BITS: u32 = 16;
/// A bound on a row's loss in the table.
const MAX_LOSS: f64 = 32.0;
/// The rows that are worked on together, which bounds the memory.
const ROWS_AT_ONCE: usize = 1 << 16;

/// What the label party fills the tables from.
pub(super) struct Tables<'a> {
    pub target: &'a Target,
    pub objective: Objective,
    /// The score that trees start from.
    pub base: f64,
    pub secret: &'a Secret,
}

/// Computes shares of each row's gradient and curvature for tree `number`. They are zero outside `rows`.
pub(super) fn of_rows(
    pair: &mut Pair,
    precision: Precision,
    (scores, rows): (&Shares, &[u32]),
    tables: Option<&Tables>,
    number: usize,
) -> Result<[Shares; 2]> {
    let filled = tables.map(|tables| {
        let entry =
            |score, outcome| [tables.objective.gradient(score, outcome), tables.objective.curvature(score)];
        tables.fill(precision, &(number as u64).to_le_bytes(), entry)
    });
    Ok(look_up(pair, precision, scores, rows, filled)?.map(|sampled| {
        let mut words = vec![0; scores.len()];
        for (&row, &word) in rows.iter().zip(sampled.words()) {
            words[row as usize] = word;
        }
        Shares::new(words, precision.sum_bits)
    }))
}

/// Opens the mean loss of these rows to the label party. They are rounded alike for every tree, so that a
/// difference of two losses is not mostly rounding.
pub(super) fn mean_loss(
    pair: &mut Pair,
    precision: Precision,
    (scores, rows): (&Shares, &[u32]),
    tables: Option<&Tables>,
) -> Result<Option<f64>> {
    let filled = tables.map(|tables| {
        tables.fill(precision, b"validation", |score, outcome| {
            [tables.objective.loss(score, outcome) / MAX_LOSS, 0.0]
        })
    });
    let [losses, _] = look_up(pair, precision, scores, rows, filled)?;
    let sum = pair
        .open_to(pair.context.link.roster().label_party(), &Shares::new(vec![losses.sum()], losses.bits()))?;
    Ok(sum.map(|sum| sum[0] as f64 * MAX_LOSS / precision.unit() / rows.len() as f64))
}

/// The table of each class, in units that are finer by [`DITHER_BITS`], and each row's randomness.
struct Filled<'a> {
    by_class: [[[i32; 2]; ENTRIES]; 2],
    classes: &'a [bool],
    /// The score of the first entry.
    lowest: f64,
    rounding: Secret,
}

impl Tables<'_> {
    /// Tabulates a function of the score and the outcome, whose first field is within ±1 and whose second is
    /// from 0 to 1/4.
    fn fill(&self, precision: Precision, purpose: &[u8], entry: impl Fn(f64, f64) -> [f64; 2]) -> Filled<'_> {
        // Half way to the base rate, so that the table reaches both very low and high risks.
        let lowest = precision.rounded(self.base / 2.0 - STEP * (ENTRIES / 2) as f64);
        let (unit, finer) = (precision.unit(), f64::from(1 << DITHER_BITS));
        let fixed = |value: f64| ((value * unit).clamp(1.0 - unit, unit - 1.0) * finer) as i32;
        Filled {
            by_class: [0.0, 1.0].map(|outcome| {
                std::array::from_fn(|index| entry(lowest + STEP * index as f64, outcome).map(fixed))
            }),
            classes: self.target.classes(),
            lowest,
            rounding: self.secret.derive("tree rounding").derive(purpose),
        }
    }
}

/// Computes shares of both fields of each row's entry, with the modulus of sums.
fn look_up(
    pair: &mut Pair,
    precision: Precision,
    scores: &Shares,
    rows: &[u32],
    filled: Option<Filled>,
) -> Result<[Shares; 2]> {
    // Each field stays within a quarter of its modulus.
    let (widths, low_bits) =
        ([precision.fraction + 2, precision.fraction + 1], precision.score_fraction - STEP_BITS);
    let (mut rng, mut parts) =
        (filled.as_ref().map(|filled| filled.rounding.generator()), [Vec::new(), Vec::new()]);
    for rows in rows.chunks(ROWS_AT_ONCE) {
        let scores = scores.pick(&Vec::from_iter(rows.iter().map(|&row| row as usize)));
        let fields = match filled.as_ref().zip(rng.as_mut()) {
            Some((filled, rng)) => {
                let dithers: Vec<u64> = rows.iter().map(|_| rng.random()).collect();
                let origin = (filled.lowest * precision.score_unit()) as i64 as u64;
                let moved = scores
                    .plus(dithers.iter().map(|dither| (dither >> (64 - low_bits)).wrapping_sub(origin)));
                let indices = indices(pair, &moved, low_bits)?;
                pair.offer_tables(&indices, widths, |place| {
                    let (first, second) =
                        (i32::from(dithers[place] as u16), i32::from((dithers[place] >> 16) as u16));
                    let mut table = [[0; 2]; ENTRIES];
                    for (entry, exact) in table
                        .iter_mut()
                        .zip(&filled.by_class[usize::from(filled.classes[rows[place] as usize])])
                    {
                        *entry = [
                            ((exact[0] + first) >> DITHER_BITS) as u32,
                            ((exact[1] + second) >> DITHER_BITS) as u32,
                        ];
                    }
                    table
                })?
            }
            None => {
                let indices = indices(pair, &scores, low_bits)?;
                pair.look_up(&indices, widths)?
            }
        };
        for (part, field) in parts.iter_mut().zip(&fields) {
            part.push(pair.widen(field, precision.sum_bits)?);
        }
    }
    Ok(parts.map(|part| Shares::concat(&part)))
}

/// Finds each score's place in the table: its bits above `low_bits`, held within the table's ends.
fn indices(pair: &mut Pair, scores: &Shares, low_bits: u32) -> Result<Binary> {
    let [mut low] = pair.to_binary([scores])?;
    let mut index = Binary(low.0.split_off(low_bits as usize));
    let high = pair.complement(&Binary(index.0.split_off(INDEX_BITS)));
    let nearest_end = Binary(vec![high.sign().clone(); INDEX_BITS]);
    let is_inside = pair.all_of(high.0)?;
    Ok(pair.keep_where(&is_inside, &index.xor(&nearest_end))?.xor(&nearest_end))
}
