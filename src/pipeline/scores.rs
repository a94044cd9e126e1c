//! The `score` stage, and `scores.csv`.

use super::input::Input;
use super::party::Party;
use super::trial::pick;
use crate::cross::Cross;
use crate::error::Result;
use crate::job::{ModelSettings, Role};
use crate::model::Predictor;
use crate::scorecard::{Card, REASONS};
use crate::scoring::{self, Batch, Blur};
use crate::table::Column;

pub(super) struct Scores {
    pub probabilities: Vec<f64>,
    cards: Option<Vec<Card>>,
    reasons: Vec<String>,
    /// For rows of a later file: what was doubtful in each, if anything.
    pub warnings: Option<Vec<String>>,
}

/// One line of `scores.csv`.
pub(super) struct Line {
    /// In the data file.
    pub row: usize,
    /// Among the scores, if it has one.
    pub place: Option<usize>,
    /// The value of the command's own column.
    pub remark: &'static str,
}

/// Only the label party gets the scores. `columns` holds the values of the predictor's inputs.
pub(super) fn compute(
    party: &mut Party,
    settings: &ModelSettings,
    predictor: &Predictor,
    input: &Input,
    columns: &[&Column],
    rows: &[usize],
) -> Result<Option<Scores>> {
    let (batch, cross) = (Batch { predictor, columns, rows }, &mut Cross::of(settings));
    if party.role() != Role::Label {
        let step = predictor.score_step(party.private.score_step);
        let blur = Blur { step, ids: &pick(&input.id_list(), rows), secret: &party.key.secret() };
        return scoring::feature_party(&mut party.context, cross, batch, blur).map(|()| None);
    }
    let (probabilities, cards) = scoring::label_party(&mut party.context, cross, batch)?;
    Ok(Some(Scores { probabilities, cards, reasons: reasons(party, predictor), warnings: None }))
}

/// What each of a card's reasons stands for.
pub(super) fn reasons(party: &Party, predictor: &Predictor) -> Vec<String> {
    let partners = party.job.roster.holder_names()[1..].join(" + ");
    predictor.features.iter().map(|feature| party.qualified(&feature.name)).chain([partners]).collect()
}

impl Scores {
    pub fn save(
        &self,
        party: &mut Party,
        input: &Input,
        last_column: Option<&str>,
        lines: impl IntoIterator<Item = Line>,
    ) -> Result<()> {
        let mut header = vec!["id".to_owned(), "probability".into()];
        if self.cards.is_some() {
            header.push("points".into());
            header.extend((1..=REASONS).map(|rank| format!("reason_{rank}")));
        }
        party.folder.stage_csv("scores.csv", |out| {
            out.write_record(
                header
                    .iter()
                    .map(String::as_str)
                    .chain(last_column)
                    .chain(self.warnings.as_ref().map(|_| "warning")),
            )?;
            lines.into_iter().try_for_each(|Line { row, place, remark }| {
                let mut cells = vec![input.ids.shown(row)];
                cells.extend(place.map(|place| self.probabilities[place].to_string()));
                if let Some(card) = self.cards.as_ref().zip(place).map(|(cards, place)| &cards[place]) {
                    cells.push(card.points.to_string());
                    cells.extend(card.reasons.iter().map(|&reason| self.reasons[reason].clone()));
                }
                cells.resize(header.len(), String::new());
                let warning =
                    self.warnings.as_ref().map(|warnings| place.map_or("", |place| &warnings[place]));
                out.write_record(
                    cells.iter().map(String::as_str).chain(last_column.map(|_| remark)).chain(warning),
                )
            })
        })
    }
}
