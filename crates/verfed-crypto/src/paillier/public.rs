//! The public key: encryption without the factors, and uniform randomisers.

use std::sync::{Mutex, OnceLock};

use rayon::prelude::*;
use zeroize::Zeroizing;

use super::comb::Comb;
use super::encryption::{TASK, encrypt_all, values_per_ciphertext};
use super::parameters::{KEY_BITS, Parameters, ciphertext_bytes};
use crate::modular::power::power_vartime;
use crate::modular::ring::{Element, Modulus, Ring};
use crate::modular::words::Words;
use crate::{Engine, Prg};

/// The modulus `n`, and the base `h` of short randomisers.
pub struct PublicKey {
    pub(super) modulus: Modulus,
    h: Words,
    comb: OnceLock<Comb>,
    /// Unused values of `rⁿ`. Eight cost as much as one.
    spare_randomisers: Mutex<Vec<Zeroizing<Element>>>,
}

impl PublicKey {
    /// Returns the length on the wire of a public key of `bits` bits.
    pub fn bytes(bits: usize) -> usize {
        2 * (bits / 8)
    }

    /// Reads a public key. Returns `None` unless `n` is odd and has exactly `bits` bits, and `1 < h < n`.
    pub fn from_bytes(engine: Engine, bits: usize, bytes: &[u8]) -> Option<Self> {
        if !KEY_BITS.contains(&bits) || bytes.len() != Self::bytes(bits) {
            return None;
        }
        let (n, h) = bytes.split_at(bits / 8);
        let (n, h) = (Words::from_bytes(n), Words::from_bytes(h));
        let valid = n.field(0, 1) == 1 && n.field(bits - 1, 1) == 1 && !h.is_below(&[2]) && h.is_below(&n);
        valid.then(|| Self {
            modulus: Modulus::new(engine, n, 2 * bits),
            h,
            comb: OnceLock::new(),
            spare_randomisers: Mutex::default(),
        })
    }

    /// Encrypts rows as [`SecretKey::encrypt`](super::SecretKey::encrypt) does, for a party without the
    /// factors.
    pub fn encrypt(&self, parameters: &Parameters, columns: &[Vec<i64>], rng: &mut Prg) -> Vec<u8> {
        assert_eq!(parameters.key_bits, self.bits());
        let plaintext = |index| parameters.pack(columns, index, &self.modulus.root);
        self.encrypt_all(parameters.ciphertexts(columns), rng, plaintext)
    }

    /// Returns the length of `count` values from [`encrypt_values`](Self::encrypt_values).
    pub fn values_bytes(bits: usize, count: usize) -> usize {
        count.div_ceil(values_per_ciphertext(bits)) * ciphertext_bytes(bits)
    }

    /// Encrypts any values, for [`SecretKey::decrypt_values`](super::SecretKey::decrypt_values). They are
    /// packed with no room for sums.
    pub fn encrypt_values(&self, values: &[i64], rng: &mut Prg) -> Vec<u8> {
        let parts: Vec<_> = values.chunks(values_per_ciphertext(self.bits())).collect();
        let plaintext = |index: usize| Words::new(bytemuck::cast_slice(parts[index]), self.bits() / 64);
        self.encrypt_all(parts.len(), rng, plaintext)
    }

    pub(super) fn bits(&self) -> usize {
        64 * self.modulus.root.len()
    }

    /// Returns `rⁿ` for `count` uniform `r`, each handed out once. Some may come from an earlier call's
    /// `rng`.
    pub(super) fn uniform_randomisers(&self, count: usize, rng: &mut Prg) -> Vec<Zeroizing<Element>> {
        // The lock is never held across parallel work, which may run another call on this thread.
        let spare = || self.spare_randomisers.lock().expect("nothing panics under the lock");
        let mut randomisers = std::mem::take(&mut *spare());
        let n = &self.modulus.root;
        let missing = count.saturating_sub(randomisers.len()).next_multiple_of(TASK);
        let bases: Vec<_> = (0..missing).map(|_| Words::random_below(n, rng)).collect();
        randomisers.par_extend(bases.par_chunks(self.modulus.lanes()).flat_map_iter(|bases| {
            let mut ring = Ring::new(&self.modulus);
            let batch = ring.load(bases);
            let powers = power_vartime(&mut ring, &batch, n);
            ring.scatter(&powers, bases.len()).into_iter().map(Zeroizing::new)
        }));
        spare().extend(randomisers.drain(count..));
        randomisers
    }

    fn encrypt_all(&self, count: usize, rng: &mut Prg, plaintext: impl Fn(usize) -> Words + Sync) -> Vec<u8> {
        let Self { modulus, h, .. } = self;
        let comb = self.comb.get_or_init(|| Comb::new(modulus, h, &modulus.root));
        encrypt_all(&modulus.root, modulus.lanes(), count, rng, plaintext, |powers, exponents| {
            let mut ring = Ring::new(modulus);
            let (mut batch, randomisers) = (ring.load(powers), comb.power(&mut ring, exponents));
            ring.multiply(&mut batch, &randomisers);
            ring.store(batch, powers.len())
        })
    }
}
