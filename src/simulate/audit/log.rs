//! Training under each scenario, keeping every party's view, and drawing the findings from them.

use std::collections::BTreeMap;

use faer::Mat;
use parking_lot::Mutex;
use verfed_core::format::keyword;
use verfed_core::{Epsilon, Error, Mechanism, PartyId, PrivacySettings, Result, Roster, refuse};
use verfed_data::encoding;
use verfed_data::model::ModelKind;
use verfed_data::objective::Objective;
use verfed_data::response::Family;
use verfed_data::target::{Target, pick};
use verfed_protocols::context::Context;
use verfed_protocols::scoring::Batch;
use verfed_protocols::view::View;

use super::findings::{self, FeatureSide, LabelSide};
use super::gradients::Block;
use super::labels::WoeColumn;
use super::membership::Scored;
use super::numbers;
use super::scenario::{Scope, scenarios};
use crate::job::{Agreement, ModelTable, ProtocolName};
use crate::outcome::{Finding, Inference, Rows, Scenario, Status};
use crate::output::{Folder, number};
use crate::stages::read::TrainingData;
use crate::stages::{FittedModel, Plan, fit_model, score, split};

/// The pooled views of a simulation's parties. Nothing like it exists in a deployment.
pub struct AuditLog {
    scenarios: Vec<(Scenario, ModelTable, PrivacySettings)>,
    /// The number of rows for which the label party is taken to know its partners' values.
    pub known_rows: usize,
    /// Each party's view of each scenario.
    views: Mutex<BTreeMap<PartyId, Vec<PartyView>>>,
}

impl AuditLog {
    /// Plans the audit of a job, whose own settings are also tried at each of `epsilons`.
    pub fn new(agreement: &Agreement, scope: Scope, epsilons: &[f64], known_rows: usize) -> Result<Self> {
        if agreement.privacy.mechanism == Mechanism::Sums {
            refuse!(
                "the audit has no inference for mechanism = \"sums\"; audit the job with \"flip\", or \
                 without privacy"
            );
        }
        if !epsilons.is_empty() && agreement.model.family() != Family::Logistic {
            refuse!(
                "an ε cannot go with {}: label privacy covers only labels of yes or no",
                agreement.model.family_setting()
            );
        }
        let epsilons: Result<Vec<_>, _> =
            epsilons.iter().map(|&epsilon| Epsilon::try_from(epsilon)).collect();
        let scenarios = scenarios(agreement, scope, &epsilons.map_err(Error::own)?);
        Ok(Self { scenarios, known_rows, views: Mutex::default() })
    }

    /// Trains under each scenario, and keeps this party's views. Returns the sizes of the job's own split.
    pub fn record(
        &self,
        context: &mut Context,
        data: &TrainingData,
        common: &[usize],
        job: &Plan,
    ) -> Result<Rows> {
        let proof = job.guard.simulation().expect("only a simulation is audited");
        if !job.agreement.prepare.crosses.is_empty() {
            context.progress.warn("the audit has no inference for `crosses`, and trains without them");
        }
        context.stage("audit", |context| {
            let (scenarios, mut views, mut rows) = (self.scenarios.clone(), Vec::new(), None);
            let count = scenarios.len();
            for (scenario, model, privacy) in scenarios {
                context.progress.part(views.len(), count);
                let mut plan = job.varied(context.link.roster(), model, privacy);
                if scenario.this_job {
                    plan.sharing = job.sharing;
                } else {
                    plan.guard = plan.guard.muted(proof);
                }
                let split = split::run(context, data, common, &plan)?;
                rows.get_or_insert(split.sizes(data));
                context.view = Some(View::default());
                let fitted = fit_model(context, data, &split, &plan, None, None)?;
                let mut view = PartyView::new(context.view.take().unwrap_or_default(), &fitted);
                if scenario.is_like(self.scenarios[0].0) && view.labels_are_classes && !split.test.is_empty()
                {
                    let (predictor, rows) = (&fitted.predictor, &view.common);
                    let batch = Batch { predictor, columns: &data.inputs(&predictor.schema), rows };
                    view.probabilities = score::run(context, batch, &data.input, &plan)?
                        .map(|scores| scores.joint.predictions);
                }
                views.push(view);
            }
            self.views.lock().insert(context.link.me(), views);
            Ok(rows.unwrap_or_default())
        })
    }

    /// Scores every party's inferences against the true labels, and stages `audit.csv`. Each party has
    /// recorded its views by then, since it does so before it lets the link close.
    pub fn conclude(
        &self,
        context: &mut Context,
        folder: &mut Folder,
        agreement: &Agreement,
        truth: &Target,
    ) -> Result<Vec<Finding>> {
        let findings = context.stage("infer", |context| {
            let (all, mut findings) = (self.views.lock(), Vec::new());
            for (index, &(scenario, ..)) in self.scenarios.iter().enumerate() {
                let by_party = all.iter().map(|(&party, views)| (party, &views[index])).collect();
                let views =
                    Views { scenario, roster: context.link.roster(), by_party, known_rows: self.known_rows };
                let labels = truth.pick(&views.label_party().train);
                if !views.label_party().labels_are_classes {
                    findings.extend(views.of_other_outcomes(&labels)?);
                    continue;
                }
                findings.extend(match scenario.kind {
                    ModelKind::Boost => views.of_trees(labels.classes()),
                    _ => views.of_linear_fit(labels.classes())?,
                });
                findings.extend(views.of_membership(truth.classes(), agreement));
            }
            Ok(findings)
        })?;
        save(folder, &findings).map(|()| findings)
    }
}

