//! What the messages that a party received in training tell it about rows, for the audit.
//!
//! It reads a run on the `plain` back end, whose sums carry no mask and equal every cipher's.

use faer::{Col, Mat};

use super::rarity::{RARITY, Rarity};
use super::series::Series;
use super::terms::columns_scale;
use super::{parts, sgd, textbook};
use crate::cross::MASKED_SUMS;
use crate::fixed_point::accumulate;
use crate::job::{ModelSettings, Optimizer, PrivacySettings, Protocol};
use crate::likelihood::Likelihood;
use crate::link::Transcript;

/// Numbers that were received about some of the training rows.
pub struct Batch {
    pub rows: Vec<usize>,
    pub values: Vec<f64>,
}

#[derive(Default)]
pub struct View {
    /// The feature parties' summed part of each row's score.
    pub parts: Vec<Batch>,
    /// Each row's residual.
    pub residuals: Vec<Batch>,
    /// The party's own gradient over each mini-batch, a value for each column.
    pub gradients: Vec<Batch>,
    /// `Xᵀ(1/2 − y)`, from a first gradient over all rows.
    pub label_sums: Option<Vec<f64>>,
}

/// One sealed pass at one party: `Xᵀ·Σ c·sin ωz` over its columns, at its weights.
pub struct SeriesSums {
    series: Series,
    pub weights: Vec<f64>,
    pub sums: Vec<f64>,
}

/// The public facts that give a transcript its meaning.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub model: &'a ModelSettings,
    pub privacy: &'a PrivacySettings,
    pub rows: usize,
    pub feature_parties: usize,
}

impl SeriesSums {
    pub(super) fn new(series: &Series, weights: &[f64], sums: &[f64]) -> Self {
        Self { series: series.clone(), weights: weights.into(), sums: sums.into() }
    }

    /// `Σ c·sin ω(a + b)` for each `a` (down) and each `b` (across).
    pub fn terms(&self, a: &Col<f64>, b: &Col<f64>) -> Mat<f64> {
        let Self { series, .. } = self;
        let waves = |parts: &Col<f64>| {
            let mut waves = vec![[0.0; 2]; parts.nrows() * series.harmonics()];
            let rows = waves.chunks_mut(series.harmonics()).zip(parts.iter());
            rows.for_each(|(out, &part)| series.waves(series.phase(part), out));
            waves.into_flattened()
        };
        let (width, [down, across]) = (2 * series.harmonics(), [a, b].map(waves));
        // A sine of one side meets the cosine of the other.
        Mat::from_fn(a.nrows(), width, |row, term| series.sigmoid[term / 2] * down[row * width + term])
            * Mat::from_fn(width, b.nrows(), |term, row| across[row * width + (term ^ 1)])
    }
}

impl View {
    /// The label party sends the batches, so its transcript does not have them: `orders` does.
    pub fn of_label_party(transcript: &Transcript, orders: &Transcript, setting: Setting) -> Self {
        let format = parts::format(setting.model, setting.feature_parties);
        let messages: Vec<_> = transcript.named(parts::PARTS.name).collect();
        let summed = |from_each: &[&[u8]]| {
            let mut totals: Vec<_> = format.read(from_each[0]).collect();
            for bytes in &from_each[1..] {
                accumulate(&mut totals, format.read(bytes));
            }
            totals.into_iter().map(|total| format.real(total)).collect()
        };
        Self {
            parts: batched(messages.chunks(setting.feature_parties).map(summed), orders, setting),
            ..Self::default()
        }
    }

    pub fn of_feature_party(transcript: &Transcript, setting: Setting) -> Self {
        let format = textbook::residual_format(setting.model);
        let residuals = transcript
            .named(textbook::RESIDUALS.name)
            .map(|bytes| format.read(bytes).map(|r| format.real(r)).collect());
        let rarity = transcript.named(RARITY.name).next().map_or(Rarity::ORDINARY, |bytes| Rarity(bytes[0]));
        let scale = match setting.model.protocol {
            Protocol::Sealed => 2.0 * columns_scale(rarity, setting.rows),
            _ => format.scale() * textbook::COLUMN_SCALE * Likelihood::of(setting.privacy).signal(),
        };
        let unscaled = |bytes| {
            bytemuck::pod_collect_to_vec::<u8, i64>(bytes).into_iter().map(|sum| sum as f64 / scale).collect()
        };
        let mut gradients = batched(transcript.named(MASKED_SUMS.name).map(unscaled), transcript, setting);
        let label_sums = gradients
            .first()
            .filter(|first| first.rows.len() == setting.rows)
            .map(|first| first.values.clone());
        gradients.retain(|batch| batch.rows.len() < setting.rows);
        Self { residuals: batched(residuals, transcript, setting), gradients, label_sums, ..Self::default() }
    }
}

/// Pairs each message's values with the rows that they are about.
fn batched(values: impl Iterator<Item = Vec<f64>>, orders: &Transcript, setting: Setting) -> Vec<Batch> {
    if setting.model.optimizer == Optimizer::Lbfgs {
        return values.map(|values| Batch { rows: (0..setting.rows).collect(), values }).collect();
    }
    let batches = orders.named(sgd::BATCH_ORDER.name).flat_map(|bytes| {
        let order: Vec<_> =
            bytemuck::pod_collect_to_vec::<u8, u32>(bytes).into_iter().map(|row| row as usize).collect();
        sgd::batches(&order, setting.model.batch_size).map(<[_]>::to_vec).collect::<Vec<_>>()
    });
    batches.zip(values).map(|(rows, values)| Batch { rows, values }).collect()
}
