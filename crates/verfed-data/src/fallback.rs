//! The label party's model for the people whom a partner lacks.

use verfed_core::Result;

use crate::model::Predictor;
use crate::scored::Scored;
use crate::table::{Column, Content, Levels, Schema, Values};

/// The name of the column that says whether a partner lacks a row. It is worded as a reason.
const UNMATCHED: &str = "(unknown to a partner)";

/// A model on the label party's own columns and, as its last feature, on whether a row was matched.
#[derive(Clone)]
pub struct Fallback {
    pub predictor: Predictor,
}

impl Fallback {
    /// Makes the column that says whether a partner lacks each row, and its schema.
    pub fn matched_column(is_matched: &[bool]) -> (Column, Schema) {
        let levels = vec!["yes".to_owned(), "no".into()];
        let content = Content::Levels(Levels::new(levels.clone(), true, 0.0));
        let values =
            Values::Categories { levels, codes: is_matched.iter().copied().map(u32::from).collect() };
        (
            Column { name: UNMATCHED.into(), values },
            Schema { name: UNMATCHED.into(), missing: Vec::new(), missing_share: 0.0, content },
        )
    }

    /// Lists the inputs that are read from a file.
    pub fn inputs(&self) -> Vec<&Schema> {
        self.predictor.schema.iter().filter(|schema| schema.name != UNMATCHED).collect()
    }

    /// Scores rows that were not matched. `columns` holds the values of its [`inputs`](Self::inputs).
    pub fn score(&self, party: &str, columns: &[&Column], rows: &[usize]) -> Result<Scored> {
        let (matched, _) = Self::matched_column(&vec![false; rows.iter().max().map_or(0, |last| last + 1)]);
        let mut columns = columns.to_vec();
        if let Some(place) = self.predictor.schema.iter().position(|schema| schema.name == UNMATCHED) {
            columns.insert(place, &matched);
        }
        self.predictor.local_scores(party, &columns, rows)
    }
}
