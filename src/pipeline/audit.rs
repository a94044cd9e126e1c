//! `verfed audit`: trains under the job's protocol and the others, records what each party
//! receives, and scores what it could infer from that.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use faer::{Col, Mat};

use super::party::Party;
use super::tables::number;
use super::trial::{Material, Plan, Trial, pick};
use crate::audit::{self, Block, FeatureSide, Finding, LabelSide, Scenario, WoeColumn};
use crate::error::Result;
use crate::job::{Cipher, Epsilon, Job, Kind, ModelSettings, Optimizer, PartyId, PrivacySettings, Protocol};
use crate::likelihood::{Likelihood, shift};
use crate::link::{Closed, Recorder, Transcript};
use crate::logistic::{SeriesSums, Setting, View};
use crate::model::Part;
use crate::words::keyword;
use crate::{boost, cross, prepare, report, scoring};

/// Where the parties of a simulation pool their records. Nothing like it exists in a deployment.
pub(super) struct Hearing {
    scope: Scope,
    known_rows: usize,
    testimonies: Mutex<BTreeMap<PartyId, Vec<Testimony>>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Scope {
    Job,
    AllProtocols,
}

/// One party's side of one trial.
struct Testimony {
    transcript: Transcript,
    /// Its columns, for the training rows and for the held-out ones.
    columns: [Mat<f64>; 2],
    weights: Vec<f64>,
    woe: Vec<WoeColumn>,
    series_sums: Vec<SeriesSums>,
    /// How far each training label shifts a flipped likelihood.
    shifts: Col<f64>,
    trees: Option<boost::View>,
    score_step: f64,
    train: Vec<usize>,
    base_rate: Option<f64>,
}

pub(super) fn run(party: &mut Party, hearing: &Hearing) -> Result<()> {
    let material = Material::for_rehearsal(party)?;
    hearing.record(party, &material)?;
    let closed = party.close()?;
    hearing.conclude(party, &material, &closed)
}

impl Hearing {
    pub fn new(scope: Scope, known_rows: usize) -> Self {
        Self { scope, known_rows, testimonies: Mutex::default() }
    }

    pub fn record(&self, party: &mut Party, material: &Material) -> Result<()> {
        let (scenarios, secret) = (scenarios(party.job, self.scope), party.key.secret());
        if !party.job.agreement.prepare.crosses.is_empty() {
            party.context.progress.warn("the audit has no inference for `crosses`, and trains without them");
        }
        let testimonies = party.stage("audit", |party| {
            // Under a real cipher the rest is opaque, so it is no part of what a party can read.
            let recorder = Recorder::attach(&mut party.context.link, |name| !cross::OPAQUE.contains(&name));
            let mut testimonies = Vec::new();
            for (scenario, model, privacy) in scenarios.iter().cloned() {
                party.context.progress.part(testimonies.len(), scenarios.len());
                let trial = material.trial(
                    party,
                    &Plan {
                        model,
                        privacy,
                        secret: secret.clone(),
                        audited: true,
                        guarded: scenario.this_job,
                    },
                )?;
                let Trial { split, prepared, predictor, growth, series_sums, .. } = trial;
                let woe = prepared.features.iter().zip(&prepared.columns).filter_map(|(feature, column)| {
                    let (woe, bins) = (feature.woe()?, feature.bins.assign(&column.values, &split.train));
                    Some(bins.into_iter().map(|bin| woe[usize::from(bin)]).collect())
                });
                let shifts =
                    Col::from_fn(split.train.len(), |row| match (&split.labels, Likelihood::of(&privacy)) {
                        (Some(labels), Likelihood::Flipped(epsilon)) => shift(epsilon, labels[row]),
                        _ => 0.0,
                    });
                testimonies.push(Testimony {
                    transcript: recorder.take(),
                    columns: [&split.train, &split.test]
                        .map(|rows| prepare::matrix(&prepared.features, &prepared.columns, rows)),
                    weights: if let Part::Logistic(linear) = &predictor.part {
                        linear.weights.clone()
                    } else {
                        Vec::new()
                    },
                    woe: woe.collect(),
                    series_sums,
                    shifts,
                    trees: growth.map(|growth| growth.view),
                    score_step: predictor.score_step(party.private.score_step),
                    base_rate: split.labels.map(|labels| {
                        labels.iter().filter(|&&label| label).count() as f64 / labels.len() as f64
                    }),
                    train: split.train,
                });
            }
            party.context.link.tap = None;
            Ok(testimonies)
        })?;
        self.testimonies
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .insert(party.context.link.me(), testimonies);
        Ok(())
    }

