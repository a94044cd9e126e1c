//! The tables of features, bins and correlations, as far as a party knows them.

use verfed_core::Result;
use verfed_data::bins::strength;
use verfed_protocols::context::Context;
use verfed_protocols::features::{BinnedColumn, ColumnStatistics, Correlations, FeatureAnalysis};

use crate::outcome::Selection;
use crate::output::{Folder, number};
use crate::report::{BinRow, FeatureRow};
use crate::stages::read::TrainingData;
use crate::stages::select::Selected;

/// Stages the tables. Returns the rows for the report and, if columns were selected, their count.
pub fn features(
    context: &Context,
    folder: &mut Folder,
    data: &TrainingData,
    selected: &Selected,
) -> Result<(Vec<FeatureRow>, Option<Selection>)> {
    folder.supersede(&["bins.csv", "correlations.csv"]);
    let mut rows = feature_rows(context, data, selected);
    for (row, missing) in rows.iter_mut().zip(&selected.missing) {
        (row.missing_share, row.fill) = (Some(missing.share), missing.fill);
    }
    let line = |row: &FeatureRow| {
        let (kept, strength) = (row.reason.is_empty().to_string(), row.iv.map_or("", strength).into());
        [
            row.party.clone(),
            row.name.clone(),
            number(row.iv),
            kept,
            row.reason.clone(),
            strength,
            number(row.vif),
            row.alias.clone(),
            number(row.fill),
            number(row.missing_share),
        ]
    };
    folder.stage_sheet(
        "features.csv",
        ["party", "feature", "iv", "kept", "reason", "strength", "vif", "known_as", "fill", "missing_share"],
        rows.iter().map(line),
    )?;
    let Some(analysis) = &selected.analysis else { return Ok((rows, None)) };
    let selection =
        Selection { candidates: rows.len(), kept: rows.iter().filter(|row| row.reason.is_empty()).count() };

    let lines = rows.iter().flat_map(|row| row.bins.iter().map(move |bin| (row, bin))).map(|(row, bin)| {
        let [negatives, positives] = [0, 1].map(|class| number(bin.classes.map(|classes| classes[class])));
        let (values, rows) = (bin.values.clone().unwrap_or_default(), bin.rows.to_string());
        [
            row.party.clone(),
            row.name.clone(),
            bin.number.to_string(),
            values,
            rows,
            positives,
            negatives,
            number(bin.woe),
            number(bin.iv),
            number(bin.encoded),
        ]
    });
    let header =
        ["party", "feature", "bin", "values", "rows", "positives", "negatives", "woe", "iv", "encoded"];
    folder.stage_sheet("bins.csv", header, lines)?;
    if let Some(correlations) = &selected.correlations {
        save_correlations(folder, &analysis.statistics, correlations)?;
    }
    Ok((rows, Some(selection)))
}

/// Lists this party's candidates in the file's order, and then, at the label party, the others' columns.
fn feature_rows(context: &Context, data: &TrainingData, selected: &Selected) -> Vec<FeatureRow> {
    let (party, me) = (context.name(), context.link.me());
    let (own, statistics) = selected
        .analysis
        .as_ref()
        .map_or((&[][..], &[][..]), |FeatureAnalysis { own, statistics }| (own, statistics));
    let from_statistics = |column: &ColumnStatistics| FeatureRow {
        party: context.link.roster().name(column.party).into(),
        name: column.name.clone(),
        iv: Some(column.iv),
        vif: column.vif,
        reason: match &column.dropped {
            Some((rule, particulars)) if !particulars.is_empty() => {
                format!("{} ({particulars})", rule.reason())
            }
            dropped => dropped.as_ref().map_or("", |(rule, _)| rule.reason()).into(),
        },
        bins: counted_bins(column),
        ..FeatureRow::default()
    };
    let (mut rows, mut usable) = (Vec::new(), 0);
    for (column, unusable) in data.candidates.iter().zip(&selected.unusable) {
        let plain = FeatureRow {
            party: party.clone(),
            name: format!("{party}.{}", column.name),
            ..FeatureRow::default()
        };
        rows.push(
            match (unusable, statistics.get(usable).filter(|column| column.party == me), own.get(usable)) {
                (Some(why), ..) => FeatureRow { reason: why.reason().into(), ..plain },
                (None, Some(column), _) => from_statistics(column),
                (None, None, Some(column)) => FeatureRow {
                    reason: column.dropped.map_or("", |rule| rule.reason()).into(),
                    alias: format!("{party}.{}", column.known_as),
                    iv: column.iv,
                    bins: own_bins(column),
                    ..plain
                },
                (None, None, None) => plain,
            },
        );
        usable += usize::from(unusable.is_none());
    }
    rows.extend(statistics.iter().filter(|column| column.party != me).map(from_statistics));
    rows
}

fn counted_bins(column: &ColumnStatistics) -> Vec<BinRow> {
    let ColumnStatistics { counts, bin_names, woe: encoded, .. } = column;
    let row = |(bin, (woe, iv)): (usize, (f64, f64))| BinRow {
        number: bin + 1,
        values: bin_names.as_ref().map(|names| names[bin].clone()),
        rows: counts.rows[bin] as usize,
        classes: Some(counts.classes([bin])),
        woe: Some(woe),
        iv: Some(iv),
        encoded: encoded.as_ref().map(|encoded| encoded[bin]),
    };
    without_empty_missing(counts.woe_and_iv().into_iter().enumerate().map(row).collect())
}

fn own_bins(BinnedColumn { bins, codes, woe, .. }: &BinnedColumn) -> Vec<BinRow> {
    let row = |(bin, (values, rows)): (usize, (String, usize))| {
        let woe = woe.as_ref().map(|woe| woe[bin]);
        BinRow { number: bin + 1, values: Some(values), rows, classes: None, woe, iv: None, encoded: woe }
    };
    without_empty_missing(bins.names().into_iter().zip(bins.sizes(codes)).enumerate().map(row).collect())
}

fn without_empty_missing(mut bins: Vec<BinRow>) -> Vec<BinRow> {
    bins.pop_if(|missing| missing.rows == 0);
    bins
}

fn save_correlations(
    folder: &mut Folder,
    statistics: &[ColumnStatistics],
    correlations: &Correlations,
) -> Result<()> {
    let measured: Vec<_> =
        (0..statistics.len()).filter(|&index| !correlations.spans[index].is_empty()).collect();
    let pairs = measured
        .iter()
        .enumerate()
        .flat_map(|(place, &first)| measured[place + 1..].iter().map(move |&second| (first, second)));
    let line = |(first, second): (usize, usize)| {
        [
            statistics[first].name.clone(),
            statistics[second].name.clone(),
            correlations.between(first, second).to_string(),
        ]
    };
    folder.stage_sheet("correlations.csv", ["feature", "other", "correlation"], pairs.map(line))
}
