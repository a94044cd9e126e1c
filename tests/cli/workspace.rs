//! A scratch folder with the breast cancer data cut in two, and ways to run the binary in it.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::path::PathBuf;
use std::process::{Child, ChildStderr, Command, Stdio};

use serde_json::Value;

pub const DATA: &str = include_str!("../../data/breast_cancer.csv");

pub const JOB: &str = r#"
[parties.bank]
role = "label"
[parties.bank.private]
data = "bank.csv"
id = "id"
label = "diagnosis"
positive = "malignant"
test_column = "is_test"
[parties.shop]
role = "features"
[parties.shop.private]
data = "shop.csv"
id = "id"
"#;

pub type Row = HashMap<String, String>;

pub struct Workspace(tempfile::TempDir);

pub struct Running {
    pub child: Child,
    stderr: BufReader<ChildStderr>,
    pub log: String,
}

#[derive(Debug)]
pub struct Finished {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Workspace {
    pub fn empty() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// The shop's rows are reversed, and each party has a row that the other lacks.
    pub fn new(settings: &str) -> Self {
        let workspace = Self::empty();
        workspace.write_party("bank", 1..16);
        workspace.write_party("shop", 16..31);
        workspace.write("job.toml", &format!("{JOB}{settings}"));
        workspace
    }

    /// Gives a party these columns of the data. The bank also gets the label and `is_test`.
    pub fn write_party(&self, name: &str, columns: std::ops::Range<usize>) {
        let cut = |(line, text): (usize, &str)| {
            let cells: Vec<_> = text.split(',').collect();
            let is_test = if line == 0 { "is_test".into() } else { ((line - 1) % 10 >= 7).to_string() };
            let extra = if name == "bank" { vec![cells[31], &is_test] } else { Vec::new() };
            [&cells[..1], &cells[columns.clone()], &extra].concat().join(",") + "\n"
        };
        let mut lines: Vec<_> = DATA.lines().enumerate().map(cut).collect();
        lines.push(lines[1].replacen("p000", &format!("only-{name}"), 1));
        if name != "bank" {
            lines[1..].reverse();
        }
        self.write(&format!("{name}.csv"), &lines.concat());
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// The names in a folder, but for Verfed's manifest and lock.
    pub fn files(&self, folder: &str) -> Vec<String> {
        let entries = self.path(folder).read_dir().unwrap();
        let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
        names.filter(|name| !name.starts_with(".verfed.")).collect()
    }

    pub fn edit(&self, name: &str, old: &str, new: &str) {
        assert!(self.read(name).contains(old), "{name} has no {old}");
        self.write(name, &self.read(name).replacen(old, new, 1));
    }

    pub fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    pub fn rows(&self, name: &str) -> Vec<Row> {
        csv::Reader::from_path(self.path(name)).unwrap().deserialize().map(Result::unwrap).collect()
    }

    /// Reads a query log once it has so many rows. A partner logs an unknown id after the label party has answered.
    pub fn logged(&self, name: &str, rows: usize) -> Vec<Row> {
        eventually(|| self.read(name).matches('\n').count() > rows);
        self.rows(name)
    }

    /// What the label party calls a partner's `party.column`, by that partner's files from `command`.
    pub fn alias(&self, command: &str, column: &str) -> String {
        let party = column.split('.').next().unwrap();
        let features = self.rows(&format!("out/{command}/{party}/features.csv"));
        features.iter().find(|row| row["feature"] == column).unwrap()["known_as"].clone()
    }

    pub fn scores(&self, name: &str) -> BTreeMap<String, f64> {
        scores(&self.read(name))
    }

    pub fn start(&self, arguments: &str) -> Running {
        self.start_with(arguments, &[])
    }

    /// The same, with these variables added to the environment.
    pub fn start_with(&self, arguments: &str, variables: &[(&str, &str)]) -> Running {
        let mut command = self.command(arguments);
        command.envs(variables.iter().copied()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        Running { stderr: BufReader::new(child.stderr.take().unwrap()), child, log: String::new() }
    }

    /// Prepares the binary that the tests were built with, or the one that `VERFED_BINARY` names.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command =
            Command::new(std::env::var("VERFED_BINARY").unwrap_or(env!("CARGO_BIN_EXE_verfed").into()));
        command.args(arguments.split_whitespace()).current_dir(self.0.path());
        command
    }

    pub fn succeed(&self, arguments: &str) -> Finished {
        self.start(arguments).finish().with_status(0)
    }

    pub fn refuse(&self, arguments: &str, cause: &str) -> Finished {
        self.start(arguments).finish().with_status(2).saying(cause)
    }

    /// Holds `scores.csv` to scikit-learn's pooled probabilities.
    pub fn assert_pooled(&self, name: &str) {
        let (ours, pooled) = (self.scores(name), scores(include_str!("../fixtures/pooled.csv")));
        let gaps: Vec<_> = pooled.iter().map(|(id, probability)| (ours[id] - probability).abs()).collect();
        let (mean, worst) =
            (gaps.iter().sum::<f64>() / gaps.len() as f64, gaps.iter().copied().fold(0.0, f64::max));
        assert!(mean < 0.002 && worst < 0.02, "mean {mean}, worst {worst}");
    }
}

impl Running {
    /// Reads its log until a line holds `text`.
    pub fn until(mut self, text: &str) -> Self {
        while !self.log.contains(text) {
            assert!(self.stderr.read_line(&mut self.log).unwrap() > 0, "no `{text}` in:\n{}", self.log);
        }
        self
    }

    #[cfg(unix)]
    pub fn signal(&self, name: &str) {
        let command = format!("kill -{name} {}", self.child.id());
        assert!(Command::new("sh").args(["-c", &command]).status().unwrap().success());
    }

    pub fn finish(mut self) -> Finished {
        let mut stdout = String::new();
        self.stderr.read_to_string(&mut self.log).unwrap();
        self.child.stdout.take().unwrap().read_to_string(&mut stdout).unwrap();
        Finished { status: self.child.wait().unwrap().code(), stdout, stderr: self.log.clone() }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

impl Finished {
    #[track_caller]
    pub fn with_status(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{}", self.stderr);
        self
    }

    #[track_caller]
    pub fn saying(self, text: &str) -> Self {
        assert!(
            self.stderr.contains(text) || self.stdout.contains(text),
            "no `{text}` in:\n{}{}",
            self.stderr,
            self.stdout
        );
        self
    }
}

/// Tells whether something comes true within half a minute.
pub fn eventually(is_so: impl Fn() -> bool) -> bool {
    (0..1500).any(|_| {
        std::thread::sleep(std::time::Duration::from_millis(20));
        is_so()
    })
}

pub fn number(row: &Row, column: &str) -> f64 {
    row[column].parse().unwrap()
}

fn scores(text: &str) -> BTreeMap<String, f64> {
    let parse = |line: &str| {
        let cells: Vec<_> = line.split(',').collect();
        Some((cells[0].into(), cells[1].parse().ok()?))
    };
    text.lines().filter_map(parse).collect()
}
