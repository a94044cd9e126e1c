//! Products of one encrypted column with plain columns over all rows, and then over some of them.
//!
//! ```text
//! A → B   ciphertexts      for all rows; for a subset only if they cannot be picked from those
//! B → A   encrypted sums
//! ```
//!
//! A Paillier ciphertext holds one row and is costly, so it is sent once. A lattice ciphertext holds
//! many rows and is cheap, while a row outside the subset costs as much to multiply as any other.

use verfed_core::{PartyId, Result};

use super::columns::Factor;
use super::messages::ENCRYPTED_SUMS;
use super::protocol::CrossProduct;
use super::shape::Shape;
use crate::context::Context;

/// The ciphertexts that the side of `B` keeps from the product over all rows.
pub struct KeptCiphertexts(Vec<u8>);

impl CrossProduct {
    /// Runs the side of `A` for a subset of the rows of its last [`ask`](Self::ask) of this peer.
    pub fn ask_again(&mut self, context: &mut Context, peer: PartyId, a: Factor) -> Result<Vec<i64>> {
        let Some(key) = self.key.as_ref().filter(|_| self.backend.encrypts_by_row() && a.shape.outputs() > 0)
        else {
            return self.ask(context, peer, a);
        };
        let reply = context.link.receive_array(peer, ENCRYPTED_SUMS, self.sizes(&a.shape)?.reply_bytes)?;
        key.decrypt(context, &a, &reply)
    }

    /// Returns the bytes of a product over a subset, both ways together.
    pub fn traffic_again(&self, shape: &Shape) -> Result<u64> {
        if self.backend.encrypts_by_row() {
            Ok(self.sizes(shape)?.reply_bytes as u64)
        } else {
            self.traffic(shape)
        }
    }

    /// Runs [`answer`](Self::answer), and keeps what later subsets need.
    pub fn answer_and_keep(
        &mut self,
        context: &mut Context,
        peer: PartyId,
        b: Factor,
    ) -> Result<KeptCiphertexts> {
        self.kept_ciphertexts = self.backend.encrypts_by_row().then(Vec::new);
        let answered = self.answer(context, peer, b);
        let kept = KeptCiphertexts(self.kept_ciphertexts.take().unwrap_or_default());
        answered.map(|()| kept)
    }

    /// Runs the side of `B` for a `subset` of the first product's rows.
    pub fn answer_again(
        &mut self,
        context: &mut Context,
        peer: PartyId,
        b: Factor,
        kept: &KeptCiphertexts,
        subset: &[u32],
    ) -> Result<()> {
        let Some(key) = self.peer_keys.get(&peer).filter(|_| !kept.0.is_empty()) else {
            return self.answer(context, peer, b);
        };
        let sizes = self.sizes(&b.shape)?;
        let reply = context.crypto(|rng| {
            let (mut sums, size) = (key.sums(&b.shape), sizes.block_bytes);
            for (first, rows) in (0..).step_by(sizes.chunk_rows()).zip(subset.chunks(sizes.chunk_rows())) {
                let picked: Vec<_> = rows.iter().map(|&row| &kept.0[row as usize * size..][..size]).collect();
                sums.add(&picked.concat(), &b.columns, first..first + rows.len());
            }
            sums.reply(false, rng)
        });
        context.link.send_array(peer, ENCRYPTED_SUMS, &reply.bytes)
    }
}
