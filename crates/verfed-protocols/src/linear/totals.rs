//! Sums over the parties.
//!
//! ```text
//! features → coordinator   shares
//! coordinator → features   totals
//! ```

use verfed_core::Result;
use verfed_net::{Array, Link};

const SHARES: Array<f64> = Array::new("shares");
const TOTALS: Array<f64> = Array::new("totals");

/// Adds these numbers up over the parties. Every party gets the same bits, so all take the same decisions.
pub(super) fn total(link: &mut Link, mut shares: Vec<f64>) -> Result<Vec<f64>> {
    let (coordinator, partners) = (link.coordinator(), link.roster().feature_parties());
    link.begin_round();
    if !link.is_coordinator() {
        link.send_array(coordinator, SHARES, &shares)?;
        return link.receive_array(coordinator, TOTALS, shares.len());
    }
    for &partner in &partners {
        let theirs = link.receive_array(partner, SHARES, shares.len())?;
        for (total, share) in shares.iter_mut().zip(theirs) {
            *total += share;
        }
    }
    link.broadcast_array(TOTALS, &shares)?;
    Ok(shares)
}
