//! L-BFGS over vectors that are cut into one block for each party.
//!
//! The two-loop recursion needs only inner products, so it runs on their totals and gives the
//! direction as coefficients, which each party applies to its own block (the vector-free L-BFGS of
//! Chen, Wang and Zhou, NIPS 2014). One exchange a pass carries those products and the loss.

use verfed_core::{Error, Result};
use verfed_data::algebra::dot;

use super::whitening::Whitening;
use crate::journal::Pass;

/// How many pairs of a step and its change of gradient are remembered. A pass costs far more than a long
/// memory does.
const MEMORY: usize = 30;

/// One party's side of the function that is minimised.
pub(super) trait Oracle {
    /// Computes this party's block of the gradient at its weights, and its share of the loss. Each row's
    /// prediction may be off by about `roughness`. The loss is infinite at every party where predictions are
    /// too large to compute.
    fn evaluate(&mut self, weights: &[f64], roughness: f64) -> Result<Pass>;

    /// Adds these numbers up over the parties.
    fn total(&mut self, shares: Vec<f64>) -> Result<Vec<f64>>;

    /// Reports how far along the fit is, from 0 to 1.
    fn advance(&self, share: f64);
}

/// How exact each evaluation must be, and when to stop.
#[derive(Clone, Copy)]
pub(super) struct Criteria {
    /// The predicted decrease of a full step below which the fit has converged.
    pub tolerance: f64,
    /// The predicted decrease above which an evaluation may be `rough`. Below it, each is `finest`.
    pub far: f64,
    pub rough: f64,
    pub finest: f64,
    /// The error in the loss for each unit of roughness, or `None` if evaluations give no loss. It is then
    /// integrated from the slopes along each step.
    pub loss_error: Option<f64>,
    /// The inverse curvature that is assumed until a step has measured one.
    pub first_scale: f64,
    /// The loss below which there is no minimum.
    pub floor: Option<f64>,
    pub max_passes: usize,
}

/// Where the optimiser starts or has stopped, with what it has learnt on the way there.
#[derive(Default)]
pub(super) struct State {
    pub weights: Vec<f64>,
    /// The loss after each evaluation so far.
    pub losses: Vec<f64>,
    /// This party's block of recent steps and of their changes of gradient, in turn and whitened.
    pub pairs: Vec<Vec<f64>>,
}

/// Why the optimiser stopped.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stop {
    Converged,
    MaxPasses,
    BelowFloor,
}

/// Minimises the oracle's function from `start`, in the variables that `whitening` gives.
pub(super) fn minimise(
    oracle: &mut dyn Oracle,
    whitening: &Whitening,
    criteria: Criteria,
    start: State,
) -> Result<(State, Stop)> {
    let Criteria { tolerance, far, rough, finest, loss_error, first_scale, floor, max_passes } = criteria;
    let (mut problem, mut losses) = (Problem { oracle, whitening, first_scale }, start.losses);
    let mut current = problem
        .evaluate(whitening.position(&start.weights), start.pairs, None, finest)?
        .ok_or_else(too_large)?;
    if let (None, Some(&loss)) = (loss_error, losses.last()) {
        current.loss = loss;
    }
    losses.push(current.loss);
    let stop_at = |position: &[f64], point: &Point, losses, stop| {
        (State { weights: whitening.weights(position), losses, pairs: point.pairs() }, stop)
    };
    let mut roughness = rough;
    let (first_decrease, mut done, mut step) = (current.direction().1, 0.0f64, 1.0);
    loop {
        let (direction, decrease) = current.direction();
        let advanced = |step: f64| {
            current.position.iter().zip(&direction).map(|(x, d)| x + step * d).collect::<Vec<_>>()
        };
        if !(-tolerance..f64::INFINITY).contains(&decrease) {
            return Err(Error::peer("another party sent inner products that no vectors have"));
        }
        if floor.is_some_and(|floor| current.loss < floor) && current.roughness == finest {
            return Ok(stop_at(&current.position, &current, losses, Stop::BelowFloor));
        }
        if decrease < tolerance && current.roughness == finest {
            // The last step needs no pass to check it.
            return Ok(stop_at(&advanced(1.0), &current, losses, Stop::Converged));
        }
        if losses.len() >= max_passes {
            return Ok(stop_at(&current.position, &current, losses, Stop::MaxPasses));
        }
        // The predicted decrease falls about geometrically, so its logarithm measures the progress.
        done = done.max((decrease / first_decrease).ln() / (tolerance / first_decrease).ln());
        problem.oracle.advance(done.max(losses.len() as f64 / max_passes as f64));

        if decrease <= far || step < 1.0 {
            roughness = finest;
        }
        let Some(mut candidate) = problem.step(&current, advanced(step), roughness)? else {
            step /= 4.0;
            losses.push(current.loss);
            continue;
        };
        let end_slope = candidate.slope_along_last_step() / step;
        // The loss has limited precision, and within its error the slopes decide (the approximate Wolfe
        // conditions of Hager and Zhang, SIAM Journal on Optimization 2005).
        let (rise, has_flattened) = (candidate.loss - current.loss, end_slope <= 0.8 * decrease);
        let is_better = loss_error.map_or(has_flattened, |error| {
            rise <= -1e-4 * step * decrease
                || rise <= current.roughness.max(roughness) * error && has_flattened
        });
        if is_better {
            if loss_error.is_none() {
                candidate.loss = (current.loss + step * (end_slope - decrease) / 2.0).max(0.0);
            }
            (current, step) = (candidate, 1.0);
        } else if current.roughness > roughness && losses.len() + 1 < max_passes {
            // The rough gradient may be what misled the step, so it is replaced.
            let mut again =
                problem.step(&current, current.position.clone(), roughness)?.ok_or_else(too_large)?;
            if loss_error.is_none() {
                again.loss = current.loss;
            }
            losses.push(current.loss);
            (current, step) = (again, 1.0);
        } else {
            // Shortens the step to where the slope would be zero if it rose in a straight line.
            step *= if end_slope > 0.0 { (decrease / (decrease + end_slope)).clamp(0.1, 0.7) } else { 0.5 };
        }
        losses.push(current.loss);
    }
}

