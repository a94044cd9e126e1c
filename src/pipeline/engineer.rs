//! From candidate columns to a model's features: prepare → bin → select.

use rayon::prelude::*;

use super::party::Party;
use super::sum_guard::SumGuard;
use super::trial::{Material, Plan};
use crate::cross::Cross;
use crate::error::{Error, Result, refuse};
use crate::features::{self, Binned, Correlations, Study};
use crate::job::{Encode, Role, SelectSettings};
use crate::prepare::{self, Feature, Unusable};
use crate::privacy::Labels;
use crate::table::Column;
use crate::widths::Widths;
use crate::words::{quoted, some_of};
use crate::{bins, flags};

/// An information value above this is more often a leak of the outcome than a good predictor.
const SUSPICIOUS_IV: f64 = 0.5;

pub(super) struct Prepared<'a> {
    pub features: Vec<Feature>,
    /// The values of each feature.
    pub columns: Vec<&'a Column>,
    /// For each candidate column, why it is of no use, if it is not.
    pub unusable: Vec<Option<Unusable>>,
    /// Of the usable columns, if the job needs their bins.
    pub study: Option<Study>,
    /// At the label party, if selection needs them.
    pub correlations: Option<Correlations>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Model,
    /// Bins and selection are the result, and no feature need be encoded for its own sake.
    Study,
}

/// The training rows, and at the label party their labels.
#[derive(Clone, Copy)]
pub(super) struct Sample<'a> {
    pub rows: &'a [usize],
    pub labels: Option<&'a Labels>,
}

/// A usable column, with its standard encoding if it has one.
struct Usable<'a> {
    column: &'a Column,
    standard: Option<Feature>,
}

impl Prepared<'_> {
    /// For each encoded column, the name of its feature.
    pub fn column_features(&self) -> Vec<&str> {
        self.features
            .iter()
            .flat_map(|feature| vec![feature.name.as_str(); feature.columns().len()])
            .collect()
    }
}

pub(super) fn run<'a>(
    party: &mut Party,
    material: &'a Material,
    plan: &Plan,
    sample: Sample,
    purpose: Purpose,
) -> Result<Prepared<'a>> {
    let agreement = &party.job.agreement;
    let woe = agreement.prepare.encode == Encode::Woe;
    let studies = agreement.needs_bins() || purpose == Purpose::Study;
    let examine = |(column, hints): (&'a Column, _)| {
        let standard = Feature::for_model(column, sample.rows, hints, &agreement.prepare, &plan.model);
        let binned = (studies && !standard.as_ref().is_err_and(|why| !why.may_have_bins())).then(|| {
            let (bins, merging) = bins::start(
                &column.values,
                sample.rows,
                hints,
                &agreement.bins,
                agreement.prepare.level_limit(sample.rows.len()),
            );
            let codes = bins.assign(&column.values, sample.rows);
            Binned::new(&column.name, bins, merging, hints.keep, codes)
        });
        // One value and a missing one is constant to the standard encoding, and two bins to WOE.
        let has_bins = woe
            && binned.as_ref().is_some_and(|binned| binned.codes.iter().any(|&bin| bin != binned.codes[0]));
        match standard {
            Err(why) if !has_bins => Err(why),
            _ => Ok((Usable { column, standard: standard.ok() }, binned)),
        }
    };
    let examined = party.stage("prepare", |_| {
        Ok(material.candidates.par_iter().zip(&material.hints).map(examine).collect::<Vec<_>>())
    })?;
    let unusable: Vec<_> = examined.iter().map(|result| result.as_ref().err().copied()).collect();
    for (column, why) in material.candidates.iter().zip(&unusable) {
        why.inspect(|why| {
            party.context.progress.warn(format!("{} is left out: {}", quoted(&column.name), why.reason()))
        });
    }
    let (usable, binned): (Vec<_>, Vec<_>) = examined.into_iter().flatten().unzip();
    if usable.is_empty() && purpose == Purpose::Model && party.role() == Role::Features {
        refuse!(
            "{} has no column that is of use over the training rows, so there is no joint model; \
             the warnings say why each was left out",
            party.name()
        );
    }
    if !studies {
        let (features, columns) =
            usable.into_iter().filter_map(|usable| Some((usable.standard?, usable.column))).unzip();
        return Ok(Prepared { features, columns, unusable, study: None, correlations: None });
    }

    let (mut cross, guard) = (Cross::of(&plan.model), SumGuard::new(party, plan, sample));
    let mut study = party.stage("bins", |party| {
        let mut own: Vec<_> = binned.into_iter().flatten().collect();
        guard.check_counts(party)?;
        match sample.labels {
            Some(labels) => {
                Study::at_label_party(&mut party.context, &mut cross, own, labels, &agreement.bins)
            }
            None => {
                hide_names(party, &mut own);
                let (rows, share_bins) = (sample.rows.len(), party.private.share_bins);
                Study::at_feature_party(&mut party.context, &mut cross, own, rows, share_bins)
            }
        }
    })?;
    party.stage("select", |party| {
        let select = &agreement.select;
        let sends_woe = woe && (purpose == Purpose::Model || select.needs_correlations());
        screen(party, &mut study, plan, &guard, sends_woe)?;
        let mut correlations = None;
        if select.needs_correlations() {
            let (features, columns) = encoded(party, &usable, &study)?;
            let matrix = prepare::matrix(&features, &columns, sample.rows);
            let widths = Widths::exchange(&mut party.context.link, matrix.ncols())?;
            guard.check_correlations(party, &widths, &matrix)?;
            let spans = features.iter().map(|feature| feature.columns().len() as u32).collect();
            correlations = features::correlations(
                &mut party.context,
                &mut cross,
                &widths,
                &matrix,
                spans,
                &study.evidence,
            )?;
            correlations.iter().for_each(|correlations| thin_out(&mut study, correlations, select));
            study.announce(&mut party.context.link)?;
        }
        let (features, columns) =
            if purpose == Purpose::Model { encoded(party, &usable, &study)? } else { Default::default() };
        if purpose == Purpose::Model {
            require_a_partner(party, &features, "selection")?;
        }
        Ok(Prepared { features, columns, unusable, study: Some(study), correlations })
    })
}