/// What one party learnt in one scenario, with its own data.
struct PartyView {
    view: View,
    /// Its columns, for the training rows and for the held-out ones.
    columns: [Mat<f64>; 2],
    weights: Vec<f64>,
    woe: Vec<WoeColumn>,
    objective: Objective,
    /// Whether the labels are two classes, which most inferences need.
    labels_are_classes: bool,
    /// The labels that were trained on, at the label party.
    labels: Option<Vec<bool>>,
    score_step: f64,
    train: Vec<usize>,
    /// The training rows, and then the held-out ones.
    common: Vec<usize>,
    /// Their probabilities, at the label party, if membership is inferred.
    probabilities: Option<Vec<f64>>,
    /// The share of positives among the labels that were trained on, at the label party.
    base_rate: Option<f64>,
}

impl PartyView {
    fn new(view: View, FittedModel { split, plan, selected, predictor, .. }: &FittedModel) -> Self {
        let woe = selected.features.iter().zip(&selected.columns).filter_map(|(feature, column)| {
            let (woe, bins) = (feature.woe()?, feature.bins.assign(&column.values, &split.train));
            Some(bins.into_iter().map(|bin| woe[usize::from(bin)]).collect())
        });
        let labels_are_classes = predictor.response.family == Family::Logistic;
        let labels = split.labels().filter(|_| labels_are_classes).map(|labels| labels.classes());

        Self {
            view,
            columns: [&split.train, &split.test]
                .map(|rows| encoding::matrix(&selected.features, &selected.columns, rows)),
            weights: predictor
                .part
                .linear_models()
                .first()
                .map(|linear| linear.weights.clone())
                .unwrap_or_default(),
            labels_are_classes,
            woe: woe.collect(),
            objective: plan.objective(),
            labels: labels.map(Vec::from),
            score_step: predictor.score_step(plan.sharing.score_step),
            train: split.train.clone(),
            common: [&split.train[..], &split.test].concat(),
            probabilities: None,
            base_rate: labels
                .map(|labels| labels.iter().filter(|&&label| label).count() as f64 / labels.len() as f64),
        }
    }
}

/// Every party's view of one scenario.
struct Views<'a> {
    scenario: Scenario,
    roster: &'a Roster,
    by_party: BTreeMap<PartyId, &'a PartyView>,
    known_rows: usize,
}

