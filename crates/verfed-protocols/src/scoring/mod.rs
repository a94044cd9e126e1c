//! Scoring rows jointly. Only the label party gets the scores, or under `bands_only` their bands.

mod bands;
mod batch;
pub mod blind;
mod disclosures;
pub mod doubts;
mod forest;
mod linear;
pub mod lookup;
mod reasons;
mod sealed_forest;
mod step;
mod terms;

pub use batch::Batch;
pub use disclosures::{Scoring, disclosure, doubts_disclosure, lookup_disclosures};
pub use linear::{Rounding, rounded_parts};
pub use step::{agree as agree_on_step, others_spread};
pub use terms::Terms;
pub use verfed_data::model::USUAL_STEP;

use verfed_core::{Error, Result, refuse};
use verfed_data::bands::Bands;
use verfed_data::model::{Part, Predictor};
use verfed_data::response::Family;
use verfed_data::scored::Scored;

use self::reasons::NamedReasons;
use crate::context::Context;
use crate::cross_product::{Cipher, CrossProduct};

/// One party's end of scoring with one model, for as long as a connection lasts.
pub struct JointScorer {
    product: CrossProduct,
    /// The step that the total of sealed trees is rounded to.
    step: f64,
    /// The bands, if they are all that the label party gets.
    only_bands: Option<Bands>,
    reasons: NamedReasons,
}

impl JointScorer {
    /// Starts scoring, and agrees on what the label party gets. Only the feature parties' terms count.
    pub fn start(
        context: &mut Context,
        cipher: Cipher,
        predictor: &Predictor,
        bands: Option<&Bands>,
        own: Terms,
    ) -> Result<Self> {
        let is_sealed = predictor.part.sealed_forest().is_some();
        let has_open_leaves = !is_sealed && matches!(predictor.part, Part::Boost(_));
        own.check(predictor)?;
        if bands.is_some() && predictor.response.family != Family::Logistic {
            refuse!(
                "`bands` are cuts in a probability, and this model is of the kind {}; remove them",
                predictor.response.family.name()
            );
        }
        let Terms { step, bands_only, .. } =
            Terms { step: if is_sealed { own.step } else { 0.0 }, ..own }.agree(&mut context.link)?;
        if bands_only && (bands.is_none() || has_open_leaves || predictor.response.family != Family::Logistic)
        {
            return Err(Error::peer("another party asks for `bands_only`, which this job cannot give"));
        }
        let reasons = match predictor.part {
            Part::Linear(_) if !bands_only => {
                NamedReasons::agree(&mut context.link, predictor, own.names_reasons)?
            }
            _ => NamedReasons::default(),
        };
        Ok(Self {
            reasons,
            product: CrossProduct::new(cipher),
            step,
            only_bands: bands.filter(|_| bands_only).cloned(),
        })
    }

    /// Returns whether the label party gets only bands.
    pub fn is_bands_only(&self) -> bool {
        self.only_bands.is_some()
    }

    /// Runs the label party's side. Under `bands_only` a row has the midpoint of its band, and nothing else.
    pub fn label_party(&mut self, context: &mut Context, batch: Batch) -> Result<Scored> {
        let (product, predictor) = (&mut self.product, batch.predictor);
        if let Some(bands) = &self.only_bands {
            let scores = match &predictor.part {
                Part::Boost(part) => sealed_forest::shares(context, part, batch, self.step)?,
                part => linear::label_partys_shares(context, product, &part.linear_models()[0], batch)?,
            };
            return Ok(Scored {
                predictions: bands::open(context, scores, predictor, bands)?,
                ..Scored::default()
            });
        }
        let (scores, explained) = match &predictor.part {
            Part::Linear(part) => {
                let [scores, others] = linear::label_party(context, product, part, batch)?;
                let receive = |link: &mut _, partner| reasons::receive(link, partner, batch.rows.len());
                (vec![scores], self.reasons.explain(&mut context.link, part, batch, &others, receive)?)
            }
            Part::OneVsRest(models) => {
                let scores = models
                    .iter()
                    .map(|part| linear::label_party(context, product, part, batch).map(|[scores, _]| scores));
                (scores.collect::<Result<_>>()?, Scored::default())
            }
            Part::Boost(part) if part.sealed.is_some() => {
                (vec![sealed_forest::open(context, part, batch, self.step)?], Scored::default())
            }
            Part::Boost(part) => (vec![forest::label_party(context, part, batch)?], Scored::default()),
        };
        Ok(predictor.predicted(&scores, (batch.columns, batch.rows), explained))
    }

    /// Runs a feature party's side.
    pub fn feature_party(&mut self, context: &mut Context, batch: Batch, rounding: Rounding) -> Result<()> {
        let (product, predictor) = (&mut self.product, batch.predictor);
        if let Some(bands) = &self.only_bands {
            let scores = match &predictor.part {
                Part::Boost(part) => sealed_forest::shares(context, part, batch, self.step)?,
                part => linear::feature_partys_shares(
                    context,
                    product,
                    &part.linear_models()[0],
                    batch,
                    rounding,
                )?,
            };
            return bands::open(context, scores, predictor, bands).map(drop);
        }
        match &predictor.part {
            Part::Linear(part) => {
                linear::feature_party(context, product, part, batch, rounding)?;
                self.reasons.send(&mut context.link, part, batch)
            }
            Part::OneVsRest(models) => models
                .iter()
                .try_for_each(|part| linear::feature_party(context, product, part, batch, rounding)),
            Part::Boost(part) if part.sealed.is_some() => {
                sealed_forest::open(context, part, batch, self.step).map(drop)
            }
            Part::Boost(part) => forest::feature_party(context, part, batch),
        }
    }
}
