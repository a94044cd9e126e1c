//! The arbiter: a third party that holds the Paillier key of the label party's products, and no data.
//!
//! ```text
//! arbiter → label   public key       which the label party encrypts under, and passes on
//! label → arbiter   request          the layout of a reply, or that no more will come
//! label → arbiter   encrypted sums   a feature party's, masked by it
//! arbiter → label   masked sums      decrypted, to pass back
//! ```

use std::ops::Range;

use serde::{Deserialize, Serialize};
use verfed_core::{PartyId, Result};
use verfed_crypto::paillier::{self, Parameters};
use verfed_crypto::{Engine, Prg};
use verfed_net::{Link, Message};

use super::columns::Columns;
use super::messages::{ENCRYPTED_SUMS, MASKED_SUMS, PUBLIC_KEY};
use super::paillier::Paillier;
use super::shape::Shape;
use crate::context::Context;

const REQUEST: Message<Option<Request>> = Message::new("request");

/// The most sums in one request.
const MAX_SUMS: usize = 1 << 16;

/// Runs the arbiter's whole part in training: makes the key, and decrypts until the label party is done.
pub fn arbitrate(context: &mut Context, key_bits: usize) -> Result<()> {
    let label = context.link.roster().label_party();
    let key = context.crypto(|rng| paillier::SecretKey::generate(Engine::current(), key_bits, rng));
    context.link.send_array(label, PUBLIC_KEY, &key.public_key())?;

    while let Some(Request { encrypted, plain, sum_bits }) = context.link.receive(label, REQUEST)? {
        let bounded = (1..=MAX_SUMS).contains(&encrypted.saturating_mul(plain));
        let parameters = bounded.then(|| Parameters::new(key_bits, encrypted, plain, sum_bits)).flatten();
        let parameters = parameters.ok_or_else(|| context.link.violation(label, "an impossible request"))?;
        let reply = context.link.receive_array(label, ENCRYPTED_SUMS, parameters.reply_bytes())?;
        let masked = context.crypto(|_| key.decrypt(&parameters, &reply));
        context.link.send_array(label, MASKED_SUMS, &masked)?;
    }
    Ok(())
}

/// The label party's handle on the arbiter and its key.
pub(super) struct Arbiter {
    party: PartyId,
    backend: Paillier,
    key: paillier::PublicKey,
    pub key_bytes: Vec<u8>,
}

impl Arbiter {
    pub fn start(link: &mut Link, party: PartyId, backend: Paillier) -> Result<Self> {
        let key_bytes = link.receive_array(party, PUBLIC_KEY, paillier::PublicKey::bytes(backend.bits))?;
        let key = paillier::PublicKey::from_bytes(Engine::current(), backend.bits, &key_bytes);
        Ok(Self {
            party,
            backend,
            key: key.ok_or_else(|| link.violation(party, "an invalid public key"))?,
            key_bytes,
        })
    }

    pub fn encrypt(&self, shape: &Shape, a: &Columns, rows: Range<usize>, rng: &mut Prg) -> Vec<u8> {
        self.key.encrypt(&self.backend.parameters(shape), &a.collect(rows, shape.encrypted.columns), rng)
    }

    pub fn decrypt(&self, link: &mut Link, shape: &Shape, reply: &[u8]) -> Result<Vec<i64>> {
        let request = Request {
            encrypted: shape.encrypted.columns,
            plain: shape.plain.columns,
            sum_bits: shape.sum_bits(),
        };
        link.send(self.party, REQUEST, &Some(request))?;
        link.send_array(self.party, ENCRYPTED_SUMS, reply)?;
        link.receive_array(self.party, MASKED_SUMS, shape.outputs())
    }

    pub fn finish(self, link: &mut Link) -> Result<()> {
        link.send(self.party, REQUEST, &None)
    }
}

/// The layout of a reply that the arbiter is asked to decrypt.
#[derive(Deserialize, Serialize)]
struct Request {
    encrypted: usize,
    plain: usize,
    sum_bits: u32,
}
