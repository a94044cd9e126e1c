//! Values of a later file that are unlike any in training.

use verfed_core::format::{grouped, quoted};

use super::{Content, Schema};
use crate::table::{Value, Values};

/// The fewest rows in which the share of doubtful ones says something about the file.
const LONG_COLUMN: usize = 100;

/// A reason that a row's score is less sure than usual.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Doubt {
    NewLevel,
    NeverMissing,
    FarOutOfRange,
}

impl Schema {
    /// Tells how a value is unlike those of training, if it is.
    pub fn doubt(&self, value: &Value) -> Option<Doubt> {
        let never_missing = (self.missing_share == 0.0).then_some(Doubt::NeverMissing);
        match (&self.content, value) {
            (_, Value::Number(number)) if number.is_nan() => never_missing,
            (_, Value::Level(level)) if level.is_empty() => never_missing,
            (Content::Numbers(numbers), Value::Number(number)) => {
                numbers.is_far(*number).then_some(Doubt::FarOutOfRange)
            }
            (Content::Levels(levels), Value::Level(level)) => levels.lacks(level).then_some(Doubt::NewLevel),
            _ => None,
        }
    }

    /// Finds the doubt about each row of a column that was read through this schema.
    pub fn doubts(&self, values: &Values) -> Vec<Option<Doubt>> {
        match values {
            Values::Numbers(numbers) => {
                numbers.iter().map(|&number| self.doubt(&Value::Number(number))).collect()
            }
            Values::Categories { levels, codes } => {
                let by_level: Vec<_> =
                    levels.iter().map(|level| self.doubt(&Value::Level(level.clone()))).collect();
                codes.iter().map(|&code| by_level[code as usize]).collect()
            }
        }
    }

    /// Describes how a long column as a whole differs from the one that was trained on, if it does.
    pub fn mismatch(&self, values: &Values) -> Option<String> {
        let doubts = self.doubts(values);
        let rows = Some(doubts.len()).filter(|&rows| rows >= LONG_COLUMN)?;
        let with = |doubt| doubts.iter().filter(|&&other| other == Some(doubt)).count();
        let new_share = if let Content::Levels(levels) = &self.content { levels.new_share } else { 0.0 };
        let missing = (0..rows).filter(|&row| values.is_missing(row)).count();
        let shrunk = match (&self.content, values) {
            (Content::Numbers(numbers), Values::Numbers(values)) => numbers.shrunk(values),
            _ => 0,
        };
        let faults = [
            (missing, self.missing_share + 0.5, "is missing, far more often than in training,", "the export"),
            (
                with(Doubt::NewLevel),
                new_share + 0.25,
                "has a level that training never saw",
                "how its levels are written",
            ),
            (
                with(Doubt::FarOutOfRange),
                0.5,
                "is far outside its range in training",
                "its unit, and `missing`",
            ),
            (shrunk, 0.0, "is under a tenth of its usual size in training", "its unit"),
        ];
        let (count, _, what, advice) =
            faults.into_iter().find(|fault| fault.0 as f64 > fault.1 * rows as f64)?;
        Some(format!(
            "{} {what} in {} of {} rows; check {advice}, or train again",
            quoted(&self.name),
            grouped(count),
            grouped(rows)
        ))
    }
}

impl Doubt {
    /// Words the warning for a row whose value in this column is in doubt.
    pub fn about(self, column: &str) -> String {
        let what = match self {
            Self::NewLevel => "has a level that the model does not know",
            Self::NeverMissing => "is missing, as it never was in training",
            Self::FarOutOfRange => "is far outside its range in training",
        };
        format!("{} {what}", quoted(column))
    }
}
