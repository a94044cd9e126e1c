//! Mini-batch stochastic gradient descent, over a textbook protocol.
//!
//! ```text
//! each epoch   label → features   batch order      the training rows, shuffled afresh
//!              label ⇄ features   …                the protocol, once a batch
//!              label ⇄ features   shares, totals   the epoch's loss
//! ```
//!
//! A feature party can stack its gradients and solve for the labels, whatever the encryption.

use std::f64::consts::LN_2;

use rand::seq::SliceRandom;
use verfed_core::{Error, Result};
use verfed_crypto::{Prg, Secret};
use verfed_net::{Array, Link};

use super::block::Block;
use super::settings::SgdSettings;
use super::task::Fit;
use super::textbook::Textbook;
use super::totals;
use crate::context::checkpointed;
use crate::journal::Epoch;

const BATCH_ORDER: Array<u32> = Array::new("batch order");

/// The loss that shows divergence: twice that of a coin toss. A sound run starts at half of this, and falls.
const DIVERGED_LOSS: f64 = 2.0 * LN_2;
/// The limit on a weight, which keeps a diverging run finite until the epoch's loss shows it.
const MAX_WEIGHT: f64 = 1e9;

/// Runs every epoch. `secret` is the source of the batches.
pub(super) fn descend(
    protocol: &mut Textbook,
    block: &Block,
    settings: SgdSettings,
    secret: &Secret,
) -> Result<Fit> {
    let (mut weights, mut losses) = (vec![0.0; block.width()], Vec::<f64>::new());
    for number in 1..=settings.epochs {
        let epoch = checkpointed(protocol, |protocol| {
            let epoch = run_epoch(protocol, block, settings, secret, number, weights)?;
            // One bad epoch may be the start's overshoot, unless it is the last.
            let is_no_overshoot =
                number == settings.epochs || losses.last().is_some_and(|&last| last > DIVERGED_LOSS);
            if epoch.loss > DIVERGED_LOSS && is_no_overshoot {
                return Err(Error::cannot_fit(format!(
                    "SGD diverged: the loss is {:.3} in epoch {number}, from 0.693 at the start; lower \
                     `learning_rate`",
                    epoch.loss
                )));
            }
            Ok(epoch)
        })?;
        weights = epoch.weights;
        losses.push(epoch.loss);
    }
    Ok(block.fit(weights, losses, None))
}

fn run_epoch(
    protocol: &mut Textbook,
    block: &Block,
    settings: SgdSettings,
    secret: &Secret,
    number: usize,
    mut weights: Vec<f64>,
) -> Result<Epoch> {
    protocol.count_pass(&weights)?;
    protocol.begin_epoch(number);
    let mut shuffler = secret.derive("batches").derive((number as u64).to_le_bytes()).generator();
    let order = agree_on_order(&mut protocol.context.link, block.rows(), &mut shuffler)?;
    let mut batches = batches(&order, settings.batch_size).peekable();
    let (mut loss, mut rows_done) = (0.0, 0);
    while let Some(rows) = batches.next() {
        let next = batches.peek().copied().filter(|_| settings.is_stale);
        let step = block.penalised_mean(protocol.batch(&weights, rows, next)?, &weights, rows.len());
        for (weight, slope) in weights.iter_mut().zip(step.gradient) {
            *weight = (*weight - settings.learning_rate * slope).clamp(-MAX_WEIGHT, MAX_WEIGHT);
        }
        loss += step.loss * rows.len() as f64 / block.rows() as f64;
        rows_done += rows.len();
        let epochs_done = (number - 1) as f64 + rows_done as f64 / block.rows() as f64;
        protocol.context.progress.advance(epochs_done / settings.epochs as f64);
    }
    Ok(Epoch { weights, loss: totals::total(&mut protocol.context.link, vec![loss])?[0] })
}

/// Cuts an order into batches. A short last batch joins the one before, since its gradient alone would nearly
/// disclose its few residuals.
fn batches(order: &[usize], size: usize) -> impl Iterator<Item = &[usize]> {
    let (whole, last) = order.split_at((order.len() / size).saturating_sub(1) * size);
    whole.chunks(size).chain([last])
}

fn agree_on_order(link: &mut Link, rows: usize, shuffler: &mut Prg) -> Result<Vec<usize>> {
    let label = link.roster().label_party();
    if link.me() != label {
        return link.receive_order(label, BATCH_ORDER, rows, rows);
    }
    let mut order: Vec<u32> = (0..rows as u32).collect();
    order.shuffle(shuffler);
    link.broadcast_array(BATCH_ORDER, &order)?;
    Ok(order.into_iter().map(|row| row as usize).collect())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_short_last_batch_joins_the_one_before() {
        let sizes = |rows| super::batches(&vec![0; rows], 4).map(<[_]>::len).collect::<Vec<_>>();
        assert_eq!(
            [sizes(3), sizes(8), sizes(9), sizes(15)],
            [vec![3], vec![4, 4], vec![4, 5], vec![4, 4, 7]]
        );
    }
}
