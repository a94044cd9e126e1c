//! `verfed drift`: how far the common rows have moved from those of training.
//!
//! ```text
//! features → label   largest index   of its own features, rounded up
//! label → features   labelled        whether enough new rows have a label, of either class, and if so
//! label ⇄ features   …               the counts of `features`, on the saved bins
//! ```
//!
//! Each party measures its own features by itself.

use std::path::Path;

use super::input::Labelling;
use super::party::Party;
use super::saved::Application;
use super::tables::number;
use super::trial::pick;
use super::{engineer, guards};
use crate::bins::{Merging, Tally};
use crate::cross::Cross;
use crate::disclosure::{Disclosure, Learner, Subject};
use crate::error::{Result, refuse};
use crate::features::{self, Binned};
use crate::guard::sums::MIN_CLASS_ROWS;
use crate::job::Role;
use crate::link::Message;
use crate::report::{self, Reweighed};
use crate::stability::{self, Movement, PartnerIndex};
use crate::table::Values;

const LARGEST_INDEX: Message<u16> = Message::new("largest index");
const LABELLED: Message<bool> = Message::new("labelled");

const SCORE: &str = "(score)";
/// The index of a few rows says nothing of drift, and much about those rows' bins.
const MIN_ROWS_TO_SHARE_AN_INDEX: usize = 20;
/// With fewer, no labels could have enough of each class to be counted.
const MIN_LABELLED_ROWS: usize = 2 * MIN_CLASS_ROWS;

pub(super) fn run(party: &mut Party, model_folder: &Path) -> Result<()> {
    let application = Application::read(party, model_folder, Labelling::WherePresent)?;
    let model = &application.model;

    let (common, scores) = application.score(
        party,
        &[
            "learns the largest stability index of each other party's features",
            "learns the counts of its new labels, if it has any, in the others' saved bins",
        ]
        .map(|predicate| Disclosure::new(Learner::LabelParty, Subject::Columns, predicate)),
    )?;
    if common.is_empty() {
        refuse!("there is no common row to compare with training");
    }

    let (mut movements, mut own) = (Vec::new(), Vec::new());
    if let Some(((bins, then), scores)) =
        model.reference.as_ref().and_then(|reference| reference.scores.as_ref()).zip(scores)
    {
        let now = bins.sizes(
            &bins.assign(&Values::Numbers(scores.probabilities), &(0..common.len()).collect::<Vec<_>>()),
        );
        movements.push(Movement { name: SCORE.into(), bin_names: bins.names(), sizes: [then.clone(), now] });
    } else if party.role() == Role::Label {
        party.context.progress.warn("training scored no row, so the score has nothing to be compared with");
    }
    for (index, (feature, column)) in model.predictor.inputs().zip(application.columns()).enumerate() {
        let (bins, codes) = (&feature.bins, feature.bins.assign(&column.values, &common));
        let name = party.qualified(&feature.name);
        if movements.iter().all(|moved| moved.name != name) {
            let sizes = [feature.sizes.clone(), bins.sizes(&codes)];
            movements.push(Movement { name, bin_names: bins.names(), sizes });
        }
        // A factor of a cross has no counts from training to compare with.
        if index < model.predictor.features.len() {
            own.push(Binned::new(&feature.name, bins.clone(), Merging::FixedGroups, false, codes));
        }
    }
    let largest = movements.iter().map(Movement::index).fold(0.0, f64::max);
    let partners = partner_indices(party, largest, common.len())?;
    let reweighed = party.stage("bins", |party| reweigh(party, &application, own, &common))?;

    party.outcome.stability_index =
        Some(partners.iter().map(|partner| partner.index).fold(largest, f64::max));
    party.sections.push(report::drift(&movements, &partners, &reweighed));
    party.stage("save", |party| save(party, &movements, &partners, &reweighed))
}

/// At the label party, each partner's largest index. A partner sends `own` in hundredths, rounded up.
fn partner_indices(party: &mut Party, own: f64, rows: usize) -> Result<Vec<PartnerIndex>> {
    let (roster, is_label) = (&party.job.roster, party.role() == Role::Label);
    if rows < MIN_ROWS_TO_SHARE_AN_INDEX {
        if is_label {
            party.context.progress.warn(format!(
                "with under {MIN_ROWS_TO_SHARE_AN_INDEX} common rows, the partners do not share their stability indices"
            ));
        }
        return Ok(Vec::new());
    }
    let link = &mut party.context.link;
    if !is_label {
        link.send(roster.label_party(), LARGEST_INDEX, &((100.0 * own).ceil() as u16))?;
        return Ok(Vec::new());
    }
    let receive = |partner| {
        let index = f64::from(link.receive(partner, LARGEST_INDEX)?) / 100.0;
        Ok(PartnerIndex { party: roster.name(partner).into(), index })
    };
    roster.feature_parties().into_iter().map(receive).collect()
}

