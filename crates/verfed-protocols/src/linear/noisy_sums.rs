//! Label privacy by Gaussian noise on `Xᵀy`, through which alone the labels enter a logistic model.
//!
//! ```text
//! label ⇄ features   cross product   shares of the partner's columns times the labels
//! label → features   noisy shares    the label party's shares, plus noise
//! ```
//!
//! Each party's rows are clipped to a public norm, so one label moves the whole vector by a known length at
//! most. Each party ends with its own noisy block, and the fit that follows reads no label.

use faer::Mat;
use verfed_core::{Concentrated, Result, Roster};
use verfed_crypto::{Prg, gaussian};
use verfed_net::Array;

use crate::context::Context;
use crate::cross_product::{Columns, CrossProduct, Factor, Operand, Shape};
use crate::labels::TrueLabels;
use crate::widths::Widths;

const NOISY_SHARES: Array<i64> = Array::new("noisy shares");

/// The fixed point of a column. Values are rounded towards zero, which keeps a row within its norm.
const SCALE: f64 = 65_536.0;
/// A factor that covers the rounding of floats in a norm and in σ.
const MARGIN: f64 = 1.0 + 1e-9;

/// The noise of one fit, which follows from public numbers.
#[derive(Clone, Copy)]
pub struct Noise<'a> {
    widths: &'a Widths,
    intercept: bool,
    /// Its standard deviation, on each sum.
    pub deviation: f64,
}

/// Returns the norm that a party's rows are clipped to, if it has `width` standardised columns. It is about
/// 0.7 of a usual row's norm: clipping there loses less accuracy than the smaller noise gains.
pub fn row_norm(width: usize) -> f64 {
    if width == 0 { 0.0 } else { (width as f64 / 2.0 + 1.0).sqrt() }
}

impl<'a> Noise<'a> {
    pub fn new(budget: Concentrated, roster: &Roster, widths: &'a Widths, intercept: bool) -> Self {
        let squares: f64 = roster.holders().into_iter().map(|party| row_norm(widths.of(party)).powi(2)).sum();
        Self {
            widths,
            intercept,
            deviation: MARGIN * budget.deviation((squares + f64::from(intercept)).sqrt()),
        }
    }

    /// Returns the default `l2`, which keeps the noise from dominating weights that the data barely
    /// determine.
    pub fn penalty(self, rows: usize) -> f64 {
        (1.0 + 2.0 * self.deviation) / rows as f64
    }

    /// Draws the noise of every block from `source`, and returns the label party's noisy sums, with the
    /// intercept's last. `columns` must be clipped, and `rows` says which labels belong to them.
    pub fn at_label_party(
        self,
        context: &mut Context,
        product: &mut CrossProduct,
        columns: &Mat<f64>,
        (labels, rows): (&TrueLabels, &[usize]),
        mut source: Prg,
    ) -> Result<Vec<f64>> {
        // The sampler's running time depends on its output, so all noise is drawn first. A partner then
        // cannot time the draw for its own block.
        let count: usize =
            context.link.roster().holders().into_iter().map(|party| self.widths.of(party)).sum();
        let noise = gaussian::noise((SCALE * self.deviation).ceil() as u64, &mut source);
        let mut noise = Vec::from_iter(noise.take(count + 1)).into_iter();
        let labels = labels.for_noisy_sums();
        let label = |row: usize, _| i64::from(labels[rows[row]]);
        for partner in context.link.roster().feature_parties() {
            let factor = Factor {
                shape: shape(rows.len(), self.widths.of(partner)),
                columns: Columns::by_entry(label),
            };
            let shares = product.ask(context, partner, factor)?;
            let noisy: Vec<_> =
                shares.into_iter().zip(&mut noise).map(|(share, noise)| share.wrapping_add(noise)).collect();
            context.link.send_array(partner, NOISY_SHARES, &noisy)?;
        }
        let entry = |row, column| fixed(if column < columns.ncols() { columns[(row, column)] } else { 1.0 });
        let sum = |column| (0..rows.len()).map(|row| label(row, 0) * entry(row, column)).sum::<i64>();
        let sums = (0..columns.ncols() + usize::from(self.intercept)).map(sum);
        Ok(sums.zip(noise).map(|(sum, noise)| (sum + noise) as f64 / SCALE).collect())
    }
}

/// Returns a feature party's noisy sums, of its clipped `columns`.
pub fn at_feature_party(
    context: &mut Context,
    product: &mut CrossProduct,
    columns: &Mat<f64>,
) -> Result<Vec<f64>> {
    let (label, entry) = (context.link.roster().label_party(), |row, column| fixed(columns[(row, column)]));
    let factor = Factor { shape: shape(columns.nrows(), columns.ncols()), columns: Columns::by_entry(entry) };
    let own = product.answer_in_shares(context, label, factor)?;
    let noisy = context.link.receive_array(label, NOISY_SHARES, columns.ncols())?;
    Ok(own.into_iter().zip(noisy).map(|(own, noisy)| own.wrapping_add(noisy) as f64 / SCALE).collect())
}

fn fixed(value: f64) -> i64 {
    (SCALE * value) as i64
}

fn shape(rows: usize, columns: usize) -> Shape {
    let norm = (rows as f64).sqrt() + 1.0;
    Shape { rows, encrypted: Operand { columns: 1, norm }, plain: Operand { columns, norm: SCALE * norm } }
}

#[cfg(test)]
mod tests {
    use verfed_core::{PrivacySettings, Role};
    use verfed_data::target::Target;
    use verfed_testing::{generator, roster};

    use super::*;
    use crate::cross_product::Cipher;
    use crate::testing::world;

    #[test]
    fn every_block_has_the_true_sums_plus_its_own_noise_of_the_stated_size() {
        let (width, rows) = (198, Vec::from_iter(0..900));
        let columns = Mat::from_fn(rows.len(), width, |_, column| if column % 2 == 0 { 0.5 } else { -0.5 });
        let labels = TrueLabels::new(
            Target::binary(rows.iter().map(|row| row % 3 == 0).collect()),
            &PrivacySettings::default(),
            "",
        );
        let blocks = world(&roster(2), |context| {
            let (widths, product) = (
                Widths::exchange(&mut context.link, width).unwrap(),
                &mut CrossProduct::new(Cipher::Lattice),
            );
            let noise =
                Noise::new(Concentrated { rho: 0.375, delta: 1e-6 }, context.link.roster(), &widths, false);
            match context.role() {
                Role::Label => {
                    noise.at_label_party(context, product, &columns, (&labels, &rows), generator(9))
                }
                _ => at_feature_party(context, product, &columns),
            }
            .unwrap()
        });
        // Three rows of norm 10 give Δ² = 300, so σ = √(300 / 0.75) = 20. Each sum is ±150.
        for block in &blocks {
            let squares: f64 = block
                .iter()
                .zip([150.0, -150.0].iter().cycle())
                .map(|(noisy, sum)| (noisy - sum).powi(2))
                .sum();
            assert!((17.0..23.0).contains(&(squares / width as f64).sqrt()), "{squares}");
        }
        assert!(blocks[0] != blocks[1] && blocks[1] != blocks[2]);
    }
}
