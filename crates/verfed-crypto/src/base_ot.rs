//! The base transfers of random keys, as in Chou and Orlandi (Latincrypt 2015), on ristretto255.
//!
//! One side offers `A = aG`. For each choice bit `c` the other answers `B = bG + cA`, and keeps the
//! hash of `bA`. That is the first of the hashes of `aB` and `a(B − A)` if `c` is 0, else the second.

use curve25519_dalek::ristretto::{CompressedRistretto, RistrettoBasepointTable};
use curve25519_dalek::{RistrettoPoint, Scalar};
use rayon::prelude::*;
use subtle::ConditionallySelectable;
use zeroize::Zeroizing;

use crate::ecdh::{Point, scalar};

use crate::{Hash, Prg};

/// The side that gets both keys of each transfer.
pub struct Offer {
    secret: Zeroizing<Scalar>,
    point: RistrettoPoint,
}

pub(crate) type Key = Zeroizing<[u8; 32]>;

impl Offer {
    pub fn new(rng: &mut Prg) -> Self {
        let secret = scalar(rng);
        Self { point: RistrettoPoint::mul_base(&secret), secret }
    }

    /// Returns `A`, to send to the other side.
    pub fn point(&self) -> Point {
        self.point.compress().0
    }

    /// Derives both keys of every transfer, or returns `None` if a choice is not in the group.
    pub(crate) fn keys(self, hash: Hash, choices: &[Point]) -> Option<Vec<[Key; 2]>> {
        let (offer, shift) = (self.point(), self.point * *self.secret);
        let pair = |(index, choice): (usize, &Point)| {
            let shared = CompressedRistretto(*choice).decompress()? * *self.secret;
            Some([shared, shared - shift].map(|shared| key(hash, index, [&offer, choice], shared)))
        };
        choices.par_iter().enumerate().map(pair).collect()
    }
}

/// Returns the key that each bit of `bits` picks, and the choices to send.
pub(crate) fn choose(
    hash: Hash,
    offer: &Point,
    bits: &[u64],
    rng: &mut Prg,
) -> Option<(Vec<Key>, Vec<Point>)> {
    let point = CompressedRistretto(*offer).decompress()?;
    let table = RistrettoBasepointTable::create(&point);
    let secrets: Vec<_> = (0..64 * bits.len()).map(|_| scalar(rng)).collect();
    let transfer = |(index, secret): (usize, &Zeroizing<Scalar>)| {
        let (bit, own) = ((bits[index / 64] >> (index % 64)) as u8 & 1, RistrettoPoint::mul_base(secret));
        let choice = RistrettoPoint::conditional_select(&own, &(own + point), bit.into()).compress().0;
        (key(hash, index, [offer, &choice], &table * &**secret), choice)
    };
    Some(secrets.par_iter().enumerate().map(transfer).unzip())
}

fn key(hash: Hash, index: usize, [offer, choice]: [&Point; 2], shared: RistrettoPoint) -> Key {
    let shared = Zeroizing::new(shared.compress().0);
    Zeroizing::new(hash.of("transfer", &[&(index as u16).to_le_bytes(), offer, choice, &*shared]))
}
