//! Polynomials modulo one prime: their storage, point-wise arithmetic and bytes.

use std::ops::{Deref, DerefMut};

use rand::Rng;
use zeroize::Zeroize;

use super::degree::{DEGREE, OCTETS};
use super::prime::{Factor, PRIME_BITS, Prime};
use crate::lanes::{Kernel, Lanes, Octet};
use crate::{Engine, Prg};

/// The size of a limb on the wire, under a prime of the widest kind.
pub(super) const LIMB_BYTES: usize = DEGREE * PRIME_BITS as usize / 8;

/// The octets that are packed together: each lane packs 32 values of `b` bits into `b/2` words.
const LOOSE: usize = 32;
const PIECES: usize = 4;
/// The bits of the narrower primes that are sent.
pub(super) const NARROW_BITS: u32 = 42;

/// A polynomial modulo one prime.
pub(super) type Residues = [Octet; OCTETS];

/// A polynomial modulo one prime, on the heap.
#[derive(Clone)]
pub(super) struct Limb(Box<Residues>);

impl Limb {
    pub fn zero() -> Self {
        Self(bytemuck::zeroed_box())
    }

    /// Draws uniform points.
    pub fn uniform(engine: Engine, prime: &Prime, rng: &mut Prg) -> Self {
        let mut limb = Self::zero();
        limb.draw(engine, prime, rng);
        limb
    }

    /// Replaces the points with uniform ones.
    pub fn draw(&mut self, engine: Engine, prime: &Prime, rng: &mut Prg) {
        // A piece at a time, so that the random bytes stay in the first-level cache.
        let mut bytes = [0; LIMB_BYTES / PIECES];
        let bytes = &mut bytes[..prime.limb_bytes() / PIECES];
        for limb in self.chunks_mut(OCTETS / PIECES) {
            // The primes are so close to a power of two that at most one piece in 2,000 is drawn again.
            rng.fill_bytes(bytes);
            while !engine.run(Unpack { prime, bytes, limb }) {
                rng.fill_bytes(bytes);
            }
        }
    }

    /// Unpacks a limb. Any bytes give values below `2p`, which the arithmetic accepts as they are.
    pub fn from_bytes(engine: Engine, prime: &Prime, bytes: &[u8]) -> Self {
        let mut limb = Self::zero();
        limb.read(engine, prime, bytes);
        limb
    }

    /// Replaces the values with those that [`from_bytes`](Self::from_bytes) would give.
    pub fn read(&mut self, engine: Engine, prime: &Prime, bytes: &[u8]) {
        engine.run(Unpack { prime, bytes, limb: &mut self[..] });
    }

    pub fn words(&self) -> &[u64] {
        bytemuck::cast_slice(&self.0[..])
    }

    pub fn words_mut(&mut self) -> &mut [u64] {
        bytemuck::cast_slice_mut(&mut self.0[..])
    }
}

impl Deref for Limb {
    type Target = Residues;

    fn deref(&self) -> &Residues {
        &self.0
    }
}

impl DerefMut for Limb {
    fn deref_mut(&mut self) -> &mut Residues {
        &mut self.0
    }
}

impl Zeroize for Limb {
    fn zeroize(&mut self) {
        self.0.zeroize();
    }
}

/// The kernel for `sum += left·right/R`, with `sum` and `left` below `4p` and `right` below 2^50. A `sum`
/// below `2p` stays there. `R` is the engine's [radix](Prime::radix).
pub(super) struct AddProduct<'a> {
    pub prime: &'a Prime,
    pub sum: &'a mut Residues,
    pub left: &'a Residues,
    pub right: &'a Residues,
}

impl Kernel for AddProduct<'_> {
    type Output = ();

    #[inline(always)]
    fn run<L: Lanes>(self) {
        let (p, twice_p) = (L::splat(self.prime.p), L::splat(2 * self.prime.p));
        let inverse = L::splat(self.prime.inverse);
        for i in 0..OCTETS {
            let product = L::load(&self.left[i]).mul_residues(L::load(&self.right[i]), p, inverse);
            self.sum[i] = L::load(&self.sum[i]).add(product).reduce(twice_p).store();
        }
    }
}

