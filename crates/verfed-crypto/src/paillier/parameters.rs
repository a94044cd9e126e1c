//! The bit budget of one product, and where each value lies in a plaintext.
//!
//! A row of the encrypted columns is cut into groups, one to a ciphertext, with a slot for each
//! column. Its sums with a plain column keep that shape. A reply stacks several such sums in each
//! ciphertext, ordered by plain column and then by group.

use rand::RngExt;

use crate::Prg;
use crate::modular::words::Words;

/// The layout of one product's plaintexts. Both parties derive it from public sizes and bounds.
#[derive(Clone)]
pub struct Parameters {
    pub(super) key_bits: usize,
    pub(super) plain: usize,
    /// Ciphertexts in a row.
    pub(super) groups: usize,
    /// Groups of sums in one ciphertext of a reply.
    pub(super) stacked: usize,
    encrypted: usize,
    /// Slots in a group.
    width: usize,
    sum_bits: usize,
}

/// The lengths of `n` that keys come in.
pub(super) const KEY_BITS: [usize; 3] = [1024, 2048, 3072];

/// The bits by which a mask is wider than the value that it hides.
const STATISTICAL_BITS: usize = 40;

impl Parameters {
    /// Lays out `AᵀB`, where `A` has `encrypted` columns, `B` has `plain` columns, and every entry of `A` and
    /// every sum has a magnitude below `2^sum_bits`. Returns `None` if that is more than 127 bits, or if keys
    /// do not come in that size.
    pub fn new(key_bits: usize, encrypted: usize, plain: usize, sum_bits: u32) -> Option<Self> {
        if !KEY_BITS.contains(&key_bits) || sum_bits > 127 {
            return None;
        }
        // No size or index is larger than this.
        encrypted.checked_mul(plain.max(1))?.checked_mul(ciphertext_bytes(key_bits))?;
        let sum_bits = sum_bits as usize;
        let slots = (key_bits - 1) / slot_bits(sum_bits);
        let width = even_share(encrypted, slots);
        let groups = encrypted.div_ceil(width);
        let stacked = even_share(groups * plain, slots / width);
        Some(Self { key_bits, plain, groups, stacked, encrypted, width, sum_bits })
    }

    /// Returns the length of one encrypted row, over all its columns.
    pub fn row_bytes(&self) -> usize {
        self.groups * ciphertext_bytes(self.key_bits)
    }

    pub fn reply_bytes(&self) -> usize {
        self.reply_ciphertexts() * ciphertext_bytes(self.key_bits)
    }

    pub(super) fn reply_ciphertexts(&self) -> usize {
        (self.groups * self.plain).div_ceil(self.stacked)
    }

    pub(super) fn group_bits(&self) -> usize {
        self.width * slot_bits(self.sum_bits)
    }

    /// Counts the ciphertexts that `columns` take, which must keep to the budget.
    pub(super) fn ciphertexts(&self, columns: &[Vec<i64>]) -> usize {
        let rows = columns.first().map_or(0, Vec::len);
        assert!(columns.len() == self.encrypted && columns.iter().all(|column| column.len() == rows));
        let magnitudes = columns.iter().flatten().fold(0, |all, value| all | value.unsigned_abs());
        assert!(u128::from(magnitudes) >> self.sum_bits == 0, "an entry exceeds the bit budget");
        rows * self.groups
    }

    /// Packs the plaintext of ciphertext `index` of `columns`: `Σ value·2^slot mod n`.
    pub(super) fn pack(&self, columns: &[Vec<i64>], index: usize, n: &Words) -> Words {
        let (row, group) = (index / self.groups, index % self.groups);
        let (mut plaintext, mut offsets) = (Words::zero(n.len()), Words::zero(n.len()));
        for (slot, column) in columns[group * self.width..].iter().take(self.width).enumerate() {
            let start = slot * slot_bits(self.sum_bits);
            let offset = 1 << self.sum_bits.min(63);
            plaintext.set_field(start, (column[row] as u64).wrapping_add(offset));
            offsets.set_field(start, offset);
        }
        plaintext.subtract_modulo(&offsets, n);
        plaintext
    }

    /// Draws what to add to each plaintext of a reply, and each sum's mask modulo 2^64. Masked or not, every
    /// slot gets the offset that makes it positive, so that none borrows from the next.
    pub(super) fn masks(&self, masked: bool, rng: &mut Prg) -> (Vec<Words>, Vec<i64>) {
        let mut plaintexts = vec![Words::zero(self.key_bits / 64); self.reply_ciphertexts()];
        let mask = |(ciphertext, start): (usize, usize)| {
            let mut draw = |bits: usize| if masked { rng.random::<u128>() >> (128 - bits) } else { 0 };
            // A sum of more than a word gets one word of mask, and the rest as a shorter sum would.
            let skipped = self.sum_bits / 64 * 64;
            let mask = draw(self.sum_bits - skipped + 1 + STATISTICAL_BITS);
            let addend = mask + (1 << (self.sum_bits - skipped));
            plaintexts[ciphertext].set_field(start + skipped, addend as u64);
            plaintexts[ciphertext].set_field(start + skipped + 64, (addend >> 64) as u64);
            if skipped == 0 {
                return mask as i64;
            }
            let low = draw(64) as u64;
            plaintexts[ciphertext].set_field(start, low);
            low as i64
        };
        let masks = self.places().map(mask).collect();
        (plaintexts, masks)
    }

    /// Reads the sums in the plaintexts of a reply, modulo 2^64.
    pub(super) fn unpack(&self, plaintexts: &[Words]) -> Vec<i64> {
        let bits = slot_bits(self.sum_bits).min(64);
        let sum = |(ciphertext, start): (usize, usize)| {
            plaintexts[ciphertext].field(start, bits).wrapping_sub(self.offset()) as i64
        };
        self.places().map(sum).collect()
    }

    /// Lists each sum's ciphertext in a reply and its first bit there, in the order of the result.
    fn places(&self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.encrypted * self.plain).map(|index| {
            let (encrypted, plain) = (index / self.plain, index % self.plain);
            let group = plain * self.groups + encrypted / self.width;
            let slot = group % self.stacked * self.width + encrypted % self.width;
            (group / self.stacked, slot * slot_bits(self.sum_bits))
        })
    }

    /// Returns what makes a sum positive, modulo 2^64.
    fn offset(&self) -> u64 {
        (1u128 << self.sum_bits) as u64
    }
}

pub(super) const fn ciphertext_bytes(key_bits: usize) -> usize {
    key_bits / 4
}

/// Returns the bits in a slot: a sum, its sign, the mask's margin, and the carry from adding the mask.
fn slot_bits(sum_bits: usize) -> usize {
    sum_bits + 1 + STATISTICAL_BITS + 1
}

/// Finds the least size of part that still cuts `items` into as few parts as `capacity` does.
fn even_share(items: usize, capacity: usize) -> usize {
    let items = items.max(1);
    items.div_ceil(items.div_ceil(capacity))
}
