//! Finding the rows of one round of online scoring, in the partners' [lists](crate::lists). It takes the
//! place of alignment.
//!
//! ```text
//! label → features   lookup        the ids, blinded; and the next step in fetching the lists
//! features → label   evaluations   as many as its limits allow; the state of its table; and a piece of its list
//! label → features   lookup        unless the lookup is blind: the ids that are in every list
//! features → label   standings     for each of those, whether it will score it
//! label → features   chosen        with several feature parties: the ids that all will score
//! ```
//!
//! Scoring follows, unless the lookup is blind: the entries in the lists are then the partners' parts. A
//! round without ids only asks for the state of the tables. All partners send their lists together and switch
//! together, so that their masks cancel.

mod client;
mod messages;
mod server;
#[cfg(test)]
mod tests;

pub use client::{Client, Found};
pub use messages::{IdStatus, MAX_IDS, TableState, TableStatus};
pub use server::{Admitted, Event, List, Server};
