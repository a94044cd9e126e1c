//! The `bins` and `select` stages where several label parties weigh one feature party's columns together.
//!
//! The pooled table has each label party's common rows, so a person whom two of them have is in it twice.

use verfed_core::{Result, refuse};
use verfed_data::target::pick;
use verfed_protocols::context::Context;
use verfed_protocols::cross_product::CrossProduct;
use verfed_protocols::features::{self, FeatureAnalysis};
use verfed_protocols::labels::Labels;
use verfed_protocols::pooled;

use super::encode::{self, Encoded, MissingValues};
use super::plan::Plan;
use super::read::TrainingData;
use super::select::{self, Selected};
use crate::policy::sum_guard::SumGuard;

/// The totals that come before the counts: negatives, positives, and label parties without `share_iv`.
const FIRST_TOTALS: usize = 3;

/// Bins and selects. `common` has this party's common rows with each of its peers.
pub fn run<'a>(
    context: &mut Context,
    data: &'a TrainingData,
    common: &[Vec<usize>],
    plan: &Plan,
) -> Result<Selected<'a>> {
    let Some(labels) = &data.input.labels else { return at_feature_party(context, data, common, plan) };
    let labels = labels.release(&data.input.id_list(), &plan.secret).pick(&common[0]);
    at_label_party(context, data, &common[0], &labels, plan)
}

fn at_label_party<'a>(
    context: &mut Context,
    data: &'a TrainingData,
    common: &[usize],
    labels: &Labels,
    plan: &Plan,
) -> Result<Selected<'a>> {
    let is_counted = |row: usize| data.validation.marks.as_ref().is_none_or(|marks| !marks[row]);
    let places: Vec<_> = (0..common.len()).filter(|&place| is_counted(common[place])).collect();
    let (mut analysis, guard, shares_iv) = context.stage("bins", |context| {
        let class = |class| places.iter().filter(|&&place| labels.classes()[place] == class).count() as i64;
        let totals = pooled::total(context, vec![class(false), class(true), i64::from(!plan.shares_iv)])?;
        let classes = [0, 1].map(|class| totals[class].clamp(0, u32::MAX.into()) as usize);
        if classes.contains(&0) {
            refuse!("the label parties' common rows all have the same label; IV needs both");
        }
        let guard = SumGuard::of_pooled(plan.guard.clone(), plan.disclosures.clone(), classes);
        guard.check_counts(context)?;

        let counted: Vec<_> = common.iter().map(|&row| is_counted(row)).collect();
        let product = &mut CrossProduct::new(plan.agreement.model.cipher());
        let listed =
            features::pool_as_label_party(context, product, labels, Some(&counted), classes.iter().sum())?;
        let (link, settings) = (&mut context.link, &plan.agreement.bins);
        Ok((
            FeatureAnalysis::at_label_party(link, Vec::new(), listed, settings, labels.epsilon())?,
            guard,
            totals[2] == 0,
        ))
    })?;
    context.stage("select", |context| {
        if plan.shares_iv && !shares_iv {
            context.progress.warn("no IV is shared, since not every label party sets `share_iv`");
        }
        select::screen(context, &mut analysis, &Plan { shares_iv, ..plan.clone() }, &guard)?;
        let rows = pick(common, &places);
        let mut totals: Vec<_> = data
            .with_rules()
            .map(|(column, rules)| (&*column.name, encode::totals(column, rules, &rows)))
            .collect();
        features::pool_totals(context, &mut totals)?;
        let missing = totals
            .iter()
            .map(|(_, totals)| MissingValues { share: totals.missing_share(), fill: totals.mean() });
        Ok(Selected::without_features(vec![None; totals.len()], missing.collect(), analysis))
    })
}

fn at_feature_party<'a>(
    context: &mut Context,
    data: &'a TrainingData,
    common: &[Vec<usize>],
    plan: &Plan,
) -> Result<Selected<'a>> {
    let rows = common.concat();
    let Encoded { binned, unusable, missing, .. } = encode::run(context, data, &rows, plan)?;
    let (mut own, guard) = (
        binned.unwrap_or_default(),
        SumGuard::new(plan.guard.clone(), plan.disclosures.clone(), rows.len(), None),
    );
    plan.hide_names(&mut own);
    let mut analysis = context.stage("bins", |context| {
        pooled::relay(&mut context.link, vec![0; FIRST_TOTALS])?;
        guard.check_counts(context)?;
        let product = &mut CrossProduct::new(plan.agreement.model.cipher());
        features::pool_as_feature_party(
            context,
            product,
            &own,
            &Vec::from_iter(common.iter().map(Vec::len)),
        )?;
        FeatureAnalysis::at_feature_party(&mut context.link, own, plan.sharing.bins)
    })?;
    context.stage("select", |context| {
        select::screen(context, &mut analysis, plan, &guard)?;
        features::relay_totals(&mut context.link)?;
        Ok(Selected::without_features(unusable, missing, analysis))
    })
}
