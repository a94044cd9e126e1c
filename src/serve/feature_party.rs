//! A feature party's side of one session: its part of each score that its limits allow.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use parking_lot::Mutex;
use verfed_core::Result;
use verfed_core::format::count;
use verfed_crypto::{Hash, Id, Secret};
use verfed_data::bands::Lookup;
use verfed_protocols::context::Context;
use verfed_protocols::scoring::lookup::{Admitted, Event, IdStatus, Server};
use verfed_protocols::scoring::{JointScorer, Rounding, doubts};

use super::limits::Limits;
use super::model::ServedModel;
use super::query_log::QueryLog;
use super::table;

/// The limits, log and secret that a feature party's sessions share, whatever their model.
pub struct ServiceState {
    pub limits: Limits,
    pub log: QueryLog,
    pub secret: Secret,
}

/// Answers the label party's lookups until the link ends. Each test of whether an id is known is counted
/// before it is answered.
pub fn answer(
    context: &mut Context,
    model: &ServedModel,
    state: &Mutex<ServiceState>,
    scored: &AtomicUsize,
    is_asked_to_connect: &AtomicBool,
) -> Result<()> {
    let (scorer, mut server, mut tested) = (&mut model.start(context)?, Server::default(), None);
    let table_rows = || model.table.get().1.map_or(0, |table| table.scorable_rows);
    let quota = count(state.lock().limits.daily_quota(table_rows()), "lookup");
    context.progress.note(format!("ready to answer with the model {}, for at most {quota} a day", model.id));
    loop {
        let admit = |context: &mut Context, tests| {
            let state = &mut *state.lock();
            let admitted = state.limits.admit(tests, table_rows(), &mut context.progress)?;
            if model.lookup == Lookup::Blind {
                state.log.record(&model.id, Vec::new(), ("blind", admitted))?;
                scored.fetch_add(admitted.tests, Ordering::Relaxed);
            }
            Ok(admitted)
        };
        match server.next(context, || model.table.status(), admit)? {
            Event::Connect => is_asked_to_connect.store(true, Ordering::Relaxed),
            Event::Tested(admitted) => tested = Some(admitted),
            Event::Named(ids) => {
                let admitted = tested.take().unwrap_or(Admitted { tests: 0, limit: None });
                scored.fetch_add(score(context, scorer, model, state, (&ids, admitted))?, Ordering::Relaxed);
            }
        }
    }
}

/// Logs a round, scores the named ids that the newest table still has, and returns how many those are.
fn score(
    context: &mut Context,
    scorer: &mut JointScorer,
    model: &ServedModel,
    state: &Mutex<ServiceState>,
    (ids, admitted): (&[Id], Admitted),
) -> Result<usize> {
    let table = model.table.get().1;
    let find = |id| {
        table
            .as_deref()
            .and_then(|table| table.rows.get(id).and_then(|&(row, place)| Some((table, row, place.ok()?))))
    };
    let rows: Vec<_> = ids.iter().map(find).collect();
    let (statuses, secret) = {
        let ServiceState { limits, log, secret } = &mut *state.lock();
        // An id is counted as this party spells it, since the partner chooses the hash and the rules.
        let counted = rows.iter().map(|row| {
            row.map(|(table, row, _)| Hash::Sha256.short("count", &[table.ids.shown(row).as_bytes()]))
        });
        let statuses = limits.admit_ids(counted, model.scores_an_id);
        let shown =
            rows.iter().map(|row| row.map(|(table, row, _)| table.ids.shown(row)).unwrap_or_default());
        let named: Vec<(_, IdStatus)> = shown.zip(statuses.iter().copied()).collect();
        log.record(&model.id, named, ("unknown", admitted))?;
        (statuses, secret.clone())
    };
    if ids.is_empty() {
        return Ok(0);
    }
    let chosen = Server::reply(&mut context.link, statuses)?;
    let chosen = rows.into_iter().zip(chosen).filter_map(|(row, chosen)| row.filter(|_| chosen));
    let (ids, values): (Vec<_>, Vec<_>) =
        chosen.map(|(table, row, place)| (table.ids.name(row), table.values(place))).unzip();
    if ids.is_empty() {
        return Ok(0);
    }
    let rounding = Rounding { step: model.terms.step, ids: &ids, secret: &secret };
    table::with_batch(&model.predictor, &values, |batch| scorer.feature_party(context, batch, rounding))?;
    let doubtful: Vec<_> =
        values.iter().map(|row| table::is_doubtful(&model.predictor.schema, row)).collect();
    doubts::send(&mut context.link, &doubtful).map(|()| ids.len())
}
