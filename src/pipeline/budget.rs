//! The label party's dealings with its privacy ledger.

use super::guards;
use super::input::Input;
use super::party::Party;
use crate::error::{Error, Result};
use crate::job::{Epsilon, PartyId, Risk};
use crate::outcome::Privacy;
use crate::privacy::{Entry, Ledger, Partner, Spellings, Spending};
use crate::store::ledger::{self, LedgerFile, Location};
use crate::table::Ids;
use crate::words::count;

/// Makes the ledger's refusals, and spends nothing. It also gives each label the coin that it had before.
pub(super) fn check(party: &mut Party, input: &mut Input) -> Result<()> {
    let settings = party.job.agreement.privacy;
    if settings.label_epsilon.is_none() && settings.max_epsilon.is_some() {
        let unbounded = "`max_epsilon` is set, so this needs `label_epsilon`: a run without it has no bound";
        return Err(party.job.error(unbounded));
    }
    party.outcome.privacy = settings.label_epsilon.map(|epsilon| Privacy::new(epsilon, settings.correction));
    let Some(labels) = &mut input.labels else { return Ok(()) };
    let file = open(party)?;
    let Some(epsilon) = settings.label_epsilon else { return guard_true_labels(party, input, &file.ledger) };
    if let Some(restart) = file.ledger.restart() {
        labels.flip_since(restart);
    }
    let (people, secret) = (&people(&input.ids, &input.rows), &party.key.secret());
    labels.keep_names(file.ledger.earlier_names(&Spending { labels, people, epsilon, secret, limit: None }));
    price(party, input, epsilon, &file.ledger).map(drop)
}

/// Enters this run in the ledger, before anything that depends on a label is sent.
pub(super) fn spend(party: &mut Party, input: &Input) -> Result<()> {
    let epsilon = party.job.agreement.privacy.label_epsilon;
    // In a simulation no partner sees anything, so true labels leave no mark.
    if input.labels.is_none() || epsilon.is_none() && party.outcome.simulated {
        return Ok(());
    }
    let location = location(party);
    let lock = location.lock();
    let mut file = location.read()?;
    // Another run may have drawn since the check.
    if epsilon.is_none() && !party.private.accept.contains(&Risk::TrueLabels) {
        guard_true_labels(party, input, &file.ledger)?;
    }
    let entries = match epsilon {
        Some(epsilon) => price(party, input, epsilon, &file.ledger)?,
        None => file.ledger.true_runs(&partners(party)),
    };
    let can_start = location.check_start(&file);
    if can_start.is_err() && !asks_for_ledger(party) {
        party.context.progress.warn(
            "the key file is read-only and has no ledger, so a later run with `label_epsilon` will not know that \
             this one used true labels; set `ledger` to keep one",
        );
        return Ok(());
    }
    can_start?;
    location.save(&mut file, &entries, &lock)?;
    if let Err(cause) = location.record_in_key(&file)?
        && !entries.is_empty()
    {
        party.context.progress.warn(format!(
            "the key file cannot be written ({cause}), so it will not notice if an older copy of {} is put back",
            location.path.display()
        ));
    }
    Ok(())
}

/// Reads the ledger, and shows before any partner is met that it can be kept.
fn open(party: &Party) -> Result<LedgerFile> {
    let location = location(party);
    if !asks_for_ledger(party) && !location.path.exists() {
        return location.read();
    }
    let lock = location.lock();
    let mut file = location.read()?;
    if asks_for_ledger(party) {
        lock.as_ref().map_err(Error::clone)?;
        location.check_start(&file)?;
    }
    // A key of format 1 learns of its ledger now, so that deleting it is no way round a refusal.
    if file.exists() && location.record.is_none() && lock.is_ok() {
        location.save(&mut file, &[], &lock)?;
        location.record_in_key(&file)?.ok();
    }
    Ok(file)
}

/// Puts what a private run comes to in the outcome, and returns the entries that charge it.
fn price(party: &mut Party, input: &Input, epsilon: Epsilon, ledger: &Ledger) -> Result<Vec<Entry>> {
    let (settings, people) = (party.job.agreement.privacy, &people(&input.ids, &input.rows));
    let labels = input.labels.as_ref().expect("only the label party has a ledger");
    let spending =
        Spending { labels, people, epsilon, secret: &party.key.secret(), limit: settings.max_epsilon };
    let quote = ledger.price(&spending).map_err(|error| error.within(location(party).path.display()))?;
    if quote.relabelled > 0 {
        let danger = format!(
            "an earlier run with this ε had other labels for {}, and the same flips would show a partner which; set a new `label_version`, which flips every label afresh and spends ε again",
            count(quote.relabelled, "row")
        );
        if !party.outcome.simulated {
            return Err(Error::own(danger));
        }
        party.context.progress.warn(format!("a deployment would be refused: {danger}"));
    }
    let told = ledger.told_true_labels(&partners(party));
    let roster = &party.job.roster;
    let is_bounded = |&partner: &PartyId| !told.iter().any(|name| name == roster.name(partner));
    party.outcome.privacy = Some(Privacy {
        spent: roster.feature_parties().iter().any(is_bounded).then_some(quote.total),
        no_guarantee_towards: told,
        ledger_restarted: ledger.restart().is_some(),
        ..Privacy::new(epsilon, settings.correction)
    });
    Ok(quote.entries)
}

/// Refuses true labels under a key that has given label privacy, unless the party accepts that.
///
/// A table in which nobody is found is refused too, since it may have the same people under other ids.
fn guard_true_labels(party: &mut Party, input: &Input, ledger: &Ledger) -> Result<()> {
    if !ledger.has_draws() {
        return Ok(());
    }
    let who = match ledger.count_charged(&people(&input.ids, &input.rows)) {
        // A simulation's ledger serves every job in its folder.
        0 if party.outcome.simulated => return Ok(()),
        0 => "people who may be in this table, under other ids,".into(),
        rows => format!("{} of this table", count(rows, "row")),
    };
    let path = location(party).path;
    let shown = format!(
        "{} shows that {who} had label privacy, and this job would use their true labels",
        path.display()
    );
    guards::require_acceptance(party, Risk::TrueLabels, &shown, "Set `label_epsilon` under [privacy]")
}

/// Whether the job says that a ledger is to be kept. Any other job keeps one where it can.
fn asks_for_ledger(party: &Party) -> bool {
    party.job.agreement.privacy.label_epsilon.is_some()
        || party.private.ledger.is_some() && !party.outcome.simulated
}

fn people<'a>(ids: &'a Ids, rows: &[usize]) -> Vec<Spellings<'a>> {
    rows.iter().map(|&row| ids.spellings(row)).collect()
}

/// Every other party. An arbiter decrypts sums over the labels, so it is one.
fn partners(party: &Party) -> Vec<Partner> {
    let partner = |id| {
        let name = party.job.roster.name(id);
        let pin = party.job.agreement.parties[name].fingerprint;
        Partner { name: name.into(), fingerprint: pin.map(String::from).unwrap_or_default() }
    };
    let roster = &party.job.roster;
    roster.ids().filter(|&id| id != roster.label_party()).map(partner).collect()
}

/// A simulation discloses nothing, so it must not use up a real budget.
fn location(party: &Party) -> Location {
    let key = party.private.key.clone().filter(|_| !party.outcome.simulated);
    let path = match &key {
        Some(key) => party.private.ledger.clone().unwrap_or_else(|| ledger::beside(key)),
        None => party.job.folder().join(format!("{}.rehearsal.ledger", party.name())),
    };
    Location { path, key, record: party.key.ledger().cloned() }
}
