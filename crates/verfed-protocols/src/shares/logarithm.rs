//! Logarithms of shared numbers, which turn products and quotients into short sums.

use verfed_core::Result;
use verfed_crypto::bits::Bits;

use super::binary::prefix_blocks;
use super::pair::Pair;
use super::planes::Binary;

/// The fractional bits of a logarithm to base 2. A number is then off by about 1%.
pub const LOG_FRACTION_BITS: usize = 6;
/// All the bits of one, for numbers of up to 64 bits.
pub const LOG_BITS: usize = LOG_FRACTION_BITS + 6;

const STEPS: f64 = (1 << LOG_FRACTION_BITS) as f64;

/// Computes a public number's logarithm in the same fixed point. A number below 1 counts as 1.
pub fn fixed_log(number: f64) -> u64 {
    (STEPS * number.clamp(1.0, 2f64.powi(62)).log2()).round() as u64
}

impl Pair<'_> {
    /// Computes the logarithms of several lists of numbers, in the same exchanges. Zero counts as 1.
    pub fn logarithms<const N: usize>(&mut self, lists: [&Binary; N]) -> Result<[Binary; N]> {
        let leading = self.leading_ones(lists)?;
        // The bits below the leading one are the mantissa.
        let gates = lists.iter().zip(&leading).flat_map(|(numbers, leading)| {
            (1..numbers.width())
                .map(|bit| (&leading[bit], numbers.0[..bit].iter().rev().take(LOG_FRACTION_BITS).collect()))
        });
        let mut products = self.and_each(&Vec::from_iter(gates))?.into_iter();
        let mantissas = lists.map(|numbers| {
            let mut mantissa = vec![Bits::zeros(numbers.count()); LOG_FRACTION_BITS];
            for below in products.by_ref().take(numbers.width() - 1) {
                for (plane, product) in mantissa.iter_mut().rev().zip(&below) {
                    *plane ^= product;
                }
            }
            Binary(mantissa)
        });
        let fraction = |mantissa| fixed_log(1.0 + (mantissa as f64 + 0.5) / STEPS).min(STEPS as u64 - 1);
        let fractions = self.apply(&Binary::concat(&mantissas.each_ref()), LOG_FRACTION_BITS, fraction)?;

        let mut first = 0;
        Ok(leading.map(|leading| {
            first += leading[0].len();
            let mut logarithm = fractions.range(first - leading[0].len()..first).shifted(0, LOG_BITS);
            for (exponent, is_leading) in leading.iter().enumerate() {
                let planes = logarithm.0[LOG_FRACTION_BITS..].iter_mut().enumerate();
                for (_, plane) in planes.filter(|(bit, _)| exponent >> bit & 1 == 1) {
                    *plane ^= is_leading;
                }
            }
            logarithm
        }))
    }

    /// Computes the logarithm of the sum of two numbers, to about 3%, from their logarithms. Those must leave
    /// their top bit free.
    pub fn add_logarithms(&mut self, a: &Binary, b: &Binary) -> Result<Binary> {
        // The smaller number matters only within a factor of 256, and its share is looked up in eighths.
        const COARSE: std::ops::Range<usize> = LOG_FRACTION_BITS - 3..LOG_FRACTION_BITS + 3;
        let difference = self.subtract(a, b)?;
        let (larger, distance) =
            (self.keep_where(difference.sign(), &a.xor(b))?.xor(a), difference.magnitude());
        let excess = |eighths| fixed_log(1.0 + (-(eighths as f64 + 0.5) / 8.0).exp2());
        let excess = self.apply(&Binary(distance.0[COARSE].into()), a.width(), excess)?;
        let is_near = self.all_of(self.complement(&distance).0.split_off(COARSE.end))?;
        let excess = self.keep_where(&is_near, &excess)?;
        self.add(&larger, &excess)
    }

    /// Marks each number's highest set bit.
    fn leading_ones<const N: usize>(&mut self, lists: [&Binary; N]) -> Result<[Vec<Bits>; N]> {
        // From the top down, whether every bit so far is clear.
        let mut clear = lists.map(|numbers| Vec::from_iter(self.complement(numbers).0.into_iter().rev()));
        let widest = clear.iter().map(Vec::len).max().unwrap_or(0);
        for span in (0..).map(|level| 1 << level).take_while(|&span| span < widest) {
            let blocks: Vec<_> = (0..N)
                .flat_map(|list| prefix_blocks(clear[list].len(), span).map(move |block| (list, block)))
                .collect();
            let gates = blocks.iter().map(|(list, (low, highs))| {
                (&clear[*list][*low], clear[*list][highs.clone()].iter().collect())
            });
            for ((list, (_, highs)), products) in blocks.iter().zip(self.and_each(&Vec::from_iter(gates))?) {
                clear[*list].splice(highs.clone(), products);
            }
        }
        Ok(clear.map(|clear| {
            let above = [self.constant(true, clear[0].len())];
            let mut leading: Vec<_> =
                above.iter().chain(&clear).zip(&clear).map(|(above, here)| above ^ here).collect();
            leading.reverse();
            leading
        }))
    }
}
