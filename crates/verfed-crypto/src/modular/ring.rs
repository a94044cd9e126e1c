//! The integers modulo `m²` or `m`, several at a time: moving them into the lanes, multiplying, and moving
//! them out. Nothing here branches on a value, or takes an address from one.

use bytemuck::{cast_slice, cast_slice_mut};
use crypto_bigint::BoxedUint;
use zeroize::Zeroizing;

use super::montgomery::{Montgomery, Operation};
use super::words::Words;
use crate::Engine;
use crate::lanes::{Kernel, Lanes, Limbs, Octet};

/// The limbs of one residue in Montgomery form, digit after digit, padded to a multiple of eight.
pub(crate) type Element = Vec<u64>;

/// A residue for each lane, limb by limb.
pub(crate) type Batch = Zeroizing<Vec<Octet>>;

/// An odd `m` whose length is a multiple of 512 bits, and the constants for working modulo `m²` or `m`.
pub(crate) struct Modulus {
    pub root: Words,
    pub square: Words,
    shape: Shape,
    /// The limbs of `m`, and then the lowest one of `−1/m`.
    limbs: Zeroizing<Element>,
    /// The digits of `R`, `R²`, and so on.
    radix_powers: Vec<Zeroizing<Element>>,
}

/// A modulus for each lane, and one thread's room to work. Where fewer values than lanes are given,
/// they repeat.
pub(crate) struct Ring<'a> {
    moduli: Vec<&'a Modulus>,
    shape: Shape,
    limbs: Batch,
    quotients: Batch,
    spare: Batch,
}

#[derive(Clone, Copy)]
struct Shape {
    engine: Engine,
    lanes: usize,
    limb_bits: usize,
    /// The limbs in one digit.
    limbs: usize,
    digits: usize,
}

impl Modulus {
    /// Prepares to work modulo `root²`, and for loading integers of up to `input_bits` bits, at most four
    /// times the length of `root`.
    pub fn new(engine: Engine, root: Words, input_bits: usize) -> Self {
        Self::with_digits(2, engine, root, input_bits)
    }

    /// Prepares to work modulo `root` itself, with `input_bits` as in [`new`](Self::new).
    pub fn unsquared(engine: Engine, root: Words, input_bits: usize) -> Self {
        Self::with_digits(1, engine, root, input_bits)
    }

    fn with_digits(digits: usize, engine: Engine, root: Words, input_bits: usize) -> Self {
        let bits = 64 * root.len();
        let shape = engine.run(Measure { engine, bits, digits });
        // Newton's iteration doubles the correct bits, from the three that any odd number gives.
        let refine = |x: u64, _| x.wrapping_mul(2u64.wrapping_sub(x.wrapping_mul(root[0])));
        let inverse = Words::new(&[(0..5).fold(root[0], refine).wrapping_neg()], 1);
        let limbs = shape.element(&root, &inverse);
        let square = Words::product(&root, &root);
        let mut modulus = Self { root, square, shape, limbs, radix_powers: Vec::new() };
        let radix_power = |exponent: usize| {
            let position = exponent * shape.digit_bits();
            let mut power = Words::zero(position / 64 + 1);
            power.set_field(position, 1);
            modulus.digits(&power.to_integer())
        };
        modulus.radix_powers = (1..=input_bits / bits + 1).map(radix_power).collect();
        modulus
    }

    pub fn lanes(&self) -> usize {
        self.shape.lanes
    }

    pub fn one(&self) -> &[u64] {
        &self.radix_powers[0]
    }

    /// Splits `value` into digits that are not in Montgomery form: a product with them leaves that form.
    pub fn digits(&self, value: &BoxedUint) -> Zeroizing<Element> {
        let root = self.root.to_integer().to_nz().map(Zeroizing::new).expect("the modulus is odd");
        let (above, low) = value.div_rem(&*root);
        let (above, low) = (Zeroizing::new(above), Zeroizing::new(low));
        let mut high = self.root.clone();
        high.subtract(&Words::from_integer(&Zeroizing::new(above.rem(&*root))));
        self.shape.element(&Words::from_integer(&low), &high)
    }
}

impl<'a> Ring<'a> {
    pub fn new(modulus: &'a Modulus) -> Self {
        Self::mixed(&[modulus])
    }

    /// Gives the lanes these moduli in turn. All must have one length.
    pub fn mixed(moduli: &[&'a Modulus]) -> Self {
        let shape = moduli[0].shape;
        let moduli: Vec<_> = moduli.iter().copied().cycle().take(shape.lanes).collect();
        let mut limbs = shape.batch();
        shape.gather(moduli.iter().map(|modulus| &modulus.limbs[..]), &mut limbs);
        Self { moduli, shape, limbs, quotients: shape.batch(), spare: shape.batch() }
    }

    pub fn lanes(&self) -> usize {
        self.shape.lanes
    }

    pub fn one(&self) -> Batch {
        self.gather(self.moduli.iter().map(|modulus| modulus.one()))
    }

    pub fn gather<'e>(&self, elements: impl IntoIterator<Item = &'e [u64], IntoIter: Clone>) -> Batch {
        let mut batch = self.shape.batch();
        self.gather_into(elements, &mut batch);
        batch
    }

