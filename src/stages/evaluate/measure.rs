//! From scores and true labels to metrics, cut-offs and the report's sections on them.

use verfed_core::Result;
use verfed_data::bands::BandFigures;
use verfed_data::concordance::concordance;
use verfed_data::gain::Gain;
use verfed_data::metrics::Metrics;
use verfed_data::response::Family;
use verfed_data::scored::Scored;
use verfed_data::target::{Outcomes, Target, pick};

use super::sample::{Sample, Samples};
use crate::checkpoint::Without;
use crate::outcome::{Assessment, Comparison, OtherScore, Pair, PartnerWorth, Rows};
use crate::output::Folder;
use crate::report::{self, Ranking, Section, Unit};
use crate::stages::read::Baseline;
use crate::stages::save;

/// The metrics of a run, and the report's sections.
#[derive(Default)]
pub struct Evaluation {
    pub rows: Rows,
    /// The comparison, which is known only at the label party, and only for rows of both classes.
    pub metrics: Option<Comparison>,
    /// What takes its place for any other kind of label.
    pub assessment: Option<Box<Assessment>>,
    pub partners: Vec<PartnerWorth>,
    /// The rows and positives of each band, if the job has bands.
    pub bands: Vec<BandFigures>,
    /// The sections that come before those on the model itself.
    pub opening: Vec<Section>,
    pub sections: Vec<Section>,
}

impl Evaluation {
    pub(super) fn has_metrics(&self) -> bool {
        self.metrics.is_some() || self.assessment.is_some()
    }
}

