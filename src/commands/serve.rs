//! `verfed serve`: load a model, read the table, and score requests until stopped.

use std::path::Path;
use std::sync::Arc;

use verfed_core::{Progress, Result, Role, refuse};
use verfed_data::model::Model;
use verfed_protocols::context::Context;
use verfed_protocols::scoring::Scoring;

use super::results::Results;
use super::saved_model;
use super::setup::Setup;
use crate::job::{FeatureSettings, LabelSettings, Risk, RoleSettings};
use crate::outcome::Rows;
use crate::output::Folder;
use crate::policy::guard::Exposure;
use crate::policy::notice;
use crate::serve::http::{Service, Settings};
use crate::serve::{
    self, FeatureScorer, HttpServer, LabelScorer, Limits, QueryLog, QueryReader, Scorer, ServedModel,
    ServedTable, SessionLoop, TableWatcher,
};
use crate::session::Session;
use crate::stages::Purpose;
use crate::stages::read::{Labelling, ScoringData, TableSpec};
use crate::store::quota::QuotaFile;

/// The model to serve, and the address at which the label party answers HTTP.
#[derive(Clone, Copy)]
pub struct Options<'a> {
    pub model_folder: &'a Path,
    pub listen: Option<&'a str>,
}

/// Serves until the caller stops it.
pub fn run(setup: &Setup, session: &mut Session, folder: &Folder, options: Options) -> Result<Results> {
    let server = match (setup.private.label(), options.listen) {
        (Some(settings), Some(address)) => {
            Some(bind(setup, settings, address, &mut session.context.progress)?)
        }
        (Some(_), None) => refuse!("the label party needs --listen HOST:PORT, such as 127.0.0.1:8080"),
        (None, Some(_)) if !setup.is_simulated() => refuse!("only the label party takes --listen"),
        (None, _) => None,
    };
    let model = saved_model::load(setup, session, options.model_folder)?;
    let mut own_rows = 0;
    let mut read = |context: &mut Context| {
        let data = read_table(setup, context, &model)?;
        own_rows = data.input.table.rows();
        Ok(ServedTable::new(data, &setup.private.table))
    };
    let watcher = session
        .context
        .stage("read", |context| TableWatcher::start(&setup.private.table, || read(context)))?;
    session.announce(&notice::of_serving(&setup.job.roster, Scoring::of(&model.predictor.part)));

    let scorer: Box<dyn Scorer> = match (&setup.private.role, &server) {
        (RoleSettings::Features(settings), _) => {
            Box::new(feature_scorer(setup, settings, folder, &model, &watcher)?)
        }
        (_, Some(server)) => {
            session.context.progress.note(format!("listening on {}", server.service.url));
            Box::new(label_scorer(setup, server, &model, &watcher)?)
        }
        _ => unreachable!("an arbiter has no part in `serve`"),
    };
    let mut sessions = SessionLoop::new(session, &model.run, setup.stop.clone());
    sessions.stop_cause = setup.hosting.as_ref().map(|hosting| hosting.stop_cause.clone());
    let scored = session
        .context
        .stage("serve", |context| serve::run(context, sessions, scorer, server, watcher, read))?;
    Ok(Results { rows: Rows::unsplit(own_rows, scored), ..Results::default() })
}

/// Opens the label party's port, once its settings have passed.
fn bind(setup: &Setup, label: &LabelSettings, address: &str, progress: &mut Progress) -> Result<HttpServer> {
    let tls = label.tls.as_ref().map(|(certificate, key)| (certificate.as_path(), key.as_path()));
    let settings = Settings::read(address, label.token_file.as_deref(), tls)?;
    let exposure = settings.is_exposed().then(|| Exposure {
        risk: Risk::PlainHttp,
        shown: format!(
            "on {address} without TLS, the token, the ids and the scores cross the network in the clear"
        ),
        remedies: "Set `tls_certificate` and `tls_key`, or listen on 127.0.0.1. \
                   If a proxy adds TLS, run it on this machine"
            .into(),
    });
    setup.guard().check(progress, exposure)?;
    Ok(HttpServer {
        service: Service::bind(settings)?,
        queue: Default::default(),
        liveness: Default::default(),
    })
}

/// Reads the party's table with the checks of `predict`, and refuses one that would score nobody.
fn read_table(setup: &Setup, context: &mut Context, model: &Model) -> Result<ScoringData> {
    let spec = TableSpec {
        spelt_ids: model.spelt_ids,
        recipe: model.aggregation.as_ref(),
        ..setup.table(Labelling::Ignored)?
    };
    let data = ScoringData::read(
        &spec,
        &model.predictor,
        saved_model::fallback(setup, model)?,
        &mut context.progress,
    )?;
    data.check_columns(&model.predictor)?;
    // Only the label party can do without rows, since its requests may bring the values.
    let (rows, table) = (data.input.rows.len(), &data.input.table);
    if rows == 0 && (setup.role() != Role::Label || table.rows() > 0) {
        refuse!(
            "{} has no row to score: none has an id and, where those are set, consent and what `require` asks",
            table.file()
        );
    }
    setup.plan(Purpose::Model).score_guard().check_saved(context, &model.predictor, &data.columns, rows)?;
    Ok(data)
}

fn served(setup: &Setup, Model { predictor, .. }: &Model) -> ServedModel {
    ServedModel {
        predictor: Arc::new(predictor.clone()),
        cipher: setup.job.agreement.model.cipher(),
        bands: setup.job.agreement.score.bands.clone(),
        terms: setup.private.sharing().terms(predictor),
    }
}

fn label_scorer(
    setup: &Setup,
    server: &HttpServer,
    model: &Model,
    watcher: &TableWatcher,
) -> Result<LabelScorer> {
    let (fallback, model) = (saved_model::fallback(setup, model)?.cloned(), served(setup, model));
    Ok(LabelScorer {
        reader: QueryReader::new(
            &model.predictor,
            fallback.as_ref(),
            &setup.private.table,
            &setup.job.agreement.align,
        ),
        fallback,
        model,
        table: watcher.table(),
        queue: server.queue.clone(),
        liveness: server.liveness.clone(),
        scored: 0,
    })
}

fn feature_scorer(
    setup: &Setup,
    settings: &FeatureSettings,
    folder: &Folder,
    model: &Model,
    watcher: &TableWatcher,
) -> Result<FeatureScorer> {
    // The count lies beside the key, where neither `--out` nor a new model resets it. A simulation has its
    // own, so that it uses up no real quota.
    let extension = format!("{}.quota", setup.job.roster.name(setup.job.roster.label_party()));
    let real = setup
        .hosting
        .as_ref()
        .map(|hosting| hosting.quota_file())
        .or(settings.quota_file.clone())
        .or_else(|| Some(setup.private.key.as_ref()?.with_extension(extension)));
    let quota =
        real.filter(|_| !setup.is_simulated()).unwrap_or_else(|| folder.path().join("simulation.quota"));
    let limits = Limits::new(
        settings,
        setup.private.max_scored_rows,
        QuotaFile::open(&quota)?,
        &model.predictor.part,
        setup.hosting.clone(),
    );
    Ok(FeatureScorer {
        model: served(setup, model),
        table: watcher.table(),
        secret: setup.key.secret(),
        limits,
        log: QueryLog::open(QueryLog::path(settings, folder.path()))?,
        scored: 0,
    })
}
