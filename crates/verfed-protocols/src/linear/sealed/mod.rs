//! The sealed protocol: each party's gradient, with no row's score or residual seen by anyone.
//!
//! ```text
//! label ⇄ features   shares, totals    each party's bound on its parts; see `score_bound`
//! label → features   crossed weights   the weights of the interactions that it has a factor of
//! others → label     score shares      their parts, less masks that the first partner adds to its own
//! label ⇄ first      `residuals`       shares of each row's residual; for other objectives than the logistic, `derivatives`
//! first → label      residual shares   for each other partner, its shares less masks that are that one's
//! label ⇄ features   `gradients`       each party's columns times the residuals
//! ```
//!
//! In the first pass from the label party's own model, that party knows the residuals, and only the last
//! step runs. No later pass computes the loss.

mod curvatures;
mod separation;
mod traffic;

pub(super) use traffic::traffic;
use verfed_core::{PartyId, Result};
use verfed_data::objective::Objective;
use verfed_data::target::Target;
use verfed_net::Array;

use super::block::Block;
use super::gradients::GradientSums;
use super::hazard::Cumulative;
use super::lbfgs::Oracle;
use super::rarity::Rarity;
use super::residuals::{ResidualPlan, residual_bits};
use super::score_bound::{self, ScoreBound};
use super::task::Task;
use super::totals;
use crate::context::{Context, checkpointed};
use crate::cross_product::CrossProduct;
use crate::derivatives::Derivatives;
use crate::exponential::{INPUT_BITS, Limits};
use crate::flags;
use crate::interaction::CLIP;
use crate::journal::{Pass, SealedPass};
use crate::labels::{Holder, Labels};
use crate::series::{SCORE_BITS, Series, fixed_score};
use crate::shares::{Pair, Shares, gather};
use crate::view::{Batch, SealedGradient};

const CROSSED_WEIGHTS: Array<f64> = Array::new("crossed weights");

const RESIDUAL_SHARES: Array<u64> = Array::new("residual shares");

/// The passes from one test for separation to the next, in a fit without a penalty.
const TEST_EVERY: usize = 4;

/// The limit on the average predicted mean, in the units of the fit. At the optimum that average is about 1.
const LARGEST_MEAN: f64 = 16.0;

/// An interaction's index, and the slope of the summed loss in its weight.
type Slope = (usize, f64);

