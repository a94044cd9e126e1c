//! The sealed protocol: gradients and loss, with no row's score or residual seen by anyone.
//!
//! ```text
//! once, at w = 0   label → features   cross product   Xᵀ(1/2 − y), which never changes
//! each later pass  label ⇄ features   shares, totals  each party's bound on its parts; see `score_bound`
//!   each target    others → label     phase shares    their parts, less masks that the target knows
//!                  label ⇄ target     cross product   each encrypts its sines and cosines, and
//!                                                     multiplies the other's into its own columns
//! ```
//!
//! Since `sin ω(a+b) = sin ωa·cos ωb + cos ωa·sin ωb`, the series for the sigmoid is an inner
//! product of terms that one party knows with terms that the other knows. The series is periodic,
//! so any two shares of a score modulo the period serve as `a` and `b`: each feature party in turn
//! is the target, and the others split their parts between it and the label party. The label party
//! gets its own gradient, and the loss, with the first target.
//!
//! Under the flipped objective the residual is `σ(z) − σ(z + sε)`. Only the label party's terms
//! change, and the part in `1/2 − y` is needed at `w = 0` alone.
//!
//! For an interaction `u·v`, the label party sends `crossed weights` each pass, and both add their
//! weighted shares to their phases. Its gradient is one more product, of terms times `v` with terms times
//! `u`.

use std::f64::consts::{LN_2, TAU};

use verfed_core::{PartyId, Result};
use verfed_data::algebra::dot;
use verfed_data::objective::{Objective, offset, shift};
use verfed_net::Array;

use super::block::Block;
use super::lbfgs::Oracle;
use super::rarity::Rarity;
use super::score_bound::{self, BOUND_STEP, MAX_LIMIT, ScoreBound};
use super::settings::Settings;
use super::task::Task;
use super::terms::{Terms, columns_scale, terms_scale, terms_shape, unscaled};
use super::totals;
use crate::context::{Context, checkpointed};
use crate::cross_product::{Columns, CrossProduct, Factor, Operand, Shape, fixed};
use crate::interaction::CLIP;
use crate::journal::{Pass, SealedPass};
use crate::labels::{Holder, Labels};
use crate::series::{self, Series};
use crate::view::{Batch, SeriesSums};

const PHASE_SHARES: Array<u64> = Array::new("phase shares");
const CROSSED_WEIGHTS: Array<f64> = Array::new("crossed weights");

/// The bound on the scores past which a pass is over ten times the usual size.
const COSTLY_BOUND: f64 = 256.0;

/// One party's side of the sealed protocol.
pub(super) struct Sealed<'a> {
    context: &'a mut Context,
    task: Task<'a>,
    block: &'a Block<'a>,
    holder: Holder<&'a Labels>,
    rarity: Rarity,
    product: &'a mut CrossProduct,
    label: PartyId,
    partners: Vec<PartyId>,
    /// `Xᵀ(1/2 − y)` for this party's columns, once the first pass has found it.
    constant: Option<Vec<f64>>,
    bound: f64,
}

/// Estimates the bytes of one pass, for parts of the usual size.
pub(super) fn traffic(settings: &Settings, rows: usize, width: usize) -> Result<u64> {
    let (product, series) = (CrossProduct::new(settings.cipher), Series::new(24.0, series::FINEST));
    let scale = terms_scale(&series, Objective::Logistic, Rarity::ORDINARY, rows);
    let bytes =
        |columns: usize| product.traffic(&terms_shape(&series, Objective::Logistic, scale, rows, columns));
    Ok(bytes(width + 2)? + bytes(width)?)
}

impl<'a> Sealed<'a> {
    pub fn new(
        context: &'a mut Context,
        product: &'a mut CrossProduct,
        task: Task<'a>,
        block: &'a Block<'a>,
        holder: Holder<&'a Labels>,
        rarity: Rarity,
    ) -> Self {
        let (label, partners) =
            (context.link.roster().label_party(), context.link.roster().feature_parties());
        Self { context, task, block, holder, rarity, product, label, partners, constant: None, bound: 0.0 }
    }

