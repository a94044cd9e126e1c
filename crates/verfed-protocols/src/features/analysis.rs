//! Both sides of binning and of encoding by weight of evidence. The parent module has the message flow.

use rayon::prelude::*;
use verfed_core::{Epsilon, PartyId, Result, Role};
use verfed_data::bins::{self, BinSettings};
use verfed_net::{Link, Message};

use super::column::BinnedColumn;
use super::counts::ColumnCounts;
use super::drop_rule::DropRule;
use super::statistics::ColumnStatistics;

const MERGES: Message<Vec<Vec<u8>>> = Message::large("merges");
const BIN_NAMES: Message<Option<Vec<Vec<String>>>> = Message::large("bin names");
const VERDICTS: Message<Vec<Option<DropRule>>> = Message::new("verdicts");
const IV_VALUES: Message<Vec<f64>> = Message::new("iv values");
const WOE_VALUES: Message<Vec<Vec<f64>>> = Message::large("woe values");

/// What one party knows of the columns, from binning through selection.
pub struct FeatureAnalysis {
    pub own: Vec<BinnedColumn>,
    /// The statistics of the label party's columns, and then of each feature party's. Empty at a feature
    /// party.
    pub statistics: Vec<ColumnStatistics>,
}

impl FeatureAnalysis {
    /// Decides which bins merge, from the `listed` counts of every party's columns.
    pub fn at_label_party(
        link: &mut Link,
        mut own: Vec<BinnedColumn>,
        listed: Vec<ColumnCounts>,
        settings: &BinSettings,
        epsilon: Option<Epsilon>,
    ) -> Result<Self> {
        let merge = |column: &ColumnCounts| {
            bins::merge(&column.counts, column.ordinary, column.merging, settings, epsilon)
        };
        let merges: Vec<_> = listed.par_iter().map(merge).collect();
        for partner in link.roster().feature_parties() {
            let theirs = listed.iter().zip(&merges).filter(|(column, _)| column.party == partner);
            link.send(partner, MERGES, &theirs.map(|(_, targets)| targets.clone()).collect())?;
        }
        let mut statistics: Vec<_> = listed
            .into_iter()
            .zip(&merges)
            .map(|(column, targets)| ColumnStatistics::new(column, targets))
            .collect();
        for ((column, targets), statistics) in own.iter_mut().zip(&merges).zip(&mut statistics) {
            column.merge(targets).expect("this party made the merges");
            statistics.bin_names = Some(column.bins.names());
        }
        for partner in link.roster().feature_parties() {
            let theirs = statistics.iter_mut().filter(|column| column.party == partner);
            for (column, names) in theirs.zip(link.receive(partner, BIN_NAMES)?.unwrap_or_default()) {
                column.bin_names = Some(names).filter(|names| names.len() == column.counts.rows.len());
            }
        }
        Ok(Self { own, statistics })
    }

    /// Merges this party's bins as the label party says, once that has counted them.
    pub fn at_feature_party(link: &mut Link, mut own: Vec<BinnedColumn>, share_bins: bool) -> Result<Self> {
        let (label, merges) = (link.roster().label_party(), receive_decision(link, MERGES)?);
        if merges.len() != own.len()
            || own.iter_mut().zip(&merges).any(|(column, targets)| column.merge(targets).is_none())
        {
            return Err(link.violation(label, "merges that do not fit the bins"));
        }
        let names = share_bins.then(|| own.iter().map(|column| column.bins.names()).collect());
        for label in link.roster().label_parties() {
            link.send(label, BIN_NAMES, &names)?;
        }
        Ok(Self { own, statistics: Vec::new() })
    }

    /// Tells each owner the IV of its columns if `is_shared`, which only a label party knows. If `guarded`,
    /// the IV is computed under the same guards as the WOE.
    pub fn share_iv(&mut self, link: &mut Link, is_shared: bool, guarded: bool) -> Result<()> {
        // Rounded, so that several label parties agree whatever their processors.
        let iv = |column: &ColumnStatistics| {
            let iv =
                || if guarded { column.counts.guarded_information_value(column.ranges) } else { column.iv };
            is_shared.then(|| (iv() * 1e7).round() / 1e7)
        };
        let values = self.distribute(link, IV_VALUES, iv)?;
        if ![0, self.own.len()].contains(&values.len()) || !values.iter().all(|iv| iv.abs() < 1e3) {
            return Err(link.violation(link.roster().label_party(), "IVs that do not fit the columns"));
        }
        for (column, iv) in self.own.iter_mut().zip(values) {
            column.iv = Some(iv);
        }
        Ok(())
    }

