//! The disclosures of each command, which are those of its protocols, and the notice that prints them.

use super::party::Party;
use crate::disclosure::Learner::{FeatureParties, Holders, LabelParty};
use crate::disclosure::{Disclosure, Subject};
use crate::job::{Agreement, Cipher, Encode, Kind, Protocol, Roster};
use crate::table::MIN_LEVEL_ROWS;
use crate::{align, boost, features, logistic, scoring};

/// Below this, a rounded part is all but exact.
const FINE_SCORE_STEP: f64 = 1.0 / 1024.0;

/// Tells the person what this command discloses, before it does, and records it.
pub(super) fn announce(party: &mut Party, disclosures: Vec<Disclosure>) {
    let own = party.outcome.disclosures.len();
    record(party, disclosures);
    // In a simulation every party would say the same, but for what is its own.
    let speaks = !party.outcome.simulated || party.context.link.me() == party.job.roster.label_party();
    let skipped = if speaks { 0 } else { party.outcome.disclosures.len() - own };
    party.outcome.disclosures[skipped..].iter().for_each(|statement| party.context.progress.note(statement));
}

/// Puts them in `run.json` and the report, before those that the party's own settings have added.
pub(super) fn record(party: &mut Party, disclosures: Vec<Disclosure>) {
    let statements = disclosures.iter().map(|disclosure| disclosure.statement(&party.job.roster));
    party.outcome.disclosures.splice(0..0, statements);
}

/// Adds what this party's private table discloses or protects. It is announced with the rest.
pub(super) fn add_own(party: &mut Party) {
    let (private, roster, name) = (&party.private, &party.job.roster, party.name());
    let is_partner = party.context.link.me() != roster.label_party();
    let chosen = [
        (
            private.share_names,
            format!("learns the names of the columns of {name} that are binned (`share_names`)"),
        ),
        (
            private.share_bins,
            format!("learns the edges, levels and points of the bins of {name} (`share_bins`)"),
        ),
        (
            private.score_step.is_some_and(|step| step < FINE_SCORE_STEP),
            format!(
                "gets parts of scores from {name} so exact that one can give its row's values away (`score_step`)"
            ),
        ),
    ];
    let chosen = chosen.into_iter().filter(|(is_set, _)| *is_set && is_partner);
    let chosen = chosen
        .map(|(_, predicate)| Disclosure::new(LabelParty, Subject::Columns, predicate).statement(roster));
    let guarantees = private.embeddings.iter().filter_map(|(column, protection)| {
        Some(format!("each vector of {name}.{column} is {}", protection.guarantee()?))
    });
    party.outcome.disclosures.extend(chosen.chain(guarantees));
}

pub(super) fn of_training(roster: &Roster, agreement: &Agreement) -> Vec<Disclosure> {
    let (model, mut all) = (&agreement.model, align::disclosures(roster));
    if agreement.needs_bins() {
        all.extend(features::disclosures(agreement, agreement.prepare.encode == Encode::Woe));
    }
    all.extend(match model.kind {
        Kind::Logistic => logistic::disclosures(roster, agreement),
        Kind::Boost => boost::disclosures(agreement),
    });
    if model.cipher == Cipher::Plain && ![Protocol::Open, Protocol::NoisyResiduals].contains(&model.protocol)
    {
        let (subject, labels) = Subject::labels(&agreement.privacy);
        let predicate =
            format!("reads every message, as cipher = \"plain\" encrypts nothing, which discloses {labels}");
        all.push(Disclosure::new(FeatureParties, subject, predicate));
    }
    if agreement.prepare.min_level.is_some() {
        let predicate = format!(
            "learns about single rows from a column or level of under {MIN_LEVEL_ROWS} rows, where `min_level` keeps one"
        );
        all.push(Disclosure::new(Holders, Subject::Columns, predicate));
    }
    all.extend(of_privacy(agreement));
    let scored = if agreement.split.score_train { "every common row" } else { "each held-out row" };
    all.push(scoring::disclosure(roster, model.kind, scored));
    all
}

pub(super) fn of_features(roster: &Roster, agreement: &Agreement) -> Vec<Disclosure> {
    let sends_woe = agreement.prepare.encode == Encode::Woe && agreement.select.needs_correlations();
    let studied = features::disclosures(agreement, sends_woe);
    align::disclosures(roster).into_iter().chain(studied).chain(of_privacy(agreement)).collect()
}

pub(super) fn of_prediction(roster: &Roster, kind: Kind) -> Vec<Disclosure> {
    let scored = [scoring::disclosure(roster, kind, "each common row"), scoring::doubts_disclosure()];
    align::disclosures(roster).into_iter().chain(scored).collect()
}

pub(super) fn of_serving(roster: &Roster, kind: Kind) -> Vec<Disclosure> {
    let scored = [scoring::disclosure(roster, kind, "each such row"), scoring::doubts_disclosure()];
    scoring::lookup_disclosures(roster).into_iter().chain(scored).collect()
}

fn of_privacy(agreement: &Agreement) -> Option<Disclosure> {
    let epsilon = agreement.privacy.label_epsilon?.get();
    let predicate =
        format!("learns of the labels in this run only through ones that are flipped at ε = {epsilon}");
    Some(Disclosure::new(FeatureParties, Subject::FlippedLabels, predicate))
}
