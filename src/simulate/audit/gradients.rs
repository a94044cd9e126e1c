//! Any party's way to infer the others' columns from its own gradients in a sealed fit.
//!
//! Each pass gives the observer an equation for each of its columns. It is also given the others' weights,
//! which the inner products show up to a rotation, and a list of their rows without ids. It spreads each
//! person over the listed rows as evenly as the equations allow, by Newton's method on the dual. Where the
//! equations have one solution, that tends to it.

use faer::linalg::solvers::Solve;
use faer::{Col, Mat, MatRef, Side};
use verfed_protocols::view::SeriesSums;

use super::features::distinct_rows;

/// The most listed rows. A longer list is sampled.
const MAX_LISTED: usize = 128;
/// The most equations. The passes beyond them are left out.
const MAX_EQUATIONS: usize = 1200;
/// The limit on rows times equations squared, which bounds the time to some seconds.
const MAX_WORK: usize = 4_000_000_000;
/// The limit on rows times listed rows times passes.
const MAX_TERMS: usize = 30_000_000;
const MAX_STEPS: usize = 12;
/// The variance that fixed point adds to a sum, for each row.
const ROUNDING: f64 = 1e-9;

/// One party's side of a fit, or that of several side by side.
pub struct Block {
    /// The encoded columns, with a last one of ones if there is an intercept.
    pub columns: Mat<f64>,
    /// The weights, with a column for each pass.
    pub weights: Mat<f64>,
    /// How far each row's flipped label shifts the likelihood. Zero at a feature party.
    pub shifts: Col<f64>,
}

/// Guesses the others' columns from the given passes. Returns `None` if the table is too large to try.
pub(super) fn columns_from_gradients(
    own: &Block,
    others: &Block,
    passes: &[(usize, &SeriesSums)],
) -> Option<Mat<f64>> {
    let (rows, width) = own.columns.shape();
    let passes = &passes[..passes.len().min((MAX_EQUATIONS / width).max(1))];
    let mut listed = distinct_rows(faer::concat![[others.columns, others.shifts.as_mat()]].as_ref());
    let is_sample = listed.len() > MAX_LISTED;
    if is_sample {
        listed = (0..MAX_LISTED).map(|row| (row, 1)).collect();
    }
    listed.sort_unstable();
    if rows * (width * passes.len()).pow(2) > MAX_WORK || rows * listed.len() * passes.len() > MAX_TERMS {
        return None;
    }
    let candidates = Mat::from_fn(listed.len(), others.columns.ncols(), |row, column| {
        others.columns[(listed[row].0, column)]
    });
    let shifts = Col::from_fn(listed.len(), |row| others.shifts[listed[row].0]);
    let is_flipped = own.shifts.norm_max() + shifts.norm_max() > 0.0;
    let terms = |&(pass, sums): &(usize, &SeriesSums)| {
        let (a, b) = (&own.columns * own.weights.col(pass), &candidates * others.weights.col(pass));
        let terms = sums.terms(&b, &a);
        if is_flipped { terms - sums.terms(&(b + &shifts), &(a + &own.shifts)) } else { terms }
    };
    let count = width * passes.len();
    let mut equations = Equations {
        own: own.columns.as_ref(),
        terms: passes.iter().map(terms).collect(),
        prior: Col::from_fn(listed.len(), |row| (listed[row].1 as f64).ln()),
        sums: Col::from_fn(count, |index| passes[index / width].1.sums[index % width]),
        noise: Mat::<f64>::identity(count, count) * (ROUNDING * rows as f64),
    };
    if is_sample {
        equations.noise += equations.sampling_error();
    }
    Some(equations.solve().transpose() * candidates)
}

/// The equations of some passes, in which each person is one of the listed rows.
struct Equations<'a> {
    own: MatRef<'a, f64>,
    /// The series' value in each pass, for each listed row (down) and person (across).
    terms: Vec<Mat<f64>>,
    prior: Col<f64>,
    /// The sums that the observer learnt, pass after pass.
    sums: Col<f64>,
    /// The covariance of the sums' errors.
    noise: Mat<f64>,
}