fn too_large() -> Error {
    Error::cannot_fit("the predictions at the start of the fit are too large to compute")
}

struct Problem<'a> {
    oracle: &'a mut dyn Oracle,
    whitening: &'a Whitening,
    first_scale: f64,
}

impl Problem<'_> {
    fn step(&mut self, from: &Point, position: Vec<f64>, roughness: f64) -> Result<Option<Point>> {
        let mut pairs = from.pairs();
        pairs.drain(..pairs.len().saturating_sub(2 * (MEMORY - 1)));
        self.evaluate(position, pairs, Some(from), roughness)
    }

    /// Evaluates a position. The new basis has the given pairs, then the pair for the step from `from`, then
    /// the gradient. Returns `None` if the predictions are too large.
    fn evaluate(
        &mut self,
        position: Vec<f64>,
        mut basis: Vec<Vec<f64>>,
        from: Option<&Point>,
        roughness: f64,
    ) -> Result<Option<Point>> {
        let weights = self.whitening.weights(&position);
        let pass = self.oracle.evaluate(&weights, roughness)?;
        if !pass.loss.is_finite() {
            return Ok(None);
        }
        let gradient = self.whitening.gradient(pass.gradient);

        if let Some(from) = from {
            let old_gradient = from.basis.last().expect("a basis ends with the gradient");
            let difference = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a - b).collect();

            basis.extend([difference(&position, &from.position), difference(&gradient, old_gradient)]);
        }
        basis.push(gradient);
        let products = (0..basis.len())
            .flat_map(|i| (0..=i).map(move |j| (i, j)))
            .map(|(i, j)| dot(&basis[i], &basis[j]));
        let mut gram = self.oracle.total(products.chain([pass.loss]).collect())?;
        let loss = gram.pop().expect("the loss was sent last");
        Ok(Some(Point { position, loss, roughness, basis, gram, first_scale: self.first_scale }))
    }
}

/// A position, and what is known there.
struct Point {
    position: Vec<f64>,
    loss: f64,
    /// How far off each row's prediction may have been.
    roughness: f64,
    /// This party's block of `s₁, y₁, …, sₘ, yₘ, g`: the steps, their changes of gradient, and the gradient.
    basis: Vec<Vec<f64>>,
    /// The inner products of the whole vectors, as a lower triangle.
    gram: Vec<f64>,
    first_scale: f64,
}

impl Point {
    /// Computes this party's block of the quasi-Newton direction `d`, and the predicted decrease `−g·d`.
    fn direction(&self) -> (Vec<f64>, f64) {
        let gradient = self.basis.len() - 1;
        let along = |coefficients: &[f64], vector| -> f64 {
            coefficients
                .iter()
                .enumerate()
                .map(|(i, coefficient)| coefficient * self.product(i, vector))
                .sum()
        };
        // A pair that shows no upward curvature would spoil the direction.
        let curved = |&s: &usize| self.product(s, s + 1) > 1e-8 * self.product(s, s);
        let steps: Vec<_> = (0..gradient).step_by(2).filter(curved).collect();

        let mut coefficients = vec![0.0; self.basis.len()];
        coefficients[gradient] = -1.0;
        let mut alphas = Vec::new();
        for &s in steps.iter().rev() {
            let alpha = along(&coefficients, s) / self.product(s, s + 1);
            coefficients[s + 1] -= alpha;
            alphas.push(alpha);
        }
        let scale =
            steps.last().map_or(self.first_scale, |&s| self.product(s, s + 1) / self.product(s + 1, s + 1));
        for coefficient in &mut coefficients {
            *coefficient *= scale;
        }
        for (&s, alpha) in steps.iter().zip(alphas.iter().rev()) {
            coefficients[s] += alpha - along(&coefficients, s + 1) / self.product(s, s + 1);
        }

        let entry =
            |index: usize| self.basis.iter().zip(&coefficients).map(|(vector, c)| c * vector[index]).sum();
        ((0..self.position.len()).map(entry).collect(), -along(&coefficients, gradient))
    }

    fn pairs(&self) -> Vec<Vec<f64>> {
        self.basis[..self.basis.len() - 1].into()
    }

    fn slope_along_last_step(&self) -> f64 {
        self.product(self.basis.len() - 3, self.basis.len() - 1)
    }

    fn product(&self, i: usize, j: usize) -> f64 {
        let (row, column) = (i.max(j), i.min(j));
        self.gram[row * (row + 1) / 2 + column]
    }
}
