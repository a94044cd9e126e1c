//! `report.html`: one page that needs no network and runs no script.
//!
//! A party renders its own page from what it holds, so the page can show nothing else. All text goes
//! through `maud`, which escapes it.

mod audit;
mod chart;
mod coverage;
mod cutoffs;
mod data;
mod drift;
mod features;
mod forest;
mod model;
mod page;
mod performance;
mod predictions;
mod quality;
mod sweep;
mod training;
mod widgets;

pub use audit::audit;
pub use chart::{CHART_PREFIX, chart_files};
pub use coverage::{coverage, fallback};
pub use cutoffs::{Ranking, Unit, cutoffs};
pub use data::{DataFacts, Population, SplitMethod, data, split};
pub use drift::{RecountedFeature, drift, stability};
pub use features::{BinRow, FeatureRow, PointsRow, features};
pub use forest::Importance;
pub use model::CoefficientRow;
pub use page::page;
pub use performance::{bands, performance, summary};
pub use predictions::predictions;
pub use quality::{quality, worth};
pub use sweep::sweep;
pub use training::{TrainingTables, training};
pub use widgets::Section;
