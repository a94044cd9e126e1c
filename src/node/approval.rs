//! Approval by hand: a new agreement becomes a request, and its runs wait for the operator.

use verfed_core::Result;

use super::disclosures::of_command;
use super::judge::{Allowed, Rules};
use super::refusal::{denied, refusal};
use crate::clock::timestamp;
use crate::job::{Approve, Command};
use crate::policy::limits;
use crate::store::node::{Request, RequestState, Store};

/// The most requests of one partner that may wait.
const MAX_WAITING: usize = 100;
const COMMANDS: [Command; 7] = [
    Command::Align,
    Command::Features,
    Command::Train,
    Command::Predict,
    Command::Evaluate,
    Command::Drift,
    Command::Serve,
];

/// Whether the operator has approved a run's agreement.
#[derive(PartialEq, Eq)]
pub enum Approval {
    Given,
    /// Not yet, and this run has just made the request.
    Requested,
    /// Not yet, and the request was made earlier.
    Awaited,
}

/// Finds whether the run may start, and refuses an agreement that has been denied. `check` discloses nothing,
/// and needs no approval.
pub fn of(store: &Store, rules: &Rules, run: &Allowed) -> Result<Approval> {
    match store.request_state(&run.request) {
        Some(RequestState::Denied) => Err(denied()),
        Some(RequestState::Approved) => Ok(Approval::Given),
        _ if rules.partner.approve == Approve::Auto || run.command == Command::Check => Ok(Approval::Given),
        Some(RequestState::Waiting) => Ok(Approval::Awaited),
        None if store.waiting_requests()?.iter().filter(|request| request.partner == rules.name).count()
            >= MAX_WAITING =>
        {
            Err(refusal("approve", format!("{MAX_WAITING} of your agreements wait for the operator already")))
        }
        None => store.add_request(&request(rules, run)).map(|()| Approval::Requested),
    }
}

/// Makes the request that the operator is shown. An approval holds for every command that the rules allow, so
/// the request lists what each discloses.
fn request(rules: &Rules, run: &Allowed) -> Request {
    let (job, mut disclosures) = (&run.job, Vec::<(String, Vec<String>)>::new());
    let is_allowed = |&command: &Command| {
        [&rules.partner.allow, &run.private.allow]
            .iter()
            .all(|allowed| limits::check_allowed("", allowed.as_deref(), command).is_ok())
    };
    for command in COMMANDS.into_iter().filter(is_allowed) {
        let all = of_command(job, command, &[job.agreement.model.scoring()]);
        if rules.unaccepted(&all).is_some() {
            continue;
        }
        for statement in rules.statements(job, command, &all, &run.private) {
            match disclosures.iter_mut().find(|known| known.0 == statement) {
                Some((_, commands)) => commands.push(command.to_string()),
                None => disclosures.push((statement, vec![command.to_string()])),
            }
        }
    }
    Request {
        id: run.request.clone(),
        time: timestamp(),
        partner: rules.name.into(),
        dataset: run.dataset.clone(),
        settings: run.settings(),
        disclosures,
    }
}
