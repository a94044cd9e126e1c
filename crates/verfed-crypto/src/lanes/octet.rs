//! The unit of memory that the lanes load and store.

use bytemuck::{Pod, Zeroable};

/// Eight words in memory, filling one cache line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C, align(64))]
pub(crate) struct Octet(pub [u64; 8]);

impl zeroize::DefaultIsZeroes for Octet {}
