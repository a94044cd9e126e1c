//! Both sides of a cross product, over any back end. The parent module has the message flow.

use std::collections::BTreeMap;
use std::ops::Range;

use verfed_core::format::count;
use verfed_core::{PartyId, Result, refuse};
use verfed_net::{LOOKAHEAD, Link};

use super::arbiter::Arbiter;
use super::backend::{Backend, PublicKey, Sizes};
use super::cipher::Cipher;
use super::columns::Factor;
use super::holder::KeyHolder;
use super::lattice::Lattice;
use super::messages::{CIPHERTEXTS, ENCRYPTED_SUMS, MASKED_SUMS, PUBLIC_KEY};
use super::paillier::Paillier;
use super::plain::Plain;
use super::shape::Shape;
use super::slots::SlotKeys;
use crate::context::Context;

/// One party's end of all its products in a run. Its key lasts as long as it does.
pub struct CrossProduct {
    pub(super) cipher: Cipher,
    pub(super) slot_keys: SlotKeys,
    pub(super) backend: Box<dyn Backend>,
    pub(super) key: Option<KeyHolder>,
    /// The peers that have this party's public key.
    key_sent_to: Vec<PartyId>,
    pub(super) peer_keys: BTreeMap<PartyId, Box<dyn PublicKey>>,
    /// The ciphertexts received so far, while they are wanted for later.
    pub(super) kept_ciphertexts: Option<Vec<u8>>,
}

/// Sums that are with the peer, to be decrypted.
pub struct PendingSums {
    peer: PartyId,
    masks: Vec<i64>,
}

impl CrossProduct {
    /// Prepares for products under this cipher. Keys are made when they are first needed.
    pub fn new(cipher: Cipher) -> Self {
        let backend: Box<dyn Backend> = match cipher {
            Cipher::Lattice => Box::new(Lattice),
            Cipher::Paillier { key_bits } => Box::new(Paillier { bits: key_bits }),
            Cipher::Plain => Box::new(Plain),
        };
        Self {
            cipher,
            slot_keys: SlotKeys::default(),
            backend,
            key: None,
            key_sent_to: Vec::new(),
            peer_keys: BTreeMap::new(),
            kept_ciphertexts: None,
        }
    }

    /// Makes this party encrypt under an arbiter's Paillier key, and has the arbiter decrypt.
    pub fn use_arbiter(&mut self, link: &mut Link, arbiter: PartyId, key_bits: usize) -> Result<()> {
        self.key =
            Some(KeyHolder::Arbiter(Arbiter::start(link, arbiter, Paillier { bits: key_bits })?.into()));
        Ok(())
    }

    /// Tells the arbiter, if there is one, that no more requests will come.
    pub fn finish(self, link: &mut Link) -> Result<()> {
        match self.key {
            Some(KeyHolder::Arbiter(arbiter)) => arbiter.finish(link),
            _ => Ok(()),
        }
    }

    /// Runs the side of `A`, when the sums are for the peer.
    pub fn encrypt_for(&mut self, context: &mut Context, peer: PartyId, a: Factor) -> Result<()> {
        self.run(context, peer, Some(a), None, Recipient::Multiplier).map(drop)
    }

    /// Runs the side of `A`, and returns what it decrypts: the sums, or its shares of them.
    pub fn ask(&mut self, context: &mut Context, peer: PartyId, a: Factor) -> Result<Vec<i64>> {
        Ok(self.run(context, peer, Some(a), None, Recipient::KeyHolder)?.0)
    }

    /// Runs the side of `B`, when the sums are for the peer.
    pub fn answer(&mut self, context: &mut Context, peer: PartyId, b: Factor) -> Result<()> {
        self.run(context, peer, None, Some(b), Recipient::KeyHolder).map(drop)
    }

    /// Runs the side of `B` so that each party gets shares of the sums modulo 2^64, and returns this party's.
    pub fn answer_in_shares(&mut self, context: &mut Context, peer: PartyId, b: Factor) -> Result<Vec<i64>> {
        Ok(self
            .run(context, peer, None, Some(b), Recipient::Neither)?
            .1
            .masks
            .into_iter()
            .map(i64::wrapping_neg)
            .collect())
    }

