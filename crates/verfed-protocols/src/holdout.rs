//! Which common rows are held out of training.
//!
//! ```text
//! label → features   held out   a byte for each common row
//! ```
//!
//! Whoever could replay a stratified draw could read the labels off it. So the label party draws
//! from its own secret, the same way in every run, and sends only the result.
//!
//! Other rows or other labels get a fresh draw. If the rows kept one ranking, each class's cut-off in it
//! would shift, and the rows that entered and left the held-out set would show the two classes.

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use verfed_core::{Result, ranges};
use verfed_crypto::Secret;
use verfed_net::{Array, Link};

use crate::labels::Labels;

const HELD_OUT: Array<u8> = Array::new("held out");

/// The `[split]` table.
#[derive(Clone, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct SplitSettings {
    /// The share of the common rows that is held out.
    #[serde(deserialize_with = "ranges::share_below_one")]
    pub test: f64,
    /// Whether the training rows are scored too.
    pub score_train: bool,
}

impl Default for SplitSettings {
    fn default() -> Self {
        Self { test: 0.3, score_train: false }
    }
}

/// Derives the secret for draws among exactly these rows.
pub fn secret_for(ids: &[&str], secret: &Secret) -> Secret {
    let absorb =
        |hash: Sha256, id: &&str| hash.chain_update((id.len() as u64).to_le_bytes()).chain_update(id);
    secret.derive("population").derive(ids.iter().fold(Sha256::new(), absorb).finalize())
}

/// Holds out `share` of each class, to the nearest row, but never the whole of one.
pub fn stratified(ids: &[&str], labels: &Labels, share: f64, secret: &Secret) -> Vec<bool> {
    let labels = labels.target().strata();
    let secret = secret.derive("split").derive(share.to_le_bytes()).derive(&labels);
    let mut held_out = vec![false; ids.len()];
    for class in 0..=labels.iter().copied().max().unwrap_or(0) {
        let mut rows: Vec<_> = (0..ids.len()).filter(|&row| labels[row] == class).collect();
        rows.par_sort_by_cached_key(|&row| secret.number(ids[row].as_bytes()));
        let wanted = ((share * rows.len() as f64).round() as usize).min(rows.len().saturating_sub(1));
        for &row in &rows[..wanted] {
            held_out[row] = true;
        }
    }
    held_out
}

/// Holds out whole groups, given each row's group. Groups are stratified by their highest class, and about
/// `share` of each stratum's rows is held out. One group of each stratum always stays in training.
pub fn by_group(groups: &[&str], labels: &Labels, share: f64, secret: &Secret) -> Vec<bool> {
    let labels = labels.target().strata();
    let secret = secret.derive("split by group").derive(share.to_le_bytes()).derive(&labels);
    let (mut members, mut held_out) = (BTreeMap::<_, Vec<_>>::new(), vec![false; groups.len()]);
    for (row, group) in groups.iter().enumerate() {
        members.entry(secret.number(group.as_bytes())).or_default().push(row);
    }
    for class in 0..=labels.iter().copied().max().unwrap_or(0) {
        let kind =
            || members.values().filter(|rows| rows.iter().map(|&row| labels[row]).max() == Some(class));
        let mut wanted = share * kind().map(Vec::len).sum::<usize>() as f64;
        for rows in kind().rev().skip(1) {
            if rows.len() as f64 <= 2.0 * wanted {
                wanted -= rows.len() as f64;
                for &row in rows {
                    held_out[row] = true;
                }
            }
        }
    }
    held_out
}

/// Tells the feature parties which rows are held out.
pub fn announce(link: &mut Link, held_out: &[bool]) -> Result<()> {
    let marks: Vec<_> = held_out.iter().map(|&held| u8::from(held)).collect();
    link.broadcast_array(HELD_OUT, &marks)
}

/// Receives from the label party whether each row is held out.
pub fn receive(link: &mut Link, rows: usize) -> Result<Vec<bool>> {
    let label = link.roster().label_party();
    let held_out: Vec<_> =
        link.receive_array(label, HELD_OUT, rows)?.into_iter().map(|mark| mark != 0).collect();
    if held_out.contains(&false) {
        Ok(held_out)
    } else {
        Err(link.violation(label, "a split with no training row"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_class_gives_its_share_and_only_the_secret_repeats_the_draw() {
        let names: Vec<_> = (0..1000).map(|row| row.to_string()).collect();
        let ids: Vec<_> = names.iter().map(String::as_str).collect();
        let labels =
            crate::testing::released((0..1000).map(|row| row % 10 == 0).collect(), &Default::default());
        let draw = |secret: &[u8]| stratified(&ids, &labels, 0.3, &Secret::new(secret));
        let held = |class| {
            draw(b"a").iter().zip(labels.classes()).filter(|&(&held, &label)| held && label == class).count()
        };
        assert_eq!((held(true), held(false)), (30, 270));
        assert_eq!(draw(b"a"), draw(b"a"));
        assert_ne!(draw(b"a"), draw(b"b"));

        let among = |rows: usize| {
            stratified(&ids[..rows], &labels, 0.3, &secret_for(&ids[..rows], &Secret::new(b"a")))
        };
        let changed = among(999).iter().zip(among(1000)).filter(|&(&before, after)| before != after).count();
        assert!((360..480).contains(&changed), "independent draws differ in 42% of rows, not {changed}");
    }
}
