//! The label party's models without its partners: the one that shows what they are worth, and the fallback.
//!
//! Each follows the job's recipe on all of that party's own columns, and on every labelled row that is not
//! held out, common or not. Nothing that a partner's columns caused, such as a drop for correlation, applies.

use rayon::prelude::*;
use verfed_core::Result;
use verfed_crypto::Secret;
use verfed_data::bins::{self, BinCounts, ColumnRules};
use verfed_data::encoding::{Encode, Feature};
use verfed_data::fallback::Fallback;
use verfed_data::model::{Linear, Part, Predictor};
use verfed_data::table::Column;
use verfed_data::target::Target;

use super::read::{Candidate, TrainingData};
use super::{encode, fit};
use crate::job::Agreement;

/// The label party's rows to train on, and their true labels.
pub(super) struct OwnRows<'a> {
    pub data: &'a TrainingData,
    pub agreement: &'a Agreement,
    pub rows: &'a [usize],
    pub target: Target,
    /// The source of samples.
    pub secret: Secret,
}

impl OwnRows<'_> {
    /// Fits the model that the joint one is compared with.
    pub fn alone(&self) -> Result<Predictor> {
        self.fit(&self.selected(), None)
    }

    /// Fits the model for the rows that a partner lacks. It scores people, so as a scorecard it keeps the
    /// rule on signs.
    pub fn fallback(&self, is_matched: &[bool]) -> Result<Fallback> {
        let ((column, schema), rules) = (Fallback::matched_column(is_matched), ColumnRules::default());
        let (matched, mut inputs) =
            (Candidate { column: &column, rules: &rules, schema: &schema }, self.selected());
        let feature = feature(self.agreement, &column, &rules, self.rows, &self.target);
        inputs.extend(feature.map(|(feature, _)| (feature, matched)));
        loop {
            let (predictor, before) = (self.fit(&inputs, Some(matched))?, inputs.len());
            if let Part::Linear(Linear { weights, scorecard: Some(_), .. }) = &predictor.part {
                let mut weights = weights.iter();
                inputs.retain(|(_, input)| weights.next() >= Some(&0.0) || input.rules.keep);
            }
            if inputs.len() == before {
                return Ok(Fallback { predictor });
            }
        }
    }

    /// Encodes the columns, and applies `min_iv` and `top` among them.
    fn selected(&self) -> Vec<(Feature, Candidate<'_>)> {
        let Self { data, agreement, rows, target, .. } = self;
        let with_iv = |place| {
            let input @ Candidate { column, rules, .. } = data.candidate(place);
            let (feature, iv) = feature(agreement, column, rules, rows, target)?;
            Some(((feature, input), if rules.keep { f64::INFINITY } else { iv }))
        };
        let mut ranked: Vec<_> = (0..data.candidates.len()).into_par_iter().filter_map(with_iv).collect();
        ranked.retain(|&(_, iv)| iv >= agreement.select.min_iv.unwrap_or(0.0));
        if let Some(top) = agreement.select.top {
            ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
            ranked.truncate(top.max(ranked.partition_point(|(_, iv)| iv.is_infinite())));
        }
        ranked.into_iter().map(|(input, _)| input).collect()
    }

    fn fit(&self, inputs: &[(Feature, Candidate)], extra: Option<Candidate>) -> Result<Predictor> {
        let (features, inputs): (Vec<_>, Vec<_>) = inputs.iter().cloned().unzip();
        let part = fit::alone(self.agreement, (&features, &inputs), self.rows, &self.target, &self.secret)?;
        let model = &self.agreement.model;
        Ok(self.data.predictor(features, (part, model.family(), model.units(&self.target)), self.rows, extra))
    }
}

/// Returns a column's feature and its information value, which is zero unless the job needs bins.
fn feature(
    agreement: &Agreement,
    column: &Column,
    rules: &ColumnRules,
    rows: &[usize],
    target: &Target,
) -> Option<(Feature, f64)> {
    let standard = encode::standard(column, rules, rows, agreement);
    if !agreement.needs_bins() || standard.as_ref().is_err_and(|why| !why.may_have_bins()) {
        return standard.ok().map(|feature| (feature, 0.0));
    }
    let limit = agreement.prepare.level_limit(rows.len());
    let (bins, merging) = bins::initial_bins(&column.values, rows, rules, &agreement.bins, limit);
    let [mut sizes, mut positives] = [(); 2].map(|()| vec![0; bins.count()]);
    for (bin, &label) in bins.assign(&column.values, rows).into_iter().zip(target.classes()) {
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