    pub fn gather_into<'e>(
        &self,
        elements: impl IntoIterator<Item = &'e [u64], IntoIter: Clone>,
        batch: &mut Batch,
    ) {
        self.shape.gather(elements.into_iter(), batch);
    }

    /// Copies out the residues in the first `count` lanes.
    pub fn scatter(&self, batch: &Batch, count: usize) -> Vec<Element> {
        if self.lanes() < 8 {
            let (words, lanes): (&[u64], _) = (cast_slice(batch), self.lanes());
            return (0..count)
                .map(|lane| words.chunks_exact(lanes).map(|limb| limb[lane]).collect())
                .collect();
        }
        let mut elements: Vec<_> = (0..count).map(|_| Vec::with_capacity(batch.len())).collect();
        self.shape.engine.run(Scatter { batch, elements: &mut elements });
        elements
    }

    /// Reduces integers, and puts them in Montgomery form.
    pub fn load(&mut self, integers: &[Words]) -> Batch {
        let Shape { lanes, limb_bits, limbs, .. } = self.shape;
        let count = (64 * integers[0].len()).div_ceil(self.shape.digit_bits());
        let mut pieces = Zeroizing::new(vec![Octet::default(); (count * limbs * lanes).div_ceil(8)]);
        let words: &mut [u64] = cast_slice_mut(&mut pieces);
        for (lane, integer) in integers.iter().cycle().take(lanes).enumerate() {
            for limb in 0..count * limbs {
                words[limb * lanes + lane] = integer.field(limb * limb_bits, limb_bits);
            }
        }
        // Piece `i` weighs `Rⁱ`; one more `R` is for the form, and one for the reduction.
        let mut weights = Zeroizing::new(vec![Octet::default(); count * self.spare.len()]);
        for (piece, weight) in weights.chunks_mut(self.spare.len()).enumerate() {
            self.shape.gather(self.moduli.iter().map(|modulus| &modulus.radix_powers[piece + 1][..]), weight);
        }
        self.reduce(Operation::Combination { integers: &pieces, residues: &weights, count });
        self.spare.clone()
    }

    /// Returns the integers, fully reduced, in the first `count` lanes.
    pub fn store(&mut self, batch: Batch, count: usize) -> Vec<Words> {
        let unit = self.shape.element(&Words::new(&[1], 1), &Words::zero(0));
        self.store_times(batch, &unit, count)
    }

    /// Multiplies by a factor from [`Modulus::digits`], and returns the integers as [`store`](Self::store)
    /// does.
    pub fn store_times(&mut self, mut batch: Batch, factor: &[u64], count: usize) -> Vec<Words> {
        self.multiply(&mut batch, &self.gather([factor]));
        let integer = |lane: usize| {
            let Modulus { root, square, .. } = self.moduli[lane];
            if self.shape.digits == 1 {
                return self.digit(&batch, lane, 0).reduced(root, 2);
            }
            let mut integer = Words::new(&self.digit(&batch, lane, 0), square.len());
            let high = self.digit(&batch, lane, 1).reduced(root, 2);
            integer.subtract_modulo(&Words::product(&high, root), square);
            integer
        };
        (0..count).map(integer).collect()
    }

    /// Takes the residue `1 − b·m` in each of the first `count` lanes to `b·factor mod m`.
    pub fn logarithms(&mut self, mut batch: Batch, factors: &Batch, count: usize) -> Vec<Words> {
        // The low digit comes out as 1 exactly, since a product with 1 cannot exceed `m`.
        let unit = self.shape.element(&Words::new(&[1], 1), &Words::zero(0));
        self.multiply(&mut batch, &self.gather([&unit[..]]));
        let digit = self.shape.limbs * self.lanes();
        cast_slice_mut::<_, u64>(&mut batch).copy_within(digit..2 * digit, 0);
        self.multiply(&mut batch, factors);
        (0..count).map(|lane| self.digit(&batch, lane, 0).reduced(&self.moduli[lane].root, 2)).collect()
    }

    pub fn multiply(&mut self, batch: &mut Batch, factor: &[Octet]) {
        self.reduce(Operation::Product(batch, factor));
        std::mem::swap(batch, &mut self.spare);
    }

    pub fn square(&mut self, batch: &mut Batch, times: usize) {
        for _ in 0..times {
            self.reduce(Operation::Square(batch));
            std::mem::swap(batch, &mut self.spare);
        }
    }

    /// Picks a table's entry for each lane in constant time, by [`Limbs::look_up`].
    pub fn look_up(&self, table: &[Octet], indices: &Octet, out: &mut Batch) {
        self.shape.engine.run(LookUp { table, indices, out });
    }

    fn reduce(&mut self, operation: Operation) {
        let Self { shape, limbs: modulus, quotients, spare: out, .. } = self;
        shape.engine.run(Montgomery {
            operation,
            limbs: shape.limbs,
            digits: shape.digits,
            modulus,
            quotients,
            out,
        });
    }

    fn digit(&self, batch: &Batch, lane: usize, digit: usize) -> Words {
        let Shape { lanes, limb_bits, limbs, .. } = self.shape;
        let words: &[u64] = cast_slice(batch);
        let mut integer = Words::zero(self.moduli[lane].root.len() + 1);
        for limb in 0..limbs {
            integer.set_field(limb * limb_bits, words[(digit * limbs + limb) * lanes + lane]);
        }
        integer
    }
}

