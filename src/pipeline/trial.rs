//! From aligned rows to a model and its held-out scores: split → features → train → score.
//!
//! `train` does this once. `sweep` and `audit` do it many times, with other settings.

use verfed_crypto::Secret;

use super::engineer::{self, Prepared, Purpose, Sample};
use super::fit::Fitted;
use super::input::{Input, Labelling, reading};
use super::party::Party;
use super::scores::{self, Scores};
use super::{align, disclosure, fit, guards, hints, preflight, score_guard};
use crate::bins::Hints;
use crate::boost::Growth;
use crate::error::{Error, Result, refuse};
use crate::job::{Correction, Epsilon, ModelSettings, PrivacySettings, Private, Role};
use crate::link::RunId;
use crate::logistic::SeriesSums;
use crate::model::{Part, Predictor};
use crate::outcome::Training;
use crate::prepare::Feature;
use crate::privacy::{Labels, TrueLabels};
use crate::store::checkpoint::v1;
use crate::table::{Column, Content, Inferred, Schema, Values};
use crate::words::{count, quoted};
use crate::{checkpoint, holdout, scoring};

/// A party's data for training.
pub(super) struct Material {
    pub input: Input,
    pub candidates: Vec<Column>,
    /// For each candidate.
    schemas: Vec<Schema>,
    pub hints: Vec<Hints>,
    test_marks: Option<Vec<bool>>,
    /// The common rows, as indices into `input.rows`, in the agreed order. Empty until aligned.
    pub common: Vec<usize>,
}

/// What may differ from one trial to the next.
#[derive(Clone)]
pub(super) struct Plan {
    pub model: ModelSettings,
    pub privacy: PrivacySettings,
    pub secret: Secret,
    /// An audited trial keeps what the parties see, and has no crosses.
    pub audited: bool,
    /// False for the protocols that an audit only compares the job with.
    pub guarded: bool,
}

pub(super) struct Trial<'a> {
    pub split: Split,
    pub prepared: Prepared<'a>,
    pub predictor: Predictor,
    pub training: Training,
    pub growth: Option<Growth>,
    pub series_sums: Vec<SeriesSums>,
    /// At the label party: those of the held-out rows, and then of any other scored rows.
    pub scores: Option<Scores>,
}

/// The common rows, as indices into `Input::rows`, each list in the agreed order.
pub(super) struct Split {
    pub train: Vec<usize>,
    pub test: Vec<usize>,
    /// At the label party: the training rows' labels, as they may be trained on.
    pub labels: Option<Labels>,
    /// For draws among these rows.
    pub secret: Secret,
}

impl Material {
    pub fn read(party: &mut Party) -> Result<Self> {
        party.stage("read", |party| {
            let material = Self::from_input(Input::read(party, Labelling::Required)?, party)?;
            if material.input.rows.is_empty() {
                refuse!("{} has no row to train on", material.input.table.file());
            }
            Ok(material)
        })
    }

    pub fn from_input(mut input: Input, party: &mut Party) -> Result<Self> {
        input.protect_embeddings(party)?;
        disclosure::add_own(party);
        let (private, test_marks) = (&party.private, input.test_marks(&party.private)?);
        let inferred = input.table.infer(&input.candidates(private)?, &input.rows, reading(private))?;
        let hints = hints::resolve(&input.table, &inferred, private)?;
        for (Inferred { schema, column, .. }, hints) in inferred.iter().zip(&hints) {
            let name = quoted(&column.name);
            if !hints.keep && input.labels.as_ref().is_some_and(|labels| labels.are_copied_by(&column.values))
            {
                return Err(hints::copy_of_label(&column.name));
            }
            if let Content::Levels(levels) = &schema.content
                && let Some([one, other]) = levels.lookalikes().filter(|_| hints.groups.is_none())
            {
                let [one, other] = [one, other].map(quoted);
                party.context.progress.warn(format!("{name} has many rows of both {one} and {other}, which count as two levels; if they are one, write it one way"));
            }
        }
        let (schemas, candidates) =
            inferred.into_iter().map(|inferred| (inferred.schema, inferred.column)).unzip();
        let material = Self { input, candidates, schemas, hints, test_marks, common: Vec::new() };
        fit::factors(party, &material).map(drop).map(|()| material)
    }

