//! The `worth` stage: the model without each partner in turn, on the same rows.

use verfed_core::{Error, Result};
use verfed_protocols::context::Context;

use super::fitted_model::{FittedModel, fit_model};
use crate::checkpoint::Without;
use crate::policy::limits;

/// Fits and scores again without each partner, if the job asks for that. Only the label party gets results.
pub fn run(
    context: &mut Context,
    FittedModel { data, split, plan, training, .. }: &FittedModel,
) -> Result<Vec<Without>> {
    let partners = context.link.roster().feature_parties();
    if !plan.agreement.score.partner_worth || partners.len() == 1 {
        return Ok(Vec::new());
    }
    let scored = split.scored(plan).len() + (partners.len() - 1) * split.test.len();
    limits::check_scored_rows(plan.max_scored_rows, scored)?;
    let mut plan = (*plan).clone();
    (plan.agreement.split.score_train, plan.earlier_passes) = (false, training.passes);
    context.stage("worth", |context| {
        let mut all = Vec::new();
        for absent in partners {
            let fitted = context.without(absent, |context| {
                let FittedModel { scores, training, .. } =
                    fit_model(context, data, split, &plan, None, None)?;
                Ok::<_, Error>((scores, training.passes))
            });
            let scored = match fitted {
                Some(Ok((scores, passes))) => {
                    plan.earlier_passes += passes;
                    scores.map(|scores| scores.joint)
                }
                Some(Err(error)) if !error.ends_only_the_fit() => return Err(error),
                _ => None,
            };
            all.push(Without { partner: context.link.roster().name(absent).into(), scored });
        }
        Ok(all)
    })
}
