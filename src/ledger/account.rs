//! The label party's account of what it has released about each person's label.
//!
//! The budget belongs to people, not to files: a draw is charged to each id that it covers. So
//! adding a row or renaming a file resets nothing, and data about other people has its own budget.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::{SystemTime, UNIX_EPOCH};

use rayon::prelude::*;
use verfed_core::{Concentrated, Epsilon, Result, refuse};
use verfed_crypto::{Prg, Secret};
use verfed_protocols::labels::TrueLabels;

use super::names::{Alias, Name, Names, Spellings};

/// The record of every release of labels under one key.
pub struct Ledger {
    names: Names,
    draws: Vec<Draw>,
    true_runs: Vec<TrueRun>,
    restart: Option<Restart>,
}

/// One addition to a ledger.
pub enum Entry {
    Draw(Draw),
    TrueRun(TrueRun),
    Aliases(Vec<Alias>),
    Restart(Restart),
}

/// One run of randomised response or one draw of noise on sums, with the people whom it covers.
pub struct Draw {
    pub epsilon: f64,
    pub label_version: String,
    pub unix_time: u64,
    /// The name of the random source that flips the labels, which discloses nothing of it. Using it again is
    /// free.
    pub coin: String,
    /// The tags of the names that the coin was first flipped for, sorted. The lowest bit is the
    /// label, under a pad from the secret.
    pub people: Vec<u64>,
    /// The budget of Gaussian noise, which counts in place of `epsilon`.
    pub gaussian: Option<Concentrated>,
}

/// The first run in which a partner's results came from true labels.
///
/// It names no people, since they may come again under other ids.
pub struct TrueRun {
    pub unix_time: u64,
    pub partner: Partner,
}

/// The first entry of a ledger that was started on purpose, perhaps in place of one that was lost.
pub struct Restart {
    pub unix_time: u64,
    /// A random name. It gives the ledger its own coins, since it cannot tell whether a label has changed
    /// under an older one.
    pub name: String,
}

/// Another party. It is known again by either field, since names change and keys are rotated.
#[derive(Clone, PartialEq)]
pub struct Partner {
    pub name: String,
    pub fingerprint: String,
}

/// A release of flipped labels or noisy sums that a run means to make.
pub struct Release<'a> {
    pub labels: &'a TrueLabels,
    pub people: &'a [Spellings<'a>],
    pub epsilon: Epsilon,
    pub secret: &'a Secret,
    pub limit: Option<f64>,
    /// The name and the budget of its Gaussian noise, unless labels are flipped. Without a name it is taken
    /// for a rerun of any draw with that budget.
    pub noise: Option<(Option<&'a str>, Concentrated)>,
}

/// The privacy cost of a release.
pub struct Cost {
    /// The most that any of these people will have spent.
    pub total: f64,
    /// The δ at which that holds, if Gaussian noise is part of it.
    pub delta: Option<f64>,
    /// The number of people for whom this coin was flipped when their label was another.
    pub relabelled: usize,
    /// The entries that charge the release. A rerun needs none.
    pub entries: Vec<Entry>,
}

impl Ledger {
    pub fn new(salt: &str) -> Self {
        Self { names: Names::new(salt), draws: Vec::new(), true_runs: Vec::new(), restart: None }
    }

    pub fn add(&mut self, entry: Entry) {
        match entry {
            Entry::Draw(draw) => self.draws.push(draw),
            Entry::TrueRun(run) => self.true_runs.push(run),
            Entry::Aliases(aliases) => self.names.add(aliases),
            Entry::Restart(restart) => self.restart = Some(restart),
        }
    }

    pub fn has_draws(&self) -> bool {
        !self.draws.is_empty()
    }

    pub fn restart(&self) -> Option<&Restart> {
        self.restart.as_ref()
    }

    /// Finds the rows for which this coin was flipped under another name than their own, with that name.
    pub fn earlier_names(&self, release: &Release) -> HashMap<usize, String> {
        let (draws, spellings) = (self.repeated_by(release), release.people);
        if draws.is_empty() {
            return HashMap::new();
        }
        let earlier = |(row, spellings): (usize, &Spellings)| {
            let mut names = self.names.of(spellings).into_iter();
            let name = names.find(|name| draws.iter().any(|draw| name.find_in(&draw.people).is_some()))?;
            (name.text != spellings[0]).then(|| (row, name.text.into_owned()))
        };
        let found: Vec<_> = spellings.par_iter().enumerate().filter_map(earlier).collect();
        // Two rows must never share a name: their flipped labels would differ only if their true ones did.
        let mut taken: HashSet<_> = spellings.iter().map(|spellings| spellings[0]).collect();
        found.iter().filter(|(_, name)| taken.insert(name)).cloned().collect()
    }

