//! Commutative blinding on ristretto255: `blind_a(blind_b(x)) = blind_b(blind_a(x))`.

use curve25519_dalek::ristretto::CompressedRistretto;
use curve25519_dalek::{RistrettoPoint, Scalar};
use rayon::prelude::*;
use zeroize::Zeroizing;

use crate::{Hash, Prg};

/// A compressed group element.
pub type Point = [u8; 32];

/// A secret exponent, for one run.
pub struct Blinder(Zeroizing<Scalar>);

/// The number of points that share one field inversion when they are compressed.
const BATCH: usize = 256;

impl Blinder {
    pub fn generate(rng: &mut Prg) -> Self {
        Self(scalar(rng))
    }

    /// Returns the blinder that undoes this one, and the doubling that comes with each of the two.
    pub fn inverse(&self) -> Self {
        Self(Zeroizing::new(Zeroizing::new(*self.0 * Scalar::from(4u8)).invert()))
    }

    /// Hashes each id into the group (the one-way map of RFC 9496) and blinds it.
    pub fn blind_ids(&self, hash: Hash, ids: &[impl AsRef<[u8]> + Sync]) -> Vec<Point> {
        let point = |id: &_| RistrettoPoint::from_uniform_bytes(&hash.expand("point", AsRef::as_ref(id)));
        ids.par_chunks(BATCH).flat_map_iter(|batch| self.blind(batch.iter().map(point).collect())).collect()
    }

    /// Blinds another party's points again, or returns `None` if one of them is not in the group.
    pub fn blind_points(&self, points: &[Point]) -> Option<Vec<Point>> {
        let blind_batch = |batch: &[Point]| {
            let points = batch.iter().map(|bytes| CompressedRistretto(*bytes).decompress());
            Some(self.blind(points.collect::<Option<_>>()?))
        };
        let batches: Option<Vec<_>> = points.par_chunks(BATCH).map(blind_batch).collect();
        Some(batches?.concat())
    }

    /// Blinds and compresses points. Compressing in a batch doubles each point, so the real exponent is twice
    /// the stored one.
    fn blind(&self, mut points: Vec<RistrettoPoint>) -> Vec<Point> {
        for point in &mut points {
            *point *= &*self.0;
        }
        let compressed = RistrettoPoint::double_and_compress_batch(&points);
        compressed.into_iter().map(|point| point.0).collect()
    }
}

/// Draws a uniform scalar.
pub(crate) fn scalar(rng: &mut Prg) -> Zeroizing<Scalar> {
    Zeroizing::new(Scalar::from_bytes_mod_order_wide(&Zeroizing::new(rng.bytes())))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn blinders() -> [Blinder; 2] {
        [1, 2].map(|seed| Blinder::generate(&mut Prg::from_seed(&[seed; 32])))
    }

    #[test]
    fn blinding_commutes_and_tells_ids_apart() {
        let [a, b] = blinders();
        let ids: [&[u8]; 2] = [b"007", b"7"];
        let twice = a.blind_points(&b.blind_ids(Hash::Sm3, &ids)).unwrap();
        assert_eq!(twice, b.blind_points(&a.blind_ids(Hash::Sm3, &ids)).unwrap());
        assert_eq!(a.inverse().blind_points(&twice).unwrap(), b.blind_ids(Hash::Sm3, &ids));
        assert_ne!(twice[0], twice[1]);
        assert_ne!(a.blind_ids(Hash::Sm3, &ids), b.blind_ids(Hash::Sm3, &ids));
    }

    #[test]
    fn a_bad_encoding_is_refused_and_the_identity_does_no_harm() {
        let [a, _] = blinders();
        assert_eq!(a.blind_points(&[[0xff; 32]]), None);
        assert_eq!(a.blind_points(&[[0; 32]]), Some(vec![[0; 32]]));
    }
}
