//! The `bins` and `select` stages: counting the labels in every party's bins, and choosing the features.

use verfed_core::format::quoted_list;
use verfed_core::{Error, Result, Role};
use verfed_data::encoding::{self, Encode, Feature, Unusable};
use verfed_data::table::Column;
use verfed_net::Link;
use verfed_protocols::context::Context;
use verfed_protocols::cross_product::CrossProduct;
use verfed_protocols::features::{self, BinnedColumn, Correlations, FeatureAnalysis, SelectSettings};
use verfed_protocols::flags;
use verfed_protocols::labels::Holder;
use verfed_protocols::widths::Widths;

use super::encode::{Encoded, MissingValues, Usable};
use super::plan::{Plan, Purpose};
use super::split::Split;
use crate::policy::sum_guard::SumGuard;

/// The information value above which a column is more often a leak of the outcome than a good predictor.
const SUSPICIOUS_IV: f64 = 0.5;

/// This party's features, and what selection found on the way to them.
pub struct Selected<'a> {
    pub features: Vec<Feature>,
    /// The values of each feature.
    pub columns: Vec<&'a Column>,
    /// The reason why each candidate column is of no use, if there is one.
    pub unusable: Vec<Option<Unusable>>,
    /// The missing values of each candidate column.
    pub missing: Vec<MissingValues>,
    /// The bins and statistics of the usable columns, if the job needs them.
    pub analysis: Option<FeatureAnalysis>,
    /// Every party's correlations, at the label party if selection needs them.
    pub correlations: Option<Correlations>,
}

/// Chooses the features. Unless the columns were binned, every usable one is kept.
pub fn run<'a>(
    context: &mut Context,
    encoded: Encoded<'a>,
    split: &Split,
    plan: &Plan,
) -> Result<Selected<'a>> {
    let Encoded { usable, binned, unusable, missing } = encoded;
    let Some(binned) = binned else {
        let (features, columns) =
            usable.into_iter().filter_map(|usable| Some((usable.standard?, usable.column))).unzip();
        return Ok(Selected { features, columns, unusable, missing, analysis: None, correlations: None });
    };
    let (product, guard) = (&mut CrossProduct::new(plan.agreement.model.cipher()), split.sum_guard(plan));
    let mut analysis = context.stage("bins", |context| {
        guard.check_counts(context)?;
        count_labels(context, product, binned, split, plan)
    })?;

    context.stage("select", |context| {
        screen(context, &mut analysis, plan, &guard)?;
        let mut correlations = None;
        if plan.agreement.select.needs_correlations() {
            let (features, columns) = remaining(&context.link, &usable, &analysis)?;
            let matrix = encoding::matrix(&features, &columns, &split.train);
            let widths = Widths::exchange(&mut context.link, matrix.ncols())?;
            guard.check_correlations(context, &widths, &matrix)?;
            let spans = features.iter().map(|feature| feature.columns().len() as u32).collect();
            correlations =
                features::correlations(context, product, &widths, &matrix, spans, &analysis.statistics)?;
            if let Some(correlations) = &correlations {
                drop_correlated(&mut analysis, correlations, &plan.agreement.select);
            }
            analysis.announce(&mut context.link)?;
        }
        let (mut features, mut columns) = Default::default();
        if plan.purpose != Purpose::Features {
            (features, columns) = remaining(&context.link, &usable, &analysis)?;
            require_a_partner(context, &features, plan, "selection")?;
        }
        Ok(Selected { features, columns, unusable, missing, analysis: Some(analysis), correlations })
    })
}

impl Selected<'_> {
    /// Collects the findings of a selection from which no model follows.
    pub(super) fn without_features(
        unusable: Vec<Option<Unusable>>,
        missing: Vec<MissingValues>,
        analysis: FeatureAnalysis,
    ) -> Self {
        Self {
            features: Vec::new(),
            columns: Vec::new(),
            unusable,
            missing,
            analysis: Some(analysis),
            correlations: None,
        }
    }

    /// Returns the name of each encoded column's feature.
    pub fn column_features(&self) -> Vec<&str> {
        self.features
            .iter()
            .flat_map(|feature| vec![feature.name.as_str(); feature.columns().len()])
            .collect()
    }

    /// Drops every party's WOE columns whose weight is negative, and says whether there was one.
    pub fn drop_wrong_signs(&mut self, context: &mut Context, weights: &[f64], plan: &Plan) -> Result<bool> {
        let Self { features, columns, analysis: Some(analysis), .. } = self else { return Ok(false) };
        if !analysis.drop_wrong_signs(&mut context.link, weights)? {
            return Ok(false);
        }
        let is_left = |name: &String| {
            analysis.own.iter().any(|column| column.name == *name && column.dropped.is_none())
        };
        let dropped = quoted_list(features.iter().map(|feature| &feature.name).filter(|name| !is_left(name)));
        if !dropped.is_empty() {
            context.progress.warn(format!(
                "the coefficient of {dropped} has the wrong sign, so the model is fitted again without it"
            ));
        }
        features.retain(|feature| is_left(&feature.name));
        columns.retain(|column| is_left(&column.name));
        require_a_partner(context, features, plan, "the rule on the sign of a coefficient").map(|()| true)
    }
}

