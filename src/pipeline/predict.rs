//! `verfed predict`: a line of `scores.csv` for every row of the label party's file.

use std::path::Path;

use super::input::Labelling;
use super::party::Party;
use super::saved::Application;
use super::scores::Line;
use crate::error::Result;
use crate::report;

pub(super) fn run(party: &mut Party, model_folder: &Path) -> Result<()> {
    let application = Application::read(party, model_folder, Labelling::Ignored)?;
    application.check_columns()?;
    let (common, Some(scores)) = application.score(party, &[])? else { return Ok(()) };
    let input = &application.input;
    party.sections.push(report::predictions(&scores.probabilities, input.table.rows() - common.len()));
    let mut places = vec![None; input.table.rows()];
    common.iter().enumerate().for_each(|(place, &index)| places[input.rows[index]] = Some(place));
    let line = |(row, place): (usize, Option<usize>)| {
        let problem = input.skipped[row].map_or("not found at a partner", |skip| skip.reason());
        Line { row, place, remark: if place.is_none() { problem } else { "" } }
    };
    party.stage("save", |party| {
        scores.save(party, input, Some("problem"), places.into_iter().enumerate().map(line))
    })
}
