//! L-BFGS over vectors that are cut into one block a party.
//!
//! The two-loop recursion needs only inner products, so it runs on their totals and gives the
//! direction as coefficients, which each party applies to its own block (the vector-free L-BFGS of
//! Chen, Wang and Zhou, NIPS 2014). One exchange a pass carries those products and the loss.

use std::f64::consts::LN_2;

use super::block::{Block, Whitening};
use super::series::FINEST;
use super::{Fit, Protocol, Rarity, dot, identification, totals};
use crate::error::{Error, Result};

/// Pairs of a step and its change of gradient that are remembered. Passes cost far more than these.
const MEMORY: usize = 30;
/// Training ends when a full step promises less than half of this in mean loss.
const TOLERANCE: f64 = 1e-7;
/// While a step promises more than this, a pass may be `ROUGH`, and sends fewer terms.
const FAR: f64 = 1e-3;
/// Any rougher, and false curvature costs more passes on real tables than it saves terms.
const ROUGH: f64 = 1e-2;

/// A position, and what is known there.
struct Point {
    position: Vec<f64>,
    loss: f64,
    /// How far off each row's probability may have been.
    roughness: f64,
    /// This party's block of `s₁, y₁, …, sₘ, yₘ, g`: the steps, their changes of gradient, and the gradient.
    basis: Vec<Vec<f64>>,
    /// The inner products of the whole vectors, as a lower triangle.
    gram: Vec<f64>,
}

/// The tolerances above are for ordinary rates, and shrink with the `rarity` of the rarer class.
pub(super) fn minimise(
    protocol: &mut dyn Protocol,
    block: &Block,
    rarity: Rarity,
    max_passes: usize,
) -> Result<Fit> {
    // Flipped labels flatten the loss, and its errors with it.
    let (information, signal) = (block.likelihood.information(), block.likelihood.signal());
    let [tolerance, far] = [TOLERANCE, FAR].map(|loss| loss * information * rarity.factor());
    let [finest, rough] = [FINEST, ROUGH].map(|roughness| roughness * rarity.factor());
    // With one row on the wrong side, the summed loss is above ln 2. The series adds its own error.
    let separated = (LN_2 / block.rows() as f64).max(if protocol.is_exact() { 0.0 } else { 2.0 * finest });
    let needs_overlap = !block.is_penalised() && protocol.context().is_some();
    let whitening = block.whitening();
    let mut problem = Problem { protocol, block, whitening: &whitening };
    let mut current = problem.evaluate(vec![0.0; block.dimension()], None, finest)?;
    let mut losses = vec![current.loss];
    let first_gradient = whitening.plain_gradient(&current.basis[0]);
    let fit = |position: &[f64], losses, converged| Fit {
        first_gradient,
        ..block.fit(whitening.weights(position), losses, Some(converged))
    };
    let mut roughness = if problem.protocol.is_exact() { finest } else { rough };
    let (first_promise, mut done, mut step) = (current.direction().1, 0.0f64, 1.0);
    loop {
        let (direction, promise) = current.direction();
        let advanced = |step: f64| {
            current.position.iter().zip(&direction).map(|(x, d)| x + step * d).collect::<Vec<_>>()
        };
        if !(-tolerance..f64::INFINITY).contains(&promise) {
            return Err(Error::peer("another party sent inner products that no vectors have"));
        }
        if needs_overlap && current.loss < separated && current.roughness == finest {
            return Err(identification::unidentified("the columns separate the labels"));
        }
        if promise < tolerance && current.roughness == finest {
            // The last step needs no pass to check it.
            return Ok(fit(&advanced(1.0), losses, true));
        }
        if losses.len() >= max_passes {
            return Ok(fit(&current.position, losses, false));
        }
        // The promise falls about geometrically, so its logarithm measures the way to go.
        done = done.max((promise / first_promise).ln() / (tolerance / first_promise).ln());
        if let Some(context) = problem.protocol.context() {
            context.progress.advance(done.max(losses.len() as f64 / max_passes as f64));
        }

        if promise <= far || step < 1.0 {
            roughness = finest;
        }
        let trial = problem.evaluate(advanced(step), Some(&current), roughness)?;
        // A loss is only this exact, so below it the slopes decide (the approximate Wolfe conditions
        // of Hager and Zhang, SIAM Journal on Optimization 2005).
        let noise = current.roughness.max(roughness) * signal;
        let (rise, end_slope) = (trial.loss - current.loss, trial.slope_along_last_step() / step);
        if rise <= -1e-4 * step * promise || rise <= noise && end_slope <= 0.8 * promise {
            (current, step) = (trial, 1.0);
        } else if current.roughness > roughness && losses.len() + 1 < max_passes {
            // The rough gradient may be what misled the step, so it is replaced.
            let again = problem.evaluate(current.position.clone(), Some(&current), roughness)?;
            losses.push(current.loss);
            (current, step) = (again, 1.0);
        } else {
            // Where the slope would be zero if it rose in a straight line.
            step *= if end_slope > 0.0 { (promise / (promise + end_slope)).clamp(0.1, 0.7) } else { 0.5 };
        }
        losses.push(current.loss);
    }
}

struct Problem<'a> {
    protocol: &'a mut dyn Protocol,
    block: &'a Block<'a>,
    whitening: &'a Whitening,
}

impl Problem<'_> {
    fn evaluate(&mut self, position: Vec<f64>, from: Option<&Point>, roughness: f64) -> Result<Point> {
        let weights = self.whitening.weights(&position);
        let pass = self.block.objective(
            self.protocol.pass(self.block, &weights, roughness)?,
            &weights,
            self.block.rows(),
        );
        let gradient = self.whitening.gradient(pass.gradient);

        let mut basis = Vec::new();
        if let Some((from, (old_gradient, pairs))) =
            from.and_then(|from| Some((from, from.basis.split_last()?)))
        {
            let difference = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a - b).collect();
            basis.extend_from_slice(&pairs[pairs.len().saturating_sub(2 * (MEMORY - 1))..]);
            basis.extend([difference(&position, &from.position), difference(&gradient, old_gradient)]);
        }
        basis.push(gradient);
        let products = (0..basis.len())
            .flat_map(|i| (0..=i).map(move |j| (i, j)))
            .map(|(i, j)| dot(&basis[i], &basis[j]));
        let mut gram = products.chain([pass.loss]).collect();
        if let Some(context) = self.protocol.context() {
            gram = totals::total(&mut context.link, gram)?;
        }
        let loss = gram.pop().expect("the loss was sent last");
        Ok(Point { position, loss, roughness, basis, gram })
    }
}

impl Point {
    /// This party's block of the quasi-Newton direction `d`, and the promised decrease `−g·d`.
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
        let scale = steps.last().map_or(1.0, |&s| self.product(s, s + 1) / self.product(s + 1, s + 1));
        coefficients.iter_mut().for_each(|coefficient| *coefficient *= scale);
        for (&s, alpha) in steps.iter().zip(alphas.iter().rev()) {
            coefficients[s] += alpha - along(&coefficients, s + 1) / self.product(s, s + 1);
        }

        let entry =
            |index: usize| self.basis.iter().zip(&coefficients).map(|(vector, c)| c * vector[index]).sum();
        ((0..self.position.len()).map(entry).collect(), -along(&coefficients, gradient))
    }

    fn slope_along_last_step(&self) -> f64 {
        self.product(self.basis.len() - 3, self.basis.len() - 1)
    }

    fn product(&self, i: usize, j: usize) -> f64 {
        let (row, column) = (i.max(j), i.min(j));
        self.gram[row * (row + 1) / 2 + column]
    }
}
