//! Measuring how far the common rows have moved from those of training.
//!
//! ```text
//! features → label   largest index   of its own features, rounded up
//! label → features   labelled        whether enough new rows have a label, of either class, and if so
//! label ⇄ features   …               the counts of `features`, on the saved bins
//! ```
//!
//! Each party measures its own features by itself.

use verfed_core::{Progress, Result, Role, refuse};
use verfed_data::bins::{Bins, Merging};
use verfed_data::stability::{PartnerIndex, Stability};
use verfed_data::table::Values;
use verfed_data::target::pick;
use verfed_data::trained::Model;
use verfed_net::Message;
use verfed_protocols::context::Context;
use verfed_protocols::cross_product::CrossProduct;
use verfed_protocols::disclosure::{Disclosure, Learner, Subject};
use verfed_protocols::features::{self, BinnedColumn};
use verfed_protocols::labels::Labels;

use super::plan::Plan;
use super::read::{Input, ScoringData};
use super::score::Scores;
use crate::policy::{Classes, MIN_CLASS_ROWS};
use crate::report::RecountedFeature;

const LARGEST_INDEX: Message<u16> = Message::new("largest index");
const LABELLED: Message<bool> = Message::new("labelled");

/// The name under which the score is listed among the features.
const SCORE: &str = "(score)";
/// The fewest rows for which a partner shares its index. That of fewer says nothing of drift, and much about
/// those rows' bins.
const MIN_ROWS_TO_SHARE_AN_INDEX: usize = 20;
/// The fewest labelled rows that can have enough of each class to be counted.
const MIN_LABELLED_ROWS: usize = 2 * MIN_CLASS_ROWS;

/// The drift of the features and the score, as one party knows it.
pub struct Drift {
    /// The stability of the score, at the label party, and then of this party's own features.
    pub stabilities: Vec<Stability>,
    /// Each partner's largest index, at the label party.
    pub partners: Vec<PartnerIndex>,
    /// Every feature's counts of labels, at a label party that has new ones.
    pub recounted: Vec<RecountedFeature>,
}

impl Drift {
    pub fn largest_index(&self) -> f64 {
        self.stabilities
            .iter()
            .map(Stability::index)
            .chain(self.partners.iter().map(|partner| partner.index))
            .fold(0.0, f64::max)
    }
}

/// Lists what measuring drift discloses, besides the scores.
pub fn disclosures() -> [Disclosure; 2] {
    [
        "learns the largest stability index of each other party's features",
        "learns the counts of its new labels, if it has any, in the others' saved bins",
    ]
    .map(|predicate| Disclosure::new(Learner::LabelParty, Subject::Columns, predicate))
}

/// Measures the drift of the common rows, and counts their labels in the saved bins if they have any.
pub fn run(
    context: &mut Context,
    model: &Model,
    data: &ScoringData,
    common: &[usize],
    scores: Option<Scores>,
    plan: &Plan,
) -> Result<Drift> {
    if common.is_empty() {
        refuse!("there is no common row to compare with training");
    }

    let (mut stabilities, mut own) = (Vec::new(), Vec::new());
    let reference = model.reference.as_ref().and_then(|reference| reference.scores.as_ref());
    let only_bands =
        scores.as_ref().filter(|scores| scores.is_bands_only).and_then(|scores| scores.bands.as_ref());
    if let Some(((Bins::Ranges { cuts, .. }, _), bands)) = reference.zip(only_bands)
        && cuts != bands.cuts()
    {
        context.progress.warn(
            "training did not count its scores in these bands, so they have nothing to be compared with",
        );
    } else if let Some(((bins, then), scores)) = reference.zip(scores) {
        let now = bins.sizes(
            &bins.assign(&Values::Numbers(scores.joint.predictions), &(0..common.len()).collect::<Vec<_>>()),
        );
        stabilities.push(Stability {
            name: SCORE.into(),
            bin_names: bins.names(),
            sizes: [then.clone(), now],
        });
    } else if context.role() == Role::Label {
        context.progress.warn("training scored no row, so the score has nothing to be compared with");
    }
    for (index, (feature, column)) in model.predictor.inputs().zip(&data.columns).enumerate() {
        let (bins, codes) = (&feature.bins, feature.bins.assign(&column.values, common));
        let name = format!("{}.{}", model.party, feature.name);
        if stabilities.iter().all(|stability| stability.name != name) {
            let sizes = [feature.sizes.clone(), bins.sizes(&codes)];
            stabilities.push(Stability { name, bin_names: bins.names(), sizes });
        }
        // A factor of a cross has no counts from training to compare with.
        if index < model.predictor.features.len() {
            own.push(BinnedColumn::new(&feature.name, bins.clone(), Merging::FixedGroups, false, codes));
        }
    }
    let largest = stabilities.iter().map(Stability::index).fold(0.0, f64::max);
    let partners = partner_indices(context, largest, common.len())?;
    let recounted = context.stage("bins", |context| match context.role() {
        Role::Label => recount_at_label_party(context, model, &data.input, &own, common, plan),
        _ => recount_at_feature_party(context, own, common.len(), plan).map(|()| Vec::new()),
    })?;
    Ok(Drift { stabilities, partners, recounted })
}

