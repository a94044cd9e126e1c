//! From shares of each row's score to shares of its gradient and curvature, for numbers, counts and costs.
//!
//! With a weight `w`, the linear objective's gradient is `w·(z − y)`. Under a logarithmic link and a power
//! `p` it is `A − B`, for the two [exponentials](crate::exponential) `A = w·μ^(2−p)` and `B = w·y·μ^(1−p)`.
//! For counts, `B` needs no exchange.

use verfed_core::Result;
use verfed_data::objective::Objective;
use verfed_data::target::Target;

use crate::cross_product::{CrossProduct, fixed};
use crate::exponential::{INPUT_BITS, Limits, Term, exponentials};
use crate::series::DITHER;
use crate::shares::{Pair, Shares};
use crate::units::Units;

/// The fractional bits of a weight, or of a public factor.
const WEIGHT_BITS: u32 = 14;
/// The fractional bits of terms that are combined or added up before they are rounded.
const TERM_BITS: u32 = 22;
/// The fractional bits of each factor in a loss.
const LOSS_BITS: u32 = 14;
/// The limit on a term's mean in a sum that is only reported, such as a loss, and not trained on.
const MEASURED_MEAN: f64 = 1024.0;

/// One party's side of the derivatives of some rows. Scores have [`INPUT_BITS`] fractional bits.
#[derive(Clone, Copy)]
pub(crate) struct Derivatives<'a> {
    pub objective: Objective,
    pub units: Units,
    /// The rows' normalised target, at the label party.
    pub target: Option<&'a Target>,
    pub limits: Limits,
}

