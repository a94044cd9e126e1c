//! Bands of probability, which a score is given in beside or in place of its number.

use serde::{Deserialize, Serialize};

use crate::target::Target;

/// The most cuts. Many narrow bands would be a score by another name.
const MAX_CUTS: usize = 20;

/// The `[score]` table.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct ScoreSettings {
    pub bands: Option<Bands>,
    pub fallback: Option<FallbackKind>,
    /// Whether training fits the model again without each partner.
    pub partner_worth: bool,
    pub lookup: Lookup,
}

/// What a partner learns of the ids that are scored online.
#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Lookup {
    /// The partner is told the ids that every partner has.
    #[default]
    Known,
    /// The partner is told no id.
    Blind,
}

/// The model that scores a row which a partner lacks, as `fallback` names it.
#[derive(Clone, Copy, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum FallbackKind {
    Alone,
}

/// Cuts in probability, in rising order.
#[derive(Clone, Deserialize, Serialize)]
#[serde(try_from = "Vec<f64>")]
pub struct Bands(Vec<f64>);

/// The rows of one band, among rows with a label.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct BandFigures {
    /// Its number, from 1 for the lowest probabilities.
    pub band: usize,
    /// The lowest probability in it.
    pub from: f64,
    /// The lowest probability above it.
    pub to: f64,
    pub rows: usize,
    pub positives: usize,
    /// The share of its weight that is positive, unless it has no row.
    pub rate: Option<f64>,
}

impl Bands {
    pub fn cuts(&self) -> &[f64] {
        &self.0
    }

    /// Returns a probability's band, from 1. A probability on a cut is in the band above it.
    pub fn of(&self, probability: f64) -> usize {
        1 + self.0.partition_point(|&cut| cut <= probability)
    }

    /// Returns the probability that stands for a band where the scores are not known.
    pub fn midpoint(&self, band: usize) -> f64 {
        let [from, to] = self.ends(band);
        (from + to) / 2.0
    }

    /// Counts the rows and the positives in each band.
    pub fn figures(&self, probabilities: &[f64], labels: &Target) -> Vec<BandFigures> {
        let figures = |band| {
            let labels = labels
                .pick(&Vec::from_iter((0..labels.rows()).filter(|&row| self.of(probabilities[row]) == band)));
            let ([from, to], rows) = (self.ends(band), labels.rows());
            let positives = labels.classes().iter().filter(|&&label| label).count();
            BandFigures {
                band,
                from,
                to,
                rows,
                positives,
                rate: (rows > 0).then(|| labels.mean(|row| labels.value(row))),
            }
        };
        (1..=self.0.len() + 1).map(figures).collect()
    }

    fn ends(&self, band: usize) -> [f64; 2] {
        [band.checked_sub(2).map_or(0.0, |cut| self.0[cut]), self.0.get(band - 1).copied().unwrap_or(1.0)]
    }
}

impl TryFrom<Vec<f64>> for Bands {
    type Error = String;

    fn try_from(cuts: Vec<f64>) -> Result<Self, String> {
        let is_sound = (1..=MAX_CUTS).contains(&cuts.len())
            && [&[0.0][..], &cuts, &[1.0]].concat().is_sorted_by(|a, b| a < b);
        is_sound.then_some(Self(cuts)).ok_or(format!(
            "bands are 1 to {MAX_CUTS} probabilities above 0 and below 1, in rising order, such as [0.05, 0.2]"
        ))
    }
}
