//! The test for weights that separate the labels, which a fit without a penalty takes every few passes.

use verfed_core::Result;
use verfed_data::objective::Objective;

use super::Sealed;
use crate::flags;
use crate::linear::identification::unidentified;
use crate::series::SCORE_BITS;
use crate::shares::{Bits, Pair};

/// The fractional bits of the scores in the test.
const SIGN_BITS: u32 = 8;

impl Sealed<'_> {
    /// Stops every party if these weights put each row on its label's side. Without a penalty, larger ones
    /// would then always fit better. The parties learn that one bit.
    pub fn check_separation(&mut self, weights: &[f64]) -> Result<()> {
        if self.block.is_penalised() || !matches!(self.block.objective, Objective::Logistic) {
            return Ok(());
        }
        let (bound, scores) = self.score_shares(weights, 0.0)?;
        let (mut is_separated, labels) = (false, self.labels());
        if let Some(scores) = scores {
            let peer = self.first_peer();
            let mut pair = Pair::new(self.context, peer);
            let bits = (bound.total + 1.0).log2().ceil() as u32 + 1 + SIGN_BITS;
            let is_negative = pair.is_negative(&scores.high_bits(SCORE_BITS - SIGN_BITS, bits))?;
            let is_right =
                pair.all(&(&is_negative ^ &labels.map_or(Bits::zeros(scores.len()), Bits::from_bools)))?;
            is_separated = pair.open_bits(&is_right)?.get(0);
        }
        if flags::any(&mut self.context.link, is_separated)? {
            return Err(unidentified("the columns separate the labels"));
        }
        Ok(())
    }
}
