//! What each party learns, in the words that a run prints and records. `docs/security.md` has the rest.

use super::party::Party;
use crate::align::COUNT_DELTA;
use crate::job::{Agreement, Cipher, Encode, Kind, Optimizer, Protocol, Roster};

pub(super) const OF_PADDING: &str = "a party whose ids are padded with zeros tells its partners their length";

/// Tells the person what this command discloses, before it does.
pub(super) fn announce(party: &mut Party, statements: Vec<String>) {
    // In a simulation every party would say the same, but for what is its own.
    let speaks = !party.outcome.simulated || party.context.link.me() == party.job.roster.label_party();
    statements
        .iter()
        .filter(|_| speaks)
        .chain(&party.outcome.disclosures)
        .for_each(|statement| party.context.progress.note(statement));
    party.outcome.disclosures.splice(0..0, statements);
}

/// Of this party's own `embeddings`, for a command that reads them. They are announced with the rest.
pub(super) fn add_embeddings(party: &mut Party) {
    for (name, protection) in &party.private.embeddings {
        let statement = |guarantee| format!("each vector of {} is {guarantee}", party.qualified(name));
        let statement = protection.guarantee().map(statement);
        party.outcome.disclosures.extend(statement);
    }
}

pub(super) fn of_alignment(roster: &Roster) -> Vec<String> {
    let Names { label, partners, several, .. } = Names::of(roster);
    let mut statements = vec![
        format!("{label} and {partners} learn which ids are common, and how many the other has"),
        OF_PADDING.into(),
    ];
    if several {
        statements.push(format!("{label} also learns which of its ids each feature party has"));
    }
    statements
}

/// `--count-only`, or the count that `min_overlap` takes first.
pub(super) fn of_count(roster: &Roster, agreement: &Agreement) -> String {
    let Names { label, partners, .. } = Names::of(roster);
    let number = agreement.align.count_epsilon.map_or("the number of common ids".into(), |epsilon| {
        format!("the number of common ids plus noise (ε = {}, δ = {COUNT_DELTA:e})", epsilon.get())
    });
    format!("a count shows {label} and {partners} {number}, and how many the other has, but no id")
}

pub(super) fn of_training(roster: &Roster, agreement: &Agreement) -> Vec<String> {
    let labels = if agreement.privacy.label_epsilon.is_some() { "the flipped labels" } else { "the labels" };
    let mut statements = of_alignment(roster);
    if agreement.needs_bins() {
        statements.extend(of_bins(roster, agreement, true));
    }
    statements.extend(match agreement.model.kind {
        Kind::Logistic => of_logistic(roster, agreement, labels),
        Kind::Boost => of_trees(roster, agreement, labels),
    });
    statements.extend(of_privacy(Names::of(roster).partners, agreement));
    let scored = if agreement.split.score_train { "every common row" } else { "each held-out row" };
    statements.push(of_scoring(roster, agreement.model.kind, scored));
    statements
}

fn of_trees(roster: &Roster, agreement: &Agreement, labels: &str) -> Vec<String> {
    let Names { label, partners, .. } = Names::of(roster);
    let mut statements = vec![
        format!(
            "trees are not sealed: {partners} sees which training rows share a node, which speaks about {labels} and about the others' columns"
        ),
        format!(
            "{label} sees the side of each split that each training row takes, and histograms from which it can work out many rows' bins at the others"
        ),
    ];
    if agreement.model.cipher == Cipher::Plain {
        statements.push(format!("cipher = \"plain\" encrypts nothing, which discloses {labels}"));
    }
    statements
}