    /// Runs the side of `B`, and returns the sums. That of `A`'s column `i` and `B`'s column `j` is at
    /// `i·plain + j`.
    pub fn multiply_with(&mut self, context: &mut Context, peer: PartyId, b: Factor) -> Result<Vec<i64>> {
        self.start_multiplying(context, peer, b)?.finish(&mut context.link)
    }

    /// Runs the side of `B` up to its reply, for a caller that has something to send while that is decrypted.
    pub fn start_multiplying(
        &mut self,
        context: &mut Context,
        peer: PartyId,
        b: Factor,
    ) -> Result<PendingSums> {
        Ok(self.run(context, peer, None, Some(b), Recipient::Multiplier)?.1)
    }

    /// Runs the side of `A` in one product and that of `B` in another, and returns the second's sums. They
    /// run at once, so that neither party and neither direction is idle.
    pub fn exchange<'a>(
        &mut self,
        context: &mut Context,
        peer: PartyId,
        a: Factor<'a>,
        b: Factor<'a>,
    ) -> Result<Vec<i64>> {
        self.run(context, peer, Some(a), Some(b), Recipient::Multiplier)?.1.finish(&mut context.link)
    }

    /// Runs two products at once as [`exchange`](Self::exchange) does, and leaves both in shares modulo 2^64.
    /// Returns this party's shares of the first's sums and of the second's.
    pub fn exchange_in_shares<'a>(
        &mut self,
        context: &mut Context,
        peer: PartyId,
        a: Factor<'a>,
        b: Factor<'a>,
    ) -> Result<[Vec<u64>; 2]> {
        let (decrypted, pending) = self.run(context, peer, Some(a), Some(b), Recipient::Neither)?;
        Ok([
            decrypted.into_iter().map(|sum| sum as u64).collect(),
            pending.masks.into_iter().map(|mask| mask.wrapping_neg() as u64).collect(),
        ])
    }

    /// Returns the bytes that a product sends, both ways together.
    pub fn traffic(&self, shape: &Shape) -> Result<u64> {
        let sizes = self.sizes(shape)?;
        Ok((sizes.ciphertext_bytes(shape.rows) + sizes.reply_bytes + 8 * shape.outputs()) as u64)
    }

    /// Returns the sizes of a product's messages. It checks the bit budget from public bounds, before
    /// anything is sent.
    pub(super) fn sizes(&self, shape: &Shape) -> Result<Sizes> {
        match self.backend.sizes(shape) {
            Some(sizes) if shape.fits_words() => Ok(sizes),
            _ => {
                refuse!(
                    "a sum of {} is too large for the cipher; use fewer rows or, if it is set, a lower \
                     `precision_bits`",
                    count(shape.rows, "term")
                )
            }
        }
    }

    /// Runs either side or both. Returns what this party decrypted, and its masks on what the peer did.
    fn run<'a>(
        &mut self,
        context: &mut Context,
        peer: PartyId,
        a: Option<Factor<'a>>,
        b: Option<Factor<'a>>,
        recipient: Recipient,
    ) -> Result<(Vec<i64>, PendingSums)> {
        let (a, b) = (self.plan(a)?, self.plan(b)?);
        self.swap_keys(context, peer, a.is_some(), b.is_some())?;
        let (key, peer_key) = (self.key.as_ref(), self.peer_keys.get(&peer));
        let encrypting = a.as_ref().zip(key);
        let mut multiplying = b.as_ref().zip(peer_key).map(|(b, key)| (b, key.sums(&b.factor.shape)));

        let chunks = [&a, &b].map(|plan| plan.as_ref().map_or(0, Plan::chunks));
        for step in 0..chunks[0].max(chunks[1] + LOOKAHEAD - 1) {
            if let Some((a, key)) = encrypting.filter(|_| step < chunks[0]) {
                let ciphertexts = key.encrypt(context, &a.factor, a.rows(step));
                context.link.send_array(peer, CIPHERTEXTS, &ciphertexts)?;
                let (rows, Sizes { block_rows, block_ciphertexts, .. }) = (a.rows(step).len(), &a.sizes);
                let count = rows.div_ceil(*block_rows) * block_ciphertexts;
                context.ciphertexts.add(count, ciphertexts.len(), rows * a.factor.shape.encrypted.columns);
            }
            let due = step.checked_sub(LOOKAHEAD - 1).filter(|&chunk| chunk < chunks[1]);
            if let Some(((b, sums), chunk)) = multiplying.as_mut().zip(due) {
                let rows = b.rows(chunk);
                let ciphertexts =
                    context.link.receive_array(peer, CIPHERTEXTS, b.sizes.ciphertext_bytes(rows.len()))?;
                context.crypto(|_| sums.add(&ciphertexts, &b.factor.columns, rows));
                if let Some(kept) = &mut self.kept_ciphertexts {
                    kept.extend_from_slice(&ciphertexts);
                }
            }
        }

        let (mut masks, mut decrypted) = (Vec::new(), Vec::new());
        if let Some((_, sums)) = multiplying {
            let reply = context.crypto(|rng| sums.reply(recipient != Recipient::KeyHolder, rng));
            context.link.send_array(peer, ENCRYPTED_SUMS, &reply.bytes)?;
            masks = reply.masks;
        }
        if let Some((a, key)) = encrypting {
            let reply = context.link.receive_array(peer, ENCRYPTED_SUMS, a.sizes.reply_bytes)?;
            decrypted = key.decrypt(context, &a.factor, &reply)?;
            if recipient == Recipient::Multiplier {
                context.link.send_array(peer, MASKED_SUMS, &decrypted)?;
            }
        }
        Ok((decrypted, PendingSums { peer, masks }))
    }

    /// Sizes one side's messages. Returns `None` for a product with no sums, which needs no message.
    fn plan<'a>(&self, factor: Option<Factor<'a>>) -> Result<Option<Plan<'a>>> {
        let factor = factor.filter(|factor| factor.shape.outputs() > 0);
        factor.map(|factor| Ok(Plan { sizes: self.sizes(&factor.shape)?, factor })).transpose()
    }

    fn swap_keys(
        &mut self,
        context: &mut Context,
        peer: PartyId,
        encrypts: bool,
        multiplies: bool,
    ) -> Result<()> {
        if encrypts && !self.key_sent_to.contains(&peer) {
            let key = self
                .key
                .get_or_insert_with(|| KeyHolder::Own(context.crypto(|rng| self.backend.generate(rng))));
            let public = key.public_key(context);
            context.link.send_array(peer, PUBLIC_KEY, &public)?;
            self.key_sent_to.push(peer);
        }
        if multiplies && !self.peer_keys.contains_key(&peer) {
            let bytes = context.link.receive_array(peer, PUBLIC_KEY, self.backend.public_key_bytes())?;
            let key = self.backend.read_public_key(&bytes);
            self.peer_keys
                .insert(peer, key.ok_or_else(|| context.link.violation(peer, "an invalid public key"))?);
        }
        Ok(())
    }
}

impl PendingSums {
    /// Receives the decrypted sums, and takes the masks off.
    pub fn finish(self, link: &mut Link) -> Result<Vec<i64>> {
        if self.masks.is_empty() {
            return Ok(Vec::new());
        }
        let masked = link.receive_array(self.peer, MASKED_SUMS, self.masks.len())?;
        Ok(masked.iter().zip(self.masks).map(|(sum, mask)| sum.wrapping_sub(mask)).collect())
    }
}

/// The party that learns a product's sums. If neither does, each gets a share.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Recipient {
    Multiplier,
    KeyHolder,
    Neither,
}

struct Plan<'a> {
    factor: Factor<'a>,
    sizes: Sizes,
}

impl Plan<'_> {
    fn chunks(&self) -> usize {
        self.factor.shape.rows.div_ceil(self.sizes.chunk_rows())
    }

    fn rows(&self, chunk: usize) -> Range<usize> {
        let size = self.sizes.chunk_rows();
        chunk * size..self.factor.shape.rows.min((chunk + 1) * size)
    }
}
