//! Comparisons, in a number of exchanges that is the logarithm of the modulus' length.

use verfed_core::Result;
use verfed_crypto::bits::Bits;

use super::numbers::Shares;
use super::pair::Pair;
use super::planes::Binary;

/// Shares of whether a run of bits makes a carry, and of whether it passes one on.
struct Run {
    generates: Bits,
    propagates: Bits,
}

impl Pair<'_> {
    /// Computes shares of whether each value is below zero, in two's complement. The modulus must be 4 or
    /// more.
    pub fn is_negative(&mut self, shares: &Shares) -> Result<Bits> {
        let mut planes = Bits::planes(&shares.words, shares.bits as usize);
        let top = planes.pop().expect("a modulus has a bit");
        Ok(&top ^ &self.carry_of_shares(planes)?)
    }

    /// Computes shares of whether each number in `a` is below that in `b`, which is as wide.
    pub fn is_less(&mut self, a: &Binary, b: &Binary) -> Result<Bits> {
        // That is whether b + ¬a carries.
        let (not_a, b) = (self.not(&Bits::concat(&a.0)), Bits::concat(&b.0));
        let generates = self.and(&not_a, &b)?.split(a.width());
        self.carry(generates, (&not_a ^ &b).split(a.width()))
    }

    /// Divides each value and the modulus by `2^shift`, rounding down.
    pub fn shift_right(&mut self, shares: &Shares, shift: u32) -> Result<Shares> {
        let high = shares.high_bits(shift, shares.bits - shift);
        let carries = self.carry_of_shares(Bits::planes(&shares.words, shift as usize))?;
        let ones = self.plus(Shares::zeros(high.len(), high.bits), 1);
        Ok(&high + &self.select(&carries, &ones)?)
    }

    /// Computes the carry out of the sum of both parties' own planes.
    fn carry_of_shares(&mut self, planes: Vec<Bits>) -> Result<Bits> {
        // Each party's own bits are its shares of their sum.
        let generates = self.and_own(&Bits::concat(&planes))?.split(planes.len());
        self.carry(generates, planes)
    }

    /// Computes the carry out of some bits, which are listed from the lowest.
    fn carry(&mut self, generates: Vec<Bits>, propagates: Vec<Bits>) -> Result<Bits> {
        let bits = generates.into_iter().zip(propagates);
        let mut runs: Vec<_> = bits.map(|(generates, propagates)| Run { generates, propagates }).collect();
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
