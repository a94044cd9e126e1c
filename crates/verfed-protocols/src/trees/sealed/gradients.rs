//! From shares of each row's score to shares of its gradient and curvature. Under a logistic objective they
//! come from a table that the label party fills for that row, and under any other from [`Derivatives`].
//!
//! The table has steps of 1/4, and a score beyond its ends counts as that end. Scores and entries are rounded
//! at random, from the label party's secret, so the errors cancel in sums and a rerun repeats them.

use rand::RngExt;
use verfed_core::{Error, Result};
use verfed_crypto::Secret;
use verfed_crypto::tables::ENTRIES;
use verfed_data::target::Target;

use super::precision::{Precision, score_bound};
use crate::cross_product::CrossProduct;
use crate::derivatives::Derivatives;
use crate::exponential::{INPUT_BITS, Limits};
use crate::shares::{Binary, INDEX_BITS, Pair, Shares};
use crate::trees::sample::indices;
use crate::trees::task::Task;

/// The steps of the table in a score of 1, as a power of two.
const STEP_BITS: u32 = 2;
const STEP: f64 = 1.0 / (1 << STEP_BITS) as f64;
/// The bits below an entry's unit by which it is rounded at random.
const DITHER_BITS: u32 = 16;
/// A bound on a row's loss in the table.
const MAX_LOSS: f64 = 32.0;
/// The limit on the average predicted mean, in the units of the fit. Sums have room for that.
const LARGEST_MEAN: f64 = 3.9;
/// The rows that are worked on together, which bounds the memory.
const ROWS_AT_ONCE: usize = 1 << 16;

/// What the label party fills the tables from.
pub(super) struct Tables<'a> {
    pub target: &'a Target,
    /// The score that trees start from.
    pub base: f64,
}

/// One party's side of the steps on rows, with one peer.
pub(super) struct RowSteps<'a, 'p> {
    pub pair: &'a mut Pair<'p>,
    pub product: &'a mut CrossProduct,
    pub task: Task<'a>,
    pub precision: Precision,
    /// The contents of the tables, which only the label party has.
    pub tables: Option<&'a Tables<'a>>,
}

impl RowSteps<'_, '_> {
    /// Computes shares of each row's gradient and curvature for tree `number`. They are zero outside `rows`.
    pub fn gradients(mut self, scores: &Shares, rows: &[u32], number: usize) -> Result<[Shares; 2]> {
        let (objective, bits, target) = (self.task.objective, self.precision.fraction, self.target(rows));
        let derivatives = self.derivatives(target.as_ref());
        let fields = if objective.is_logistic() {
            let entry = |score, outcome| [objective.gradient(score, outcome), objective.curvature(score)];
            let [first, second] = self.look_up(scores, rows, &(number as u64).to_le_bytes(), entry)?;
            [
                derivatives.weighted(self.pair, &first, [bits; 2])?,
                derivatives.weighted(self.pair, &second, [bits; 2])?,
            ]
        } else {
            let scores = self.exact_scores(scores, rows)?;
            derivatives.for_trees(self.pair, self.product, &scores, bits)?.ok_or_else(|| {
                Error::own("the trees' predictions have grown far past the outcomes; lower `learning_rate`")
            })?
        };
        Ok(fields.map(|sampled| {
            let mut words = vec![0; scores.len()];
            for (&row, &word) in rows.iter().zip(sampled.words()) {
                words[row as usize] = word;
            }
            Shares::new(words, self.precision.sum_bits)
        }))
    }

    /// Opens the mean loss of these rows to the label party. A table rounds them alike for every tree, so
    /// that a difference of two losses is not mostly rounding.
    pub fn mean_loss(mut self, scores: &Shares, rows: &[u32]) -> Result<Option<f64>> {
        let (objective, bits, target) = (self.task.objective, self.precision.fraction, self.target(rows));
        let derivatives = self.derivatives(target.as_ref());
        let sum = if objective.is_logistic() {
            let [losses, _] = self.look_up(scores, rows, b"validation", |score, outcome| {
                [objective.loss(score, outcome) / MAX_LOSS, 0.0]
            })?;
            let sum =
                Shares::new(vec![derivatives.weighted(self.pair, &losses, [bits; 2])?.sum()], losses.bits());
            let sum = self.pair.open_to(self.pair.context.link.roster().label_party(), &sum)?;
            sum.map(|sum| sum[0] as f64 * MAX_LOSS / self.precision.unit())
        } else {
            let scores = self.exact_scores(scores, rows)?;
            derivatives.loss(self.pair, self.product, &scores)?.or(self.tables.map(|_| f64::INFINITY))
        };
        Ok(sum.map(|sum| sum / rows.len() as f64))
    }

