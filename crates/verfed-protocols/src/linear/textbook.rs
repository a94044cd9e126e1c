//! The textbook protocols. In all three the label party sees every score, and forms the residuals.
//!
//! ```text
//! features → label   parts           of each row of the batch; see `parts`
//!
//! label ⇄ features   cross product   `encrypted-residuals`: the feature party learns Xᵀ·residuals
//! label → features   residuals       `noisy-residuals`: each with Laplace noise; `open`: as they are
//! ```
//!
//! They leak: enough passes of parts give a party's columns away, and a residual's sign is its label.

use rand::RngExt;
use rand::distr::OpenClosed01;
use verfed_core::Result;
use verfed_crypto::Prg;
use verfed_net::Array;

use super::block::Block;
use super::clipping;
use super::lbfgs::Oracle;
use super::parts::{self, Parts};
use super::rarity::Rarity;
use super::settings::{Optimizer, Protocol, Settings};
use super::task::{Fit, Task};
use super::totals;
use crate::context::{Context, checkpointed};
use crate::cross_product::{Columns, CrossProduct, Factor, Operand, Shape, fixed};
use crate::fixed_point::FixedPoint;
use crate::journal::Pass;
use crate::labels::{Holder, Labels};
use crate::series::FINEST;
use crate::view::Batch;

const RESIDUALS: Array<u8> = Array::new("residuals");

/// The fractional bits of a residual, unless `precision_bits` says otherwise.
const RESIDUAL_BITS: u32 = 20;
const COLUMN_SCALE: f64 = (1 << 16) as f64;
/// The passes or epochs from one check for clipped parts to the next. The last is checked too.
const CHECK_EVERY: usize = 8;

/// One party's side of a textbook protocol.
pub(super) struct Textbook<'a> {
    pub context: &'a mut Context,
    task: Task<'a>,
    block: &'a Block<'a>,
    holder: Holder<&'a Labels>,
    rarity: Rarity,
    parts: Parts,
    /// The cross product, which only `encrypted-residuals` uses.
    product: Option<&'a mut CrossProduct>,
    noise: Prg,
    /// Whether the coming batch's parts have been sent already.
    ahead: bool,
    passes: usize,
}

pub(super) fn traffic(settings: &Settings, rows: usize, width: usize) -> Result<u64> {
    let batch =
        if let Optimizer::Sgd(sgd) = settings.optimizer { sgd.batch_size.min(rows) } else { rows }.max(1);
    let format = residual_format(settings);
    let residuals = if is_encrypted(settings) {
        CrossProduct::new(settings.cipher).traffic(&shape(format, batch, rows, width))?
    } else {
        format.bytes(batch) as u64
    };
    Ok((rows / batch) as u64 * (parts::traffic(settings, batch) + residuals))
}

impl<'a> Textbook<'a> {
    pub fn start(
        context: &'a mut Context,
        product: &'a mut CrossProduct,
        task: Task<'a>,
        block: &'a Block<'a>,
        holder: Holder<&'a Labels>,
        rarity: Rarity,
    ) -> Result<Self> {
        let product = is_encrypted(task.settings).then_some(product);
        let parts = Parts::start(context, task.settings)?;
        Ok(Self {
            context,
            task,
            block,
            holder,
            rarity,
            parts,
            product,
            noise: noise(task, 0),
            ahead: false,
            passes: 0,
        })
    }

    /// Seeds an epoch's noise. One that is run again gets the same, so that nothing can be averaged away.
    pub fn begin_epoch(&mut self, epoch: usize) {
        self.noise = noise(self.task, epoch);
    }

    /// Goes over one batch. A feature party sends the parts of `next` before it waits for this one's
    /// gradient.
    pub fn batch(&mut self, weights: &[f64], rows: &[usize], next: Option<&[usize]>) -> Result<Pass> {
        self.context.link.begin_round();
        match self.holder {
            Holder::Label(labels) => self.label_party(labels, weights, rows),
            Holder::Features => Ok(Pass { gradient: self.feature_party(weights, rows, next)?, loss: 0.0 }),
        }
    }

    /// Counts a pass or an epoch. At intervals it stops every party if clipping has distorted the fit.
    pub fn count_pass(&mut self, weights: &[f64]) -> Result<()> {
        self.passes += 1;
        if self.passes.is_multiple_of(CHECK_EVERY) {
            self.check_clipping(&self.block.all_parts(weights))?;
        }
        Ok(())
    }

    pub fn finish(mut self, fit: &Fit) -> Result<()> {
        self.check_clipping(&self.block.fitted_parts(fit))
    }

    fn check_clipping(&mut self, parts: &[f64]) -> Result<()> {
        let (limit, tolerance) =
            (parts::format(self.task.settings, 1).limit(), FINEST * self.rarity.factor());
        clipping::check(&mut self.context.link, self.task, parts, limit, tolerance)
    }

    fn label_party(&mut self, labels: &Labels, weights: &[f64], rows: &[usize]) -> Result<Pass> {
        let (block, others) = (self.block, self.parts.receive(self.context, rows.len())?);
        self.context.observe(|view| view.parts.push(Batch { rows: rows.into(), values: others.clone() }));
        let scores: Vec<_> =
            block.parts(weights, rows).iter().zip(others).map(|(own, others)| own + others).collect();
        let (residuals, loss) = block.objective.residuals(&scores, labels.target(), rows);
        self.send_residuals(&residuals)?;
        Ok(Pass { gradient: block.gradient(&residuals, rows), loss })
    }

