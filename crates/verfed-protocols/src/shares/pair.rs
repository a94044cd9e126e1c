//! One party's end of a computation on shares.

use std::iter;

use verfed_core::{PartyId, Result};
use verfed_crypto::bits::{Bits, pack, packed_words, unpack};
use verfed_net::Array;

use super::numbers::Shares;
use crate::context::Context;

pub(super) const MASKED_OPERANDS: Array<u64> = Array::new("masked operands");
const OPENED_SHARES: Array<u64> = Array::new("opened shares");

/// This party and the peer that it holds shares with. Both must make the same calls with the same sizes.
pub struct Pair<'a> {
    pub context: &'a mut Context,
    pub peer: PartyId,
}

impl<'a> Pair<'a> {
    pub fn new(context: &'a mut Context, peer: PartyId) -> Self {
        Self { context, peer }
    }

    /// Returns whether this party is the one that adds public constants: the label party, if it is one of the
    /// two.
    pub fn is_first(&self) -> bool {
        let (me, label) = (self.context.link.me(), self.context.link.roster().label_party());
        me == label || self.peer != label && me < self.peer
    }

    /// Adds a public number to each value.
    pub fn plus(&self, shares: Shares, constant: i64) -> Shares {
        if self.is_first() { shares.plus(iter::repeat(constant as u64)) } else { shares }
    }

    pub fn not(&self, bits: &Bits) -> Bits {
        if self.is_first() { !bits } else { bits.clone() }
    }

    /// Shows these bits to both parties.
    pub fn open_bits(&mut self, bits: &Bits) -> Result<Bits> {
        let theirs = self.exchange(OPENED_SHARES, bits.words(), bits.words().len())?;
        Ok(bits ^ &Bits::from_words(theirs, bits.len()))
    }

    /// Returns this party's share of a public bit, so many times over.
    pub fn constant(&self, bit: bool, len: usize) -> Bits {
        Bits::filled(bit && self.is_first(), len)
    }

    /// Shows the peer these planes where `for_peer` is set, and returns the rest of them. The peer must give
    /// the opposite marks.
    pub fn open_each_to_one(&mut self, planes: &[Bits], for_peer: &Bits) -> Result<Vec<Bits>> {
        let (all, marks) = (Bits::concat(planes), Bits::concat(planes.iter().map(|_| for_peer)));
        let theirs = self.exchange(OPENED_SHARES, (&all & &marks).words(), all.words().len())?;
        Ok((&(&all ^ &Bits::from_words(theirs, all.len())) & &!&marks).split(planes.len()))
    }

    /// Shows these bits to one of the two parties, and returns them there.
    pub fn open_bits_to(&mut self, learner: PartyId, bits: &Bits) -> Result<Option<Bits>> {
        if learner == self.peer {
            return self.exchange(OPENED_SHARES, bits.words(), 0).map(|_| None);
        }
        let theirs = self.exchange(OPENED_SHARES, &[], bits.words().len())?;
        Ok(Some(bits ^ &Bits::from_words(theirs, bits.len())))
    }

    /// Shows these numbers to one of the two parties, and returns them there.
    pub fn open_to(&mut self, learner: PartyId, shares: &Shares) -> Result<Option<Vec<i64>>> {
        let unused = 64 - shares.bits;
        if learner == self.peer {
            let packed = pack(&shares.words, shares.bits);
            return self.exchange(OPENED_SHARES, &packed, 0).map(|_| None);
        }
        let words = packed_words(shares.len(), shares.bits);
        let theirs = unpack(&self.exchange(OPENED_SHARES, &[], words)?, shares.bits, shares.len());
        let signed = |(own, theirs): (&u64, u64)| (own.wrapping_add(theirs) << unused) as i64 >> unused;
        Ok(Some(shares.words.iter().zip(theirs).map(signed).collect()))
    }

    /// Sends some words and receives so many. An empty message is not sent.
    pub(super) fn exchange(&mut self, kind: Array<u64>, own: &[u64], due: usize) -> Result<Vec<u64>> {
        let link = &mut self.context.link;
        link.begin_round();
        if !own.is_empty() {
            link.send_array(self.peer, kind, own)?;
        }
        if due == 0 { Ok(Vec::new()) } else { link.receive_array(self.peer, kind, due) }
    }
}
