//! A finder and a keyholder, as one of them sees the pair.

use verfed_core::PartyId;
use verfed_crypto::Hash;

/// What one side of a pair knows before it starts.
#[derive(Clone, Copy)]
pub(super) struct Pairing {
    pub peer: PartyId,
    pub hash: Hash,
    /// The length of the peer's list.
    pub theirs: usize,
}
