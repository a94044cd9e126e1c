//! Scoring each inference against the truth, and against what the final model gives anyway.

use faer::{Mat, MatRef};
use verfed_core::{PartyId, Result};
use verfed_data::metrics::Metrics;
use verfed_data::model::ModelKind;
use verfed_data::objective::{Objective, calibrated};
use verfed_data::target::Target;
use verfed_protocols::view::{ForestScore, SealedGradient, View};

use super::gradients::{self, Block};
use super::labels::{self, WoeColumn};
use super::{features, trees};
use crate::job::{OptimizerName, ProtocolName};
use crate::outcome::{Finding, Inference, Scenario, Status};

/// The distance, in standard deviations of its column, within which a value counts as recovered.
const CLOSE: f64 = 0.01;

/// What a feature party has after a run.
pub struct FeatureSide<'a> {
    pub name: &'a str,
    pub view: &'a View,
    pub columns: &'a Mat<f64>,
    pub weights: &'a [f64],
    /// Its WOE columns, of which the standard encoding has none.
    pub woe: &'a [WoeColumn],
    /// Its guess at the labels from all its gradients in a sealed fit, if that was tried.
    pub from_gradients: Option<Vec<f64>>,
}

/// What the label party has after a run, and the truth that it tries to infer.
pub struct LabelSide<'a> {
    pub name: &'a str,
    pub view: &'a View,

    /// The sum of the feature parties' `score_step`s.
    pub step: f64,
    /// The number of rows for which it is given its partners' values.
    pub known_rows: usize,
    /// All feature parties' columns, for the training rows and for the scored ones.
    pub truth: [Mat<f64>; 2],
}

/// Scores a feature party's inferences of labels. `base_rate`, the share of positives among the labels that
/// were trained on, is taken as known.
pub fn of_feature_party(
    scenario: Scenario,
    side: &FeatureSide,
    truth: &[bool],
    base_rate: f64,
) -> Result<Vec<Finding>> {
    let FeatureSide { name, view, columns, weights, woe, from_gradients } = side;
    let share = |count: usize| count as f64 / truth.len() as f64;
    let positives = share(truth.iter().filter(|&&label| label).count());
    let true_rate = scenario.epsilon.map_or(base_rate, |epsilon| calibrated(base_rate, epsilon));
    let own_scores = labels::from_own_parts(columns, weights, true_rate);
    let anyway = rarer_labels_found(&own_scores, truth);
    let finding = |(inference, scores): (Inference, Option<Vec<f64>>)| {
        let right = |scores: &Vec<f64>| {
            scores.iter().zip(truth).filter(|&(&score, &label)| (score > 0.0) == label).count()
        };
        let is_bounded = inference == Inference::LabelsFromResidualSigns && scores.is_some();
        Finding {
            status: match &scores {
                Some(_) => Status::Measured,
                None if inference == Inference::LabelsFromGradients => {
                    Status::of(view.label_sums.is_some(), false)
                }
                // Residuals give every gradient, and more.
                None if !view.residuals.is_empty()
                    && (inference == Inference::LabelsFromSums)
                        == (scenario.optimizer == OptimizerName::Lbfgs) =>
                {
                    Status::NotTried
                }
                None => Status::NotOffered,
            },
            found: scores.as_ref().map(|scores| rarer_labels_found(scores, truth)),
            anyway: scores.as_ref().map(|_| anyway),
            recovered: scores.as_ref().map(right).map(share),
            auc: scores
                .and_then(|scores| Metrics::of(&scores, &Target::binary(truth.into())))
                .map(|metrics| metrics.auc),
            bound: scenario.epsilon.filter(|_| is_bounded).map(|epsilon| 1.0 - epsilon.flip_rate()),
            ..Finding::new(scenario, name, inference, truth.len(), positives.max(1.0 - positives))
        }
    };
    let guesses = [
        (Inference::LabelsFromResidualSigns, labels::from_residual_signs(view, truth.len())),
        (Inference::LabelsFromBatchGradients, labels::from_stacked_gradients(view, columns)),
        (Inference::LabelsFromSums, labels::from_sums(view, columns, base_rate)?),
        (Inference::LabelsFromGradients, from_gradients.clone()),
        (Inference::LabelsFromOwnScores, Some(own_scores)),
    ];
    let from_woe = labels::from_woe(woe, true_rate)?.map(|scores| (Inference::LabelsFromWoe, Some(scores)));
    Ok(guesses.into_iter().chain(from_woe).map(finding).collect())
}