impl Derivatives<'_> {
    /// Computes shares of each row's gradient, with `bits` fractional bits. Like the functions below, it
    /// returns `None` at both parties if the predicted means are past the limits.
    pub fn gradients(
        self,
        pair: &mut Pair,
        product: &mut CrossProduct,
        scores: &Shares,
        bits: u32,
    ) -> Result<Option<Shares>> {
        match self.objective.power() {
            Some(power) => Ok(self.terms(pair, product, scores, power, bits)?.map(|[a, b]| &a - &b)),
            None => self.weighted(pair, &self.errors(scores), [INPUT_BITS, bits]).map(Some),
        }
    }

    /// Computes shares of each expected curvature.
    pub fn curvatures(
        self,
        pair: &mut Pair,
        product: &mut CrossProduct,
        scores: &Shares,
        bits: u32,
    ) -> Result<Option<Shares>> {
        let Some(power) = self.objective.power() else {
            return Ok(Some(self.known(scores.len(), bits, Target::weight)));
        };
        Ok(exponentials(pair, product, scores, [self.term(0, 2.0 - power, 1.0)], self.limits, bits)?
            .map(|[a]| a))
    }

    /// Computes shares of each gradient, and of the curvature that trees divide by.
    pub fn for_trees(
        self,
        pair: &mut Pair,
        product: &mut CrossProduct,
        scores: &Shares,
        bits: u32,
    ) -> Result<Option<[Shares; 2]>> {
        let Some((power, factors)) = self.objective.power().zip(self.objective.tree_curvature_factors())
        else {
            return Ok(self
                .gradients(pair, product, scores, bits)?
                .map(|gradients| [gradients, self.known(scores.len(), bits, Target::weight)]));
        };
        let Some([a, b]) = self.terms(pair, product, scores, power, TERM_BITS)? else { return Ok(None) };
        let curvatures = &a.times(factor(factors[0])) + &b.times(factor(factors[1]));
        Ok(Some([
            pair.truncate(&(&a - &b), TERM_BITS - bits)?,
            pair.truncate(&curvatures, TERM_BITS + WEIGHT_BITS - bits)?,
        ]))
    }

    /// Opens the summed loss to the label party. The partner gets `None`, and so does the label party if the
    /// predicted means are past the limits.
    pub fn loss(self, pair: &mut Pair, product: &mut CrossProduct, scores: &Shares) -> Result<Option<f64>> {
        let Some(power) = self.objective.power() else {
            return Ok(self.pearson(pair, product, scores)?.map(|squares| squares / 2.0));
        };
        let measured = Self { limits: self.measured(scores), ..self };
        let Some([a, b]) = measured.terms(pair, product, scores, power, LOSS_BITS)? else { return Ok(None) };
        // The loss is A/(2 − p) + B/(p − 1) and a constant. Where a divisor is zero, the term is linear in
        // the score.
        let factors =
            [2.0 - power, power - 1.0].map(|divisor| if divisor == 0.0 { 0.0 } else { 1.0 / divisor });
        let mut share =
            a.sum().wrapping_mul(factor(factors[0])).wrapping_add(b.sum().wrapping_mul(factor(factors[1])));
        if factors.contains(&0.0) {
            let slopes = self.known(scores.len(), LOSS_BITS, |target, row| {
                target.weight(row) * if power == 1.0 { -target.value(row) } else { 1.0 }
            });
            let scores = pair.truncate(scores, INPUT_BITS - LOSS_BITS)?;
            share = share.wrapping_add(product.inner_product(pair, &slopes, &scores)?);
        }
        let constant = |target: &Target| {
            let at_zero = |row| {
                factors[0] * moment(target, row, 0, 2.0 - power)
                    + factors[1] * moment(target, row, 1, 1.0 - power)
            };
            (0..target.rows())
                .map(|row| self.objective.at_row(Objective::loss, 0.0, target, row) - at_zero(row))
                .sum::<f64>()
        };
        // The slopes times the scores have twice `LOSS_BITS`.
        const { assert!(LOSS_BITS == WEIGHT_BITS) };
        Ok(open(pair, share, LOSS_BITS + WEIGHT_BITS)?
            .zip(self.target)
            .map(|(sum, target)| sum + constant(target)))
    }

    /// Opens Pearson's statistic, `Σ w·(y − μ)²/μ^p`, to the label party, as [`loss`](Self::loss) does the
    /// loss.
    pub fn pearson(
        self,
        pair: &mut Pair,
        product: &mut CrossProduct,
        scores: &Shares,
    ) -> Result<Option<f64>> {
        let Some(power) = self.objective.power() else {
            let bits = ((56 - scores.len().next_power_of_two().ilog2()) / 2).min(INPUT_BITS - 1);
            let errors = self.errors(scores);
            let (weighted, errors) = (
                self.weighted(pair, &errors, [INPUT_BITS, bits])?,
                pair.truncate(&errors, INPUT_BITS - bits)?,
            );
            let share = product.inner_product(pair, &weighted, &errors)?;
            return open(pair, share, 2 * bits);
        };
        // The square of an outlier may be past the limit, and then all terms are scaled down.
        for scale in [1.0, 1.0 / 64.0, 1.0 / 4096.0] {
            let terms = [0, 1, 2].map(|degree| self.term(degree, f64::from(2 - degree) - power, scale));
            if let Some([a, b, c]) =
                exponentials(pair, product, scores, terms, self.measured(scores), TERM_BITS)?
            {
                let share = (&(&a + &c) - &b.times(2)).sum();
                return Ok(open(pair, share, TERM_BITS)?.map(|sum| sum / scale));
            }
        }
        Ok(None)
    }

    /// Multiplies shares by each row's weight, and takes them from one number of fractional bits to another
    /// that is no larger.
    pub fn weighted(self, pair: &mut Pair, values: &Shares, [from, to]: [u32; 2]) -> Result<Shares> {
        let Some(bits) = self.units.weight_bits() else { return pair.truncate(values, from - to) };
        let weights = self.known(values.len(), WEIGHT_BITS, Target::weight);
        let products = pair.times_first(values, weights.words(), bits + WEIGHT_BITS + 1)?;
        pair.truncate(&products, from + WEIGHT_BITS - to)
    }

    /// Computes shares of `A` and of `B`.
    fn terms(
        self,
        pair: &mut Pair,
        product: &mut CrossProduct,
        scores: &Shares,
        power: f64,
        bits: u32,
    ) -> Result<Option<[Shares; 2]>> {
        let of_mean = self.term(0, 2.0 - power, 1.0);
        if power > 1.0 {
            return exponentials(
                pair,
                product,
                scores,
                [of_mean, self.term(1, 1.0 - power, 1.0)],
                self.limits,
                bits,
            );
        }
        let counts = self.known(scores.len(), bits, |target, row| moment(target, row, 1, 0.0));
        Ok(exponentials(pair, product, scores, [of_mean], self.limits, bits)?.map(|[means]| [means, counts]))
    }

    /// Describes `scale·w·y^degree·μ^rate`.
    fn term(self, degree: i32, rate: f64, scale: f64) -> Term {
        Term {
            rate,
            factors: self.target.map(|target| {
                (0..target.rows()).map(|row| scale * moment(target, row, degree, rate)).collect()
            }),
        }
    }

    fn errors(self, scores: &Shares) -> Shares {
        scores - &self.known(scores.len(), INPUT_BITS, Target::value)
    }

    /// Turns numbers that the label party knows into shares. They are dithered, so that rows with equal
    /// numbers do not all round the same way.
    fn known(self, rows: usize, bits: u32, value: impl Fn(&Target, usize) -> f64) -> Shares {
        let Some(target) = self.target else { return Shares::zeros(rows, 64) };
        let (scale, dither) = (f64::from(bits).exp2(), |row: usize| {
            DITHER.wrapping_mul(row as u64) as i64 as f64 / 2f64.powi(64)
        });
        Shares::new(
            (0..rows).map(|row| fixed(scale * value(target, row) + 0.999 * dither(row)) as u64).collect(),
            64,
        )
    }

    fn measured(self, scores: &Shares) -> Limits {
        Limits { sum: MEASURED_MEAN * scores.len() as f64, ..self.limits }
    }
}

/// Computes a row's `w·y^degree·exposure^rate`.
fn moment(target: &Target, row: usize, degree: i32, rate: f64) -> f64 {
    let exposure = target
        .exposures
        .as_ref()
        .map_or(1.0, |exposures| if rate == 1.0 { exposures[row] } else { exposures[row].powf(rate) });
    target.weight(row) * target.value(row).powi(degree) * exposure
}

fn factor(value: f64) -> u64 {
    (value * f64::from(1 << WEIGHT_BITS)).round() as u64
}

/// Opens a shared number with `bits` fractional bits to the label party.
fn open(pair: &mut Pair, share: u64, bits: u32) -> Result<Option<f64>> {
    let sum = pair.open_to(pair.context.link.roster().label_party(), &Shares::new(vec![share], 64))?;
    Ok(sum.map(|sum| sum[0] as f64 / f64::from(bits).exp2()))
}
