//! Who holds the key that this party encrypts under.

use std::ops::Range;

use verfed_core::Result;

use super::arbiter::Arbiter;
use super::backend::SecretKey;
use super::columns::Factor;
use crate::context::Context;

pub(super) enum KeyHolder {
    Own(Box<dyn SecretKey>),
    Arbiter(Box<Arbiter>),
}

impl KeyHolder {
    pub fn public_key(&self, context: &mut Context) -> Vec<u8> {
        match self {
            Self::Own(key) => context.crypto(|rng| key.public_key(rng)),
            Self::Arbiter(arbiter) => arbiter.key_bytes.clone(),
        }
    }

    pub fn encrypt(
        &self,
        context: &mut Context,
        Factor { shape, columns }: &Factor,
        rows: Range<usize>,
    ) -> Vec<u8> {
        context.crypto(|rng| match self {
            Self::Own(key) => key.encrypt(shape, columns, rows, rng),
            Self::Arbiter(arbiter) => arbiter.encrypt(shape, columns, rows, rng),
        })
    }

    pub fn decrypt(
        &self,
        context: &mut Context,
        Factor { shape, .. }: &Factor,
        reply: &[u8],
    ) -> Result<Vec<i64>> {
        match self {
            Self::Own(key) => Ok(context.crypto(|_| key.decrypt(shape, reply))),
            Self::Arbiter(arbiter) => arbiter.decrypt(&mut context.link, shape, reply),
        }
    }
}
