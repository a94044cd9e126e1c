//! Why a column is dropped.

use serde::{Deserialize, Serialize};

/// The rule that dropped a column, which is all that its owner is told.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub enum DropRule {
    LowIv,
    Flat,
    Correlated,
    Inflated,
    NotTop,
    WrongSign,
}

impl DropRule {
    pub fn reason(self) -> &'static str {
        match self {
            Self::LowIv => "IV below min_iv",
            Self::Flat => "one WOE for every row",
            Self::Correlated => "correlation above max_correlation",
            Self::Inflated => "VIF above max_vif",
            Self::NotTop => "not among the top by IV",
            Self::WrongSign => "coefficient of the wrong sign",
        }
    }
}