/// Scores what a party infers from its gradients in a sealed fit, for the column where they add most to the
/// last of them, which its final weights imply. Also returns a partner's guess at the labels.
pub fn of_gradients(
    (scenario, objective): (Scenario, Objective),
    name: &str,
    own: &Block,
    others: &Block,
    passes: &[SealedGradient],
) -> (Finding, Option<Vec<f64>>) {
    let (rows, passes) = (own.columns.nrows(), Vec::from_iter(passes.iter().enumerate()));
    let has_gradients = !passes.is_empty() && own.columns.ncols() > 0;
    let offered = has_gradients && others.columns.ncols() > 0;
    let guess = |passes: &[_]| gradients::guess(objective, own, others, passes);
    let explained =
        |guess: &Mat<f64>, index| compare(guess.subcols(index, 1), others.columns.subcols(index, 1)).1;
    let all = has_gradients.then(|| guess(&passes)).flatten();
    let best = all.as_ref().and_then(|all| {
        let last = guess(&passes[passes.len() - 1..])?;
        // An intercept is known, and any other column is centred.
        let is_unknown = |&index: &usize| others.columns.col(index).iter().any(|&value| value != 1.0);
        let pairs = (0..others.columns.ncols()).filter(is_unknown);
        let pairs = pairs.map(|index| (explained(&all.columns, index), explained(&last.columns, index)));
        pairs.max_by(|a, b| (a.0 - a.1).total_cmp(&(b.0 - b.1)))
    });
    let (found, anyway) = best.unzip();
    let finding = Finding {
        status: Status::of(offered, found.is_some()),
        found,
        anyway,
        explained: found,
        ..Finding::new(scenario, name, Inference::ColumnsFromGradients, rows, 0.0)
    };
    (finding, all.and_then(|all| all.label_scores))
}

/// Scores what the label party infers from its partners' parts of scores.
pub fn of_label_party(scenario: Scenario, side: &LabelSide) -> Vec<Finding> {
    let LabelSide { name, view, step, known_rows, truth: [trained, scored] } = side;
    let scored_parts = &view.scored_parts;
    let finding = |inference,
                   offered: bool,
                   truth: &Mat<f64>,
                   guess: &dyn Fn(MatRef<f64>) -> Option<Mat<f64>>| {
        let known = (*known_rows).min(truth.nrows() / 2);
        let (rows, offered) = (truth.nrows() - known, offered && truth.nrows() * truth.ncols() > 0);
        let score = |guess: Mat<f64>| compare(guess.subrows(known, rows), truth.subrows(known, rows));
        let result = (offered && known > 0).then(|| guess(truth.subrows(0, known))).flatten().map(score);
        let status = Status::of(offered, result.is_some());
        let baseline =
            if rows > 0 { score(features::commonest(truth.as_ref(), truth.nrows())).0 } else { 0.0 };
        let (recovered, explained) = result.unzip();
        Finding { status, recovered, explained, ..Finding::new(scenario, name, inference, rows, baseline) }
    };
    let from_parts = |parts: &[_]| {
        let offered =
            !parts.is_empty() || scored_parts.len() > scored.nrows() && scenario.kind != ModelKind::OneVsRest;
        finding(Inference::FeaturesFromTrainingScores, offered, trained, &|known| {
            features::from_training_parts(parts, known, trained.nrows())
        })
    };
    let (training, last) =
        (from_parts(&view.parts), from_parts(&view.parts[view.parts.len().saturating_sub(1)..]));
    let held_out =
        finding(Inference::FeaturesFromHeldOutScores, !scored_parts.is_empty(), scored, &|known| {
            features::from_scored_parts(&scored_parts[..scored.nrows()], *step, known, scored.as_ref())
        });
    // Scores are what the final model is for, so all that they show is its own.
    vec![
        Finding { found: training.explained, anyway: last.explained, ..training },
        Finding { found: held_out.recovered, anyway: held_out.recovered, ..held_out },
    ]
}

