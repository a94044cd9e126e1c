//! A logistic model's tables of coefficients and points, as far as a party knows them.

use verfed_core::format::printable;
use verfed_core::{Result, Role};
use verfed_data::model::Linear;
use verfed_net::Message;
use verfed_protocols::context::Context;

use crate::job::ModelSettings;
use crate::output::{Folder, number};
use crate::report::PointsRow;
use crate::stages::fitted_model::FittedModel;

/// A feature party's table of points, if it sets `share_bins`: for each feature, those of each bin.
const POINTS_TABLE: Message<Option<Vec<Vec<i64>>>> = Message::large("points table");

/// Stages `coefficients.csv`.
pub(super) fn save(
    context: &Context,
    folder: &mut Folder,
    fitted: &FittedModel,
    linear: &Linear,
) -> Result<()> {
    let (name, features) = (&*context.name(), &fitted.predictor.features);
    let weights = linear.coefficients(features).map(|(feature, level, scaling, weight)| {
        let [weight, centre, scale] =
            [weight, scaling.centre, scaling.scale].map(|number| number.to_string());
        [name.into(), format!("{name}.{feature}"), level.unwrap_or_default(), weight, centre, scale]
    });
    let has_intercept = context.role() == Role::Label
        && matches!(fitted.plan.agreement.model, ModelSettings::Logistic(settings) if settings.intercept);
    let crosses = linear.crosses.iter().map(|term| (term.name.as_str(), term.weight));
    let others = crosses.chain(has_intercept.then_some(("(intercept)", linear.intercept)));
    let lines: Vec<_> = weights
        .chain(others.map(|(term, weight)| [name, term, "", &weight.to_string(), "", ""].map(String::from)))
        .collect();
    folder.stage_sheet(
        "coefficients.csv",
        ["party", "feature", "level", "coefficient", "centre", "scale"],
        lines,
    )
}

/// Stages `scorecard.csv`, if the model has a scorecard, and returns its rows.
///
/// The label party's table also has the rows of each partner that shares its bins.
pub(super) fn save_scorecard(
    context: &mut Context,
    folder: &mut Folder,
    FittedModel { selected, plan, .. }: &FittedModel,
    linear: &Linear,
) -> Result<Vec<PointsRow>> {
    let Some((scorecard, analysis)) = linear.scorecard.as_ref().zip(selected.analysis.as_ref()) else {
        return Ok(Vec::new());
    };
    let (name, roster, mut rows) = (context.name(), context.link.roster().clone(), Vec::new());
    let mut add = |party: &str, feature: String, bins: Vec<String>, woe: &[f64], points: &[i64]| {
        let row = |((values, &woe), &points)| PointsRow {
            party: party.into(),
            feature: feature.clone(),
            values,
            woe: Some(woe),
            points,
        };
        rows.extend(bins.into_iter().zip(woe).zip(points).map(row));
    };
    for (feature, points) in selected.features.iter().zip(&scorecard.points) {
        add(
            &name,
            format!("{name}.{}", feature.name),
            feature.bins.names(),
            feature.woe().unwrap_or_default(),
            points,
        );
    }
    if context.role() == Role::Label {
        for partner in roster.feature_parties() {
            let theirs = analysis
                .statistics
                .iter()
                .filter(|column| column.party == partner && column.dropped.is_none());
            for (column, points) in
                theirs.zip(context.link.receive(partner, POINTS_TABLE)?.unwrap_or_default())
            {
                let bins = column.bin_names.iter().flatten().map(|name| printable(name)).collect();
                add(
                    roster.name(partner),
                    column.name.clone(),
                    bins,
                    column.woe.as_deref().unwrap_or_default(),
                    &points,
                );
            }
        }
        rows.insert(
            0,
            PointsRow {
                party: name,
                feature: "(base)".into(),
                values: String::new(),
                woe: None,
                points: scorecard.base,
            },
        );
    } else {
        context.link.send(
            roster.label_party(),
            POINTS_TABLE,
            &plan.sharing.bins.then(|| scorecard.points.clone()),
        )?;
    }
    let line = |row: &PointsRow| {
        [row.party.clone(), row.feature.clone(), row.values.clone(), number(row.woe), row.points.to_string()]
    };
    folder.stage_sheet(
        "scorecard.csv",
        ["party", "feature", "values", "woe", "points"],
        rows.iter().map(line),
    )?;
    Ok(rows)
}