impl Samples<'_> {
    /// Computes the samples' metrics, and stages `cutoffs.csv`. There are no metrics unless the matched rows
    /// have both classes.
    pub fn measure(&self, folder: &mut Folder) -> Result<Evaluation> {
        let Sample { scored, alone, labels } = self.matched;
        if self.response.family != Family::Logistic {
            let Some(assessment) = self.assess() else { return Ok(Evaluation::default()) };
            let opening = vec![report::worth(&assessment)];
            let sections = vec![report::quality(&assessment, self.response.family, [scored, alone], labels)];
            return Ok(Evaluation {
                assessment: Some(assessment.into()),
                opening,
                sections,
                ..Evaluation::default()
            });
        }
        let Some(mut metrics) = self.pair(self.matched).map(Comparison::new) else {
            return Ok(Evaluation::default());
        };
        let mut rankings = vec![
            self.ranking(("joint", "joint".into()), (scored, self.is_bands_only), labels),
            self.ranking(("alone", format!("{} alone", self.party)), (alone, false), labels),
        ];
        metrics.train = self.train.and_then(|train| self.pair(train));
        if let Some((baseline, ranking)) = self.baseline("baseline", self.matched) {
            metrics.baseline = Some(baseline);
            rankings.push(ranking);
        }
        if let Some((other, is_bands_only)) = &self.other {
            metrics.other = other_score(&scored.predictions, &other.predictions, labels, !is_bands_only);
            rankings.push(self.ranking(("other", "second model".into()), (other, *is_bands_only), labels));
        }
        if let Some(book) = self.whole_book {
            metrics.whole_book = self.pair(book);
            rankings.push(self.ranking(
                ("whole_book", "joint with the fallback".into()),
                (&book.scored, self.is_bands_only),
                &book.labels,
            ));
            rankings.push(self.ranking(
                ("whole_book_alone", format!("{} alone", self.party)),
                (&book.alone, false),
                &book.labels,
            ));
            rankings.extend(self.baseline("whole_book_baseline", book).map(|(_, ranking)| ranking));
        }
        save::cutoffs(folder, &rankings)?;

        let worth = |Without { partner, scored: without }: &Without| {
            let without = &without.as_ref().unwrap_or(alone).predictions;
            let OtherScore { metrics, gain, .. } = other_score(&scored.predictions, without, labels, false)?;
            Some(PartnerWorth { party: partner.clone(), auc_without: metrics.auc, gain })
        };
        let partners: Vec<_> = self.without.iter().filter_map(worth).collect();
        let bands = self.bands.map(|bands| bands.figures(&scored.predictions, labels)).unwrap_or_default();
        let mut sections =
            vec![report::performance(&metrics, &rankings, (&scored.predictions, labels), &partners)];
        sections.push(report::cutoffs(&metrics, &rankings));
        sections.extend((!bands.is_empty()).then(|| report::bands(&bands)));
        let opening = vec![report::summary(&metrics)];
        Ok(Evaluation { metrics: Some(metrics), partners, bands, opening, sections, ..Evaluation::default() })
    }

    fn pair(&self, Sample { scored, alone, labels }: &Sample) -> Option<Pair> {
        let pair = Pair::of(&scored.predictions, &alone.predictions, labels)?;
        Some(if self.is_bands_only { Pair { joint: pair.joint.of_ranks(), ..pair } } else { pair })
    }

    /// Ranks rows by what a decision would be taken on: their bands, their points, or else their
    /// probabilities.
    fn ranking(
        &self,
        names: (&'static str, String),
        (scored, is_bands_only): (&Scored, bool),
        labels: &Target,
    ) -> Ranking {
        let (unit, risks) = match (self.bands.filter(|_| is_bands_only), &scored.points) {
            (Some(bands), _) => {
                (Unit::Band, scored.predictions.iter().map(|&p| bands.of(p) as f64).collect())
            }
            (_, Some(points)) => (Unit::Points, points.iter().map(|&points| -points as f64).collect()),
            _ => (Unit::Probability, scored.predictions.clone()),
        };
        Ranking::new(names, unit, &risks, labels)
    }

    /// Measures the baseline on those of a sample's rows that have one.
    fn baseline(&self, model: &'static str, sample: &Sample) -> Option<(OtherScore, Ranking)> {
        let (Baseline { name, values }, rises) = self.baseline.as_ref()?;
        let places: Vec<_> = (0..sample.labels.rows()).filter(|&place| !values[place].is_nan()).collect();
        let unit = Unit::Score { rises: *rises };
        let risks: Vec<_> = places.iter().map(|&place| unit.value(values[place])).collect();
        let (joint, labels) = (pick(&sample.scored.predictions, &places), sample.labels.pick(&places));
        let are_probabilities = *rises && risks.iter().all(|risk| (0.0..=1.0).contains(risk));
        Some((
            other_score(&joint, &risks, &labels, are_probabilities)?,
            Ranking::new((model, name.clone()), unit, &risks, &labels),
        ))
    }
}

impl Baseline {
    /// Selects these rows of the baseline. It also finds, from the `known` rows, whether a higher score means
    /// more risk, as for a probability, or less, as for a credit score.
    pub(super) fn of_rows(&self, rows: &[usize], known: &[usize], labels: &Target) -> (Self, bool) {
        let known: Vec<_> = known.iter().copied().filter(|&row| !self.values[row].is_nan()).collect();
        let (values, labels) = (pick(&self.values, &known), labels.pick(&known));
        let agreement = match (&labels.outcomes, &labels.times) {
            (_, Some(_)) => concordance(&values, &labels).map(|(index, _)| index),
            (Outcomes::Binary(_), _) => Metrics::of(&values, &labels).map(|metrics| metrics.auc),
            _ => None,
        };
        (
            Self { name: self.name.clone(), values: pick(&self.values, rows) },
            agreement.is_none_or(|agreement| agreement >= 0.5),
        )
    }
}

fn other_score(joint: &[f64], risks: &[f64], labels: &Target, are_probabilities: bool) -> Option<OtherScore> {
    let metrics = Metrics::of(risks, labels)?;
    let metrics = if are_probabilities { metrics } else { metrics.of_ranks() };
    let gain = Gain::of(joint, risks, labels);
    Some(OtherScore { metrics, joint_auc: metrics.auc + gain.auc, gain, rows: labels.rows() })
}
