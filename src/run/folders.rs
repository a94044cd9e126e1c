//! Which folder each party of a run writes to, and what must be true of it before the work begins.

use std::path::{Path, PathBuf};

use verfed_core::{Result, Role, refuse};
use verfed_data::encoding::Encode;
use verfed_data::model::ModelKind;
use verfed_data::response::Family;

use crate::commands::Setup;
use crate::job::Command;
use crate::output::{Folder, resolved};
use crate::serve::{DecisionLog, QueryLog};
use crate::store::{checkpoint, model};

/// Locks each party's folder under `out`. They are taken in turn, so that of two simulations one gets them
/// all.
pub(super) fn lock(out: Option<&Path>, parties: &[&Setup]) -> Result<Vec<Folder>> {
    let (job, out) = (parties[0].job, root(out, parties[0].command));
    // A job that was given in memory has a name, and no file.
    let mut inputs = Vec::from_iter(Some(job.path()).filter(|path| path.is_file()));
    for Setup { private, .. } in parties {
        inputs.extend(private.input_files());
        inputs.extend(private.features().and_then(|settings| settings.query_log.as_deref()));
        inputs.extend(private.label().and_then(|settings| settings.decision_log.as_deref()));
    }
    parties.iter().map(|setup| Folder::lock(out.join(setup.name()), inputs.iter().copied())).collect()
}

/// Returns the folder that has each party's.
pub(super) fn root(out: Option<&Path>, command: Command) -> PathBuf {
    out.map_or_else(|| Path::new("out").join(command.subcommand().to_string()), Path::to_owned)
}

/// Refuses a folder that is another command's, or in which a file of the user's would be lost.
pub(super) fn claim(setup: &Setup, folder: &mut Folder) -> Result<()> {
    folder.claim(&setup.command.subcommand().to_string(), &expected_files(setup))?;
    protect_checkpoint(setup, folder)?;
    if setup.command == Command::Serve { check_log(setup, folder) } else { Ok(()) }
}

/// Refuses to simulate over an unfinished deployment. A simulation has other keys, so it would start afresh,
/// and that run would be lost at every party.
fn protect_checkpoint(setup: &Setup, folder: &mut Folder) -> Result<()> {
    let path = folder.path().join(checkpoint::FILE);
    let was_deployed = folder.set_deployed(!setup.is_simulated());
    if was_deployed && setup.is_simulated() && !setup.force && path.exists() {
        refuse!(
            "{} is of an unfinished run with --as, which a simulation would discard; use another --out, \
             or --force",
            path.display()
        );
    }
    Ok(())
}

/// Lists the files that the run is sure to write. Any other is checked when it is staged.
fn expected_files(setup: &Setup) -> Vec<&'static str> {
    use Command::{Audit, Demo, Drift, Evaluate, Features, Predict, Sweep, Train};
    let (agreement, is_label) = (&setup.job.agreement, setup.role() == Role::Label);
    let is = |commands: &[Command]| setup.role() != Role::Arbiter && commands.contains(&setup.command);
    let (trains, is_boost) = (is(&[Train, Demo]), agreement.model.kind() == ModelKind::Boost);
    let is_woe = agreement.prepare.encode == Encode::Woe;
    let has_fallback = is_label && trains && !is_boost && agreement.score.fallback.is_some();
    let files = [
        ("run.json", true),
        ("report.html", setup.command.has_report()),
        (model::FILE, trains),
        (checkpoint::FILE, is(&[Train])),
        ("features.csv", trains || is(&[Features])),
        ("bins.csv", trains && is_woe || is(&[Features])),
        (if is_boost { "importance.csv" } else { "coefficients.csv" }, trains),
        ("scorecard.csv", trains && is_woe && !is_boost),
        ("scores.csv", is_label && (trains || is(&[Predict]))),
        (
            "cutoffs.csv",
            is_label && agreement.model.family() == Family::Logistic && (trains || is(&[Evaluate])),
        ),
        ("fallback_coefficients.csv", has_fallback),
        ("fallback_scorecard.csv", has_fallback && is_woe),
        ("drift.csv", is(&[Drift])),
        ("drift_bins.csv", is(&[Drift])),
        ("sweep.csv", is_label && is(&[Sweep, Demo])),
        ("audit.csv", is_label && is(&[Audit, Demo])),
    ];
    files.into_iter().filter_map(|(name, is_written)| is_written.then_some(name)).collect()
}

/// Refuses a service's log that is neither a log nor empty, since it is added to and not replaced.
fn check_log(setup: &Setup, folder: &Folder) -> Result<()> {
    let decisions = setup.private.label().and_then(|settings| settings.decision_log.clone());
    let (kind, log, can_extend): (_, _, fn(&Path) -> bool) = match (setup.private.features(), decisions) {
        (Some(settings), _) => ("query", QueryLog::path(settings, folder.path()), QueryLog::can_extend),
        (_, Some(log)) => ("decision", log, DecisionLog::can_extend),
        _ => return Ok(()),
    };
    let is_read =
        setup.private.input_files().into_iter().any(|input| resolved(&log).starts_with(resolved(input)));
    if is_read || !can_extend(&log) {
        refuse!(
            "{} is not a {kind} log, and `serve` would write to it; set another `{kind}_log`",
            log.display()
        );
    }
    Ok(())
}