/// At the label party, if it has labels: every feature's counts, then and now.
fn reweigh(
    party: &mut Party,
    Application { model, input, .. }: &Application,
    mut own: Vec<Binned>,
    common: &[usize],
) -> Result<Vec<Reweighed>> {
    let (agreement, roster) = (&party.job.agreement, &party.job.roster);
    let cross = &mut Cross::of(&agreement.model);
    if party.role() != Role::Label {
        if party.context.link.receive(roster.label_party(), LABELLED)? {
            engineer::hide_names(party, &mut own);
            features::count_as_feature_party(&mut party.context, cross, &own, common.len())?;
        }
        return Ok(Vec::new());
    }
    // A partner gets only ciphertexts, and no result, so this spends no privacy budget.
    let labelled = pick(&input.labelled, common);
    let labels = input
        .labels
        .as_ref()
        .map(|labels| labels.release(&input.id_list(), &party.key.secret()).pick(common));
    let can_count = labels.as_ref().is_some_and(|labels| guards::can_count(party, labels, &labelled));
    let labels = labels.filter(|_| are_enough(&labelled));
    party.context.link.announce(LABELLED, &labels.is_some())?;
    let Some(labels) = labels else { return Ok(Vec::new()) };
    // Whether a class is rare depends on the labels. So the exchange runs either way, and then counts no row.
    let counted: Vec<_> = labelled.iter().map(|&is_labelled| is_labelled && can_count).collect();
    let listed = features::count_as_label_party(&mut party.context, cross, &own, &labels, Some(&counted))?;
    if !can_count {
        return Ok(Vec::new());
    }

    let saved = model.reference.as_ref().map_or(&[][..], |reference| &reference.tallies);
    let pair = |(index, column): (usize, features::Listed)| {
        let saved = saved.get(index).filter(|(_, tally)| tally.rows.len() == column.tally.rows.len());
        Reweighed {
            name: saved.map_or(column.name, |saved| saved.0.clone()),
            then: saved.map(|saved| saved.1.clone()),
            now: column.tally,
        }
    };
    Ok(listed.into_iter().enumerate().map(pair).collect())
}

fn are_enough(labelled: &[bool]) -> bool {
    labelled.iter().filter(|&&is_labelled| is_labelled).count() >= MIN_LABELLED_ROWS
}

fn save(
    party: &mut Party,
    movements: &[Movement],
    partners: &[PartnerIndex],
    reweighed: &[Reweighed],
) -> Result<()> {
    let find = |name: &str| {
        (
            movements.iter().find(|moved| moved.name == name),
            reweighed.iter().find(|column| column.name == name),
        )
    };
    let others = reweighed.iter().map(|column| &column.name).filter(|name| find(name).0.is_none());
    let (mut features, mut bins) = (Vec::new(), Vec::new());
    for name in movements.iter().map(|moved| &moved.name).chain(others) {
        let (moved, counted) = find(name);
        let owner = name.split_once('.').map_or(party.name(), |(owner, _)| owner);
        let tallies = [counted.and_then(|column| column.then.as_ref()), counted.map(|column| &column.now)];
        let [then, now] = tallies.map(|tally| number(tally.map(Tally::information_value)));
        features.push([
            owner.into(),
            name.clone(),
            number(moved.map(Movement::index)),
            moved.map_or("", |moved| stability::band(moved.index())).into(),
            then,
            now,
        ]);

        let (shares, evidence) =
            (moved.map(Movement::shares), tallies.map(|tally| tally.map(Tally::evidence)));
        for bin in 0..moved
            .map(|moved| moved.bin_names.len())
            .or(tallies[1].map(|tally| tally.rows.len()))
            .unwrap_or(0)
        {
            let share = |when: usize| number(shares.as_ref().map(|shares| shares[when][bin]));
            let woe =
                |when: usize| number(evidence[when].as_ref().and_then(|evidence| Some(evidence.get(bin)?.0)));
            let values = moved.map(|moved| moved.bin_names[bin].clone()).unwrap_or_default();
            bins.push([
                owner.into(),
                name.clone(),
                (bin + 1).to_string(),
                values,
                share(0),
                share(1),
                woe(0),
                woe(1),
            ]);
        }
    }
    features.extend(partners.iter().map(|partner| {
        let (index, band) = (partner.index.to_string(), stability::band(partner.index).into());
        [partner.party.clone(), partner.name(), index, band, String::new(), String::new()]
    }));
    party.folder.stage_sheet(
        "drift.csv",
        ["party", "feature", "stability_index", "band", "iv_training", "iv_now"],
        features,
    )?;
    let header =
        ["party", "feature", "bin", "values", "share_training", "share_now", "woe_training", "woe_now"];
    party.folder.stage_sheet("drift_bins.csv", header, bins)
}
