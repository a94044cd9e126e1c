//! A party's `private` table as a job writes it, and which keys each role may set.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use verfed_core::format::keyword;
use verfed_core::{Role, ranges};
use verfed_data::bins::Trend;
use verfed_data::embedding::EmbeddingPrivacy;
use verfed_data::table::aggregate::Window;
use verfed_data::table::{Condition, Decimal, Duplicates, same_name};
use verfed_readers::{Charset, Database, Delimiter, Dialect, Source};

use super::accept::Risk;
use super::command::Command;
use super::private::{
    ColumnSettings, Cuts, FeatureSettings, LabelSettings, Levels, Private, RoleSettings, Sharing,
    TableSettings, TestFrom,
};
use super::values;

const LIST_KEY_DAYS: usize = 7;

/// Every key of a `private` table, in any role.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct PrivateTable {
    key: Option<PathBuf>,
    #[serde(default, deserialize_with = "values::address")]
    listen: Option<String>,

    data: Option<String>,
    query: Option<String>,
    #[serde(default, deserialize_with = "values::cell")]
    sheet: Option<String>,
    #[serde(default = "default_memory", deserialize_with = "memory")]
    memory: usize,
    encoding: Option<Charset>,
    delimiter: Option<Delimiter>,
    decimal: Option<Decimal>,
    #[serde(default, deserialize_with = "values::names")]
    missing: Vec<String>,

    #[serde(default, deserialize_with = "values::names")]
    id: Vec<String>,
    #[serde(default)]
    duplicates: Duplicates,
    #[serde(default, deserialize_with = "values::window")]
    window: Option<Window>,
    consent: Option<String>,
    #[serde(default, deserialize_with = "values::conditions")]
    require: BTreeMap<String, Condition>,

    label: Option<String>,
    #[serde(default, deserialize_with = "values::cell")]
    positive: Option<String>,
    #[serde(default, deserialize_with = "values::names")]
    negative: Vec<String>,
    weight: Option<String>,
    exposure: Option<String>,
    time: Option<String>,
    test_column: Option<String>,
    test_from: Option<TestFrom>,
    group: Option<String>,
    baseline: Option<String>,
    ledger: Option<PathBuf>,
    #[serde(default, deserialize_with = "values::cell")]
    label_version: Option<String>,

    #[serde(default, deserialize_with = "values::names")]
    drop: Vec<String>,
    #[serde(default, deserialize_with = "values::names")]
    categorical: Vec<String>,
    #[serde(default, deserialize_with = "values::names")]
    keep: Vec<String>,
    #[serde(default)]
    special: BTreeMap<String, Levels>,
    #[serde(default)]
    cuts: BTreeMap<String, Cuts>,
    #[serde(default)]
    groups: BTreeMap<String, Vec<Levels>>,
    #[serde(default)]
    trend: BTreeMap<String, Trend>,
    #[serde(default)]
    fill: BTreeMap<String, f64>,
    #[serde(default)]
    reference: BTreeMap<String, Levels>,
    #[serde(default)]
    embeddings: BTreeMap<String, EmbeddingPrivacy>,

    #[serde(default)]
    share_names: bool,
    #[serde(default)]
    share_bins: bool,
    #[serde(default)]
    share_coefficients: bool,
    share_reasons: Option<bool>,
    #[serde(default)]
    share_iv: bool,
    #[serde(default)]
    bands_only: bool,
    #[serde(default)]
    accept: Vec<Risk>,

    #[serde(default, deserialize_with = "ranges::step")]
    score_step: Option<f64>,
    allow: Option<Vec<Command>>,
    max_scored_rows: Option<usize>,

    #[serde(default, deserialize_with = "ranges::at_least_one")]
    rate_limit: Option<f64>,
    max_scored_rows_a_day: Option<usize>,
    #[serde(default, deserialize_with = "ranges::count")]
    max_scores_an_id_a_day: Option<usize>,
    quota_file: Option<PathBuf>,
    query_log: Option<PathBuf>,
    #[serde(default, deserialize_with = "ranges::count")]
    list_key_days: Option<usize>,
    decision_log: Option<PathBuf>,
    #[serde(default = "default_max_shrink")]
    max_shrink: f64,
    token_file: Option<PathBuf>,
    tls_certificate: Option<PathBuf>,
    tls_key: Option<PathBuf>,
}

