//! `verfed serve`: load a model, read the table, and score requests until stopped.

use std::path::{Path, PathBuf};

use verfed_core::{Progress, Result, refuse};
use verfed_protocols::context::Context;
use verfed_protocols::scoring::Scoring;

use super::results::Results;
use super::served_model::{self, ModelFiles};
use super::setup::Setup;
use crate::job::{FeatureSettings, LabelSettings, Risk, RoleSettings};
use crate::outcome::Rows;
use crate::output::Folder;
use crate::policy::guard::Exposure;
use crate::policy::notice;
use crate::serve::http::{Service, Settings};
use crate::serve::{
    self, DecisionLog, HeldModels, LabelService, Limits, Loaded, QueryLog, ServiceState, Sessions,
};
use crate::session::Session;
use crate::store::quota::QuotaFile;

/// The models to serve, and the address at which the label party answers HTTP.
#[derive(Clone, Copy)]
pub struct Options<'a> {
    pub model_folders: &'a [&'a Path],
    pub listen: Option<&'a str>,
}

/// Serves until the caller stops it.
pub fn run(setup: &Setup, session: &mut Session, folder: &Folder, options: Options) -> Result<Results> {
    match (&setup.private.role, options.listen, options.model_folders) {
        (RoleSettings::Label(settings), Some(address), &[model]) => {
            label_party(setup, settings, session, address, model)
        }
        (RoleSettings::Label(_), Some(_), _) => {
            refuse!(
                "the label party takes one --model; to change models, make it a symbolic link and point \
                 that at another folder"
            )
        }
        (RoleSettings::Label(_), None, _) => {
            refuse!("the label party needs --listen HOST:PORT, such as 127.0.0.1:8080")
        }
        (_, Some(_), _) if !setup.is_simulated() => refuse!("only the label party takes --listen"),
        (RoleSettings::Features(settings), _, folders) => {
            feature_party(setup, settings, session, folder, folders)
        }
        (RoleSettings::Arbiter, ..) => unreachable!("an arbiter has no part in `serve`"),
    }
}

fn label_party(
    setup: &Setup,
    settings: &LabelSettings,
    session: &mut Session,
    address: &str,
    model: &Path,
) -> Result<Results> {
    let http = bind(setup, settings, address, &mut session.context.progress)?;
    let model_path = (model, model.canonicalize().ok());
    let load = &|context: &mut Context, folder: &Path| {
        served_model::load(setup, context, &ModelFiles::main(setup, folder), None)
    };
    let first = session.context.stage("read", |context| load(context, model))?;
    let has_node = setup.job.agreement.parties.values().any(|party| party.dataset.is_some());
    let own_rows = announce(setup, session, std::slice::from_ref(&first));
    let log = settings.decision_log.as_deref().map(DecisionLog::open).transpose()?;
    session.context.progress.note(format!("listening on {}", http.url));
    run_sessions(setup, session, own_rows, |sessions| {
        serve::run_label_party(&LabelService { sessions, log, has_node, model_path, load }, http, first)
    })
}

fn feature_party(
    setup: &Setup,
    settings: &FeatureSettings,
    session: &mut Session,
    folder: &Folder,
    models: &[&Path],
) -> Result<Results> {
    let (files, quota) = (ModelFiles { setup, folders: models }, quota_file(setup, settings));
    // A simulation has its own count, so that it uses up no real quota.
    let usage = QuotaFile::open(&quota.clone().unwrap_or_else(|| folder.path().join("simulation.quota")))?;
    let list = match &setup.hosting {
        Some(hosting) => Some(hosting.store.list_file("serve", &hosting.dataset)),
        None => quota.map(|quota| quota.with_extension("list")),
    };
    let load = |context: &mut Context, file: &Path| served_model::load(setup, context, file, list.clone());
    let loaded: Vec<_> = session
        .context
        .stage("read", |context| files.first().iter().map(|file| load(context, file)).collect())?;
    let own_rows = announce(setup, session, &loaded);
    let held =
        HeldModels::new(|context, id| files.find(id, &context.progress).map(|file| load(context, &file)));
    let state = ServiceState {
        limits: Limits::new(settings, setup.private.max_scored_rows, usage, setup.hosting.clone()),
        log: QueryLog::open(QueryLog::path(settings, folder.path()))?,
        secret: setup.key.secret(),
    };
    run_sessions(setup, session, own_rows, |sessions| serve::run_feature_party(sessions, held, loaded, state))
}

/// Prints what serving these models discloses, and returns the rows of the table.
fn announce(setup: &Setup, session: &mut Session, loaded: &[Loaded]) -> usize {
    let first = loaded.first().map(|loaded| &loaded.model);
    let kind = first.map_or(setup.job.agreement.model.scoring(), |model| Scoring::of(&model.predictor.part));
    session.announce(&notice::of_serving(&setup.job.roster, &setup.job.agreement, kind));
    first.and_then(|model| model.table.get().1).map_or(0, |table| table.file_rows)
}

fn run_sessions(
    setup: &Setup,
    session: &mut Session,
    own_rows: usize,
    run: impl FnOnce(&Sessions) -> Result<()>,
) -> Result<Results> {
    let status = setup.hosting.as_ref().map(|hosting| hosting.status.clone()).unwrap_or_default();
    let sessions = Sessions::new(session, setup.stop.clone(), status, own_rows);
    session
        .context
        .stage("serve", |context| run(&sessions).map(|()| sessions.add_traffic_to(&mut context.link)))?;
    Ok(Results {
        rows: Rows::unsplit(sessions.own_rows.into_inner(), sessions.scored.into_inner()),
        ..Results::default()
    })
}

/// Returns the file that counts a deployment's lookups. By default it lies beside the key, where neither
/// `--out` nor a new model resets it.
fn quota_file(setup: &Setup, settings: &FeatureSettings) -> Option<PathBuf> {
    let extension = format!("{}.quota", setup.job.roster.name(setup.job.roster.label_party()));
    let chosen = setup.hosting.as_ref().map(|hosting| hosting.quota_file()).or(settings.quota_file.clone());
    chosen
        .or_else(|| Some(setup.private.key.as_ref()?.with_extension(extension)))
        .filter(|_| !setup.is_simulated())
}

/// Opens the label party's port, once its settings have passed.
fn bind(setup: &Setup, label: &LabelSettings, address: &str, progress: &mut Progress) -> Result<Service> {
    let tls = label.tls.as_ref().map(|(certificate, key)| (certificate.as_path(), key.as_path()));
    let settings = Settings::read(address, label.token_file.as_deref(), tls)?;
    let exposure = settings.is_exposed().then(|| Exposure {
        risk: Risk::PlainHttp,
        shown: format!(
            "on {address} without TLS, the token, the ids and the scores cross the network in the clear"
        ),
        remedies: "Set `tls_certificate` and `tls_key`, or listen on 127.0.0.1. If a proxy adds TLS, run it \
                   on this machine"
            .into(),
    });
    setup.guard().check(progress, exposure)?;
    Service::bind(settings)
}
