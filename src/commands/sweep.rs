//! `verfed sweep`: what each ε and each penalty costs in accuracy. It aligns once, and trains many times.

use verfed_core::Result;

use super::opening;
use super::results::Results;
use super::setup::Setup;
use crate::output::Folder;
use crate::session::Session;
use crate::simulate::sweep::Points;
use crate::stages::Purpose;

/// Trains at every point and, at the label party, measures the results.
pub fn run(setup: &Setup, session: &mut Session, folder: &mut Folder, points: &Points) -> Result<Results> {
    opening::check_two_classes(setup, "it measures label privacy, which covers only labels of yes or no")?;
    let (data, common) = opening::read_and_align(setup, session)?;
    let scores = points.train_all(&mut session.context, &data, &common, &setup.plan(Purpose::Model))?;

    let closed = session.close(folder)?;
    let mut results = Results { rows: scores.rows, ..Results::default() };
    if let Some(labels) = &data.input.labels {
        let figures = scores.conclude(&mut session.context.progress, folder, labels.open(&closed))?;
        results.add_sweep(figures, points.repeats);
    }
    Ok(results)
}
