//! What is made of each column of transactions. A model stores it, so that scoring does the same.

use super::Window;
use crate::table::{Content, Schema};

/// The name of the column that counts an id's rows.
pub(super) const COUNT: &str = "count";
/// The name under which the levels are counted that have no count of their own.
pub(super) const OTHER: &str = "(other)";

/// The way in which an id's rows become one.
#[derive(Clone)]
pub struct Recipe {
    pub window: Option<Window>,
    pub sources: Vec<Source>,
}

/// One column of the transactions.
#[derive(Clone)]
pub struct Source {
    pub schema: Schema,
    /// The levels that are counted, if it is a category.
    pub levels: Vec<String>,
}

impl Recipe {
    /// Checks that a stored recipe is one that training could have made.
    pub fn is_sound(&self) -> bool {
        self.window.iter().all(|window| window.days != Some(0))
    }
}

impl Source {
    /// Names the columns that it becomes.
    pub(super) fn names(&self) -> Vec<String> {
        let name = |suffix: &str| {
            format!("{}.{}", self.schema.name, if suffix.is_empty() { "(missing)" } else { suffix })
        };
        match self.schema.content {
            Content::Numbers(_) => ["sum", "mean", "min", "max"].map(name).into(),
            Content::Levels(_) => self.levels.iter().map(|level| name(level)).collect(),
        }
    }
}
