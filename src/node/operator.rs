//! The operator's commands. They work on the store, whether or not the node is running, and return what to
//! print.

use std::path::Path;

use verfed_core::format::{bytes, count, keyword, quoted};
use verfed_core::{Observer, Progress, Result, refuse};

use crate::clock::timestamp;
use crate::job::{Agreement, Approve, NodeFile, Partner};
use crate::stages::read::sorted_ids::SortedIds;
use crate::stages::read::{Labelling, TableSpec};
use crate::store;
use crate::store::node::{Entry, ModelState, Request, RequestState, Store};

/// The digits of an id that are shown. A command takes any prefix that fits only one id.
const SHOWN: usize = 12;

/// Checks the file, the key, the store and every data set, and says what each partner may do.
pub fn check(path: &Path, observer: Observer) -> Result<String> {
    let (file, store) = open(path)?;
    let (settings, key) = (&file.settings, store::key::load(&file.settings.key)?);
    let meets = settings
        .listen
        .as_ref()
        .map_or("dials its partners".into(), |address| format!("listens on {address}"));
    let mut lines = vec![format!("{} {meets}, with the fingerprint {}", settings.name, key.fingerprint())];
    for name in settings.datasets.keys() {
        let private = &file.dataset(name)?;
        let spec = TableSpec {
            source: private.table.data.as_ref().expect("checked when the file was read"),
            private,
            agreement: &Agreement::default(),
            secret: key.secret(),
            labelling: Labelling::Ignored,
            hides_names: false,
            model: None,
            recipe: None,
            spelt_ids: false,
        };
        let rows = SortedIds::read(
            &spec,
            false,
            store.path(),
            &mut Progress::new(&settings.name, Some(observer.clone())),
        )?;
        lines.push(format!("  the data set {name} has {}", count(rows.len, "id")));
    }
    lines.extend(settings.partners.iter().map(|(name, partner)| describe(name, partner)));
    Ok(lines.join("\n"))
}

/// Lists the agreements that wait, with what each would disclose.
pub fn requests(path: &Path) -> Result<String> {
    let show = |Request { id, time, partner, dataset, settings, disclosures }| {
        let settings = settings.iter().map(|setting| format!("    {setting}\n"));
        let disclosures = disclosures
            .iter()
            .map(|(statement, commands)| format!("    {statement} [{}]\n", commands.join(", ")));
        let (settings, disclosures): (String, String) = (settings.collect(), disclosures.collect());
        format!(
            "{}  {partner} has asked for the data set {dataset} since {time}\n  Its settings \
             are:\n{settings}  In the commands named, the following is disclosed:\n{disclosures}",
            &id[..SHOWN]
        )
    };
    let all: Vec<_> = open(path)?.1.waiting_requests()?.into_iter().map(show).collect();
    Ok(if all.is_empty() { "No agreement is waiting.".into() } else { all.join("\n").trim_end().into() })
}

/// Approves or denies an agreement.
pub fn decide(path: &Path, id: &str, decision: RequestState) -> Result<String> {
    let store = open(path)?.1;
    let id = one(id, "request", store.request_ids())?;
    let Some(Request { partner, dataset, .. }) = store.decide(&id, decision)? else {
        refuse!("the request {id} is gone")
    };
    let mut done = format!("The agreement {} of {partner} is {}.", &id[..SHOWN], keyword(&decision));
    if decision == RequestState::Denied {
        done += " Any model that it has trained stays available until you revoke it.";
    }
    record(
        &store,
        &keyword(&decision),
        Entry { partner: Some(partner), dataset: Some(dataset), request: Some(id), ..Entry::default() },
    )?;
    Ok(done)
}

/// Lists every partner's models, the oldest first.
pub fn models(path: &Path) -> Result<String> {
    let (store, mut lines) = (open(path)?.1, Vec::new());
    for partner in store.partners() {
        for (id, about) in store.partner(&partner).models()? {
            let state = if store.partner(&partner).model_state(&id) == ModelState::Revoked {
                "revoked"
            } else {
                "available"
            };
            lines.push((
                about.trained.clone(),
                format!("{id}  {}  {partner}  {}  {}  {state}", about.trained, about.dataset, about.kind),
            ));
        }
    }
    lines.sort();
    Ok(if lines.is_empty() {
        "There is no model.".into()
    } else {
        Vec::from_iter(lines.into_iter().map(|line| line.1)).join("\n")
    })
}