/// Gives the label party each partner's largest index. A partner sends `own` in hundredths, rounded up.
fn partner_indices(context: &mut Context, own: f64, rows: usize) -> Result<Vec<PartnerIndex>> {
    let (roster, is_label) = (context.link.roster().clone(), context.role() == Role::Label);
    if rows < MIN_ROWS_TO_SHARE_AN_INDEX {
        if is_label {
            context.progress.warn(format!(
                "with under {MIN_ROWS_TO_SHARE_AN_INDEX} common rows, \
                 the partners do not share their stability indices"
            ));
        }
        return Ok(Vec::new());
    }
    let link = &mut context.link;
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

fn recount_at_feature_party(
    context: &mut Context,
    mut own: Vec<BinnedColumn>,
    rows: usize,
    plan: &Plan,
) -> Result<()> {
    if !context.link.receive(context.link.roster().label_party(), LABELLED)? {
        return Ok(());
    }
    plan.hide_names(&mut own);
    features::count_as_feature_party(
        context,
        &mut CrossProduct::new(plan.agreement.model.cipher()),
        &own,
        rows,
    )
}

/// Counts the new labels, if there are any, in every feature's saved bins.
fn recount_at_label_party(
    context: &mut Context,
    model: &Model,
    input: &Input,
    own: &[BinnedColumn],
    common: &[usize],
    plan: &Plan,
) -> Result<Vec<RecountedFeature>> {
    let product = &mut CrossProduct::new(plan.agreement.model.cipher());
    // A partner gets only ciphertexts, and no result, so this spends no privacy budget.
    let labelled = pick(&input.labelled, common);
    let labels =
        input.labels.as_ref().map(|labels| labels.release(&input.id_list(), &plan.secret).pick(common));
    let can_count = labels.as_ref().is_some_and(|labels| can_count(labels, &labelled, &mut context.progress));
    let labels = labels.filter(|_| are_enough(&labelled));
    context.link.broadcast(LABELLED, &labels.is_some())?;
    let Some(labels) = labels else { return Ok(Vec::new()) };
    // Whether a class is rare depends on the labels. So the exchange runs either way, and then counts no row.
    let counted: Vec<_> = labelled.iter().map(|&is_labelled| is_labelled && can_count).collect();
    let listed = features::count_as_label_party(context, product, own, &labels, Some(&counted))?;
    if !can_count {
        return Ok(Vec::new());
    }

    let saved = model.reference.as_ref().map_or(&[][..], |reference| &reference.tallies);
    let pair = |(index, column): (usize, features::ColumnCounts)| {
        let saved = saved.get(index).filter(|(_, counts)| counts.rows.len() == column.counts.rows.len());
        RecountedFeature {
            name: saved.map_or(column.name, |saved| saved.0.clone()),
            then: saved.map(|saved| saved.1.clone()),
            now: column.counts,
        }
    };
    Ok(listed.into_iter().enumerate().map(pair).collect())
}

fn are_enough(labelled: &[bool]) -> bool {
    labelled.iter().filter(|&&is_labelled| is_labelled).count() >= MIN_LABELLED_ROWS
}

/// Returns whether the labelled rows have enough of each class to be counted in a partner's bins. Warns if
/// not.
fn can_count(labels: &Labels, labelled: &[bool], progress: &mut Progress) -> bool {
    if labels.are_withheld() {
        progress.warn("there is no fresh WOE: mechanism = \"sums\" does not cover counts in bins");
        return false;
    }
    let counted = labels.classes().iter().zip(labelled).filter(|row| *row.1).map(|row| row.0);
    let enough = Classes::of(counted).rarer() >= MIN_CLASS_ROWS;
    if !enough {
        progress.warn(format!(
            "there is no fresh WOE: with under {MIN_CLASS_ROWS} labelled rows of a class, counts would show \
             those rows' bins"
        ));
    }
    enough
}
