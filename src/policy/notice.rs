//! The disclosures of each command, which are those of its protocols, and the notice that prints them.

use verfed_core::{Progress, Roster};
use verfed_data::encoding::Encode;
use verfed_data::table::{Duplicates, MIN_LEVEL_ROWS};
use verfed_data::trained::Model;
use verfed_protocols::disclosure::Learner::{FeatureParties, Holders, LabelParty};
use verfed_protocols::disclosure::{Disclosure, Subject};
use verfed_protocols::scoring::{self, Scoring};
use verfed_protocols::{align, features};

use crate::checkpoint::PendingEvaluation;
use crate::job::{Agreement, Command, Private, Sharing};

/// The step below which a rounded part is all but exact.
const FINE_SCORE_STEP: f64 = 1.0 / 1024.0;

/// The statements of what a run discloses, which it prints. `run.json` and the report repeat them.
pub struct Notice {
    roster: Roster,
    /// Whether it prints the command's disclosures. In a simulation every party would print the same.
    prints_shared: bool,
    /// The statements of the command's disclosures.
    shared: Vec<String>,
    /// The statements of what this party's private table discloses or protects.
    own: Vec<String>,
}

impl Notice {
    pub fn new(roster: &Roster, prints_shared: bool, own: Vec<String>) -> Self {
        Self { roster: roster.clone(), prints_shared, shared: Vec::new(), own }
    }

    /// Records the command's disclosures without printing them.
    pub fn record(&mut self, disclosures: &[Disclosure]) {
        self.shared.extend(disclosures.iter().map(|disclosure| disclosure.statement(&self.roster)));
    }

    /// Records the command's disclosures, and prints them before anything is disclosed.
    pub fn announce(&mut self, disclosures: &[Disclosure], progress: &Progress) {
        self.record(disclosures);
        for statement in self.shared.iter().filter(|_| self.prints_shared).chain(&self.own) {
            progress.note(statement);
        }
    }

    /// Lists the command's statements, and then this party's own.
    pub fn statements(&self) -> Vec<String> {
        [&self.shared[..], &self.own].concat()
    }
}

/// States what a party's private table discloses or protects in a command.
pub fn of_private_table(roster: &Roster, name: &str, private: &Private, command: Command) -> Vec<String> {
    match command.subcommand() {
        Command::Align => Vec::new(),
        Command::Predict | Command::Evaluate | Command::Drift | Command::Serve => {
            of_columns(roster, name, private)
        }
        _ => [of_columns(roster, name, private), of_split(roster, private)].concat(),
    }
}

/// States what its settings for columns disclose or protect.
fn of_columns(roster: &Roster, name: &str, private: &Private) -> Vec<String> {
    let Sharing { names, bins, coefficients, reasons, score_step, bands_only } = private.sharing();
    let chosen = [
        (
            names,
            format!("learns the names of the columns of {name} that are binned or shared (`share_names`)"),
        ),
        (bins, format!("learns the edges, levels and points of the bins of {name} (`share_bins`)")),
        (
            coefficients,
            format!("learns the coefficients and effects of the columns of {name} (`share_coefficients`)"),
        ),
        (
            reasons,
            format!(
                "learns, under a linear model, up to four columns of {name} that raise each scored row's \
                 risk and by how much, and so that row's bins or rough values there (`share_reasons`)"
            ),
        ),
        (
            private.table.duplicates == Duplicates::Aggregate && private.features().is_some(),
            format!("learns, if it sets `test_from`, whether and when the window of {name} ends"),
        ),
        (bands_only, format!("gets only each row's band and no score, since {name} sets `bands_only`")),
        (
            !bands_only && score_step.is_some_and(|step| step < FINE_SCORE_STEP),
            format!(
                "gets parts of scores from {name} so exact that one can give its row's values away \
                 (`score_step`)"
            ),
        ),
    ];
    let chosen = chosen
        .into_iter()
        .filter(|(is_set, _)| *is_set)
        .map(|(_, predicate)| Disclosure::new(LabelParty, Subject::Columns, predicate).statement(roster));
    let guarantees = private.table.embeddings.iter().filter_map(|(column, protection)| {
        Some(format!("each vector of {name}.{column} is {}", protection.guarantee()?))
    });
    chosen.chain(guarantees).collect()
}

/// States what the label party's own way of splitting its rows discloses.
fn of_split(roster: &Roster, private: &Private) -> Vec<String> {
    let Some(settings) = private.label() else { return Vec::new() };
    let by_date =
        settings.test_from.as_ref().map(|_| "learns that the held-out rows are the later ones (`test_from`)");
    let by_group = settings.group.as_ref().map(|_| {
        "sees the rows of a group on one side of the split, and over many runs can tell which belong \
         together (`group`)"
    });
    let statement = |predicate| Disclosure::new(FeatureParties, Subject::Ids, predicate).statement(roster);
    by_date.into_iter().chain(by_group).map(statement).collect()
}

