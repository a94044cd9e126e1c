//! The encode stage: each of a party's own columns, encoded and binned. `run.json` calls it `prepare`.

use rayon::prelude::*;
use verfed_core::format::quoted;
use verfed_core::{Result, Role, refuse};
use verfed_data::bins::{self, ColumnRules};
use verfed_data::encoding::{Encode, Feature, Unusable};

use verfed_data::table::Column;
use verfed_protocols::context::Context;
use verfed_protocols::features::{BinnedColumn, ColumnTotals};

use super::plan::{Plan, Purpose};
use super::read::TrainingData;
use crate::job::Agreement;

/// A party's candidate columns, before any is compared with the labels.
pub struct Encoded<'a> {
    pub usable: Vec<Usable<'a>>,
    /// The first bins of each usable column, if the plan needs bins.
    pub binned: Option<Vec<BinnedColumn>>,
    /// The reason why each candidate is of no use, if there is one.
    pub unusable: Vec<Option<Unusable>>,
    pub missing: Vec<MissingValues>,
}

/// The share of a candidate's values that are missing or special, and the number that is imputed for them.
pub struct MissingValues {
    pub share: f64,
    pub fill: Option<f64>,
}

/// A usable column, with its standard encoding if it has one.
pub struct Usable<'a> {
    pub column: &'a Column,
    pub standard: Option<Feature>,
}

/// Encodes and bins each candidate, and warns of those that are left out.
pub fn run<'a>(
    context: &mut Context,
    data: &'a TrainingData,
    train: &[usize],
    plan: &Plan,
) -> Result<Encoded<'a>> {
    context.stage("prepare", |context| {
        let needs_bins = plan.agreement.needs_bins() || plan.purpose == Purpose::Features;
        let encode = |(column, rules)| encode_column(column, rules, train, &plan.agreement, needs_bins);
        let encoded: Vec<_> = data.candidates.par_iter().zip(&data.rules).map(encode).collect();
        let unusable: Vec<_> = encoded.iter().map(|result| result.as_ref().err().copied()).collect();
        for (column, why) in data.candidates.iter().zip(&unusable) {
            if let Some(why) = why {
                context.progress.warn(format!("{} is left out: {}", quoted(&column.name), why.reason()));
            }
        }
        let imputes = plan.agreement.model.is_linear() && plan.agreement.prepare.encode == Encode::Standard;
        let missing = |((column, rules), encoded): (_, &Result<(Usable, _), _>)| MissingValues {
            share: totals(column, rules, train).missing_share(),
            fill: encoded
                .as_ref()
                .ok()
                .filter(|_| imputes)
                .and_then(|(usable, _)| usable.standard.as_ref()?.fill()),
        };
        let missing = data.candidates.par_iter().zip(&data.rules).zip(&encoded).map(missing).collect();
        let (usable, binned): (Vec<_>, Vec<_>) = encoded.into_iter().flatten().unzip();
        if usable.is_empty() && plan.purpose != Purpose::Features && context.role() == Role::Features {
            refuse!(
                "{} has no column that is of use over the training rows, so there is no joint model; \
                 the warnings say why each was left out",
                context.name()
            );
        }
        Ok(Encoded {
            usable,
            binned: needs_bins.then(|| binned.into_iter().flatten().collect()),
            unusable,
            missing,
        })
    })
}

/// Fits a column's standard encoding over these rows, as the job's model needs it.
pub fn standard(
    column: &Column,
    rules: &ColumnRules,
    rows: &[usize],
    agreement: &Agreement,
) -> Result<Feature, Unusable> {
    Feature::for_model(column, rows, rules, &agreement.prepare, agreement.model.estimator())
}

/// Adds up a column over these rows.
pub(super) fn totals(column: &Column, rules: &ColumnRules, rows: &[usize]) -> ColumnTotals {
    ColumnTotals::of(column, &rules.special_numbers, rows)
}

fn encode_column<'a>(
    column: &'a Column,
    rules: &ColumnRules,
    rows: &[usize],
    agreement: &Agreement,
    needs_bins: bool,
) -> Result<(Usable<'a>, Option<BinnedColumn>), Unusable> {
    let standard = standard(column, rules, rows, agreement);
    let binned = (needs_bins && !standard.as_ref().is_err_and(|why| !why.may_have_bins())).then(|| {
        let limit = agreement.prepare.level_limit(rows.len());
        let (bins, merging) = bins::initial_bins(&column.values, rows, rules, &agreement.bins, limit);
        let codes = bins.assign(&column.values, rows);
        BinnedColumn::new(&column.name, bins, merging, rules.keep, codes)
    });
    // One value and a missing one is constant to the standard encoding, and two bins to WOE.
    let has_bins = agreement.prepare.encode == Encode::Woe
        && binned.as_ref().is_some_and(|binned| binned.codes.iter().any(|&bin| bin != binned.codes[0]));
    match standard {
        Err(why) if !has_bins => Err(why),
        _ => Ok((Usable { column, standard: standard.ok() }, binned)),
    }
}
