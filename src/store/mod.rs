//! Every file that a later release must open: models, checkpoints, keys, ledgers, quotas, cached lists, noisy
//! sums and a node's store.
//!
//! Each format has its own types here, apart from the working types, so that those can be renamed and
//! reshaped freely. The types of a released format never change. A new format gets new ones, and the
//! older ones get a migration.

pub mod checkpoint;
mod convert;
pub mod key;
pub mod ledger;
pub mod lists;
pub mod model;
pub mod node;
pub mod noisy_sums;
pub mod quota;
mod replace;
mod version;