/// One party's side of the sealed protocol.
pub(super) struct Sealed<'a> {
    pub context: &'a mut Context,
    /// The rows and columns that a pass goes over.
    pub block: &'a Block<'a>,
    /// Whether the weights of the next pass are the label party's own model.
    pub is_at_own_model: bool,
    task: Task<'a>,
    holder: Holder<&'a Labels>,
    rarity: Rarity,
    pub product: &'a mut CrossProduct,
    gradients: GradientSums,
    label: PartyId,
    partners: Vec<PartyId>,
    /// The bound that this party announced last.
    bound: f64,
    passes: usize,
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
        let roster = context.link.roster();
        Self {
            label: roster.label_party(),
            partners: roster.feature_parties(),
            gradients: match task.is_plain() {
                true => GradientSums::new(residual_bits(rarity), task.columns.nrows()),
                false => GradientSums::with_headroom(task.columns.nrows()),
            },
            is_at_own_model: false,
            bound: 0.0,
            passes: 0,
            context,
            task,
            block,
            holder,
            rarity,
            product,
        }
    }

    /// Gives each party the weights of its interactions, which the label party has as `own`.
    pub fn interaction_weights(&mut self, own: &[f64]) -> Result<Vec<f64>> {
        let (interactions, link) = (self.task.interactions, &mut self.context.link);
        if matches!(self.holder, Holder::Features) && !interactions.is_empty() {
            return link.receive_array(self.label, CROSSED_WEIGHTS, interactions.len());
        }
        for &partner in &self.partners {
            let theirs =
                interactions.iter().zip(own).filter(|(interaction, _)| interaction.partner == partner);
            let theirs: Vec<_> = theirs.map(|(_, &weight)| weight).collect();
            if !theirs.is_empty() {
                link.send_array(partner, CROSSED_WEIGHTS, &theirs)?;
            }
        }
        Ok(own.into())
    }

    fn labels(&self) -> Option<&'a [bool]> {
        self.holder.labels().map(|labels| &labels.classes()[..self.block.rows()])
    }

    fn target(&self) -> Option<&'a Target> {
        self.holder.labels().map(Labels::target)
    }

    /// Returns the first partner at the label party, and the label party at that partner.
    fn first_peer(&self) -> PartyId {
        if self.holder.labels().is_some() { self.partners[0] } else { self.label }
    }

    /// Runs the pass in which every score is the label party's part.
    fn pass_at_own_model(&mut self, weights: &[f64]) -> Result<Pass> {
        let (block, rows) = (self.block, self.block.rows());
        let Holder::Label(labels) = self.holder else {
            let gradient =
                self.gradient_with(self.label, &Shares::zeros(rows, 64), Some(block.columns()), false)?.0;
            let values = gradient.iter().map(|sum| sum / block.objective.signal()).collect();
            self.context.observe(|view| view.add_gradient(Batch { rows: block.all_rows(), values }, rows));
            return Ok(Pass { gradient, loss: 0.0 });
        };
        let (Pass { mut gradient, loss }, residuals) = block.pass_alone(weights, labels.target());
        let shares = self.gradients.known(&residuals);
        for partner in self.partners.clone() {
            for (index, slope) in self.gradient_with(partner, &shares, None, false)?.1 {
                gradient[block.width() + index] = slope;
            }
        }
        Ok(Pass { gradient, loss })
    }

    /// Runs any other pass. Also returns the series, if that alone gave every residual.
    fn pass(&mut self, weights: &[f64], tolerance: f64) -> Result<(Pass, Option<Series>)> {
        let (block, bits) = (self.block, self.gradients.residual_bits());
        let (bound, scores) = self.score_shares(weights, self.bound)?;
        let plan = block
            .objective
            .is_logistic()
            .then(|| ResidualPlan::new(block.objective, self.rarity, bound.total, tolerance));
        let cumulative = block.cumulative(weights, self.target());
        self.bound = bound.own;
        let residuals = scores.map(|scores| {
            self.of_rows(&scores, (bound, cumulative.as_ref()), plan.as_ref(), Derivatives::gradients, bits)
        });
        let Some(residuals) = self.reshare(residuals.transpose()?)? else {
            return Ok((Pass { gradient: vec![0.0; block.dimension()], loss: f64::INFINITY }, None));
        };
        let gradient = match self.holder {
            Holder::Label(_) => self.label_partys_gradient(&residuals, cumulative.as_ref())?,
            Holder::Features => {
                self.gradient_with(
                    self.label,
                    &residuals[0],
                    Some(block.columns()),
                    self.context.link.me() == self.partners[0],
                )?
                .0
            }
        };
        Ok((Pass { gradient, loss: 0.0 }, plan.and_then(|plan| plan.series().cloned())))
    }

    /// Computes shares of a number for each row, with the first partner: by the `plan` of a logistic
    /// objective, or else by `function`.
    fn of_rows<'d>(
        &mut self,
        scores: &Shares,
        (bound, cumulative): (ScoreBound, Option<&'d Cumulative>),
        plan: Option<&ResidualPlan>,
        function: impl Fn(Derivatives<'d>, &mut Pair, &mut CrossProduct, &Shares, u32) -> Result<Option<Shares>>,
        bits: u32,
    ) -> Result<Option<Shares>>
    where
        'a: 'd,
    {
        let derivatives =
            self.derivatives(bound, cumulative.map(|cumulative| &cumulative.target).or(self.target()));
        let (labels, peer) = (plan.and_then(|_| self.labels()), self.first_peer());
        let pair = &mut Pair::new(self.context, peer);
        let Some(plan) = plan else {
            let scores = pair.truncate(scores, SCORE_BITS - INPUT_BITS)?;
            return function(derivatives, pair, self.product, &scores, bits);
        };
        let values = plan.shares(pair, self.product, scores, labels)?;
        derivatives.weighted(pair, &values, [plan.bits(), bits]).map(Some)
    }

    fn derivatives<'d>(&self, bound: ScoreBound, target: Option<&'d Target>) -> Derivatives<'d> {
        let limits = Limits { bound: bound.total, sum: LARGEST_MEAN * self.block.rows() as f64 };
        Derivatives { objective: self.block.objective, units: self.task.units, target, limits }
    }

    /// Reshares values that the label party shares with the first partner, so that it shares them with every
    /// partner. Those two pass `Some`, with `None` inside if the values were past the limits. The label party
    /// gets one set of shares for each partner, in their order.
    fn reshare(&mut self, own: Option<Option<Shares>>) -> Result<Option<Vec<Shares>>> {
        let (Context { link, masks, .. }, first, others) =
            (&mut *self.context, self.partners[0], &self.partners[1..]);
        if self.block.objective.power().is_some()
            && !others.is_empty()
            && flags::any(link, matches!(own, Some(None)))?
        {
            return Ok(None);
        }
        let Some(own) =
            own.unwrap_or_else(|| Some(Shares::zeros(self.block.rows(), 64).plus(masks.masks(first))))
        else {
            return Ok(None);
        };
        let mut all = vec![own];
        for &other in others {
            if link.me() == first {
                link.send_array(
                    self.label,
                    RESIDUAL_SHARES,
                    all[0].clone().plus(masks.masks(other).map(u64::wrapping_neg)).words(),
                )?;
            } else if link.me() == self.label {
                all.push(all[0].clone().plus(link.receive_array(first, RESIDUAL_SHARES, all[0].len())?));
            }
        }
        Ok(Some(all))
    }

    /// Computes the label party's gradient with the first partner, and lets every partner compute its own.
    fn label_partys_gradient(
        &mut self,
        shares: &[Shares],
        cumulative: Option<&Cumulative>,
    ) -> Result<Vec<f64>> {
        let (block, partners) = (self.block, self.partners.clone());
        let (mut gradient, mut slopes) =
            self.gradient_with(partners[0], &shares[0], Some(block.columns_with(cumulative)), true)?;
        for (&other, shares) in partners.iter().zip(shares).skip(1) {
            slopes.extend(self.gradient_with(other, shares, None, false)?.1);
        }
        block.add_slopes(&mut gradient, cumulative);
        slopes.sort_by_key(|slope| slope.0);
        gradient.extend(slopes.into_iter().map(|slope| slope.1));
        Ok(gradient)
    }

    /// Runs the products over residuals that are shared with `peer`. Returns the gradient of this party's
    /// `columns`, and at the label party the slopes of the pair's interactions. A partner sets `for_both` if
    /// the label party's gradient is computed too.
    fn gradient_with(
        &mut self,
        peer: PartyId,
        residuals: &Shares,
        columns: Option<Vec<&[f64]>>,
        for_both: bool,
    ) -> Result<(Vec<f64>, Vec<Slope>)> {
        let (task, is_label) = (self.task, peer != self.label);
        let columns = columns.unwrap_or_default();
        let peer_columns = match (is_label, for_both) {
            (true, _) => task.widths.of(peer),
            (false, true) => task.widths.of(peer) + task.baseline_width(),
            (false, false) => 0,
        };
        let (pair, mut slopes) = (&mut Pair::new(self.context, peer), Vec::new());
        let gradient = self.gradients.of_columns(pair, self.product, residuals, &columns, peer_columns)?;
        for (index, interaction) in task.interactions.iter().enumerate() {
            if !is_label || interaction.partner == peer {
                let slope =
                    self.gradients.of_interaction(pair, self.product, residuals, &interaction.values)?;
                slopes.extend(slope.map(|slope| (index, slope)));
            }
        }
        Ok((gradient, slopes))
    }

    /// Agrees on a bound, and leaves shares of every score with the label party and the first partner. `last`
    /// is this party's bound in the pass before.
    fn score_shares(&mut self, weights: &[f64], last: f64) -> Result<(ScoreBound, Option<Shares>)> {
        let (parts, crossed) = (self.block.all_parts(weights), &weights[self.block.width()..]);
        let of_interactions: f64 = crossed.iter().map(|weight| weight.abs() * CLIP * CLIP).sum();
        let bound = match self.block.objective {
            // Linear regression needs no bound: its residuals are linear in the parts, whatever their size.
            Objective::Linear => ScoreBound::default(),
            _ => ScoreBound::agree(
                &mut self.context.link,
                score_bound::largest(&parts) + of_interactions,
                last,
            )?,
        };
        let mut scores = Shares::new(parts.into_iter().map(fixed_score).collect(), 64);
        for (interaction, weight) in self.task.interactions.iter().zip(self.interaction_weights(crossed)?) {
            scores = scores.plus(interaction.weighted(weight, SCORE_BITS as i32));
        }

        Ok((bound, gather(self.context, scores, self.partners[0], &self.partners[1..])?))
    }
}

