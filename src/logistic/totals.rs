//! Sums over the parties.
//!
//! ```text
//! features → label   shares
//! label → features   totals
//! ```

use crate::error::Result;
use crate::link::{Array, Link};

const SHARES: Array<f64> = Array::new("shares");
const TOTALS: Array<f64> = Array::new("totals");

/// Every party gets the same bits, so all take the same decisions from them.
pub(super) fn total(link: &mut Link, mut shares: Vec<f64>) -> Result<Vec<f64>> {
    let (label, partners) = (link.roster().label_party(), link.roster().feature_parties());
    link.begin_round();
    if link.me() != label {
        link.send_array(label, SHARES, &shares)?;
        return link.receive_array(label, TOTALS, shares.len());
    }
    for &partner in &partners {
        let theirs = link.receive_array(partner, SHARES, shares.len())?;
        shares.iter_mut().zip(theirs).for_each(|(total, share)| *total += share);
    }
    link.announce_array(TOTALS, &shares)?;
    Ok(shares)
}
