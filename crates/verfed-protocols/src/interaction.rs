//! Interactions: additive shares of `u·v`, where the label party has `u` and a partner has `v`.
//!
//! It is a row product of one term. Each share alone is noise; modulo 2^64 they add up to the product.

use verfed_core::{PartyId, Result};

use crate::context::Context;
use crate::cross_product::{CrossProduct, RowFactors, RowShape, fixed};
use crate::shares::{Pair, Shares};

/// The limit at which a z-scored factor is clipped, so that everyone has a bound on the product.
pub const CLIP: f64 = 4.0;
/// The fractional bits of a share, half from each factor.
const SHARE_BITS: i32 = 24;

/// The bits that bound a product of two clipped factors.
const PRODUCT_BITS: u32 = 30;

/// One party's side of one interaction.
pub struct Interaction {
    /// The party that has the other factor.
    pub partner: PartyId,
    /// This party's factor for each row.
    pub values: Vec<f64>,
    shares: Shares,
}

impl Interaction {
    /// Computes this party's shares of the product. `values` are its factor's z-scores.
    pub fn share(
        context: &mut Context,
        product: &mut CrossProduct,
        partner: PartyId,
        values: &[f64],
    ) -> Result<Self> {
        let values: Vec<_> = values.iter().map(|value| value.clamp(-CLIP, CLIP)).collect();
        let (label, scale) = (context.link.roster().label_party(), 2f64.powi(SHARE_BITS / 2));
        let own = RowFactors {
            shape: RowShape { rows: values.len(), terms: 1, sum_bits: PRODUCT_BITS, all_rows: values.len() },
            factors: &|rows| values[rows].iter().map(|value| fixed(scale * value)).collect(),
            centre: &|_| 0,
        };
        let peer = if context.link.me() == label { partner } else { label };
        let shares = product.row_shares(&mut Pair::new(context, peer), own)?;
        Ok(Self { partner, values, shares })
    }

    /// Returns this party's share of `weight·u·v` for each row, in units of `2^−bits` and modulo 2^64.
    pub fn weighted(&self, weight: f64, bits: i32) -> impl Iterator<Item = u64> {
        let multiplier = (weight * 2f64.powi(bits - SHARE_BITS)).round() as i64 as u64;
        self.shares.words().iter().map(move |share| share.wrapping_mul(multiplier))
    }
}

#[cfg(test)]
mod tests {
    use verfed_testing::roster;

    use super::*;
    use crate::cross_product::Cipher;
    use crate::testing::world;

    #[test]
    fn the_shares_add_up_to_the_product_and_each_is_noise() {
        for (cipher, rows) in [(Cipher::Lattice, 8193), (Cipher::Paillier { key_bits: 1024 }, 40)] {
            let value = |party: usize, row: usize| ((row * (3 + party) % 23) as f64 - 11.0) / 2.0;
            let shares = world(&roster(1), |context| {
                let values: Vec<_> = (0..rows).map(|row| value(context.link.me().index(), row)).collect();
                let partner = context.link.roster().feature_parties()[0];
                let interaction =
                    Interaction::share(context, &mut CrossProduct::new(cipher), partner, &values).unwrap();
                interaction.weighted(-0.5, 25).collect::<Vec<_>>()
            });
            for (row, (bank, shop)) in shares[0].iter().zip(&shares[1]).enumerate() {
                let expected = value(0, row).clamp(-4.0, 4.0) * value(1, row).clamp(-4.0, 4.0);
                assert_eq!(bank.wrapping_add(*shop) as i64 as f64 / 2f64.powi(25), -0.5 * expected);
                assert!((*bank as i64).unsigned_abs() > 1 << 40);
            }
        }
    }
}
