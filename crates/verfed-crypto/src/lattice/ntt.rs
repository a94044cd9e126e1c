//! The negacyclic number-theoretic transform, with Harvey's lazy butterflies.
//!
//! The thirteen stages run as four sweeps of 2, 2, 3 and 6 stages, each sweep in registers. The
//! last sweep transposes its 8 × 8 square half way, so that no butterfly crosses lanes, and leaves
//! it transposed: products are taken point by point, and do not mind the order.

use super::degree::OCTETS;
use super::float_ntt;
use super::prime::{Prime, Twiddles};
use super::transform::{Backward, Forward, QUARTER, SQUARES};
use crate::lanes::{Kernel, Lanes, Octet, Register};

impl Kernel for Forward<'_> {
    type Output = ();

    #[inline(always)]
    fn run<L: Lanes>(self) {
        let twiddles = &self.prime.forward;
        let network = Network::<L, true>::new(self.prime);
        let top = shared::<L, 4>(twiddles, 1);
        for i in 0..QUARTER {
            let mut values = gather::<L, 4>(self.coefficients, i, QUARTER);
            for value in &mut values {
                *value = value.add(network.p);
            }
            scatter(network.stages(values, &top), self.points, i, QUARTER);
        }
        // Finishing one quarter before the next keeps it in the first-level cache.
        for (q, quarter) in self.points.as_chunks_mut::<QUARTER>().0.iter_mut().enumerate() {
            network.sweep::<4, QUARTER>(quarter, twiddles, 4 + q);
            for (s, sixteenth) in quarter.as_chunks_mut::<64>().0.iter_mut().enumerate() {
                let node = 4 * (4 + q) + s;
                network.sweep::<8, 64>(sixteenth, twiddles, node);
                for (i, square) in sixteenth.as_chunks_mut::<8>().0.iter_mut().enumerate() {
                    let node = 8 * node + i;
                    let rows = network.stages(gather(square, 0, 1), &shared::<L, 8>(twiddles, node));
                    let columns = network.stages(L::transpose(rows), &per_lane(twiddles, node));
                    scatter(columns, square, 0, 1);
                }
            }
        }
    }

    #[inline(always)]
    fn run_in_registers<R: Register>(self) {
        float_ntt::forward::<R>(self);
    }
}

impl Kernel for Backward<'_> {
    type Output = ();

    #[inline(always)]
    fn run<L: Lanes>(self) {
        let twiddles = &self.prime.backward;
        let network = Network::<L, false>::new(self.prime);
        for (i, square) in self.values.as_chunks_mut::<8>().0.iter_mut().enumerate() {
            let columns = network.stages(gather(square, 0, 1), &per_lane(twiddles, SQUARES + i));
            let rows = network.stages(L::transpose(columns), &shared(twiddles, SQUARES + i));
            scatter(rows, square, 0, 1);
        }
        for (s, sixteenth) in self.values.as_chunks_mut::<64>().0.iter_mut().enumerate() {
            network.sweep::<8, 64>(sixteenth, twiddles, 16 + s);
        }
        for (q, quarter) in self.values.as_chunks_mut::<QUARTER>().0.iter_mut().enumerate() {
            network.sweep::<4, QUARTER>(quarter, twiddles, 4 + q);
        }
        network.sweep::<4, OCTETS>(self.values, twiddles, 1);
        for octet in self.values {
            *octet = self.prime.over_degree.times(L::load(octet), network.p).reduce(network.p).store();
        }
    }

    #[inline(always)]
    fn run_in_registers<R: Register>(self) {
        float_ntt::backward::<R>(self);
    }
}

/// A twiddle and its quotient.
type Twiddle<L> = [L; 2];

#[derive(Clone, Copy)]
struct Network<L, const FORWARD: bool> {
    p: L,
    twice_p: L,
}

