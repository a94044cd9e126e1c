//! One connection of a partner, from its proposal to the end of its run.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use verfed_core::{Error, Event, Fault, Observer, Result};
use verfed_net::{Caller, Link, Verdict};

use super::admission::{Admitted, admit};
use super::events;
use super::judge::{Allowed, Rules};
use super::slots::Running;
use super::state::Node;
use crate::commands::Setup;
use crate::job::{Command, RoleSettings};
use crate::outcome::Outcome;
use crate::policy::hosting::Hosting;
use crate::run::run_hosted;
use crate::store::node::{Attempt, Entry};

/// Judges what a partner proposes, and runs it. Every failure ends here, in the log.
pub fn host(node: &Arc<Node>, mut caller: Caller, proposal: &[u8]) {
    let (name, partner) = node.file.partner(caller.fingerprint()).expect("only partners get through TLS");
    let store = &node.store.partner(name);
    let rules = Rules { file: &node.file, fingerprint: node.key.fingerprint(), name, partner, store };
    let mut entry = Entry { partner: Some(name.clone()), ..Entry::default() };
    match admit(node, &rules, &mut caller, proposal, &mut entry) {
        Ok(admitted) => run(node, &rules, caller, admitted, entry),
        Err(error) if error.is_interruption() => {}
        Err(error) => {
            // Only a refusal's message is sent, since that comes from the proposal alone. Another error may
            // name the node's files.
            let (rule, why) =
                error.rule().map_or(("store", "the node has a fault, which its log names".into()), |rule| {
                    (rule, error.to_string())
                });
            node.log.record_limited(
                "refused",
                Entry { rule: Some(rule.into()), message: Some(error.to_string()), ..entry },
            );
            caller.answer(&Verdict::Refused { rule: rule.into(), why }).ok();
        }
    }
}

/// Runs the node's side, and records how it ended.
fn run(node: &Arc<Node>, rules: &Rules, caller: Caller, admitted: Admitted, entry: Entry) {
    let command = admitted.run.command;
    let Admitted { run, running, attempt, .. } = admitted;
    let result = start(
        node,
        rules,
        caller,
        (run, &running, &attempt),
        observer(node.clone(), entry.clone(), running.is_service),
    );
    let result = result.and_then(|outcome| {
        running.status.stop_cause.get().filter(|_| running.is_service).cloned().map_or(Ok(outcome), Err)
    });
    let scored = running.status.scored.load(Ordering::Relaxed);
    let mut entry = Entry { scored_rows: Some(scored).filter(|&rows| rows > 0), ..entry };
    let may_return = result.as_ref().map_or_else(Error::is_interruption, |outcome| outcome.is_unconfirmed);
    let event = match result {
        Ok(outcome) => {
            (entry.common_rows, entry.bytes_sent) = (Some(outcome.rows.common), Some(outcome.bytes.sent));
            if let Some(model) = outcome.run.filter(|_| command == Command::Train) {
                rules.store.keep_results(&model, &outcome.folder);
                entry.models = vec![model];
            }
            "finished"
        }
        Err(error) => {
            (entry.rule, entry.message) = (error.rule().map(String::from), Some(error.to_string()));
            match error.fault() {
                _ if error.rule().is_some() => "refused",
                Fault::Network => "interrupted",
                Fault::Peer if running.is_service => {
                    entry.message = Some("the partner has ended its service".into());
                    "finished"
                }
                _ => "failed",
            }
        }
    };
    // A service that cannot start is tried again and again, which must not use up the day's runs.
    if !(may_return || running.is_service && event == "failed") {
        attempt.end();
    }
    node.log.record(event, entry).ok();
    node.slots.with_folders(|in_use| rules.store.prune_runs(in_use));
}

fn start(
    node: &Node,
    rules: &Rules,
    caller: Caller,
    (run, running, attempt): (Allowed, &Running, &Attempt),

    observer: Observer,
) -> Result<Outcome> {
    let Allowed { job, me, command, dataset, mut private, models, .. } = run;
    let trains = matches!(command, Command::Train | Command::Features);
    let roster = if command.involves_arbiter() { job.roster.clone() } else { job.roster.without_arbiter() };
    let mut link = Link::new(roster, me, job.agreement.link.timeout());
    link.counts_first = rules.counts_first(&job, command);
    caller
        .accept(&mut link, job.roster.label_party())
        .map_err(|_| Error::interruption("the partner has gone"))?;

    let mut daily = rules.partner.max_scored_rows_a_day;
    if let RoleSettings::Features(settings) = &mut private.role {
        settings.query_log = Some(rules.store.query_log());
        daily = daily.or(settings.max_scored_rows_a_day);
    }
    let hosting = Hosting {
        store: rules.store.clone(),
        dataset,
        attempt: attempt.clone(),
        min_overlap: if trains { rules.partner.min_overlap } else { 0 },
        scores_training_rows: rules.accepts("score-train"),
        max_ids: node.file.settings.max_ids,
        max_scored_rows_a_day: daily,
        id_scores: node.id_scores[rules.name].clone(),
        status: running.status.clone(),
    };
    let (key, stop, hosting) = (node.key.clone(), running.stop.clone(), Some(hosting.into()));
    let setup = Setup { job: &job, me, command, private, key, force: true, stop, hosting };
    let models: Vec<_> = models.iter().map(|id| rules.store.model_folder(id)).collect();
    run_hosted(setup, link, &models, &running.folder, observer)
}

/// Returns an observer that prints a run's stages and warnings, but not its notes, which repeat the log. A
/// service's warnings go into the log too, since they say why it has stopped scoring.
fn observer(node: Arc<Node>, entry: Entry, is_service: bool) -> Observer {
    let entry = Entry { partner: entry.partner, run: entry.run, ..Entry::default() };
    Arc::new(move |_, event| {
        let (event, text) = match event {
            Event::Stage(name) => ("stage", name),
            Event::Warning(text) => ("warning", text),
            _ => return,
        };
        let entry = Entry { message: Some(text.into()), ..entry.clone() };
        if is_service && event == "warning" {
            node.log.record_limited(event, entry);
        } else {
            events::print(event, entry);
        }
    })
}
