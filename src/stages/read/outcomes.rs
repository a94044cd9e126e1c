//! The label party's labels, with their weights, exposures and times, as the family of the model reads them.

use verfed_core::{Progress, Result, refuse};
use verfed_data::response::Family;
use verfed_data::table::{LabelValues, SkipReason, Table, exposure_fault};
use verfed_data::target::{Outcomes, Target, pick};

use super::rows::{Labelling, TableSpec};
use crate::job::LabelSettings;

/// The largest size of a label, a weight, an exposure or a time. Squares of larger ones would leave the range
/// of a number.
const LARGEST: f64 = 1e30;

/// Says what is wrong with a number, if anything is.
type Fault = fn(f64) -> Option<&'static str>;

/// The target of every row of a table. It means nothing for a row that is left out, or that has no label.
pub(super) struct FileTarget {
    pub target: Target,
    pub is_labelled: Vec<bool>,
}

/// Reads the target, if this party has labels and the command wants them. Where labels are required, it
/// leaves out the rows without one, and those that weigh nothing.
pub(super) fn read(
    table: &Table,
    spec: &TableSpec,
    skipped: &mut [Option<SkipReason>],
    progress: &mut Progress,
) -> Result<Option<FileTarget>> {
    let Some((settings, name)) =
        spec.private.label().and_then(|settings| Some((settings, settings.label.as_ref()?)))
    else {
        return Ok(None);
    };
    let has_values = |column| (0..table.rows()).any(|row| !table.cell(row, column).is_empty());
    // Labels that need not be there are only counted in bins.
    let is_counted = || spec.family() == Family::Logistic && table.position(name).is_some_and(has_values);
    if !(spec.labelling.is_required() || spec.labelling == Labelling::WherePresent && is_counted()) {
        return Ok(None);
    }
    if spec.labelling == Labelling::ForTraining {
        check_settings(spec, settings)?;
    }
    let (outcomes, is_labelled) =
        labels(table, table.find(name, "`label`")?, spec, settings, &taking_part(skipped))?;
    let mut target = Target::new(outcomes);
    if !spec.labelling.is_required() {
        return Ok(Some(FileTarget { target, is_labelled }));
    }

    let mut skip = |skipped: &mut [_], reason: SkipReason, applies: &dyn Fn(usize) -> bool| {
        let rows: Vec<_> = taking_part(skipped).into_iter().filter(|&row| applies(row)).collect();
        reason.warn(table.file(), rows.len(), progress);
        for row in rows {
            skipped[row] = Some(reason);
        }
    };
    let read = |name: Option<&String>, key, skipped: &[_], fault| {
        name.map(|name| numbers(table, table.find(name, key)?, spec, &taking_part(skipped), fault))
            .transpose()
    };
    skip(skipped, SkipReason::NoLabel, &|row| !is_labelled[row]);
    target.weights = read(settings.weight.as_ref(), "`weight`", skipped, |weight| {
        (weight.is_nan() || weight < 0.0).then_some("a weight must be 0 or more")
    })?;
    skip(skipped, SkipReason::ZeroWeight, &|row| target.weight(row) == 0.0);
    let exposure =
        spec.model.map_or(settings.exposure.as_ref(), |model| model.exposure().map(|schema| &schema.name));
    target.exposures = read(exposure, "`exposure`", skipped, exposure_fault)?;
    if spec.family() == Family::Survival {
        let Some(time) = &settings.time else {
            refuse!(
                "a survival model needs `time` in the label party's private table: the column with the time \
                 to the event, or to the end of follow-up"
            )
        };
        target.times = read(Some(time), "`time`", skipped, |time| {
            (time.is_nan() || time < 0.0).then_some("every row needs a time of 0 or more")
        })?;
    }
    Ok(Some(FileTarget { target, is_labelled }))
}

pub(super) fn taking_part(skipped: &[Option<SkipReason>]) -> Vec<usize> {
    (0..skipped.len()).filter(|&row| skipped[row].is_none()).collect()
}

