//! Products of bits with numbers: selection, and lifting to a wider modulus.
//!
//! A transfer gives its receiver a bit `a`, its sender `b = m₁ − m₀`, and them shares `mₐ` and `−m₀` of `a·b`.
//! To multiply the receiver's `x` with the sender's `y`, they swap `d = x ⊕ a` and `e = y − b`. Then
//! `x·y = x·e + d·b + (1 − 2d)·a·b`.

use verfed_core::Result;
use verfed_crypto::bits::{Bits, pack, packed_words, unpack};
use verfed_crypto::integers::{add_where, negate_where};

use super::numbers::Shares;
use super::pair::{MASKED_OPERANDS, Pair};

impl Pair<'_> {
    /// Computes shares of each value where the shared bit is set, and of zero elsewhere.
    pub fn select(&mut self, bits: &Bits, values: &Shares) -> Result<Shares> {
        // (c ⊕ c')·v = c·v + c'·(1 − 2c)·v, for this party's shares c and v.
        let mut signed = values.clone();
        negate_where(&mut signed.words, bits);
        let (mut received, sent) = self.multiply_by_bits(bits, &[values.bits], &[&signed])?;
        add_where(&mut received[0].words, &values.words, bits);
        Ok(&received[0] + &sent[0])
    }

    /// Takes shares modulo `modulus` to shares modulo `2^bits`, for values from 0 to below half of it.
    ///
    /// Two such shares add up past the modulus just if one of them is in its upper half.
    pub fn lift(&mut self, residues: &[u64], modulus: u64, bits: u32) -> Result<Shares> {
        let is_upper: Vec<_> = residues.iter().map(|&residue| residue >= modulus.div_ceil(2)).collect();
        let wraps =
            Shares::new(is_upper.iter().map(|&is_upper| modulus * u64::from(is_upper)).collect(), bits);
        // u ∨ u' = u + u' − u·u'
        let both = if self.is_first() {
            self.multiply_by_bits(&Bits::from_bools(&is_upper), &[bits], &[])?.0
        } else {
            self.multiply_by_bits(&Bits::default(), &[], &[&wraps])?.1
        };
        Ok((&both[0] - &wraps).plus(residues.iter().copied()))
    }

    /// Multiplies bits that this party knows with columns that its peer knows, whose moduli have these
    /// `widths`. In the same exchange it multiplies its own `columns` with bits that the peer knows. Returns
    /// its shares of both kinds of product.
    pub fn multiply_by_bits(
        &mut self,
        choices: &Bits,
        widths: &[u32],
        columns: &[&Shares],
    ) -> Result<(Vec<Shares>, Vec<Shares>)> {
        let (offered, chosen) = (columns.first().map_or(0, |column| column.len()), choices.len());
        let transfers = self.context.reserve_transfers(self.peer, [offered, chosen])?;
        let (random, pads) = transfers.receive(chosen, widths.len());
        let [firsts, seconds] = transfers.send(offered, columns.len());
        let column = |words: &[u64], index: usize, len: usize, bits| {
            Shares::new(words[index * len..][..len].into(), bits)
        };

        let masked_choices = choices ^ &random;
        let mut message = masked_choices.words().to_vec();
        let mut halves = Vec::new();
        for (index, &values) in columns.iter().enumerate() {
            let [first, second] = [&firsts, &seconds].map(|pads| column(pads, index, offered, values.bits));
            let difference = &second - &first;
            message.extend(pack(&(values - &difference).words, values.bits));
            halves.push((first, difference));
        }
        let due = offered.div_ceil(64) + widths.iter().map(|&bits| packed_words(chosen, bits)).sum::<usize>();
        let theirs = self.exchange(MASKED_OPERANDS, &message, due)?;
        let (their_choices, mut rest) = theirs.split_at(offered.div_ceil(64));

        let their_choices = Bits::from_words(their_choices.into(), offered);
        let sent = |(mut share, difference): (Shares, Shares)| {
            negate_where(&mut share.words, &!&their_choices);
            add_where(&mut share.words, &difference.words, &their_choices);
            share
        };
        let received = |(index, &bits): (usize, &u32)| {
            let masked = rest.split_off(..packed_words(chosen, bits)).expect("the length that was due");
            let mut share = column(&pads, index, chosen, bits);
            negate_where(&mut share.words, &masked_choices);
            add_where(&mut share.words, &unpack(masked, bits, chosen), choices);
            share
        };
        Ok((widths.iter().enumerate().map(received).collect(), halves.into_iter().map(sent).collect()))
    }
}
