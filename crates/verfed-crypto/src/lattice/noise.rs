//! Secrets, errors, and messages scaled up to lie above the errors.

use rand::Rng;
use zeroize::Zeroizing;

use super::degree::OCTETS;
use super::poly::{Limb, Residues};
use super::prime::Prime;
use crate::lanes::{Kernel, LOW_52, Lanes};
use crate::{Engine, Prg};

/// The number of coin tosses in each of the two sums whose difference is an error. That gives a deviation of
/// 3.24.
pub(super) const ETA: u32 = 21;

/// Draws coefficients uniformly from `{−1, 0, 1}`.
pub(super) fn ternary(rng: &mut Prg) -> Zeroizing<Limb> {
    let mut limb = random_words(rng);
    for word in limb.words_mut() {
        *word = (((u128::from(*word) * 3) >> 64) as u64).wrapping_sub(1);
    }
    limb
}

pub(super) fn random_words(rng: &mut Prg) -> Zeroizing<Limb> {
    let mut limb = Zeroizing::new(Limb::zero());
    rng.fill_bytes(bytemuck::cast_slice_mut(limb.words_mut()));
    limb
}

/// Turns the low 42 of some random bits into an error, in two's complement.
#[inline(always)]
pub(super) fn error(random: u64) -> u64 {
    let coins = (1 << ETA) - 1;
    // Heads less tails is the count of heads and of the tails' complements, less η.
    u64::from(((random ^ coins) & (coins << ETA | coins)).count_ones()).wrapping_sub(ETA.into())
}

/// A scaled message with its error, `q·m/t + e`, in a form that does not depend on the prime.
///
/// `q·m/t` is rounded at random. Rounding to nearest would give equal messages equal errors, which
/// add up over a column instead of cancelling, and outgrow the tail bound that sizes the flood.
///
/// Since `q ≡ 0` modulo each prime, the rounded value is congruent to `fraction/t − borrow`.
pub(super) struct Scaled {
    /// `−q·m mod t`.
    fraction: Zeroizing<Limb>,
    /// `e − borrow`, in two's complement.
    error: Zeroizing<Limb>,
}

impl Scaled {
    /// Scales `message`, given `q mod t`.
    pub fn new(engine: Engine, message: Limb, q_low: u64, rng: &mut Prg) -> Self {
        let mut scaled = Self { fraction: Zeroizing::new(message), error: random_words(rng) };
        engine.run(Scale { scaled: &mut scaled, q_low });
        scaled
    }

    /// Writes the coefficients modulo `prime`, in `(−p, 3p)`.
    pub fn residues(&self, engine: Engine, prime: &Prime, out: &mut Residues) {
        engine.run(Reduce { scaled: self, prime, out });
    }
}

/// The kernel that turns each message, and 64 random bits, into a fraction and an error.
struct Scale<'a> {
    scaled: &'a mut Scaled,
    q_low: u64,
}

impl Kernel for Scale<'_> {
    type Output = ();

    #[inline(always)]
    fn run<L: Lanes>(self) {
        let Scaled { fraction, error: errors } = self.scaled;
        for (message, random) in fraction.words_mut().iter_mut().zip(errors.words_mut()) {
            let remainder = message.wrapping_mul(self.q_low);
            let dither = *random >> (2 * ETA) << (2 * ETA);
            let borrow = u64::from(dither < remainder.wrapping_add(dither));

            *message = remainder.wrapping_neg();
            *random = error(*random).wrapping_sub(borrow);
        }
    }
}

struct Reduce<'a> {
    scaled: &'a Scaled,
    prime: &'a Prime,
    out: &'a mut Residues,
}

impl Kernel for Reduce<'_> {
    type Output = ();

    #[inline(always)]
    fn run<L: Lanes>(self) {
        let (p, twice_p) = (L::splat(self.prime.p), L::splat(2 * self.prime.p));
        let [low_over_t, high_over_t] = self.prime.over_t;
        let (fractions, errors): (&Residues, &Residues) = (&self.scaled.fraction, &self.scaled.error);
        for i in 0..OCTETS {
            let fraction = L::load(&fractions[i]);
            let low = low_over_t.times(fraction.and(L::splat(LOW_52)), p);
            let high = high_over_t.times(fraction.shift_right(52), p);
            self.out[i] = low.add(high).reduce(twice_p).add(L::load(&errors[i])).store();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::DEGREE;
    use super::*;

    fn mean_and_variance(values: impl Iterator<Item = f64> + Clone) -> (f64, f64) {
        let mean = values.clone().sum::<f64>() / DEGREE as f64;
        (mean, values.map(|x| (x - mean).powi(2)).sum::<f64>() / DEGREE as f64)
    }

    #[test]
    fn secrets_are_ternary_and_balanced() {
        let secret = ternary(&mut Prg::from_seed(&[1; 32]));
        let values = secret.words().iter().map(|&word| word as i64 as f64);
        assert!(values.clone().all(|x| x.abs() <= 1.0));
        let (mean, variance) = mean_and_variance(values);
        assert!(mean.abs() < 0.04 && (variance - 2.0 / 3.0).abs() < 0.03, "{mean} {variance}");
    }

    #[test]
    fn errors_have_the_stated_size_and_no_bias_when_all_messages_are_equal() {
        // With q·m/t a quarter above an integer, the variance is η/2 + (1/4)(3/4).
        let mut message = Limb::zero();
        message.words_mut().fill(1);
        let scaled = Scaled::new(Engine::current(), message, 1 << 62, &mut Prg::from_seed(&[2; 32]));
        let errors = scaled.error.words().iter().map(|&word| word as i64 as f64 + 0.75);
        let (mean, variance) = mean_and_variance(errors);
        assert!(mean.abs() < 0.12 && (variance - 10.69).abs() < 0.6, "{mean} {variance}");
    }
}
