//! The command line.

use std::path::PathBuf;

use clap::{ArgGroup, Args, Parser, Subcommand};
use clap_complete::Shell;

use crate::{Grid, Mechanism, Run};

/// Train and use one model across organisations, without sharing their tables.
#[derive(Parser)]
#[command(
    bin_name = "verfed",
    version,
    after_help = "Exit status: 0 done, 2 a fault in this party's command, job or data, \
                  3 a fault of a peer or the network, 4 drift above --fail-above."
)]
pub enum Command {
    /// Run the whole pipeline on the built-in breast cancer data
    Demo {
        /// Where the files go
        #[arg(long, value_name = "DIR", default_value = "out/demo")]
        out: PathBuf,
        /// Replace demo files that were changed
        #[arg(long)]
        force: bool,
    },
    /// Cut one table into party files and a job file, for a rehearsal
    Split(SplitArguments),
    /// Write NAME.key and print its fingerprint
    Keygen {
        name: String,
        /// Renew the TLS key in an existing NAME.key, and keep its noise secret
        #[arg(long)]
        rotate: bool,
        /// Start a new privacy ledger for an existing NAME.key, beside it or at PATH. It forgets all that was
        /// spent
        #[arg(long, value_name = "PATH", conflicts_with = "rotate")]
        new_ledger: Option<Option<PathBuf>>,
    },
    /// Print the script that completes verfed's commands in a shell
    Completions { shell: Shell },
    /// Run a node, a feature party that needs no operator, or manage one
    #[command(subcommand)]
    Node(NodeCommand),
    /// Check the job, the data and the connection; show what would be disclosed and sent
    Check {
        #[command(flatten)]
        job: JobArguments,
        /// Do not connect
        #[arg(long)]
        offline: bool,
    },
    /// Find the common rows
    Align {
        #[command(flatten)]
        job: JobArguments,
        /// Find only how many there are
        #[arg(long)]
        count_only: bool,
    },
    /// Bin, weigh and select the columns, without training a model
    Features(JobArguments),
    /// Align, prepare, train, evaluate and save
    Train(JobArguments),
    /// Score rows with a trained model
    Predict(ModelArguments),
    /// Measure a trained model on labelled rows, such as a later month's
    Evaluate {
        #[command(flatten)]
        job: JobArguments,
        /// The --out folder of an earlier `train`. Give a second one to compare the first with
        #[arg(long, value_name = "DIR", required = true)]
        model: Vec<PathBuf>,
    },
    /// Score online, until it gets SIGINT or SIGTERM
    Serve {
        #[command(flatten)]
        job: JobArguments,
        /// The --out folder of an earlier `train`. A feature party may give several, or a folder of them. At the label
        /// party, a symbolic link that is pointed elsewhere changes the model
        #[arg(long, value_name = "DIR", required = true)]
        model: Vec<PathBuf>,
        /// Where the label party answers HTTP
        #[arg(long, value_name = "HOST:PORT")]
        listen: Option<String>,
    },
    /// Measure how far the features and the score have moved since training
    Drift {
        #[command(flatten)]
        saved: ModelArguments,
        /// Exit with status 4 if a stability index is above this
        #[arg(long, value_name = "INDEX", value_parser = threshold)]
        fail_above: Option<f64>,
    },
    /// Measure accuracy against label privacy and the penalty, on rehearsal data
    #[command(mut_group("mode", |group| group.required(false)))]
    Sweep {
        #[command(flatten)]
        job: JobArguments,
        /// The budgets to try, besides no privacy [default: 0.25,0.5,1,2,4]
        #[arg(long, value_name = "E,…", value_delimiter = ',')]
        epsilon: Option<Vec<f64>>,
        /// The penalties to try [default: the job's]
        #[arg(long, value_name = "L2,…", value_delimiter = ',')]
        l2: Vec<f64>,
        /// The mechanisms to compare, of flip and sums [default: the job's]
        #[arg(long, value_name = "NAME,…", value_delimiter = ',')]
        mechanism: Vec<Mechanism>,
        /// The scales of noise to try, for protocol = "noisy-residuals" [default: the job's]
        #[arg(long, value_name = "SCALE,…", value_delimiter = ',')]
        laplace_scale: Vec<f64>,
        /// Draws of the flips and the split at each point
        #[arg(long, value_name = "N", default_value_t = Grid::default().repeats)]
        repeats: usize,
    },
    /// Score what each party could infer from its messages, on rehearsal data
    #[command(mut_group("mode", |group| group.required(false)))]
    Audit {
        #[command(flatten)]
        job: JobArguments,
        /// Rows for which the label party is taken to know its partners' values
        #[arg(long, value_name = "N", default_value_t = Run::KNOWN_ROWS)]
        known_rows: usize,
        /// Budgets at which to try the job's own settings too, for a chart against ε
        #[arg(long, value_name = "E,…", value_delimiter = ',')]
        epsilon: Vec<f64>,
        /// Audit the job's own settings, and not the other protocols
        #[arg(long)]
        job_only: bool,
    },
}

