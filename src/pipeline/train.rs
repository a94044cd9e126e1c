//! `verfed train`: read → align → a trial → save → evaluate.

use super::party::Party;
use super::scores::Line;
use super::trial::{Material, Plan, Trial};
use super::{
    budget, coefficients, disclosure, ending, guards, hints, importance, preflight, resume, score_guard,
    tables,
};
use crate::bins::{Bins, quantile_cuts};
use crate::checkpoint::{Checkpoint, PendingEvaluation, Saved};
use crate::disclosure::Disclosure;
use crate::error::{Result, refuse};
use crate::job::Role;
use crate::link::RunId;
use crate::model::{Model, Part, Reference};
use crate::report::TrainingTables;
use crate::table::Values;
use crate::{cross, store};

pub(super) fn run(party: &mut Party) -> Result<()> {
    if party.role() == Role::Arbiter {
        return arbitrate(party);
    }
    let saved = resume::load(party)?;
    let evaluation_is_left = matches!(saved, Some(Checkpoint { saved: Saved::Evaluation { .. }, .. }));
    if let Some(meeting) = party.meeting.take_if(|_| evaluation_is_left && !party.force) {
        return ending::finish_alone(party, meeting, saved.expect("it has an evaluation"));
    }
    let unfinished = saved.as_ref().filter(|_| !evaluation_is_left).map(|saved| saved.identity.run);
    party.spelt_ids = saved.as_ref().is_some_and(|saved| saved.identity.spelt_ids && !evaluation_is_left);
    let (mut material, run) = begin_training(party, unfinished)?;
    let run = resume::align(party, &mut material, saved, run, |party, run| protect_model(party, Some(run)))?;
    spend_budget(party, &material)?;
    let (model, pending) = fit_and_save(party, &material, run)?;
    let closed = party.close()?;
    ending::keep(party, &material, &pending, &closed)?;
    ending::conclude(party, &material, model, &pending, &closed)
}

pub(super) fn begin_training(party: &mut Party, unfinished: Option<RunId>) -> Result<(Material, RunId)> {
    protect_model(party, unfinished)?;
    guards::check_protocol(party)?;
    warn_of_idle_settings(party);
    let mut material = Material::read(party)?;
    hints::check_used(&party.job.agreement, &material)?;
    score_guard::check_single_column(party, &material)?;
    let run = begin(party, &mut material, disclosure::of_training(&party.job.roster, &party.job.agreement))?;
    Ok((material, run))
}

/// Everything between reading and alignment, for a command that uses labels.
pub(super) fn begin(
    party: &mut Party,
    material: &mut Material,
    disclosures: Vec<Disclosure>,
) -> Result<RunId> {
    preflight::check_own_rows(party, material)?;
    budget::check(party, &mut material.input)?;
    disclosure::announce(party, disclosures);
    party.connect(None)
}

/// Spends the privacy budget, once the common rows are known to be worth it. No message so far depends on a label.
pub(super) fn spend_budget(party: &mut Party, material: &Material) -> Result<()> {
    preflight::check_common_rows(party, material)?;
    budget::spend(party, &material.input)
}

/// Fits the model and stages its files, which get their names when the link closes.
pub(super) fn fit_and_save(
    party: &mut Party,
    material: &Material,
    run: RunId,
) -> Result<(Model, PendingEvaluation)> {
    let trial = material.trial(party, &Plan::of_job(party))?;
    party.outcome.training = Some(trial.training.clone());
    party.stage("save", |party| {
        let Trial { prepared, predictor, growth, .. } = &trial;
        party.folder.supersede(&["coefficients.csv", "scorecard.csv", "importance.csv"]);
        let mut tables = TrainingTables::default();
        if let Part::Logistic(linear) = &predictor.part {
            coefficients::save(party, &predictor.features, linear)?;
            tables.points = coefficients::save_scorecard(party, prepared, linear)?;
        } else if let (Part::Boost(forest), Some(growth)) = (&predictor.part, growth) {
            [tables.party_importance, tables.column_importance] =
                importance::save(party, &predictor.features, forest, growth)?;
        }
        tables.features = tables::save_features(party, material, prepared)?;
        save_scores(party, material, &trial)?;
        let model = Model {
            run: hex::encode(run),
            party: party.name().into(),
            parties: party.job.roster.holder_names(),
            simulated: party.outcome.simulated,
            converged: trial.training.converged,
            embeddings: party.private.embeddings.clone(),
            spelt_ids: party.spelt_ids,
            predictor: predictor.clone(),
            reference: reference(&trial),
        };
        stage_model(party, &model)?;
        let Trial { split, scores, training, .. } = trial;
        let pending = PendingEvaluation {
            joint: scores.map_or_else(Vec::new, |scores| scores.probabilities[..split.test.len()].to_vec()),
            train: split.train,
            test: split.test,
            training,
            selection: party.outcome.features,
            warnings: party.context.progress.warnings().to_vec(),
            tables,
        };
        Ok((model, pending))
    })
}

