//! What a blind list holds for each row of a linear model without crosses: all that scoring would have sent
//! for it.
//!
//! An entry is the rounded part, a byte that says whether the row has a value unlike those in training, and
//! the reasons if the party names them.

use verfed_core::{PartyId, Result, Roster, refuse};
use verfed_data::model::{Linear, Part, Predictor};
use verfed_data::reasons::REASONS;
use verfed_data::scored::Scored;

use super::batch::Batch;
use super::terms::Terms;
use super::{JointScorer, doubts, linear, reasons};
use crate::context::Context;

const PART_BYTES: usize = 8;
const HEAD_BYTES: usize = PART_BYTES + 1;

/// Returns the model's linear part, or refuses a model or terms that a blind lookup cannot serve.
pub fn check(predictor: &Predictor, bands_only: bool) -> Result<&Linear> {
    match &predictor.part {
        _ if bands_only => {
            refuse!("lookup = \"blind\" gives the label party a partner's part, which `bands_only` forbids")
        }
        Part::Linear(linear) if linear.crosses.is_empty() => Ok(linear),
        Part::OneVsRest(_) => {
            refuse!("lookup = \"blind\" holds one part for each row, and one-vs-rest has one for each class")
        }
        _ => refuse!(
            "lookup = \"blind\" needs a linear model without `crosses`, since a partner's part of any other \
             depends on the request"
        ),
    }
}

/// Makes a feature party's entry for each row.
pub fn entries(roster: &Roster, batch: Batch, terms: Terms, doubtful: &[bool]) -> Result<Vec<u8>> {
    let part = check(batch.predictor, terms.bands_only)?;
    let parts = linear::format(roster).quantise(&linear::rounded_parts(part, batch, terms.step).1);
    let reasons = if terms.names_reasons { reasons::words(part, batch) } else { Vec::new() };
    let (mut reasons, mut entries) = (reasons.chunks(2 * REASONS), Vec::new());
    for (part, &is_doubtful) in parts.into_iter().zip(doubtful) {
        entries.extend(part.to_le_bytes());
        entries.push(is_doubtful.into());
        entries.extend(reasons.next().into_iter().flatten().flat_map(|word| word.to_le_bytes()));
    }
    Ok(entries)
}

impl JointScorer {
    /// Returns the bytes of each of a partner's entries.
    pub fn entry_width(&self, partner: PartyId) -> usize {
        HEAD_BYTES + usize::from(self.reasons.are_named_by(partner)) * 2 * REASONS * size_of::<u32>()
    }

    /// Scores rows from each partner's entries for them, and adds the partners' doubts to `warnings`.
    pub fn score_entries(
        &self,
        context: &mut Context,
        batch: Batch,
        entries: &[Vec<Vec<u8>>],
        warnings: &mut [String],
    ) -> Result<Scored> {
        let (part, roster) = (check(batch.predictor, self.is_bands_only())?, context.link.roster().clone());
        let partners = roster.feature_parties();
        for (&partner, entries) in partners.iter().zip(entries) {
            doubts::add(roster.name(partner), entries.iter().map(|entry| entry[PART_BYTES] != 0), warnings);
        }
        let number = |entry: &Vec<u8>| i64::from_le_bytes(entry.as_chunks().0[0]);
        let others = linear::summed(
            linear::format(&roster),
            entries.iter().map(|entries| entries.iter().map(number).collect()).collect(),
        );
        let explained = self.reasons.explain(&mut context.link, part, batch, &others, |_, partner| {
            let entries = &entries
                [partners.iter().position(|&other| other == partner).expect("only partners name reasons")];
            Ok(entries
                .iter()
                .flat_map(|entry| entry[HEAD_BYTES..].as_chunks().0)
                .map(|&word| u32::from_le_bytes(word))
                .collect())
        })?;
        let own = part.parts(&batch.predictor.features, batch.columns, batch.rows);
        let scores = own.iter().zip(others).map(|(own, others)| own + others).collect();
        Ok(batch.predictor.predicted(&[scores], (batch.columns, batch.rows), explained))
    }
}
