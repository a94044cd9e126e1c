//! The outcome that a model is fitted to predict.

/// The most classes of a label.
pub const MAX_CLASSES: usize = 64;

/// Each row's outcome, with its weight, exposure and time where the label party gives those.
#[derive(Clone)]
pub struct Target {
    pub outcomes: Outcomes,
    pub weights: Option<Vec<f64>>,
    pub exposures: Option<Vec<f64>>,
    /// The time of each row's event, or else the end of its follow-up.
    pub times: Option<Vec<f64>>,
}

/// The values of a label.
#[derive(Clone)]
pub enum Outcomes {
    /// Whether each row is positive, or had its event.
    Binary(Vec<bool>),
    Numbers(Vec<f64>),
    /// Each row's class, as an index into `names`.
    Classes {
        names: Vec<String>,
        codes: Vec<u8>,
    },
}

impl Target {
    pub fn new(outcomes: Outcomes) -> Self {
        Self { outcomes, weights: None, exposures: None, times: None }
    }

    pub fn binary(classes: Vec<bool>) -> Self {
        Self::new(Outcomes::Binary(classes))
    }

    pub fn rows(&self) -> usize {
        match &self.outcomes {
            Outcomes::Binary(classes) => classes.len(),
            Outcomes::Numbers(numbers) => numbers.len(),
            Outcomes::Classes { codes, .. } => codes.len(),
        }
    }

    /// Returns one row's outcome, as an objective takes it.
    #[inline]
    pub fn value(&self, row: usize) -> f64 {
        match &self.outcomes {
            Outcomes::Binary(classes) => classes[row].into(),
            Outcomes::Numbers(numbers) => numbers[row],
            Outcomes::Classes { codes, .. } => codes[row].into(),
        }
    }

    #[inline]
    pub fn weight(&self, row: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[row])
    }

    #[inline]
    pub fn exposure(&self, row: usize) -> f64 {
        self.exposures.as_ref().map_or(1.0, |exposures| exposures[row])
    }

    /// Returns what a row's exposure adds to its score.
    #[inline]
    pub fn offset(&self, row: usize) -> f64 {
        self.exposures.as_ref().map_or(0.0, |exposures| exposures[row].ln())
    }

    /// Computes the weighted mean of a function of the row.
    pub fn mean(&self, value: impl Fn(usize) -> f64) -> f64 {
        let add =
            |[sum, total]: [f64; 2], row| [sum + self.weight(row) * value(row), total + self.weight(row)];
        let [sum, total] = (0..self.rows()).fold([0.0; 2], add);
        sum / total
    }

    /// Tells whether each row is positive. A job with another label is refused any step that asks this, such
    /// as flipping or WOE.
    #[inline]
    pub fn classes(&self) -> &[bool] {
        let Outcomes::Binary(classes) = &self.outcomes else { unreachable!("the label has two classes") };
        classes
    }

    /// Names the classes, if there are several.
    pub fn class_names(&self) -> &[String] {
        if let Outcomes::Classes { names, .. } = &self.outcomes { names } else { &[] }
    }

    /// Returns the target of one of several classes against the rest.
    pub fn one_vs_rest(&self, class: usize) -> Self {
        let classes = (0..self.rows()).map(|row| self.value(row) == class as f64).collect();
        Self { weights: self.weights.clone(), ..Self::binary(classes) }
    }

    /// Numbers the groups that a split keeps in proportion: the classes, or for numbers the zeros and the
    /// rest.
    pub fn strata(&self) -> Vec<u8> {
        match &self.outcomes {
            Outcomes::Classes { codes, .. } => codes.clone(),
            _ => (0..self.rows()).map(|row| u8::from(self.value(row) != 0.0)).collect(),
        }
    }

    /// Returns whether every row has the same outcome.
    pub fn is_constant(&self) -> bool {
        (1..self.rows()).all(|row| self.value(row) == self.value(0))
    }

    /// Writes a row's outcome as the label party's files have it.
    pub fn shown(&self, row: usize) -> String {
        match &self.outcomes {
            Outcomes::Classes { names, codes } => names[usize::from(codes[row])].clone(),
            _ => self.value(row).to_string(),
        }
    }

    /// Lists all its values as bytes, for a digest.
    pub fn bytes(&self) -> Vec<&[u8]> {
        let (outcomes, names) = match &self.outcomes {
            Outcomes::Binary(classes) => (bytemuck::cast_slice(classes), &[][..]),
            Outcomes::Numbers(numbers) => (bytemuck::cast_slice(numbers), &[][..]),
            Outcomes::Classes { names, codes } => (&codes[..], &names[..]),
        };
        let others = [&self.weights, &self.exposures, &self.times].into_iter().flatten();
        let others = others.map(|numbers| bytemuck::cast_slice(numbers));
        [outcomes].into_iter().chain(others).chain(names.iter().map(String::as_bytes)).collect()
    }

    /// Selects these rows, in their order.
    pub fn pick(&self, rows: &[usize]) -> Self {
        let outcomes = match &self.outcomes {
            Outcomes::Binary(classes) => Outcomes::Binary(pick(classes, rows)),
            Outcomes::Numbers(numbers) => Outcomes::Numbers(pick(numbers, rows)),
            Outcomes::Classes { names, codes } => {
                Outcomes::Classes { names: names.clone(), codes: pick(codes, rows) }
            }
        };
        let [weights, exposures, times] =
            [&self.weights, &self.exposures, &self.times].map(|numbers| Some(pick(numbers.as_ref()?, rows)));
        Self { outcomes, weights, exposures, times }
    }
}

/// Returns Kish's effective sample size: the number of rows of equal weight whose mean is as precise.
pub fn effective_rows(weights: impl IntoIterator<Item = f64>) -> f64 {
    let (sum, squares) = weights
        .into_iter()
        .fold((0.0, 0.0), |(sum, squares), weight| (sum + weight, squares + weight * weight));
    if squares > 0.0 { sum * sum / squares } else { 0.0 }
}

/// Selects the values at these rows, in their order.
pub fn pick<T: Copy>(values: &[T], rows: &[usize]) -> Vec<T> {
    rows.iter().map(|&row| values[row]).collect()
}