impl<L: Lanes, const FORWARD: bool> Network<L, FORWARD> {
    #[inline(always)]
    fn new(prime: &Prime) -> Self {
        Self { p: L::splat(prime.p), twice_p: L::splat(2 * prime.p) }
    }

    /// Runs the `log₂ RADIX` stages from `node` down over its whole block.
    #[inline(always)]
    fn sweep<const RADIX: usize, const SIZE: usize>(
        self,
        block: &mut [Octet; SIZE],
        twiddles: &Twiddles,
        node: usize,
    ) {
        let twiddles = shared::<L, RADIX>(twiddles, node);
        let stride = SIZE / RADIX;
        for i in 0..stride {
            scatter(self.stages(gather(block, i, stride), &twiddles), block, i, stride);
        }
    }

    /// Runs `log₂ RADIX` stages, for a `RADIX` of 4 or 8. `twiddles` is a tree with its root at 1.
    #[inline(always)]
    fn stages<const RADIX: usize>(
        self,
        mut values: [L; RADIX],
        twiddles: &[Twiddle<L>; RADIX],
    ) -> [L; RADIX] {
        // Spelled out, so that every index is a constant and the values stay in registers.
        let (outer, inner) = if FORWARD { (RADIX / 2, 1) } else { (1, RADIX / 2) };
        self.stage(&mut values, twiddles, outer);
        if RADIX == 8 {
            self.stage(&mut values, twiddles, 2);
        }
        self.stage(&mut values, twiddles, inner);
        values
    }

    #[inline(always)]
    fn stage<const RADIX: usize>(self, values: &mut [L; RADIX], twiddles: &[Twiddle<L>; RADIX], span: usize) {
        self.butterfly(values, twiddles, span, 0);
        self.butterfly(values, twiddles, span, 1);
        if RADIX == 8 {
            self.butterfly(values, twiddles, span, 2);
            self.butterfly(values, twiddles, span, 3);
        }
    }

    /// Runs one butterfly. Values stay below `4p` going forward, and below `2p` going back.
    #[inline(always)]
    fn butterfly<const RADIX: usize>(
        self,
        values: &mut [L; RADIX],
        twiddles: &[Twiddle<L>; RADIX],
        span: usize,
        index: usize,
    ) {
        let low = index / span * 2 * span + index % span;
        let [w, quotient] = twiddles[(RADIX / 2 + index) / span];
        let (x, y) = (values[low], values[low + span]);
        (values[low], values[low + span]) = if FORWARD {
            let (x, y) = (x.reduce(self.twice_p), y.mul_shoup(w, quotient, self.p));
            (x.add(y), x.add(self.twice_p).sub(y))
        } else {
            let difference = x.add(self.twice_p).sub(y);
            (x.add(y).reduce(self.twice_p), difference.mul_shoup(w, quotient, self.p))
        };
    }
}

#[inline(always)]
fn shared<L: Lanes, const RADIX: usize>(twiddles: &Twiddles, node: usize) -> [Twiddle<L>; RADIX] {
    let mut tree = [[L::splat(0); 2]; RADIX];
    for (descendant, twiddle) in tree.iter_mut().enumerate().skip(1) {
        let factor = twiddles.shared[((node - 1) << descendant.ilog2()) + descendant];
        *twiddle = [L::splat(factor.value), L::splat(factor.quotient)];
    }
    tree
}

#[inline(always)]
fn per_lane<L: Lanes>(twiddles: &Twiddles, node: usize) -> [Twiddle<L>; 8] {
    let mut tree = [[L::splat(0); 2]; 8];
    for (twiddle, [value, quotient]) in tree[1..].iter_mut().zip(&twiddles.per_lane[node - SQUARES]) {
        *twiddle = [L::load(value), L::load(quotient)];
    }
    tree
}

#[inline(always)]
fn gather<L: Lanes, const RADIX: usize>(block: &[Octet], first: usize, stride: usize) -> [L; RADIX] {
    let mut values = [L::splat(0); RADIX];
    for (i, value) in values.iter_mut().enumerate() {
        *value = L::load(&block[first + i * stride]);
    }
    values
}

