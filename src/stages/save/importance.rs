//! `importance.csv`: what each own column, and at the label party each party, gave a forest.

use verfed_core::Result;
use verfed_data::encoding::Feature;
use verfed_data::forest::Forest;
use verfed_protocols::context::Context;
use verfed_protocols::trees::TreeStatistics;

use crate::output::Folder;
use crate::report::Importance;

/// Stages the table. Returns the rows of the parties, and those of the columns.
pub(super) fn save(
    context: &Context,
    folder: &mut Folder,
    features: &[Feature],
    forest: &Forest,
    statistics: &TreeStatistics,
) -> Result<[Vec<Importance>; 2]> {
    let (name, roster) = (&*context.name(), context.link.roster());
    let mut splits = vec![0; features.len()];
    for split in forest.trees.iter().flat_map(|tree| &tree.splits) {
        splits[split.feature] += 1;
    }
    let columns = features.iter().zip(&statistics.importance).zip(splits);
    let mut columns: Vec<_> = columns
        .map(|((feature, &share), splits)| Importance {
            name: feature.name.clone(),
            share,
            splits: Some(splits),
        })
        .collect();
    columns.sort_by(|a, b| b.share.total_cmp(&a.share));
    let total = statistics.gains.iter().map(|(_, gain)| gain).sum::<f64>().max(f64::MIN_POSITIVE);
    let parties = statistics.gains.iter().map(|&(owner, gain)| Importance {
        name: owner.map_or(name, |partner| roster.name(partner)).into(),
        share: gain / total,
        splits: forest.sealed.as_ref().map(|_| gain as usize),
    });
    let parties: Vec<_> = parties.collect();

    // In sealed trees nobody knows a gain, and each split counts as 1.
    let gain_share =
        |row: &Importance| if forest.sealed.is_some() { String::new() } else { row.share.to_string() };
    let splits = |row: &Importance| row.splits.map(|splits| splits.to_string()).unwrap_or_default();
    let of_party = |row: &Importance| [row.name.clone(), "(all)".into(), gain_share(row), splits(row)];
    let of_column =
        |row: &Importance| [name.into(), format!("{name}.{}", row.name), gain_share(row), splits(row)];
    let lines = parties.iter().map(of_party).chain(columns.iter().map(of_column));
    folder.stage_sheet("importance.csv", ["party", "feature", "gain_share", "splits"], lines)?;
    Ok([parties, columns])
}
