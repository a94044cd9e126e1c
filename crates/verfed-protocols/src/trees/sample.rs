//! Which rows and columns each tree is grown on. Every party draws them alike, from a seed that does not
//! depend on the labels.

use rand::RngExt;
use verfed_core::format::count;
use verfed_core::{PartyId, Result, refuse};
use verfed_crypto::Secret;
use verfed_data::objective::Objective;
use verfed_data::target::Target;
use verfed_net::Message;

use super::settings::Settings;

pub(super) const SAMPLE_SEED: Message<[u8; 32]> = Message::new("sample seed");

/// Sets the validation rows aside, and draws each tree's sample from the others.
pub(super) struct Sampler<'a> {
    settings: &'a Settings,
    seed: Secret,
    pub growing: Vec<u32>,
    /// The training rows that only decide when to stop.
    pub validating: Vec<u32>,
}

/// The rows that one tree is grown on, and the seed of its columns.
pub(super) struct Sample {
    pub rows: Vec<u32>,
    column_share: f64,
    seed: Secret,
}

impl<'a> Sampler<'a> {
    pub fn new(settings: &'a Settings, rows: usize, seed: &[u8; 32]) -> Result<Self> {
        let (seed, all) = (Secret::new(seed), (0..rows as u32).collect::<Vec<_>>());
        let Some(stopping) = settings.early_stopping else {
            return Ok(Self { settings, seed, growing: all, validating: Vec::new() });
        };
        let [validating, growing] = divide(&all, stopping.validation, &seed.derive("validation"));
        if growing.is_empty() {
            refuse!("`validation` leaves none of {} to grow trees on", count(rows, "training row"));
        }
        Ok(Self { settings, seed, growing, validating })
    }

    /// Returns the score that the first tree starts from.
    pub fn base_score(&self, target: &Target, objective: Objective) -> f64 {
        if self.settings.intercept {
            objective.base_score(&target.pick(&indices(&self.growing)))
        } else {
            0.0
        }
    }

    /// Computes the mean loss of the validation rows or, if `growing`, of the others.
    pub fn mean_loss(&self, growing: bool, scores: &[f64], target: &Target, objective: Objective) -> f64 {
        let rows = if growing { &self.growing } else { &self.validating };
        rows.iter()
            .map(|&row| objective.at_row(Objective::loss, scores[row as usize], target, row as usize))
            .sum::<f64>()
            / rows.len() as f64
    }

    pub fn draw(&self, tree: usize) -> Sample {
        let seed = self.seed.derive((tree as u64).to_le_bytes());
        let [rows, _] = divide(&self.growing, self.settings.row_sample, &seed.derive("rows"));
        Sample { rows, column_share: self.settings.column_sample, seed }
    }
}

impl Sample {
    /// Draws the sampled columns of a party with `width` columns. The owner `None` is the label party.
    pub fn columns(&self, owner: Option<PartyId>, width: usize) -> Vec<usize> {
        let seed = self.seed.derive([owner.map_or(0, |party| party.index() as u8 + 1)]);
        let [chosen, _] = divide(&(0..width).collect::<Vec<_>>(), self.column_share, &seed);
        chosen
    }

    /// Lists the sampled rows of each of `count` nodes, as places in the sample.
    pub fn members(&self, node_of: &[u16], count: usize) -> Vec<Vec<u32>> {
        let mut members = vec![Vec::new(); count];
        for (place, &row) in (0..).zip(&self.rows) {
            if let Some(node) = members.get_mut(usize::from(node_of[row as usize])) {
                node.push(place);
            }
        }
        members
    }
}

pub(super) fn indices(rows: &[u32]) -> Vec<usize> {
    rows.iter().map(|&row| row as usize).collect()
}

/// Divides the items at random into `share` of them, but at least one, and the rest. Both keep their order.
fn divide<T: Copy>(items: &[T], share: f64, seed: &Secret) -> [Vec<T>; 2] {
    let (mut rng, mut wanted) = (seed.generator(), ((share * items.len() as f64).round() as u64).max(1));
    let mut parts = [Vec::new(), Vec::new()];
    for (&item, left) in items.iter().zip((1..=items.len() as u64).rev()) {
        // Spelled out, so that parties with different releases of `rand` agree.
        let chosen = wanted >= left || (u64::from(rng.random::<u32>()) * left) >> 32 < wanted;
        wanted -= u64::from(chosen);
        parts[usize::from(!chosen)].push(item);
    }
    parts
}
