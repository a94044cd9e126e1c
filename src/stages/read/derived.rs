//! Tables whose rows or ids are not their files' own: aggregated transactions, and ids with a month that
//! Verfed makes.

use verfed_core::{Progress, Result};
use verfed_data::table::aggregate::{Aggregation, Settings, Survey, Window};
use verfed_data::table::{Duplicates, MONTH, Table};

use super::rows::{self, TableSpec};

/// Reads the whole table, if it is aggregated or its ids need a month added.
pub(super) fn read(
    spec: &TableSpec,
    progress: &mut Progress,
) -> Result<Option<(Table, Option<Aggregation>)>> {
    let (private, settings) = (spec.private, &spec.private.table);
    if spec.recipe.is_some() || settings.duplicates == Duplicates::Aggregate {
        return aggregate(spec, progress).map(|(table, aggregation)| Some((table, Some(aggregation))));
    }
    let dates = private.label().and_then(|settings| settings.test_from.as_ref());
    let month = settings.id[1..].last().filter(|name| name.eq_ignore_ascii_case(MONTH));
    let Some((dates, month)) = dates.zip(month) else { return Ok(None) };
    let mut table = spec.source.read(&rows::layout(private), settings.format_options(), progress)?;
    if table.position(month).is_none() {
        table.add_months(month, table.find(&dates.column, "`test_from`")?, settings.parse_options())?;
    }
    Ok(Some((table, None)))
}

fn aggregate(spec: &TableSpec, progress: &mut Progress) -> Result<(Table, Aggregation)> {
    let (private, table) = (spec.private, &spec.private.table);
    let label = private.label().into_iter().flat_map(|settings| [&settings.label, &settings.test_column]);
    let settings = Settings {
        id: &table.id,
        id_rules: spec.id_rules(),
        options: table.parse_options(),
        window: window(spec),
        consent: table.consent.as_deref(),
        require: &table.require,
        carried: label.flatten().chain(private.auxiliary_columns()).map(String::as_str).collect(),
        drop: &table.drop,
        categorical: &private.columns.categorical,
    };
    let (layout, options) = (rows::layout(private), table.format_options());
    let mut survey = Survey::new(settings, spec.recipe);
    spec.source.read_in_blocks(&layout, options, progress, |block| survey.add(block))?;
    let mut aggregator = survey.finish(progress)?;
    let header = spec.source.read_in_blocks(&layout, options, progress, |block| aggregator.add(block))?;
    aggregator.finish(&header, progress)
}

/// Returns the saved model's window, or the job's if there is no model. A model's window takes the latest
/// rows, unless the command needs labels and `until` says which rows came before them.
fn window(spec: &TableSpec) -> Option<Window> {
    let own = spec.private.table.window.as_ref();
    let Some(recipe) = spec.recipe else { return own.cloned() };
    let until = own.and_then(|window| window.until).filter(|_| spec.labelling.is_required());
    recipe.window.clone().map(|window| Window { until, ..window })
}
