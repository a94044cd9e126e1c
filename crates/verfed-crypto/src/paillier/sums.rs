//! The other party's side: multiplying under encryption, and making the reply safe to return.

use rayon::prelude::*;

use super::buckets::{Product, bit_products_vartime, horner_vartime};
use super::encryption::{generator_power, write_all};
use super::parameters::{Parameters, ciphertext_bytes};
use super::public::PublicKey;
use crate::Prg;
use crate::modular::ring::{Element, Modulus, Ring};
use crate::modular::words::Words;

/// The encrypted inner products of some encrypted columns with some plain ones, over many blocks.
/// It can leave only as a [`reply`](Self::reply).
pub struct Sums<'a> {
    key: &'a PublicKey,
    parameters: Parameters,
    /// The two parts for each plain column and group: the sum over positive plain entries, and that over the
    /// magnitudes of negative ones.
    sums: Vec<[Product; 2]>,
}

/// The number of plain columns whose products, bit by bit, are in memory together.
const COLUMNS_AT_ONCE: usize = 256;

impl<'a> Sums<'a> {
    pub fn new(key: &'a PublicKey, parameters: &Parameters) -> Self {
        assert_eq!(parameters.key_bits, key.bits());
        let sums = vec![[None, None]; parameters.plain * parameters.groups];
        Self { key, parameters: parameters.clone(), sums }
    }

    /// Adds one block of rows, of [`Parameters::row_bytes`] bytes each; any bytes will do.
    /// `column(j, out)` writes those rows of plain column `j` over zeros. The time and the memory
    /// accesses depend on the plain entries.
    pub fn add_vartime(&mut self, ciphertexts: &[u8], column: &(dyn Fn(usize, &mut [i64]) + Sync)) {
        let (modulus, groups) = (&self.key.modulus, self.parameters.groups);
        let Some(rows @ 1..) = ciphertexts.len().checked_div(self.parameters.row_bytes()) else { return };
        let bases = self.read(&ciphertexts[..rows * self.parameters.row_bytes()]);
        let bit_products = |index: usize| {
            let mut exponents = vec![0; rows];
            column(index, &mut exponents);
            let entries = nonzero_vartime(&exponents);
            let (mut ring, bases) = (Ring::new(modulus), &bases);
            (0..groups).map(move |group| {
                let term = |&(row, exponent): &(usize, i64)| (&bases[row * groups + group][..], exponent);
                bit_products_vartime(&mut ring, &entries.iter().map(term).collect::<Vec<_>>())
            })
        };
        for (part, sums) in self.sums.chunks_mut(COLUMNS_AT_ONCE * groups).enumerate() {
            let columns = part * COLUMNS_AT_ONCE..part * COLUMNS_AT_ONCE + sums.len() / groups;
            let chains: Vec<_> = columns.into_par_iter().flat_map_iter(bit_products).collect();
            accumulate_vartime(modulus, sums.as_flattened_mut(), chains.as_flattened());
        }
    }

    /// Packs the sums, masks them if asked, and randomises them uniformly. Returns
    /// [`Parameters::reply_bytes`] bytes for the key holder, and what to subtract from each sum that
    /// it decrypts, modulo 2^64.
    ///
    /// The time and the memory accesses depend on whether each plain column had a positive entry, and
    /// whether it had a negative one. A key makes randomisers eight at a time and keeps the rest, so
    /// the bytes also depend on the generators of its earlier replies.
    pub fn reply(self, masked: bool, rng: &mut Prg) -> (Vec<u8>, Vec<i64>) {
        let modulus = &self.key.modulus;
        let (addends, masks) = self.parameters.masks(masked, rng);
        let (randomisers, (positive, negative)) =
            rayon::join(|| self.key.uniform_randomisers(addends.len(), rng), || self.stack_vartime());

        let (size, lanes) = (ciphertext_bytes(self.key.bits()), modulus.lanes());
        let mut bytes = vec![0; self.parameters.reply_bytes()];
        bytes.par_chunks_mut(lanes * size).enumerate().for_each(|(task, bytes)| {
            let range = task * lanes..task * lanes + bytes.len() / size;
            let mut ring = Ring::new(modulus);
            let powers = addends[range.clone()].iter().map(|addend| generator_power(&modulus.root, addend));
            let mut batch = ring.load(&powers.collect::<Vec<_>>());
            let factors = [
                ring.gather(positive[range.clone()].iter().map(Vec::as_slice)),
                ring.load(&negative[range.clone()]),
                ring.gather(randomisers[range.clone()].iter().map(|randomiser| &randomiser[..])),
            ];
            for factor in &factors {
                ring.multiply(&mut batch, factor);
            }
            write_all(&ring.store(batch, range.len()), bytes);
        });
        (bytes, masks)
    }

