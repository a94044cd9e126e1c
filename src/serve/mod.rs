//! Online scoring. The party's own thread watches its table, another keeps the link and scores, and at the
//! label party a third answers HTTP.

mod feature_party;
pub mod http;
mod label_party;
mod limits;
mod liveness;
mod model;
mod query;
mod query_log;
mod reload;
mod session;
mod table;
mod threads;

pub use feature_party::FeatureScorer;
pub use label_party::LabelScorer;
pub use limits::Limits;
pub use model::ServedModel;
pub use query::QueryReader;
pub use query_log::QueryLog;
pub use reload::TableWatcher;
pub use session::{Scorer, SessionLoop};
pub use table::ServedTable;
pub use threads::{HttpServer, run};
