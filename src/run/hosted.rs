//! A node's side of one run, on a link that its partner has opened.

use std::path::{Path, PathBuf};

use verfed_core::{Observer, Result};
use verfed_net::Link;

use super::launch::{self, PartyStart};
use crate::commands::{Setup, align, check, drift, evaluate, features, predict, serve, train};
use crate::job::Command;
use crate::outcome::Outcome;
use crate::output::Folder;
use crate::session::Session;
use crate::threads;

/// Runs the setup's command, with the models in these folders and with its results in `out`.
pub fn run_hosted(
    setup: Setup,
    link: Link,
    models: &[PathBuf],
    out: &Path,
    observer: Observer,
) -> Result<Outcome> {
    let models: Vec<_> = models.iter().map(PathBuf::as_path).collect();
    let command = |setup: &Setup, session: &mut Session, folder: &mut Folder| match setup.command {
        Command::Check => check::run(setup, session),
        Command::Align => align::run(setup, session, folder),
        Command::Count => align::count(setup, session, folder),
        Command::Features => features::run(setup, session, folder),
        Command::Train => train::run(setup, session, folder),
        Command::Predict => predict::run(setup, session, folder, models[0]),
        Command::Evaluate => evaluate::run(setup, session, folder, &models),
        Command::Drift => drift::run(setup, session, folder, models[0]),
        Command::Serve => {
            serve::run(setup, session, folder, serve::Options { model_folders: &models, listen: None })
        }
        Command::Sweep | Command::Audit | Command::Demo => unreachable!("no proposal names a simulation"),
    };
    let pool = threads::pool(0)?;
    let pins = setup.job.pins()?;
    Ok(launch::run_all(
        vec![PartyStart::new(setup, pins, link)],
        vec![&pool],
        Some(out),
        Some(&observer),
        &command,
    )?
    .remove(0))
}