#[derive(Args)]
#[command(group(ArgGroup::new("mode").required(true).args(["party", "simulate"])))]
pub struct JobArguments {
    /// The job file
    pub job: PathBuf,
    /// Run as this party of a real deployment
    #[arg(long = "as", value_name = "NAME")]
    pub party: Option<String>,
    /// Run every party on this machine, with no addresses or keys
    #[arg(long)]
    pub simulate: bool,
    /// With --simulate: fixes the split and the privacy noise [default: 0]
    #[arg(long, value_name = "N", conflicts_with = "party")]
    pub seed: Option<u64>,
    /// Replace a party's data file; with --as, the name may be left out
    #[arg(long, value_name = "[NAME=]FILE")]
    pub data: Vec<String>,
    /// Gets a folder for each party [default: out/COMMAND]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Replace a finished model, or an earlier alignment
    #[arg(long)]
    pub force: bool,
}

#[derive(Args)]
pub struct ModelArguments {
    #[command(flatten)]
    pub job: JobArguments,
    /// The --out folder of an earlier `train`
    #[arg(long, value_name = "DIR")]
    pub model: PathBuf,
}

#[derive(Subcommand)]
pub enum NodeCommand {
    /// Take the partners' runs, until it gets SIGINT or SIGTERM
    Run(NodeArguments),
    /// Check the file, the key and the data sets, and show what each partner may do
    Check(NodeArguments),
    /// List the agreements that wait for approval, and what each would disclose
    Requests(NodeArguments),
    /// Let the runs of an agreement start
    Approve(NodeItem),
    /// Refuse the runs of an agreement, and stop any that is under way
    Deny(NodeItem),
    /// List the partners' models
    Models(NodeArguments),
    /// End all use of a model
    Revoke(NodeItem),
    /// Show who asked what, and what left
    Log(NodeArguments),
}

#[derive(Args)]
pub struct NodeArguments {
    /// The node's file
    #[arg(value_name = "NODE.toml")]
    pub file: PathBuf,
}

#[derive(Args)]
pub struct NodeItem {
    /// The node's file
    #[arg(value_name = "NODE.toml")]
    pub file: PathBuf,
    /// The id that `requests` or `models` shows, or enough of its start
    pub id: String,
}

#[derive(Args)]
pub struct SplitArguments {
    /// CSV, TSV, either gzipped, xlsx, Parquet or a folder of it
    pub table: PathBuf,
    /// The outcome; it goes to the party that lists it, or else to the first
    #[arg(long, value_name = "COLUMN")]
    pub label: String,
    /// A party and its columns, with commas between: names, ranges FIRST..LAST, or * for the rest
    #[arg(long, value_name = "NAME=COLUMNS", required = true, num_args = 1..)]
    #[arg(value_parser = party_and_columns)]
    pub party: Vec<(String, Vec<String>)>,
    /// The kind of model, such as linear, poisson or one-vs-rest [default: logistic]
    #[arg(long, value_name = "KIND")]
    pub kind: Option<String>,
    /// The label's value to predict, unless the labels are 0/1, -1/1 or true/false
    #[arg(long, value_name = "VALUE", allow_hyphen_values = true)]
    pub positive: Option<String>,
    /// The id column [default: the one called id, or else row numbers]
    #[arg(long, value_name = "COLUMN")]
    pub id: Option<String>,
    /// The encoding of a text file that is not UTF-8, such as gbk or windows-1252
    #[arg(long, value_name = "LABEL")]
    pub encoding: Option<String>,
    /// Where the files go
    #[arg(long, value_name = "DIR", default_value = "out/split")]
    pub out: PathBuf,
    /// Replace an earlier split's files that differ from the new ones
    #[arg(long)]
    pub force: bool,
}

fn party_and_columns(text: &str) -> Result<(String, Vec<String>), &'static str> {
    let (name, columns) = text.split_once('=').ok_or("write it as NAME=COLUMN,COLUMN")?;
    Ok((
        name.into(),
        columns.split(',').map(str::trim).filter(|column| !column.is_empty()).map(String::from).collect(),
    ))
}

fn threshold(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|index| *index >= 0.0).ok_or("this is a number from 0 up, such as 0.25")
}
