//! Comparisons, in a number of exchanges that is the logarithm of the modulus' length.

use verfed_core::Result;
use verfed_crypto::bits::Bits;

use super::numbers::Shares;
use super::pair::Pair;

/// Shares of whether a run of bits makes a carry, and of whether it passes one on.
struct Run {
    generates: Bits,
    propagates: Bits,
}

impl Pair<'_> {
    /// Computes shares of whether each value is below zero, in two's complement. The modulus must be 4 or more.
    pub fn is_negative(&mut self, shares: &Shares) -> Result<Bits> {
        let (mut planes, len) = (Bits::planes(&shares.words, shares.bits as usize), shares.len());
        let top = planes.pop().expect("a modulus has a bit");
        // Each party's own bits are its shares of their sum.
        let generates = self.and_own(&Bits::concat(&planes))?;
        let run =
            |(bit, propagates)| Run { generates: generates.range(bit * len..(bit + 1) * len), propagates };
        Ok(&top ^ &self.carry(planes.into_iter().enumerate().map(run).collect())?)
    }

    /// Computes the carry out of these runs, which are listed from the lowest.
    fn carry(&mut self, mut runs: Vec<Run>) -> Result<Bits> {
        while runs.len() > 1 {
            let odd = (runs.len() % 2 == 1).then(|| runs.pop()).flatten();
            // Nothing comes into the lowest run, so whether it propagates is never needed.
            let gates: Vec<_> = (runs.as_chunks().0.iter().enumerate())
                .map(|(index, [low, high])| {
                    (&high.propagates, [&low.generates, &low.propagates][..1 + index.min(1)].to_vec())
                })
                .collect();
            let join = |(mut products, [_, high]): (Vec<Bits>, &[Run; 2])| Run {
                generates: &high.generates ^ &products[0],
                propagates: products.pop().expect("a gate has a product"),
            };
            runs = self.and_each(&gates)?.into_iter().zip(runs.as_chunks().0).map(join).chain(odd).collect();
        }
        Ok(runs.remove(0).generates)
    }
}
