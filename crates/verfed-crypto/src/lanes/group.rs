//! The eight lanes that several narrow registers make.

use super::{FloatModulus, Lanes, Octet, Register};

/// Eight lanes in `PARTS` registers.
#[derive(Clone, Copy)]
pub(crate) struct Group<R, const PARTS: usize>([R; PARTS]);

macro_rules! each_part {
    ($part:ident => $value:expr) => {{
        let mut parts = [R::splat(0); PARTS];
        for ($part, register) in parts.iter_mut().enumerate() {
            *register = $value;
        }
        Group(parts)
    }};
}

impl<R: Register, const PARTS: usize> Lanes for Group<R, PARTS> {
    type Limbs = R::Limbs;

    const MONTGOMERY: bool = false;

    #[inline(always)]
    fn splat(word: u64) -> Self {
        Self([R::splat(word); PARTS])
    }

    #[inline(always)]
    fn load(octet: &Octet) -> Self {
        each_part!(i => R::load(octet, i))
    }

    #[inline(always)]
    fn store(self) -> Octet {
        let mut octet = Octet::default();
        for (part, register) in self.0.iter().enumerate() {
            register.store(&mut octet, part);
        }
        octet
    }

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        each_part!(i => self.0[i].add(other.0[i]))
    }

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        each_part!(i => self.0[i].sub(other.0[i]))
    }

    #[inline(always)]
    fn and(self, other: Self) -> Self {
        each_part!(i => self.0[i].and(other.0[i]))
    }

    #[inline(always)]
    fn or(self, other: Self) -> Self {
        each_part!(i => self.0[i].or(other.0[i]))
    }

    #[inline(always)]
    fn xor(self, other: Self) -> Self {
        each_part!(i => self.0[i].xor(other.0[i]))
    }

    #[inline(always)]
    fn shift_left(self, bits: u32) -> Self {
        each_part!(i => self.0[i].shift_left(bits))
    }

    #[inline(always)]
    fn shift_right(self, bits: u32) -> Self {
        each_part!(i => self.0[i].shift_right(bits))
    }

    #[inline(always)]
    fn reduce(self, bound: Self) -> Self {
        each_part!(i => self.0[i].reduce(bound.0[i]))
    }

    #[inline(always)]
    fn mul_shoup(self, w: Self, _quotient: Self, p: Self) -> Self {
        each_part!(i => {
            // With `w` centred, the product is below 2^52·p/2, and its residue is within 3p/4 of zero.
            let modulus = FloatModulus::new(p.0[i]);
            let w = modulus.reduce(modulus.float(w.0[i], 0));
            modulus.word(modulus.multiply(modulus.float(self.0[i], 0), w), 1)
        })
    }

    #[inline(always)]
    fn mul_residues(self, other: Self, p: Self, _inverse: Self) -> Self {
        each_part!(i => {
            // With `self` centred, the product is below 2p·2^50, and its residue is within 3p/4 of zero.
            let modulus = FloatModulus::new(p.0[i]);
            modulus.word(modulus.multiply(modulus.float(self.0[i], 2), modulus.float(other.0[i], 0)), 1)
        })
    }

    #[inline(always)]
    fn transpose(rows: [Self; 8]) -> [Self; 8] {
        let mut columns = rows;
        for part in 0..PARTS {
            let mut strip = [R::splat(0); 8];
            for (row, register) in strip.iter_mut().enumerate() {
                *register = rows[part * R::WIDTH + row % R::WIDTH].0[row / R::WIDTH];
            }
            for square in strip.chunks_exact_mut(R::WIDTH) {
                R::transpose(square);
            }
            for (column, register) in columns.iter_mut().zip(strip) {
                column.0[part] = register;
            }
        }
        columns
    }
}