    /// Reads and aligns, for a command that only a simulation runs.
    pub fn for_rehearsal(party: &mut Party) -> Result<Self> {
        if party.role() == Role::Label {
            let command = party.outcome.command;
            party.context.progress.warn(format!(
                "`{command}` reads true labels many times and keeps no ledger, so its results are not private; use rehearsal data"
            ));
        }
        guards::check_protocol(party)?;
        let mut material = Self::read(party)?;
        let run = party.connect(None)?;
        material.align(party, run).map(|()| material)
    }

    pub fn align(&mut self, party: &mut Party, run: RunId) -> Result<()> {
        align::require_overlap(party, || Ok(self.input.id_hashes()))?;
        self.common = align::stage(party, &self.input, run)?;
        if self.common.is_empty() { Err(Error::own(align::NOTHING_IN_COMMON)) } else { Ok(()) }
    }

    /// The digest of all at this party that fixes the common rows and their split.
    pub fn rows_digest(&self, secret: &Secret) -> [u8; 32] {
        let ids = self.input.id_list();
        let labels = self.input.labels.as_ref().map(|labels| labels.release(&ids, secret));
        let marks = [labels.as_deref(), self.test_marks.as_deref()];
        let marks = marks.map(|marks| bytemuck::cast_slice(marks.unwrap_or_default()));
        checkpoint::digest(marks.into_iter().chain(ids.iter().map(|id| id.as_bytes())))
    }

    /// The digest of the candidates' names and values.
    pub fn columns_digest(&self) -> [u8; 32] {
        let parts = self.candidates.iter().flat_map(|column| {
            let (values, levels) = match &column.values {
                Values::Numbers(numbers) => (bytemuck::cast_slice(numbers), &[][..]),
                Values::Categories { levels, codes } => (bytemuck::cast_slice(codes), &levels[..]),
            };
            [column.name.as_bytes(), values].into_iter().chain(levels.iter().map(String::as_bytes))
        });
        checkpoint::digest(parts)
    }

    /// The digest by which a checkpoint of format 1 knows both.
    pub fn format_1_digest(&self, private: &Private, secret: &Secret) -> Result<[u8; 32]> {
        let Input { table, rows, .. } = &self.input;
        let columns = table.read_as_format_1(&self.input.candidates(private)?, rows, reading(private))?;
        let ids = self.input.id_list();
        let labels = self.input.labels.as_ref().map(|labels| labels.release(&ids, secret));
        Ok(v1::data_digest(&ids, labels.as_deref(), self.test_marks.as_deref(), &columns, &self.hints))
    }

