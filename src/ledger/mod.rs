//! The privacy ledger: what the label party has released about each person's label.

mod account;
mod names;

pub use account::{Draw, Entry, Ledger, Partner, Release, Restart, TrueRun};
pub use names::{Alias, Spellings};
