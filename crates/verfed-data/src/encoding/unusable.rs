//! The reasons that a column cannot become a feature.

use crate::table::Excluded;

/// The reason that a column is left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unusable {
    Missing,
    Constant,
    Unique,
    Rare,
    Excluded(Excluded),
}

impl Unusable {
    pub fn reason(self) -> &'static str {
        match self {
            Self::Missing => "missing in too many training rows",
            Self::Constant => "constant over the training rows",
            Self::Unique => "text with a new value in nearly every row",
            Self::Rare => "too few rows outside its commonest value",
            Self::Excluded(Excluded::Dropped) => "listed in `select.drop`",
            Self::Excluded(Excluded::Dates) => {
                "a column of dates; to use them, add a number such as an age, or list it under `categorical`"
            }
            Self::Excluded(Excluded::RowNumbers) => {
                "a column that counts the rows; to use it, list it under `keep`"
            }
        }
    }

    /// Tells whether the column's missing and special values may still make bins that WOE can tell apart.
    pub fn may_have_bins(self) -> bool {
        matches!(self, Self::Constant | Self::Rare)
    }
}
