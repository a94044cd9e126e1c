//! The units that a fit works in, so that fixed point suits an outcome of any size.
//!
//! ```text
//! label → features   units   the outcome's order of magnitude, its number of classes, and the size of the weights
//! ```

use serde::{Deserialize, Serialize};
use verfed_core::Result;
use verfed_data::objective::Objective;
use verfed_data::response::Family;
use verfed_data::target::{MAX_CLASSES, Outcomes, Target, effective_rows};
use verfed_net::{Link, Message};

use crate::disclosure::{Disclosure, Learner, Subject};

const UNITS: Message<Units> = Message::new("units");

/// The most that one row's terms may be at the start, in units of the loss. Exponentials have room for
/// sixteen times more.
const LARGEST_TERM: f64 = 256.0;
const MAX_EXPONENT: u16 = 400;
/// The most bits of a weight, once the weights have a mean of 1. No weight then exceeds the number of rows.
const MAX_WEIGHT_BITS: u8 = 26;

/// What every party knows of the outcome and the weights. The default suits labels of two classes without
/// weights.
#[derive(Clone, Copy, Default, Deserialize, Serialize)]
pub struct Units {
    /// The powers of two that a score of 1 and a loss of 1 stand for.
    score: i16,
    loss: i16,
    /// The number of classes under one-vs-rest, or else zero.
    classes: u8,
    weights: Option<Weights>,
}

#[derive(Clone, Copy, Deserialize, Serialize)]
struct Weights {
    /// Their mean, to three digits.
    mean: f64,
    /// The largest is below `2^bits` times the mean.
    bits: u8,
    /// Kish's effective sample size is at least `2^−(design_effect_bits + 1)` of the number of rows.
    design_effect_bits: u8,
}

/// A target in the units of its fit. Its outcomes, and the mean of its weighted terms, are then near 0 or 1.
pub(crate) struct Normalised {
    pub target: Target,
    /// What has been taken off every score.
    pub centre: f64,
    pub units: Units,
}

impl Units {
    /// Works out the units for this target, at the label party.
    pub fn of(target: &Target, objective: Objective, has_intercept: bool) -> Self {
        Normalised::new(target, objective, has_intercept).units
    }

    /// Tells the feature parties the label party's units, which it gives as `own`.
    pub fn share(link: &mut Link, own: Option<Self>, has_classes: bool) -> Result<Self> {
        if let Some(own) = own {
            return link.broadcast(UNITS, &own).map(|()| own);
        }
        let label = link.roster().label_party();
        let units @ Self { score, loss, classes, weights } = link.receive(label, UNITS)?;
        let is_sound = score.unsigned_abs().max(loss.unsigned_abs()) <= MAX_EXPONENT
            && if has_classes { (2..=MAX_CLASSES).contains(&classes.into()) } else { classes == 0 }
            && weights.is_none_or(|Weights { mean, bits, design_effect_bits }| {
                (1e-40..1e40).contains(&mean) && bits.max(design_effect_bits) <= MAX_WEIGHT_BITS
            });
        if is_sound { Ok(units) } else { Err(link.violation(label, "units past the limits")) }
    }

    /// Returns the outcome that a score of 1 stands for. It is 1 unless the objective is linear.
    pub fn score(self) -> f64 {
        f64::from(self.score).exp2()
    }

    /// Returns the mean loss that a loss of 1 in these units stands for.
    pub fn loss(self) -> f64 {
        f64::from(self.loss).exp2()
    }

    /// Returns how many models are fitted.
    pub fn models(self) -> usize {
        usize::from(self.classes.max(1))
    }

    /// Returns the mean of the row weights to three digits, or 1 if there are none.
    pub fn mean_weight(self) -> f64 {
        self.weights.map_or(1.0, |weights| weights.mean)
    }

    /// Returns the power of two by which uneven weights reduce the effective number of rows.
    pub fn design_effect_bits(self) -> u32 {
        self.weights.map_or(0, |weights| weights.design_effect_bits.into())
    }

    /// Returns the bits of the largest weight, if there are weights.
    pub(crate) fn weight_bits(self) -> Option<u32> {
        self.weights.map(|weights| weights.bits.into())
    }

    /// Converts a penalty on squared coefficients, or a curvature, to these units.
    pub(crate) fn curvature(self, value: f64) -> f64 {
        value * self.score().powi(2) / self.loss()
    }
}

impl Normalised {
    pub fn new(given: &Target, objective: Objective, has_intercept: bool) -> Self {
        let (mut target, rows) = (given.clone(), 0..given.rows());
        let mut units = Units { classes: given.class_names().len() as u8, ..Units::default() };
        if let Some(weights) = &mut target.weights {
            let mean = weights.iter().sum::<f64>() / weights.len() as f64;
            for weight in weights.iter_mut() {
                *weight /= mean;
            }
            let largest = weights.iter().copied().fold(1.0, f64::max);
            let design_effect = weights.len() as f64 / effective_rows(weights.iter().copied());
            units.weights = Some(Weights {
                mean: format!("{mean:.2e}").parse().unwrap_or(mean),
                bits: largest.log2() as u8 + 1,
                design_effect_bits: design_effect.log2() as u8,
            });
        }
        let has_centre = has_intercept && matches!(target.outcomes, Outcomes::Numbers(_));
        let mut centre = if has_centre { objective.base_score(&target) } else { 0.0 };
        let exponent = |value: f64| if value.is_finite() { value.clamp(-200.0, 200.0) as i16 } else { 0 };
        if let Some(power) = objective.power() {
            map_numbers(&mut target, |outcome| outcome / centre.exp());
            let of_mean =
                |row| if given.times.is_some() { 0.0 } else { target.exposure(row).powf(2.0 - power) };
            let of_outcome = |row| target.value(row) * target.exposure(row).powf(1.0 - power);
            let largest = rows
                .clone()
                .map(|row| target.weight(row) * of_mean(row).max(of_outcome(row)))
                .fold(0.0, f64::max);
            let (size, factor) = (
                target.mean(of_mean).max(target.mean(of_outcome)).max(largest / LARGEST_TERM),
                ((2.0 - power) * centre).exp(),
            );
            // The margin keeps rounding from doubling a unit that is exactly a power of two.
            units.loss = exponent(((factor * size).log2() - 1e-9).ceil());
            target.weights = Some(rows.map(|row| target.weight(row) * factor / units.loss()).collect());
        } else if matches!(objective, Objective::Linear) {
            units.score =
                exponent((target.mean(|row| (target.value(row) - centre).powi(2)).log2() / 2.0).floor());
            units.loss = 2 * units.score;
            map_numbers(&mut target, |outcome| (outcome - centre) / units.score());
            centre /= units.score();
        }
        Self { target, centre, units }
    }
}

/// Says what the units of a model of this family disclose.
pub(crate) fn disclosure(family: Family) -> Disclosure {
    let outcome = match family {
        Family::Logistic => "",
        Family::OneVsRest => "the number of classes, and ",
        Family::Survival => "the share of rows with an event, to a power of two, and ",
        _ => "the size of the outcome, to a power of two, and ",
    };
    Disclosure::new(
        Learner::FeatureParties,
        Subject::Totals,
        format!("learns {outcome}the mean and rough spread of the rows' weights, if the job uses `weight`"),
    )
}

fn map_numbers(target: &mut Target, function: impl Fn(f64) -> f64) {
    if let Outcomes::Numbers(numbers) = &mut target.outcomes {
        for number in numbers {
            *number = function(*number);
        }
    }
}