/// The kernel for `values = values·factor + addend`, from below `4p` each to below `2p`.
pub(super) struct ScaleAndAdd<'a> {
    pub prime: &'a Prime,
    pub values: &'a mut Residues,
    pub factor: Factor,
    pub addend: &'a Residues,
}

impl Kernel for ScaleAndAdd<'_> {
    type Output = ();

    #[inline(always)]
    fn run<L: Lanes>(self) {
        let (p, twice_p) = (L::splat(self.prime.p), L::splat(2 * self.prime.p));
        for (value, addend) in self.values.iter_mut().zip(self.addend) {
            let scaled = self.factor.times(L::load(value), p);
            *value = scaled.add(L::load(addend).reduce(twice_p)).reduce(twice_p).store();
        }
    }
}

/// The kernel that writes values below `4p`, reduced fully: a lazy representative would tell how it was
/// computed.
pub(super) struct Pack<'a> {
    pub prime: &'a Prime,
    pub limb: &'a Residues,
    pub bytes: &'a mut [u8],
}

impl Kernel for Pack<'_> {
    type Output = ();

    #[inline(always)]
    fn run<L: Lanes>(self) {
        assert_eq!(self.bytes.len(), self.prime.limb_bytes());
        match self.prime.bits() {
            NARROW_BITS => self.pack::<L, NARROW_BITS>(),
            _ => self.pack::<L, PRIME_BITS>(),
        }
    }
}

impl Pack<'_> {
    #[inline(always)]
    fn pack<L: Lanes, const BITS: u32>(self) {
        let (p, twice_p) = (L::splat(self.prime.p), L::splat(2 * self.prime.p));
        let runs = self.limb.as_chunks::<LOOSE>().0.iter();
        for (loose, tight) in runs.zip(self.bytes.chunks_exact_mut(LOOSE * BITS as usize)) {
            let words = tight.as_chunks_mut::<64>().0;
            let mut pending = L::splat(0);
            for (i, octet) in loose.iter().enumerate() {
                let value = L::load(octet).reduce(twice_p).reduce(p);
                let (word, offset) = position(i, BITS);
                pending = pending.or(value.shift_left(offset));
                if offset + BITS >= 64 {
                    words[word] = bytemuck::cast(pending.store());
                    pending = value.shift_right(64 - offset);
                }
            }
        }
    }
}

/// The kernel that reads what [`Pack`] wrote, and tells whether every value is below `p`.
struct Unpack<'a> {
    prime: &'a Prime,
    bytes: &'a [u8],
    limb: &'a mut [Octet],
}

impl Kernel for Unpack<'_> {
    type Output = bool;

    #[inline(always)]
    fn run<L: Lanes>(self) -> bool {
        assert_eq!(self.bytes.len(), self.limb.len() * self.prime.bits() as usize);
        match self.prime.bits() {
            NARROW_BITS => self.unpack::<L, NARROW_BITS>(),
            _ => self.unpack::<L, PRIME_BITS>(),
        }
    }
}

impl Unpack<'_> {
    #[inline(always)]
    fn unpack<L: Lanes, const BITS: u32>(self) -> bool {
        let low_bits = L::splat((1 << BITS) - 1);
        let gap = L::splat((1 << BITS) - self.prime.p);
        let mut carries = L::splat(0);
        let runs = self.limb.as_chunks_mut::<LOOSE>().0.iter_mut();
        for (loose, tight) in runs.zip(self.bytes.chunks_exact(LOOSE * BITS as usize)) {
            let words = tight.as_chunks::<64>().0;
            for (i, octet) in loose.iter_mut().enumerate() {
                let (word, offset) = position(i, BITS);
                let mut value = L::load(&bytemuck::cast(words[word])).shift_right(offset);
                if offset + BITS > 64 {
                    value = value.or(L::load(&bytemuck::cast(words[word + 1])).shift_left(64 - offset));
                }
                value = value.and(low_bits);
                carries = carries.or(value.add(gap));
                *octet = value.store();
            }
        }
        carries.shift_right(BITS).store() == Octet::default()
    }
}

/// Finds the word and the bit at which a lane's value `index` starts.
#[inline(always)]
fn position(index: usize, bits: u32) -> (usize, u32) {
    let bit = index * bits as usize;
    (bit / 64, (bit % 64) as u32)
}
