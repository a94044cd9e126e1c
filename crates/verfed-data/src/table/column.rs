//! A column as a model sees it: numbers, or the levels of a category.

/// A named column of parsed values.
pub struct Column {
    pub name: String,
    pub values: Values,
}

/// The values of one column, for every row.
#[derive(Debug, PartialEq)]
pub enum Values {
    /// Each row's number, which is finite, or NaN for a missing value.
    Numbers(Vec<f64>),
    /// Each row's index into `levels`. A missing value is the level with no text.
    Categories { levels: Vec<String>, codes: Vec<u32> },
}

/// The kind of values that a column holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ColumnKind {
    Number,
    Category,
}

/// One row's value, for rows that arrive one at a time.
#[derive(Clone)]
pub enum Value {
    /// A number, which is NaN if it is missing.
    Number(f64),
    /// A level, which is empty if it is missing.
    Level(String),
}

impl Values {
    pub fn is_missing(&self, row: usize) -> bool {
        match self {
            Self::Numbers(numbers) => numbers[row].is_nan(),
            Self::Categories { levels, codes } => levels[codes[row] as usize].is_empty(),
        }
    }

    pub fn get(&self, row: usize) -> Value {
        match self {
            Self::Numbers(numbers) => Value::Number(numbers[row]),
            Self::Categories { levels, codes } => Value::Level(levels[codes[row] as usize].clone()),
        }
    }
}

impl Column {
    /// Collects a column from values that are all of that kind.
    pub fn of(name: &str, kind: ColumnKind, values: impl Iterator<Item = Value>) -> Self {
        let (mut numbers, mut levels) = (Vec::new(), Vec::new());
        for value in values {
            match value {
                Value::Number(number) => numbers.push(number),
                Value::Level(level) => levels.push(level),
            }
        }
        let values = match kind {
            ColumnKind::Number => Values::Numbers(numbers),
            ColumnKind::Category => Values::Categories { codes: (0..levels.len() as u32).collect(), levels },
        };
        Self { name: name.into(), values }
    }
}
