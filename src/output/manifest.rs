//! The hidden file in an output folder that says which command has the folder, and which files it wrote.
//!
//! A folder without one was written by release 0.1.0, or copied without its hidden files. Its files are
//! then known by how they begin.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use verfed_core::{Error, Result};

use super::temporary::temporary;

/// The command that has a folder, and the files that Verfed wrote there.
#[derive(Default, Deserialize, Serialize)]
pub(super) struct Manifest {
    pub command: Option<String>,
    /// Whether the latest run that wrote here is known to have been no simulation.
    pub deployed: bool,
    /// The SHA-256 digests that each file may have. One with none may hold anything.
    files: BTreeMap<String, Vec<String>>,
}

/// The author of a file in an output folder.
pub(super) enum Origin {
    Verfed,
    /// A file that Verfed wrote, and that has other contents since.
    Edited,
    Foreign,
}

const FILE: &str = ".verfed.json";

/// A file's name, and what the start of it holds.
type Signature = (&'static str, &'static [&'static str]);

/// The files of training. They detect their own damage, and `train` decides whether they may be replaced.
const TRAINING: [Signature; 2] =
    [("model.json", &["\"format\":", "\"run\":", "\"party\":"]), ("checkpoint", &["VERFEDCP"])];
/// The files that record any run.
const RECORDS: [Signature; 2] =
    [("run.json", &["\"format\":", "\"command\":", "\"agreement\":"]), ("report.html", &["<title>Verfed "])];
/// The tables, with their headers. Anybody might write those, so they count only beside one of the files
/// above.
const TABLES: [(&str, &str); 15] = [
    ("aligned.csv", "pseudo_id,"),
    ("audit.csv", "kind,protocol,"),
    ("bins.csv", "party,feature,bin,"),
    ("coefficients.csv", "party,feature,level,"),
    ("correlations.csv", "feature,other,correlation"),
    ("cutoffs.csv", "model,unit,cutoff,"),
    ("drift.csv", "party,feature,stability_index,"),
    ("drift_bins.csv", "party,feature,bin,"),
    ("fallback_coefficients.csv", "party,feature,level,"),
    ("fallback_scorecard.csv", "party,feature,values,"),
    ("features.csv", "party,feature,iv,"),
    ("importance.csv", "party,feature,gain_share,"),
    ("scorecard.csv", "party,feature,values,"),
    ("scores.csv", "id,probability"),
    ("sweep.csv", "epsilon,l2,"),
];

impl Manifest {
    /// Reads or infers a folder's manifest, with only the files that are still there. A folder that has none
    /// of them is no command's.
    pub fn load(folder: &Path) -> Self {
        let saved = fs::read(folder.join(FILE)).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        let mut manifest = saved.unwrap_or_else(|| Self::inferred(folder));
        manifest.files.retain(|name, _| folder.join(name).exists());
        manifest.command.take_if(|_| manifest.files.is_empty());
        for (name, _) in TRAINING.iter().filter(|signature| is_signed(folder, signature)) {
            manifest.reserve(name);
            manifest.command.get_or_insert_with(|| "train".into());
        }
        manifest
    }

    pub fn save(&self, folder: &Path) -> Result<()> {
        let path = folder.join(FILE);
        let write = || -> io::Result<()> {
            let mut file = temporary(folder, "manifest")?;
            file.write_all(&serde_json::to_vec_pretty(self)?)?;
            file.as_file().sync_all()?;
            Ok(file.persist(&path).map(drop)?)
        };
        write().map_err(|cause| Error::unwritable(&path, cause))
    }

    /// Returns who wrote the file of this name, if there is one. Verfed writes no links.
    pub fn origin(&self, folder: &Path, name: &str) -> Option<Origin> {
        let path = folder.join(name);
        let is_file = path.symlink_metadata().ok()?.is_file();
        Some(match self.files.get(name).filter(|_| is_file) {
            None => Origin::Foreign,
            Some(digests) if digests.is_empty() => Origin::Verfed,
            Some(digests) if digest(&path).is_ok_and(|found| digests.contains(&found)) => Origin::Verfed,
            Some(_) => Origin::Edited,
        })
    }

    /// Marks a file as Verfed's, whatever it holds.
    pub fn reserve(&mut self, name: &str) {
        self.files.insert(name.into(), Vec::new());
    }

    /// Notes that the file of this name may have the contents of `new`.
    pub fn add(&mut self, name: &str, new: &Path) -> io::Result<()> {
        if TRAINING.iter().any(|signature| signature.0 == name) {
            self.reserve(name);
        } else if !self.files.get(name).is_some_and(Vec::is_empty) {
            self.files.entry(name.into()).or_default().push(digest(new)?);
        }
        Ok(())
    }

    /// Forgets all of a file's digests but the last.
    pub fn keep_latest(&mut self, name: &str) {
        if let Some(digests) = self.files.get_mut(name) {
            digests.drain(..digests.len().saturating_sub(1));
        }
    }

    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.files.keys()
    }

    pub fn forget(&mut self, name: &str) {
        self.files.remove(name);
    }

    /// Infers a manifest from how the folder's files begin.
    fn inferred(folder: &Path) -> Self {
        let signed = TRAINING.iter().chain(&RECORDS).filter(|signature| is_signed(folder, signature));
        let mut names: Vec<_> = signed.map(|signature| signature.0).collect();
        if names.is_empty() {
            return Self::of_split(folder).unwrap_or_default();
        }
        let tables = TABLES.iter().filter(|(name, header)| head(&folder.join(name)).starts_with(header));
        names.extend(tables.map(|table| table.0));
        let files = fs::read_dir(folder)
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(|entry| entry.file_name().into_string().ok());
        let charts: Vec<_> = files
            .filter(|name| name.ends_with(".svg") && head(&folder.join(name)).contains("data-verfed-chart"))
            .collect();
        names.extend(charts.iter().map(String::as_str));
        let command = || {
            let record: serde_json::Value =
                serde_json::from_slice(&fs::read(folder.join("run.json")).ok()?).ok()?;
            record["command"].as_str()?.split(' ').next().map(String::from)
        };
        let mut manifest =
            Self { command: names.contains(&"run.json").then(command).flatten(), ..Self::default() };
        for name in names {
            manifest.add(name, &folder.join(name)).ok();
        }
        manifest
    }

    /// Infers the manifest of a folder that `split` wrote. Its job says so, and it has a file for each party.
    fn of_split(folder: &Path) -> Option<Self> {
        let job = fs::read_to_string(folder.join("job.toml"))
            .ok()
            .filter(|job| job.starts_with("# A rehearsal"))?;
        let job: toml::Table = job.parse().ok()?;
        let tables = job.get("parties")?.as_table()?.keys().map(|party| format!("{party}.csv"));
        let files = tables.chain(["job.toml".into()]).map(|name| (name, Vec::new())).collect();
        Some(Self { command: Some("split".into()), deployed: false, files })
    }
}

fn is_signed(folder: &Path, (name, marks): &Signature) -> bool {
    let head = head(&folder.join(name));
    marks.iter().all(|mark| head.contains(mark))
}

/// Reads the start of a file, or nothing. A pipe is not opened, since that would wait for its writer.
fn head(path: &Path) -> String {
    let mut bytes = Vec::new();
    if path.is_file() {
        File::open(path).and_then(|file| file.take(1024).read_to_end(&mut bytes)).ok();
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

fn digest(path: &Path) -> io::Result<String> {
    let (mut file, mut hash) = (BufReader::with_capacity(1 << 16, File::open(path)?), Sha256::new());
    while let block @ [_, ..] = file.fill_buf()? {
        hash.update(block);
        let length = block.len();
        file.consume(length);
    }
    Ok(hex::encode(hash.finalize()))
}
