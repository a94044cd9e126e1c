//! Scoring rows jointly with a forest, in one message however deep it is.
//!
//! ```text
//! features → label   closed leaves   for each row, a bit for each leaf: whether its splits rule it out
//!                    leaf marks      in place of that, with several feature parties: zero for an open
//!                                    leaf and noise for a closed one, masked so that only the sum shows
//! ```
//!
//! A feature party learns nothing of any path. The label party learns which leaves the partners'
//! splits together leave open: the side of each partner's split that those splits alone let the row
//! reach. No message that goes one way can tell less, since it must serve whatever the label party's
//! own columns hold.

use rand::RngExt;
use verfed_core::{Error, Result};
use verfed_data::forest::Forest;
use verfed_net::Array;

use super::batch::Batch;
use crate::context::Context;
use crate::fixed_point::accumulate;

const CLOSED_LEAVES: Array<u8> = Array::new("closed leaves");
const LEAF_MARKS: Array<i64> = Array::new("leaf marks");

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
            let mut sums = vec![0i64; closed.len()];
            for &partner in &partners {
                let marks = context.link.receive_array(partner, LEAF_MARKS, sums.len())?;
                accumulate(&mut sums, marks);
            }
            for (closed, sum) in closed.iter_mut().zip(sums) {
                *closed |= sum != 0;
            }
        }
        let unfit =
            || Error::peer("the parties' splits do not lead to one leaf a tree; a model file may be damaged");
        log_odds.extend(forest.log_odds(&closed).ok_or_else(unfit)?);
    }
    Ok(log_odds)
}

pub(super) fn feature_party(context: &mut Context, forest: &Forest, batch: Batch) -> Result<()> {
    let (label, alone) =
        (context.link.roster().label_party(), context.link.roster().feature_parties().len() == 1);
    for rows in batch.rows.chunks(forest.rows_at_once()) {
        let closed = forest.closed(batch.columns, rows);
        if alone {
            context.link.send_bits(label, CLOSED_LEAVES, &closed)?;
        } else {
            let mut marks: Vec<_> =
                closed.into_iter().map(|closed| context.rng.random::<i64>() * i64::from(closed)).collect();
            context.masks.mask_for_sum(&mut marks);
            context.link.send_array(label, LEAF_MARKS, &marks)?;
        }
    }
    Ok(())
}