/// Ends all use of a model, in a running service too.
pub fn revoke(path: &Path, id: &str) -> Result<String> {
    let (store, mut owners) = (open(path)?.1, Vec::new());
    for partner in store.partners() {
        owners.extend(store.partner(&partner).models()?.into_iter().map(|(id, _)| (id, partner.clone())));
    }
    let id = one(id, "model", owners.iter().map(|owner| owner.0.clone()).collect())?;
    for (_, partner) in owners.into_iter().filter(|owner| owner.0 == id) {
        store.partner(&partner).revoke(&id)?;
        record(
            &store,
            "revoked",
            Entry { partner: Some(partner), models: vec![id.clone()], ..Entry::default() },
        )?;
    }
    Ok(format!("The model {id} is revoked."))
}

/// Formats the log for a person to read.
pub fn log(path: &Path) -> Result<String> {
    let show = |entry: Entry| {
        let who = [
            Some(entry.time),
            Some(format!("{:<11}", entry.event)),
            entry.partner,
            entry.run,
            entry.command,
            entry.dataset,
        ];
        let facts = [
            entry.request.map(|id| format!("request {id:.SHOWN$}")),
            (!entry.models.is_empty()).then(|| format!("model {}", entry.models.join(" and "))),
            entry.common_rows.map(|rows| count(rows, "common row")),
            entry.scored_rows.map(|rows| count(rows, "scored row")),
            entry.bytes_sent.map(|sent| format!("{} sent", bytes(sent))),
            entry.rule.map(|rule| format!("by the rule `{rule}`")),
            entry.message,
        ];
        let (who, facts): (Vec<_>, Vec<_>) =
            (who.into_iter().flatten().collect(), facts.into_iter().flatten().collect());
        let details: String =
            entry.disclosures.iter().map(|statement| format!("\n    {statement}")).collect();
        format!("{}  {}", who.join("  "), facts.join("; ")).trim_end().to_owned() + &details
    };
    Ok(Vec::from_iter(open(path)?.1.entries()?.map(show)).join("\n"))
}

fn open(path: &Path) -> Result<(NodeFile, Store)> {
    let file = NodeFile::load(path)?;
    Store::open(&file.settings.store).map(|store| (file, store))
}

fn record(store: &Store, event: &str, entry: Entry) -> Result<()> {
    store.append(&Entry { time: timestamp(), event: event.into(), ..entry })
}

/// Finds the one id that starts with what the operator typed.
fn one(start: &str, noun: &str, mut ids: Vec<String>) -> Result<String> {
    ids.retain(|id| !start.is_empty() && id.starts_with(start));
    ids.sort();
    ids.dedup();
    match &ids[..] {
        [id] => Ok(id.clone()),
        [] => refuse!("no {noun} has the id {}; `verfed node {noun}s` lists them", quoted(start)),
        _ => refuse!("several {noun}s have ids that start with {}: {}", quoted(start), ids.join(", ")),
    }
}

fn describe(name: &str, partner: &Partner) -> String {
    let allowed = partner
        .allow
        .as_ref()
        .map(|commands| Vec::from_iter(commands.iter().map(ToString::to_string)).join(", "));
    format!(
        "  {name} may run {} on {}{}\n    with at least {} to train on, {} a day, and scores for {}\n    \
         and may learn {}",
        allowed.unwrap_or("every command".into()),
        partner.datasets.join(", "),
        if partner.approve == Approve::Manual { ", once you approve each agreement" } else { "" },
        count(partner.min_overlap, "common row"),
        count(partner.max_runs_a_day, "run"),
        partner
            .max_scored_rows_a_day
            .map_or("as many rows a day as a data set has".into(), |rows| count(rows, "row") + " a day"),
        if partner.accept.is_empty() {
            "no more than a sealed job discloses".into()
        } else {
            format!("what you accept: {}", partner.accept.join(", "))
        },
    )
}
