//! Products of many powers, by Pippenger's buckets.
//!
//! Time and memory accesses depend on the exponents throughout. Negative exponents have buckets of
//! their own, so that nothing is inverted until the end.

use std::borrow::Cow;

use crate::modular::ring::{Batch, Element, Ring};

/// The widest window, which bounds the buckets of one column to a few megabytes a window.
const MAX_WINDOW: usize = 12;

/// A product that may have no factors yet.
pub(super) type Product = Option<Element>;

/// Multiplies together, for each bit, the bases whose exponent's magnitude has that bit. The products for
/// positive exponents come first, and then those for negative ones.
pub(super) fn bit_products_vartime(ring: &mut Ring, terms: &[(&[u64], i64)]) -> [Vec<Product>; 2] {
    let magnitudes = terms.iter().fold(0, |all, (_, exponent)| all | exponent.unsigned_abs());
    let bits = (u64::BITS - magnitudes.leading_zeros()) as usize;
    let signs = 1 + usize::from(terms.iter().any(|&(_, exponent)| exponent < 0));
    let width = window_bits(terms.len(), signs, bits);
    let windows = bits.div_ceil(width);
    let first_bucket = |sign: usize, window: usize| (sign * windows + window) << width;

    let mut buckets = Buckets::new(ring, first_bucket(signs, 0));
    for &(base, exponent) in terms {
        for window in 0..windows {
            let digit = (exponent.unsigned_abs() >> (window * width)) as usize & ((1 << width) - 1);
            if digit != 0 {
                buckets.insert(first_bucket(usize::from(exponent < 0), window) + digit, Cow::Borrowed(base));
            }
        }
    }
    // A digit is its top bit plus the rest. Splitting from the top leaves only powers of two, and
    // unlike the usual running products these do not wait for each other.
    for top in (1..width).rev().map(|bit| 1 << bit) {
        buckets.flush();
        for first in (0..first_bucket(signs, 0)).step_by(1 << width) {
            for rest in 1..top {
                if let Some(product) = buckets.contents[first + top + rest].take() {
                    buckets.insert(first + top, product.clone());
                    buckets.insert(first + rest, product);
                }
            }
        }
    }
    buckets.flush();

    [0, 1].map(|sign| {
        let bucket = |bit: usize| first_bucket(sign, bit / width) + (1 << (bit % width));
        (0..bits).map(|bit| buckets.contents.get_mut(bucket(bit))?.take().map(Cow::into_owned)).collect()
    })
}

/// Computes `Π chain[i]^(2^(i·shift))`, for a chain in each lane. Only which links are empty shows in the
/// time.
pub(super) fn horner_vartime(ring: &mut Ring, one: &[u64], chains: &[Vec<&Product>], shift: usize) -> Batch {
    let link = |index: usize| {
        chains.iter().map(move |chain| chain.get(index).and_then(|link| link.as_deref()).unwrap_or(one))
    };
    let last = chains.iter().map(Vec::len).max().unwrap_or(0).saturating_sub(1);
    let (mut result, mut factor) = (ring.gather(link(last)), ring.one());
    for index in (0..last).rev() {
        ring.square(&mut result, shift);
        ring.gather_into(link(index), &mut factor);
        ring.multiply(&mut result, &factor);
    }
    result
}

/// Finds the width that needs the fewest products: one for each digit that is not zero, and about one more
/// for each bucket.
fn window_bits(terms: usize, signs: usize, bits: usize) -> usize {
    let cost = |&width: &usize| {
        bits.div_ceil(width) * (terms - (terms >> width) + signs * ((1 << width) - 2 * width))
    };
    (1..=MAX_WINDOW).min_by_key(cost).unwrap_or(1)
}

/// Products that grow in any order and still fill the lanes. Two factors that meet in a bucket leave it to
/// queue for a lane, and their product is put back, so no lane waits for another's result.
struct Buckets<'a, 'r, 'm> {
    ring: &'r mut Ring<'m>,
    contents: Vec<Option<Cow<'a, [u64]>>>,
    queue: Vec<(usize, [Cow<'a, [u64]>; 2])>,
    operands: [Batch; 2],
}

impl<'a, 'r, 'm> Buckets<'a, 'r, 'm> {
    fn new(ring: &'r mut Ring<'m>, count: usize) -> Self {
        Self { contents: vec![None; count], queue: Vec::new(), operands: [ring.one(), ring.one()], ring }
    }

    fn insert(&mut self, bucket: usize, factor: Cow<'a, [u64]>) {
        self.place(bucket, factor);
        while self.queue.len() >= self.ring.lanes() {
            self.multiply_queue();
        }
    }

    /// Leaves every bucket's whole product in `contents`.
    fn flush(&mut self) {
        while !self.queue.is_empty() {
            self.multiply_queue();
        }
    }

    fn place(&mut self, bucket: usize, factor: Cow<'a, [u64]>) {
        match self.contents[bucket].take() {
            Some(other) => self.queue.push((bucket, [other, factor])),
            None => self.contents[bucket] = Some(factor),
        }
    }

    fn multiply_queue(&mut self) {
        for (side, operand) in self.operands.iter_mut().enumerate() {
            self.ring.gather_into(self.queue.iter().map(|(_, pair)| &*pair[side]), operand);
        }
        let [left, right] = &mut self.operands;
        self.ring.multiply(left, right);
        let products = self.ring.scatter(left, self.queue.len());
        let queue = std::mem::replace(&mut self.queue, Vec::with_capacity(self.ring.lanes()));
        for ((bucket, _), product) in queue.into_iter().zip(products) {
            self.place(bucket, Cow::Owned(product));
        }
    }
}
