//! Montgomery products modulo a square `m²`, on digits of half that length.
//!
//! A residue is a pair of digits, `x = a − b·m`. If reducing `aa′` modulo `m` gives
//! `aa′ + qm = uR`, then `xx′ ≡ uR − (q + ab′ + a′b)·m`, so `xx′/R` has the digits `u` and
//! `(q + ab′ + a′b)/R mod m`. That is five products of digits, and three and a half for a square,
//! where whole integers would take eight and six.
//!
//! The low digit alone is an ordinary Montgomery product modulo `m`.
//!
//! `R` is at least `256m`, so digits below `8m` give digits below `2m` with no final subtraction.

use bytemuck::{cast_slice, cast_slice_mut};

use crate::lanes::{Kernel, Lanes, Limbs, MAX_TILE, Octet};

/// The kernel that writes the Montgomery reduction of `operation` into `out`, in every lane.
pub(super) struct Montgomery<'a> {
    pub operation: Operation<'a>,
    /// The limbs in a digit: a whole number of tiles.
    pub limbs: usize,
    /// The digits in a residue: 2 modulo `m²`, and 1 modulo `m`.
    pub digits: usize,
    /// The limbs of `m`, and then the lowest one of `−1/m`.
    pub modulus: &'a [Octet],
    /// Room for two digits.
    pub quotients: &'a mut [Octet],
    pub out: &'a mut [Octet],
}

#[derive(Clone, Copy)]
pub(super) enum Operation<'a> {
    Product(&'a [Octet], &'a [Octet]),
    Square(&'a [Octet]),
    /// The sum of up to four integers below `R`, each times a residue with digits of at most `m`.
    /// The result's digits are at most `5m + 1`.
    Combination {
        integers: &'a [Octet],
        residues: &'a [Octet],
        count: usize,
    },
}

type Digit<'a, L> = &'a [<L as Limbs>::Limb];

/// The columns of one tile's product.
type Columns<L> = [L; 2 * MAX_TILE];

/// The products that one digit's reduction starts from.
enum Terms<'a, L: Limbs> {
    Products(&'a [[Digit<'a, L>; 2]]),
    TwiceProduct(Digit<'a, L>, Digit<'a, L>),
    Square(Digit<'a, L>),
}

impl Kernel for Montgomery<'_> {
    type Output = ();

    #[inline(always)]
    fn run<L: Lanes>(self) {
        self.run_on::<L::Limbs>();
    }
}

impl Montgomery<'_> {
    #[inline(always)]
    fn run_on<L: Limbs>(self) {
        let limbs = self.limbs;
        let (mut low, mut high) = ([[&[][..]; 2]; 4], [[&[][..]; 2]; 4]);
        let terms: [Terms<L>; 2] = match self.operation {
            Operation::Product(x, y) => {
                let ((a, b), (c, d)) = (cast_slice(x).split_at(limbs), cast_slice(y).split_at(limbs));
                (low[0], high[0], high[1]) = ([a, c], [a, d], [b, c]);
                [Terms::Products(&low[..1]), Terms::Products(&high[..2])]
            }
            Operation::Square(x) => {
                let (a, b) = cast_slice(x).split_at(limbs);
                [Terms::Square(a), Terms::TwiceProduct(a, b)]
            }
            Operation::Combination { integers, residues, count } => {
                for index in 0..count {
                    let integer = &cast_slice(integers)[index * limbs..];
                    let (a, b) = cast_slice(&residues[index * self.out.len()..]).split_at(limbs);
                    (low[index], high[index]) = ([integer, a], [integer, b]);
                }
                [Terms::Products(&low[..count]), Terms::Products(&high[..count])]
            }
        };
        let (modulus, inverse) = cast_slice(self.modulus).split_at(limbs);
        for (digit, terms) in terms[..self.digits].iter().enumerate() {
            let (earlier, quotient) = cast_slice_mut(self.quotients).split_at_mut(digit * limbs);
            let out = &mut cast_slice_mut(self.out)[digit * limbs..];
            reduce(terms, earlier, (modulus, &inverse[0]), quotient, out);
        }
    }
}

/// Repeats `$body` for each index below `$count`. A loop that the compiler left rolled would keep
/// the columns in memory.
macro_rules! unrolled {
    ($index:ident < $count:expr => $body:expr) => {
        unrolled!($index < $count => $body; 0 1 2 3 4 5 6 7 8 9)
    };
    ($index:ident < $count:expr => $body:expr; $($value:literal)*) => {{
        $(if const { $value < $count } {
            let $index: usize = $value;
            $body;
        })*
    }};
}

macro_rules! each_column {
    ($column:ident => $body:expr) => {
        unrolled!($column < 2 * L::TILE => $body; 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19)
    };
}