    fn send_residuals(&mut self, residuals: &[f64]) -> Result<()> {
        let (settings, format) = (self.task.settings, residual_format(self.task.settings));
        // One draw for all feature parties: separate ones could be averaged away.
        let mut noisy = residuals.to_vec();
        if let Protocol::NoisyResiduals { laplace_scale, .. } = settings.protocol {
            for residual in &mut noisy {
                *residual += laplace_scale * laplace(&mut self.noise);
            }
        }
        let integers = format.quantise(&noisy);
        for partner in self.context.link.roster().feature_parties() {
            match &mut self.product {
                Some(product) => {
                    let shape =
                        shape(format, integers.len(), self.block.rows(), self.task.widths.of(partner));
                    let columns = Columns::by_entry(|row, _| integers[row]);
                    product.encrypt_for(self.context, partner, Factor { shape, columns })?;
                }
                None => self.context.link.send_array(partner, RESIDUALS, &format.write(&integers))?,
            }
        }
        Ok(())
    }

    fn feature_party(&mut self, weights: &[f64], rows: &[usize], next: Option<&[usize]>) -> Result<Vec<f64>> {
        let (label, format) = (self.context.link.roster().label_party(), residual_format(self.task.settings));
        let block = self.block;
        if !std::mem::replace(&mut self.ahead, next.is_some()) {
            self.parts.send(self.context, &block.parts(weights, rows))?;
        }
        let pending = self.product.as_mut().map(|product| {
            let shape = shape(format, rows.len(), block.rows(), block.width());
            let columns =
                Columns::by_entry(|place, column| fixed(COLUMN_SCALE * block.column(column)[rows[place]]));
            product.start_multiplying(self.context, label, Factor { shape, columns })
        });
        let pending = pending.transpose()?;
        if let Some(next) = next {
            self.parts.send(self.context, &block.parts(weights, next))?;
        }
        if let Some(pending) = pending {
            let sums = pending.finish(&mut self.context.link)?;
            let unscaled = |scale: f64| sums.iter().map(|&sum| sum as f64 / scale).collect();
            let scale = format.scale() * COLUMN_SCALE;
            self.context.observe(|view| {
                let values = unscaled(scale * block.objective.signal());
                view.add_gradient(Batch { rows: rows.into(), values }, block.rows());
            });
            return Ok(unscaled(scale));
        }
        let bytes = self.context.link.receive_array(label, RESIDUALS, format.bytes(rows.len()))?;
        let residuals: Vec<_> = format.read(&bytes).map(|integer| format.real(integer)).collect();
        self.context
            .observe(|view| view.residuals.push(Batch { rows: rows.into(), values: residuals.clone() }));
        Ok(block.gradient(&residuals, rows))
    }
}

impl Oracle for Textbook<'_> {
    fn evaluate(&mut self, weights: &[f64], _: f64) -> Result<Pass> {
        (self.task.before_pass)(&mut self.context.progress, self.block.rows())?;
        self.count_pass(weights)?;
        let rows = self.block.all_rows();
        let sums = checkpointed(self, |protocol| protocol.batch(weights, &rows, None))?;
        Ok(self.block.penalised_mean(sums, weights, rows.len()))
    }

    fn total(&mut self, shares: Vec<f64>) -> Result<Vec<f64>> {
        totals::total(&mut self.context.link, shares)
    }

    fn advance(&self, share: f64) {
        self.context.progress.advance(share);
    }
}

impl AsMut<Context> for Textbook<'_> {
    fn as_mut(&mut self) -> &mut Context {
        self.context
    }
}

fn is_encrypted(settings: &Settings) -> bool {
    settings.protocol == Protocol::EncryptedResiduals
}

fn laplace_scale(settings: &Settings) -> f64 {
    if let Protocol::NoisyResiduals { laplace_scale, .. } = settings.protocol { laplace_scale } else { 0.0 }
}

fn residual_format(settings: &Settings) -> FixedPoint {
    // Laplace noise passes 40 times its scale once in 10^17 draws.
    let noise = 40.0 * laplace_scale(settings);
    FixedPoint::new(settings.precision_bits.unwrap_or(RESIDUAL_BITS), 1.0 + noise, 1)
}

/// Returns the shape of `Xᵀ·residuals`. A batch may hold a column's whole norm, so the bound is that of all
/// the training rows.
fn shape(format: FixedPoint, rows: usize, all_rows: usize, width: usize) -> Shape {
    Shape {
        rows,
        encrypted: Operand { columns: 1, norm: format.scale() * (rows as f64).sqrt() },
        plain: Operand { columns: width, norm: (COLUMN_SCALE + 1.0) * (all_rows as f64).sqrt() },
    }
}

/// Seeds the noise of one epoch and scale. Two scales of the same noise could be cancelled against each
/// other.
fn noise(task: Task, epoch: usize) -> Prg {
    let secret = task.secret.derive("residual noise").derive(laplace_scale(task.settings).to_le_bytes());
    secret.derive((epoch as u64).to_le_bytes()).generator()
}

fn laplace(rng: &mut Prg) -> f64 {
    let magnitude = -rng.sample::<f64, _>(OpenClosed01).ln();
    if rng.random() { magnitude } else { -magnitude }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_noise_is_laplace() {
        let mut rng = verfed_testing::generator(1);
        let draws: Vec<_> = (0..20_000).map(|_| laplace(&mut rng)).collect();
        for x in [-3.0, -1.0, 0.0, 0.5, 2.0f64] {
            let expected = 0.5 + 0.5 * x.signum() * (1.0 - (-x.abs()).exp());
            let below = draws.iter().filter(|&&draw| draw < x).count() as f64 / 20_000.0;
            assert!((below - expected).abs() < 0.012, "{x}: {below}");
        }
    }
}