/// Drops every party's WOE columns whose weight is negative. True if there was one.
pub(super) fn drop_wrong_signs(party: &mut Party, prepared: &mut Prepared, weights: &[f64]) -> Result<bool> {
    let Prepared { features, columns, study: Some(study), .. } = prepared else { return Ok(false) };
    if !study.drop_wrong_signs(&mut party.context.link, weights)? {
        return Ok(false);
    }
    let is_left =
        |name: &String| study.own.iter().any(|column| column.name == *name && column.dropped.is_none());
    let dropped = some_of(features.iter().map(|feature| &feature.name).filter(|name| !is_left(name)));
    if !dropped.is_empty() {
        party.context.progress.warn(format!(
            "the coefficient of {dropped} has the wrong sign, so the model is fitted again without it"
        ));
    }
    features.retain(|feature| is_left(&feature.name));
    columns.retain(|column| is_left(&column.name));
    require_a_partner(party, features, "the rule on the sign of a coefficient").map(|()| true)
}

/// Gives a feature party's columns their aliases, unless it shares its names.
pub(super) fn hide_names(party: &Party, columns: &mut [Binned]) {
    if !party.private.share_names {
        features::assign_aliases(columns, &party.key.secret());
    }
}

/// Stops every party if `rule` has left no feature party a column, since the model would not be a joint one.
fn require_a_partner(party: &mut Party, features: &[Feature], rule: &str) -> Result<()> {
    let takes_part = party.role() == Role::Features && !features.is_empty();
    if flags::any(&mut party.context.link, takes_part)? || !party.job.agreement.prepare.crosses.is_empty() {
        return Ok(());
    }
    Err(Error::cannot_fit(format!(
        "{rule} leaves no partner with a column, so there is no joint model and no gain; \
         `verfed features` shows what each column is worth, and its owner can `keep` one"
    )))
}

/// Drops what IV alone can, before any WOE value is sent.
fn screen(
    party: &mut Party,
    study: &mut Study,
    plan: &Plan,
    guard: &SumGuard,
    sends_woe: bool,
) -> Result<()> {
    let (agreement, me) = (&party.job.agreement, party.context.link.me());
    let suspicious =
        some_of(study.evidence.iter().filter(|column| column.iv > SUSPICIOUS_IV).map(|column| &column.name));
    if !suspicious.is_empty() {
        party.context.progress.warn(format!(
            "the IV of {suspicious} is above {SUSPICIOUS_IV}; check that it is known before the outcome"
        ));
    }
    features::by_information_value(&mut study.evidence, agreement.select.min_iv.unwrap_or(0.0));
    if agreement.prepare.encode == Encode::Woe {
        study.weigh(me, plan.privacy.label_epsilon.is_none());
    }
    if let Some(top) = agreement.select.top.filter(|_| !agreement.select.needs_correlations()) {
        features::by_rank(&mut study.evidence, top);
    }
    if sends_woe {
        guard.check_woe(party, &study.evidence)?;
    }
    study.announce(&mut party.context.link)?;
    if sends_woe { study.send_woe(&mut party.context.link) } else { Ok(()) }
}

fn thin_out(study: &mut Study, correlations: &Correlations, select: &SelectSettings) {
    select
        .max_correlation
        .inspect(|&limit| features::by_correlation(&mut study.evidence, correlations, limit));
    select
        .max_vif
        .inspect(|&limit| features::by_variance_inflation(&mut study.evidence, correlations, limit));
    select.top.inspect(|&top| features::by_rank(&mut study.evidence, top));
}

/// This party's columns that are left, as features.
fn encoded<'a>(
    party: &Party,
    usable: &[Usable<'a>],
    study: &Study,
) -> Result<(Vec<Feature>, Vec<&'a Column>)> {
    let encode = |(usable, Binned { name, bins, codes, woe, .. }): (&Usable<'a>, &Binned)| {
        let feature = match woe {
            Some(woe) => Feature::from_woe(name, bins.clone(), codes, woe.clone()).ok(),
            None => usable.standard.clone().map(|feature| feature.with_bins(bins.clone(), codes)),
        };
        let flat = || party.context.link.violation(party.job.roster.label_party(), "one WOE for every row");
        Ok((feature.ok_or_else(flat)?, usable.column))
    };
    usable.iter().zip(&study.own).filter(|(_, binned)| binned.dropped.is_none()).map(encode).collect()
}
