//! Dropping WOE columns whose coefficient is negative, which would give riskier bins more points.
//!
//! ```text
//! features → label   wrong signs      which of its columns in the model have one, those to `keep` aside
//! label → features   verdicts         as in selection
//! label ⇄ features   flag, any flag   whether any party lost a column, so that all fit again
//! ```

use verfed_core::Result;
use verfed_net::{Array, Link};

use super::analysis::FeatureAnalysis;
use super::drop_rule::DropRule;
use crate::flags;

const WRONG_SIGNS: Array<u8> = Array::new("wrong signs");

impl FeatureAnalysis {
    /// Drops every party's columns whose weight is negative, and returns whether there were any. `weights`
    /// are those of this party's columns that are left.
    pub fn drop_wrong_signs(&mut self, link: &mut Link, weights: &[f64]) -> Result<bool> {
        let left = self.own.iter().filter(|column| column.dropped.is_none());
        let own: Vec<_> = left.zip(weights).map(|(column, &weight)| weight < 0.0 && !column.keep).collect();
        let label = link.roster().label_party();
        let mut any = false;
        if link.me() == label {
            for party in link.roster().holders() {
                let theirs = self.statistics.iter_mut().filter(|column| column.party == party);
                let left: Vec<_> = theirs.filter(|column| column.dropped.is_none()).collect();
                let wrong = if party == label {
                    own.clone()
                } else {
                    link.receive_bits(party, WRONG_SIGNS, left.len())?
                };
                for (column, _) in left.into_iter().zip(wrong).filter(|pair| pair.1) {
                    (column.dropped, any) = (Some((DropRule::WrongSign, String::new())), true);
                }
            }
        } else {
            link.send_bits(label, WRONG_SIGNS, &own)?;
        }
        self.announce(link)?;
        flags::any(link, any)
    }
}
