//! Sums over several label parties, which they all learn and their partner does not.
//!
//! ```text
//! label parties → partner   masked terms   under masks that cancel; the first party's also under a pad that all have
//! partner → label parties   padded total   their sum, with the partner's own terms
//! ```
//!
//! The masks are those of Bonawitz et al. (CCS 2017), without the recovery of parties that drop out.

use verfed_core::{PartyId, Result};
use verfed_net::{Array, Link};

use crate::context::Context;

const MASKED_TERMS: Array<i64> = Array::new("masked terms");
const PADDED_TOTAL: Array<i64> = Array::new("padded total");

/// Adds these terms up over all parties, modulo 2^64, at a label party.
pub fn total(Context { link, masks, .. }: &mut Context, mut terms: Vec<i64>) -> Result<Vec<i64>> {
    let pad: Vec<_> = masks.common().take(terms.len()).collect();
    masks.mask_for_sum(&mut terms);
    if link.me() == link.roster().label_party() {
        for (term, &pad) in terms.iter_mut().zip(&pad) {
            *term = term.wrapping_add_unsigned(pad);
        }
    }
    link.begin_round();
    link.send_array(link.coordinator(), MASKED_TERMS, &terms)?;
    let padded = link.receive_array(link.coordinator(), PADDED_TOTAL, terms.len())?;
    Ok(padded.into_iter().zip(pad).map(|(total, pad)| total.wrapping_sub_unsigned(pad)).collect())
}

/// Runs the partner's side, with its own terms.
pub fn relay(link: &mut Link, terms: Vec<i64>) -> Result<()> {
    relay_some(link, terms, |_, _| true)
}

/// Runs the partner's side as [`relay`] does, but gives each label party only the totals that `is_for` picks.
pub fn relay_some(
    link: &mut Link,
    mut terms: Vec<i64>,
    is_for: impl Fn(PartyId, usize) -> bool,
) -> Result<()> {
    for party in link.roster().label_parties() {
        let theirs = link.receive_array(party, MASKED_TERMS, terms.len())?;
        for (total, term) in terms.iter_mut().zip(theirs) {
            *total = total.wrapping_add(term);
        }
    }
    for party in link.roster().label_parties() {
        let shown = |(place, &total)| if is_for(party, place) { total } else { 0 };
        link.send_array(party, PADDED_TOTAL, &Vec::from_iter(terms.iter().enumerate().map(shown)))?;
    }
    Ok(())
}
