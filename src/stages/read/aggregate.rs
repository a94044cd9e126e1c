//! Reading a table of transactions as one row for each id.

use verfed_core::{Progress, Result};
use verfed_data::table::aggregate::{Aggregation, Settings, Survey, Window};
use verfed_data::table::{Duplicates, Table};

use super::rows::{self, TableSpec};

/// Reads and aggregates the table, if the model or the job says that it holds transactions.
pub(super) fn read(spec: &TableSpec, progress: &mut Progress) -> Result<Option<(Table, Aggregation)>> {
    let (private, table) = (spec.private, &spec.private.table);
    if spec.recipe.is_none() && table.duplicates != Duplicates::Aggregate {
        return Ok(None);
    }
    let label = private.label().into_iter().flat_map(|settings| [&settings.label, &settings.test_column]);
    let settings = Settings {
        id: &table.id,
        id_rules: spec.id_rules(),
        options: table.parse_options(),
        window: window(spec),
        consent: table.consent.as_deref(),
        require: &table.require,
        carried: label.flatten().chain(private.validation_columns()).map(String::as_str).collect(),
        drop: &table.drop,
        categorical: &private.columns.categorical,
    };
    let (layout, options) = (rows::layout(private), table.format_options());
    let mut survey = Survey::new(settings, spec.recipe);
    spec.source.read_in_blocks(&layout, options, progress, |block| survey.add(block))?;
    let mut aggregator = survey.finish(progress)?;
    let header = spec.source.read_in_blocks(&layout, options, progress, |block| aggregator.add(block))?;
    aggregator.finish(&header, progress).map(Some)
}

/// Returns the job's window, or else the model's. That takes the latest rows, unless outcomes are known and `until`
/// says which came before them.
fn window(spec: &TableSpec) -> Option<Window> {
    let own = spec.private.table.window.as_ref();
    let Some(recipe) = spec.recipe else { return own.cloned() };
    let until = own.and_then(|window| window.until).filter(|_| spec.labelling.is_required());
    recipe.window.clone().map(|window| Window { until, ..window })
}