    /// Computes the cost of a release, and refuses one that is past the limit.
    pub fn cost(&self, release: &Release) -> Result<Cost> {
        let Release { labels, people, epsilon, secret, limit, noise } = release;
        let gaussian = noise.map(|(_, budget)| budget);
        let (repeated, padded) = (self.repeated_by(release), labels.padded(*epsilon, secret));
        let account = |(row, spellings): (usize, &Spellings)| {
            let (names, own) = (self.names.of(spellings), self.names.name(labels.name(row, spellings[0])));
            let person = own.tag | u64::from(padded(row, &own.text));
            let earlier = repeated.iter().find_map(|draw| own.find_in(&draw.people));
            let past =
                |name| self.draws.iter().filter(move |draw| Name::find_in(name, &draw.people).is_some());
            let draws = names.iter().flat_map(past).map(|draw| (draw.epsilon, draw.gaussian));
            let total = total(draws.chain(earlier.is_none().then_some((epsilon.get(), gaussian))));
            let charged = names.iter().filter(|&name| name.tag == own.tag || past(name).next().is_some());
            let changed = earlier.is_some_and(|entry| entry != person);
            ((total, changed), (earlier.is_none().then_some(person), self.names.link(spellings, charged)))
        };
        let ((mut totals, changes), (charges, aliases)): ((Vec<_>, Vec<_>), (Vec<_>, Vec<_>)) =
            people.par_iter().enumerate().map(account).unzip();
        // Most people have the same draws, and a conversion is slow.
        let order = |(flips, noise): &(f64, Option<Concentrated>)| {
            (flips.to_bits(), noise.map(|noise| [noise.rho, noise.delta].map(f64::to_bits)))
        };
        totals.par_sort_unstable_by_key(order);
        totals.dedup();
        let as_epsilon =
            |(flips, noise): &(f64, Option<Concentrated>)| flips + noise.map_or(0.0, Concentrated::epsilon);
        let delta = totals.iter().filter_map(|(_, noise)| Some(noise.as_ref()?.delta)).reduce(f64::max);
        // Rounded, so that 0.1 + 0.2 is within a limit of 0.3.
        let total = (totals.iter().map(as_epsilon).fold(0.0, f64::max) * 1e9).round() / 1e9;
        if let Some(limit) = limit.filter(|&limit| total > limit) {
            refuse!(
                "this run would bring the budget spent on these people to ε = {total}, \
                 past `max_epsilon` = {limit}; a rerun with an earlier `label_epsilon` spends nothing"
            );
        }

        let mut entries = Vec::new();
        let mut charges: Vec<_> = charges.into_iter().flatten().collect();
        charges.par_sort_unstable();
        if !charges.is_empty() {
            entries.push(Entry::Draw(Draw {
                epsilon: epsilon.get(),
                label_version: labels.version().into(),
                unix_time: unix_time(),
                coin: release.coin_name(),
                people: charges,
                gaussian,
            }));
        }
        let mut aliases: Vec<_> = aliases.into_iter().flatten().collect();
        aliases.par_sort_unstable_by_key(|alias| alias.tag);
        if !aliases.is_empty() {
            entries.push(Entry::Aliases(aliases));
        }
        Ok(Cost { total, delta, relabelled: changes.into_iter().filter(|&changed| changed).count(), entries })
    }

    /// Counts the people who are known to have had label privacy.
    pub fn count_charged(&self, people: &[Spellings]) -> usize {
        let is_charged = |name: &Name| self.draws.iter().any(|draw| name.find_in(&draw.people).is_some());
        people.par_iter().filter(|spellings| self.names.of(spellings).iter().any(is_charged)).count()
    }

    /// Returns the entries that record that these partners get results from true labels.
    pub fn true_runs(&self, partners: &[Partner]) -> Vec<Entry> {
        let is_new = |partner: &&Partner| self.true_runs.iter().all(|run| run.partner != **partner);
        let entry =
            |partner: &Partner| Entry::TrueRun(TrueRun { unix_time: unix_time(), partner: partner.clone() });
        partners.iter().filter(is_new).map(entry).collect()
    }

    /// Lists the partners that have had results from true labels. One that is among `partners` gets the name
    /// that it has there.
    pub fn told_true_labels(&self, partners: &[Partner]) -> Vec<String> {
        let mut told = BTreeSet::new();
        for TrueRun { partner: then, .. } in &self.true_runs {
            let is_same = |now: &&Partner| now.name == then.name || now.fingerprint == then.fingerprint;
            let mut same: Vec<_> = partners.iter().filter(is_same).collect();
            if same.is_empty() {
                same.push(then);
            }
            told.extend(same.into_iter().map(|partner| partner.name.clone()));
        }
        told.into_iter().collect()
    }