impl PrivateTable {
    /// Checks the keys against the party's role, and makes paths relative to the job's folder.
    pub(super) fn resolve(self, role: Role, folder: &Path) -> Result<Private, String> {
        self.check(role)?;
        let data = self.source(folder)?;
        let path = |path: Option<PathBuf>| path.map(|path| folder.join(path));
        let role = match role {
            Role::Label => RoleSettings::Label(Box::new(LabelSettings {
                label: self.label,
                positive: self.positive,
                negative: self.negative,
                weight: self.weight,
                exposure: self.exposure,
                time: self.time,
                test_column: self.test_column,
                test_from: self.test_from,
                group: self.group,
                baseline: self.baseline,
                ledger: path(self.ledger),
                label_version: self.label_version.unwrap_or_default(),
                share_iv: self.share_iv,
                token_file: path(self.token_file),
                decision_log: path(self.decision_log),
                tls: path(self.tls_certificate).zip(path(self.tls_key)),
            })),
            Role::Features => RoleSettings::Features(FeatureSettings {
                sharing: Sharing {
                    names: self.share_names,
                    bins: self.share_bins,
                    coefficients: self.share_coefficients,
                    reasons: !self.bands_only
                        && self.share_reasons.unwrap_or(self.share_names && self.share_bins),
                    score_step: self.score_step,
                    bands_only: self.bands_only,
                },
                rate_limit: self.rate_limit,
                max_scored_rows_a_day: self.max_scored_rows_a_day,
                max_scores_an_id_a_day: self.max_scores_an_id_a_day,
                quota_file: path(self.quota_file),
                query_log: path(self.query_log),
                list_key_days: self.list_key_days.unwrap_or(LIST_KEY_DAYS),
            }),
            Role::Arbiter => RoleSettings::Arbiter,
        };
        Ok(Private {
            key: path(self.key),
            listen: self.listen,
            allow: self.allow,
            accept: self.accept,
            max_scored_rows: self.max_scored_rows,
            table: TableSettings {
                data,
                sheet: self.sheet,
                dialect: Dialect { encoding: self.encoding, delimiter: self.delimiter },
                decimal: self.decimal,
                missing: self.missing,
                id: self.id,
                duplicates: self.duplicates,
                window: self.window,
                consent: self.consent,
                require: self.require,
                drop: self.drop,
                embeddings: self.embeddings,
                memory: self.memory,
                max_shrink: self.max_shrink,
            },
            columns: ColumnSettings {
                categorical: self.categorical,
                keep: self.keep,
                special: self.special,
                cuts: self.cuts,
                groups: self.groups,
                trend: self.trend,
                fill: self.fill,
                reference: self.reference,
            },
            role,
        })
    }