#[inline(always)]
fn scatter<L: Lanes, const RADIX: usize>(
    values: [L; RADIX],
    block: &mut [Octet],
    first: usize,
    stride: usize,
) {
    for (i, value) in values.iter().enumerate() {
        block[first + i * stride] = value.store();
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::super::DEGREE;
    use super::super::poly::Limb;
    use super::super::prime::{PRIMES, multiply};
    use super::*;
    use crate::{Engine, Prg};

    fn limb(mut word: impl FnMut(usize) -> u64) -> Limb {
        let mut limb = Limb::zero();
        for (i, x) in limb.words_mut().iter_mut().enumerate() {
            *x = word(i);
        }
        limb
    }

    fn forward(engine: Engine, prime: &Prime, coefficients: &Limb) -> Limb {
        let mut points = Limb::zero();
        engine.run(Forward { prime, coefficients, points: &mut points });
        points
    }

    #[test]
    fn multiplying_points_is_negacyclic_convolution() {
        let mut rng = Prg::from_seed(&[1; 32]);
        for engine in Engine::available() {
            for prime in PRIMES.iter() {
                let p = prime.p;
                let [a, b] = [(); 2].map(|()| limb(|_| rng.random_range(0..p)));
                let [a_points, b_points] = [&a, &b].map(|x| forward(engine, prime, x));
                let mut product = limb(|i| multiply(a_points.words()[i], b_points.words()[i], p));
                engine.run(Backward { prime, values: &mut product });
                for k in [0, 1, 7, 8, 63, 64, 4097, DEGREE - 1] {
                    let schoolbook = (0..DEGREE).fold(0, |sum, i| {
                        let term = multiply(a.words()[i], b.words()[(DEGREE + k - i) % DEGREE], p);
                        (sum + if i <= k { term } else { p - term }) % p
                    });
                    assert_eq!(product.words()[k], schoolbook, "{} at {k}", engine.name());
                }
            }
        }
    }

    /// Makes constants at the ends of the range, square waves of every period between them, which pile up in
    /// one stage each, and random choices of an end.
    fn extremes(lowest: u64, highest: u64) -> Vec<Limb> {
        let (ends, mut rng) = ([lowest, highest], Prg::from_seed(&[2; 32]));
        let mut limbs = Vec::from([lowest, highest, 0].map(|word| limb(|_| word)));
        limbs.extend((0..DEGREE.ilog2()).map(|bit| limb(|i| ends[i >> bit & 1])));
        limbs.extend((0..16).map(|_| limb(|_| ends[rng.random_range(0..2)])));
        limbs
    }

    #[test]
    fn the_engines_agree_going_forward_from_the_ends_of_the_range() {
        for prime in PRIMES.iter() {
            let p = prime.p;
            for input in extremes(1u64.wrapping_sub(p), 3 * p - 1) {
                let portable = forward(Engine::PORTABLE, prime, &input);
                for engine in Engine::available() {
                    let points = forward(engine, prime, &input);
                    let agree = |(&own, &other): (&u64, &u64)| own < 4 * p && own % p == other % p;
                    assert!(points.words().iter().zip(portable.words()).all(agree), "{}", engine.name());
                }
            }
        }
    }

    #[test]
    fn the_engines_agree_going_back_from_the_ends_of_the_range() {
        for prime in PRIMES.iter() {
            for input in extremes(0, 2 * prime.p - 1) {
                let backward = |engine: Engine| {
                    let mut values = input.clone();
                    engine.run(Backward { prime, values: &mut values });
                    values
                };
                let portable = backward(Engine::PORTABLE);
                for engine in Engine::available() {
                    assert!(backward(engine).words() == portable.words(), "{}", engine.name());
                }
            }
        }
    }
}
