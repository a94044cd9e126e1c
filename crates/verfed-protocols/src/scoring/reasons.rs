//! The reasons that a feature party names, where it shares its names and its bins.
//!
//! ```text
//! features → label   reason names   once: its features' names, or nothing
//! features → label   reasons        if it sent names: each row's costliest features, with their rounded costs
//! ```

use verfed_core::format::printable;
use verfed_core::{PartyId, Result, Role};
use verfed_data::model::{Linear, Predictor, USUAL_STEP};
use verfed_data::reasons::{REASONS, Reasons};
use verfed_data::scored::Scored;
use verfed_net::{Array, Link, Message};

use super::batch::Batch;
use crate::disclosure::summed_partners;

const REASON_NAMES: Message<Option<Vec<String>>> = Message::large("reason names");
const ROW_REASONS: Array<u32> = Array::new("reasons");

/// The partners that name their reasons, each with its features' names. A feature party knows only of itself.
#[derive(Default)]
pub(super) struct NamedReasons(Vec<(PartyId, Vec<String>)>);

impl NamedReasons {
    /// Sends a feature party's names if `is_shared`, or receives the partners' at the label party.
    pub fn agree(link: &mut Link, predictor: &Predictor, is_shared: bool) -> Result<Self> {
        if link.roster().role(link.me()) != Role::Label {
            let names =
                is_shared.then(|| predictor.features.iter().map(|feature| feature.name.clone()).collect());
            link.send(link.roster().label_party(), REASON_NAMES, &names)?;
            return Ok(Self(Vec::from_iter(names.map(|names| (link.me(), names)))));
        }
        let mut all = Vec::new();
        for partner in link.roster().feature_parties() {
            let names = link.receive(partner, REASON_NAMES)?;
            let name = |name: String| format!("{}.{}", link.roster().name(partner), printable(&name));
            all.extend(names.map(|names| (partner, names.into_iter().map(name).collect())));
        }
        Ok(Self(all))
    }

    /// Sends a feature party's reasons, if it names them.
    pub fn send(&self, link: &mut Link, linear: &Linear, batch: Batch) -> Result<()> {
        if self.0.is_empty() {
            return Ok(());
        }
        link.send_array(link.roster().label_party(), ROW_REASONS, &words(linear, batch))
    }

    pub fn are_named_by(&self, partner: PartyId) -> bool {
        self.0.iter().any(|named| named.0 == partner)
    }

    /// Ranks the label party's reasons together with those that partners name. Unless every partner names its
    /// own, their summed part, `others`, counts as one more reason. The result has no probabilities yet.
    pub fn explain(
        &self,
        link: &mut Link,
        linear: &Linear,
        batch: Batch,
        others: &[f64],
        words_of: impl Fn(&mut Link, PartyId) -> Result<Vec<u32>>,
    ) -> Result<Scored> {
        let Batch { predictor, columns, rows } = batch;
        let (mut reasons, mut names) = (linear.reasons(&predictor.features, columns, rows), Vec::new());
        for (partner, features) in &self.0 {
            let words = words_of(link, *partner)?;
            for (place, &[cost, feature]) in
                words.as_chunks().0.iter().enumerate().filter(|item| item.1[0] > 0)
            {
                if feature as usize >= features.len() {
                    return Err(link.violation(*partner, "a reason that is none of its features"));
                }
                let reason = predictor.features.len() + names.len() + feature as usize;
                reasons.offer(place / REASONS, reason, f64::from(cost) * unit(linear));
            }
            names.extend_from_slice(features);
        }
        if self.0.len() < link.roster().feature_parties().len() {
            for (row, &part) in others.iter().enumerate() {
                reasons.offer(row, predictor.features.len() + names.len(), linear.cost_of(part));
            }
            names.push(summed_partners(link.roster()));
        }
        let mut scored =
            predictor.explained(link.roster().name(link.me()), linear, (columns, rows), others, &reasons);
        scored.reason_names.extend(names);
        Ok(scored)
    }
}

/// Lists a cost and a feature for each reason of each row.
pub(super) fn words(linear: &Linear, Batch { predictor, columns, rows }: Batch) -> Vec<u32> {
    let words = |(cost, feature): (f64, usize)| match (cost / unit(linear)).round() as u32 {
        0 => [0; 2],
        cost => [cost, feature as u32],
    };
    let Reasons(reasons) = linear.reasons(&predictor.features, columns, rows);
    reasons.into_iter().flatten().flat_map(words).collect()
}

/// Receives a partner's [`words`] for so many rows.
pub(super) fn receive(link: &mut Link, partner: PartyId, rows: usize) -> Result<Vec<u32>> {
    link.receive_array(partner, ROW_REASONS, 2 * REASONS * rows)
}

/// Returns what a cost is rounded to: a point, or the usual step of a score.
fn unit(linear: &Linear) -> f64 {
    if linear.scorecard.is_some() { 1.0 } else { USUAL_STEP }
}
