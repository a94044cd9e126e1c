//! `scores.csv`, for the rows that training scored and for a later file.

use verfed_core::Result;
use verfed_data::bands::Bands;
use verfed_data::reasons::REASONS;
use verfed_data::response::{Family, Response};
use verfed_data::scored::Scored;
use verfed_data::target::Target;

use crate::output::Folder;
use crate::stages::read::Input;
use crate::stages::score::{Scores, Unmatched};

/// What decides the columns of the file.
#[derive(Clone, Copy)]
pub struct ScoreFormat<'a> {
    /// The joint model's scores, which have points and reasons or lack them.
    pub joint: &'a Scored,
    pub response: &'a Response,
    pub bands: Option<&'a Bands>,
    pub is_bands_only: bool,
    pub has_fallback: bool,
}

/// A row that training scored.
pub struct TrainingLine<'a> {
    /// Its index into `Input::rows`.
    pub row: usize,
    /// A model's scores, and its place among them.
    pub score: (&'a Scored, usize),
    pub is_matched: bool,
    pub is_held_out: bool,
    /// The true labels, and the scores of the label party's own model, with its place among them.
    pub truth: (&'a Target, &'a Scored, usize),
}

/// Stages a line for every row of a later file, with its score or the reason why it has none.
pub fn predictions(
    folder: &mut Folder,
    input: &Input,
    response: &Response,
    common: &[usize],
    Scores { joint, bands, is_bands_only, warnings }: &Scores,
    unmatched: Option<&Unmatched>,
) -> Result<()> {
    let mut scores = vec![None; input.table.rows()];
    let alone = unmatched.map(|Unmatched { rows, scored, warnings }| (&rows[..], scored, warnings, false));
    for (rows, scored, warnings, is_matched) in [(common, joint, warnings, true)].into_iter().chain(alone) {
        for (place, &index) in rows.iter().enumerate() {
            scores[input.rows[index]] = Some(((scored, place), &warnings[place], is_matched));
        }
    }
    let line = |row: usize| match scores[row] {
        Some((score, warning, is_matched)) => {
            Line { row, score: Some((score, is_matched)), cells: vec![String::new(), warning.clone()] }
        }
        None => {
            let problem = input.skipped[row].map_or("not found at a partner", |skip| skip.reason());
            Line { row, score: None, cells: vec![problem.into(), String::new()] }
        }
    };
    let format = ScoreFormat {
        joint,
        response,
        bands: bands.as_ref(),
        is_bands_only: *is_bands_only,
        has_fallback: unmatched.is_some(),
    };
    format.save(folder, input, &["problem", "warning"], (0..scores.len()).map(line))
}

/// Stages a line for each row that training scored, in the file's order.
pub fn of_training(
    folder: &mut Folder,
    input: &Input,
    format: ScoreFormat,
    mut lines: Vec<TrainingLine>,
    has_training_rows: bool,
) -> Result<()> {
    let first = usize::from(!has_training_rows);
    let has_times = format.response.family == Family::Survival;
    let line = |TrainingLine { row, score, is_matched, is_held_out, truth: (target, alone, place) }| {
        let mut cells = vec![
            is_held_out.to_string(),
            target.shown(place),
            format.prediction(alone, place).swap_remove(0),
        ];
        cells.extend(target.times.as_ref().map(|times| times[place].to_string()));
        Line { row: input.rows[row], score: Some((score, is_matched)), cells: cells.split_off(first) }
    };
    lines.sort_unstable_by_key(|line| line.row);
    format.save(
        folder,
        input,
        &["held_out", "label", "alone", "time"][first..3 + usize::from(has_times)],
        lines.into_iter().map(line),
    )
}

/// One line of `scores.csv`.
struct Line<'a> {
    /// Its row in the data file.
    row: usize,
    /// Its score, if it has one, and whether that is the joint model's.
    score: Option<((&'a Scored, usize), bool)>,
    /// The values of the command's own columns.
    cells: Vec<String>,
}

impl ScoreFormat<'_> {
    fn save<'a>(
        self,
        folder: &mut Folder,
        input: &Input,
        names: &[&str],
        lines: impl Iterator<Item = Line<'a>>,
    ) -> Result<()> {
        let reasons = (1..=REASONS).map(|rank| format!("reason_{rank}")).collect();
        let own = names.iter().map(|&name| name.into()).collect();
        let by_class = self.response.classes.iter().map(|class| format!("probability_{class}"));
        let prediction =
            [self.response.family.prediction_name().into()].into_iter().chain(by_class).collect();
        let header =
            self.arrange(["id", "band", "points", "model"].map(String::from), prediction, reasons, own);
        folder.stage_csv("scores.csv", |out| {
            out.write_record(header)?;
            for Line { row, score, cells } in lines {
                let (mut fixed, mut reasons): ([String; 4], _) = (Default::default(), Vec::new());
                let mut prediction = vec![String::new(); 1 + self.response.classes.len()];
                fixed[0] = input.ids.shown(row);
                if let Some(((scored, place), is_matched)) = score {
                    prediction = self.prediction(scored, place);
                    fixed[1] = self
                        .bands
                        .map(|bands| bands.of(scored.predictions[place]).to_string())
                        .unwrap_or_default();
                    fixed[2] =
                        scored.points.as_ref().map(|points| points[place].to_string()).unwrap_or_default();
                    fixed[3] = if is_matched { "joint" } else { "alone" }.into();
                    reasons.extend(scored.reasons_of(place).into_iter().flatten().cloned());
                }
                reasons.resize(REASONS, String::new());
                out.write_record(self.arrange(fixed, prediction, reasons, cells))?;
            }
            Ok(())
        })
    }

    /// Writes a row's prediction: one number, or its likeliest class and then each class's probability.
    fn prediction(self, scored: &Scored, place: usize) -> Vec<String> {
        let first = scored.class_of(place).map_or_else(
            || scored.predictions[place].to_string(),
            |class| self.response.classes[class].clone(),
        );
        [first]
            .into_iter()
            .chain(scored.by_class.iter().map(|probabilities| probabilities[place].to_string()))
            .collect()
    }

    /// Puts a line's cells in order, without those that the file does not have. Reasons follow the points,
    /// and come last where there are none.
    fn arrange(
        self,
        [id, band, points, model]: [String; 4],
        prediction: Vec<String>,
        mut reasons: Vec<String>,
        own: Vec<String>,
    ) -> Vec<String> {
        let mut cells = vec![id];
        cells.extend(prediction.into_iter().filter(|_| !self.is_bands_only));
        cells.extend(self.bands.map(|_| band));
        if self.joint.points.is_some() {
            cells.push(points);
            cells.append(&mut reasons);
        }
        cells.extend(own.into_iter().chain(self.has_fallback.then_some(model)));
        cells.extend(reasons.into_iter().filter(|_| self.joint.reasons.is_some()));
        cells
    }
}
