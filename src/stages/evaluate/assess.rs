//! From scores and true labels to the metrics of numbers, times or several classes.

use verfed_data::quality::Quality;
use verfed_data::response::Family;
use verfed_data::scored::Scored;
use verfed_data::target::pick;

use super::sample::{Sample, Samples};
use crate::checkpoint::Without;
use crate::outcome::{Alternative, Assessment, Contrast};
use crate::stages::read::Baseline;

impl Samples<'_> {
    /// Computes the samples' metrics. Returns `None` unless the matched rows' outcomes differ.
    pub(super) fn assess(&self) -> Option<Assessment> {
        let Sample { alone, labels, .. } = self.matched;
        let all = Vec::from_iter(0..labels.rows());
        let of_baseline = |(Baseline { values, .. }, rises): &(Baseline, bool)| {
            let places: Vec<_> = all.iter().copied().filter(|&place| !values[place].is_nan()).collect();
            let sign = if self.response.family == Family::Survival && !rises { -1.0 } else { 1.0 };
            let predictions = pick(values, &places).into_iter().map(|value| sign * value).collect();
            self.alternative(&Scored { predictions, ..Scored::default() }, &places)
        };
        let of_partner = |Without { partner, scored }: &Without| {
            Some(Alternative {
                party: Some(partner.clone()),
                ..self.alternative(scored.as_ref().unwrap_or(alone), &all)?
            })
        };
        Some(Assessment {
            held_out: self.contrast(self.matched)?,
            classes: self.response.classes.clone(),
            train: self.train.and_then(|train| self.contrast(train)),
            whole_book: self.whole_book.and_then(|book| self.contrast(book)),
            baseline: self.baseline.as_ref().and_then(of_baseline),
            other: self.other.as_ref().and_then(|(other, _)| self.alternative(other, &all)),
            partners: self.without.iter().filter_map(of_partner).collect(),
        })
    }

    fn contrast(&self, Sample { scored, alone, labels }: &Sample) -> Option<Contrast> {
        let [joint, alone] = [scored, alone].map(|scored| Quality::of(self.response.family, scored, labels));
        joint.zip(alone).map(|(joint, alone)| Contrast {
            gain: joint.over(&alone),
            joint,
            alone,
            rows: labels.rows(),
        })
    }

    /// Measures other scores of the matched rows at these places.
    fn alternative(&self, other: &Scored, places: &[usize]) -> Option<Alternative> {
        let (family, labels) = (self.response.family, &self.matched.labels.pick(places));
        let quality = Quality::of(family, other, labels)?;
        let gain = Quality::of(family, &self.matched.scored.pick(places), labels)?.over(&quality);
        Some(Alternative { party: None, quality, gain, rows: places.len() })
    }
}
