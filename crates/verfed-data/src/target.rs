//! The outcome that a model is fitted to predict.

/// Each row's outcome. A new kind of outcome is a variant here, with its own
/// [`Objective`](crate::objective::Objective).
#[derive(Clone)]
pub enum Target {
    /// Whether each row is positive.
    Binary(Vec<bool>),
}

impl Target {
    pub fn rows(&self) -> usize {
        match self {
            Self::Binary(classes) => classes.len(),
        }
    }

    /// Returns one row's outcome, as an objective takes it.
    #[inline]
    pub fn value(&self, row: usize) -> f64 {
        match self {
            Self::Binary(classes) => classes[row].into(),
        }
    }

    /// Tells whether each row is positive, for the steps that need two classes: flipping, WOE, stratifying
    /// and AUC.
    #[inline]
    pub fn classes(&self) -> &[bool] {
        match self {
            Self::Binary(classes) => classes,
        }
    }

    /// Selects the outcomes of these rows, in their order.
    pub fn pick(&self, rows: &[usize]) -> Self {
        match self {
            Self::Binary(classes) => Self::Binary(pick(classes, rows)),
        }
    }
}

/// Selects the values at these rows, in their order.
pub fn pick<T: Copy>(values: &[T], rows: &[usize]) -> Vec<T> {
    rows.iter().map(|&row| values[row]).collect()
}
