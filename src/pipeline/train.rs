//! `verfed train`: read → align → a trial → save → evaluate.

use super::ending::{self, Ending};
use super::party::Party;
use super::scores::Line;
use super::trial::{Material, Plan, Trial};
use super::{budget, coefficients, disclosure, importance, resume, tables};
use crate::bins::{Bins, quantile_cuts};
use crate::error::{Result, refuse};
use crate::job::Role;
use crate::link::RunId;
use crate::model::{self, Model, Part, Reference};
use crate::table::Values;
use crate::{cross, report};

pub(super) fn run(party: &mut Party) -> Result<()> {
    if party.role() == Role::Arbiter {
        return arbitrate(party);
    }
    if ending::resume(party)? {
        return Ok(());
    }
    let saved = resume::saved(party)?;
    let (mut material, run) = begin_training(party, saved.as_ref().map(|saved| saved.header.run))?;
    let header = resume::agree(party, &material, saved, run)?;
    protect_model(party, Some(header.run))?;
    material.align(party, header.run)?;
    let (model, ending) = fit_and_save(party, &material, header.run)?;
    let closed = party.close()?;
    ending.keep(party, &material, &header, &closed)?;
    ending.conclude(party, &material, model, &closed)
}

pub(super) fn begin_training(party: &mut Party, unfinished: Option<RunId>) -> Result<(Material, RunId)> {
    protect_model(party, unfinished)?;
    warn_of_idle_settings(party);
    begin(party, disclosure::of_training(&party.job.roster, &party.job.agreement))
}

/// Everything before alignment, for a command that uses labels.
pub(super) fn begin(party: &mut Party, disclosures: Vec<String>) -> Result<(Material, RunId)> {
    let material = Material::read(party)?;
    budget::check(party, &material.input)?;
    disclosure::announce(party, disclosures);
    let run = party.connect(None)?;
    budget::spend(party, &material.input)?;
    Ok((material, run))
}

/// The files are staged, and get their names when the link closes.
pub(super) fn fit_and_save(party: &mut Party, material: &Material, run: RunId) -> Result<(Model, Ending)> {
    let trial = material.trial(party, &Plan::of_job(party))?;
    party.outcome.training = Some(trial.training.clone());
    party.stage("save", |party| {
        let Trial { prepared, predictor, training, growth, .. } = &trial;
        party.folder.supersede(&["coefficients.csv", "scorecard.csv", "importance.csv"]);
        let mut sections = Vec::new();
        if let Part::Logistic(linear) = &predictor.part {
            coefficients::save(party, &predictor.features, linear)?;
            sections.push(report::coefficients(party.name(), &predictor.features, linear, training));
            sections.extend(coefficients::save_scorecard(party, prepared, linear)?);
        } else if let (Part::Boost(forest), Some(growth)) = (&predictor.part, growth) {
            sections.push(importance::save(party, &predictor.features, forest, growth)?);
        }
        sections.extend(tables::save_features(party, material, prepared)?);
        save_scores(party, material, &trial)?;
        let model = Model {
            format: model::FORMAT,
            run: hex::encode(run),
            party: party.name().into(),
            parties: party.job.roster.holder_names(),
            embeddings: party.private.embeddings.clone(),
            predictor: predictor.clone(),
            reference: reference(&trial),
        };
        party.folder.stage_json(model::FILE, &model)?;
        Ok((model, Ending::of(trial, sections)))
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

/// A model of the `unfinished` run is not a finished one: some party may lack its part.
fn protect_model(party: &Party, unfinished: Option<RunId>) -> Result<()> {
    let existing = party.folder.path().join(model::FILE);
    let is_unfinished = |run| Model::load(&existing).is_ok_and(|model| model.run == hex::encode(run));
    if existing.exists() && !party.force && !unfinished.is_some_and(is_unfinished) {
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
        alone: None,
        scores: (!probabilities.is_empty()).then_some((bins, sizes)),
        tallies: kept.map(|column| (column.name.clone(), column.tally.clone())).collect(),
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
