//! A party's `private` table, which only it reads and which is never sent.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Risk, Role, Trend, values};
use crate::embedding::Protection;
use crate::table::{Charset, Decimal, Delimiter, Duplicates, Source};
use crate::words::keyword;

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Private {
    pub key: Option<PathBuf>,
    #[serde(default, deserialize_with = "values::address")]
    pub listen: Option<String>,

    pub data: Option<Source>,
    #[serde(default, deserialize_with = "values::cell")]
    pub sheet: Option<String>,
    #[serde(default = "default_memory", deserialize_with = "memory")]
    pub memory: usize,
    pub encoding: Option<Charset>,
    pub delimiter: Option<Delimiter>,
    pub decimal: Option<Decimal>,
    #[serde(default, deserialize_with = "values::names")]
    pub missing: Vec<String>,

    #[serde(default, deserialize_with = "values::names")]
    pub id: Vec<String>,
    #[serde(default)]
    pub duplicates: Duplicates,
    pub consent: Option<String>,

    pub label: Option<String>,
    #[serde(default, deserialize_with = "values::cell")]
    pub positive: Option<String>,
    #[serde(default, deserialize_with = "values::names")]
    pub negative: Vec<String>,
    pub test_column: Option<String>,
    pub ledger: Option<PathBuf>,
    #[serde(default, deserialize_with = "values::cell")]
    pub label_version: Option<String>,

    #[serde(default, deserialize_with = "values::names")]
    pub drop: Vec<String>,
    #[serde(default, deserialize_with = "values::names")]
    pub categorical: Vec<String>,
    #[serde(default, deserialize_with = "values::names")]
    pub keep: Vec<String>,
    #[serde(default)]
    pub special: BTreeMap<String, Levels>,
    #[serde(default)]
    pub cuts: BTreeMap<String, Cuts>,
    #[serde(default)]
    pub groups: BTreeMap<String, Vec<Levels>>,
    #[serde(default)]
    pub trend: BTreeMap<String, Trend>,
    #[serde(default)]
    pub embeddings: BTreeMap<String, Protection>,

    #[serde(default)]
    pub share_names: bool,
    #[serde(default)]
    pub share_bins: bool,
    #[serde(default)]
    pub accept: Vec<Risk>,

    #[serde(default, deserialize_with = "values::step")]
    pub score_step: Option<f64>,
    pub allow: Option<Vec<Command>>,
    pub max_scored_rows: Option<usize>,

    #[serde(default, deserialize_with = "values::at_least_one")]
    pub rate_limit: Option<f64>,
    pub max_scored_rows_a_day: Option<usize>,
    pub quota_file: Option<PathBuf>,
    pub query_log: Option<PathBuf>,
    #[serde(default = "default_max_shrink")]
    pub max_shrink: f64,
    pub token_file: Option<PathBuf>,
    pub tls_certificate: Option<PathBuf>,
    pub tls_key: Option<PathBuf>,
}

/// The commands of a deployment.
#[derive(Clone, Copy, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Command {
    Check,
    Align,
    Features,
    Train,
    Predict,
    Evaluate,
    Drift,
    Serve,
}

/// Values of a column, with or without quotes.
#[derive(Clone, Deserialize)]
pub struct Levels(#[serde(deserialize_with = "values::names")] pub Vec<String>);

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

impl Private {
    /// Checks the keys against the party's role, and makes paths relative to the job's folder.
    pub(super) fn settle(mut self, role: Role, folder: &Path) -> Result<Self, String> {
        let only_for = |owner: Role, whose: &str, keys: &[(&str, bool)]| match keys.iter().find(|key| key.1) {
            Some((key, _)) if role != owner => Err(format!("sets `{key}`, which belongs to {whose}")),
            _ => Ok(()),
        };
        let label_keys = [
            ("label", self.label.is_some()),
            ("positive", self.positive.is_some()),
            ("negative", !self.negative.is_empty()),
            ("test_column", self.test_column.is_some()),
            ("ledger", self.ledger.is_some()),
            ("label_version", self.label_version.is_some()),
            ("token_file", self.token_file.is_some()),
            ("tls_certificate", self.tls_certificate.is_some()),
        ];
        only_for(Role::Label, "the party with role = \"label\"", &label_keys)?;
        if let Some(risk) = self.accept.iter().find(|risk| !risk.concerns(role)) {
            return Err(format!("accepts `{}`, which only the party at risk can accept", keyword(risk)));
        }
        if role == Role::Arbiter && self.data.is_some() {
            return Err("is an arbiter, which holds a key and no `data`".into());
        }
        if role != Role::Arbiter && self.id.is_empty() {
            return Err("needs `id` in its private table: the column that identifies a row".into());
        }
        for (name, protection) in &self.embeddings {
            protection.check().map_err(|cause| format!("has a fault in `embeddings.{name}`: {cause}"))?;
        }
        if self.tls_certificate.is_some() != self.tls_key.is_some() {
            return Err("needs both `tls_certificate` and `tls_key`, or neither".into());
        }
        let feature_keys = [
            ("rate_limit", self.rate_limit.is_some()),
            ("max_scored_rows_a_day", self.max_scored_rows_a_day.is_some()),
            ("quota_file", self.quota_file.is_some()),
            ("query_log", self.query_log.is_some()),
        ];
        only_for(Role::Features, "a party with role = \"features\"", &feature_keys)?;
        if !(0.0..=1.0).contains(&self.max_shrink) {
            return Err(
                "needs a `max_shrink` from 0 to 1: the share of its ids by which a table may shrink".into()
            );
        }
        let service = [
            &mut self.quota_file,
            &mut self.query_log,
            &mut self.token_file,
            &mut self.tls_certificate,
            &mut self.tls_key,
        ];
        let data = if let Some(Source::File(path)) = &mut self.data { Some(path) } else { None };
        for path in [&mut self.key, &mut self.ledger].into_iter().chain(service).flatten().chain(data) {
            *path = folder.join(&*path);
        }
        Ok(self)
    }
}

fn default_max_shrink() -> f64 {
    0.5
}

fn default_memory() -> usize {
    2_000_000_000
}

fn memory<'de, D: serde::Deserializer<'de>>(input: D) -> Result<usize, D::Error> {
    let bytes = bytesize::ByteSize::deserialize(input).ok().filter(|size| size.0 >= 1_000_000);
    let bytes = bytes.map(|size| usize::try_from(size.0).unwrap_or(usize::MAX));
    bytes.ok_or_else(|| {
        serde::de::Error::custom("this is a size of at least 1 MB, such as \"800 MB\" or \"4 GB\"")
    })
}