impl Oracle for Sealed<'_> {
    fn evaluate(&mut self, weights: &[f64], tolerance: f64) -> Result<Pass> {
        let (rows, is_at_own_model) = (self.block.rows(), std::mem::take(&mut self.is_at_own_model));
        (self.task.before_pass)(&mut self.context.progress, rows)?;
        self.passes += 1;
        if self.passes.is_multiple_of(TEST_EVERY) && rows == self.task.columns.nrows() {
            self.check_separation(weights)?;
        }
        let SealedPass { pass, bound } = checkpointed(self, |sealed| {
            let (pass, series) = if is_at_own_model {
                (sealed.pass_at_own_model(weights)?, None)
            } else {
                sealed.pass(weights, tolerance)?
            };
            sealed.context.observe(|view| {
                view.sealed.push(SealedGradient::new(series.as_ref(), rows, weights, &pass.gradient))
            });
            Ok(SealedPass { pass, bound: sealed.bound })
        })?;
        self.bound = bound;
        // The loss is known only at the label party's own model. Elsewhere, sending the penalty alone would
        // disclose the norm of this party's weights.
        let pass = self.block.penalised_mean(pass, weights, rows);
        Ok(Pass { loss: if is_at_own_model || pass.loss.is_infinite() { pass.loss } else { 0.0 }, ..pass })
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