    /// Tells each owner which of its columns have been dropped so far.
    pub fn announce(&mut self, link: &mut Link) -> Result<()> {
        let rule = |column: &ColumnStatistics| column.dropped.as_ref().map(|dropped| dropped.0);
        let verdicts = self.distribute(link, VERDICTS, |column| Some(rule(column)))?;
        if verdicts.len() != self.own.len()
            || self.own.iter().zip(&verdicts).any(|(column, new)| column.dropped.is_some() && new.is_none())
        {
            return Err(link.violation(link.roster().label_party(), "verdicts that do not fit the columns"));
        }
        for (column, verdict) in self.own.iter_mut().zip(verdicts) {
            column.dropped = verdict;
        }
        Ok(())
    }

    /// Works out the WOE of each column that is left, and drops those whose rows would all get the same. If
    /// `guarded`, other parties' small bins are pooled, and their large pure ones capped.
    pub fn compute_woe(&mut self, me: PartyId, guarded: bool) {
        for column in self.statistics.iter_mut().filter(|column| column.dropped.is_none()) {
            let woe = if guarded && column.party != me {
                column.counts.guarded_woe(column.ranges)
            } else {
                column.counts.woe_and_iv().into_iter().map(|(woe, _)| woe).collect()
            };
            let mut filled =
                woe.iter().zip(&column.counts.rows).filter(|&(_, &rows)| rows > 0.0).map(|(woe, _)| woe);
            if filled.next().is_some_and(|first| filled.any(|other| (other - first).abs() > 1e-9)) {
                column.woe = Some(woe);
            } else {
                column.dropped = Some((DropRule::Flat, String::new()));
            }
        }
    }

    /// Gives each owner the values that encode its remaining columns.
    pub fn send_woe(&mut self, link: &mut Link) -> Result<()> {
        let values = self
            .distribute(link, WOE_VALUES, |column| column.woe.clone().filter(|_| column.dropped.is_none()))?;
        let mut values = values.into_iter();
        for column in self.own.iter_mut().filter(|column| column.dropped.is_none()) {
            let fits = |woe: &Vec<f64>| {
                woe.len() == column.bins.count() && woe.iter().all(|value| value.abs() < 100.0)
            };
            let unfit = || link.violation(link.roster().label_party(), "WOE values that do not fit the bins");
            column.woe = Some(values.next().filter(fits).ok_or_else(unfit)?);
        }
        Ok(())
    }

    /// Sends each party the items of its own columns, and returns this party's.
    fn distribute<T>(
        &self,
        link: &mut Link,
        kind: Message<Vec<T>>,
        item: impl Fn(&ColumnStatistics) -> Option<T>,
    ) -> Result<Vec<T>>
    where
        T: serde::Serialize + serde::de::DeserializeOwned + PartialEq,
    {
        if link.roster().role(link.me()) != Role::Label {
            return receive_decision(link, kind);
        }
        let of =
            |party| self.statistics.iter().filter(|column| column.party == party).filter_map(&item).collect();
        for partner in link.roster().feature_parties() {
            link.send(partner, kind, &of(partner))?;
        }
        Ok(of(link.me()))
    }
}

/// Receives what the label party has decided. Several decide from the same totals, and so must agree.
fn receive_decision<T: serde::de::DeserializeOwned + PartialEq>(
    link: &mut Link,
    kind: Message<T>,
) -> Result<T> {
    let parties = link.roster().label_parties();
    let decision = link.receive(parties[0], kind)?;
    for &other in &parties[1..] {
        if link.receive(other, kind)? != decision {
            return Err(link.violation(other, "another decision than the first label party's"));
        }
    }
    Ok(decision)
}
