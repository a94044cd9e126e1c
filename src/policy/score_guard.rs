//! Applies the rule on scores, at a feature party: before training, after a fit, and before a saved model
//! scores.

use rand::RngExt;
use verfed_core::{Result, Role};
use verfed_crypto::Prg;
use verfed_data::model::{PartsTest, Predictor};
use verfed_data::table::Column;
use verfed_protocols::context::Context;
use verfed_protocols::disclosure::Learner;
use verfed_protocols::scoring::{self, Batch};

use super::guard::{Exposure, Guard};
use super::score_rules::{self, MAX_ROWS};
use crate::job::Sharing;

/// A guard that stops a feature party whose part of a score spells out one of its columns, or its leaves.
#[derive(Clone, Copy)]
pub struct ScoreGuard<'a> {
    pub guard: &'a Guard,
    pub sharing: Sharing,
    /// Whether the party is a node. Its partner alone names the other parties, so it counts on none to hide
    /// its part.
    pub is_node: bool,
}

impl ScoreGuard<'_> {
    /// Refuses a sole partner's single column, which is its part of every score whatever the fit gives.
    /// `usable` names the columns that the model could have.
    pub fn check_single_column(
        self,
        context: &mut Context,
        usable: impl Iterator<Item = String>,
    ) -> Result<()> {
        if !self.is_sole_partner(context) {
            return Ok(());
        }
        match &usable.take(2).collect::<Vec<_>>()[..] {
            [only] => self.check(context, Some(only), 1),
            _ => Ok(()),
        }
    }

    /// Tests a new model on its training rows, before any is scored. A feature party's model keeps the
    /// result.
    pub fn check_fitted(self, context: &mut Context, training: Batch) -> Result<Option<PartsTest>> {
        if training.predictor.part.linear_models().is_empty() {
            return self.check_forest(context, training.predictor).map(|()| None);
        }
        if context.role() == Role::Label {
            return scoring::others_spread(&mut context.link, &[]).map(|_| None);
        }
        let step = training.predictor.score_step(self.sharing.score_step);
        let batch = Batch { rows: &training.rows[..training.rows.len().min(MAX_ROWS)], ..training };
        let (rounding, parts) = rounded_parts(batch, step);
        let spread = scoring::others_spread(&mut context.link, &parts.concat())?;
        let spelt_out = test(batch, &parts, rounding, if self.is_node { 0.0 } else { spread });
        self.check(context, spelt_out.as_deref(), batch.predictor.features.len())?;
        Ok(Some(PartsTest { step, spelt_out }))
    }

    /// Checks a saved model. Training's result stands, unless the model has none or `score_step` has changed
    /// in the direction that could reverse it. A sole partner then tests the first of its `rows` rows.
    pub fn check_saved(
        self,
        context: &mut Context,
        predictor: &Predictor,
        columns: &[Column],
        rows: usize,
    ) -> Result<()> {
        let ([linear, ..], Role::Features) = (predictor.part.linear_models(), context.role()) else {
            return self.check_forest(context, predictor);
        };
        let step = predictor.score_step(self.sharing.score_step);
        let is_valid = |test: &&PartsTest| {
            let is_outdated = if test.spelt_out.is_some() { step > test.step } else { step < test.step };
            !is_outdated || linear.scorecard.is_some() || !self.is_sole_partner(context)
        };
        let spelt_out = match linear.parts_test.as_ref().filter(is_valid) {
            Some(test) => test.spelt_out.clone(),
            None if self.is_sole_partner(context) => {
                let (columns, rows) = (&Vec::from_iter(columns), &Vec::from_iter(0..rows.min(MAX_ROWS)));
                let batch = Batch { predictor, columns, rows };
                let (rounding, parts) = rounded_parts(batch, step);
                test(batch, &parts, rounding, 0.0)
            }
            None => None,
        };
        self.check(context, spelt_out.as_deref(), predictor.features.len())
    }

    /// Refuses to score with sealed trees that are so few, or use so little, that a total names their leaves.
    fn check_forest(self, context: &mut Context, predictor: &Predictor) -> Result<()> {
        let forest = predictor.part.sealed_forest().filter(|_| context.role() == Role::Features);
        let Some(forest) = forest else { return Ok(()) };
        let mut used = forest.trees.iter().flat_map(|tree| &tree.splits).map(|split| split.feature);
        let Some(first) = used.next() else { return Ok(()) };
        let is_sole = self.is_sole_partner(context);
        if is_sole && used.all(|feature| feature == first) {
            return self.check(context, Some(&predictor.features[first].name), 1);
        }
        let learner = Learner::LabelParty.name(context.link.roster());
        let exposure = score_rules::few_splits(learner, &forest.trees, is_sole);
        self.report(context, exposure)
    }

    /// Refuses, at a feature party, a sealed forest of so few joint trees that a total names their leaves.
    pub fn check_trees(self, context: &mut Context, trees: usize) -> Result<()> {
        let exposure = score_rules::short_forest(Learner::LabelParty.name(context.link.roster()), trees);
        self.report(context, exposure)
    }

    fn is_sole_partner(self, context: &Context) -> bool {
        self.is_node || context.link.roster().feature_parties() == [context.link.me()]
    }

    /// Applies the guard, unless the label party gets no score.
    fn report(self, context: &mut Context, exposure: Option<Exposure>) -> Result<()> {
        let is_shown = context.role() == Role::Features && !self.sharing.bands_only;
        self.guard.check(&mut context.progress, exposure.filter(|_| is_shown))
    }

    fn check(self, context: &mut Context, spelt_out: Option<&str>, features: usize) -> Result<()> {
        let learner = Learner::LabelParty.name(context.link.roster());
        let exposure = spelt_out.map(|column| score_rules::exposure(learner, column, features == 1));
        self.report(context, exposure)
    }
}

/// Returns the step that a party's parts are multiples of, and the parts under each linear model.
fn rounded_parts(batch: Batch, step: f64) -> (f64, Vec<Vec<f64>>) {
    let (steps, parts): (Vec<_>, _) = batch
        .predictor
        .part
        .linear_models()
        .iter()
        .map(|linear| scoring::rounded_parts(linear, batch, step))
        .unzip();
    (steps[0], parts)
}

/// Finds the column that these parts spell out, if any. They are multiples of `step`. The other partners'
/// parts have this `spread`, and uniform noise stands in for them.
fn test(batch: Batch, parts: &[Vec<f64>], step: f64, spread: f64) -> Option<String> {
    let features = &batch.predictor.features;
    if let ([only], 0.0) = (&features[..], spread) {
        return Some(only.name.clone());
    }
    let mut rng = Prg::from_seed(&[0; 32]);
    let mut blurred =
        |part: &f64| ((part + 2.0 * spread * rng.random_range(-1.0..1.0)) / step).round() as i64;
    let parts: Vec<Vec<_>> = parts.iter().map(|parts| parts.iter().map(&mut blurred).collect()).collect();
    let by_one =
        parts.iter().find_map(|parts| score_rules::spelt_out(features, batch.columns, batch.rows, parts));
    by_one.or_else(|| score_rules::spelt_out_together(features, batch.columns, batch.rows, &parts))
}
