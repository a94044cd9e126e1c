//! The label party's account of the privacy budget that it has spent.
//!
//! The budget belongs to people, not to files: a draw is charged to each id that it covers. So
//! adding a row or renaming a file resets nothing, and data about other people has its own budget.

use std::time::{SystemTime, UNIX_EPOCH};

use rayon::prelude::*;
use verfed_crypto::Secret;

use super::TrueLabels;
use crate::error::{Result, refuse};
use crate::job::Epsilon;

pub struct Ledger {
    pub salt: String,
    pub draws: Vec<Draw>,
}

/// A release of labels that a run means to make.
pub struct Spending<'a> {
    pub labels: &'a TrueLabels,
    pub ids: &'a [&'a str],
    pub epsilon: Epsilon,
    pub secret: &'a Secret,
    pub limit: Option<f64>,
}

pub struct Quote {
    /// The most that any of these people will have spent.
    pub total: f64,
    /// People for whom this coin was flipped when their label was another.
    pub relabelled: usize,
}

/// One coin, flipped for some people.
pub struct Draw {
    pub epsilon: f64,
    pub label_version: String,
    pub unix_time: u64,
    /// Names the coin and says nothing of it. Flipping the same coin again is free.
    pub coin: String,
    /// Salted hashes of the ids that the coin was first flipped for, sorted. The lowest bit is the
    /// label, under a pad from the secret.
    pub people: Vec<u64>,
}

impl Ledger {
    /// What a spending comes to, and the draw that would charge it. One past the limit is refused.
    pub fn price(
        &self,
        Spending { labels, ids, epsilon, secret, limit }: &Spending,
    ) -> Result<(Quote, Draw)> {
        let coin = hex::encode(&labels.coin(*epsilon, secret).hash(b"name")[..16]);
        let salt = Secret::new(self.salt.as_bytes());
        let pad = labels.coin(*epsilon, secret).derive("ledger pad");
        let account = |(id, &label): (&&str, &bool)| {
            let person = (salt.number(id.as_bytes()) as u64 & !1)
                | ((pad.number(id.as_bytes()) as u64 & 1) ^ u64::from(label));
            let past = self.draws.iter().filter_map(|draw| {
                let place = draw.people.binary_search_by_key(&(person >> 1), |other| other >> 1).ok()?;
                Some((draw, draw.people[place]))
            });
            let earlier = past.clone().find(|(draw, _)| draw.coin == coin).map(|(_, entry)| entry);
            let total = past.map(|(draw, _)| draw.epsilon).sum::<f64>()
                + f64::from(earlier.is_none()) * epsilon.get();
            ((total, earlier.is_some_and(|entry| entry != person)), earlier.is_none().then_some(person))
        };
        let ((totals, changes), people): ((Vec<_>, Vec<_>), Vec<_>) =
            ids.par_iter().zip(&labels.values).map(account).unzip();
        // Rounded, so that 0.1 + 0.2 is within a limit of 0.3.
        let total = (totals.into_iter().fold(0.0, f64::max) * 1e9).round() / 1e9;
        if let Some(limit) = limit.filter(|&limit| total > limit) {
            refuse!(
                "this run would bring the budget spent on these people to ε = {total}, past `max_epsilon` = {limit}; \
                 a rerun with an earlier `label_epsilon` spends nothing"
            );
        }
        let mut people: Vec<_> = people.into_iter().flatten().collect();
        people.par_sort_unstable();
        let unix_time = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_secs());
        Ok((
            Quote { total, relabelled: changes.into_iter().filter(|&changed| changed).count() },
            Draw { epsilon: epsilon.get(), label_version: labels.version.clone(), unix_time, coin, people },
        ))
    }
}
