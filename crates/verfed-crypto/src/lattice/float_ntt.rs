//! The transform of [`ntt`](super::ntt) on doubles, with the same sweeps and the same order of points.
//!
//! Values are doubles from the first sweep to the last, and are reduced only when they must be. A
//! twiddle is below `p/2`, so it can multiply a value of `k·p` for `k < 4`, and gives at most
//! `(1/2 + k/15)·p`.
//!
//! Going forward, a stage so takes `k` to `k + 1/2 + k/15`, or to `1 + k/15` if it reduces the input that
//! it does not multiply. Stages 3, 8 and 13 do:
//!
//! ```text
//! after stage   0     1     2     3     4     5     6     7     8     9     10    11    12    13
//! k at most     2.00  2.64  3.31  1.23  1.81  2.43  3.09  3.80  1.26  1.84  2.47  3.13  3.84  1.26
//! ```
//!
//! Going back, a stage takes `k ≤ 1` to `k ≤ 2`, and the next one reduces its sums and leaves `k ≤ 3/4`.

use super::degree::{DEGREE, OCTETS};
use super::prime::{FloatTwiddles, centred};
use super::transform::{Backward, Forward, QUARTER, SQUARES};
use crate::lanes::{FloatModulus, Octet, Register};

#[inline(always)]
pub(super) fn forward<R: Register>(Forward { prime, coefficients, points }: Forward) {
    let p = R::splat(prime.p);
    let network = Network::<R, true> { modulus: FloatModulus::new(p), twiddles: &prime.forward.floats };
    let top = network.shared::<4>(1);
    for i in 0..QUARTER {
        for part in 0..R::PARTS {
            let mut values = gather::<R, 4>(coefficients, i, QUARTER, part);
            for value in &mut values {
                *value = network.modulus.float(value.add(p), 2);
            }
            scatter(network.stages(values, &top, 1), points, i, QUARTER, part);
        }
    }
    let mut rows = [Octet::default(); 64];
    for (q, quarter) in points.as_chunks_mut::<QUARTER>().0.iter_mut().enumerate() {
        network.sweep::<4, QUARTER>(quarter, 4 + q);
        for (s, sixteenth) in quarter.as_chunks_mut::<64>().0.iter_mut().enumerate() {
            let node = 4 * (4 + q) + s;
            network.sweep::<8, 64>(sixteenth, node);
            for i in 0..8 {
                let twiddles = network.shared::<8>(8 * node + i);
                for part in 0..R::PARTS {
                    let values = network.stages(gather(sixteenth, 8 * i, 1, part), &twiddles, 8);
                    scatter(values, &mut rows, 8 * i, 1, part);
                }
            }
            for i in 0..8 {
                for part in 0..R::PARTS {
                    let columns = transposed(&rows[8 * i..][..8], part);
                    let mut values = network.stages(columns, &network.per_lane(8 * node + i, part), 11);
                    for value in &mut values {
                        *value = network.modulus.word(*value, 2);
                    }
                    scatter(values, sixteenth, 8 * i, 1, part);
                }
            }
        }
    }
}

#[inline(always)]
pub(super) fn backward<R: Register>(Backward { prime, values }: Backward) {
    let p = R::splat(prime.p);
    let network = Network::<R, false> { modulus: FloatModulus::new(p), twiddles: &prime.backward.floats };
    let mut columns = [Octet::default(); 64];
    for (q, quarter) in values.as_chunks_mut::<QUARTER>().0.iter_mut().enumerate() {
        for (s, sixteenth) in quarter.as_chunks_mut::<64>().0.iter_mut().enumerate() {
            let node = 4 * (4 + q) + s;
            for i in 0..8 {
                for part in 0..R::PARTS {
                    let mut values = gather::<R, 8>(sixteenth, 8 * i, 1, part);
                    for value in &mut values {
                        *value = network.modulus.float(*value, 1);
                    }
                    let values = network.stages(values, &network.per_lane(8 * node + i, part), 11);
                    scatter(values, &mut columns, 8 * i, 1, part);
                }
            }
            for i in 0..8 {
                let twiddles = network.shared::<8>(8 * node + i);
                for part in 0..R::PARTS {
                    let rows = transposed(&columns[8 * i..][..8], part);
                    scatter(network.stages(rows, &twiddles, 8), sixteenth, 8 * i, 1, part);
                }
            }
            network.sweep::<8, 64>(sixteenth, node);
        }
        network.sweep::<4, QUARTER>(quarter, 4 + q);
    }
    network.sweep::<4, OCTETS>(values, 1);
    let over_degree = R::splat(centred(prime.over_degree.value, prime.p).to_bits());
    for octet in values {
        for part in 0..R::PARTS {
            let scaled = network.modulus.multiply(R::load(octet, part), over_degree);
            network.modulus.word(scaled, 1).reduce(p).store(octet, part);
        }
    }
}