    /// Gives each party the weights of its interactions, which the label party has as `own`.
    pub fn interaction_weights(&mut self, own: &[f64]) -> Result<Vec<f64>> {
        let (interactions, link) = (self.task.interactions, &mut self.context.link);
        let weights = match self.holder {
            Holder::Features if !interactions.is_empty() => {
                link.receive_array(self.label, CROSSED_WEIGHTS, interactions.len())?
            }
            _ => own.to_vec(),
        };
        for &partner in self.partners.iter().filter(|_| !own.is_empty()) {
            let theirs: Vec<_> = interactions
                .iter()
                .zip(own)
                .filter(|(interaction, _)| interaction.partner == partner)
                .map(|(_, &weight)| weight)
                .collect();
            if !theirs.is_empty() {
                link.send_array(partner, CROSSED_WEIGHTS, &theirs)?;
            }
        }
        if matches!(self.holder, Holder::Features) && weights.iter().any(|weight| weight.abs() > MAX_LIMIT) {
            return Err(link.violation(self.label, "a crossed weight past the limit"));
        }
        Ok(weights)
    }

    fn constant_at_label_party(&mut self, block: &Block, labels: &[bool]) -> Result<Vec<f64>> {
        let scale = columns_scale(self.rarity, block.rows());
        for &partner in &self.partners {
            let shape = constant_shape(scale, block.rows(), self.task.widths.of(partner));
            let columns = Columns::by_entry(|row, _| 1 - 2 * i64::from(labels[row]));
            self.product.encrypt_for(self.context, partner, Factor { shape, columns })?;
        }
        let residuals: Vec<_> = labels.iter().map(|&label| 0.5 - f64::from(label)).collect();
        let mut gradient = block.gradient(&residuals, &block.all_rows());
        for interaction in self.task.interactions {
            let columns =
                Columns::by_entry(|row, _| fixed(scale * 2.0 * residuals[row] * interaction.values[row]));
            let sums = self.product.multiply_with(
                self.context,
                interaction.partner,
                Factor { shape: interaction_shape(scale, block.rows()), columns },
            )?;
            gradient.push(unscaled(sums, scale)[0] / 2.0);
        }
        Ok(gradient)
    }

    fn constant_at_feature_party(&mut self, block: &Block) -> Result<Vec<f64>> {
        let scale = columns_scale(self.rarity, block.rows());
        let shape = constant_shape(scale, block.rows(), block.width());
        let columns = Columns::by_entry(|row, column| fixed(scale * block.column(column)[row]));
        let sums = self.product.multiply_with(self.context, self.label, Factor { shape, columns })?;
        for interaction in self.task.interactions {
            let columns = Columns::by_entry(|row, _| fixed(scale * interaction.values[row]));
            self.product.encrypt_for(
                self.context,
                self.label,
                Factor { shape: interaction_shape(scale, block.rows()), columns },
            )?;
        }
        let values: Vec<_> = sums.into_iter().map(|sum| sum as f64 / (2.0 * scale)).collect();
        self.context.observe(|view| {
            view.add_gradient(Batch { rows: block.all_rows(), values: values.clone() }, block.rows())
        });
        Ok(values)
    }

