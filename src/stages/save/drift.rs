//! `drift.csv` and `drift_bins.csv`.

use verfed_core::Result;
use verfed_data::bins::BinCounts;
use verfed_data::stability::{self, Stability};

use crate::output::{Folder, number};
use crate::stages::drift::Drift;

/// Stages both tables, for the party of this name.
pub fn drift(
    folder: &mut Folder,
    party: &str,
    Drift { stabilities, partners, recounted }: &Drift,
) -> Result<()> {
    let find = |name: &str| {
        (
            stabilities.iter().find(|stability| stability.name == name),
            recounted.iter().find(|column| column.name == name),
        )
    };
    let others = recounted.iter().map(|column| &column.name).filter(|name| find(name).0.is_none());
    let (mut features, mut bins) = (Vec::new(), Vec::new());
    for name in stabilities.iter().map(|stability| &stability.name).chain(others) {
        let (stability, counted) = find(name);
        let owner = name.split_once('.').map_or(party, |(owner, _)| owner);
        let both_counts =
            [counted.and_then(|column| column.then.as_ref()), counted.map(|column| &column.now)];
        let [then, now] = both_counts.map(|counts| number(counts.map(BinCounts::information_value)));
        features.push([
            owner.into(),
            name.clone(),
            number(stability.map(Stability::index)),
            stability.map_or("", |stability| stability::band(stability.index())).into(),
            then,
            now,
        ]);

        let (shares, statistics) =
            (stability.map(Stability::shares), both_counts.map(|counts| counts.map(BinCounts::woe_and_iv)));
        for bin in 0..stability
            .map(|stability| stability.bin_names.len())
            .or(both_counts[1].map(|counts| counts.rows.len()))
            .unwrap_or(0)
        {
            let share = |when: usize| number(shares.as_ref().map(|shares| shares[when][bin]));
            let woe = |when: usize| {
                number(statistics[when].as_ref().and_then(|statistics| Some(statistics.get(bin)?.0)))
            };
            let values = stability.map(|stability| stability.bin_names[bin].clone()).unwrap_or_default();
            bins.push([
                owner.into(),
                name.clone(),
                (bin + 1).to_string(),
                values,
                share(0),
                share(1),
                woe(0),
                woe(1),
            ]);
        }
    }
    features.extend(partners.iter().map(|partner| {
        let (index, band) = (partner.index.to_string(), stability::band(partner.index).into());
        [partner.party.clone(), partner.name(), index, band, String::new(), String::new()]
    }));
    folder.stage_sheet(
        "drift.csv",
        ["party", "feature", "stability_index", "band", "iv_training", "iv_now"],
        features,
    )?;
    let header =
        ["party", "feature", "bin", "values", "share_training", "share_now", "woe_training", "woe_now"];
    folder.stage_sheet("drift_bins.csv", header, bins)
}
