//! One row for each id of a table of transactions, under `duplicates = "aggregate"`.
//!
//! The file is read twice, a block at a time. A [`Survey`] finds the kinds of its columns and its latest
//! date, and an [`Aggregator`] then adds up the rows in the window.

mod aggregator;
mod period;
mod recipe;
mod survey;
mod totals;
mod window;

use std::collections::BTreeMap;

pub use aggregator::{Aggregation, Aggregator};
pub use recipe::{Recipe, Source};
pub use survey::Survey;
use verfed_core::Result;
pub use window::{Window, WindowEnd};

use super::{Condition, IdRules, ParseOptions, Table};

/// A party's settings that bear on aggregation.
pub struct Settings<'a> {
    pub id: &'a [String],
    pub id_rules: IdRules<'a>,
    pub options: ParseOptions<'a>,
    pub window: Option<Window>,
    pub consent: Option<&'a str>,
    pub require: &'a BTreeMap<String, Condition>,
    /// The columns that say one thing of an id, such as its label, and so are not aggregated.
    pub carried: Vec<&'a str>,
    pub drop: &'a [String],
    pub categorical: &'a [String],
}

impl Settings<'_> {
    /// Finds whether each row of a block meets `require`.
    fn admitted(&self, block: &Table) -> Result<Vec<bool>> {
        block.meets_all(self.require, self.options)
    }
}