pub(super) fn warn_of_idle_settings(party: &mut Party) {
    for key in party.job.agreement.idle_keys() {
        party
            .context
            .progress
            .warn(format!("`{key}` has no effect on training with the job's other settings"));
    }
}

/// Stages the model so that, wherever the ending is cut, every party holds a part of the label party's.
fn stage_model(party: &mut Party, model: &Model) -> Result<()> {
    let folder = party.folder.path().to_owned();
    if party.role() == Role::Features && folder.join(store::model::FILE).exists() {
        store::model::save_pending(model, &mut party.folder)?;
    }
    for run in store::model::pending_runs(&folder) {
        party.folder.supersede(&[&store::model::pending_file(&run)]);
    }
    store::model::stage(model, &mut party.folder)
}

/// A model of the `unfinished` run is not a finished one: some party may lack its part. A rehearsal's
/// gives way to a real one.
fn protect_model(party: &Party, unfinished: Option<RunId>) -> Result<()> {
    let existing = party.folder.path().join(store::model::FILE);
    let gives_way = |model: Model| {
        model.simulated && !party.outcome.simulated
            || unfinished.is_some_and(|run| resume::is_of_run(&model, run))
    };
    if existing.exists() && !party.force && !store::model::load(&existing).is_ok_and(gives_way) {
        refuse!("{} is a finished model; use --force to replace it, or another --out", existing.display());
    }
    Ok(())
}

fn arbitrate(party: &mut Party) -> Result<()> {
    disclosure::announce(party, disclosure::of_training(&party.job.roster, &party.job.agreement));
    party.connect(None)?;
    party.stage("train", |party| cross::arbitrate(&mut party.context, party.job.agreement.model.key_bits))
}

fn reference(Trial { prepared, scores, .. }: &Trial) -> Option<Reference> {
    let probabilities = &scores.as_ref()?.probabilities;
    let bins = Bins::Ranges { cuts: quantile_cuts(probabilities.clone(), 10), special: Vec::new() };
    let sizes = bins.sizes(
        &bins.assign(&Values::Numbers(probabilities.clone()), &(0..probabilities.len()).collect::<Vec<_>>()),
    );
    let kept =
        prepared.study.iter().flat_map(|study| &study.evidence).filter(|column| column.dropped.is_none());
    Some(Reference {
        scores: (!probabilities.is_empty()).then_some((bins, sizes)),
        tallies: kept.map(|column| (column.name.clone(), column.tally.clone())).collect(),
        ..Reference::default()
    })
}

fn save_scores(
    party: &mut Party,
    Material { input, .. }: &Material,
    Trial { split, scores, .. }: &Trial,
) -> Result<()> {
    let Some(scores) = scores else { return Ok(()) };
    let with_training_rows = party.job.agreement.split.score_train;
    let line = |(place, index): (usize, usize)| Line {
        row: input.rows[index],
        place: Some(place),
        remark: if place < split.test.len() { "true" } else { "false" },
    };
    let mut lines: Vec<_> = split.scored(with_training_rows).into_iter().enumerate().map(line).collect();
    lines.sort_unstable_by_key(|line| line.row);
    scores.save(party, input, with_training_rows.then_some("held_out"), lines)
}