fn of_logistic(roster: &Roster, agreement: &Agreement, labels: &str) -> Vec<String> {
    let (model, Names { label, partners, sum, several }) = (&agreement.model, Names::of(roster));
    let (sgd, mut statements) = (model.optimizer == Optimizer::Sgd, Vec::new());
    if !agreement.prepare.crosses.is_empty() {
        statements.push("both parties to a crossed feature learn its weight, and neither the other's factor nor the product".into());
    }
    statements.push(match (model.protocol, sgd) {
        (_, true) => "each party learns its own gradients, the loss, and the others' column counts".into(),
        (Protocol::Sealed, _) => {
            "each party learns its own gradient, the loss, and the others' column counts, bounds and inner products".into()
        }
        _ => "each party learns its own gradient, the loss, and the others' column counts and inner products".into(),
    });
    if model.protocol != Protocol::Sealed {
        statements.push(format!(
            "{label} sees the part that {sum} adds to every training row's score in every pass, which discloses those features"
        ));
    }
    statements.extend(match model.protocol {
        Protocol::Open => Some(format!("{partners} sees every residual, whose signs disclose {labels}")),
        Protocol::NoisyResiduals => Some(format!(
            "{partners} sees every residual plus Laplace noise, which averages out and discloses {labels}"
        )),
        _ if model.cipher == Cipher::Plain => {
            Some(format!("cipher = \"plain\" encrypts nothing, which discloses {labels}"))
        }
        _ => None,
    });
    if sgd {
        statements.push(format!(
            "SGD discloses {labels}: {partners} can solve for them from its mini-batch gradients"
        ));
    }
    if sgd || model.protocol == Protocol::Open {
        statements.push(format!("as far as {partners} learns residuals, it learns the others' parts of the scores, and so their features"));
    }

    if let Some(arbiter) = roster.arbiter() {
        statements.push(format!(
            "{} decrypts masked sums only, and must collude with no one",
            roster.name(arbiter)
        ));
    }
    if several {
        statements.push(format!(
            "{label} must not collude with feature parties: together they learn the others' parts"
        ));
    }

    statements
}

pub(super) fn of_features(roster: &Roster, agreement: &Agreement) -> Vec<String> {
    let privacy = of_privacy(Names::of(roster).partners, agreement);
    of_alignment(roster).into_iter().chain(of_bins(roster, agreement, false)).chain(privacy).collect()
}

pub(super) fn of_prediction(roster: &Roster, kind: Kind) -> Vec<String> {
    [of_alignment(roster), vec![of_scoring(roster, kind, "each common row")]].concat()
}

pub(super) fn of_serving(roster: &Roster, kind: Kind) -> Vec<String> {
    let Names { label, partners, .. } = Names::of(roster);
    vec![
        format!(
            "{partners} sees which id is asked for, and when; of an id that it lacks it gets a hash, which hides none that can be guessed"
        ),
        format!("{label} learns whether {partners} has each of them, and can ask for any"),
        of_scoring(roster, kind, "each such row"),
    ]
}

fn of_bins(roster: &Roster, agreement: &Agreement, for_model: bool) -> Vec<String> {
    let (Names { label, partners, .. }, correlates) =
        (Names::of(roster), agreement.select.needs_correlations());
    let mut statements = vec![format!(
        "{label} learns the rows and positives in each of the others' bins; {partners} learns which bins merge and which columns are dropped"
    )];
    if agreement.prepare.encode == Encode::Woe && (for_model || correlates) {
        statements
            .push(format!("{partners} learns the WOE of its bins, and so each one's rate of positives"));
    }
    if correlates {
        statements.push(format!("{label} learns the correlation of every pair of columns"));
    }
    statements
}

fn of_privacy(partners: &str, agreement: &Agreement) -> Option<String> {
    let epsilon = agreement.privacy.label_epsilon?.get();
    Some(format!(
        "all that {partners} learns of the labels comes from flipped ones, so the run is private with ε = {epsilon}"
    ))
}

fn of_scoring(roster: &Roster, kind: Kind, rows: &str) -> String {
    let Names { label, sum, .. } = Names::of(roster);
    match kind {
        Kind::Logistic => format!("{label} learns the rounded part that {sum} adds to {rows}'s score"),
        Kind::Boost => format!(
            "{label} learns which leaves the splits of {sum} leave open for {rows}, and so its side of many thresholds"
        ),
    }
}

/// The parties, as the subjects of singular verbs.
struct Names<'a> {
    label: &'a str,
    partners: &'a str,
    sum: String,
    several: bool,
}

impl<'a> Names<'a> {
    fn of(roster: &'a Roster) -> Self {
        let names: Vec<_> =
            roster.feature_parties().into_iter().map(|partner| roster.name(partner)).collect();
        let several = names.len() > 1;
        let partners = if several { "each feature party" } else { names[0] };
        Self { label: roster.name(roster.label_party()), partners, sum: names.join(" + "), several }
    }
}
