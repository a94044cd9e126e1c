//! `importance.csv`: what each own column, and at the label party each party, gave a forest.

use super::party::Party;
use crate::boost::Growth;
use crate::error::Result;
use crate::forest::Forest;
use crate::prepare::Feature;
use crate::report::Importance;

/// Returns the rows of the parties, and those of the columns.
pub(super) fn save(
    party: &mut Party,
    features: &[Feature],
    forest: &Forest,
    growth: &Growth,
) -> Result<[Vec<Importance>; 2]> {
    let (name, roster) = (party.name(), &party.job.roster);
    let mut splits = vec![0; features.len()];
    forest.trees.iter().flat_map(|tree| &tree.splits).for_each(|split| splits[split.feature] += 1);
    let columns = features.iter().zip(&growth.importance).zip(splits);
    let mut columns: Vec<_> = columns
        .map(|((feature, &share), splits)| Importance {
            name: feature.name.clone(),
            share,
            splits: Some(splits),
        })
        .collect();
    columns.sort_by(|a, b| b.share.total_cmp(&a.share));
    let total = growth.gains.iter().map(|(_, gain)| gain).sum::<f64>().max(f64::MIN_POSITIVE);
    let parties = growth.gains.iter().map(|&(owner, gain)| Importance {
        name: owner.map_or(name, |partner| roster.name(partner)).into(),
        share: gain / total,
        splits: None,
    });
    let parties: Vec<_> = parties.collect();

    let of_party =
        |row: &Importance| [row.name.clone(), "(all)".into(), row.share.to_string(), String::new()];
    let of_column = |row: &Importance| {
        [
            name.into(),
            format!("{name}.{}", row.name),
            row.share.to_string(),
            row.splits.unwrap_or(0).to_string(),
        ]
    };
    let lines = parties.iter().map(of_party).chain(columns.iter().map(of_column));
    party.folder.stage_sheet("importance.csv", ["party", "feature", "gain_share", "splits"], lines)?;
    Ok([parties, columns])
}
