//! New rows, read for a saved model. Nothing is fitted again.

use verfed_core::format::count;
use verfed_core::{Progress, Result, refuse};
use verfed_data::fallback::Fallback;
use verfed_data::model::Predictor;
use verfed_data::table::{Column, Schema, Values, exposure_fault};

use super::input::Input;
use super::rows::TableSpec;

/// A party's rows, with the values that a predictor needs.
pub struct ScoringData {
    pub input: Input,
    /// The values of the predictor's inputs.
    pub columns: Vec<Column>,
    /// The fallback with the values of its inputs, if one is to score the rows that a partner lacks.
    pub fallback: Option<(Fallback, Vec<Column>)>,
}

impl ScoringData {
    /// Reads the models' inputs as their training read them.
    pub fn read(
        spec: &TableSpec,
        predictor: &Predictor,
        fallback: Option<&Fallback>,
        progress: &mut Progress,
    ) -> Result<Self> {
        let input = Input::read(spec, progress)?;
        let read = |schemas: Vec<&Schema>| {
            input.table.read_as(&schemas, &input.rows, spec.private.table.parse_options())
        };
        let exposure = predictor
            .exposure()
            .map(|schema| input.table.find(&schema.name, "the model's `exposure`, which is 1 for a rate,"))
            .transpose()?;
        let columns = read(Vec::from_iter(&predictor.schema))?;
        if let Some((column, Column { values: Values::Numbers(exposures), .. })) =
            exposure.zip(columns.last())
        {
            input.table.check_numbers(column, (&input.rows, exposures), exposure_fault)?;
        }
        let fallback =
            fallback.map(|fallback| read(fallback.inputs()).map(|columns| (fallback.clone(), columns)));
        Ok(Self { columns, fallback: fallback.transpose()?, input })
    }

    pub fn columns(&self) -> Vec<&Column> {
        self.columns.iter().collect()
    }

    /// Refuses a file in which a whole column differs from what the model was trained on.
    pub fn check_columns(&self, predictor: &Predictor) -> Result<()> {
        let of_fallback =
            self.fallback.iter().flat_map(|(fallback, columns)| fallback.inputs().into_iter().zip(columns));
        let mut inputs = predictor.schema.iter().zip(&self.columns).chain(of_fallback);
        match inputs.find_map(|(schema, column)| schema.mismatch(&column.values)) {
            Some(fault) => refuse!("{}: {fault}", self.input.table.file()),
            None => Ok(()),
        }
    }

    /// Returns the first doubt about each of these rows in some `columns`, or an empty text, and warns of
    /// each column's first.
    pub fn warnings<'a>(
        &self,
        schemas: impl IntoIterator<Item = &'a Schema>,
        columns: &[Column],
        rows: &[usize],
        progress: &mut Progress,
    ) -> Vec<String> {
        let mut warnings = vec![String::new(); rows.len()];
        for (schema, column) in schemas.into_iter().zip(columns) {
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