    /// The label party scores the inferences, since it has the true labels, and reports on every party.
    pub fn conclude(&self, party: &mut Party, material: &Material, closed: &Closed) -> Result<()> {
        let Some(truth) = material.input.labels.as_ref().map(|labels| labels.open(closed)) else {
            return Ok(());
        };
        let findings = party.stage("infer", |party| self.findings(party.job, truth))?;
        let header = [
            "kind",
            "protocol",
            "optimizer",
            "epsilon",
            "this_job",
            "observer",
            "inference",
            "status",
            "rows",
            "recovered",
            "baseline",
            "auc",
            "explained",
            "bound",
            "found",
            "anyway",
            "excess",
        ];
        let row = |finding: &Finding| {
            let scenario = finding.scenario;
            [
                keyword(&scenario.kind),
                if scenario.kind == Kind::Logistic { keyword(&scenario.protocol) } else { String::new() },
                if scenario.kind == Kind::Logistic { keyword(&scenario.optimizer) } else { String::new() },
                number(scenario.epsilon.map(Epsilon::get)),
                scenario.this_job.to_string(),
                finding.observer.clone(),
                keyword(&finding.inference),
                keyword(&finding.status),
                finding.rows.to_string(),
                number(finding.recovered),
                finding.baseline.to_string(),
                number(finding.auc),
                number(finding.explained),
                number(finding.bound),
                number(finding.found),
                number(finding.anyway),
                number(finding.excess()),
            ]
        };
        party.folder.stage_sheet("audit.csv", header, findings.iter().map(row))?;
        party.sections.push(report::audit(&findings, self.known_rows));
        party.outcome.audit = findings;
        Ok(())
    }

