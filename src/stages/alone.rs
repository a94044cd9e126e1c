//! The label party's model without its partners, which shows what they are worth.
//!
//! It follows the job's recipe on all of that party's own columns, and on every labelled row that is not
//! held out, common or not. Nothing that a partner's columns caused, such as a drop for correlation, applies.

use rayon::prelude::*;
use verfed_core::Result;
use verfed_crypto::Secret;
use verfed_data::bins::{self, BinCounts, ColumnRules};
use verfed_data::encoding::{Encode, Feature};
use verfed_data::model::Predictor;
use verfed_data::table::Column;
use verfed_data::target::Target;

use super::read::TrainingData;
use super::{encode, fit};
use crate::job::Agreement;

/// Fits the label party's own model on `rows`. `target` has the true label of every row that takes part, and
/// `secret` is the source of samples.
pub(super) fn fit(
    data: &TrainingData,
    agreement: &Agreement,
    rows: &[usize],
    target: &Target,
    secret: &Secret,
) -> Result<Predictor> {
    let target = &target.pick(rows);
    let with_iv = |(column, rules): (&Column, &ColumnRules)| {
        let (feature, iv) = feature(agreement, column, rules, rows, target.classes())?;
        Some((feature, if rules.keep { f64::INFINITY } else { iv }))
    };
    let mut ranked: Vec<_> = data.candidates.par_iter().zip(&data.rules).filter_map(with_iv).collect();
    ranked.retain(|&(_, iv)| iv >= agreement.select.min_iv.unwrap_or(0.0));
    if let Some(top) = agreement.select.top {
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        ranked.truncate(top.max(ranked.partition_point(|(_, iv)| iv.is_infinite())));
    }
    let features: Vec<_> = ranked.into_iter().map(|(feature, _)| feature).collect();
    let part = fit::alone(data, agreement, &features, rows, target, secret)?;
    Ok(data.predictor(features, None, part, rows))
}

/// Returns a column's feature and its information value, which is zero unless the job needs bins.
fn feature(
    agreement: &Agreement,
    column: &Column,
    rules: &ColumnRules,
    rows: &[usize],
    labels: &[bool],
) -> Option<(Feature, f64)> {
    let standard = encode::standard(column, rules, rows, agreement);
    if !agreement.needs_bins() || standard.as_ref().is_err_and(|why| !why.may_have_bins()) {
        return standard.ok().map(|feature| (feature, 0.0));
    }
    let limit = agreement.prepare.level_limit(rows.len());
    let (bins, merging) = bins::initial_bins(&column.values, rows, rules, &agreement.bins, limit);
    let [mut sizes, mut positives] = [(); 2].map(|()| vec![0; bins.count()]);
    for (bin, &label) in bins.assign(&column.values, rows).into_iter().zip(labels) {
        sizes[usize::from(bin)] += 1;
        positives[usize::from(bin)] += i64::from(label);
    }
    let counts = BinCounts::new(&sizes, &positives, None);
    let targets = bins::merge(&counts, bins.ordinary(), merging, &agreement.bins, None);
    let (bins, counts) = (bins.merged(&targets)?, counts.merged(&targets));
    let feature = match agreement.prepare.encode {
        Encode::Standard => standard,
        Encode::Woe => {
            let (codes, woe) =
                (bins.assign(&column.values, rows), counts.woe_and_iv().into_iter().map(|(woe, _)| woe));
            Feature::from_woe(&column.name, bins, &codes, woe.collect())
        }
    };
    feature.ok().map(|feature| (feature, counts.information_value()))
}
