//! The limits that a job and a party's private table set on a command.

use verfed_core::format::{count, grouped};
use verfed_core::{Error, Result};

use crate::job::{Command, Job, Sharing};

/// Refuses a command that the party's `allow` does not list.
pub fn check_allowed(party: &str, allowed: Option<&[Command]>, command: Command) -> Result<()> {
    let command = command.subcommand();
    if command.needs_permission() && allowed.is_some_and(|allowed| !allowed.contains(&command)) {
        return Err(Error::own(format!("`{command}` is not in the `allow` list of {party}")).by_rule("allow"));
    }
    Ok(())
}

/// Refuses a job that cannot train a right model, or whose training would show what `bands_only` keeps back.
pub fn check_protocol(job: &Job, sharing: Sharing) -> Result<()> {
    job.agreement.check_training().map_err(|cause| job.error(cause.to_string()))?;
    if sharing.bands_only && !job.agreement.model.is_sealed() {
        return Err(job
            .error(
                "`bands_only` needs protocol = \"sealed\": the others show the label party more than a score",
            )
            .by_rule("bands_only"));
    }
    check_bands(job, sharing)
}

/// Refuses `bands_only` in a job without bands.
pub fn check_bands(job: &Job, sharing: Sharing) -> Result<()> {
    if sharing.bands_only && job.agreement.score.bands.is_none() {
        return Err(job
            .error(
                "`bands_only` needs bands; add a line such as bands = [0.05, 0.2] under [score], in every \
                 copy of the job",
            )
            .by_rule("bands_only"));
    }
    Ok(())
}

/// Refuses to score more rows than the party's `max_scored_rows`.
pub fn check_scored_rows(limit: Option<usize>, rows: usize) -> Result<()> {
    match limit {
        Some(limit) if rows > limit => {
            let why = format!(
                "this run would score {}, and `max_scored_rows` is {}",
                count(rows, "row"),
                grouped(limit)
            );
            Err(Error::own(why).by_rule("max_scored_rows"))
        }
        _ => Ok(()),
    }
}
