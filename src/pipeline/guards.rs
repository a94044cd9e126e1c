//! A party's own limits, and its answer to an exposure of its data.

use super::party::Party;
use crate::error::{Result, refuse};
use crate::guard::sums::{Classes, MIN_CLASS_ROWS};
use crate::guard::{Exposure, Guard};
use crate::job::Risk;
use crate::privacy::Labels;
use crate::words::{count, grouped, keyword};

pub(super) fn guard(party: &Party) -> Guard {
    Guard {
        party: party.name().into(),
        accepted: party.private.accept.clone(),
        simulated: party.key.simulation(),
    }
}

/// Stops this party before an exposure that its `accept` does not name.
pub(super) fn check(party: &mut Party, exposure: Option<Exposure>) -> Result<()> {
    guard(party).check(&mut party.context.progress, exposure)
}

/// The same for what `shown` describes. `ways_out` lists the remedies other than accepting.
pub(super) fn require_acceptance(party: &mut Party, risk: Risk, shown: &str, ways_out: &str) -> Result<()> {
    check(party, Some(Exposure { risk, shown: shown.into(), ways_out: ways_out.into() }))
}

/// Refuses a protocol that the job must name and does not. A simulation runs on.
pub(super) fn check_protocol(party: &mut Party) -> Result<()> {
    let model = &party.job.agreement.model;
    party.job.agreement.check_training().map_err(|cause| party.job.error(cause.to_string()))?;
    match (model.unnamed_protocol(), party.key.simulation()) {
        (Some(cause), None) => return Err(party.job.error(cause)),
        (Some(cause), Some(_)) if party.context.link.me() == party.job.roster.label_party() => {
            party.context.progress.warn(format!("a deployment would be refused: {cause}"));
        }
        _ => {}
    }
    Ok(())
}

/// `check` discloses nothing, and the commands that only simulate are the party's own affair.
pub(super) fn check_allowed(party: &Party) -> Result<()> {
    let (command, Some(allowed)) = (party.outcome.command, &party.private.allow) else { return Ok(()) };
    if !["check", "sweep", "audit"].contains(&command)
        && !allowed.iter().any(|allowed| keyword(allowed) == command)
    {
        refuse!("`{command}` is not in the `allow` list of {}", party.name());
    }
    Ok(())
}

pub(super) fn check_scored_rows(party: &Party, rows: usize) -> Result<()> {
    match party.private.max_scored_rows {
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

/// Whether the labelled rows have enough of each class to be counted in a partner's bins. Warns if not.
pub(super) fn can_count(party: &mut Party, labels: &Labels, labelled: &[bool]) -> bool {
    let enough = Classes::of(labels.iter().zip(labelled).filter(|row| *row.1).map(|row| row.0)).rarer()
        >= MIN_CLASS_ROWS;
    if !enough {
        party.context.progress.warn(format!(
            "there is no fresh WOE: with under {MIN_CLASS_ROWS} labelled rows of a class, counts would show those rows' bins"
        ));
    }
    enough
}