/// Reads every row's label, and whether it has one. Unless there are two classes, only these `rows` are
/// looked at.
fn labels(
    table: &Table,
    column: usize,
    spec: &TableSpec,
    settings: &LabelSettings,
    rows: &[usize],
) -> Result<(Outcomes, Vec<bool>)> {
    let options = spec.private.table.parse_options();
    let fault: Fault = match spec.family() {
        Family::Logistic | Family::Survival => {
            let read =
                if spec.labelling == Labelling::ForTraining { Table::labels } else { Table::later_labels };
            let labels = read(
                table,
                column,
                LabelValues { positive: settings.positive.as_deref(), negative: &settings.negative },
                options,
            )?;
            let (classes, is_labelled) =
                labels.into_iter().map(|label| (label == Some(true), label.is_some())).unzip();
            return Ok((Outcomes::Binary(classes), is_labelled));
        }
        Family::OneVsRest => {
            let (names, codes) = table.classes(
                column,
                rows,
                spec.model.map_or(&[], |model| &model.response.classes),
                options,
            )?;
            let (codes, is_labelled) = by_row(table, rows, codes, None)
                .into_iter()
                .map(|code| (code.unwrap_or(0), code.is_some()))
                .unzip();
            return Ok((Outcomes::Classes { names, codes }, is_labelled));
        }
        Family::Linear => |_| None,
        Family::Poisson => |count| (count < 0.0).then_some("a count cannot be negative"),
        Family::Tweedie(2.0) => |cost| {
            (cost <= 0.0).then_some("at power = 2 a label must be above 0; a lower `power` allows zeros")
        },
        Family::Tweedie(_) => |cost| (cost < 0.0).then_some("Tweedie's loss takes no negative label"),
    };
    let numbers = numbers(table, column, spec, rows, fault)?;
    let is_labelled = numbers.iter().map(|number| !number.is_nan()).collect();
    Ok((Outcomes::Numbers(numbers), is_labelled))
}

/// Reads these rows of a column of numbers, with NaN for all other rows.
fn numbers(table: &Table, column: usize, spec: &TableSpec, rows: &[usize], fault: Fault) -> Result<Vec<f64>> {
    let numbers = table.numbers(column, rows, spec.private.table.parse_options())?;
    let is_extreme = |number: f64| number.abs() > LARGEST || number != 0.0 && number.abs() < 1.0 / LARGEST;
    table.check_numbers(column, (rows, &numbers), |number| {
        fault(number).or(is_extreme(number).then_some("its size must be from 1e-30 to 1e30"))
    })?;
    Ok(by_row(table, rows, numbers, f64::NAN))
}

fn by_row<T: Clone>(table: &Table, rows: &[usize], values: Vec<T>, absent: T) -> Vec<T> {
    let mut all = vec![absent; table.rows()];
    for (&row, value) in rows.iter().zip(values) {
        all[row] = value;
    }
    all
}

/// Refuses a private setting that has no meaning for the job's model.
fn check_settings(spec: &TableSpec, settings: &LabelSettings) -> Result<()> {
    let (model, family) = (&spec.agreement.model, spec.family());
    let has_two_classes = matches!(family, Family::Logistic | Family::Survival);
    let unfit = [
        (
            settings.exposure.is_some() && !matches!(family, Family::Poisson | Family::Tweedie(_)),
            "`exposure`",
            "it is for \"poisson\" and \"tweedie\"",
        ),
        (settings.time.is_some() && family != Family::Survival, "`time`", "it is for kind = \"survival\""),
        (settings.positive.is_some() && !has_two_classes, "`positive`", "it is for a label of two classes"),
        (!settings.negative.is_empty() && !has_two_classes, "`negative`", "it is for a label of two classes"),
        (
            settings.baseline.is_some() && family == Family::OneVsRest,
            "`baseline`",
            "one column cannot give each class's probability",
        ),
    ];
    if let Some((_, key, why)) = unfit.into_iter().find(|setting| setting.0) {
        refuse!("{key} cannot go with {}: {why}", model.family_setting());
    }
    if settings.weight.is_some() && spec.agreement.privacy.label_epsilon.is_some() {
        refuse!(
            "`weight` cannot go with `label_epsilon`: weights often follow the label, and nothing would \
             protect them"
        );
    } else if settings.weight.is_some() && model.is_linear() && !model.is_sealed() {
        refuse!("`weight` needs protocol = \"sealed\": the textbook protocols take none");
    }
    Ok(())
}

impl FileTarget {
    /// Selects the rows that take part.
    pub fn pick(&self, rows: &[usize]) -> (Target, Vec<bool>) {
        (self.target.pick(rows), pick(&self.is_labelled, rows))
    }
}
