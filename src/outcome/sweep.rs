//! What a sweep finds at each point of its grid.

use verfed_core::{Epsilon, Mechanism};

/// The settings at one point. A penalty or a scale that is not given is the job's.
#[derive(Clone, Copy, Debug)]
pub struct SweepSetting {
    pub epsilon: Option<Epsilon>,
    pub mechanism: Mechanism,
    pub l2: Option<f64>,
    pub laplace_scale: Option<f64>,
}

/// The result at one point.
#[derive(Clone, Debug)]
pub struct SweepPoint {
    pub setting: SweepSetting,
    /// The penalty that the fit had.
    pub l2: f64,
    /// The metrics, or why one of the point's draws gave no model.
    pub figures: Result<SweepFigures, String>,
}

/// The metrics at one point, over its draws.
#[derive(Clone, Copy, Debug)]
pub struct SweepFigures {
    pub auc: Spread,
    pub accuracy: Spread,
    pub brier: Spread,
    pub ks: Spread,
    pub log_loss: Spread,
}

/// A mean, and the sample's standard deviation.
#[derive(Clone, Copy, Debug)]
pub struct Spread {
    pub mean: f64,
    pub sd: f64,
}

impl SweepSetting {
    /// Describes the point's ε.
    pub fn privacy(&self) -> String {
        match (self.epsilon.map(Epsilon::get), self.mechanism) {
            (None, _) => "no privacy".into(),
            (Some(epsilon), Mechanism::Flip) => format!("ε = {epsilon}"),
            (Some(epsilon), Mechanism::Sums) => format!("ε = {epsilon}, sums"),
        }
    }

    /// Describes its ε and its Laplace noise.
    pub fn describe(&self) -> String {
        self.privacy() + &self.laplace_scale.map(|scale| format!(", scale {scale}")).unwrap_or_default()
    }

    pub fn mechanism_name(&self) -> &'static str {
        match self.mechanism {
            Mechanism::Flip => "flipped labels",
            Mechanism::Sums => "noisy sums",
        }
    }
}

impl Spread {
    pub fn of(values: &[f64]) -> Self {
        let mean = values.iter().sum::<f64>() / values.len() as f64;
        let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
        Self { mean, sd: (squares / (values.len() - 1).max(1) as f64).sqrt() }
    }
}
