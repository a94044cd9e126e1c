//! The rows' curvatures in shares, from which standard errors are computed.

use verfed_core::Result;
use verfed_data::objective::Objective;

use super::Sealed;
use crate::derivatives::Derivatives;
use crate::exponential::INPUT_BITS;
use crate::linear::hazard::Cumulative;
use crate::linear::residuals::ResidualPlan;
use crate::series::{FINEST, SCORE_BITS};
use crate::shares::{Pair, Shares};

impl Sealed<'_> {
    /// Computes shares of each row's curvature at a fit's weights, laid out as by [`reshare`](Self::reshare).
    /// If the objective has a dispersion, the label party also gets Pearson's statistic.
    pub fn curvatures(
        &mut self,
        weights: &[f64],
        cumulative: Option<&Cumulative>,
        bits: u32,
    ) -> Result<(Option<Vec<Shares>>, Option<f64>)> {
        let (objective, (bound, scores)) = (self.block.objective, self.score_shares(weights, 0.0)?);
        let tolerance = FINEST * self.rarity.factor() / 10.0;
        let plan = objective
            .is_logistic()
            .then(|| ResidualPlan::new(objective, self.rarity, bound.total + 1.0, tolerance).of_curvatures());
        let Some(scores) = scores else { return Ok((self.reshare(None)?, None)) };
        let curvatures =
            self.of_rows(&scores, (bound, cumulative), plan.as_ref(), Derivatives::curvatures, bits)?;
        let mut pearson = None;
        if matches!(objective, Objective::Linear | Objective::Tweedie(_)) {
            let (derivatives, peer) = (self.derivatives(bound, self.target()), self.first_peer());
            let pair = &mut Pair::new(self.context, peer);
            let scores = pair.truncate(&scores, SCORE_BITS - INPUT_BITS)?;
            pearson = derivatives.pearson(pair, self.product, &scores)?;
        }
        Ok((self.reshare(Some(curvatures))?, pearson))
    }
}
