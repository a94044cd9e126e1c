//! `scores.csv`, for the rows that training scored and for a later file.

use verfed_core::Result;
use verfed_data::scorecard::REASONS;

use crate::output::Folder;
use crate::stages::fitted_model::FittedModel;
use crate::stages::read::Input;
use crate::stages::score::Scores;

/// Stages a line for every row of a later file, with its score or the reason why it has none.
pub fn predictions(folder: &mut Folder, input: &Input, common: &[usize], scores: &Scores) -> Result<()> {
    let mut places = vec![None; input.table.rows()];
    for (place, &index) in common.iter().enumerate() {
        places[input.rows[index]] = Some(place);
    }
    let line = |(row, place): (usize, Option<usize>)| {
        let problem = input.skipped[row].map_or("not found at a partner", |skip| skip.reason());
        Line { row, place, remark: if place.is_none() { problem } else { "" } }
    };
    save(scores, folder, input, Some("problem"), places.into_iter().enumerate().map(line))
}

/// Stages a line for each row that training scored, in the file's order.
pub(super) fn of_training(
    folder: &mut Folder,
    FittedModel { data, split, plan, scores, .. }: &FittedModel,
) -> Result<()> {
    let Some(scores) = scores else { return Ok(()) };
    let line = |(place, index): (usize, usize)| Line {
        row: data.input.rows[index],
        place: Some(place),
        remark: if place < split.test.len() { "true" } else { "false" },
    };
    let mut lines: Vec<_> = split.scored(plan).into_iter().enumerate().map(line).collect();
    lines.sort_unstable_by_key(|line| line.row);
    save(scores, folder, &data.input, plan.agreement.split.score_train.then_some("held_out"), lines)
}

/// One line of `scores.csv`.
struct Line {
    /// Its row in the data file.
    row: usize,
    /// Its place among the scores, if it has one.
    place: Option<usize>,
    /// The value of the command's own column.
    remark: &'static str,
}

fn save(
    scores: &Scores,
    folder: &mut Folder,
    input: &Input,
    last_column: Option<&str>,
    lines: impl IntoIterator<Item = Line>,
) -> Result<()> {
    let mut header = vec!["id".to_owned()];
    header.extend((!scores.is_bands_only).then(|| "probability".into()));
    header.extend(scores.bands.as_ref().map(|_| "band".into()));
    if scores.row_points.is_some() {
        header.push("points".into());
        header.extend((1..=REASONS).map(|rank| format!("reason_{rank}")));
    }
    folder.stage_csv("scores.csv", |out| {
        out.write_record(
            header
                .iter()
                .map(String::as_str)
                .chain(last_column)
                .chain(scores.warnings.as_ref().map(|_| "warning")),
        )?;
        for Line { row, place, remark } in lines {
            let mut cells = vec![input.ids.shown(row)];
            if let Some(probability) = place.map(|place| scores.probabilities[place]) {
                cells.extend((!scores.is_bands_only).then(|| probability.to_string()));
                cells.extend(scores.bands.as_ref().map(|bands| bands.of(probability).to_string()));
            }
            if let Some(own) =
                scores.row_points.as_ref().zip(place).map(|(row_points, place)| &row_points[place])
            {
                cells.push(own.points.to_string());
                cells.extend(own.reasons.iter().map(|&reason| scores.reasons[reason].clone()));
            }
            cells.resize(header.len(), String::new());
            let warning = scores.warnings.as_ref().map(|warnings| place.map_or("", |place| &warnings[place]));
            out.write_record(
                cells.iter().map(String::as_str).chain(last_column.map(|_| remark)).chain(warning),
            )?;
        }
        Ok(())
    })
}
