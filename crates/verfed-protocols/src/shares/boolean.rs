//! AND gates on shared bits.
//!
//! A transfer gives its receiver a bit `a`, its sender `b = m₀ ⊕ m₁`, and them shares `mₐ` and `m₀` of `a·b`.
//! To multiply the receiver's `x` with the sender's `y`, they swap `d = x ⊕ a` and `e = y ⊕ b`. Then
//! `x·y = (x·e ⊕ mₐ) ⊕ (d·b ⊕ m₀)`. A pad is long, so one transfer serves every `y` that meets the same `x`.

use verfed_core::Result;
use verfed_crypto::bits::Bits;

use super::pair::{MASKED_OPERANDS, Pair};

/// One vector of bits, and the vectors that it is to be multiplied with.
pub type Gate<'a> = (&'a Bits, Vec<&'a Bits>);

impl Pair<'_> {
    /// Evaluates gates on shared bits in one exchange, and returns each one's products.
    pub fn and_each(&mut self, gates: &[Gate]) -> Result<Vec<Vec<Bits>>> {
        let mut products = self.cross_terms(gates)?;
        for ((common, others), products) in gates.iter().zip(&mut products) {
            for (product, other) in products.iter_mut().zip(others) {
                *product ^= &(*common & other);
            }
        }
        Ok(products)
    }

    pub fn and(&mut self, a: &Bits, b: &Bits) -> Result<Bits> {
        Ok(self.and_each(&[(a, vec![b])])?.remove(0).remove(0))
    }

    /// Computes shares of the product of bits that this party knows with bits that its peer knows. Each party
    /// is the receiver for half of the bits, so that both directions use as many transfers.
    pub fn and_own(&mut self, own: &Bits) -> Result<Bits> {
        let half = own.len() / 128 * 64;
        let (low, high) = (own.range(0..half), own.range(half..own.len()));
        let [chosen, offered] = if self.is_first() { [&low, &high] } else { [&high, &low] };
        let (mut received, mut sent) = self.swap_operands(&[(chosen, 1)], &[vec![offered]])?;
        let (received, sent) = (received.remove(0).remove(0), sent.remove(0).remove(0));
        Ok(Bits::concat(if self.is_first() { [&received, &sent] } else { [&sent, &received] }))
    }

    /// Computes shares of whether all these vectors are set, at each place.
    pub fn all_of(&mut self, mut vectors: Vec<Bits>) -> Result<Bits> {
        while vectors.len() > 1 {
            let half = vectors.len() / 2;
            let (firsts, seconds) =
                (vectors.split_off(vectors.len() - half), vectors.split_off(vectors.len() - half));
            vectors.extend(self.and(&Bits::concat(&firsts), &Bits::concat(&seconds))?.split(half));
        }
        Ok(vectors.remove(0))
    }

    /// Computes a share of whether all these shared bits are set.
    pub fn all(&mut self, bits: &Bits) -> Result<Bits> {
        let mut bits = bits.clone();
        while bits.len() > 1 {
            let half = bits.len() / 2;
            let both = self.and(&bits.range(0..half), &bits.range(half..2 * half))?;
            bits = Bits::concat([&both, &bits.range(2 * half..bits.len())]);
        }
        Ok(bits)
    }

    /// Computes shares of the terms of each product that have a factor from each party.
    fn cross_terms(&mut self, gates: &[Gate]) -> Result<Vec<Vec<Bits>>> {
        let choices: Vec<_> = gates.iter().map(|(common, others)| (*common, others.len())).collect();
        let offers: Vec<_> = gates.iter().map(|(_, others)| others.clone()).collect();
        let (mut products, sent) = self.swap_operands(&choices, &offers)?;
        for (product, sent) in products.iter_mut().flatten().zip(sent.iter().flatten()) {
            *product ^= sent;
        }
        Ok(products)
    }

    /// Multiplies each of this party's `choices` with so many vectors that its peer offers, and each group of
    /// its `offers` with a choice of the peer. Returns its shares of both kinds of product.
    fn swap_operands(
        &mut self,
        choices: &[(&Bits, usize)],
        offers: &[Vec<&Bits>],
    ) -> Result<(Products, Products)> {
        let counts = [
            offers.iter().map(|group| group[0].len()).sum(),
            choices.iter().map(|(choice, _)| choice.len()).sum(),
        ];
        let transfers = self.context.reserve_transfers(self.peer, counts)?;
        let (mut message, mut due) = (Vec::new(), 0);
        let mut received = Vec::new();
        for &(choice, width) in choices {
            let (bits, pads) = transfers.receive(choice.len(), width.div_ceil(64));
            message.extend((choice ^ &bits).words());
            received.push(planes(&pads, choice.len(), width));
            due += width * choice.words().len();
        }
        let (mut sent, mut masks) = (Vec::new(), Vec::new());
        for group in offers {
            let len = group[0].len();
            let [firsts, mut differences] =
                transfers.send(len, group.len().div_ceil(64)).map(|pads| planes(&pads, len, group.len()));
            for ((difference, first), &offer) in differences.iter_mut().zip(&firsts).zip(group) {
                *difference ^= first;
                message.extend((offer ^ difference).words());
            }
            due += group[0].words().len();
            sent.push(firsts);
            masks.push(differences);
        }

        let theirs = self.exchange(MASKED_OPERANDS, &message, due)?;
        let mut rest = &theirs[..];
        let mut next = |len: usize| {
            let words = rest.split_off(..len.div_ceil(64)).expect("the message has the length that was due");
            Bits::from_words(words.into(), len)
        };
        for (products, masks) in sent.iter_mut().zip(&masks) {
            let masked_choice = next(masks[0].len());
            for (product, mask) in products.iter_mut().zip(masks) {
                *product ^= &(&masked_choice & mask);
            }
        }
        for (products, &(choice, _)) in received.iter_mut().zip(choices) {
            for product in products {
                *product ^= &(choice & &next(choice.len()));
            }
        }
        Ok((received, sent))
    }
}

/// The products of each gate.
type Products = Vec<Vec<Bits>>;

/// Slices the pads of `len` transfers into `width` planes.
fn planes(pads: &[u64], len: usize, width: usize) -> Vec<Bits> {
    let word = |index: usize| Bits::planes(&pads[index * len..][..len], (width - 64 * index).min(64));
    (0..width.div_ceil(64)).flat_map(word).collect()
}
