//! The label party's privacy budget: what the ledger refuses, and what a run adds to it.

use verfed_core::format::count;
use verfed_core::{Epsilon, Error, Mechanism, PartyId, Progress, Result};
use verfed_crypto::Secret;
use verfed_data::table::Ids;
use verfed_net::Key;
use verfed_protocols::labels::TrueLabels;

use super::guard::{Exposure, Guard};
use crate::job::{Job, Private, Risk};
use crate::ledger::{Entry, Ledger, Partner, Release, Spellings};
use crate::outcome::Privacy;
use crate::store::ledger::{self, LedgerFile, Location};

/// A job's label privacy, and the ledger that accounts for it.
pub struct Budget<'a> {
    job: &'a Job,
    me: PartyId,
    guard: Guard,
    secret: Secret,
    location: Location,
    /// Whether the job says that a ledger is to be kept. Any other job keeps one where it can.
    is_required: bool,
}

/// The people whose labels a run uses: the rows of a table that take part.
#[derive(Clone, Copy)]
pub struct People<'a> {
    pub ids: &'a Ids,
    pub rows: &'a [usize],
}

impl<'a> Budget<'a> {
    /// Locates the party's ledger. A simulation discloses nothing, so it has a ledger of its own and uses up
    /// no real budget.
    pub fn new(job: &'a Job, me: PartyId, private: &Private, key: &Key, guard: Guard) -> Self {
        let key_file = private.key.clone().filter(|_| key.simulation().is_none());
        let named =
            private.label().and_then(|settings| settings.ledger.clone()).filter(|_| key_file.is_some());
        let is_required = job.agreement.privacy.label_epsilon.is_some() || named.is_some();
        let path = named
            .or(key_file.as_deref().map(ledger::beside))
            .unwrap_or_else(|| job.folder().join(format!("{}.rehearsal.ledger", job.roster.name(me))));
        let location = Location { path, key: key_file, record: key.ledger().cloned() };
        Self { job, me, guard, secret: key.secret(), location, is_required }
    }

    /// Refuses a run that the ledger does not allow, and spends nothing. It also makes each label reuse the
    /// random flip of earlier runs.
    pub fn check(
        &self,
        labels: Option<&mut TrueLabels>,
        people: People,
        progress: &mut Progress,
    ) -> Result<Option<Privacy>> {
        let settings = self.job.agreement.privacy;
        if settings.label_epsilon.is_none() && settings.max_epsilon.is_some() {
            let unbounded =
                "`max_epsilon` is set, so this needs `label_epsilon`: a run without it has no bound";
            return Err(self.job.error(unbounded));
        }
        if settings.label_epsilon.is_none() && settings.mechanism == Mechanism::Sums {
            return Err(self.job.error("mechanism = \"sums\" needs `label_epsilon`"));
        }
        let Some(labels) = labels else { return Ok(self.public_summary()) };
        let file = self.open()?;
        let Some(epsilon) = settings.label_epsilon else {
            return self.guard_true_labels(people, &file.ledger, progress).map(|()| None);
        };
        if let Some(restart) = file.ledger.restart() {
            labels.restart_coins(&restart.name);
        }
        let people = &people.spellings();
        // Whether noise must be drawn again is known only once the parties have connected, so this assumes a
        // rerun.

        labels.keep_names(file.ledger.earlier_names(&self.release(labels, people, epsilon, None)));
        Ok(Some(self.cost(&self.release(labels, people, epsilon, None), &file.ledger, progress)?.0))
    }

    /// Enters this run in the ledger, before anything that depends on a label is sent. Noise on sums is
    /// entered only once it has its name.
    pub fn spend(
        &self,
        labels: Option<&TrueLabels>,
        people: People,
        noise: Option<&str>,
        progress: &mut Progress,
    ) -> Result<Option<Privacy>> {
        let epsilon = self.job.agreement.privacy.label_epsilon;
        if self.job.agreement.privacy.gaussian().is_some() && noise.is_none() {
            return Ok(self.public_summary());
        }
        // In a simulation no partner sees anything, so true labels leave no mark.
        let Some(labels) = labels.filter(|_| epsilon.is_some() || self.guard.simulation().is_none()) else {
            return Ok(self.public_summary());
        };
        let lock = self.location.lock();
        let mut file = self.location.read()?;
        // Another run may have drawn since the check.
        if epsilon.is_none() && !self.guard.accepts(Risk::TrueLabels) {
            self.guard_true_labels(people, &file.ledger, progress)?;
        }
        let (privacy, entries) = match epsilon {
            Some(epsilon) => {
                let (privacy, entries) = self.cost(
                    &self.release(labels, &people.spellings(), epsilon, noise),
                    &file.ledger,
                    progress,
                )?;
                (Some(privacy), entries)
            }
            None => (None, file.ledger.true_runs(&self.partners())),
        };

        let can_start = self.location.check_start(&file);
        if can_start.is_err() && !self.is_required {
            progress.warn(
                "the key file is read-only and has no ledger, so a later run with `label_epsilon` will not \
                 know that this one used true labels; set `ledger` to keep one",
            );
            return Ok(privacy);
        }
        can_start?;
        self.location.save(&mut file, &entries, &lock)?;
        if let Err(cause) = self.location.record_in_key(&file)?
            && !entries.is_empty()
        {
            progress.warn(format!(
                "the key file cannot be written ({cause}), so it will not notice if an older copy of {} \
                 is put back",
                self.location.path.display()
            ));
        }
        Ok(privacy)
    }