/// Repeats `$body` for each pair of limbs of two tiles: row by row, which keeps many sums in flight,
/// or column by column, which needs only one. Either way `(i, 0)` ends column `i` and starts row `i`.
macro_rules! each_pair {
    ($i:ident, $j:ident => $body:expr) => {
        if L::TILE_IN_REGISTERS {
            unrolled!($i < L::TILE => unrolled!($j < L::TILE => $body))
        } else {
            each_column!(column => unrolled!($i < L::TILE => {
                let $j = column.wrapping_sub($i);
                if $j < L::TILE {
                    $body
                }
            }))
        }
    };
}

/// Computes `out = (terms + addend + quotient·m)/R`, a tile of columns at a time from the lowest.
#[inline(always)]
fn reduce<L: Limbs>(
    terms: &Terms<L>,
    addend: Digit<L>,
    (modulus, inverse): (Digit<L>, &L::Limb),
    quotient: &mut [L::Limb],
    out: &mut [L::Limb],
) {
    let tiles = modulus.len() / L::TILE;
    let mut carried = [L::zero(); MAX_TILE];
    for step in 0..2 * tiles {
        // Tiles `i` and `step − i` meet in these columns.
        let (first, end) = ((step + 1).saturating_sub(tiles), tiles.min(step + 1));
        let mut columns = [L::zero(); 2 * MAX_TILE];
        match *terms {
            Terms::Products(pairs) => {
                for [a, b] in pairs {
                    add_tiles(&mut columns, a, b, first..end, step);
                }
            }
            Terms::TwiceProduct(a, b) => {
                add_tiles(&mut columns, a, b, first..end, step);
                double(&mut columns);
            }
            Terms::Square(a) => {
                add_tiles(&mut columns, a, a, first..step.div_ceil(2), step);
                if step % 2 == 0 {
                    let a = tile::<L>(a, step / 2);
                    each_pair!(i, j => if i < j { add_product(&mut columns, i + j, &a[i], &a[j]) });
                    double(&mut columns);
                    unrolled!(i < L::TILE => add_product(&mut columns, 2 * i, &a[i], &a[i]));
                } else {
                    double(&mut columns);
                }
            }
        }
        unrolled!(i < L::TILE => columns[i] = columns[i].plus(carried[i]));
        add_tiles(&mut columns, quotient, modulus, first..tiles.min(step), step);

        if step < tiles {
            if !addend.is_empty() {
                let addend = tile::<L>(addend, step);
                unrolled!(i < L::TILE => columns[i] = columns[i].plus(L::widen(&addend[i])));
            }
            clear_low_columns(&mut columns, modulus, inverse, &mut quotient[step * L::TILE..][..L::TILE]);
        } else {
            let out = &mut out[(step - tiles) * L::TILE..][..L::TILE];
            unrolled!(i < L::TILE => {
                out[i] = columns[i].low();
                columns[i + 1] = columns[i + 1].plus(columns[i].carry());
            });
        }
        unrolled!(i < L::TILE => carried[i] = columns[L::TILE + i]);
    }
}

/// Finds the tile of the quotient that makes the low columns vanish, and adds its product with the
/// lowest tile of the modulus.
#[inline(always)]
fn clear_low_columns<L: Limbs>(
    columns: &mut Columns<L>,
    modulus: Digit<L>,
    inverse: &L::Limb,
    quotient: &mut [L::Limb],
) {
    let modulus = tile::<L>(modulus, 0);
    let mut found = [*inverse; MAX_TILE];
    each_pair!(i, j => {
        if j == 0 {
            found[i] = columns[i].low_product(inverse);
        } else {
            add_product(columns, i + j, &found[i], &modulus[j]);
        }
        if j == 1 {
            columns[i + 1] = columns[i + 1].plus(columns[i].carry_when_cleared(&found[i], &modulus[0]));
        }
    });
    unrolled!(i < L::TILE => quotient[i] = found[i]);
}

/// Adds the product of tile `i` of `a` and tile `step − i` of `b`, for each `i` in `range`.
#[inline(always)]
fn add_tiles<L: Limbs>(
    columns: &mut Columns<L>,
    a: Digit<L>,
    b: Digit<L>,
    range: std::ops::Range<usize>,
    step: usize,
) {
    for index in range {
        let (a, b) = (tile::<L>(a, index), tile::<L>(b, step - index));
        each_pair!(i, j => add_product(columns, i + j, &a[i], &b[j]));
    }
}

#[inline(always)]
fn add_product<L: Limbs>(columns: &mut Columns<L>, at: usize, a: &L::Limb, b: &L::Limb) {
    [columns[at], columns[at + 1]] = L::add_product([columns[at], columns[at + 1]], a, b);
}

#[inline(always)]
fn double<L: Limbs>(columns: &mut Columns<L>) {
    each_column!(column => columns[column] = columns[column].plus(columns[column]));
}

#[inline(always)]
fn tile<L: Limbs>(digit: Digit<'_, L>, index: usize) -> Digit<'_, L> {
    &digit[index * L::TILE..][..L::TILE]
}
