//! Products of bits with numbers: selection, and lifting to a wider modulus.
//!
//! A transfer gives its receiver a bit `a`, its sender `b = m₁ − m₀`, and them shares `mₐ` and `−m₀` of
//! `a·b`. To multiply the receiver's `x` with the sender's `y`, they swap `d = x ⊕ a` and `e = y − b`. Then
//! `x·y = x·e + d·b + (1 − 2d)·a·b`.

use verfed_core::Result;
use verfed_crypto::bits::{Bits, pack, packed_words, unpack};
use verfed_crypto::integers::{add_where, negate_where};

use super::numbers::Shares;
use super::pair::{MASKED_OPERANDS, Pair};

/// Bits that a party knows, and the width of each column of its peer that they multiply.
pub type Choice<'a> = (&'a Bits, Vec<u32>);
/// Columns that a party knows, which one vector of its peer's bits multiplies.
pub type Offer<'a> = Vec<&'a Shares>;

/// The rows whose factors are multiplied in one exchange, which bounds the memory.
const FACTORS_AT_ONCE: usize = 1 << 16;

impl Pair<'_> {
    /// Computes shares of each value where the shared bit is set, and of zero elsewhere.
    pub fn select(&mut self, bits: &Bits, values: &Shares) -> Result<Shares> {
        Ok(self.select_each(&[(bits, values)])?.remove(0))
    }

    /// Makes several selections in one exchange.
    pub fn select_each(&mut self, selections: &[(&Bits, &Shares)]) -> Result<Vec<Shares>> {
        // (c ⊕ c')·v = c·v + c'·(1 − 2c)·v, for this party's shares c and v.
        let negated = |&(bits, values): &(&Bits, &Shares)| {
            let mut signed = values.clone();
            negate_where(&mut signed.words, bits);
            signed
        };
        let signed: Vec<_> = selections.iter().map(negated).collect();
        let choices: Vec<_> = selections.iter().map(|&(bits, values)| (bits, vec![values.bits])).collect();
        let [received, sent] =
            self.multiply_by_bits(&choices, &Vec::from_iter(signed.iter().map(|values| vec![values])))?;
        let whole = |((mut received, sent), &(bits, values)): ((Shares, Shares), &(&Bits, &Shares))| {
            add_where(&mut received.words, &values.words, bits);
            &received + &sent
        };
        Ok(received.into_iter().zip(sent).zip(selections).map(whole).collect())
    }

    /// Takes shares modulo `modulus` to shares modulo `2^bits`, for values from 0 to below half of it.
    ///
    /// Two such shares add up past the modulus just if one of them is in its upper half.
    pub fn lift(&mut self, residues: &[u64], modulus: u64, bits: u32) -> Result<Shares> {
        let is_upper: Vec<_> = residues.iter().map(|&residue| residue >= modulus.div_ceil(2)).collect();
        let wraps =
            Shares::new(is_upper.iter().map(|&is_upper| modulus * u64::from(is_upper)).collect(), bits);
        // u ∨ u' = u + u' − u·u'
        let both = match self.is_first() {
            true => self.multiply_by_bits(&[(&Bits::from_bools(&is_upper), vec![bits])], &[])?.concat(),
            false => self.multiply_by_bits(&[], &[vec![&wraps]])?.concat(),
        };
        Ok((&both[0] - &wraps).plus(residues.iter().copied()))
    }

    /// Widens the modulus to `2^bits`, for values whose magnitude is below a quarter of the present one.
    pub fn widen(&mut self, shares: &Shares, bits: u32) -> Result<Shares> {
        let (modulus, quarter) = (1u64 << shares.bits, 1 << (shares.bits - 2));
        let raised = self.plus(shares.clone(), quarter);
        let lifted =
            self.lift(&Vec::from_iter(raised.words.iter().map(|word| word & (modulus - 1))), modulus, bits)?;
        Ok(self.plus(lifted, -quarter))
    }

    /// Divides values by `2^shift`, and keeps the modulus. Random shares round at random, with no bias. The
    /// magnitudes must be below a quarter of the modulus.
    pub fn truncate(&mut self, shares: &Shares, shift: u32) -> Result<Shares> {
        if shift == 0 {
            return Ok(shares.clone());
        }
        self.widen(&self.plus(shares.high_bits(shift, shares.bits - shift), 1), shares.bits)
    }

    /// Multiplies each value by a factor of so many bits that the first party knows. The second party's
    /// `factors` are not read.
    pub fn times_first(&mut self, values: &Shares, factors: &[u64], bits: u32) -> Result<Shares> {
        let own = |(word, factor): (&u64, &u64)| if self.is_first() { word.wrapping_mul(*factor) } else { 0 };
        let mut products = Shares::new(values.words.iter().zip(factors).map(own).collect(), values.bits);
        for first in (0..values.len()).step_by(FACTORS_AT_ONCE) {
            let rows = first..values.len().min(first + FACTORS_AT_ONCE);
            let terms = if self.is_first() {
                let planes = Bits::planes(&factors[rows], bits as usize);
                self.multiply_by_bits(
                    &Vec::from_iter(
                        (0..).zip(&planes).map(|(shift, plane)| (plane, vec![values.bits - shift])),
                    ),
                    &[],
                )?
            } else {
                let offers = Vec::from_iter(
                    (0..bits).map(|shift| values.range(rows.clone()).narrowed(values.bits - shift)),
                );
                self.multiply_by_bits(&[], &Vec::from_iter(offers.iter().map(|offer| vec![offer])))?
            };
            for (shift, term) in terms.iter().flatten().enumerate() {
                for (product, word) in products.words[first..].iter_mut().zip(&term.words) {
                    *product = product.wrapping_add(word << shift);
                }
            }
        }
        Ok(products)
    }

    /// Multiplies each of this party's `choices` with columns that its peer offers. In the same exchange it
    /// multiplies each of its own `offers` with a choice of the peer. Returns its shares of both kinds of
    /// product, column after column.
    pub fn multiply_by_bits(&mut self, choices: &[Choice], offers: &[Offer]) -> Result<[Vec<Shares>; 2]> {
        let counts = [
            offers.iter().map(|offer| offer[0].len()).sum(),
            choices.iter().map(|choice| choice.0.len()).sum(),
        ];
        let transfers = self.context.reserve_transfers(self.peer, counts)?;
        let column = |pads: &[u64], index: usize, len: usize, bits| {
            Shares::new(pads[index * len..][..len].into(), bits)
        };
        let (mut message, mut due, mut received) = (Vec::new(), 0, Vec::new());
        for (bits, widths) in choices {
            let (random, pads) = transfers.receive(bits.len(), widths.len());
            let masked = *bits ^ &random;
            message.extend(masked.words());
            for (index, &width) in widths.iter().enumerate() {
                let mut share = column(&pads, index, bits.len(), width);
                negate_where(&mut share.words, &masked);
                received.push(share);
                due += packed_words(bits.len(), width);
            }
        }
        let (mut sent, mut differences) = (Vec::new(), Vec::new());
        for offer in offers {
            let (len, pads) = (offer[0].len(), transfers.send(offer[0].len(), offer.len()));
            for (index, &values) in offer.iter().enumerate() {
                let [first, second] = pads.each_ref().map(|pads| column(pads, index, len, values.bits));
                let difference = &second - &first;
                message.extend(pack(&(values - &difference).words, values.bits));
                sent.push(first);
                differences.push(difference);
            }
            due += len.div_ceil(64);
        }

        let theirs = self.exchange(MASKED_OPERANDS, &message, due)?;
        let mut rest = &theirs[..];
        let mut next =
            |words: usize| rest.split_off(..words).expect("the message has the length that was due");
        let mut halves = sent.iter_mut().zip(&differences);
        for offer in offers {
            let masked = Bits::from_words(next(offer[0].len().div_ceil(64)).into(), offer[0].len());
            for (share, difference) in halves.by_ref().take(offer.len()) {
                negate_where(&mut share.words, &!&masked);
                add_where(&mut share.words, &difference.words, &masked);
            }
        }
        let bits_of_each = choices.iter().flat_map(|(bits, widths)| widths.iter().map(move |_| *bits));
        for (share, bits) in received.iter_mut().zip(bits_of_each) {
            let masked = unpack(next(packed_words(bits.len(), share.bits)), share.bits, bits.len());
            add_where(&mut share.words, &masked, bits);
        }
        Ok([received, sent])
    }
}
