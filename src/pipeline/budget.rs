//! The label party's dealings with its privacy ledger.

use std::path::PathBuf;

use super::input::Input;
use super::party::Party;
use crate::error::{Error, Result};
use crate::outcome::Privacy;
use crate::privacy::{Quote, Spending};
use crate::store::ledger::LedgerFile;
use crate::words::count;

/// Refuses a run that would pass `max_epsilon`. It spends nothing.
pub(super) fn check(party: &mut Party, input: &Input) -> Result<()> {
    account(party, input, |ledger, spending| ledger.quote(spending))
}

/// Charges this run, before anything that depends on a label is sent.
pub(super) fn spend(party: &mut Party, input: &Input) -> Result<()> {
    account(party, input, LedgerFile::spend)
}

fn account(
    party: &mut Party,
    input: &Input,
    entry: fn(&mut LedgerFile, &Spending) -> Result<Quote>,
) -> Result<()> {
    let settings = party.job.agreement.privacy;
    let Some(epsilon) = settings.label_epsilon else {
        let unbounded = "`max_epsilon` is set, so this needs `label_epsilon`: a run without it has no bound";
        return settings.max_epsilon.map_or(Ok(()), |_| Err(party.job.error(unbounded)));
    };
    let quote = input.labels.as_ref().map(|labels| {
        let spending = Spending {
            labels,
            ids: &input.id_list(),
            epsilon,
            secret: &party.key.secret(),
            limit: settings.max_epsilon,
        };
        entry(&mut LedgerFile::open(&path(party))?, &spending)
    });
    let quote = quote.transpose()?;
    if let Some(relabelled) = quote.as_ref().map(|quote| quote.relabelled).filter(|&rows| rows > 0) {
        let danger = format!(
            "an earlier run with this ε had other labels for {}, and the same flips would show a partner which; set a new `label_version`, which flips every label afresh and spends ε again",
            count(relabelled, "row")
        );
        if !party.outcome.simulated {
            return Err(Error::own(danger));
        }
        party.context.progress.warn(danger);
    }
    party.outcome.privacy = Some(Privacy {
        label_epsilon: epsilon.get(),
        flip_rate: epsilon.flip_rate(),
        correction: settings.correction,
        spent: quote.map(|quote| quote.total),
    });
    Ok(())
}

/// A simulation discloses nothing, so it must not use up a real budget.
fn path(party: &Party) -> PathBuf {
    let beside_key = party.private.key.as_ref().map(|key| key.with_extension("ledger"));
    let real = party.private.ledger.clone().or(beside_key).filter(|_| !party.outcome.simulated);
    real.unwrap_or_else(|| party.job.folder().join(format!("{}.rehearsal.ledger", party.name())))
}
