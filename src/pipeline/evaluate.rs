//! `verfed evaluate`: a saved model's metrics on labelled rows. No message depends on a label's value.

use std::path::Path;

use super::comparison::compare;
use super::input::Labelling;
use super::party::Party;
use super::saved::Application;
use super::training_rows;
use super::trial::pick;
use crate::error::{Result, refuse};
use crate::model::{Predictor, Reference};
use crate::store;
use crate::table::Column;
use crate::words::{count, grouped, some_of};

pub(super) fn run(party: &mut Party, model_folder: &Path) -> Result<()> {
    let application = Application::read(party, model_folder, Labelling::Required)?;
    application.check_columns()?;
    let Application { model, input, .. } = &application;
    let alone = match &model.reference {
        Some(Reference { alone: Some(alone), .. }) => Some((alone, own_columns(party, &application, alone)?)),
        Some(_) => refuse!(
            "{} is from a run that stopped before its own evaluation; run `train` again here, in a simulation with --force",
            store::model::FILE
        ),
        None => None,
    };
    let (common, scores) = application.score(party, &[])?;
    party.outcome.rows.test = common.len();
    let closed = party.close()?;
    let (Some(scores), Some(labels), Some((alone, columns)), Some(reference)) =
        (scores, &input.labels, alone, &model.reference)
    else {
        return Ok(());
    };
    party.stage("evaluate", |party| {
        let fingerprints = training_rows::fingerprints(input, &application.columns(), &common);
        let is_new = |&place: &usize| reference.training_rows.binary_search(&fingerprints[place]).is_err();
        let places: Vec<_> = (0..common.len()).filter(is_new).collect();
        (party.outcome.rows.train, party.outcome.rows.test) = (common.len() - places.len(), places.len());
        if places.is_empty() && !common.is_empty() {
            refuse!(
                "the model was trained on all {} common rows, so they cannot measure it; give it other rows",
                grouped(common.len())
            );
        } else if places.len() < common.len() {
            let rows = count(party.outcome.rows.train, "row");
            party
                .context
                .progress
                .warn(format!("{rows} left out of the metrics: the model was trained on them"));
        }
        let rows = pick(&common, &places);
        let alone = alone.local_probabilities(&columns.iter().collect::<Vec<_>>(), &rows)?;
        if !compare(party, &pick(&scores.probabilities, &places), &alone, &pick(labels.open(&closed), &rows))
        {
            refuse!("metrics need common rows of both labels, and there are none");
        }
        Ok(())
    })
}

/// The inputs of the label party's own model. Without one of them, the gain would be overstated.
fn own_columns(
    party: &Party,
    Application { input, .. }: &Application,
    alone: &Predictor,
) -> Result<Vec<Column>> {
    let is_absent =
        |name: &&String| input.table.position(name).is_none_or(|column| input.table.is_unread(column));
    let absent = some_of(alone.schema.iter().map(|schema| &schema.name).filter(is_absent));
    if !absent.is_empty() {
        refuse!(
            "{} lacks {absent}; `evaluate` needs all the columns that this party trained with, to measure `alone`",
            input.table.file()
        );
    }
    input.columns(&party.private, &Vec::from_iter(&alone.schema))
}