    /// Lists the draws that a release repeats.
    fn repeated_by(&self, release: &Release) -> Vec<&Draw> {
        let coin = release.coin_name();
        let is_repeated = |draw: &&Draw| match release.noise {
            Some((None, budget)) => {
                draw.gaussian == Some(budget) && draw.label_version == release.labels.version()
            }
            _ => draw.coin == coin,
        };
        self.draws.iter().filter(is_repeated).collect()
    }
}

impl Restart {
    pub fn now() -> Self {
        Self { unix_time: unix_time(), name: hex::encode(Prg::from_entropy().bytes::<8>()) }
    }
}

impl Release<'_> {
    fn coin_name(&self) -> String {
        self.noise.map_or_else(
            || self.labels.coin_name(self.epsilon, self.secret),
            |(name, _)| name.unwrap_or_default().into(),
        )
    }
}

/// Adds up draws, each an ε or a Gaussian budget. The Gaussian ones compose by ρ, and the ε that they then
/// give adds to that of the flips.
fn total(draws: impl Iterator<Item = (f64, Option<Concentrated>)>) -> (f64, Option<Concentrated>) {
    draws.fold((0.0, None), |(flips, noise), draw| match draw {
        (epsilon, None) => (flips + epsilon, noise),
        (_, Some(budget)) => (flips, Some(noise.map_or(budget, |noise| budget.and(noise)))),
    })
}

fn unix_time() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_secs())
}

#[cfg(test)]
mod tests {
    use verfed_data::target::Target;
    use verfed_testing::private;

    use super::*;

    /// Spells out ids of the form `NORMALISED` or `NORMALISED/SPELT`.
    fn people<'a>(ids: &[&'a str]) -> Vec<Spellings<'a>> {
        let spellings = |id: &&'a str| {
            let (normalised, spelt) = id.split_once('/').unwrap_or((id, id));
            [normalised, normalised, spelt, spelt]
        };
        ids.iter().map(spellings).collect()
    }

    /// Charges a release. Returns the total, and the name that each row's coin is flipped for.
    fn spend(ledger: &mut Ledger, ids: &[&str], epsilon: f64, secret: &[u8]) -> Result<(f64, Vec<String>)> {
        let mut labels = TrueLabels::new(Target::binary(vec![true; ids.len()]), &private(epsilon), "");
        let (people, secret, epsilon) = (&people(ids), &Secret::new(secret), epsilon.try_into().unwrap());
        let limit = Some(3.0);
        labels.keep_names(ledger.earlier_names(&Release {
            labels: &labels,
            people,
            epsilon,
            secret,
            limit,
            noise: None,
        }));
        let cost = ledger.cost(&Release { labels: &labels, people, epsilon, secret, limit, noise: None })?;
        for entry in cost.entries {
            ledger.add(entry);
        }
        Ok((cost.total, (0..ids.len()).map(|row| labels.name(row, people[row][0]).into()).collect()))
    }

    #[test]
    fn budgets_add_up_for_each_person_and_reruns_are_free() {
        let mut ledger = Ledger::new("salt");
        let mut spend = |ids: &[&str], epsilon, secret: &[u8]| {
            spend(&mut ledger, ids, epsilon, secret).map(|spent| spent.0)
        };
        assert_eq!(spend(&["ann", "bob"], 1.0, b"key").unwrap(), 1.0);
        assert_eq!(spend(&["bob", "ann", "cy"], 1.0, b"key").unwrap(), 1.0);
        assert_eq!(spend(&["cy"], 0.5, b"key").unwrap(), 1.5);
        assert_eq!(spend(&["cy"], 1.0, b"new key").unwrap(), 2.5);
        assert_eq!(spend(&["dee"], 2.0, b"key").unwrap(), 2.0);
        let refusal = spend(&["ann", "cy"], 2.0, b"key").unwrap_err().to_string();
        assert!(refusal.contains("ε = 4.5, past `max_epsilon` = 3"));
        assert_eq!(spend(&["ann"], 2.0, b"key").unwrap(), 3.0, "a refused run spent nothing");
    }

    #[test]
    fn a_person_keeps_the_first_name_and_two_people_never_share_one() {
        let mut ledger = Ledger::new("salt");
        let mut spend = |ids: &[&str], epsilon| spend(&mut ledger, ids, epsilon, b"key").unwrap();
        spend(&["Ann"], 1.0);
        for id in ["ann/Ann", "ann/ANN", "ANN"] {
            assert_eq!(spend(&[id], 1.0), (1.0, vec!["Ann".into()]));
        }
        assert_eq!(spend(&["ann/aNN"], 0.5), (1.5, vec!["ann".into()]));
        assert_eq!(spend(&["ANN", "aNN"], 1.0).1, ["Ann", "aNN"]);
    }
}