impl Views<'_> {
    /// Draws the findings on trees. `labels` are the true ones of the training rows.
    fn of_trees(&self, labels: &[bool]) -> Vec<Finding> {
        let Self { scenario, roster, known_rows, .. } = *self;
        let partners =
            roster.feature_parties().into_iter().map(|partner| (partner, &self.by_party[&partner].view));
        let of_nodes =
            |(partner, view)| findings::of_nodes(scenario, roster.name(partner), view, labels, known_rows);
        let slots: Vec<_> = partners.clone().map(|(partner, view)| (partner, &view.slots[..])).collect();
        let of_histograms = findings::of_histograms(
            scenario,
            roster.name(roster.label_party()),
            &self.label_party().view,
            &slots,
        );
        let of_totals = findings::of_totals(
            scenario,
            roster.name(roster.label_party()),
            &self.label_party().view,
            self.label_party().columns[1].nrows(),
        );
        partners.map(of_nodes).chain([of_histograms, of_totals]).collect()
    }

    /// Draws the findings on a linear model. `labels` are the true ones of the training rows.
    fn of_linear_fit(&self, labels: &[bool]) -> Result<Vec<Finding>> {
        let Self { scenario, roster, .. } = *self;
        let (own, mut all) = (self.label_party(), Vec::new());
        let partners: Vec<_> =
            roster.feature_parties().into_iter().map(|id| (roster.name(id), self.by_party[&id])).collect();
        let (mut of_gradients, mut label_scores) = (Vec::new(), BTreeMap::new());
        for observer in roster.holders().into_iter().filter(|_| scenario.protocol == ProtocolName::Sealed) {
            let others = roster.holders().into_iter().filter(|&other| other != observer);
            let (own, others) =
                (self.by_party[&observer], Vec::from_iter(others.map(|other| self.by_party[&other])));
            let (name, fit) = (roster.name(observer), (scenario, own.objective));
            let (finding, scores) =
                findings::of_gradients(fit, name, &block(&[own]), &block(&others), &own.view.sealed);
            of_gradients.push(finding);
            label_scores.extend(scores.map(|scores| (name, scores)));
        }
        for &(name, PartyView { view, columns, weights, woe, .. }) in &partners {
            let from_gradients = label_scores.remove(name);
            let side = FeatureSide { name, view, columns: &columns[0], weights, woe, from_gradients };
            all.extend(findings::of_feature_party(scenario, &side, labels, own.base_rate.unwrap_or(0.5))?);
        }

        all.extend(self.of_parts());

        all.extend(of_gradients);
        Ok(all)
    }

    /// Draws the findings on a model for numbers, times or several classes. Of several, the first class
    /// stands for all.
    fn of_other_outcomes(&self, labels: &Target) -> Result<Vec<Finding>> {
        let (&Self { scenario, roster, .. }, own) = (self, self.label_party());
        let label_party = roster.name(roster.label_party());
        if scenario.kind == ModelKind::Boost {
            return Ok(vec![findings::of_totals(scenario, label_party, &own.view, own.columns[1].nrows())]);
        }
        let labels = if labels.class_names().is_empty() { labels.clone() } else { labels.one_vs_rest(0) };
        let mut all = Vec::new();
        for partner in roster.feature_parties() {
            let PartyView { view, columns: [columns, _], weights, objective, .. } = self.by_party[&partner];
            let side = FeatureSide {
                name: roster.name(partner),
                view,
                columns,
                weights,
                woe: &[],
                from_gradients: None,
            };
            all.push(numbers::finding(scenario, &side, *objective, &labels)?);
        }
        let untried = |party| Finding {
            status: Status::NotTried,
            ..Finding::new(scenario, roster.name(party), Inference::ColumnsFromGradients, labels.rows(), 0.0)
        };
        Ok(all.into_iter().chain(self.of_parts()).chain(roster.holders().into_iter().map(untried)).collect())
    }

    /// Draws the findings on what the label party infers from its partners' parts of scores.
    fn of_parts(&self) -> Vec<Finding> {
        let (&Self { scenario, roster, known_rows, .. }, own) = (self, self.label_party());
        let partners: Vec<_> =
            roster.feature_parties().into_iter().map(|partner| self.by_party[&partner]).collect();
        let side_by_side = |rows: usize| {
            let columns: Vec<_> =
                partners.iter().flat_map(|partner| partner.columns[rows].col_iter()).collect();
            Mat::from_fn(own.columns[rows].nrows(), columns.len(), |row, column| columns[column][row])
        };
        let side = LabelSide {
            name: roster.name(roster.label_party()),
            view: &own.view,
            step: partners.iter().map(|partner| partner.score_step).sum(),
            known_rows,
            truth: [0, 1].map(side_by_side),
        };
        findings::of_label_party(scenario, &side)
    }

    /// Draws the findings on membership. Shadow models are trained only for the job's own settings.
    fn of_membership(&self, truth: &[bool], agreement: &Agreement) -> Vec<Finding> {
        let (own, name) = (self.label_party(), self.roster.name(self.roster.label_party()));
        let Some(probabilities) = &own.probabilities else { return Vec::new() };
        let scored = Scored { probabilities, labels: &pick(truth, &own.common), members: own.train.len() };
        let columns: Vec<_> = self.by_party.values().map(|party| party.columns.each_ref()).collect();
        let by_shadows = self
            .scenario
            .this_job
            .then(|| (Inference::MembershipFromShadowModels, scored.by_shadow_models(&columns, agreement)));
        let rankings =
            [(Inference::MembershipFromLoss, Some(scored.by_loss()))].into_iter().chain(by_shadows);
        rankings.map(|(inference, ranking)| scored.finding(self.scenario, name, inference, ranking)).collect()
    }

    fn label_party(&self) -> &PartyView {
        self.by_party[&self.roster.label_party()]
    }
}

/// Joins these parties' sides of a sealed fit into one block.
fn block(parties: &[&PartyView]) -> Block {
    let (rows, passes) = (parties[0].train.len(), parties[0].view.sealed.len());
    let width = |party: &PartyView| party.view.sealed.first().map_or(0, |pass| pass.weights.len());
    let places: Vec<_> =
        parties.iter().flat_map(|&party| (0..width(party)).map(move |index| (party, index))).collect();
    Block {
        columns: Mat::from_fn(rows, places.len(), |row, place| {
            let (PartyView { columns: [columns, _], .. }, index) = places[place];
            if index < columns.ncols() { columns[(row, index)] } else { 1.0 }
        }),
        weights: Mat::from_fn(places.len(), passes, |place, pass| {
            places[place].0.view.sealed[pass].weights[places[place].1]
        }),
        labels: parties.iter().find_map(|party| party.labels.clone()),
    }
}

fn save(folder: &mut Folder, findings: &[Finding]) -> Result<()> {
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
            keyword(&scenario.protocol),
            if scenario.kind == ModelKind::Logistic { keyword(&scenario.optimizer) } else { String::new() },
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
    folder.stage_sheet("audit.csv", header, findings.iter().map(row))
}
