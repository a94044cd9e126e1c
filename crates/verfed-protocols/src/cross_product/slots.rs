//! A row product on the lattice: how rows and terms are laid out in slots, and spread over the cores.
//!
//! A block of rows takes one ciphertext for each term. A short block puts several terms side by side, and
//! each party adds up its shares of a row's slots.

use std::collections::btree_map::{BTreeMap, Entry};
use std::ops::Range;

use rayon::prelude::*;
use verfed_core::{PartyId, Result};
use verfed_crypto::Engine;
use verfed_crypto::lattice::DEGREE;
use verfed_crypto::lattice::slots::{Parameters, PublicKey, SecretKey, Sums};

use super::columns::blocks;
use super::messages::{CIPHERTEXTS, ENCRYPTED_SUMS, PUBLIC_KEY};
use super::row_shape::{RowFactors, RowShape};
use crate::shares::Pair;

/// The keys that a party has made or received, for each peer and set of parameters.
#[derive(Default)]
pub(super) struct SlotKeys {
    secret: BTreeMap<(PartyId, Parameters), SecretKey>,
    public: BTreeMap<(PartyId, Parameters), PublicKey>,
}

/// Returns the bytes that a product sends, both ways together.
pub(super) fn traffic(parameters: Parameters, shape: RowShape) -> usize {
    let bytes = |rows: &Range<usize>| block_bytes(parameters, shape, rows) + parameters.reply_bytes();
    blocks(0..shape.rows, DEGREE).iter().map(bytes).sum()
}

impl SlotKeys {
    /// Runs this party's side, and returns its share of each row's sum modulo the plaintext modulus.
    pub fn multiply(&mut self, pair: &mut Pair, parameters: Parameters, own: RowFactors) -> Result<Vec<u64>> {
        let blocks = blocks(0..own.shape.rows, DEGREE);
        let slots = if pair.is_first() {
            self.encrypt(pair, parameters, own, &blocks)?
        } else {
            self.answer(pair, parameters, own, &blocks)?
        };
        let mut shares = Vec::with_capacity(own.shape.rows);
        for (rows, mut slots) in blocks.iter().zip(slots) {
            let (first, others) = slots[..used_slots(rows)].split_at_mut(rows.len());
            for (row, &slot) in (0..rows.len()).cycle().zip(&*others) {
                first[row] = (first[row] + slot) % parameters.plain_modulus();
            }
            shares.extend_from_slice(first);
        }
        Ok(shares)
    }

    fn encrypt(
        &mut self,
        Pair { context, peer }: &mut Pair,
        parameters: Parameters,
        RowFactors { shape, factors, .. }: RowFactors,
        blocks: &[Range<usize>],
    ) -> Result<Vec<Vec<u64>>> {
        let key = match self.secret.entry((*peer, parameters)) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let key = context.crypto(|rng| SecretKey::generate(Engine::current(), parameters, rng));
                let public = context.crypto(|rng| key.public_key(rng));
                context.link.send_array(*peer, PUBLIC_KEY, &public)?;
                entry.insert(key)
            }
        };
        for batch in blocks.chunks(rayon::current_num_threads()) {
            let encrypt = |(rows, mut rng): (&Range<usize>, _)| {
                let (factors, mut bytes) =
                    (factors(rows.clone()), vec![0; block_bytes(parameters, shape, rows)]);
                let outputs = bytes.chunks_mut(parameters.ciphertext_bytes());
                for (slots, out) in factors.chunks(used_slots(rows)).zip(outputs) {
                    key.encrypt(slots, &mut rng, out);
                }
                bytes
            };
            let messages: Vec<_> =
                context.crypto(|rng| batch.par_iter().zip(rng.forks(batch.len())).map(encrypt).collect());
            for (rows, message) in batch.iter().zip(messages) {
                let count = message.len() / parameters.ciphertext_bytes();
                context.ciphertexts.add(count, message.len(), rows.len() * shape.terms);
                context.link.send_array(*peer, CIPHERTEXTS, &message)?;
            }
        }
        let replies =
            context.link.receive_array(*peer, ENCRYPTED_SUMS, blocks.len() * parameters.reply_bytes())?;
        Ok(context.crypto(|_| {
            replies.par_chunks(parameters.reply_bytes()).map(|reply| key.decrypt(reply)).collect()
        }))
    }

    fn answer(
        &mut self,
        Pair { context, peer }: &mut Pair,
        parameters: Parameters,
        RowFactors { shape, factors, .. }: RowFactors,
        blocks: &[Range<usize>],
    ) -> Result<Vec<Vec<u64>>> {
        let key = match self.public.entry((*peer, parameters)) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let bytes = context.link.receive_array(*peer, PUBLIC_KEY, parameters.ciphertext_bytes())?;
                entry.insert(PublicKey::from_bytes(Engine::current(), parameters, &bytes))
            }
        };
        let (flood_bits, threads) =
            (parameters.flood_bits(shape.terms, shape.all_rows), rayon::current_num_threads());
        let (mut shares, mut replies) = (Vec::new(), vec![0; blocks.len() * parameters.reply_bytes()]);
        for (batch, replies) in
            blocks.chunks(threads).zip(replies.chunks_mut(threads * parameters.reply_bytes()))
        {
            let receive =
                |rows| context.link.receive_array(*peer, CIPHERTEXTS, block_bytes(parameters, shape, rows));
            let messages = batch.iter().map(receive).collect::<Result<Vec<_>>>()?;
            context.crypto(|rng| {
                let work = (
                    batch,
                    messages,
                    rng.forks(batch.len()),
                    replies.par_chunks_mut(parameters.reply_bytes()),
                );
                shares.par_extend(work.into_par_iter().map(|(rows, message, mut rng, reply)| {
                    let (mut sums, factors) = (Sums::new(key), factors(rows.clone()));
                    let ciphertexts = message.chunks(parameters.ciphertext_bytes());
                    for (ciphertext, slots) in ciphertexts.zip(factors.chunks(used_slots(rows))) {
                        sums.add(ciphertext, slots);
                    }
                    sums.reply(flood_bits, &mut rng, reply)
                }));
            });
        }
        context.link.send_array(*peer, ENCRYPTED_SUMS, &replies)?;
        Ok(shares)
    }
}

/// Returns the slots that whole terms of a block fill.
fn used_slots(rows: &Range<usize>) -> usize {
    DEGREE / rows.len() * rows.len()
}

fn block_bytes(parameters: Parameters, shape: RowShape, rows: &Range<usize>) -> usize {
    shape.terms.div_ceil(DEGREE / rows.len()) * parameters.ciphertext_bytes()
}
