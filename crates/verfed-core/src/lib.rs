//! What every layer of Verfed shares: errors, progress, the roster, and the formatting of messages.

mod concentrated;
mod error;
pub mod format;
mod privacy;
mod progress;
pub mod ranges;
mod roster;
pub mod spreadsheet;

pub use concentrated::Concentrated;
pub use error::{Error, Fault, Result};
pub use privacy::{Correction, Epsilon, Mechanism, PrivacySettings};
pub use progress::{Event, Observer, Progress};
pub use roster::{MAX_PARTIES, PartyId, Role, Roster, check_name};
