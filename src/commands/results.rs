//! What a command returns.

use verfed_data::bands::BandFigures;
use verfed_data::model::Model;

use crate::checkpoint::PendingEvaluation;
use crate::outcome::{Comparison, Finding, Forecast, Privacy, Rows, Selection, SweepPoint, Training};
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
}

impl Results {
    /// Collects the results of training a model.
    pub fn of_training(
        finished: &FinishedTraining,
        model: &Model,
        evaluation: Evaluation,
        privacy: Option<Privacy>,
    ) -> Self {
        let PendingEvaluation { train, test, training, selection, tables, .. } = finished.pending;
        let Evaluation { metrics, bands, mut sections } = evaluation;
        sections.extend(report::training(model, training, tables, &finished.plan.agreement.scorecard));
        Self {
            model: Some(model.run.clone()),
            rows: Rows::of_split(finished.data.input.table.rows(), train.len(), test.len()),
            metrics,
            bands,
            training: Some(training.clone()),
            privacy,
            features: *selection,
            sections,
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