/// States what each partner has chosen to share with the label party in a training run.
pub fn of_shared(model: &Model, PendingEvaluation { tables, joint, .. }: &PendingEvaluation) -> Vec<String> {
    let of_partner = |partner: &String| {
        let mut columns = tables.features.iter().filter(|row| row.party == *partner);
        let shared = [
            (
                columns.any(|row| row.bins.iter().any(|bin| bin.values.is_some())),
                "the edges and levels of its bins",
            ),
            (tables.coefficients.iter().any(|row| row.party == *partner), "its coefficients"),
            (
                joint.reason_names.iter().any(|name| name.starts_with(&format!("{partner}."))),
                "its columns' names, and which of them raise each scored row's risk most",
            ),
        ];
        let shared: Vec<_> =
            shared.into_iter().filter_map(|(is_shared, what)| is_shared.then_some(what)).collect();
        (!shared.is_empty())
            .then(|| format!("{partner} has chosen to show {} {}", model.party, shared.join("; ")))
    };
    model.parties.iter().filter(|party| **party != model.party).filter_map(of_partner).collect()
}

/// Lists the disclosures of `align`, with those of the count that `min_overlap` takes first.
pub fn of_alignment(roster: &Roster, agreement: &Agreement) -> Vec<Disclosure> {
    let count = agreement.align.min_overlap.map(|_| align::count_disclosure(&agreement.align));
    let cached = agreement.cached_dataset(roster).map(|_| align::cached_disclosure());
    count.into_iter().chain(align::disclosures(roster)).chain(cached).collect()
}

/// Lists the disclosures of `train`.
pub fn of_training(roster: &Roster, agreement: &Agreement) -> Vec<Disclosure> {
    let (model, mut all) = (&agreement.model, of_alignment(roster, agreement));
    if agreement.needs_bins() {
        all.extend(features::disclosures(
            &agreement.select,
            &agreement.privacy,
            agreement.prepare.encode == Encode::Woe,
        ));
    }
    all.extend(model.disclosures(roster, &agreement.prepare, &agreement.privacy));
    all.extend(of_rare_levels(agreement));
    all.extend(of_privacy(agreement));
    let scored = if agreement.split.score_train { "every common row" } else { "each held-out row" };
    let scoring = scoring::disclosure(roster, model.scoring(), scored);
    all.push(if agreement.split.score_train { scoring.named(Some("score-train")) } else { scoring });
    if agreement.score.partner_worth && roster.feature_parties().len() > 1 {
        let predicate = "learns the same again of a model without each partner, whose held-out scores may \
                         show single partners' parts (`partner_worth`)";
        all.push(Disclosure::new(Holders, Subject::Columns, predicate).named(Some("partner-worth")));
    }
    all
}

/// Lists the disclosures of `features`.
pub fn of_features(roster: &Roster, agreement: &Agreement) -> Vec<Disclosure> {
    let sends_woe = agreement.prepare.encode == Encode::Woe && agreement.select.needs_correlations();
    let mut binned = features::disclosures(&agreement.select, &agreement.privacy, sends_woe);
    if roster.has_several_label_parties() {
        binned.splice(1..1, features::pooling_disclosures(roster.label_parties().len()));
    }
    of_alignment(roster, agreement)
        .into_iter()
        .chain(binned)
        .chain(of_rare_levels(agreement))
        .chain(of_privacy(agreement))
        .collect()
}

/// Lists the disclosures of scoring a file with a saved model.
pub fn of_prediction(roster: &Roster, kind: Scoring) -> Vec<Disclosure> {
    let scored = [scoring::disclosure(roster, kind, "each common row"), scoring::doubts_disclosure()];
    align::disclosures(roster).into_iter().chain(scored).collect()
}

/// Lists the disclosures of `evaluate`, with a model of each of these kinds.
pub fn of_evaluation(roster: &Roster, kinds: &[Scoring]) -> Vec<Disclosure> {
    let second = kinds[1..]
        .iter()
        .map(|&kind| scoring::disclosure(roster, kind, "each common row").and("under the second model too"));
    of_prediction(roster, kinds[0]).into_iter().chain(second).collect()
}

/// Lists the disclosures of `serve`.
pub fn of_serving(roster: &Roster, agreement: &Agreement, kind: Scoring) -> Vec<Disclosure> {
    let scored = [scoring::disclosure(roster, kind, "each such row"), scoring::doubts_disclosure()];
    scoring::lookup_disclosures(roster, agreement.score.lookup).into_iter().chain(scored).collect()
}

fn of_rare_levels(agreement: &Agreement) -> Option<Disclosure> {
    let predicate = format!(
        "learns about single rows from a column or level of under {MIN_LEVEL_ROWS} rows, where `min_level` \
         keeps one"
    );
    agreement
        .prepare
        .min_level
        .map(|_| Disclosure::new(Holders, Subject::Columns, predicate).named(Some("min-level")))
}

fn of_privacy(agreement: &Agreement) -> Option<Disclosure> {
    let epsilon = agreement.privacy.label_epsilon?.get();
    let means = match agreement.privacy.gaussian() {
        Some(budget) => format!(
            "sums with Gaussian noise, at ε = {epsilon} and δ = {:e}, provided that it clips its rows as \
             the protocol says",
            budget.delta
        ),
        None => format!("ones that are flipped at ε = {epsilon}"),
    };
    let predicate = format!("learns of the labels in this run only through {means}");
    Some(Disclosure::new(FeatureParties, Subject::PrivateLabels, predicate))
}
