//! Every engine's operations against plain integer arithmetic.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

/// The largest and the smallest of the lattice's primes.
const PRIMES: [u64; 2] = [0x3_ffff_ffff_c001, 0x3_ffff_ffe9_4001];

struct Bitwise([Octet; 8], u32);

impl Kernel for Bitwise {
    type Output = ();

    #[inline(always)]
    fn run<L: Lanes>(self) {
        let Self(square, bits) = self;
        let mut rows = [L::splat(0); 8];
        for (row, octet) in rows.iter_mut().zip(&square) {
            *row = L::load(octet);
        }
        let (a, b) = (rows[0], rows[1]);
        let results =
            [a.add(b), a.sub(b), a.and(b), a.or(b), a.xor(b), a.shift_left(bits), a.shift_right(bits)];
        for (lane, column) in L::transpose(rows).iter().enumerate() {
            assert_eq!(column.store().0, square.map(|row| row.0[lane]));
            let (a, b) = (square[0].0[lane], square[1].0[lane]);
            let expected = [a.wrapping_add(b), a.wrapping_sub(b), a & b, a | b, a ^ b, a << bits, a >> bits];
            for (result, expected) in results.iter().zip(expected) {
                assert_eq!(result.store().0[lane], expected);
            }
        }
    }
}

/// Words below 2^52 and below 2^50, which each operation cuts down to its own range.
struct Modular {
    p: u64,
    long: [u64; 8],
    short: [u64; 8],
}

impl Kernel for Modular {
    type Output = ();

    #[inline(always)]
    fn run<L: Lanes>(self) {
        let Self { p, long, short } = self;
        let (lazy, w) = (long.map(|x| x.min(4 * p - 1)), short.map(|x| x.min(p - 1)));
        let quotient = w.map(|w| ((u128::from(w) << 52) / u128::from(p)) as u64);
        let inverse = (0..51).fold(1u64, |x, _| x.wrapping_mul(x).wrapping_mul(p)) & LOW_52;
        let radix = if L::MONTGOMERY { 1 << 52 } else { 1 };

        let reduced = L::load(&Octet(lazy)).reduce(L::splat(2 * p)).store().0;
        let scaled =
            L::load(&Octet(long)).mul_shoup(L::load(&Octet(w)), L::load(&Octet(quotient)), L::splat(p));
        let product =
            L::load(&Octet(lazy)).mul_residues(L::load(&Octet(short)), L::splat(p), L::splat(inverse));
        let (scaled, product) = (scaled.store().0, product.store().0);
        let times = |a: u64, b: u64| u128::from(a) * u128::from(b) % u128::from(p);
        for i in 0..8 {
            assert_eq!(reduced[i], lazy[i] % (2 * p));
            assert!(scaled[i] < 2 * p && product[i] < 2 * p);
            assert_eq!(times(scaled[i], 1), times(long[i], w[i]));
            assert_eq!(times(product[i], radix), times(lazy[i], short[i]));
        }
    }
}

/// Draws any word below `2^bits`, and often one at an end of the range or beside a multiple of `p/2`.
fn word(p: u64, bits: u32) -> impl Strategy<Value = u64> {
    let top = (1 << bits) - 1;
    let edge = (0..=8u64, -2..=2i64).prop_map(move |(k, by)| (k * p / 2).saturating_add_signed(by).min(top));
    prop_oneof![0..=top, edge, top - 2..=top]
}

fn operands() -> impl Strategy<Value = (u64, [u64; 8], [u64; 8])> {
    use prop::array::uniform8;
    prop::sample::select(&PRIMES[..])
        .prop_flat_map(|p| (Just(p), uniform8(word(p, 52)), uniform8(word(p, 50))))
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn words_add_shift_and_transpose(square: [[u64; 8]; 8], bits in 0..64u32) {
        for engine in Engine::available() {
            engine.run(Bitwise(square.map(Octet), bits));
        }
    }

    #[test]
    fn products_are_congruent_and_within_their_bounds((p, long, short) in operands()) {
        for engine in Engine::available() {
            engine.run(Modular { p, long, short });
        }
    }
}

#[test]
fn the_processors_vector_engine_is_available() {
    let names: Vec<_> = Engine::available().into_iter().map(Engine::name).collect();
    #[cfg(target_arch = "x86_64")]
    assert_eq!(names.contains(&"avx2"), is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma"));
    assert_eq!(names.contains(&"neon"), cfg!(target_arch = "aarch64"));
    assert_eq!(names.last(), Some(&"portable"));
}
