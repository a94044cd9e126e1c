//! Lists that one party keys once with RFC 9497's function, and of which its partner keeps the tags.
//!
//! The partner can test an id against the tags only with the keyholder's help, which shows the keyholder
//! nothing of that id. Alignment and online lookups both use this.

mod blind;
mod keyed;
mod tags;
mod update;

pub use blind::BlindList;
pub use keyed::KeyedList;
pub(crate) use tags::tag;
pub use tags::{MAX_IDS, Tag, TagList};
pub(crate) use update::{PartialUpdate, Piece, Update};
