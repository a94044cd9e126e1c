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
use crate::table::{Cell, Column, Schema};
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

/// The inputs of the label party's own model. The file need have only those that the joint model has too.
fn own_columns(
    party: &mut Party,
    Application { input, .. }: &Application,
    alone: &Predictor,
) -> Result<Vec<Column>> {
    let is_present = |schema: &&Schema| {
        input.table.position(&schema.name).is_some_and(|column| !input.table.is_unread(column))
    };
    let (present, absent): (Vec<_>, Vec<_>) = alone.schema.iter().partition(is_present);
    if !absent.is_empty() {
        let names = some_of(absent.iter().map(|schema| &schema.name));
        party.context.progress.warn(format!(
            "`alone` was trained with {names}, which this file lacks, so the gain is overstated"
        ));
    }
    let mut read = input.columns(&party.private, &present)?.into_iter();
    let columns = alone.schema.iter().map(|schema| {
        is_present(&schema).then(|| read.next()).flatten().unwrap_or_else(|| {
            let missing = schema.value(Cell::Empty, Default::default()).expect("an empty cell is missing");
            Column::of(&schema.name, schema.kind(), std::iter::repeat_n(missing, input.rows.len()))
        })
    });
    Ok(columns.collect())
}
