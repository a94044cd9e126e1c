//! What a sweep finds at each point of its grid.

/// The result at one ε and one penalty.
#[derive(Clone, Debug)]
pub struct SweepPoint {
    pub epsilon: Option<f64>,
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

impl SweepPoint {
    /// Describes the point's ε.
    pub fn privacy(&self) -> String {
        self.epsilon.map_or("no privacy".into(), |epsilon| format!("ε = {epsilon}"))
    }
}

impl Spread {
    pub fn of(values: &[f64]) -> Self {
        let mean = values.iter().sum::<f64>() / values.len() as f64;
        let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
        Self { mean, sd: (squares / (values.len() - 1).max(1) as f64).sqrt() }
    }
}