    fn target(&self, rows: &[u32]) -> Option<Target> {
        self.tables.map(|tables| tables.target.pick(&indices(rows)))
    }

    fn derivatives<'t>(&self, target: Option<&'t Target>) -> Derivatives<'t> {
        let Task { objective, units, settings, rows, .. } = self.task;
        let limits = Limits { bound: score_bound(settings).min(1e5), sum: LARGEST_MEAN * rows as f64 };
        Derivatives { objective, units, target, limits }
    }

    /// Takes these rows' scores to the fixed point of [`Derivatives`].
    fn exact_scores(&mut self, scores: &Shares, rows: &[u32]) -> Result<Shares> {
        let shift = INPUT_BITS - self.precision.score_fraction;
        Ok(self.pair.widen(&scores.pick(&indices(rows)), 64 - shift)?.shifted_left(shift))
    }

    /// Computes shares of both fields of a function of each row's score and outcome. The modulus is that of
    /// sums, or 2^64 if the rows have weights.
    fn look_up(
        &mut self,
        scores: &Shares,
        rows: &[u32],
        purpose: &[u8],
        entry: impl Fn(f64, f64) -> [f64; 2],
    ) -> Result<[Shares; 2]> {
        let filled = self.tables.map(|tables| {
            tables.fill(self.precision, self.task.secret.derive("tree rounding").derive(purpose), entry)
        });
        let bits = if self.task.units.weight_bits().is_some() { 64 } else { self.precision.sum_bits };
        look_up(self.pair, (self.precision, bits), scores, rows, filled)
    }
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
    fn fill(
        &self,
        precision: Precision,
        rounding: Secret,
        entry: impl Fn(f64, f64) -> [f64; 2],
    ) -> Filled<'_> {
        // The table is centred half way to the base score, so that it reaches both very low and high risks.
        let lowest = precision.rounded(self.base / 2.0 - STEP * (ENTRIES / 2) as f64);
        let (unit, finer) = (precision.unit(), f64::from(1 << DITHER_BITS));
        let fixed = |value: f64| ((value * unit).clamp(1.0 - unit, unit - 1.0) * finer) as i32;
        Filled {
            by_class: [0.0, 1.0].map(|outcome| {
                std::array::from_fn(|index| entry(lowest + STEP * index as f64, outcome).map(fixed))
            }),
            classes: self.target.classes(),
            lowest,
            rounding,
        }
    }
}

/// Computes shares of both fields of each row's entry, modulo `2^bits`.
fn look_up(
    pair: &mut Pair,
    (precision, bits): (Precision, u32),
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
        let scores = scores.pick(&indices(rows));
        let fields = match filled.as_ref().zip(rng.as_mut()) {
            Some((filled, rng)) => {
                let dithers: Vec<u64> = rows.iter().map(|_| rng.random()).collect();
                let origin = (filled.lowest * precision.score_unit()) as i64 as u64;
                let moved = scores
                    .plus(dithers.iter().map(|dither| (dither >> (64 - low_bits)).wrapping_sub(origin)));
                let indices = places(pair, &moved, low_bits)?;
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
                let indices = places(pair, &scores, low_bits)?;
                pair.look_up(&indices, widths)?
            }
        };
        for (part, field) in parts.iter_mut().zip(&fields) {
            part.push(pair.widen(field, bits)?);
        }
    }
    Ok(parts.map(|part| Shares::concat(&part)))
}

/// Finds each score's place in the table: its bits above `low_bits`, held within the table's ends.
fn places(pair: &mut Pair, scores: &Shares, low_bits: u32) -> Result<Binary> {
    let [mut low] = pair.to_binary([scores])?;
    let mut index = Binary(low.0.split_off(low_bits as usize));
    let high = pair.complement(&Binary(index.0.split_off(INDEX_BITS)));
    let nearest_end = Binary(vec![high.sign().clone(); INDEX_BITS]);
    let is_inside = pair.all_of(high.0)?;
    Ok(pair.keep_where(&is_inside, &index.xor(&nearest_end))?.xor(&nearest_end))
}
