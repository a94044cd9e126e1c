//! The `verfed` command.

mod arguments;
mod terminal;

use std::ffi::OsString;
use std::io::{Write, stdout};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use clap::error::ErrorKind;
use clap::{CommandFactory, Parser};
use clap_complete::Shell;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use self::arguments::{Command, JobArguments, NodeCommand, SplitArguments};
use self::terminal::{Terminal, log};
use crate::node::{self, operator};
use crate::store::node::RequestState;
use crate::{Error, Fault, Grid, Job, Outcome, Run, Split, demo_job};

/// The guide to the summary that `demo` prints.
const DEMO_GUIDE: &str = "\
1. `held out` sets the joint model beside the hospital's own. Training was sealed: no residual was sent.
2. `audit` sets each inference beside what the observer's final model gives anyway, and `excess` is the
   difference. The lab's own columns predict the diagnosis well, and sealed training adds little to that.
   With so few rows, the gradients do say much about the columns, so a deployment would be refused.
3. Under `open` the lab reads every diagnosis off the signs of the residuals. The last run is the
   defence: with ε = 1, they are the signs of flipped labels.
4. `sweep` shows what each ε costs in accuracy.";

/// Runs a command line, whose first word is the program, and returns the exit status.
pub fn command(words: impl IntoIterator<Item = OsString>) -> u8 {
    let terminal = Terminal::default();
    let mut status = 0;
    let result = execute(Command::parse_from(words), &terminal, &mut status);
    terminal.clear();
    match result {
        Ok(summary) => {
            writeln!(stdout(), "{summary}").ok();
            status
        }
        Err(error) => {
            log(&format!("error: {error}"));
            if error.fault() == Fault::Own { 2 } else { 3 }
        }
    }
}

/// Runs a command, and returns what goes to standard output.
fn execute(command: Command, terminal: &Terminal, status: &mut u8) -> Result<String, Error> {
    match command {
        Command::Demo { out, force } => demo(&out, force, terminal),
        Command::Split(arguments) => split(arguments, terminal),
        Command::Keygen { name, new_ledger: Some(path), .. } => restart_ledger(&name, path.as_deref()),
        Command::Keygen { name, rotate, .. } => keygen(&name, rotate),
        Command::Completions { shell } => Ok(completions(shell)),
        Command::Node(command) => run_node(command, terminal),
        Command::Check { job, offline: true } => run_job(job, terminal, |run| run.check_offline()),
        Command::Check { job, offline: false } => run_job(job, terminal, |run| run.check()),
        Command::Align { job, count_only: false } => run_job(job, terminal, |run| run.align()),
        Command::Align { job, count_only: true } => run_job(job, terminal, |run| run.count()),
        Command::Train(job) => run_job(job, terminal, |run| run.train()),
        Command::Features(job) => run_job(job, terminal, |run| run.features()),
        Command::Predict(saved) => run_job(saved.job, terminal, |run| run.predict(saved.model)),
        Command::Evaluate { job, model } => run_job(job, terminal, |run| match &model[..] {
            [model] => run.evaluate(model),
            [model, other] => run.compare(model, other),
            _ => Err(Error::own("`evaluate` takes one --model, or two to compare")),
        }),
        Command::Serve { job, model, listen } => run_job(job, terminal, |run| {
            run.stop_when(signalled())
                .serve_models(&Vec::from_iter(model.iter().map(AsRef::as_ref)), listen.as_deref())
        }),
        Command::Drift { saved, fail_above } => run_job(saved.job, terminal, |run| {
            let outcomes = run.drift(saved.model)?;
            if fail_above.is_some() && outcomes.iter().any(|outcome| outcome.stability_index > fail_above) {
                *status = 4;
            }
            Ok(outcomes)
        }),
        Command::Sweep { job, epsilon, l2, mechanism, laplace_scale, repeats } => {
            let mut grid = Grid::default();
            (grid.epsilon, grid.l2, grid.repeats) = (epsilon.unwrap_or(grid.epsilon), l2, repeats);
            (grid.mechanism, grid.laplace_scale) = (mechanism, laplace_scale);
            run_job(job, terminal, |run| run.sweep(&grid))
        }
        Command::Audit { job, known_rows, epsilon, job_only: true } => {
            run_job(job, terminal, |run| run.audit_epsilon(&epsilon).audit_job(known_rows))
        }
        Command::Audit { job, known_rows, epsilon, job_only: false } => {
            run_job(job, terminal, |run| run.audit_epsilon(&epsilon).audit(known_rows))
        }
    }
}

