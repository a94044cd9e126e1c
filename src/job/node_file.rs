//! A node's file: its data sets, its partners, and its rules for each.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::{Error as _, IgnoredAny, IntoDeserializer};
use verfed_core::format::{quoted, suggestion};
use verfed_core::{Error, Result, Role, check_name, ranges, refuse};
use verfed_net::Fingerprint;

use super::file::JobFile;
use super::private_table::PrivateTable;
use super::{Command, Private, Risk, values};

/// The names that `accept` takes: those of a private table, and those of the disclosures beyond a sealed
/// job's.
const ACCEPTABLE: [&str; 12] = [
    "columns-from-sums",
    "columns-from-scores",
    "secureboost",
    "encrypted-residuals",
    "noisy-residuals",
    "sgd",
    "crosses",
    "score-train",
    "min-level",
    "partner-worth",
    "standard-errors",
    "normalise",
];

/// A node's file that has been read and checked. Its paths are ready to open.
pub struct NodeFile {
    file: JobFile,
    pub settings: NodeSettings,
}

/// The keys of a node's file.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NodeSettings {
    pub name: String,
    pub key: PathBuf,
    #[serde(default, deserialize_with = "values::address")]
    pub listen: Option<String>,
    #[serde(default = "default_store")]
    pub store: PathBuf,
    /// The local address of `/healthz` and `/metrics`.
    pub monitor: Option<SocketAddr>,
    /// The most runs at once, and the most services.
    #[serde(default = "default::<4>", deserialize_with = "ranges::count")]
    pub max_jobs: usize,
    #[serde(default = "default_hours", deserialize_with = "ranges::positive")]
    pub max_hours: f64,
    /// The most ids that a partner may bring to an alignment.
    #[serde(default = "default::<100_000_000>")]
    pub max_ids: usize,
    pub datasets: BTreeMap<String, IgnoredAny>,
    pub partners: BTreeMap<String, Partner>,
}

/// One partner, and the rules for its proposals.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Partner {
    pub fingerprint: Fingerprint,
    #[serde(default, deserialize_with = "values::address")]
    pub address: Option<String>,
    #[serde(deserialize_with = "values::names")]
    pub datasets: Vec<String>,
    pub allow: Option<Vec<Command>>,
    #[serde(default, deserialize_with = "acceptable")]
    pub accept: Vec<String>,
    /// The other parties that its jobs may have. An unlisted one could be the partner itself, under a second
    /// key.
    #[serde(default)]
    pub other_parties: Vec<Fingerprint>,
    #[serde(default)]
    pub approve: Approve,
    #[serde(default = "default::<200>")]
    pub min_overlap: usize,
    #[serde(default = "default::<100>")]
    pub max_runs_a_day: usize,
    pub max_scored_rows_a_day: Option<usize>,
}

/// Who agrees to a new agreement: the rules alone, or the operator too.
#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Approve {
    #[default]
    Auto,
    Manual,
}

impl NodeFile {
    pub fn load(path: &Path) -> Result<Self> {
        Self::new(JobFile::read(path)?)
    }

    #[cfg(any(test, fuzzing))]
    pub fn parse(text: &str) -> Result<Self> {
        Self::new(JobFile::new(Path::new("node.toml"), text.into()))
    }

    /// Reads the settings of one data set.
    pub fn dataset(&self, name: &str) -> Result<Private> {
        let fault = |cause: &str| {
            Error::own(format!("the data set {name} {cause}")).within(self.file.path().display())
        };
        let table: PrivateTable =
            self.file.parse_at(&["datasets", name])?.ok_or_else(|| fault("is not there"))?;
        match table.resolve(Role::Features, self.file.folder()).map_err(|cause| fault(&cause))? {
            private if private.table.data.is_none() => Err(fault("needs `data`")),
            private if private.key.is_some() || private.listen.is_some() => {
                Err(fault("sets `key` or `listen`, which are the whole node's"))
            }
            private => Ok(private),
        }
    }

    /// Finds the partner that has this key.
    pub fn partner(&self, fingerprint: Fingerprint) -> Option<(&String, &Partner)> {
        self.settings.partners.iter().find(|(_, partner)| partner.fingerprint == fingerprint)
    }

    fn new(file: JobFile) -> Result<Self> {
        let mut settings: NodeSettings = file.parse()?;
        (settings.key, settings.store) =
            (file.folder().join(&settings.key), file.folder().join(&settings.store));
        let node = Self { file, settings };
        for name in node.settings.datasets.keys() {
            node.dataset(name)?;
        }
        node.check().map_err(|error| error.within(node.file.path().display())).map(|()| node)
    }

    fn check(&self) -> Result<()> {
        let NodeSettings { name, listen, monitor, datasets, partners, .. } = &self.settings;
        // Each of them names a folder or a file in the store.
        for name in datasets.keys().chain(partners.keys()).chain([name]) {
            check_name(name, "a party or a data set")?;
        }
        if monitor.is_some_and(|address| !address.ip().is_loopback()) {
            refuse!("`monitor` has no token or TLS, so it must be on loopback, such as \"127.0.0.1:9400\"");
        }
        for (name, partner) in partners {
            let is_twin = |(other, its): (&String, &Partner)| {
                other != name
                    && (its.fingerprint == partner.fingerprint || other.to_lowercase() == name.to_lowercase())
            };
            if partners.iter().any(is_twin) {
                refuse!("{name} and another partner have the same fingerprint or name");
            } else if let Some(unknown) =
                partner.datasets.iter().find(|dataset| !datasets.contains_key(*dataset))
            {
                refuse!(
                    "{name} lists {}, which is no data set; {}",
                    quoted(unknown),
                    suggestion(unknown, &Vec::from_iter(datasets.keys()))
                );
            } else if listen.is_none() && partner.address.is_none() {
                refuse!("the node needs `listen`, or {name} an `address` for it to dial");
            }
        }
        Ok(())
    }
}

impl Partner {
    /// Lists the risks among the names that it accepts.
    pub fn risks(&self) -> impl Iterator<Item = Risk> {
        let risk = |name: &String| {
            Risk::deserialize(name.as_str().into_deserializer()).map_err(|_: toml::de::Error| ()).ok()
        };
        self.accept.iter().filter_map(risk)
    }
}

fn acceptable<'de, D: serde::Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    let names = values::names(input)?;
    match names.iter().find(|name| !ACCEPTABLE.contains(&name.as_str())) {
        Some(unknown) => Err(D::Error::unknown_variant(unknown, &ACCEPTABLE)),
        None => Ok(names),
    }
}

fn default<const VALUE: usize>() -> usize {
    VALUE
}

fn default_store() -> PathBuf {
    "store".into()
}

fn default_hours() -> f64 {
    12.0
}
