//! `verfed split`: one table cut by columns.

use std::collections::HashSet;
use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use verfed_core::format::{quoted, quoted_list};
use verfed_core::spreadsheet::escape_formula;
use verfed_core::{Error, Event, Observer, Progress, Result, Role, Roster, refuse};
use verfed_data::model::ModelKind;
use verfed_data::table::{LabelValues, Layout, ParseOptions, Table};
use verfed_readers::{Charset, Dialect, FormatOptions, Source};

use crate::output::{Folder, write_csv};

const JOB_FILE: &str = "job.toml";
const DEFAULT_ID: &str = "id";
/// The pattern for every column that no party names.
const REST: &str = "*";

/// A builder that cuts one table into a file for each party, and writes a job that runs on them.
#[must_use]
pub struct Split {
    label: String,
    kind: Option<String>,
    positive: Option<String>,
    id: Option<String>,
    encoding: Option<String>,
    parties: Vec<(String, Vec<String>)>,
    force: bool,
    observer: Option<Observer>,
}

impl Split {
    /// Starts a split whose label is in this column. The label goes to the party that lists it, or else to
    /// the first.
    pub fn new(label: &str) -> Self {
        Self {
            label: label.into(),
            kind: None,
            positive: None,
            id: None,
            encoding: None,
            parties: Vec::new(),
            force: false,
            observer: None,
        }
    }

    /// Adds a party. Each of `columns` is a name, a range `FIRST..LAST`, or `*` for all the rest.
    pub fn party(mut self, name: &str, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.parties.push((name.into(), columns.into_iter().map(Into::into).collect()));
        self
    }

    /// Sets the job's `model.kind`, which says what the label is.
    pub fn kind(self, kind: &str) -> Self {
        Self { kind: Some(kind.into()), ..self }
    }

    /// Sets the label's value to predict.
    pub fn positive(self, value: &str) -> Self {
        Self { positive: Some(value.into()), ..self }
    }

    /// Names the id column. The default is the one called `id`, or else new ids that count from 0.
    pub fn id(self, column: &str) -> Self {
        Self { id: Some(column.into()), ..self }
    }

    /// Sets the table's encoding, if it is text and not UTF-8. The parties' files are always UTF-8.
    pub fn encoding(self, label: &str) -> Self {
        Self { encoding: Some(label.into()), ..self }
    }

    /// Sets whether an earlier split's files that differ from the new ones may be replaced.
    pub fn force(self, force: bool) -> Self {
        Self { force, ..self }
    }