#[derive(Clone, Copy)]
struct Network<'a, R, const FORWARD: bool> {
    modulus: FloatModulus<R>,
    twiddles: &'a FloatTwiddles,
}

impl<R: Register, const FORWARD: bool> Network<'_, R, FORWARD> {
    /// Runs the `log₂ RADIX` stages from `node` down over its whole block.
    #[inline(always)]
    fn sweep<const RADIX: usize, const SIZE: usize>(self, block: &mut [Octet; SIZE], node: usize) {
        let (twiddles, stride) = (self.shared::<RADIX>(node), SIZE / RADIX);
        let first = 1 + (DEGREE / 8 / SIZE).ilog2();
        for i in 0..stride {
            for part in 0..R::PARTS {
                scatter(
                    self.stages(gather(block, i, stride, part), &twiddles, first),
                    block,
                    i,
                    stride,
                    part,
                );
            }
        }
    }

    /// Runs `log₂ RADIX` stages from stage `first` on, for a `RADIX` of 4 or 8. `twiddles` is a tree with its
    /// root at 1.
    #[inline(always)]
    fn stages<const RADIX: usize>(
        self,
        mut values: [R; RADIX],
        twiddles: &[R; RADIX],
        first: u32,
    ) -> [R; RADIX] {
        // Spelled out, so that every index is a constant and the values stay in registers.
        let (outer, inner) = if FORWARD { (RADIX / 2, 1) } else { (1, RADIX / 2) };
        self.stage(&mut values, twiddles, first, outer);
        if RADIX == 8 {
            self.stage(&mut values, twiddles, first, 2);
        }
        self.stage(&mut values, twiddles, first, inner);
        values
    }

    #[inline(always)]
    fn stage<const RADIX: usize>(
        self,
        values: &mut [R; RADIX],
        twiddles: &[R; RADIX],
        first: u32,
        span: usize,
    ) {
        let stage = first + (RADIX / 2 / span).ilog2();
        for index in 0..RADIX / 2 {
            let low = index / span * 2 * span + index % span;
            let twiddle = twiddles[(RADIX / 2 + index) / span];
            (values[low], values[low + span]) =
                self.butterfly(values[low], values[low + span], twiddle, stage);
        }
    }

    #[inline(always)]
    fn butterfly(self, x: R, y: R, twiddle: R, stage: u32) -> (R, R) {
        if FORWARD {
            let x = if stage % 5 == 3 { self.modulus.reduce(x) } else { x };
            let y = self.modulus.multiply(y, twiddle);
            (x.float_add(y), x.float_sub(y))
        } else {
            let sum = x.float_add(y);
            let sum = if stage.is_multiple_of(2) { self.modulus.reduce(sum) } else { sum };
            (sum, self.modulus.multiply(x.float_sub(y), twiddle))
        }
    }

    #[inline(always)]
    fn shared<const RADIX: usize>(self, node: usize) -> [R; RADIX] {
        let mut tree = [R::splat(0); RADIX];
        for (descendant, twiddle) in tree.iter_mut().enumerate().skip(1) {
            *twiddle =
                R::splat(self.twiddles.shared[((node - 1) << descendant.ilog2()) + descendant].to_bits());
        }
        tree
    }

    #[inline(always)]
    fn per_lane(self, node: usize, part: usize) -> [R; 8] {
        let mut tree = [R::splat(0); 8];
        for (twiddle, octet) in tree[1..].iter_mut().zip(&self.twiddles.per_lane[node - SQUARES]) {
            *twiddle = R::load(octet, part);
        }
        tree
    }
}

/// Loads one part of each row of an 8 × 8 square's transpose.
#[inline(always)]
fn transposed<R: Register>(square: &[Octet], part: usize) -> [R; 8] {
    let mut values = [R::splat(0); 8];
    for (i, value) in values.iter_mut().enumerate() {
        *value = R::load(&square[part * R::WIDTH + i % R::WIDTH], i / R::WIDTH);
    }
    for block in values.chunks_exact_mut(R::WIDTH) {
        R::transpose(block);
    }
    values
}

#[inline(always)]
fn gather<R: Register, const RADIX: usize>(
    block: &[Octet],
    first: usize,
    stride: usize,
    part: usize,
) -> [R; RADIX] {
    let mut values = [R::splat(0); RADIX];
    for (i, value) in values.iter_mut().enumerate() {
        *value = R::load(&block[first + i * stride], part);
    }
    values
}

#[inline(always)]
fn scatter<R: Register, const RADIX: usize>(
    values: [R; RADIX],
    block: &mut [Octet],
    first: usize,
    stride: usize,
    part: usize,
) {
    for (i, value) in values.iter().enumerate() {
        value.store(&mut block[first + i * stride], part);
    }
}
