//! A scorecard's table of points, as far as a party knows it.

use verfed_core::format::printable;
use verfed_core::{Result, Role};
use verfed_data::encoding::Feature;
use verfed_data::model::Linear;
use verfed_data::scorecard::Scorecard;
use verfed_net::Message;
use verfed_protocols::context::Context;

use crate::output::{Folder, number};
use crate::report::PointsRow;
use crate::stages::fitted_model::FittedModel;

/// A feature party's table of points, if it sets `share_bins`: for each feature, those of each bin.
const POINTS_TABLE: Message<Option<Vec<Vec<i64>>>> = Message::large("points table");

/// Stages `scorecard.csv`, if the model has a scorecard, and returns its rows.
///
/// The label party's table also has the rows of each partner that shares its bins.
pub(super) fn save(
    context: &mut Context,
    folder: &mut Folder,
    FittedModel { selected, plan, .. }: &FittedModel,
    linear: &Linear,
) -> Result<Vec<PointsRow>> {
    let Some((scorecard, analysis)) = linear.scorecard.as_ref().zip(selected.analysis.as_ref()) else {
        return Ok(Vec::new());
    };
    let (roster, is_label) = (context.link.roster().clone(), context.role() == Role::Label);
    let mut rows = own_rows(&context.name(), &selected.features, scorecard, is_label);
    if is_label {
        for partner in roster.feature_parties() {
            let theirs = analysis
                .statistics
                .iter()
                .filter(|column| column.party == partner && column.dropped.is_none());
            for (column, points) in
                theirs.zip(context.link.receive(partner, POINTS_TABLE)?.unwrap_or_default())
            {
                let bins = column.bin_names.iter().flatten().map(|name| printable(name)).collect();
                let woe = column.woe.as_deref().unwrap_or_default();
                rows.extend(feature_rows(roster.name(partner), &column.name, bins, woe, &points));
            }
        }
    } else {
        context.link.send(
            roster.label_party(),
            POINTS_TABLE,
            &plan.sharing.bins.then(|| scorecard.points.clone()),
        )?;
    }
    stage(folder, "scorecard.csv", &rows).map(|()| rows)
}

/// Lists the points of a party's own bins, after the base if it has that.
pub(super) fn own_rows(
    party: &str,
    features: &[Feature],
    scorecard: &Scorecard,
    has_base: bool,
) -> Vec<PointsRow> {
    let base = PointsRow {
        party: party.into(),
        feature: "(base)".into(),
        values: String::new(),
        woe: None,
        points: scorecard.base,
    };
    let of_feature = |(feature, points): (&Feature, &Vec<i64>)| {
        let name = format!("{party}.{}", feature.name);
        feature_rows(party, &name, feature.bins.names(), feature.woe().unwrap_or_default(), points)
    };
    has_base
        .then_some(base)
        .into_iter()
        .chain(features.iter().zip(&scorecard.points).flat_map(of_feature))
        .collect()
}

pub(super) fn stage(folder: &mut Folder, file: &str, rows: &[PointsRow]) -> Result<()> {
    let line = |row: &PointsRow| {
        [row.party.clone(), row.feature.clone(), row.values.clone(), number(row.woe), row.points.to_string()]
    };
    folder.stage_sheet(file, ["party", "feature", "values", "woe", "points"], rows.iter().map(line))
}

fn feature_rows(
    party: &str,
    feature: &str,
    bins: Vec<String>,
    woe: &[f64],
    points: &[i64],
) -> Vec<PointsRow> {
    let row = |((values, &woe), &points)| PointsRow {
        party: party.into(),
        feature: feature.into(),
        values,
        woe: Some(woe),
        points,
    };
    bins.into_iter().zip(woe).zip(points).map(row).collect()
}
