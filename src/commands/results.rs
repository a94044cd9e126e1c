//! What a command returns.

use maud::PreEscaped;
use verfed_data::bands::BandFigures;
use verfed_data::trained::Model;

use crate::checkpoint::PendingEvaluation;
use crate::outcome::{
    Assessment, Comparison, Finding, Forecast, PartnerWorth, Privacy, Rows, Selection, SweepPoint, Training,
};
use crate::policy::notice;
use crate::report::{self, Section};
use crate::stages::evaluate::{Evaluation, FinishedTraining};

/// What a command found, for the party's outcome and its report.
#[derive(Default)]
pub struct Results {
    /// The id of the model that was trained, which a resumed run takes from its checkpoint.
    pub model: Option<String>,
    pub rows: Rows,
    pub count_noise: Option<f64>,
    pub metrics: Option<Comparison>,
    pub assessment: Option<Box<Assessment>>,
    pub partners: Vec<PartnerWorth>,
    pub bands: Vec<BandFigures>,
    pub training: Option<Training>,
    pub expected_bytes: Option<Forecast>,
    pub privacy: Option<Privacy>,
    pub features: Option<Selection>,
    pub stability_index: Option<f64>,
    pub sweep: Vec<SweepPoint>,
    pub audit: Vec<Finding>,
    /// The command's own sections of the report.
    pub sections: Vec<Section>,
    /// What partners turned out to share, which the notice could not know.
    pub disclosures: Vec<String>,
}

impl Results {
    /// Collects the results of training a model. `saved_sections` are those on the model, from a checkpoint
    /// of format 1.
    pub fn of_training(
        finished: &FinishedTraining,
        model: &Model,
        mut evaluation: Evaluation,
        saved_sections: Option<Vec<String>>,
        privacy: Option<Privacy>,
    ) -> Self {
        let PendingEvaluation { training, selection, tables, .. } = finished.pending;
        let on_model = match saved_sections {
            Some(sections) => sections.into_iter().map(PreEscaped).collect(),
            None => report::training(model, training, tables, &finished.plan.agreement.scorecard),
        };

        evaluation.opening.extend(on_model);
        Self {
            model: Some(model.run.clone()),
            training: Some(training.clone()),
            privacy,
            features: *selection,
            disclosures: notice::of_shared(model, finished.pending),
            ..Self::of_evaluation(evaluation)
        }
    }

    pub fn of_evaluation(
        Evaluation { rows, metrics, assessment, partners, bands, opening, sections }: Evaluation,
    ) -> Self {
        Self {
            rows,
            metrics,
            assessment,
            partners,
            bands,
            sections: [opening, sections].concat(),
            ..Self::default()
        }
    }

    pub fn add_audit(&mut self, findings: Vec<Finding>, known_rows: usize) {
        self.sections.push(report::audit(&findings, known_rows));
        self.audit = findings;
    }

    pub fn add_sweep(&mut self, points: Vec<SweepPoint>, repeats: usize) {
        self.sections.push(report::sweep(&points, repeats));
        self.sweep = points;
    }
}
