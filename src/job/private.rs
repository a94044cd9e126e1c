//! A party's private settings, which only it reads and which are never sent.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use chrono::NaiveDate;
use serde::Deserialize;
use verfed_data::bins::Trend;
use verfed_data::embedding::EmbeddingPrivacy;
use verfed_data::model::Predictor;
use verfed_data::table::aggregate::Window;
use verfed_data::table::{Condition, Decimal, Duplicates, ParseOptions};
use verfed_protocols::scoring::Terms;
use verfed_readers::{Dialect, FormatOptions, Source};

use super::accept::Risk;
use super::command::Command;
use super::values;

/// A `private` table that has been checked against its party's role. Its paths are ready to open.
pub struct Private {
    pub key: Option<PathBuf>,
    pub listen: Option<String>,
    pub allow: Option<Vec<Command>>,
    pub accept: Vec<Risk>,
    pub max_scored_rows: Option<usize>,
    pub table: TableSettings,
    pub columns: ColumnSettings,
    pub role: RoleSettings,
}

/// Where a party's table is, and how its rows are read.
pub struct TableSettings {
    pub data: Option<Source>,
    pub sheet: Option<String>,
    pub dialect: Dialect,
    pub decimal: Option<Decimal>,
    pub missing: Vec<String>,
    pub id: Vec<String>,
    pub duplicates: Duplicates,
    pub window: Option<Window>,
    pub consent: Option<String>,
    pub require: BTreeMap<String, Condition>,
    pub drop: Vec<String>,
    pub embeddings: BTreeMap<String, EmbeddingPrivacy>,
    /// The bytes that alignment may hold at once.
    pub memory: usize,
    /// The share of its ids by which a served table may shrink.
    pub max_shrink: f64,
}

/// The settings for single columns, by the names that the party writes.
pub struct ColumnSettings {
    pub categorical: Vec<String>,
    pub keep: Vec<String>,
    pub special: BTreeMap<String, Levels>,
    pub cuts: BTreeMap<String, Cuts>,
    pub groups: BTreeMap<String, Vec<Levels>>,
    pub trend: BTreeMap<String, Trend>,
    pub fill: BTreeMap<String, f64>,
    pub reference: BTreeMap<String, Levels>,
}

/// The settings that only one role has.
pub enum RoleSettings {
    Label(Box<LabelSettings>),
    Features(FeatureSettings),
    Arbiter,
}

/// The label party's outcome, ledger and HTTP service.
pub struct LabelSettings {
    pub label: Option<String>,
    pub positive: Option<String>,
    pub negative: Vec<String>,
    pub weight: Option<String>,
    pub exposure: Option<String>,
    pub time: Option<String>,
    pub test_column: Option<String>,
    pub test_from: Option<TestFrom>,
    pub group: Option<String>,
    pub baseline: Option<String>,
    pub ledger: Option<PathBuf>,
    pub label_version: String,
    pub share_iv: bool,
    pub token_file: Option<PathBuf>,
    pub decision_log: Option<PathBuf>,
    /// The service's certificate and its key.
    pub tls: Option<(PathBuf, PathBuf)>,
}

/// The setting `test_from`: the rows from a date on are held out.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TestFrom {
    pub column: String,
    #[serde(deserialize_with = "values::day")]
    pub date: NaiveDate,
}

/// What a feature party shares, and its limits on online scoring.
pub struct FeatureSettings {
    pub sharing: Sharing,
    pub rate_limit: Option<f64>,
    pub max_scored_rows_a_day: Option<usize>,
    pub max_scores_an_id_a_day: Option<usize>,
    pub quota_file: Option<PathBuf>,
    pub query_log: Option<PathBuf>,
    /// The days after which its list gets a new key.
    pub list_key_days: usize,
}

/// What a feature party chooses to tell the label party.
#[derive(Clone, Copy, Default)]
pub struct Sharing {
    pub names: bool,
    pub bins: bool,
    pub coefficients: bool,
    /// Whether it names the reasons for each score.
    pub reasons: bool,
    pub score_step: Option<f64>,
    pub bands_only: bool,
}

/// Values of a column, with or without quotes.
#[derive(Clone, Deserialize)]
pub struct Levels(#[serde(deserialize_with = "values::names")] pub Vec<String>);

/// A column's bin edges, which are finite and in rising order.
#[derive(Clone, Deserialize)]
#[serde(try_from = "Vec<f64>")]
pub struct Cuts(pub Vec<f64>);

impl TryFrom<Vec<f64>> for Cuts {
    type Error = &'static str;

    fn try_from(cuts: Vec<f64>) -> Result<Self, Self::Error> {
        let sound = cuts.iter().all(|cut| cut.is_finite()) && cuts.is_sorted_by(|a, b| a < b);
        sound.then_some(Self(cuts)).ok_or("cuts are finite numbers in rising order, none of them twice")
    }
}

impl Sharing {
    /// Returns the terms on which this party scores with a model.
    pub fn terms(self, predictor: &Predictor) -> Terms {
        Terms {
            step: predictor.score_step(self.score_step),
            bands_only: self.bands_only,
            names_reasons: self.reasons,
        }
    }
}

impl Private {
    /// Returns the label party's own settings, if this is that party.
    pub fn label(&self) -> Option<&LabelSettings> {
        if let RoleSettings::Label(settings) = &self.role { Some(settings) } else { None }
    }

    /// Returns a feature party's own settings, if this is one.
    pub fn features(&self) -> Option<&FeatureSettings> {
        if let RoleSettings::Features(settings) = &self.role { Some(settings) } else { None }
    }

    pub fn sharing(&self) -> Sharing {
        self.features().map(|settings| settings.sharing).unwrap_or_default()
    }

    /// Lists the columns that `label`, `test_column` and `consent` name.
    pub fn marker_columns(&self) -> impl Iterator<Item = &String> {
        let of_labels =
            self.label().into_iter().flat_map(|settings| [&settings.label, &settings.test_column]);
        of_labels.chain([&self.table.consent]).flatten()
    }

    /// Lists the columns that `test_from`, `group`, `baseline`, `weight`, `exposure` and `time` name. They
    /// are no features, and may have another purpose too.
    pub fn auxiliary_columns(&self) -> impl Iterator<Item = &String> {
        self.label().into_iter().flat_map(|settings| {
            let dates = settings.test_from.as_ref().map(|from| &from.column);
            let others =
                [&settings.group, &settings.baseline, &settings.weight, &settings.exposure, &settings.time];
            dates.into_iter().chain(others.into_iter().flatten())
        })
    }

    /// Lists the files that a run reads, and so must never replace.
    pub fn input_files(&self) -> Vec<&Path> {
        let mut files = Vec::from_iter(&self.key);
        if let Some(Source::File(path)) = &self.table.data {
            files.push(path);
        }
        if let Some(LabelSettings { ledger, token_file, tls, .. }) = self.label() {
            files.extend(ledger.iter().chain(token_file));
            files.extend(tls.iter().flat_map(|(certificate, key)| [certificate, key]));
        }
        files.into_iter().map(PathBuf::as_path).collect()
    }
}

impl TableSettings {
    /// Lists the columns that say whether a row may take part: those of `consent` and `require`.
    pub fn admission_columns(&self) -> impl Iterator<Item = &String> {
        self.consent.iter().chain(self.require.keys())
    }

    pub fn format_options(&self) -> FormatOptions<'_> {
        FormatOptions { dialect: self.dialect, sheet: self.sheet.as_deref() }
    }

    pub fn parse_options(&self) -> ParseOptions<'_> {
        ParseOptions { missing: &self.missing, decimal: self.decimal }
    }
}