impl Equations<'_> {
    /// Finds each person's chance (across) of being each listed row (down).
    fn solve(&self) -> Mat<f64> {
        let mut multipliers = Col::zeros(self.sums.nrows());
        let (mut dual, mut chances) = self.evaluate(&multipliers);
        for _ in 0..MAX_STEPS {
            let (slope, curvature) = self.derivatives(&chances);
            let slope = slope + &self.noise * &multipliers;
            let Ok(factor) = curvature.llt(Side::Lower) else { break };
            let direction = factor.solve(&slope);
            let decrement = direction.transpose() * &slope;
            let attempt = |halvings| {
                let next = &multipliers - &direction * 0.5f64.powi(halvings);
                let (value, chances) = self.evaluate(&next);
                (value < dual).then_some((next, value, chances))
            };
            let Some(better) = (0..8).take_while(|_| decrement > 0.5).find_map(attempt) else { break };
            (multipliers, dual, chances) = better;
        }
        chances
    }

    /// Computes the dual objective and the chances at these multipliers.
    fn evaluate(&self, multipliers: &Col<f64>) -> (f64, Mat<f64>) {
        let (rows, width) = self.own.shape();
        let mut chances = Mat::from_fn(self.prior.nrows(), rows, |listed, _| self.prior[listed]);
        for (pass, terms) in self.terms.iter().enumerate() {
            let tilts = self.own * multipliers.subrows(pass * width, width);
            for (row, tilt) in tilts.iter().enumerate() {
                for (score, term) in chances.col_as_slice_mut(row).iter_mut().zip(terms.col_as_slice(row)) {
                    *score += tilt * term;
                }
            }
        }
        let mut dual = multipliers.transpose() * (&self.noise * multipliers * 0.5 - &self.sums);
        for row in 0..rows {
            let scores = chances.col_as_slice_mut(row);
            let largest = scores.iter().copied().fold(f64::MIN, f64::max);
            for score in scores.iter_mut() {
                *score = (*score - largest).exp();
            }
            let total: f64 = scores.iter().sum();
            for score in scores {
                *score /= total;
            }
            dual += largest + total.ln();
        }
        (dual, chances)
    }

    /// Computes by how much the expected sums miss, and the lower triangle of their covariance.
    fn derivatives(&self, chances: &Mat<f64>) -> (Col<f64>, Mat<f64>) {
        let ((rows, width), passes) = (self.own.shape(), self.terms.len());
        let mut means = Mat::zeros(rows, passes);
        let mut covariances = Mat::zeros(rows, passes * passes);
        for row in 0..rows {
            let chances = chances.col(row);
            for (pass, terms) in self.terms.iter().enumerate() {
                means[(row, pass)] = chances.transpose() * terms.col(row);
            }
            let roots: Vec<_> = chances.iter().map(|chance| chance.sqrt()).collect();
            let spread = Mat::from_fn(roots.len(), passes, |listed, pass| {
                roots[listed] * (self.terms[pass][(listed, row)] - means[(row, pass)])
            });
            let covariance = spread.transpose() * &spread;
            for index in 0..passes * passes {
                covariances[(row, index)] = covariance[(index / passes, index % passes)];
            }
        }
        let expected = self.own.transpose() * means;
        let mut curvature = self.noise.clone();
        for (first, second) in (0..passes).flat_map(|first| (0..=first).map(move |second| (first, second))) {
            let weighted = covariances.col(first * passes + second).as_diagonal() * self.own;
            let mut block = curvature.submatrix_mut(first * width, second * width, width, width);
            block += self.own.transpose() * weighted;
        }
        (
            Col::from_fn(self.sums.nrows(), |index| expected[(index % width, index / width)]) - &self.sums,
            curvature,
        )
    }

    /// Computes the covariance that sampling the list adds. A sample's mean is off in the same way for every
    /// person, so its error does not average out over them.
    fn sampling_error(&self) -> Mat<f64> {
        let (width, listed) = (self.own.ncols(), self.prior.nrows());
        let mut sums = Mat::zeros(listed, self.sums.nrows());
        for (pass, terms) in self.terms.iter().enumerate() {
            sums.subcols_mut(pass * width, width).copy_from(terms * self.own);
        }
        for column in sums.col_iter_mut() {
            let mean = column.as_ref().sum() / listed as f64;
            for sum in column.iter_mut() {
                *sum = (*sum - mean) / listed as f64;
            }
        }
        sums.transpose() * &sums
    }
}
