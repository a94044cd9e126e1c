//! Adders and small tables on numbers whose bits are shared. Carries go by Sklansky's prefix circuit.

use std::ops::Range;

use verfed_core::Result;
use verfed_crypto::bits::Bits;

use super::numbers::Shares;
use super::pair::Pair;
use super::planes::Binary;

impl Pair<'_> {
    /// Returns this party's shares of the bits of public numbers.
    pub fn public(&self, values: &[u64], width: usize) -> Binary {
        Binary(if self.is_first() {
            Bits::planes(values, width)
        } else {
            vec![Bits::zeros(values.len()); width]
        })
    }

    /// Returns `2^width − 1` less each number.
    pub fn complement(&self, numbers: &Binary) -> Binary {
        Binary(numbers.0.iter().map(|plane| self.not(plane)).collect())
    }

    /// Converts several lists of shares to shared bits, in the same exchanges.
    pub fn to_binary<const N: usize>(&mut self, lists: [&Shares; N]) -> Result<[Binary; N]> {
        // Each party's own bits are its shares of their sum.
        let own = lists.map(|shares| Bits::planes(&shares.words, shares.bits as usize));
        let (all, mut first) = (self.and_own(&Bits::concat(own.iter().flatten()))?, 0);
        let generates = lists.map(|shares| {
            first += shares.len() * shares.bits as usize;
            all.range(first - shares.len() * shares.bits as usize..first).split(shares.bits as usize)
        });
        self.sums(generates, own)
    }

    /// Converts shares of two bits or more to shared bits by a ripple-carry adder. It takes half the gates
    /// but an exchange for each bit, which suits short numbers.
    pub fn to_binary_by_ripple(&mut self, shares: &Shares) -> Result<Binary> {
        let mut planes = Bits::planes(&shares.words, shares.bits as usize);
        let (mut carry, top) = (self.and_own(&planes[0])?, planes.len() - 1);
        for plane in &mut planes[1..top] {
            // The majority of two bits and a carry is (a ⊕ c)·(b ⊕ c) ⊕ c.
            *plane ^= &carry;
            let [first, second] = if self.is_first() { [&*plane, &carry] } else { [&carry, &*plane] };
            carry ^= &self.and(first, second)?;
        }
        planes[top] ^= &carry;
        Ok(Binary(planes))
    }

    /// Adds numbers of one width, modulo `2^width`.
    pub fn add(&mut self, a: &Binary, b: &Binary) -> Result<Binary> {
        let generates = self.and(&Bits::concat(&a.0), &Bits::concat(&b.0))?.split(a.width());
        let [sum] = self.sums([generates], [a.xor(b).0])?;
        Ok(sum)
    }

    /// Subtracts numbers of one width, modulo `2^width`.
    pub fn subtract(&mut self, a: &Binary, b: &Binary) -> Result<Binary> {
        let sum = self.add(&self.complement(a), b)?;
        Ok(self.complement(&sum))
    }

    /// Adds three numbers of one width, modulo `2^width`, in one exchange more than two take.
    pub fn add_three(&mut self, [a, b, c]: [&Binary; 3]) -> Result<Binary> {
        let differing = self.and(&Bits::concat(&a.xor(c).0), &Bits::concat(&b.xor(c).0))?;
        let majority = Binary(differing.split(a.width())).xor(c);
        self.add(&a.xor(b).xor(c), &majority.shifted(1, a.width()))
    }

    /// Computes shares of each number where the shared bit is set, and of zero elsewhere.
    pub fn keep_where(&mut self, bits: &Bits, numbers: &Binary) -> Result<Binary> {
        Ok(Binary(self.and_each(&[(bits, numbers.0.iter().collect())])?.remove(0)))
    }

    /// Applies a public function of a few bits, whose results have `width` bits.
    ///
    /// Each bit of a result is a sum of products of input bits, so only those products take gates.
    pub fn apply(
        &mut self,
        inputs: &Binary,
        width: usize,
        function: impl Fn(usize) -> u64,
    ) -> Result<Binary> {
        let mut coefficients: Vec<_> = (0..1 << inputs.width()).map(function).collect();
        for bit in 0..inputs.width() {
            for index in (0..coefficients.len()).filter(|index| index >> bit & 1 == 1) {
                coefficients[index] ^= coefficients[index ^ 1 << bit];
            }
        }
        let mut outputs = vec![Bits::zeros(inputs.count()); width];
        for (product, coefficient) in self.products(inputs)?.iter().zip(coefficients) {
            for (_, output) in outputs.iter_mut().enumerate().filter(|(bit, _)| coefficient >> bit & 1 == 1) {
                *output ^= product;
            }
        }
        Ok(Binary(outputs))
    }

    /// Computes the product of each subset of these bits, in the order of the subsets' masks.
    fn products(&mut self, inputs: &Binary) -> Result<Vec<Bits>> {
        let one = self.constant(true, inputs.count());
        let mut groups: Vec<_> = inputs.0.iter().map(|bit| vec![one.clone(), bit.clone()]).collect();
        while groups.len() > 1 {
            let odd = (groups.len() % 2 == 1).then(|| groups.pop()).flatten();
            let pairs = groups.as_chunks::<2>().0;
            let gates = pairs
                .iter()
                .flat_map(|[low, high]| high[1..].iter().map(|common| (common, low[1..].iter().collect())));
            let mut results = self.and_each(&Vec::from_iter(gates))?.into_iter();
            let join = |[low, high]: &[Vec<Bits>; 2]| {
                let rows = high[1..].iter().zip(results.by_ref());
                low.iter()
                    .cloned()
                    .chain(rows.flat_map(|(alone, row)| [alone.clone()].into_iter().chain(row)))
                    .collect()
            };
            groups = pairs.iter().map(join).chain(odd).collect();
        }
        Ok(groups.remove(0))
    }

    /// Finishes several additions, given where each bit makes a carry and where it passes one on.
    fn sums<const N: usize>(
        &mut self,
        mut generates: [Vec<Bits>; N],
        halves: [Vec<Bits>; N],
    ) -> Result<[Binary; N]> {
        let (mut propagates, widest) = (halves.clone(), halves.iter().map(Vec::len).max().unwrap_or(0));
        for span in (0..).map(|level| 1 << level).take_while(|&span| span + 1 < widest) {
            // No carry is needed out of the top bit, and none comes into the lowest block.
            let blocks: Vec<_> = (0..N)
                .flat_map(|list| prefix_blocks(halves[list].len() - 1, span).map(move |block| (list, block)))
                .collect();
            let mut gates = Vec::new();
            for (list, (low, highs)) in &blocks {
                let lows =
                    &[&generates[*list][*low], &propagates[*list][*low]][..if *low < span { 1 } else { 2 }];
                match &propagates[*list][highs.clone()] {
                    [high] => gates.push((high, lows.to_vec())),
                    highs => gates.extend(lows.iter().map(|&low| (low, highs.iter().collect()))),
                }
            }
            let mut products = self.and_each(&gates)?.into_iter().flatten();
            for (list, (low, highs)) in blocks {
                for (generate, product) in generates[list][highs.clone()].iter_mut().zip(products.by_ref()) {
                    *generate ^= &product;
                }
                for propagate in propagates[list][highs].iter_mut().filter(|_| low >= span) {
                    *propagate = products.next().expect("each gate has its products");
                }
            }
        }
        let mut lists = generates.iter();
        Ok(halves.map(|mut planes| {
            for (plane, carry) in planes[1..].iter_mut().zip(lists.next().expect("each list has its carries"))
            {
                *plane ^= carry;
            }
            Binary(planes)
        }))
    }
}

/// Lists the blocks in one level of a prefix circuit over `width` places: the last place of each lower half
/// of `span` places, and the upper half that it is combined into.
pub(super) fn prefix_blocks(width: usize, span: usize) -> impl Iterator<Item = (usize, Range<usize>)> {
    (span..width).step_by(2 * span).map(move |middle| (middle - 1, middle..width.min(middle + span)))
}
