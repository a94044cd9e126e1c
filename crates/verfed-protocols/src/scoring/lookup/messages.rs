//! The messages of a lookup.

use serde::{Deserialize, Serialize};
use verfed_crypto::Id;
use verfed_crypto::ecdh::Point;
use verfed_net::Message;

use crate::lists::Piece;

/// The most ids in one round.
pub const MAX_IDS: usize = 4000;

pub(super) const LOOKUP: Message<Request> = Message::large("lookup");
pub(super) const EVALUATIONS: Message<Evaluations> = Message::large("evaluations");
pub(super) const ID_STATUSES: Message<Vec<IdStatus>> = Message::new("standings");
pub(super) const CHOSEN: Message<Vec<bool>> = Message::new("chosen");

/// A message from the label party: blinded ids to test, the ids to score, or a request to connect.
#[derive(Deserialize, Serialize)]
pub(super) enum Request {
    Tests(Step, Vec<Point>),
    Names(Vec<Id>),
    /// The label party wants another connection, for its next model.
    Connect,
}

/// What a round does about the lists, before its tests.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
pub(super) enum Step {
    Keep,
    /// Each partner starts to send its newest list.
    Begin,
    Continue,
    /// All have arrived, and take the place of the earlier ones.
    Switch,
}

/// A feature party's reply to a round's blinded ids.
#[derive(Deserialize, Serialize)]
pub(super) struct Evaluations {
    pub table: TableStatus,
    /// Whether the party has a newer list than the one in use.
    pub has_news: bool,
    pub piece: Option<Piece>,
    /// The answers to as many of the blinded ids as the party's limits allow, from the first on.
    pub evaluated: Vec<Point>,
    /// The status of the ids that got no answer.
    pub rest: IdStatus,
}

/// A feature party's answer about one id, ordered from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub enum IdStatus {
    Known,
    Unknown,
    /// The party has the id, and has scored it as often as it will today.
    ScoredTooOften {
        seconds_left: u32,
    },
    RateLimited,
    DailyQuotaSpent {
        seconds_left: u32,
    },
    TotalQuotaSpent,
}

/// Whether a party serves the rows that are in its file.
#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, Serialize)]
pub enum TableState {
    Current,
    /// It serves the earlier rows, because its file has a fault.
    Stale,
    /// It serves no rows.
    #[default]
    Unavailable,
}

/// What a party says of its table.
#[derive(Clone, Copy, Default, Deserialize, Serialize)]
pub struct TableStatus {
    pub state: TableState,
    /// The seconds since the rows in service were written.
    pub age: u64,
}

pub(super) fn known(statuses: &[IdStatus]) -> Vec<bool> {
    statuses.iter().map(|&status| status == IdStatus::Known).collect()
}
