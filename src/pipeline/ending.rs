//! The end of `train`, after the link has closed: the label party's own model, the metrics and the report.
//!
//! Its partners have finished by then. So all that it needs takes the place of the checkpoint, and a
//! label party that is cut short finishes alone.

use maud::PreEscaped;

use super::party::Party;
use super::trial::{Material, pick};
use super::{alone, budget, comparison, disclosure, resume, training_rows};
use crate::checkpoint::{Checkpoint, PendingEvaluation, Saved};
use crate::error::{Result, refuse};
use crate::job::Role;
use crate::link::{self, Closed, Meeting};
use crate::model::Model;
use crate::report;
use crate::store::{self, checkpoint};

/// Replaces the label party's checkpoint. Every party's goes with its last files.
pub(super) fn keep(
    party: &mut Party,
    material: &Material,
    pending: &PendingEvaluation,
    _: &Closed,
) -> Result<()> {
    party.context.journal = Default::default();
    party.folder.supersede(&[checkpoint::FILE]);
    let Some(resumable) = party.resumable.as_ref().filter(|_| party.role() == Role::Label) else {
        return Ok(());
    };
    let (run, columns) = ((&resumable.identity, &material.common[..]), material.columns_digest());
    checkpoint::save_evaluation(party.folder.path(), &party.key.secret(), run, columns, pending)
}

/// Evaluates at the label party, and reports on training at every party.
pub(super) fn conclude(
    party: &mut Party,
    material: &Material,
    mut model: Model,
    pending: &PendingEvaluation,
    closed: &Closed,
) -> Result<()> {
    measure(party, material, &mut model, pending, closed)?;
    let scale = &party.job.agreement.scorecard;
    party.sections.extend(report::training(&model, &pending.training, &pending.tables, scale));
    Ok(())
}

/// Finishes a run of which only the evaluation is left, without the meeting.
pub(super) fn finish_alone(party: &mut Party, meeting: Meeting, checkpoint: Checkpoint) -> Result<()> {
    let Checkpoint { identity, common, saved: Saved::Evaluation { columns, pending, format_1_sections } } =
        checkpoint
    else {
        unreachable!("only an evaluation is finished alone")
    };
    let closed = link::forgo(meeting);
    party.spelt_ids = identity.spelt_ids;
    let mut material = Material::read(party)?;
    // Nothing more is sent, so true labels need no check.
    if party.job.agreement.privacy.label_epsilon.is_some() {
        budget::check(party, &mut material.input)?;
    }
    let other_columns = columns.is_some_and(|columns| columns != material.columns_digest());
    let change = resume::obstacle(party, &material, &identity);
    if let Some(change) = change.or(other_columns.then(|| "this party's data has changed".into())) {
        refuse!(
            "the last run stopped before its metrics, and {change} since; undo that, or use --force at every party"
        );
    }
    let model_path = party.folder.path().join(store::model::FILE);
    let mut model = store::model::load(&model_path)?;
    if !resume::is_of_run(&model, identity.run) {
        refuse!(
            "{} is from another run than the checkpoint; use --force at every party",
            model_path.display()
        );
    }
    party.context.progress.note(format!("{} finishes alone: its partners have their models", party.name()));
    disclosure::announce(party, disclosure::of_training(&party.job.roster, &party.job.agreement));
    for warning in &pending.warnings {
        party.context.progress.warn(warning);
    }
    let outcome = &mut party.outcome;
    (outcome.training, outcome.features) = (Some(pending.training.clone()), pending.selection);
    (outcome.rows.common, outcome.rows.train, outcome.rows.test) =
        (common.len(), pending.train.len(), pending.test.len());
    (outcome.run, material.common) = (Some(model.run.clone()), common);
    party.folder.supersede(&[checkpoint::FILE]);

    let Some(sections) = format_1_sections else {
        return conclude(party, &material, model, &pending, &closed);
    };
    measure(party, &material, &mut model, &pending, &closed)?;
    party.sections.extend(sections.into_iter().map(PreEscaped));
    Ok(())
}

/// Fits the label party's own model, adds it to the model's file, and compares the two. It is the only
/// step that reads true labels.
fn measure(
    party: &mut Party,
    material: &Material,
    model: &mut Model,
    PendingEvaluation { test, joint, .. }: &PendingEvaluation,
    closed: &Closed,
) -> Result<()> {
    let Some(labels) = &material.input.labels else { return Ok(()) };
    party.stage("evaluate", |party| {
        let (labels, rows) = (labels.open(closed), material.rows_besides(test));
        let alone = alone::fit(party, material, &rows, labels)?;
        let probabilities = alone.local_probabilities(&material.columns(&alone.features), test)?;
        if !comparison::compare(party, joint, &probabilities, &pick(labels, test)) && !joint.is_empty() {
            party.context.progress.warn("the held-out rows all have the same label, so there are no metrics");
        }
        let columns = material.columns(model.predictor.inputs());
        let reference = model.reference.get_or_insert_default();
        reference.training_rows = training_rows::fingerprints(&material.input, &columns, &rows);
        reference.training_rows.sort_unstable();
        reference.alone = Some(alone);
        store::model::stage(model, &mut party.folder)
    })
}