fn count_labels(
    context: &mut Context,
    product: &mut CrossProduct,
    mut own: Vec<BinnedColumn>,
    split: &Split,
    plan: &Plan,
) -> Result<FeatureAnalysis> {
    match &split.holder {
        Holder::Label(labels) => {
            let listed = features::count_as_label_party(context, product, &own, labels, None)?;
            FeatureAnalysis::at_label_party(
                &mut context.link,
                own,
                listed,
                &plan.agreement.bins,
                labels.epsilon(),
            )
        }
        Holder::Features => {
            plan.hide_names(&mut own);
            features::count_as_feature_party(context, product, &own, split.train.len())?;
            FeatureAnalysis::at_feature_party(&mut context.link, own, plan.sharing.bins)
        }
    }
}

/// Drops the columns that IV alone rules out, and only then sends any WOE values.
pub(super) fn screen(
    context: &mut Context,
    analysis: &mut FeatureAnalysis,
    plan: &Plan,
    guard: &SumGuard,
) -> Result<()> {
    let (select, is_woe) = (&plan.agreement.select, plan.agreement.prepare.encode == Encode::Woe);
    let suspicious = quoted_list(
        analysis.statistics.iter().filter(|column| column.iv > SUSPICIOUS_IV).map(|column| &column.name),
    );
    if !suspicious.is_empty() {
        context.progress.warn(format!(
            "the IV of {suspicious} is above {SUSPICIOUS_IV}; check that it is known before the outcome"
        ));
    }
    if plan.shares_iv {
        guard.check_woe(context, &analysis.statistics)?;
    }
    let guarded = plan.agreement.privacy.label_epsilon.is_none();
    analysis.share_iv(&mut context.link, plan.shares_iv, guarded)?;
    features::by_information_value(&mut analysis.statistics, select.min_iv.unwrap_or(0.0));
    if is_woe {
        analysis.compute_woe(context.link.me(), guarded);
    }
    if let Some(top) = select.top.filter(|_| !select.needs_correlations()) {
        features::by_rank(&mut analysis.statistics, top);
    }
    let sends_woe = is_woe && (plan.purpose != Purpose::Features || select.needs_correlations());
    if sends_woe {
        guard.check_woe(context, &analysis.statistics)?;
    }
    analysis.announce(&mut context.link)?;
    if sends_woe { analysis.send_woe(&mut context.link) } else { Ok(()) }
}

fn drop_correlated(analysis: &mut FeatureAnalysis, correlations: &Correlations, select: &SelectSettings) {
    if let Some(limit) = select.max_correlation {
        features::by_correlation(&mut analysis.statistics, correlations, limit);
    }
    if let Some(limit) = select.max_vif {
        features::by_variance_inflation(&mut analysis.statistics, correlations, limit);
    }
    if let Some(top) = select.top {
        features::by_rank(&mut analysis.statistics, top);
    }
}

/// Encodes this party's columns that are left as features.
fn remaining<'a>(
    link: &Link,
    usable: &[Usable<'a>],
    analysis: &FeatureAnalysis,
) -> Result<(Vec<Feature>, Vec<&'a Column>)> {
    let encode = |(usable, BinnedColumn { name, bins, codes, woe, .. }): (&Usable<'a>, &BinnedColumn)| {
        let feature = match woe {
            Some(woe) => Feature::from_woe(name, bins.clone(), codes, woe.clone()).ok(),
            None => usable.standard.clone().map(|feature| feature.with_bins(bins.clone(), codes)),
        };
        let flat = || link.violation(link.roster().label_party(), "one WOE for every row");
        Ok((feature.ok_or_else(flat)?, usable.column))
    };
    usable.iter().zip(&analysis.own).filter(|(_, binned)| binned.dropped.is_none()).map(encode).collect()
}

/// Stops every party if `rule` has left no feature party a column, since the model would not be a joint one.
fn require_a_partner(context: &mut Context, features: &[Feature], plan: &Plan, rule: &str) -> Result<()> {
    let takes_part = context.role() == Role::Features && !features.is_empty();
    if flags::any(&mut context.link, takes_part)? || !plan.agreement.prepare.crosses.is_empty() {
        return Ok(());
    }
    Err(Error::cannot_fit(format!(
        "{rule} leaves no partner with a column, so there is no joint model and no gain; \
         `verfed features` shows what each column is worth, and its owner can `keep` one"
    )))
}
