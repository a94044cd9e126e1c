//! Scoring rows jointly with `secureboost` trees, in one message however deep they are.
//!
//! ```text
//! features → label   closed leaves   for each row, a bit for each leaf: whether its splits rule it out
//!                    leaf marks      in place of that, with several feature parties: zero for an open
//!                                    leaf and a common random factor for a closed one, modulo a small prime
//!                                    and masked so that only the sum shows
//! ```
//!
//! A feature party learns nothing of any path. The label party learns which leaves the partners'
//! splits together leave open: the side of each partner's split that those splits alone let the row
//! reach. No message that goes one way can tell less, since it must serve whatever the label party's
//! own columns hold.

use verfed_core::{Error, Result};
use verfed_crypto::bits::{pack, packed_words, unpack};
use verfed_data::forest::Forest;
use verfed_net::Array;

use super::batch::Batch;
use crate::context::Context;

const CLOSED_LEAVES: Array<u8> = Array::new("closed leaves");
const LEAF_MARKS: Array<u64> = Array::new("leaf marks");

/// Runs the label party's side, and returns each row's score.
pub(super) fn label_party(context: &mut Context, forest: &Forest, batch: Batch) -> Result<Vec<f64>> {
    let (partners, mut log_odds) = (context.link.roster().feature_parties(), Vec::new());
    for rows in batch.rows.chunks(forest.rows_at_once()) {
        let mut closed = forest.closed(batch.columns, rows);
        if let [partner] = partners[..] {
            let theirs = context.link.receive_bits(partner, CLOSED_LEAVES, closed.len())?;
            for (closed, theirs) in closed.iter_mut().zip(theirs) {
                *closed |= theirs;
            }
        } else {
            let ((prime, bits), mut sums) = (modulus(partners.len()), vec![0; closed.len()]);
            for &partner in &partners {
                let marks =
                    context.link.receive_array(partner, LEAF_MARKS, packed_words(sums.len(), bits))?;
                for (sum, mark) in sums.iter_mut().zip(unpack(&marks, bits, closed.len())) {
                    *sum += mark;
                }
            }
            for (closed, sum) in closed.iter_mut().zip(sums) {
                *closed |= sum % prime != 0;
            }
        }
        let unfit =
            || Error::peer("the parties' splits do not lead to one leaf a tree; a model file may be damaged");
        log_odds.extend(forest.log_odds(&closed).ok_or_else(unfit)?);
    }
    Ok(log_odds)
}

pub(super) fn feature_party(context: &mut Context, forest: &Forest, batch: Batch) -> Result<()> {
    let (label, partners) =
        (context.link.roster().label_party(), context.link.roster().feature_parties().len());
    for rows in batch.rows.chunks(forest.rows_at_once()) {
        let closed = forest.closed(batch.columns, rows);
        if partners == 1 {
            context.link.send_bits(label, CLOSED_LEAVES, &closed)?;
        } else {
            // Fewer parties than the prime close a leaf, so their count times a factor that is not zero is
            // zero only for an open one, and otherwise uniform.
            let (prime, bits) = modulus(partners);
            let mark = |(closed, random): (bool, u64)| u64::from(closed) * (1 + random % (prime - 1));
            let mut marks: Vec<_> = closed.into_iter().zip(context.masks.common()).map(mark).collect();
            context.masks.mask_modulo(&mut marks, prime);
            context.link.send_array(label, LEAF_MARKS, &pack(&marks, bits))?;
        }
    }
    Ok(())
}

/// Returns the least prime above the number of feature parties, and the bits of a residue.
fn modulus(partners: usize) -> (u64, u32) {
    let prime = (partners as u64 + 1..).find(|&number| (2..number).all(|divisor| number % divisor != 0));
    prime.map(|prime| (prime, prime.ilog2() + 1)).expect("there is always a larger prime")
}