    /// Every party has testified by now: each does so before it lets the link close.
    fn findings(&self, job: &Job, truth: &[bool]) -> Result<Vec<Finding>> {
        let (all, roster) = (self.testimonies.lock().unwrap_or_else(PoisonError::into_inner), &job.roster);
        let mut findings = Vec::new();
        for (index, (scenario, model, privacy)) in scenarios(job, self.scope).iter().enumerate() {
            let own = &all[&roster.label_party()][index];
            if let Some(view) = &own.trees {
                let theirs = |partner| Some((partner, all[&partner][index].trees.as_ref()?));
                let (mut slots, labels) = (Vec::new(), pick(truth, &own.train));
                for (partner, view) in roster.feature_parties().into_iter().filter_map(theirs) {
                    findings.push(audit::of_nodes(
                        *scenario,
                        roster.name(partner),
                        view,
                        &labels,
                        self.known_rows,
                    ));
                    slots.push((partner, &view.codes[..]));
                }
                findings.push(audit::of_histograms(
                    *scenario,
                    roster.name(roster.label_party()),
                    view,
                    &slots,
                ));
                continue;
            }
            let partners: Vec<_> =
                roster.feature_parties().into_iter().map(|id| (roster.name(id), &all[&id][index])).collect();
            let setting = Setting { model, privacy, rows: own.train.len(), feature_parties: partners.len() };
            for &(name, Testimony { transcript, columns, weights, woe, .. }) in &partners {
                let side = FeatureSide {
                    name,
                    view: View::of_feature_party(transcript, setting),
                    columns: &columns[0],
                    weights,
                    woe,
                };
                findings.extend(audit::of_feature_party(
                    *scenario,
                    &side,
                    &pick(truth, &own.train),
                    own.base_rate.unwrap_or(0.5),
                )?);
            }
            let side_by_side = |rows: usize| {
                let columns: Vec<_> =
                    partners.iter().flat_map(|(_, partner)| partner.columns[rows].col_iter()).collect();
                Mat::from_fn(own.columns[rows].nrows(), columns.len(), |row, column| columns[column][row])
            };
            let side = LabelSide {
                name: roster.name(roster.label_party()),
                view: View::of_label_party(&own.transcript, &partners[0].1.transcript, setting),
                scored_parts: &scoring::received_parts(&own.transcript),
                step: partners.iter().map(|(_, partner)| partner.score_step).sum(),
                known_rows: self.known_rows,
                truth: [0, 1].map(side_by_side),
            };
            findings.extend(audit::of_label_party(*scenario, &side));
            for observer in roster.holders().into_iter().filter(|_| model.protocol == Protocol::Sealed) {
                let (own, holders) = (&all[&observer][index], roster.holders().into_iter());
                let others: Vec<_> =
                    holders.filter(|&other| other != observer).map(|other| &all[&other][index]).collect();
                let (name, passes) = (roster.name(observer), &own.series_sums);
                findings.push(audit::of_gradients(*scenario, name, &block(&[own]), &block(&others), passes));
            }
        }
        Ok(findings)
    }
}

/// These parties' sides of a sealed fit, side by side.
fn block(parties: &[&Testimony]) -> Block {
    let (rows, passes) = (parties[0].train.len(), parties[0].series_sums.len());
    let width = |party: &Testimony| party.series_sums.first().map_or(0, |pass| pass.weights.len());
    let places: Vec<_> =
        parties.iter().flat_map(|&party| (0..width(party)).map(move |index| (party, index))).collect();
    Block {
        columns: Mat::from_fn(rows, places.len(), |row, place| {
            let (Testimony { columns: [columns, _], .. }, index) = places[place];
            if index < columns.ncols() { columns[(row, index)] } else { 1.0 }
        }),
        weights: Mat::from_fn(places.len(), passes, |place, pass| {
            places[place].0.series_sums[pass].weights[places[place].1]
        }),
        shifts: Col::from_fn(rows, |row| parties.iter().map(|party| party.shifts[row]).sum()),
    }
}

/// The job's own settings; the logistic protocols; and, if the job has no ε, the worst of each kind with one.
fn scenarios(job: &Job, scope: Scope) -> Vec<(Scenario, ModelSettings, PrivacySettings)> {
    let (own, epsilon) = (&job.agreement.model, job.agreement.privacy.label_epsilon);
    let mut choices = vec![(own.kind, own.protocol, own.optimizer, epsilon)];
    if own.kind == Kind::Boost && epsilon.is_none() {
        choices.push((own.kind, own.protocol, own.optimizer, Some(Epsilon::ONE)));
    }
    for (protocol, optimizer, epsilon) in [
        (Protocol::Sealed, Optimizer::Lbfgs, epsilon),
        (Protocol::EncryptedResiduals, Optimizer::Lbfgs, epsilon),
        (Protocol::EncryptedResiduals, Optimizer::Sgd, epsilon),
        (Protocol::NoisyResiduals, Optimizer::Sgd, epsilon),
        (Protocol::Open, Optimizer::Lbfgs, epsilon),
        (Protocol::Open, Optimizer::Lbfgs, epsilon.or(Some(Epsilon::ONE))),
    ] {
        if !choices.contains(&(Kind::Logistic, protocol, optimizer, epsilon)) {
            choices.push((Kind::Logistic, protocol, optimizer, epsilon));
        }
    }
    if scope == Scope::Job {
        choices.truncate(1);
    }
    let settle = |(index, (kind, protocol, optimizer, epsilon))| {
        let this_job = index == 0;
        let base = if this_job || kind == Kind::Boost {
            own.clone()
        } else {
            ModelSettings { intercept: own.intercept, ..Default::default() }
        };
        let model = ModelSettings { cipher: Cipher::Plain, protocol, optimizer, ..base };
        (
            Scenario { kind, protocol, optimizer, epsilon, this_job },
            model,
            PrivacySettings { label_epsilon: epsilon, ..job.agreement.privacy },
        )
    };
    choices.into_iter().enumerate().map(settle).collect()
}