    /// Calls `observer` with each note and warning about the table.
    pub fn observe(self, observer: impl Fn(&str, Event<'_>) + Send + Sync + 'static) -> Self {
        Self { observer: Some(Arc::new(observer)), ..self }
    }

    /// Writes `NAME.csv` for each party and `job.toml` into `folder`, and returns the job's path.
    pub fn write(&self, table: impl AsRef<Path>, folder: impl AsRef<Path>) -> Result<PathBuf> {
        let out = Folder::lock(folder.as_ref().into(), [table.as_ref()])?;
        self.write_source(&Source::File(table.as_ref().into()), out)
    }

    /// Does the same for a table in memory.
    pub fn write_batches(
        &self,
        schema: SchemaRef,
        batches: Vec<RecordBatch>,
        folder: impl AsRef<Path>,
    ) -> Result<PathBuf> {
        self.write_source(
            &Source::Batches { name: "the table".into(), schema, batches },
            Folder::lock(folder.as_ref().into(), [])?,
        )
    }

    fn write_source(&self, source: &Source, out: Folder) -> Result<PathBuf> {
        let mut progress = Progress::new("split", self.observer.clone());
        let encoding = self.encoding.clone().map(Charset::try_from).transpose().map_err(Error::own)?;
        let id = [self.id.clone().unwrap_or(DEFAULT_ID.into())];
        let layout = Layout { id: &id, ..Layout::around(&self.label) };
        let options = FormatOptions { dialect: Dialect { encoding, delimiter: None }, sheet: None };
        let table = source.read(&layout, options, &mut progress)?;
        self.write_table(&table, out, &mut progress)
    }

    /// Writes the files for a table that has been read.
    pub(super) fn write_table(
        &self,
        table: &Table,
        mut out: Folder,
        progress: &mut Progress,
    ) -> Result<PathBuf> {
        let label = table.find(&self.label, "--label")?;
        let id =
            self.id.as_ref().map(|name| table.find(name, "--id")).transpose()?.or(table.position(DEFAULT_ID));
        let shares = self.shares(table, label, id)?;
        let role = |columns: &[usize]| if columns.contains(&label) { Role::Label } else { Role::Features };
        Roster::new(
            self.parties.iter().zip(&shares).map(|((name, _), columns)| (name.clone(), role(columns))),
        )?;
        let is_a_label = |text: &str| (0..table.rows()).any(|row| table.cell(row, label).text() == text);
        let positive = self.positive.as_deref();
        let kind = self.kind.as_ref().map(|kind| toml::Value::from(&**kind).try_into()).transpose();
        let kind =
            kind.map_err(|cause: toml::de::Error| Error::own(format!("--kind: {}", cause.message())))?;
        match table.labels(label, LabelValues { positive, negative: &[] }, ParseOptions::default()) {
            _ if !matches!(
                kind,
                None | Some(ModelKind::Logistic | ModelKind::Survival | ModelKind::Boost)
            ) => {}
            Err(unclear) if positive.is_none() => {
                progress.warn(format!("{unclear}, in the job or with --positive"))
            }
            Err(unclear) if positive.is_some_and(is_a_label) => {
                progress.warn(format!("{unclear}; do that in the job"))
            }
            labels => drop(labels?),
        }
        let unused = (0..table.names().len())
            .filter(|column| Some(*column) != id && !shares.iter().any(|s| s.contains(column)));
        let unused = quoted_list(unused.map(|column| &table.names()[column]));
        if !unused.is_empty() {
            progress.warn(format!("no party gets {unused}"));
        }
        if let Some(column) =
            (0..table.names().len()).find(|&column| id.is_none() && is_like_ids(table, column))
        {
            let name = quoted(&table.names()[column]);
            progress.warn(format!(
                "{name} has another whole number in each row; if it is the id, name it with --id"
            ));
        }

        let id_name = id.map_or(DEFAULT_ID, |column| &table.names()[column]);
        let mut files = vec![(
            JOB_FILE.to_owned(),
            self.job(&shares, id_name, &table.names()[label], label).into_bytes(),
        )];
        for ((name, _), columns) in self.parties.iter().zip(&shares) {
            files.push((format!("{name}.csv"), party_file(table, id, id_name, columns)));
        }
        let folder = out.path().to_owned();
        out.claim("split", &files.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>())?;
        for (name, contents) in &files {
            if !self.force && fs::read(folder.join(name)).is_ok_and(|existing| existing != *contents) {
                refuse!(
                    "{} exists and differs; use --force to replace it, or another --out",
                    folder.join(name).display()
                );
            }
            out.stage(name, |file| file.write_all(contents))?;
        }
        // These files are there to be edited, and `force` is the permission to undo that.
        for (name, _) in &files {
            out.reserve(name)?;
        }
        out.commit().map(|()| folder.join(JOB_FILE))
    }

    /// Returns each party's columns, with the label and without the id.
    fn shares(&self, table: &Table, label: usize, id: Option<usize>) -> Result<Vec<Vec<usize>>> {
        if self.parties.len() < 2 {
            refuse!("name at least two parties, each as --party NAME=COLUMNS");
        }
        let mut owners = vec![None; table.names().len()];
        let mut takes_the_rest = None;
        for (party, (_, patterns)) in self.parties.iter().enumerate() {
            for pattern in patterns {
                if pattern == REST && takes_the_rest.replace(party).is_some() {
                    refuse!("only one party can take `{REST}`, the remaining columns");
                }
                for column in select(table, pattern)?.filter(|&column| Some(column) != id) {
                    if owners[column].replace(party).is_some_and(|other| other != party) {
                        refuse!("two parties are given the column {}", quoted(&table.names()[column]));
                    }
                }
            }
        }
        owners[label].get_or_insert(0);
        let owned = |party| {
            (0..owners.len())
                .filter(|&c| Some(c) != id && owners[c].or(takes_the_rest) == Some(party))
                .collect()
        };
        Ok((0..self.parties.len()).map(owned).collect())
    }

    fn job(&self, shares: &[Vec<usize>], id: &str, label_name: &str, label: usize) -> String {
        let text = |value: &str| toml::Value::from(value).to_string();
        // Names and values are given as the parties' files have them.
        let cell = |value: &str| text(&escape_formula(value.into()));
        let mut job = String::from("# A rehearsal: run it with `verfed train job.toml --simulate`.\n");
        if let Some(kind) = &self.kind {
            writeln!(job, "\n[model]\nkind = {}", text(kind)).ok();
        }
        for ((name, _), columns) in self.parties.iter().zip(shares) {
            let key = if name.is_ascii() { name.clone() } else { text(name) };
            let role = if columns.contains(&label) { "label" } else { "features" };
            let (data, id) = (text(&format!("{name}.csv")), cell(id));
            write!(
                job,
                "\n[parties.{key}]\nrole = \"{role}\"\n\n[parties.{key}.private]\ndata = {data}\nid = {id}\n"
            )
            .ok();
            if columns.contains(&label) {
                writeln!(job, "label = {}", cell(label_name)).ok();
                if let Some(positive) = &self.positive {
                    writeln!(job, "positive = {}", cell(positive)).ok();
                }
            }
        }
        job
    }
}

fn select(table: &Table, pattern: &str) -> Result<std::ops::Range<usize>> {
    let find = |name| table.find(name, "--party");
    match pattern.split_once("..") {
        _ if pattern == REST => Ok(0..0),
        Some((first, last)) if table.position(pattern).is_none() => match (find(first)?, find(last)?) {
            (first, last) if first <= last => Ok(first..last + 1),
            _ => Err(Error::own(format!("the range {} runs backwards", quoted(pattern)))),
        },
        _ => find(pattern).map(|column| column..column + 1),
    }
}

fn is_like_ids(table: &Table, column: usize) -> bool {
    let mut seen = HashSet::new();
    (0..table.rows()).all(|row| table.cell(row, column).text().parse().is_ok_and(|id: u128| seen.insert(id)))
}

fn party_file(table: &Table, id: Option<usize>, id_name: &str, columns: &[usize]) -> Vec<u8> {
    let mut bytes = Vec::new();
    let written = write_csv(&mut bytes, |out| {
        out.write_field(id_name)?;
        out.write_record(columns.iter().map(|&column| &table.names()[column]))?;
        for row in 0..table.rows() {
            out.write_field(
                id.map_or_else(|| row.to_string(), |column| table.cell(row, column).to_string()),
            )?;
            out.write_record(columns.iter().map(|&column| table.cell(row, column).to_string()))?;
        }
        Ok(())
    });
    written.expect("memory takes every write");
    bytes
}
