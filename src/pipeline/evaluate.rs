//! `verfed evaluate`: a saved model's metrics on labelled rows. No message depends on a label's value.

use std::path::Path;

use super::comparison::compare;
use super::input::Labelling;
use super::party::Party;
use super::saved::Application;
use super::trial::pick;
use crate::error::{Error, Result};
use crate::store;

pub(super) fn run(party: &mut Party, model_folder: &Path) -> Result<()> {
    let application = Application::read(party, model_folder, Labelling::Required)?;
    let (common, scores) = application.score(party, &[])?;
    party.outcome.rows.test = common.len();
    let closed = party.close()?;
    let Some((scores, labels)) = scores.zip(application.input.labels.as_ref()) else { return Ok(()) };
    party.stage("evaluate", |party| {
        let saved = &application.model;
        let alone = saved.reference.as_ref().and_then(|reference| reference.alone.as_ref());
        let alone = alone.ok_or_else(|| {
            Error::own(format!(
                "{} is from a run that stopped before its own evaluation; run `train` again here, in a simulation with --force",
                store::model::FILE
            ))
        })?;
        let alone = alone.local_probabilities(&saved.predictor.features, &application.columns(), &common)?;
        match compare(party, &scores.probabilities, &alone, &pick(labels.open(&closed), &common)) {
            true => Ok(()),
            false => Err(Error::own("metrics need common rows of both labels, and there are none")),
        }
    })
}