    /// Computes the series' share of the pass: `Xᵀ·Σ c·sin ωz`, and `−Σ (c/ω)·cos ωz` over the rows.
    fn series_at_label_party(
        &mut self,
        block: &Block,
        labels: &[bool],
        series: &Series,
        own: &[u64],
    ) -> Result<Pass> {
        let scale = terms_scale(series, block.objective, self.rarity, block.rows());
        let (mut gradient, columns) = (Vec::new(), block.columns());
        let mut interaction_slopes = vec![0.0; self.task.interactions.len()];
        for &target in &self.partners {
            let mut phases = own.to_vec();
            for &other in self.partners.iter().filter(|&&other| other != target) {
                add(&mut phases, self.context.link.receive_array(other, PHASE_SHARES, own.len())?);
            }
            let terms =
                Terms { series, phases: &phases, objective: block.objective, scale, labels: Some(labels) };
            let a = terms.encrypted(self.task.widths.of(target), None);
            if target == self.partners[0] {
                gradient = unscaled(
                    self.product.exchange(self.context, target, a, terms.plain(&columns, true))?,
                    scale,
                );
            } else {
                self.product.encrypt_for(self.context, target, a)?;
            }
            for (interaction, slope) in self
                .task
                .interactions
                .iter()
                .zip(&mut interaction_slopes)
                .filter(|(interaction, _)| interaction.partner == target)
            {
                let factor = [&interaction.values[..]];
                *slope = unscaled(
                    self.product.multiply_with(self.context, target, terms.plain(&factor, false))?,
                    scale,
                )[0];
            }
        }
        let cosines = gradient.pop().expect("the loss has a column") / series.fundamental();
        gradient.extend(interaction_slopes);
        Ok(Pass { gradient, loss: -cosines })
    }

    fn series_at_feature_party(&mut self, block: &Block, series: &Series, own: &[u64]) -> Result<Pass> {
        let scale = terms_scale(series, block.objective, self.rarity, block.rows());
        let (me, mut sums, columns) = (self.context.link.me(), Vec::new(), block.columns());
        for &target in &self.partners {
            let mut phases = own.to_vec();
            if target != me {
                add(&mut phases, self.context.masks.masks(target).map(u64::wrapping_neg));
                self.context.link.send_array(self.label, PHASE_SHARES, &phases)?;
                continue;
            }
            for &other in self.partners.iter().filter(|&&other| other != me) {
                add(&mut phases, self.context.masks.masks(other));
            }
            let terms = Terms { series, phases: &phases, objective: block.objective, scale, labels: None };
            sums = if me == self.partners[0] {
                let label_columns =
                    self.task.widths.of(self.label) + usize::from(self.task.settings.intercept) + 1;
                self.product.exchange(
                    self.context,
                    self.label,
                    terms.encrypted(label_columns, None),
                    terms.plain(&columns, false),
                )?
            } else {
                self.product.multiply_with(self.context, self.label, terms.plain(&columns, false))?
            };
            for interaction in self.task.interactions {
                self.product.encrypt_for(
                    self.context,
                    self.label,
                    terms.encrypted(1, Some(&interaction.values)),
                )?;
            }
        }
        Ok(Pass { gradient: unscaled(sums, scale), loss: 0.0 })
    }

    /// Agrees on this pass's bound on the scores. A share cannot be clipped, so all that the interactions may
    /// add counts towards it.
    fn agree_on_bound(&mut self, parts: &[f64], interaction_weights: &[f64]) -> Result<ScoreBound> {
        let unclipped = interaction_weights.iter().map(|weight| weight.abs() * CLIP * CLIP).sum();
        let tolerance = series::FINEST * self.rarity.factor();
        let bound =
            ScoreBound::agree(&mut self.context.link, self.task, parts, unclipped, self.bound, tolerance)?;
        self.bound = bound.own;
        if bound.total > COSTLY_BOUND {
            self.context.progress.warn(
                "some scores have very large parts, so each pass sends over ten times the usual bytes; \
                 taking the logarithm of columns with long tails avoids that",
            );
        }
        Ok(bound)
    }

