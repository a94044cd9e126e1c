//! Online scoring. Each model in service has a thread that watches the table and one that keeps a link and
//! scores, so that the next model can get ready beside the last. At the label party another thread answers
//! HTTP.

mod decision_log;
mod feature_party;
mod feature_service;
mod held_models;
pub mod http;
mod label_party;
mod label_service;
mod limits;
mod list;
mod liveness;
mod log_file;
mod model;
mod query;
mod query_log;
mod reload;
mod rollout;
mod session;
mod table;

pub use decision_log::DecisionLog;
pub use feature_party::ServiceState;
pub use feature_service::run as run_feature_party;
pub use held_models::HeldModels;
pub use label_service::{LabelService, run as run_label_party};
pub use limits::{Limits, default_scores_an_id};
pub use list::ListMaker;
pub use model::{Loaded, ServedModel};
pub use query::QueryReader;
pub use query_log::QueryLog;
pub use reload::TableWatcher;
pub use session::Sessions;
pub use table::ServedTable;