    /// Reads the ledger and, if the job requires one, checks before connecting that it can be written.
    fn open(&self) -> Result<LedgerFile> {
        let location = &self.location;
        if !self.is_required && !location.path.exists() {
            return location.read();
        }
        let lock = location.lock();
        let mut file = location.read()?;
        if self.is_required {
            lock.as_ref().map_err(Error::clone)?;
            location.check_start(&file)?;
        }
        // A key of format 1 learns of its ledger now, so that deleting it is no way round a refusal.
        if file.exists() && location.record.is_none() && lock.is_ok() {
            location.save(&mut file, &[], &lock)?;
            location.record_in_key(&file)?.ok();
        }
        Ok(file)
    }

    fn release<'r>(
        &'r self,
        labels: &'r TrueLabels,
        people: &'r [Spellings<'r>],
        epsilon: Epsilon,
        noise: Option<&'r str>,
    ) -> Release<'r> {
        Release {
            labels,
            people,
            epsilon,
            secret: &self.secret,
            limit: self.job.agreement.privacy.max_epsilon,
            noise: self.job.agreement.privacy.gaussian().map(|budget| (noise, budget)),
        }
    }

    /// Computes a private run's summary, and the entries that charge it.
    fn cost(
        &self,
        release: &Release,
        ledger: &Ledger,
        progress: &mut Progress,
    ) -> Result<(Privacy, Vec<Entry>)> {
        let cost = ledger.cost(release).map_err(|error| error.within(self.location.path.display()))?;
        if cost.relabelled > 0 {
            let danger = format!(
                "an earlier run with this ε had other labels for {}, and the same draw must not serve both; \
                 set a new `label_version`, which draws afresh for every label and spends ε again",
                count(cost.relabelled, "row")
            );
            if self.guard.simulation().is_none() {
                return Err(Error::own(danger));
            }
            progress.warn(format!("a deployment would be refused: {danger}"));
        }
        let (told, roster) = (ledger.told_true_labels(&self.partners()), &self.job.roster);
        let is_bounded = roster
            .feature_parties()
            .into_iter()
            .any(|partner| !told.iter().any(|name| name == roster.name(partner)));
        let privacy = Privacy {
            spent: is_bounded.then_some(cost.total),
            spent_delta: cost.delta.filter(|_| is_bounded),
            no_guarantee_towards: told,
            ledger_restarted: ledger.restart().is_some(),
            ..Privacy::new(release.epsilon, &self.job.agreement.privacy)
        };
        Ok((privacy, cost.entries))
    }

    /// Refuses true labels under a key that has given label privacy, unless the party accepts that.
    ///
    /// A table in which nobody is found is refused too, since it may have the same people under other ids.
    fn guard_true_labels(&self, people: People, ledger: &Ledger, progress: &mut Progress) -> Result<()> {
        if !ledger.has_draws() {
            return Ok(());
        }
        let who = match ledger.count_charged(&people.spellings()) {
            // A simulation's ledger serves every job in its folder.
            0 if self.guard.simulation().is_some() => return Ok(()),
            0 => "people who may be in this table, under other ids,".into(),
            rows => format!("{} of this table", count(rows, "row")),
        };
        let shown = format!(
            "{} shows that {who} had label privacy, and this job would use their true labels",
            self.location.path.display()
        );
        let remedies = "Set `label_epsilon` under [privacy]".into();
        self.guard.check(progress, Some(Exposure { risk: Risk::TrueLabels, shown, remedies }))
    }

    /// Returns what every party knows of the run's label privacy.
    fn public_summary(&self) -> Option<Privacy> {
        let settings = self.job.agreement.privacy;
        settings.label_epsilon.map(|epsilon| Privacy::new(epsilon, &settings))
    }

    /// Lists every other party. An arbiter decrypts sums over the labels, so it is one.
    fn partners(&self) -> Vec<Partner> {
        let roster = &self.job.roster;
        let partner = |id| {
            let pin = self.job.agreement.parties[roster.name(id)].fingerprint;
            Partner { name: roster.name(id).into(), fingerprint: pin.map(String::from).unwrap_or_default() }
        };
        roster.ids().filter(|&id| id != self.me).map(partner).collect()
    }
}

impl<'a> People<'a> {
    fn spellings(self) -> Vec<Spellings<'a>> {
        self.rows.iter().map(|&row| self.ids.spellings(row)).collect()
    }
}
