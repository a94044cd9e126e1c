//! A party's own limits, and rules of thumb by which its results will not spell out another's data.

use super::party::Party;
use crate::error::{Result, refuse};
use crate::job::{PartyId, Risk};
use crate::privacy::Labels;
use crate::words::{count, grouped, keyword};

/// Training rows for each sum that a party learns. With about two, linear programming finds every
/// label; with about one, plain elimination finds every score.
const ROWS_A_SUM_TO_WARN: usize = 20;
const ROWS_A_SUM_TO_REFUSE: usize = 4;
const ROWS_A_SCORE_SUM_TO_REFUSE: usize = 2;
/// Sums are exact, so among this few rows even a handful of them can be searched through.
const FEW_ROWS: usize = 200;
/// Counts of a class with fewer rows than this come close to naming each one's bins.
const FEW_OF_A_CLASS: usize = 20;

/// Stops this party before it discloses what `shown` describes, unless its `accept` names the risk.
///
/// `ways_out` lists the remedies other than accepting. A simulation runs on, and says that a deployment would not.
pub(super) fn require_acceptance(party: &mut Party, risk: Risk, shown: &str, ways_out: &str) -> Result<()> {
    let name = keyword(&risk);
    if party.private.accept.contains(&risk) {
        party.context.progress.note(format!("{shown}; {} accepts that as `{name}`", party.name()));
        return Ok(());
    }
    let table = format!("[parties.{}.private]", party.name());
    let refusal = format!("{shown}. {ways_out}, or agree to it with accept = [\"{name}\"] in {table}");
    if !party.outcome.simulated {
        refuse!("{refusal}");
    }
    party.context.progress.warn(format!("a deployment would be refused: {refusal}"));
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

/// For a job without label privacy, in which each feature party learns `sums` sums over the labels.
pub(super) fn check_feature_party_sums(
    party: &mut Party,
    sums: impl Fn(PartyId) -> usize,
    rows: usize,
) -> Result<()> {
    let roster = &party.job.roster;
    let (partners, remedy) = (roster.feature_parties(), "drop columns, add rows, or set `label_epsilon`");
    for &partner in &partners {
        let danger = danger(roster.name(partner), sums(partner), rows, "labels");
        check(party, rows, sums(partner), ROWS_A_SUM_TO_REFUSE, danger, remedy)?;
    }
    let total = partners.iter().map(|&partner| sums(partner)).sum();
    if partners.len() > 1 {
        check(
            party,
            rows,
            total,
            0,
            danger("a coalition of the feature parties", total, rows, "labels"),
            remedy,
        )?;
    }
    if rows < FEW_ROWS && total > 0 {
        party.context.progress.warn(format!(
            "with under {FEW_ROWS} training rows, exact sums can give labels away; set `label_epsilon`"
        ));
    }
    Ok(())
}

pub(super) fn check_label_party_sums(party: &mut Party, sums: usize, rows: usize) -> Result<()> {
    let danger =
        danger(party.job.roster.name(party.job.roster.label_party()), sums, rows, "its partners' scores");
    check(party, rows, sums, ROWS_A_SCORE_SUM_TO_REFUSE, danger, "drop columns or add rows")
}

/// Each of the label party's columns gives it one exact equation in every column of a partner.
pub(super) fn check_correlations(party: &mut Party, sums: usize, rows: usize) -> Result<()> {
    let danger =
        danger(party.job.roster.name(party.job.roster.label_party()), sums, rows, "its partners' columns");
    check(party, rows, sums, ROWS_A_SUM_TO_REFUSE, danger, "drop columns or add rows")
}

/// Whether the labelled rows have enough of each class to be counted in a partner's bins. Warns if not.
pub(super) fn can_count(party: &mut Party, labels: &Labels, labelled: &[bool]) -> bool {
    let enough =
        rarer_class(labels.iter().zip(labelled).filter(|row| *row.1).map(|row| row.0)) >= FEW_OF_A_CLASS;
    if !enough {
        party.context.progress.warn(format!(
            "there is no fresh WOE: with under {FEW_OF_A_CLASS} labelled rows of a class, counts would show those rows' bins"
        ));
    }
    enough
}

pub(super) fn check_rare_class(party: &mut Party, labels: &Labels) {
    if rarer_class(labels.iter()) < FEW_OF_A_CLASS {
        party.context.progress.warn(format!(
            "under {FEW_OF_A_CLASS} training rows have the rarer label, so counts by bin come close to showing those rows' bins"
        ));
    }
}

/// A rare class can vanish among the flips, and the fit then has nothing to find.
pub(super) fn check_signal(party: &mut Party, labels: &Labels) {
    let Some((epsilon, flip_rate)) = labels.epsilon().map(|epsilon| (epsilon.get(), epsilon.flip_rate()))
    else {
        return;
    };
    let rate = labels.iter().filter(|&&label| label).count() as f64 / labels.len() as f64;
    if rate.min(1.0 - rate) - flip_rate < 2.0 * (flip_rate * (1.0 - flip_rate) / labels.len() as f64).sqrt() {
        let danger = "the rarer class hardly shows among the flipped labels";
        party.context.progress.warn(format!("at ε = {epsilon}, {danger}; use more rows or a larger ε"));
    }
}

fn rarer_class<'a>(labels: impl Iterator<Item = &'a bool>) -> usize {
    let mut sizes = [0; 2];
    labels.for_each(|&label| sizes[usize::from(label)] += 1);
    sizes[0].min(sizes[1])
}

fn danger(who: &str, sums: usize, rows: usize, what: &str) -> String {
    format!(
        "{who} learns {} over {} training rows, and may work out {what}",
        count(sums, "sum"),
        grouped(rows)
    )
}

fn check(
    party: &mut Party,
    rows: usize,
    sums: usize,
    least: usize,
    danger: String,
    remedy: &str,
) -> Result<()> {
    if rows < least * sums && !party.outcome.simulated {
        refuse!("{danger}; at least {least} rows a column or bin are needed, so {remedy}");
    }
    if rows < ROWS_A_SUM_TO_WARN * sums {
        party
            .context
            .progress
            .warn(format!("{danger}; {ROWS_A_SUM_TO_WARN} rows a column or bin are advised, so {remedy}"));
    }
    Ok(())
}
