//! The limits that a job and a party's private table set on a command.

use verfed_core::format::{count, grouped};
use verfed_core::{Progress, Result, Role, refuse};
use verfed_net::Simulated;

use crate::job::{Command, Job};

/// Refuses a command that the party's `allow` does not list.
pub fn check_allowed(party: &str, allowed: Option<&[Command]>, command: Command) -> Result<()> {
    let command = command.subcommand();
    if command.needs_permission() && allowed.is_some_and(|allowed| !allowed.contains(&command)) {
        refuse!("`{command}` is not in the `allow` list of {party}");
    }
    Ok(())
}

/// Refuses a protocol that cannot train, or that the job must name and does not. A simulation runs on after
/// the latter.
pub fn check_protocol(
    job: &Job,
    role: Role,
    simulation: Option<Simulated>,
    progress: &mut Progress,
) -> Result<()> {
    job.agreement.check_training().map_err(|cause| job.error(cause.to_string()))?;
    match (job.agreement.model_table().unnamed_protocol(), simulation) {
        (Some(cause), None) => return Err(job.error(cause)),
        (Some(cause), Some(_)) if role == Role::Label => {
            progress.warn(format!("a deployment would be refused: {cause}"))
        }
        _ => {}
    }
    Ok(())
}

/// Refuses to score more rows than the party's `max_scored_rows`.
pub fn check_scored_rows(limit: Option<usize>, rows: usize) -> Result<()> {
    match limit {
        Some(limit) if rows > limit => {
            refuse!(
                "this run would score {}, and `max_scored_rows` is {}",
                count(rows, "row"),
                grouped(limit)
            )
        }
        _ => Ok(()),
    }
}
