//! From scores and true labels to metrics, cut-offs and the report's sections on them.

use verfed_core::Result;
use verfed_data::bands::{BandFigures, Bands};
use verfed_data::gain::Gain;
use verfed_data::metrics::Metrics;
use verfed_data::scored::Scored;
use verfed_data::target::pick;

use crate::checkpoint::Without;
use crate::outcome::{Comparison, Pair, PartnerWorth, Rival, Rows};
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
    pub partners: Vec<PartnerWorth>,
    /// The rows and positives of each band, if the job has bands.
    pub bands: Vec<BandFigures>,
    /// The sections that come before those on the model itself.
    pub opening: Vec<Section>,
    pub sections: Vec<Section>,
}

/// Some rows' true labels, their scores as they would be given, and those of the label party's own model.
pub(super) struct Sample {
    pub scored: Scored,
    pub alone: Scored,
    pub labels: Vec<bool>,
}

/// All that is measured in one run.
pub(super) struct Samples<'a> {
    pub party: &'a str,
    pub bands: Option<&'a Bands>,
    /// Whether the joint model's probabilities only stand for bands.
    pub is_bands_only: bool,
    /// The common rows that no model was trained on.
    pub matched: &'a Sample,
    /// Other such rows, which the fallback scores.
    pub unmatched: Option<&'a Sample>,
    pub train: Option<&'a Sample>,
    /// The baseline of the matched rows and then of the unmatched ones, and whether its risk rises with it.
    pub baseline: Option<(Baseline, bool)>,
    /// A second model's scores of the matched rows, and whether those only stand for bands.
    pub other: Option<(Scored, bool)>,
    pub without: &'a [Without],
}

impl Samples<'_> {
    /// Measures them, and stages `cutoffs.csv`. There are no metrics unless the matched rows have both classes.
    pub fn measure(&self, folder: &mut Folder) -> Result<Evaluation> {
        let Sample { scored, alone, labels } = self.matched;
        let Some(mut metrics) = self.pair(self.matched).map(Comparison::new) else {
            return Ok(Evaluation::default());
        };
        let mut rankings = vec![
            self.ranking(("joint", "joint".into()), (scored, self.is_bands_only), labels),
            self.ranking(("alone", format!("{} alone", self.party)), (alone, false), labels),
        ];
        metrics.train = self.train.and_then(|train| self.pair(train));
        if let Some((rival, ranking)) = self.baseline("baseline", self.matched) {
            metrics.baseline = Some(rival);
            rankings.push(ranking);
        }
        if let Some((other, is_bands_only)) = &self.other {
            metrics.other = rival(&scored.probabilities, &other.probabilities, labels, !is_bands_only);
            rankings.push(self.ranking(("other", "second model".into()), (other, *is_bands_only), labels));
        }
        if let Some(book) = self.unmatched.map(|unmatched| self.matched.and(unmatched)) {
            metrics.whole_book = self.pair(&book);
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
            rankings.extend(self.baseline("whole_book_baseline", &book).map(|(_, ranking)| ranking));
        }
        save::cutoffs(folder, &rankings)?;

        let worth = |Without { partner, probabilities }: &Without| {
            let without = probabilities.as_ref().unwrap_or(&alone.probabilities);
            let Rival { metrics, gain, .. } = rival(&scored.probabilities, without, labels, false)?;
            Some(PartnerWorth { party: partner.clone(), auc_without: metrics.auc, gain })
        };
        let partners: Vec<_> = self.without.iter().filter_map(worth).collect();
        let bands = self.bands.map(|bands| bands.figures(&scored.probabilities, labels)).unwrap_or_default();
        let mut sections =
            vec![report::performance(&metrics, &rankings, (&scored.probabilities, labels), &partners)];
        sections.push(report::cutoffs(&metrics, &rankings));
        sections.extend((!bands.is_empty()).then(|| report::bands(&bands)));
        let opening = vec![report::summary(&metrics)];
        Ok(Evaluation { metrics: Some(metrics), partners, bands, opening, sections, ..Evaluation::default() })
    }

    fn pair(&self, Sample { scored, alone, labels }: &Sample) -> Option<Pair> {
        let pair = Pair::of(&scored.probabilities, &alone.probabilities, labels)?;
        Some(if self.is_bands_only { Pair { joint: pair.joint.of_ranks(), ..pair } } else { pair })
    }

    /// Ranks rows by what a decision would be taken on: their bands, their points, or else their probabilities.
    fn ranking(
        &self,
        names: (&'static str, String),
        (scored, is_bands_only): (&Scored, bool),
        labels: &[bool],
    ) -> Ranking {
        let (unit, risks) = match (self.bands.filter(|_| is_bands_only), &scored.points) {
            (Some(bands), _) => {
                (Unit::Band, scored.probabilities.iter().map(|&p| bands.of(p) as f64).collect())
            }
            (_, Some(points)) => (Unit::Points, points.iter().map(|&points| -points as f64).collect()),
            _ => (Unit::Probability, scored.probabilities.clone()),
        };
        Ranking::new(names, unit, &risks, labels)
    }

    /// Measures the baseline on those of a sample's rows that have one.
    fn baseline(&self, model: &'static str, sample: &Sample) -> Option<(Rival, Ranking)> {
        let (Baseline { name, values }, rises) = self.baseline.as_ref()?;
        let places: Vec<_> = (0..sample.labels.len()).filter(|&place| !values[place].is_nan()).collect();
        let unit = Unit::Score { rises: *rises };
        let risks: Vec<_> = places.iter().map(|&place| unit.value(values[place])).collect();
        let (joint, labels) = (pick(&sample.scored.probabilities, &places), pick(&sample.labels, &places));
        let are_probabilities = *rises && risks.iter().all(|risk| (0.0..=1.0).contains(risk));
        Some((
            rival(&joint, &risks, &labels, are_probabilities)?,
            Ranking::new((model, name.clone()), unit, &risks, &labels),
        ))
    }
}

impl Sample {
    /// Puts two samples together.
    fn and(&self, other: &Self) -> Self {
        let both = |a: &Scored, b: &Scored| Scored {
            probabilities: [&a.probabilities[..], &b.probabilities].concat(),
            points: a.points.as_ref().zip(b.points.as_ref()).map(|(a, b)| [&a[..], b].concat()),
            ..Scored::default()
        };
        Self {
            scored: both(&self.scored, &other.scored),
            alone: both(&self.alone, &other.alone),
            labels: [&self.labels[..], &other.labels].concat(),
        }
    }
}

impl Baseline {
    /// Keeps these rows, and finds from those that are `known` whether its risk rises with it, as a probability's does and a
    /// credit score's does not.
    pub(super) fn of_rows(&self, rows: &[usize], known: &[usize], labels: &[bool]) -> (Self, bool) {
        let known: Vec<_> = known.iter().copied().filter(|&row| !self.values[row].is_nan()).collect();
        let metrics = Metrics::of(&pick(&self.values, &known), &pick(labels, &known));
        (
            Self { name: self.name.clone(), values: pick(&self.values, rows) },
            metrics.is_none_or(|metrics| metrics.auc >= 0.5),
        )
    }
}

fn rival(joint: &[f64], risks: &[f64], labels: &[bool], are_probabilities: bool) -> Option<Rival> {
    let metrics = Metrics::of(risks, labels)?;
    let metrics = if are_probabilities { metrics } else { metrics.of_ranks() };
    let gain = Gain::of(joint, risks, labels);
    Some(Rival { metrics, joint_auc: metrics.auc + gain.auc, gain, rows: labels.len() })
}