    fn source(&self, folder: &Path) -> Result<Option<Source>, &'static str> {
        match (self.data.as_deref().filter(|data| Database::is_named_by(data)), &self.query) {
            (Some(url), Some(query)) => {
                Database::new(url, query, folder).map(|database| Some(Source::Database(database)))
            }
            (Some(_), None) => Err("names a database as `data`, and so needs a `query`"),
            (None, Some(_)) => {
                Err("sets `query`, which needs a database as `data`, such as \"postgres://risk@db/loans\"")
            }
            (None, None) => Ok(self.data.as_ref().map(|path| Source::File(folder.join(path)))),
        }
    }

    fn check(&self, role: Role) -> Result<(), String> {
        let only_for = |owner: Role, whose: &str, keys: &[(&str, bool)]| match keys.iter().find(|key| key.1) {
            Some((key, _)) if role != owner => Err(format!("sets `{key}`, which belongs to {whose}")),
            _ => Ok(()),
        };
        let label_keys = [
            ("label", self.label.is_some()),
            ("positive", self.positive.is_some()),
            ("negative", !self.negative.is_empty()),
            ("weight", self.weight.is_some()),
            ("exposure", self.exposure.is_some()),
            ("time", self.time.is_some()),
            ("test_column", self.test_column.is_some()),
            ("test_from", self.test_from.is_some()),
            ("group", self.group.is_some()),
            ("baseline", self.baseline.is_some()),
            ("ledger", self.ledger.is_some()),
            ("label_version", self.label_version.is_some()),
            ("share_iv", self.share_iv),
            ("decision_log", self.decision_log.is_some()),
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
        if self
            .label
            .iter()
            .chain(&self.time)
            .any(|label| self.require.keys().any(|name| same_name(name, label)))
        {
            return Err("has its label in `require`, or its `time`, and alignment would show a partner who \
                        meets that"
                .into());
        }
        for (name, protection) in &self.embeddings {
            if self
                .require
                .keys()
                .any(|column| column.split('[').next().is_some_and(|list| same_name(list, name)))
            {
                return Err(format!(
                    "has `embeddings.{name}` in `require`, which would read it without its noise"
                ));
            }
            protection.check().map_err(|cause| format!("has a fault in `embeddings.{name}`: {cause}"))?;
        }
        if let Some(conflict) = self.conflict() {
            return Err(conflict.into());
        }
        let feature_keys = [
            ("rate_limit", self.rate_limit.is_some()),
            ("max_scored_rows_a_day", self.max_scored_rows_a_day.is_some()),
            ("max_scores_an_id_a_day", self.max_scores_an_id_a_day.is_some()),
            ("bands_only", self.bands_only),
            ("share_coefficients", self.share_coefficients),
            ("share_reasons", self.share_reasons.is_some()),
            ("quota_file", self.quota_file.is_some()),
            ("list_key_days", self.list_key_days.is_some()),
            ("query_log", self.query_log.is_some()),
        ];
        only_for(Role::Features, "a party with role = \"features\"", &feature_keys)?;
        if !(0.0..=1.0).contains(&self.max_shrink) {
            return Err(
                "needs a `max_shrink` from 0 to 1: the share of its ids by which a table may shrink".into()
            );
        }
        Ok(())
    }

    /// Finds keys that do not go together, or a value that its type cannot rule out.
    fn conflict(&self) -> Option<&'static str> {
        let aggregates = self.duplicates == Duplicates::Aggregate;
        let is_label = |name: &String| self.label.as_ref().is_some_and(|label| same_name(name, label));
        let mut validation =
            self.test_from.iter().map(|from| &from.column).chain(&self.group).chain(&self.baseline);
        let conflicts = [
            (
                self.tls_certificate.is_some() != self.tls_key.is_some(),
                "needs both `tls_certificate` and `tls_key`, or neither",
            ),
            (self.window.is_some() && !aggregates, "sets `window`, which needs duplicates = \"aggregate\""),
            (aggregates && !self.embeddings.is_empty(), "cannot aggregate a table with `embeddings`"),
            (
                self.test_from.is_some() && self.test_column.is_some(),
                "sets both `test_from` and `test_column`; choose one",
            ),
            (validation.any(is_label), "names its label in `test_from`, `group` or `baseline`"),
            (
                [&self.weight, &self.exposure, &self.time].into_iter().flatten().any(is_label),
                "names its label in `weight`, `exposure` or `time`",
            ),
            (
                self.share_reasons == Some(true) && !self.share_names,
                "sets `share_reasons`, which needs `share_names`",
            ),
            (self.fill.values().any(|fill| !fill.is_finite()), "needs finite numbers in `fill`"),
            (
                self.reference.values().any(|levels| levels.0.len() != 1),
                "needs one level for each column in `reference`",
            ),
        ];
        conflicts.into_iter().find(|conflict| conflict.0).map(|conflict| conflict.1)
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
