//! The end of `train`, after the link has closed: the label party's own model, and the metrics.
//!
//! Its partners have finished by then. So all that it needs takes the place of the checkpoint, under a
//! secret of its own, and a label party that is cut short finishes alone.

use maud::PreEscaped;
use serde::{Deserialize, Serialize};
use verfed_crypto::Secret;

use super::party::Party;
use super::resume::Header;
use super::trial::{Material, Trial, pick};
use super::{budget, disclosure, evaluate, fit};
use crate::error::{Error, Result, refuse};
use crate::journal::{self, Journal, Saved};
use crate::link::{self, Closed};
use crate::model::{self, Model};
use crate::report::Section;

/// Rows are indices into `Input::rows`.
#[derive(Deserialize, Serialize)]
pub(super) struct Ending {
    train: Vec<usize>,
    test: Vec<usize>,
    /// At the label party: the probabilities of the held-out rows.
    joint: Option<Vec<f64>>,
    sections: Vec<String>,
}

/// With the common rows, and with the record's `training`, `features` and `warnings` as JSON.
type Kept = (Header, Vec<usize>, String, Ending);

impl Ending {
    pub fn of(Trial { split, scores, .. }: Trial, sections: Vec<Section>) -> Self {
        let joint = scores.map(|scores| scores.probabilities[..split.test.len()].to_vec());
        let sections = sections.into_iter().map(Section::into_string).collect();
        Self { train: split.train, test: split.test, joint, sections }
    }

    pub fn keep(&self, party: &mut Party, material: &Material, header: &Header, _: &Closed) -> Result<()> {
        if self.joint.is_some() {
            let (outcome, warnings) = (&party.outcome, party.context.progress.warnings());
            let record = serde_json::json!([outcome.training, outcome.features, warnings]).to_string();
            let (path, kept) =
                (party.folder.path().join(journal::FILE), (header, &material.common, record, self));
            party.context.journal.discard()?;
            party.context.journal = Journal::create(&path, &secret(party), &kept)?;
        }
        Ok(())
    }

    /// The only step that reads true labels. It adds the label party's own model to its file.
    pub fn conclude(
        self,
        party: &mut Party,
        material: &Material,
        mut model: Model,
        closed: &Closed,
    ) -> Result<()> {
        let Self { train, test, joint, sections } = self;
        if let Some((joint, labels)) = joint.zip(material.input.labels.as_ref()) {
            party.stage("evaluate", |party| {
                let (labels, features) = (labels.open(closed), &model.predictor.features);
                let alone = fit::alone(party, material, features, &train, &pick(labels, &train))?;
                let probabilities =
                    alone.local_probabilities(features, &material.columns(features), &test)?;
                if !evaluate::compare(party, &joint, &probabilities, &pick(labels, &test))
                    && !joint.is_empty()
                {
                    party
                        .context
                        .progress
                        .warn("the held-out rows all have the same label, so there are no metrics");
                }
                model.reference.get_or_insert_default().alone = Some(alone);
                party.folder.stage_json(model::FILE, &model)
            })?;
        }
        party.sections.extend(sections.into_iter().map(PreEscaped));
        Ok(())
    }
}

/// Finishes a run of which only the ending is left. False if there is none.
pub(super) fn resume(party: &mut Party) -> Result<bool> {
    let path = party.folder.path().join(journal::FILE);
    let Some(saved) = Saved::<Kept>::open(&path, &secret(party))? else { return Ok(false) };
    let ((header, common, record, ending), journal) = saved.into_header();
    let Some(meeting) = party.meeting.take_if(|_| !party.force) else { return Ok(false) };
    let closed = link::forgo(meeting);

    let mut material = Material::read(party)?;
    if let Some(change) = header.change(&Header::new(party, &material, header.run)) {
        refuse!(
            "the last run stopped before its metrics, and {change} since; undo that, or use --force at every party"
        );
    }
    let model_path = party.folder.path().join(model::FILE);
    let model = Model::load(&model_path)?;
    if model.run != hex::encode(header.run) {
        refuse!(
            "{} is from another run than the checkpoint; use --force at every party",
            model_path.display()
        );
    }
    budget::check(party, &material.input)?;
    party.context.progress.note(format!("{} finishes alone: its partners have their models", party.name()));
    disclosure::announce(party, disclosure::of_training(&party.job.roster, &party.job.agreement));
    let outcome = &mut party.outcome;
    let warnings: Vec<String>;
    (outcome.training, outcome.features, warnings) =
        serde_json::from_str(&record).map_err(|cause| Error::unreadable(&path, cause))?;
    warnings.into_iter().for_each(|warning| party.context.progress.warn(warning));
    (outcome.rows.common, outcome.rows.train, outcome.rows.test) =
        (common.len(), ending.train.len(), ending.test.len());
    (outcome.run, party.context.journal, material.common) = (Some(hex::encode(header.run)), journal, common);

    ending.conclude(party, &material, model, &closed).map(|()| true)
}

fn secret(party: &Party) -> Secret {
    party.key.secret().derive("ending")
}
