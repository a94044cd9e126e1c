//! A party's data: typed cells first, then ids, labels and features from the cells.

pub mod aggregate;
mod builder;
mod cell;
mod cells;
mod column;
mod condition;
mod date;
mod days;
mod ids;
mod labels;
mod layout;
mod limits;
mod number;
mod outcomes;
mod patterns;
mod repeats;
mod schema;
mod spelling;
mod storage;
mod stray_rows;
mod texts;
mod unpack_limits;
mod vectors;
pub mod widen;

pub use builder::Builder;
pub use cell::Cell;
use cells::Cells;
pub use cells::Stored;
pub use column::{Column, ColumnKind, Value, Values};
pub use condition::Condition;
pub use date::{Date, is_date};
pub use days::{MONTH, parse_day};
pub use ids::{Country, Duplicates, IdRules, IdStatistics, Ids, Normalise, SkipReason};
pub use labels::LabelValues;
pub use layout::{Layout, is_unnamed};
pub use limits::{MAX_COLUMNS, MAX_ROW_BYTES, MAX_ROWS};
pub use number::Decimal;
pub use outcomes::exposure_fault;
pub use patterns::fits;
pub use schema::{
    Content, Doubt, Excluded, Inferred, Levels, MIN_LEVEL_ROWS, Numbers, ParseOptions, Schema, Unit,
};
pub use spelling::{same_name, truth};
pub use storage::{Format, Table};
pub use stray_rows::is_footer;
use texts::Texts;
pub use unpack_limits::UnpackLimits;
