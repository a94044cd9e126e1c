//! `cutoffs.csv`: what each cut-off would approve, for each model.

use verfed_core::Result;
use verfed_data::cutoffs::Cutoff;

use crate::output::Folder;
use crate::report::Ranking;

/// Stages a line for each cut-off of each ranking, from the one that declines fewest.
pub fn cutoffs(folder: &mut Folder, rankings: &[Ranking]) -> Result<()> {
    let line = |ranking: &Ranking, cutoff: &Cutoff| {
        let Cutoff { approved, declined, .. } = *cutoff;
        [
            ranking.model.into(),
            ranking.unit.name().into(),
            ranking.unit.value(cutoff.risk).to_string(),
            cutoff.approved_share().to_string(),
            approved.rows.to_string(),
            approved.rate().to_string(),
            declined.rows.to_string(),
            declined.rate().to_string(),
            cutoff.recall().to_string(),
        ]
    };
    let header = [
        "model",
        "unit",
        "cutoff",
        "approved_share",
        "approved",
        "approved_rate",
        "declined",
        "declined_rate",
        "recall",
    ];
    let lines =
        rankings.iter().flat_map(|ranking| ranking.cutoffs.iter().map(move |cutoff| line(ranking, cutoff)));
    folder.stage_sheet("cutoffs.csv", header, lines)
}
