//! Starting the parties that run here. A simulation runs the same code as a deployment, a thread each.

use std::thread;

use verfed_crypto::{Engine, Prg};

use super::party::{Party, Seat};
use super::{Mode, Run, folders};
use crate::error::{Error, Fault, Result};
use crate::job::PartyId;
use crate::key::Key;
use crate::link::{self, Link, Meeting};
use crate::outcome::Outcome;

/// What one party does in a command.
pub(super) trait Script: Fn(&mut Party) -> Result<()> + Sync {}
impl<F: Fn(&mut Party) -> Result<()> + Sync> Script for F {}

impl Run<'_> {
    pub(super) fn launch(&self, command: &'static str, script: impl Script) -> Result<Vec<Outcome>> {
        self.run_seats(command, self.seats(command)?, &script)
    }

    /// The same, for a command that must not connect even to say that it failed.
    pub(super) fn launch_offline(&self, command: &'static str, script: impl Script) -> Result<Vec<Outcome>> {
        let seats = self.seats(command)?.into_iter().map(|seat| Seat { meeting: None, ..seat });
        self.run_seats(command, seats.collect(), &script)
    }

    /// Seats every party of a simulation at links that are already connected.
    pub(super) fn simulated_seats(
        &self,
        seed: u64,
        connect: impl FnOnce(&[Key]) -> Result<Vec<Link>>,
    ) -> Result<Vec<Seat>> {
        let roster = &self.job.roster;
        let keys: Vec<_> = roster.ids().map(|party| Key::simulated(roster.name(party), seed)).collect();
        let (links, pins): (_, Vec<_>) = (connect(&keys)?, keys.iter().map(Key::fingerprint).collect());
        let seat = |(key, link): (Key, Link)| {
            let private = self.private(link.me())?;
            Ok(Seat {
                private,
                key: key.into(),
                pins: pins.clone(),
                link,
                meeting: None,
                rng: Prg::from_entropy(),
            })
        };
        keys.into_iter().zip(links).map(seat).collect()
    }

    pub(super) fn run_seats(
        &self,
        command: &'static str,
        seats: Vec<Seat>,
        script: &dyn Script,
    ) -> Result<Vec<Outcome>> {
        Engine::from_environment().map_err(Error::own)?;
        // A run that finds its folder in use tells no peer, since the peers that wait may be the other run's.
        let folders = folders::lock(self, command, &seats)?;
        // A pool for each party lets it measure its own processor time, even in a simulation.
        let play = |seat: Seat, folder| {
            let pool = rayon::ThreadPoolBuilder::new().build();
            let pool = pool.map_err(|cause| Error::own(format!("cannot start threads: {cause}")))?;
            pool.install(|| Party::new(self, command, seat, folder).play(script))
        };
        let results: Vec<_> = thread::scope(|scope| {
            let threads: Vec<_> = seats
                .into_iter()
                .zip(folders)
                .map(|(seat, folder)| scope.spawn(|| play(seat, folder)))
                .collect();
            threads
                .into_iter()
                .map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                .collect()
        });
        // The others only report that the party at fault has stopped.
        let cause = results
            .iter()
            .filter_map(|result| result.as_ref().err())
            .min_by_key(|error| error.fault() != Fault::Own);
        match cause {
            Some(error) => Err(error.clone()),
            None => results.into_iter().collect(),
        }
    }

    fn seats(&self, command: &str) -> Result<Vec<Seat>> {
        let everyone = &self.job.roster;
        let roster =
            if ["check", "train"].contains(&command) { everyone.clone() } else { everyone.without_arbiter() };
        let timeout = self.job.agreement.link.timeout();
        match &self.mode {
            Mode::Simulation { seed } => {
                self.simulated_seats(*seed, |keys| link::loopback(&roster, keys, timeout))
            }
            Mode::Party(name) => {
                Ok(vec![self.deployed_seat(Link::new(roster, everyone.find(name)?, timeout))?])
            }
        }
    }

    fn deployed_seat(&self, link: Link) -> Result<Seat> {
        let (job, private) = (self.job, self.private(link.me())?);
        let name = job.roster.name(link.me());
        job.agreement.check_deployment().map_err(|error| job.error(error.to_string()))?;
        if let Some((other, _)) = self.data.iter().find(|(party, _)| party != name) {
            return Err(Error::own(format!("a data file is given for {other}, but only {name} runs here")));
        }
        let no_key = || {
            job.error(format!("{name} needs `key` in its private table; `verfed keygen {name}` makes one"))
        };
        let key = crate::store::key::load(private.key.as_ref().ok_or_else(no_key)?)?;
        let meeting = Meeting::plan(job, &link, &key, private.listen.as_deref())?;
        Ok(Seat {
            private,
            key: key.into(),
            pins: job.pins()?,
            link,
            meeting: Some(meeting),
            rng: Prg::from_entropy(),
        })
    }

    fn private(&self, party: PartyId) -> Result<crate::job::Private> {
        let mut private = self.job.private(party)?;
        for (name, file) in &self.data {
            if self.job.roster.find(name)? == party {
                private.data = Some(file.clone());
            }
        }
        Ok(private)
    }
}
