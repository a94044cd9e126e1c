//! The label party's model for the people whom a partner lacks.

use verfed_core::Result;

use crate::model::Predictor;
use crate::scored::Scored;
use crate::table::{Column, Content, Numbers, Schema, Unit, Values};

/// The name of the column that says whether every partner has a row.
const MATCHED: &str = "(known to the partners)";

/// A model on the label party's own columns and, as its last input, on whether a row was matched.
#[derive(Clone)]
pub struct Fallback {
    pub predictor: Predictor,
}

impl Fallback {
    /// Makes that column, and its schema.
    pub fn matched_column(is_matched: &[bool]) -> (Column, Schema) {
        let values = Values::Numbers(is_matched.iter().copied().map(f64::from).collect());
        let numbers =
            Numbers { decimal: None, unit: Some(Unit::Plain), range: Some([0.0, 1.0]), typical: 1.0 };
        let schema = Schema {
            name: MATCHED.into(),
            missing: Vec::new(),
            missing_share: 0.0,
            content: Content::Numbers(numbers),
        };
        (Column { name: MATCHED.into(), values }, schema)
    }

    /// Lists the inputs that are read from a file.
    pub fn inputs(&self) -> &[Schema] {
        match &self.predictor.schema[..] {
            [inputs @ .., last] if last.name == MATCHED => inputs,
            inputs => inputs,
        }
    }

    /// Scores rows that were not matched. `columns` holds the values of its [`inputs`](Self::inputs).
    pub fn score(&self, party: &str, columns: &[&Column], rows: &[usize]) -> Result<Scored> {
        let (matched, _) = Self::matched_column(&vec![false; rows.iter().max().map_or(0, |last| last + 1)]);
        self.predictor.local_scores(party, &[columns, &[&matched]].concat(), rows)
    }
}
