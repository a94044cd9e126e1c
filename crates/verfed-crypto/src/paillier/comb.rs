//! Powers of the fixed base `hⁿ`, by the comb of Lim and Lee (Crypto 1994), in constant time.

use zeroize::Zeroizing;

use crate::lanes::Octet;
use crate::modular::power::power_vartime;
use crate::modular::ring::{Batch, Modulus, Ring};
use crate::modular::words::Words;

/// The bits of an exponent that one product takes in. Every look-up reads all `2^TEETH` entries, so
/// that the cache learns nothing, and each further tooth doubles that reading.
const TEETH: usize = 6;

/// The distance between teeth, in bits: one more than the squarings that a power takes.
const SPACING: usize = 9;

// A table's teeth are read from the exponent as one word.
const _: () = assert!(TEETH * SPACING <= 64);

/// The tabled powers of the base. Entry `e` of table `t` is the base to the power
/// `Σ eᵢ·2^((t·TEETH + i)·SPACING)`, over the bits of `e`.
pub(super) struct Comb {
    tables: Vec<Zeroizing<Vec<Octet>>>,
}

impl Comb {
    /// Builds the tables for exponents of half the length of `n`.
    pub fn new(modulus: &Modulus, h: &Words, n: &Words) -> Self {
        let mut ring = Ring::new(modulus);
        let h = ring.load(std::slice::from_ref(h));
        let mut tooth = power_vartime(&mut ring, &h, n);
        let table = |_| {
            let mut entries = Zeroizing::new(vec![modulus.one().to_vec()]);
            for _ in 0..TEETH {
                for known in Zeroizing::new(entries.to_vec()).chunks(ring.lanes()) {
                    let mut batch = ring.gather(known.iter().map(Vec::as_slice));
                    ring.multiply(&mut batch, &tooth);
                    entries.extend(ring.scatter(&batch, known.len()));
                }
                ring.square(&mut tooth, SPACING);
            }
            let mut table = Zeroizing::new(Vec::with_capacity(tooth.len() * entries.len() / ring.lanes()));
            for entries in entries.chunks(ring.lanes()) {
                table.extend_from_slice(&ring.gather(entries.iter().map(Vec::as_slice)));
            }
            table
        };
        Self { tables: (0..(32 * n.len()).div_ceil(TEETH * SPACING)).map(table).collect() }
    }

    /// Computes `(hⁿ)^exponent`, with an exponent for each lane.
    pub fn power(&self, ring: &mut Ring, exponents: &[Words]) -> Batch {
        let (mut result, mut factor) = (ring.one(), ring.one());
        let mut indices = Zeroizing::new(Octet::default());
        for offset in (0..SPACING).rev() {
            for (number, table) in self.tables.iter().enumerate() {
                for (index, exponent) in indices.0.iter_mut().zip(exponents) {
                    let bits = exponent.field(number * TEETH * SPACING + offset, TEETH * SPACING);
                    *index = (0..TEETH).map(|tooth| (bits >> (tooth * SPACING) & 1) << tooth).sum();
                }
                ring.look_up(table, &indices, &mut factor);
                ring.multiply(&mut result, &factor);
            }
            ring.square(&mut result, usize::from(offset > 0));
        }
        result
    }
}