impl Shape {
    fn digit_bits(self) -> usize {
        self.limbs * self.limb_bits
    }

    fn element_words(self) -> usize {
        // A modulus keeps one limb of its inverse where a second digit would start.
        (self.digits * self.limbs).max(self.limbs + 1).next_multiple_of(8)
    }

    fn element(self, low: &Words, high: &Words) -> Zeroizing<Element> {
        let mut element = Zeroizing::new(vec![0; self.element_words()]);
        for (limbs, digit) in element.chunks_mut(self.limbs).zip([low, high]) {
            for (index, limb) in limbs.iter_mut().enumerate() {
                *limb = digit.field(index * self.limb_bits, self.limb_bits);
            }
        }
        element
    }

    fn batch(self) -> Batch {
        Zeroizing::new(vec![Octet::default(); self.element_words() * self.lanes / 8])
    }

    fn gather<'e>(self, elements: impl Iterator<Item = &'e [u64]> + Clone, batch: &mut [Octet]) {
        let mut elements = elements.cycle();
        let mut next = || elements.next().expect("a batch needs an element");
        match self.lanes {
            1 => cast_slice_mut(batch).copy_from_slice(next()),
            4 => {
                let elements: [_; 4] = std::array::from_fn(|_| next());
                for (index, limb) in cast_slice_mut::<_, [u64; 4]>(batch).iter_mut().enumerate() {
                    *limb = elements.map(|element| element[index]);
                }
            }
            _ => self.engine.run(Gather { elements: std::array::from_fn(|_| next().as_chunks().0), batch }),
        }
    }
}

struct Measure {
    engine: Engine,
    bits: usize,
    digits: usize,
}

impl Kernel for Measure {
    type Output = Shape;

    #[inline(always)]
    fn run<L: Lanes>(self) -> Shape {
        let limbs = self.bits / 512 * 520usize.div_ceil(L::Limbs::BITS);
        Shape {
            engine: self.engine,
            lanes: L::Limbs::LANES,
            limb_bits: L::Limbs::BITS,
            limbs,
            digits: self.digits,
        }
    }
}

struct Gather<'a> {
    elements: [&'a [[u64; 8]]; 8],
    batch: &'a mut [Octet],
}

impl Kernel for Gather<'_> {
    type Output = ();

    #[inline(always)]
    fn run<L: Lanes>(self) {
        for (part, limbs) in self.batch.as_chunks_mut::<8>().0.iter_mut().enumerate() {
            let mut rows = [L::splat(0); 8];
            for (row, element) in rows.iter_mut().zip(&self.elements) {
                *row = L::load(&Octet(element[part]));
            }
            for (limb, column) in limbs.iter_mut().zip(&L::transpose(rows)) {
                *limb = column.store();
            }
        }
    }
}

struct Scatter<'a> {
    batch: &'a [Octet],
    elements: &'a mut [Element],
}

impl Kernel for Scatter<'_> {
    type Output = ();

    #[inline(always)]
    fn run<L: Lanes>(self) {
        for limbs in self.batch.as_chunks::<8>().0 {
            let mut rows = [L::splat(0); 8];
            for (row, limb) in rows.iter_mut().zip(limbs) {
                *row = L::load(limb);
            }
            for (element, column) in self.elements.iter_mut().zip(&L::transpose(rows)) {
                element.extend_from_slice(&column.store().0);
            }
        }
    }
}

struct LookUp<'a> {
    table: &'a [Octet],
    indices: &'a Octet,
    out: &'a mut [Octet],
}

impl Kernel for LookUp<'_> {
    type Output = ();

    #[inline(always)]
    fn run<L: Lanes>(self) {
        L::Limbs::look_up(self.table, self.indices, self.out);
    }
}
