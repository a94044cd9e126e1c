//! The limbs of long integers, in the width that suits each engine's multiplier.

use bytemuck::Pod;

use super::Octet;

/// The largest [`Limbs::TILE`] of any engine.
pub(crate) const MAX_TILE: usize = 10;

/// A sum of products of limbs, with room for 2,048 of them, for [`LANES`](Self::LANES) integers at
/// once. No operation branches on a value or takes an address from one.
pub(crate) trait Limbs: Copy {
    /// One limb of each lane's integer, in memory.
    type Limb: Pod;

    const LANES: usize;
    const BITS: usize;
    /// The limbs that are multiplied as one unrolled block. The fewest limbs that hold 520 bits are whole
    /// tiles.
    const TILE: usize;
    /// Whether all the sums of a tile's product fit in registers together.
    const TILE_IN_REGISTERS: bool;

    fn zero() -> Self;
    fn widen(limb: &Self::Limb) -> Self;
    fn plus(self, other: Self) -> Self;

    /// Returns the lowest limb.
    fn low(self) -> Self::Limb;

    /// Returns what lies above the lowest limb.
    fn carry(self) -> Self;

    /// Returns the lowest limb of `self·factor`.
    fn low_product(self, factor: &Self::Limb) -> Self::Limb;

    /// Adds `a·b` to this column and the next one.
    fn add_product(columns: [Self; 2], a: &Self::Limb, b: &Self::Limb) -> [Self; 2];

    /// Returns what lies above the lowest limb of `self + a·b`, given that this limb is zero.
    fn carry_when_cleared(self, a: &Self::Limb, b: &Self::Limb) -> Self;

    /// Fills each lane of `out` from the lane of `table` that its index names, and reads them all.
    /// The table is up to 64 entries shaped like `out`, and entry `e` has the lanes from `e·LANES`.
    fn look_up(table: &[Octet], indices: &Octet, out: &mut [Octet]);
}
