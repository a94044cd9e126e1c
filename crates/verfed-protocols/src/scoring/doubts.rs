//! A partner's doubts: which scored rows have a value unlike those that it saw in training.
//!
//! ```text
//! features → label   doubts   a bit for each scored row, with no column and no value
//! ```

use verfed_core::Result;
use verfed_net::{Array, Link};

const DOUBTS: Array<u8> = Array::new("doubts");

/// Tells the label party which rows have a value unlike those in training.
pub fn send(link: &mut Link, doubtful: &[bool]) -> Result<()> {
    link.send_bits(link.roster().label_party(), DOUBTS, doubtful)
}

/// Adds the partners' doubts to the label party's own warning for each row.
pub fn receive(link: &mut Link, warnings: &mut [String]) -> Result<()> {
    for partner in link.roster().feature_parties() {
        let doubtful = link.receive_bits(partner, DOUBTS, warnings.len())?;
        add(link.roster().name(partner), doubtful.into_iter(), warnings);
    }
    Ok(())
}

/// Adds one partner's doubts to the warnings.
pub(super) fn add(partner: &str, doubtful: impl Iterator<Item = bool>, warnings: &mut [String]) {
    for (warning, _) in warnings.iter_mut().zip(doubtful).filter(|row| row.1) {
        let separator = if warning.is_empty() { "" } else { "; " };
        *warning += &format!("{separator}{partner} has a value unlike those in training");
    }
}