    pub fn trial(&self, party: &mut Party, plan: &Plan) -> Result<Trial<'_>> {
        let split = party.stage("split", |party| self.split(party, plan))?;
        if let Some(epsilon) = plan.privacy.label_epsilon.filter(|_| plan.guarded) {
            preflight::check_flipped(party, epsilon, split.sample())?;
        }
        let rows = split.scored(party.job.agreement.split.score_train);
        guards::check_scored_rows(party, rows.len())?;
        let mut prepared = engineer::run(party, self, plan, split.sample(), Purpose::Model)?;
        let Fitted { mut part, training, growth, series_sums } =
            party.stage("train", |party| fit::joint(party, self, plan, &split, &mut prepared))?;
        if let Part::Logistic(linear) = &mut part {
            for (feature, column) in prepared.features.iter().zip(&prepared.columns) {
                if feature.clips_extremes(column, &split.train) {
                    party.context.progress.warn(format!(
                        "{} has a few values far from all others, which are clipped; if they are codes, list them under `special`",
                        quoted(&feature.name)
                    ));
                }
            }
            let parts = || linear.parts(&prepared.features, &prepared.columns, &split.train);
            linear.score_step = scoring::agree_on_step(&mut party.context.link, parts)?;
        }
        let calibration = plan.privacy.corrected_by(Correction::Calibrate);
        let mut predictor = self.predictor(prepared.features.clone(), calibration, part, &split.train);
        score_guard::check_fitted(party, plan, &mut predictor, &prepared.columns, &split.train)?;
        let scores = party.stage("score", |party| {
            let columns = self.columns(predictor.inputs());
            scores::compute(party, &plan.model, &predictor, &self.input, &columns, &rows)
        })?;
        Ok(Trial { split, prepared, predictor, training, growth, series_sums, scores })
    }

    /// A fitted part, with the schemas of its inputs as the `train` rows had them.
    pub fn predictor(
        &self,
        features: Vec<Feature>,
        calibration: Option<Epsilon>,
        part: Part,
        train: &[usize],
    ) -> Predictor {
        let mut predictor = Predictor { schema: Vec::new(), features, calibration, part };
        let schema = |index: usize| self.schemas[index].trained_on(&self.candidates[index].values, train);
        predictor.schema = predictor.inputs().map(|input| schema(self.position(&input.name))).collect();
        predictor
    }

    /// About how many of these rows a split that holds out `share` leaves to train on.
    pub fn expected_training_rows(&self, rows: &[usize], share: f64) -> usize {
        match &self.test_marks {
            Some(marks) => rows.iter().filter(|&&row| !marks[row]).count(),
            None => (rows.len() as f64 * (1.0 - share)).ceil() as usize,
        }
    }

    /// Every row, common or not, that is neither in `test` nor marked to be held out.
    pub fn rows_besides(&self, test: &[usize]) -> Vec<usize> {
        let mut held_out = self.test_marks.clone().unwrap_or_else(|| vec![false; self.input.rows.len()]);
        for &row in test {
            held_out[row] = true;
        }
        (0..held_out.len()).filter(|&row| !held_out[row]).collect()
    }

    pub fn columns<'a>(&self, features: impl IntoIterator<Item = &'a Feature>) -> Vec<&Column> {
        features.into_iter().map(|feature| &self.candidates[self.position(&feature.name)]).collect()
    }

    /// The same as a split's, for when there is none at hand.
    pub fn secret(&self, own: &Secret) -> Secret {
        holdout::secret_for(&pick(&self.input.id_list(), &self.common), own)
    }

    /// Of a feature among the candidates.
    pub fn position(&self, name: &str) -> usize {
        self.candidates.iter().position(|column| column.name == name).expect("a feature is a candidate")
    }

    /// Labels are flipped first, so that the split and its check depend on flipped ones alone.
    pub fn split(&self, party: &mut Party, plan: &Plan) -> Result<Split> {
        let (link, common, all_ids) = (&mut party.context.link, &self.common, self.input.id_list());
        let (ids, share) = (pick(&all_ids, common), party.job.agreement.split.test);
        let secret = holdout::secret_for(&ids, &plan.secret);
        let release = |labels: &TrueLabels| match party.key.simulation() {
            Some(proof) => labels.under(&plan.privacy, proof).release(&all_ids, &plan.secret),
            None => labels.release(&all_ids, &plan.secret),
        };
        let labels = self.input.labels.as_ref().map(release);
        let held_out = match labels.as_ref().map(|labels| labels.pick(common)) {
            None => holdout::hear(link, common.len())?,
            Some(labels) => {
                let held_out = match &self.test_marks {
                    Some(marks) => pick(marks, common),
                    None => holdout::stratified(&ids, &labels, share, &secret),
                };
                let trains =
                    |class| labels.iter().zip(&held_out).any(|(&label, &held)| label == class && !held);
                match [trains(false), trains(true)] {
                    [true, true] => holdout::announce(link, &held_out)?,
                    [false, false] => {
                        refuse!("`test_column` holds out every common row, so none is left to train on")
                    }
                    _ => refuse!(
                        "of {}, those to train on all have the same label; a model needs both",
                        count(common.len(), "common row")
                    ),
                }
                held_out
            }
        };
        let rows = |wanted| {
            common
                .iter()
                .zip(&held_out)
                .filter(|&(_, &held)| held == wanted)
                .map(|(&row, _)| row)
                .collect::<Vec<_>>()
        };
        let (train, test) = (rows(false), rows(true));
        if party.outcome.rows.train == 0 {
            (party.outcome.rows.train, party.outcome.rows.test) = (train.len(), test.len());
        }
        let labels = labels.map(|labels| labels.pick(&train));
        Ok(Split { labels, train, test, secret })
    }
}

impl Plan {
    pub fn of_job(party: &Party) -> Self {
        let agreement = &party.job.agreement;
        Self {
            model: agreement.model.clone(),
            privacy: agreement.privacy,
            secret: party.key.secret(),
            audited: false,
            guarded: true,
        }
    }
}

impl Split {
    pub fn sample(&self) -> Sample<'_> {
        Sample { rows: &self.train, labels: self.labels.as_ref() }
    }

    pub fn scored(&self, score_train: bool) -> Vec<usize> {
        [&self.test[..], if score_train { &self.train } else { &[] }].concat()
    }
}

pub(super) fn pick<T: Copy>(values: &[T], rows: &[usize]) -> Vec<T> {
    rows.iter().map(|&row| values[row]).collect()
}
