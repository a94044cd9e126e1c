//! New rows, read for a saved model. Nothing is fitted again.

use verfed_core::format::count;
use verfed_core::{Progress, Result, refuse};
use verfed_data::model::Predictor;
use verfed_data::table::Column;

use super::input::Input;
use super::rows::TableSpec;

/// A party's rows, with the values that a predictor needs.
pub struct ScoringData {
    pub input: Input,
    /// The values of the predictor's inputs.
    pub columns: Vec<Column>,
}

impl ScoringData {
    /// Reads the predictor's inputs as its training read them.
    pub fn read(spec: &TableSpec, predictor: &Predictor, progress: &mut Progress) -> Result<Self> {
        let input = Input::read(spec, progress)?;
        let columns = input.table.read_as(
            &Vec::from_iter(&predictor.schema),
            &input.rows,
            spec.private.table.parse_options(),
        )?;
        Ok(Self { input, columns })
    }

    pub fn columns(&self) -> Vec<&Column> {
        self.columns.iter().collect()
    }

    /// Refuses a file in which a whole column differs from what the model was trained on.
    pub fn check_columns(&self, predictor: &Predictor) -> Result<()> {
        match predictor
            .schema
            .iter()
            .zip(&self.columns)
            .find_map(|(schema, column)| schema.mismatch(&column.values))
        {
            Some(fault) => refuse!("{}: {fault}", self.input.table.file()),
            None => Ok(()),
        }
    }

    /// Returns this party's first doubt about each of these rows, or an empty text, and warns of each
    /// column's first.
    pub fn warnings(&self, predictor: &Predictor, rows: &[usize], progress: &mut Progress) -> Vec<String> {
        let mut warnings = vec![String::new(); rows.len()];
        for (schema, column) in predictor.schema.iter().zip(&self.columns) {
            let doubts = schema.doubts(&column.values);
            let doubtful: Vec<_> =
                (0..rows.len()).filter_map(|place| Some((place, doubts[rows[place]]?))).collect();
            if let Some(&(place, doubt)) = doubtful.iter().min_by_key(|(place, _)| rows[*place]) {
                let (table, others) = (&self.input.table, count(doubtful.len(), "row"));
                let line = table.line(self.input.rows[rows[place]]);
                let about = doubt.about(&schema.name);
                progress
                    .warn(format!("{}, {line}: {about}; the column is in doubt in {others}", table.file()));
            }
            for (place, doubt) in doubtful {
                if warnings[place].is_empty() {
                    warnings[place] = doubt.about(&schema.name);
                }
            }
        }
        warnings
    }
}
