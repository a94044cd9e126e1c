//! The steps from a proposal to a run that may start: the rules, approval, a free slot and the daily limit.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use verfed_core::{Error, Result};
use verfed_net::{Caller, Verdict};

use super::approval::{self, Approval};
use super::judge::{Allowed, Rules};
use super::refusal::refusal;
use super::slots::{Running, Slot};
use super::state::Node;
use crate::clock;
use crate::job::{Command, Proposal};
use crate::store::node::{Attempt, Entry};

const POLL: Duration = Duration::from_millis(50);
/// How often a waiting partner hears from the node.
const HEARTBEAT: Duration = Duration::from_millis(500);

/// A run that may start now.
pub struct Admitted<'a> {
    pub run: Allowed,
    pub running: Running,
    pub attempt: Attempt,
    _slot: Slot<'a>,
}

/// Applies the rules, waits for approval and for a free slot, and counts the run. It fills in the log's
/// `entry` as it goes.
pub fn admit<'a>(
    node: &'a Node,
    rules: &Rules,
    caller: &mut Caller,
    proposal: &[u8],
    entry: &mut Entry,
) -> Result<Admitted<'a>> {
    let proposal = Proposal::parse(proposal)?;
    (entry.run, entry.command) =
        (Some(hex::encode(&proposal.token[..4])), Some(proposal.command()?.to_string()));
    let run = rules.judge(&proposal)?;
    (entry.dataset, entry.request, entry.models) =
        (Some(run.dataset.clone()), Some(run.request.clone()), run.models.clone());

    let running = running(rules, &run);
    let slot = wait(node, caller, || match approval::of(&node.store, rules, &run)? {
        Approval::Given => Ok(node.slots.take(&running).map_err(String::from)),
        approval => {
            if approval == Approval::Requested {
                node.log.record_limited("waiting", entry.clone());
            }
            Ok(Err(format!("its operator to approve the request {}", &run.request[..12])))
        }
    })?;
    // A model may have been revoked meanwhile.
    let run = rules.judge(&proposal)?;
    let attempt = Attempt::start(&running.folder, run.token, || count_run(rules))?;
    node.log.record(
        "accepted",
        Entry { settings: run.settings(), disclosures: run.statements.clone(), ..entry.clone() },
    )?;
    Ok(Admitted { run, running, attempt, _slot: slot })
}

/// Makes the node's record of a run. The folder of a `train` is named after its agreement, so that a later
/// run finds the checkpoint. Any other folder is named after the run's token.
fn running(rules: &Rules, run: &Allowed) -> Running {
    let is_service = run.command == Command::Serve;
    let key = if run.command == Command::Train { run.request.clone() } else { hex::encode(run.token) };
    Running {
        partner: rules.name.into(),
        token: run.token,
        request: run.request.clone(),
        dataset: run.dataset.clone(),
        models: run.models.clone(),
        folder: rules.store.run_folder(&format!(
            "{}-{}-{}",
            run.command.subcommand(),
            &run.request[..8],
            &key[8..]
        )),
        is_service,
        started: Instant::now(),
        stop: Arc::default(),
        status: Arc::default(),
    }
}

/// Tries `ready` until it gives a value, and meanwhile tells the partner what the run waits for.
fn wait<T>(
    node: &Node,
    caller: &mut Caller,
    mut ready: impl FnMut() -> Result<Result<T, String>>,
) -> Result<T> {
    let mut told = Instant::now();
    while !node.is_stopping() {
        match ready()? {
            Ok(value) => return Ok(value),
            Err(what) if told.elapsed() >= HEARTBEAT => {
                caller
                    .answer(&Verdict::Waiting(what))
                    .map_err(|_| Error::interruption("the partner has gone"))?;
                told = Instant::now();
            }
            Err(_) => thread::sleep(POLL),
        }
    }
    Err(Error::interruption("the node is stopping"))
}

fn count_run(Rules { store, partner, .. }: &Rules) -> Result<()> {
    let is_within = store.runs_quota()?.update(|usage| {
        usage.move_to(clock::now());
        let is_within = usage.runs_that_day < partner.max_runs_a_day;
        usage.runs_that_day += usize::from(is_within);
        is_within
    })?;
    let why = format!(
        "you have had today's {} runs; the count starts again at midnight in UTC",
        partner.max_runs_a_day
    );
    if is_within { Ok(()) } else { Err(refusal("max_runs_a_day", why)) }
}