    fn read(&self, ciphertexts: &[u8]) -> Vec<Element> {
        let (modulus, size) = (&self.key.modulus, ciphertext_bytes(self.key.bits()));
        let read = |ring: &mut Ring, bytes: &[u8]| {
            let integers: Vec<_> = bytes.chunks(size).map(Words::from_bytes).collect();
            let batch = ring.load(&integers);
            ring.scatter(&batch, integers.len())
        };
        let batches = ciphertexts.par_chunks(modulus.lanes() * size);
        batches.map_init(|| Ring::new(modulus), read).flatten_iter().collect()
    }

    /// Moves the sums into their slots in each ciphertext of the reply. Returns the positive part, and the
    /// negative part with its sign restored.
    fn stack_vartime(&self) -> (Vec<Element>, Vec<Words>) {
        let modulus = &self.key.modulus;
        let stacks = self.sums.chunks(self.parameters.stacked);
        let chains = |sign: usize| {
            stacks.clone().map(move |sums| sums.iter().map(|parts| &parts[sign]).collect::<Vec<_>>())
        };
        let (negated, negative_chains): (Vec<_>, Vec<_>) =
            chains(1).enumerate().filter(|(_, chain)| chain.iter().any(|link| link.is_some())).unzip();
        let chains: Vec<_> = chains(0).chain(negative_chains).collect();
        let stack = |chains: &[Vec<&Product>]| {
            let mut ring = Ring::new(modulus);
            let batch = horner_vartime(&mut ring, modulus.one(), chains, self.parameters.group_bits());
            ring.scatter(&batch, chains.len())
        };
        let mut positive: Vec<_> = chains.par_chunks(modulus.lanes()).flat_map_iter(stack).collect();

        let magnitudes = positive.split_off(stacks.len());
        let inverses: Vec<_> = magnitudes.par_iter().map(|magnitude| invert(modulus, magnitude)).collect();
        let mut negative = vec![Words::new(&[1], modulus.square.len()); stacks.len()];
        for (index, inverse) in negated.into_iter().zip(inverses) {
            negative[index] = inverse;
        }
        (positive, negative)
    }
}

/// Lists the rows and values of the entries that are not zero.
fn nonzero_vartime(column: &[i64]) -> Vec<(usize, i64)> {
    let mut entries = Vec::new();
    // A bit for each row spares a mispredicted branch for each entry of a sparse column.
    for (word, values) in column.chunks(64).enumerate() {
        let mut present = values.iter().rfold(0, |bits, &value| bits << 1 | u64::from(value != 0));
        while present != 0 {
            let row = present.trailing_zeros() as usize;
            entries.push((64 * word + row, values[row]));
            present &= present - 1;
        }
    }
    entries
}

/// Multiplies each sum by `Π chain[i]^(2^i)`.
fn accumulate_vartime(modulus: &Modulus, sums: &mut [Product], chains: &[Vec<Product>]) {
    let mut work: Vec<_> =
        sums.iter_mut().zip(chains).filter(|(_, chain)| chain.iter().any(Option::is_some)).collect();
    work.par_chunks_mut(modulus.lanes()).for_each(|work| {
        let mut ring = Ring::new(modulus);
        let chains: Vec<_> = work.iter().map(|(_, chain)| chain.iter().collect()).collect();
        let mut batch = horner_vartime(&mut ring, modulus.one(), &chains, 1);
        let earlier = ring.gather(work.iter().map(|(sum, _)| sum.as_deref().unwrap_or(modulus.one())));
        ring.multiply(&mut batch, &earlier);
        for (product, (sum, _)) in ring.scatter(&batch, work.len()).into_iter().zip(work) {
            **sum = Some(product);
        }
    });
}

/// Computes `1/x mod n²`, or zero if there is none. Only invalid ciphertexts from a peer can cause that.
fn invert(modulus: &Modulus, x: &[u64]) -> Words {
    let mut ring = Ring::new(modulus);
    let x = ring.gather([x]);
    let n = modulus.root.to_integer().to_odd().expect("n is odd");
    let residue = ring.store(x.clone(), 1)[0].to_integer().rem(n.as_nz_ref());
    let Some(y) = residue.invert_odd_mod(&n).into_option() else { return Words::zero(modulus.square.len()) };

    // Inverting modulo `n` takes a quarter of the time, and Newton's step `y(2 − xy)` lifts it.
    let y = ring.load(&[Words::from_integer(&y)]);
    let mut product = x;
    ring.multiply(&mut product, &y);
    let mut correction = Words::new(&[2], modulus.square.len());
    correction.subtract_modulo(&ring.store(product, 1)[0], &modulus.square);
    let mut inverse = ring.load(&[correction]);
    ring.multiply(&mut inverse, &y);
    ring.store(inverse, 1).remove(0)
}