/// Scores what a feature party infers from its nodes, given the labels of the first `known_rows` rows.
pub fn of_nodes(scenario: Scenario, name: &str, view: &View, truth: &[bool], known_rows: usize) -> Finding {
    let positives =
        |labels: &[bool]| labels.iter().filter(|&&label| label).count() as f64 / labels.len() as f64;
    let (known, unknown) = truth.split_at(known_rows.min(truth.len() / 2));
    let scores =
        trees::labels_from_nodes(view, known, positives(truth)).map(|scores| scores[known.len()..].to_vec());
    let right = |scores: &Vec<f64>| {
        scores.iter().zip(unknown).map(|(&score, &label)| (score > 0.0) == label).collect::<Vec<_>>()
    };
    let baseline = positives(unknown).max(1.0 - positives(unknown));
    Finding {
        status: Status::of(!view.levels.is_empty(), scores.is_some()),
        found: scores.as_ref().map(|scores| rarer_labels_found(scores, unknown)),
        // A partner's part of a forest has no values, and predicts nothing.
        anyway: scores.as_ref().map(|_| 1.0 - baseline),
        recovered: scores.as_ref().map(|scores| positives(&right(scores))),
        auc: scores
            .and_then(|scores| Metrics::of(&scores, &Target::binary(unknown.into())))
            .map(|metrics| metrics.auc),
        ..Finding::new(scenario, name, Inference::LabelsFromNodes, unknown.len(), baseline)
    }
}

/// Scores what the label party infers from its histograms, for the column that each partner splits most.
/// `truth` has each partner's slots, by column and row.
pub fn of_histograms(
    scenario: Scenario,
    name: &str,
    view: &View,
    truth: &[(PartyId, &[Vec<u8>])],
) -> Finding {
    let (mut rows, mut right, mut commonest) = (0, 0, 0);
    for &(partner, columns) in truth {
        let Some(column) = trees::most_split(view, partner, columns.len()) else { continue };
        let slots = &columns[column];
        let Some(guess) = trees::slots_from_histograms(view, partner, column, slots.len()) else { continue };
        rows += slots.len();
        right += guess.iter().zip(slots).filter(|(guess, slot)| guess == slot).count();
        commonest +=
            (0..=u8::MAX).map(|slot| slots.iter().filter(|&&other| other == slot).count()).max().unwrap_or(0);
    }
    let [found, anyway] = [right, commonest].map(|count| (rows > 0).then(|| count as f64 / rows as f64));
    Finding {
        status: Status::of(rows > 0, true),
        found,
        anyway,
        recovered: found,
        ..Finding::new(scenario, name, Inference::BinsFromHistograms, rows, anyway.unwrap_or(0.0))
    }
}

/// Scores how often the total of sealed trees names the leaves that a partner's splits chose. Open leaves
/// give those away as they are.
pub fn of_totals(scenario: Scenario, name: &str, view: &View, held_out: usize) -> Finding {
    let has_choice = |score: &&ForestScore| score.open.iter().any(|values| values.len() > 1);
    let named: Vec<_> = view.forest_scores.iter().filter(has_choice).map(trees::names_its_leaves).collect();
    let (rows, found) = match scenario.protocol {
        ProtocolName::Secureboost => (held_out, (held_out > 0).then_some(1.0)),
        _ => (
            named.len(),
            (!named.is_empty())
                .then(|| named.iter().filter(|&&is_named| is_named).count() as f64 / named.len() as f64),
        ),
    };
    Finding {
        status: Status::of(found.is_some(), true),
        found,
        anyway: found.map(|_| 0.0),
        recovered: found,
        ..Finding::new(scenario, name, Inference::LeavesFromScores, rows, 0.0)
    }
}

/// Computes the share of the `k` rows of the rarer class that are among the `k` that look most like it. Rows
/// that tie at the edge count in proportion.
fn rarer_labels_found(scores: &[f64], truth: &[bool]) -> f64 {
    let rarer = 2 * truth.iter().filter(|&&label| label).count() <= truth.len();
    let signed = |(&score, &label): (&f64, &bool)| (if rarer { -score } else { score }, label == rarer);
    let mut rows: Vec<_> = scores.iter().zip(truth).map(signed).collect();
    rows.sort_by(|a, b| a.0.total_cmp(&b.0));
    let count = |rows: &[(f64, bool)]| rows.iter().filter(|row| row.1).count();
    let (mut left, mut found) = (count(&rows), 0.0);
    for tied in rows.chunk_by(|a, b| a.0 == b.0) {
        let taken = tied.len().min(left);
        found += (count(tied) * taken) as f64 / tied.len() as f64;
        left -= taken;
    }
    found / count(&rows).max(1) as f64
}

/// Returns the share of rows that are right throughout, and of the variance that is explained.
fn compare(guess: MatRef<f64>, truth: MatRef<f64>) -> (f64, f64) {
    let errors = guess - truth;
    let right = errors.row_iter().filter(|row| row.norm_max() < CLOSE).count();
    (right as f64 / truth.nrows() as f64, (1.0 - errors.squared_norm_l2() / truth.squared_norm_l2()).max(0.0))
}
