//! A logistic model's tables of coefficients and points, as far as a party knows them.

use super::engineer::Prepared;
use super::party::Party;
use super::tables::number;
use crate::error::Result;
use crate::job::Role;
use crate::link::Message;
use crate::model::Linear;
use crate::prepare::Feature;
use crate::report::PointsRow;
use crate::words::printable;

/// A feature party's table of points, if it sets `share_bins`: for each feature, those of each bin.
const POINTS_TABLE: Message<Option<Vec<Vec<i64>>>> = Message::large("points table");

pub(super) fn save(party: &mut Party, features: &[Feature], linear: &Linear) -> Result<()> {
    let name = party.name();
    let weights = linear.coefficients(features).map(|(feature, level, scaling, weight)| {
        let [weight, centre, scale] =
            [weight, scaling.centre, scaling.scale].map(|number| number.to_string());
        [name.into(), party.qualified(feature), level.unwrap_or_default(), weight, centre, scale]
    });
    let has_intercept = party.role() == Role::Label && party.job.agreement.model.intercept;
    let crosses = linear.crosses.iter().map(|cross| (cross.name.as_str(), cross.weight));
    let others = crosses.chain(has_intercept.then_some(("(intercept)", linear.intercept)));
    let lines: Vec<_> = weights
        .chain(others.map(|(term, weight)| [name, term, "", &weight.to_string(), "", ""].map(String::from)))
        .collect();
    party.folder.stage_sheet(
        "coefficients.csv",
        ["party", "feature", "level", "coefficient", "centre", "scale"],
        lines,
    )
}

/// The label party's table also has the rows of each partner that shares its bins.
pub(super) fn save_scorecard(
    party: &mut Party,
    prepared: &Prepared,
    linear: &Linear,
) -> Result<Vec<PointsRow>> {
    let Some((scorecard, study)) = linear.scorecard.as_ref().zip(prepared.study.as_ref()) else {
        return Ok(Vec::new());
    };
    let (roster, mut rows) = (&party.job.roster, Vec::new());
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
    for (feature, points) in prepared.features.iter().zip(&scorecard.points) {
        add(
            party.name(),
            party.qualified(&feature.name),
            feature.bins.names(),
            feature.woe().unwrap_or_default(),
            points,
        );
    }
    if party.role() == Role::Label {
        for partner in roster.feature_parties() {
            let theirs =
                study.evidence.iter().filter(|column| column.party == partner && column.dropped.is_none());
            for (column, points) in
                theirs.zip(party.context.link.receive(partner, POINTS_TABLE)?.unwrap_or_default())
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
                party: party.name().into(),
                feature: "(base)".into(),
                values: String::new(),
                woe: None,
                points: scorecard.base,
            },
        );
    } else {
        party.context.link.send(
            roster.label_party(),
            POINTS_TABLE,
            &party.private.share_bins.then(|| scorecard.points.clone()),
        )?;
    }
    let line = |row: &PointsRow| {
        [row.party.clone(), row.feature.clone(), row.values.clone(), number(row.woe), row.points.to_string()]
    };
    party.folder.stage_sheet(
        "scorecard.csv",
        ["party", "feature", "values", "woe", "points"],
        rows.iter().map(line),
    )?;
    Ok(rows)
}
