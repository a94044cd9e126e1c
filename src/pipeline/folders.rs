//! Which folder each party of a run writes to, and what must be true of it before the work begins.

use std::path::Path;

use super::Run;
use super::party::{Party, Seat};
use super::serve::QueryLog;
use crate::error::{Result, refuse};
use crate::job::{Encode, Kind, Private, Role};
use crate::output::{Folder, resolved};
use crate::store::{checkpoint, model};
use crate::table::Source;

/// Locks each seat's folder. They are taken in turn, so that of two simulations one gets them all.
pub(super) fn lock(run: &Run, command: &str, seats: &[Seat]) -> Result<Vec<Folder>> {
    let out = run.out.clone().unwrap_or_else(|| Path::new("out").join(command));
    // A job that was given in memory has a name, and no file.
    let job_file = Some(run.job.path()).filter(|path| path.is_file());
    let lock = |seat: &Seat| {
        let files =
            seats.iter().flat_map(|seat| inputs(&seat.private).chain(seat.private.query_log.as_deref()));
        Folder::lock(out.join(run.job.roster.name(seat.link.me())), files.chain(job_file))
    };
    seats.iter().map(lock).collect()
}

/// Refuses a folder that is another command's, or in which a file of the user's would be lost.
pub(super) fn claim(party: &mut Party) -> Result<()> {
    let (command, names) = (party.outcome.command, expected_files(party));
    party.folder.claim(command, &names)?;
    protect_checkpoint(party)?;
    if command == "serve" && party.role() == Role::Features { check_query_log(party) } else { Ok(()) }
}

/// A simulation has other keys, so it would start afresh, and the unfinished run would be lost at every party.
fn protect_checkpoint(party: &mut Party) -> Result<()> {
    let (simulated, path) = (party.outcome.simulated, party.folder.path().join(checkpoint::FILE));
    let was_deployed = party.folder.set_deployed(!simulated);
    if was_deployed && simulated && !party.force && path.exists() {
        refuse!(
            "{} is of an unfinished run with --as, which a simulation would discard; use another --out, or --force",
            path.display()
        );
    }
    Ok(())
}

fn inputs(private: &Private) -> impl Iterator<Item = &Path> {
    let Private { data, key, ledger, token_file, tls_certificate, tls_key, .. } = private;
    let data = if let Some(Source::File(path)) = data { Some(path.as_path()) } else { None };
    [key, ledger, token_file, tls_certificate, tls_key].into_iter().filter_map(Option::as_deref).chain(data)
}

/// The files that the run is sure to write. Any other is checked when it is staged.
fn expected_files(party: &Party) -> Vec<&'static str> {
    let (agreement, is_label) = (&party.job.agreement, party.role() == Role::Label);
    let is = |commands: &[&str]| party.role() != Role::Arbiter && commands.contains(&party.outcome.command);
    let (trains, is_boost) = (is(&["train", "demo"]), agreement.model.kind == Kind::Boost);
    let is_woe = agreement.prepare.encode == Encode::Woe;
    let files = [
        ("run.json", true),
        ("report.html", party.has_report()),
        (model::FILE, trains),
        (checkpoint::FILE, is(&["train"])),
        ("features.csv", trains || is(&["features"])),
        ("bins.csv", trains && is_woe || is(&["features"])),
        (if is_boost { "importance.csv" } else { "coefficients.csv" }, trains),
        ("scorecard.csv", trains && is_woe && !is_boost),
        ("scores.csv", is_label && (trains || is(&["predict"]))),
        ("drift.csv", is(&["drift"])),
        ("drift_bins.csv", is(&["drift"])),
        ("sweep.csv", is_label && is(&["sweep", "demo"])),
        ("audit.csv", is_label && is(&["audit", "demo"])),
    ];
    files.into_iter().filter_map(|(name, is_written)| is_written.then_some(name)).collect()
}

/// The log is added to and not replaced, so it must be a log already, or empty.
fn check_query_log(party: &Party) -> Result<()> {
    let log = QueryLog::path_of(party);
    let is_read = inputs(&party.private).any(|input| resolved(&log).starts_with(resolved(input)));
    if is_read || !QueryLog::can_extend(&log) {
        refuse!(
            "{} is not a query log, and `serve` would write to it; set another `query_log`",
            log.display()
        );
    }
    Ok(())
}
