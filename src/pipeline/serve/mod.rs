//! `verfed serve`. The party's own thread watches its table; another keeps the link and scores; at the
//! label party a third answers HTTP.

mod feature_party;
mod label_party;
mod limits;
mod liveness;
mod query;
mod query_log;
mod reload;
mod session;
mod table;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, ScopedJoinHandle};

use feature_party::FeatureScorer;
use label_party::LabelScorer;
use limits::Limits;
use liveness::Liveness;
use query::QueryReader;
pub(super) use query_log::QueryLog;
use reload::TableWatcher;
use session::{Scorer, SessionLoop};
use table::{ServedTable, SharedTable};

use super::input::Labelling;
use super::party::Party;
use super::{disclosure, guards, saved, score_guard, scores};
use crate::error::{Result, refuse};
use crate::job::{Risk, Role};
use crate::model::Predictor;
use crate::service::{RequestQueue, Service, Settings};
use crate::store::quota::QuotaFile;

pub(super) fn run(party: &mut Party, model_folder: &Path, listen: Option<&str>) -> Result<()> {
    let service = match (party.role(), listen) {
        (Role::Label, Some(address)) => Some(bind(party, address)?),
        (Role::Label, None) => refuse!("the label party needs --listen HOST:PORT, such as 127.0.0.1:8080"),
        (_, Some(_)) if !party.outcome.simulated => refuse!("only the label party takes --listen"),
        _ => None,
    };
    let model = saved::load(party, model_folder)?;
    let predictor = Arc::new(model.predictor);
    let mut watcher = party.stage("read", |party| {
        TableWatcher::start(&party.private.clone(), || read_table(party, &predictor))
    })?;
    disclosure::announce(party, disclosure::of_serving(&party.job.roster, predictor.part.kind()));

    let (table, queue, liveness) = (watcher.table(), RequestQueue::default(), Liveness::default());
    let scorer: Box<dyn Scorer> = match &service {
        Some(service) => {
            party.context.progress.note(format!("listening on {}", service.url));
            Box::new(LabelScorer {
                reader: QueryReader::new(&predictor, &party.private, &party.job.agreement.align),
                reasons: scores::reasons(party, &predictor),
                predictor: predictor.clone(),
                table: table.clone(),
                queue: queue.clone(),
                liveness: liveness.clone(),
                scored: 0,
            })
        }
        None => Box::new(feature_scorer(party, &predictor, &table)?),
    };
    let health = move || liveness.health(table.state());

    party.stage("serve", |party| {
        let sessions = SessionLoop::take_link(party, &model.run);
        let (stop_http, disconnect) = (AtomicBool::new(false), sessions.disconnect.clone());
        thread::scope(|scope| {
            let scoring = scope.spawn(|| sessions.run(scorer));
            let http = service.map(|service| scope.spawn(|| service.run(queue, health, &stop_http)));
            while !party.stop.load(Ordering::Relaxed)
                && !scoring.is_finished()
                && !http.as_ref().is_some_and(ScopedJoinHandle::is_finished)
            {
                if let Some(change) = watcher.poll(|| read_table(party, &predictor)) {
                    change.report(party.name(), &mut party.context.progress);
                }
            }
            // The link outlasts the HTTP service, whose last requests need it.
            stop_http.store(true, Ordering::Relaxed);
            let served = http.map(ScopedJoinHandle::join).transpose();
            disconnect.store(true, Ordering::Relaxed);
            let ended = served.and(scoring.join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            let (traffic, scored) = ended?;
            party.context.link.add_traffic(traffic);
            party.outcome.rows.common = scored;
            Ok(())
        })
    })
}

/// Opens the label party's port, once its settings have passed.
fn bind(party: &mut Party, address: &str) -> Result<Service> {
    let private = &party.private;
    let tls = private.tls_certificate.as_deref().zip(private.tls_key.as_deref());
    let settings = Settings::read(address, private.token_file.as_deref(), tls)?;
    if settings.is_exposed() {
        guards::require_acceptance(
            party,
            Risk::PlainHttp,
            &format!(
                "on {address} without TLS, the token, the ids and the scores cross the network in the clear"
            ),
            "Set `tls_certificate` and `tls_key`, or listen on 127.0.0.1. If a proxy adds TLS, run it on this machine",
        )?;
    }
    Service::bind(settings)
}

/// Reads the party's table with the checks of `predict`, and refuses one that would score nobody.
fn read_table(party: &mut Party, predictor: &Predictor) -> Result<ServedTable> {
    let (input, columns) = saved::read_for(party, predictor, Labelling::Ignored)?;
    saved::check_columns(&input, predictor, &columns)?;
    // Only the label party can do without rows, since its requests may bring the values.
    if input.rows.is_empty() && (party.role() != Role::Label || input.table.rows() > 0) {
        refuse!(
            "{} has no row to score: none has an id and, if `consent` is set, consent",
            input.table.file()
        );
    }
    score_guard::check_saved(party, predictor, &columns, input.rows.len())?;
    Ok(ServedTable::new(input, columns, party.private.consent.as_deref()))
}

fn feature_scorer(
    party: &mut Party,
    predictor: &Arc<Predictor>,
    table: &SharedTable,
) -> Result<FeatureScorer> {
    Ok(FeatureScorer {
        predictor: predictor.clone(),
        table: table.clone(),
        step: predictor.score_step(party.private.score_step),
        secret: party.key.secret(),
        limits: Limits::new(&party.private, QuotaFile::open(&quota_path(party))?),
        log: QueryLog::open(QueryLog::path_of(party))?,
        scored: 0,
    })
}

/// The file that counts the rows scored for this label party. It lies beside the key, where neither `--out` nor
/// a new model resets it. A simulation has its own, so that it uses up no real quota.
fn quota_path(party: &Party) -> PathBuf {
    let (private, roster) = (&party.private, &party.job.roster);
    let extension = format!("{}.quota", roster.name(roster.label_party()));
    let real = private.quota_file.clone().or_else(|| Some(private.key.as_ref()?.with_extension(extension)));
    real.filter(|_| !party.outcome.simulated).unwrap_or_else(|| party.folder.path().join("simulation.quota"))
}