fn run_job(
    arguments: JobArguments,
    terminal: &Terminal,
    command: impl FnOnce(Run) -> Result<Vec<Outcome>, Error>,
) -> Result<String, Error> {
    let job = Job::load(&arguments.job)?;
    let mut run = match &arguments.party {
        Some(name) => Run::as_party(&job, name),
        None => Run::simulate(&job, arguments.seed.unwrap_or(0)),
    };
    for data in &arguments.data {
        // A path such as `month=12/loans.csv` names no party.
        let named = data.split_once('=').filter(|_| !Path::new(data).exists());
        let Some((party, file)) = named.or(arguments.party.as_deref().map(|party| (party, data.as_str())))
        else {
            Command::command()
                .error(ErrorKind::ValueValidation, "with --simulate, write --data NAME=FILE")
                .exit()
        };
        run = run.data(party, file);
    }
    if let Some(out) = arguments.out {
        run = run.out(out);
    }
    Ok(summaries(&command(run.force(arguments.force).observe(terminal.observer()))?))
}

fn run_node(command: NodeCommand, terminal: &Terminal) -> Result<String, Error> {
    match command {
        NodeCommand::Run(node) => node::run(&node.file, signalled()).map(|()| "The node has stopped.".into()),
        NodeCommand::Check(node) => operator::check(&node.file, Arc::new(terminal.observer())),
        NodeCommand::Requests(node) => operator::requests(&node.file),
        NodeCommand::Approve(item) => operator::decide(&item.file, &item.id, RequestState::Approved),
        NodeCommand::Deny(item) => operator::decide(&item.file, &item.id, RequestState::Denied),
        NodeCommand::Models(node) => operator::models(&node.file),
        NodeCommand::Revoke(item) => operator::revoke(&item.file, &item.id),
        NodeCommand::Log(node) => operator::log(&node.file),
    }
}

fn demo(out: &Path, force: bool, terminal: &Terminal) -> Result<String, Error> {
    log("A hospital has 569 diagnoses and 15 measurements; a lab has 15 more of the same biopsies.");
    let path = demo_job(out, force)?;
    let outcomes =
        Run::simulate(&Job::load(&path)?, 0).out(out).force(true).observe(terminal.observer()).demo()?;
    let (job, report, out) = (path.display(), outcomes[0].folder.join("report.html"), out.display());
    Ok(format!(
        "{}\n\n{DEMO_GUIDE}\n\nOpen {}, or try:\n  verfed predict {job} --simulate --model {out}\n  \
         verfed train {job} --simulate",
        outcomes[0],
        report.display()
    ))
}

fn split(arguments: SplitArguments, terminal: &Terminal) -> Result<String, Error> {
    let mut split = Split::new(&arguments.label).force(arguments.force).observe(terminal.observer());
    for (name, columns) in arguments.party {
        split = split.party(&name, columns);
    }
    if let Some(kind) = &arguments.kind {
        split = split.kind(kind);
    }
    if let Some(value) = &arguments.positive {
        split = split.positive(value);
    }
    if let Some(column) = &arguments.id {
        split = split.id(column);
    }
    if let Some(label) = &arguments.encoding {
        split = split.encoding(label);
    }
    let job = split.write(arguments.table, &arguments.out)?;
    let mut next = format!("verfed train {} --simulate", job.display());
    // Another job's model may be in the default folder.
    if Path::new("out/train").exists() {
        next += &format!(" --out {}", arguments.out.join("train").display());
    }
    Ok(format!("Wrote the party files and {}. Next:\n  {next}", job.display()))
}

fn keygen(name: &str, rotate: bool) -> Result<String, Error> {
    let path = format!("{name}.key");
    let fingerprint = if rotate { crate::rotate_key(&path) } else { crate::keygen(&path) }?;
    log(&format!("Wrote {path}. Keep it private, and put this fingerprint in every copy of the job:"));
    Ok(fingerprint)
}

/// Starts a key's new ledger. `name` may also be the whole name of a key file that does not end in `.key`.
fn restart_ledger(name: &str, ledger: Option<&Path>) -> Result<String, Error> {
    let usual = format!("{name}.key");
    let path = if !Path::new(&usual).exists() && Path::new(name).exists() { name } else { &usual };
    let kept =
        crate::restart_ledger(path, ledger)?.map(|old| format!(" The old one is now {}.", old.display()));
    Ok(format!("{path} has a new ledger, under which labels are flipped afresh.{}", kept.unwrap_or_default()))
}

fn completions(shell: Shell) -> String {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "verfed", &mut script);
    String::from_utf8_lossy(&script).into()
}

/// Returns a flag that the first signal sets. A second one ends the process.
fn signalled() -> Arc<AtomicBool> {
    let flag = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        flag::register_conditional_default(signal, flag.clone())
            .and_then(|_| flag::register(signal, flag.clone()))
            .expect("these signals can be caught");
    }
    flag
}

fn summaries(outcomes: &[Outcome]) -> String {
    outcomes.iter().map(Outcome::to_string).collect::<Vec<_>>().join("\n\n")
}
