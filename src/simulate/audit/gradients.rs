//! Any party's way to infer the others' columns, and a partner's to infer the labels, from all its gradients
//! in a sealed fit.
//!
//! Each pass gives the observer an equation for each of its columns. It is also given the others' weights,
//! which the inner products show up to a rotation, and a list of their rows without ids. It spreads each
//! person over the listed rows as evenly as the equations allow, by Newton's method on the dual. Where the
//! equations have one solution, that tends to it. A partner lists each row with both labels, and starts from
//! the chances that the final model gives them.

use faer::linalg::solvers::Solve;
use faer::{Col, Mat, MatRef, Side};
use verfed_data::objective::{Objective, shift};
use verfed_protocols::view::SealedGradient;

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
const ROUNDING: f64 = 1e-8;

/// One party's side of a fit, or that of several side by side.
pub struct Block {
    /// The encoded columns, with a last one of ones if there is an intercept.
    pub columns: Mat<f64>,
    /// The weights, with a column for each pass.
    pub weights: Mat<f64>,
    /// The labels that were trained on, if the label party is one of them.
    pub labels: Option<Vec<bool>>,
}

/// What an observer concludes about each person.
pub(super) struct Guess {
    pub columns: Mat<f64>,
    /// The log odds of a positive label, unless the observer has the labels.
    pub label_scores: Option<Vec<f64>>,
}

/// Guesses from the given passes. Returns `None` if the table is too large
/// to try.
pub(super) fn guess(
    objective: Objective,
    own: &Block,
    others: &Block,
    passes: &[(usize, &SealedGradient)],
) -> Option<Guess> {
    let (rows, width) = own.columns.shape();
    let passes = &passes[..passes.len().min((MAX_EQUATIONS / width).max(1))];
    let mut listed = distinct_rows(others.columns.as_ref());
    let (is_sample, copies) = (listed.len() > MAX_LISTED, if own.labels.is_some() { 1 } else { 2 });
    if is_sample {
        listed = (0..MAX_LISTED / copies).map(|row| (row, 1)).collect();
    }
    listed.sort_unstable();
    let count = width * passes.len();
    if rows * count.pow(2) > MAX_WORK
        || rows * listed.len() * copies * passes.len() > MAX_TERMS
        || passes.iter().any(|pass| pass.1.rows < rows)
    {
        return None;
    }

    // A partner's second copy of the list is the positive one.
    let listed_row = |candidate: usize| listed[candidate % listed.len()];
    let label = |candidate: usize, row: usize| {
        own.labels.as_ref().map_or(candidate >= listed.len(), |labels| labels[row])
    };
    let candidates = Mat::from_fn(listed.len() * copies, others.columns.ncols(), |candidate, column| {
        others.columns[(listed_row(candidate).0, column)]
    });
    let parts = |pass: usize| (&candidates * others.weights.col(pass), &own.columns * own.weights.col(pass));
    let residuals = |&(pass, gradient): &(usize, &SealedGradient)| {
        let (theirs, mine) = parts(pass);
        let outcomes = match objective {
            Objective::FlippedLogistic(epsilon) if own.labels.is_some() => gradient
                .probabilities(&theirs, &Col::from_fn(rows, |row| mine[row] + shift(epsilon, label(0, row)))),
            Objective::FlippedLogistic(epsilon) => {
                let shifted =
                    Col::from_fn(theirs.nrows(), |index| theirs[index] + shift(epsilon, label(index, 0)));
                gradient.probabilities(&shifted, &mine)
            }
            _ => Mat::from_fn(theirs.nrows(), rows, |candidate, row| label(candidate, row).into()),
        };
        gradient.probabilities(&theirs, &mine) - outcomes
    };
    let (theirs, mine) = parts(own.weights.ncols() - 1);
    let prior = Mat::from_fn(theirs.nrows(), rows, |candidate, row| {
        let loss = objective.loss(theirs[candidate] + mine[row], label(candidate, row).into());
        (listed_row(candidate).1 as f64).ln() - if own.labels.is_some() { 0.0 } else { loss }
    });
    let mut equations = Equations {
        own: own.columns.as_ref(),
        terms: passes.iter().map(residuals).collect(),
        prior,
        sums: Col::from_fn(count, |index| passes[index / width].1.sums[index % width]),
        noise: Mat::<f64>::identity(count, count) * (ROUNDING * rows as f64),
    };
    if is_sample {
        equations.noise += equations.sampling_error(listed.len());
    }
    let chances = equations.solve();
    let odds = |row: usize| {
        let (negative, positive) = chances.col(row).split_at_row(listed.len());
        ((positive.sum() + 1e-12) / (negative.sum() + 1e-12)).ln()
    };
    Some(Guess {
        label_scores: own.labels.is_none().then(|| (0..rows).map(odds).collect()),
        columns: chances.transpose() * candidates,
    })
}

/// The equations of some passes, in which each person is one of the listed rows.
struct Equations<'a> {
    own: MatRef<'a, f64>,
    /// The residual in each pass, for each listed row (down) and person (across).
    terms: Vec<Mat<f64>>,
    /// The logarithm of each chance before the equations, laid out in the same way.
    prior: Mat<f64>,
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
        let mut chances = self.prior.clone();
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
    fn sampling_error(&self, listed: usize) -> Mat<f64> {
        let (rows, width) = self.own.shape();
        let chances = self.evaluate(&Col::zeros(self.sums.nrows())).1;
        let mut sums = Mat::zeros(listed, self.sums.nrows());
        for (pass, terms) in self.terms.iter().enumerate() {
            let expected = Mat::from_fn(listed, rows, |first, row| {
                let copies = (first..terms.nrows()).step_by(listed);
                copies.map(|copy| listed as f64 * chances[(copy, row)] * terms[(copy, row)]).sum::<f64>()
            });
            sums.subcols_mut(pass * width, width).copy_from(expected * self.own);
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