    fn compute(&mut self, weights: &[f64], tolerance: f64) -> Result<Pass> {
        // The terms of the loss that are per label are all in the label party's share.
        let (block, labels) = (self.block, self.holder.labels().map_or(&[][..], Labels::classes));
        let loss_at_zero = labels.len() as f64 * LN_2;
        let Some(constant) = self.constant.clone() else {
            debug_assert!(weights.iter().all(|&weight| weight == 0.0));
            let gradient = match self.holder {
                Holder::Label(_) => self.constant_at_label_party(block, labels)?,
                Holder::Features => self.constant_at_feature_party(block)?,
            };
            self.constant = Some(gradient.clone());
            let gradient = gradient.into_iter().map(|sum| block.objective.signal() * sum).collect();
            return Ok(Pass { gradient, loss: loss_at_zero });
        };

        let parts = block.parts(weights, &block.all_rows());
        let ScoreBound { limit, total, .. } = self.agree_on_bound(&parts, &weights[block.width()..])?;
        let series = Series::new(total + score_bound::shift(self.task), tolerance);
        let interaction_weights = self.interaction_weights(&weights[block.width()..])?;
        let mut phases: Vec<_> = parts.iter().map(|part| series.phase(part.clamp(-limit, limit))).collect();
        for (interaction, weight) in self.task.interactions.iter().zip(interaction_weights) {
            add(&mut phases, interaction.weighted(weight * series.fundamental() / TAU, 64));
        }
        let mut pass = match self.holder {
            Holder::Label(_) => self.series_at_label_party(block, labels, &series, &phases)?,
            Holder::Features => self.series_at_feature_party(block, &series, &phases)?,
        };
        self.context.observe(|view| view.series_sums.push(SeriesSums::new(&series, weights, &pass.gradient)));
        if let Objective::FlippedLogistic(epsilon) = block.objective {
            pass.loss +=
                labels.iter().map(|&label| offset(epsilon, label) - shift(epsilon, label) / 2.0).sum::<f64>();
            return Ok(pass);
        }
        pass.loss += labels.len() as f64 * series.constant;
        for (slope, constant) in pass.gradient.iter_mut().zip(&constant) {
            *slope += constant;
        }
        // Beyond the clip, the series' share of the loss would go on rising by half the part.
        // One row may be all of that, so it is told as coarsely as a bound.
        let excess: f64 = parts.iter().map(|part| (part.abs() - limit).max(0.0)).sum();
        pass.loss +=
            loss_at_zero + dot(weights, &constant) + (excess / BOUND_STEP).round() * BOUND_STEP / 2.0;
        Ok(pass)
    }
}

impl Oracle for Sealed<'_> {
    fn evaluate(&mut self, weights: &[f64], tolerance: f64) -> Result<Pass> {
        (self.task.before_pass)(&mut self.context.progress)?;
        let SealedPass { pass, constant, bound } = checkpointed(self, |sealed| {
            let pass = sealed.compute(weights, tolerance)?;
            Ok(SealedPass { pass, constant: sealed.constant.clone(), bound: sealed.bound })
        })?;
        (self.constant, self.bound) = (constant, bound);
        Ok(self.block.penalised_mean(pass, weights, self.block.rows()))
    }

    fn total(&mut self, shares: Vec<f64>) -> Result<Vec<f64>> {
        totals::total(&mut self.context.link, shares)
    }

    fn advance(&self, share: f64) {
        self.context.progress.advance(share);
    }
}

impl AsMut<Context> for Sealed<'_> {
    fn as_mut(&mut self) -> &mut Context {
        self.context
    }
}

/// Adds shares to phases. It takes exactly one for each phase, so that both ends of a stream stay in step.
fn add(phases: &mut [u64], shares: impl IntoIterator<Item = u64>) {
    for (phase, share) in phases.iter_mut().zip(shares) {
        *phase = phase.wrapping_add(share);
    }
}

/// Returns the shape of `Xᵀ(1/2 − y)`. A z-scored column has norm `√rows`, and rounding adds at most a half
/// to each entry.
fn constant_shape(scale: f64, rows: usize, plain_columns: usize) -> Shape {
    let root = (rows as f64).sqrt();
    Shape {
        rows,
        encrypted: Operand { columns: 1, norm: root },
        plain: Operand { columns: plain_columns, norm: (scale + 1.0) * root },
    }
}

fn interaction_shape(scale: f64, rows: usize) -> Shape {
    let shape = constant_shape(scale, rows, 1);
    Shape { encrypted: shape.plain, ..shape }
}
