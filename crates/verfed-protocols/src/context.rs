//! What a protocol is given to run with.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use cpu_time::ThreadTime;
use serde::Serialize;
use verfed_core::{PartyId, Progress, Result, Role};
use verfed_crypto::Prg;
use verfed_net::Link;

use crate::journal::{Journal, StepResult};
use crate::pairwise_masks::PairwiseMasks;
use crate::transfers::Transfers;
use crate::view::View;

/// One party's link, randomness and records, for one run.
pub struct Context {
    pub link: Link,
    pub rng: Prg,
    pub masks: PairwiseMasks,
    /// The oblivious transfers with each peer. They belong to one connection.
    pub transfers: BTreeMap<PartyId, Transfers>,
    pub progress: Progress,
    pub journal: Journal,
    /// What this party has seen, while an audit watches it.
    pub view: Option<View>,
    pub ciphertexts: Ciphertexts,
    /// The most ids that a peer may bring, if this party sets a limit.
    pub max_ids: Option<usize>,
    crypto_time: Duration,
    stages: Vec<Stage>,
    in_stage: bool,
}

/// What one stage of a run cost, as `run.json` lists it.
#[derive(Clone, Debug, Serialize)]
pub struct Stage {
    pub name: &'static str,
    pub seconds: f64,
    pub cpu_seconds: f64,
    pub bytes_sent: u64,
}

/// The ciphertexts that a party has made of its own values, and sent.
#[derive(Clone, Copy, Default)]
pub struct Ciphertexts {
    pub count: usize,
    pub bytes: usize,
    /// The numbers that they hold.
    pub values: usize,
}

impl Ciphertexts {
    pub(crate) fn add(&mut self, count: usize, bytes: usize, values: usize) {
        *self = Self { count: self.count + count, bytes: self.bytes + bytes, values: self.values + values };
    }
}

impl Context {
    pub fn new(link: Link, rng: Prg, progress: Progress) -> Self {
        Self {
            link,
            rng,
            masks: PairwiseMasks::default(),
            transfers: BTreeMap::new(),
            progress,
            journal: Journal::default(),
            view: None,
            ciphertexts: Ciphertexts::default(),
            max_ids: None,
            crypto_time: Duration::ZERO,
            stages: Vec::new(),
            in_stage: false,
        }
    }

    /// Returns this party's name.
    pub fn name(&self) -> String {
        self.link.roster().name(self.link.me()).into()
    }

    pub fn role(&self) -> Role {
        self.link.roster().role(self.link.me())
    }

    /// Does work that counts as cryptography in `run.json`.
    pub fn crypto<T>(&mut self, work: impl FnOnce(&mut Prg) -> T) -> T {
        let start = Instant::now();
        let result = work(&mut self.rng);
        self.crypto_time += start.elapsed();
        result
    }

    /// Returns the transfers with a peer, once they are enough to send and to receive so many.
    pub(crate) fn reserve_transfers(&mut self, peer: PartyId, counts: [usize; 2]) -> Result<&mut Transfers> {
        let (start, waited) = (Instant::now(), self.link.traffic().waited);
        let transfers = self.transfers.entry(peer).or_default();
        transfers.reserve(&mut self.link, &mut self.rng, peer, counts)?;
        self.crypto_time += start.elapsed().saturating_sub(self.link.traffic().waited - waited);
        Ok(transfers)
    }

    /// Returns the time spent in [`crypto`](Self::crypto) so far.
    pub fn crypto_time(&self) -> Duration {
        self.crypto_time
    }

    /// Lets the audit record something that this party has just learnt. Without an audit it does nothing.
    pub fn observe(&mut self, record: impl FnOnce(&mut View)) {
        if let Some(view) = &mut self.view {
            record(view);
        }
    }

    /// Runs and measures one stage. A stage inside another counts as part of the outer one.
    pub fn stage<T>(&mut self, name: &'static str, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.in_stage {
            return work(self);
        }
        self.progress.stage(name);
        let (start, cpu, traffic) = (Instant::now(), self.cpu_time(), self.link.traffic());
        self.in_stage = true;
        let result = work(self);
        self.in_stage = false;
        self.stages.push(Stage {
            name,
            seconds: start.elapsed().as_secs_f64(),
            cpu_seconds: (self.cpu_time() - cpu).as_secs_f64(),
            bytes_sent: self.link.traffic().sent - traffic.sent,
        });
        result
    }

    /// Runs a step between the feature party and each label party in turn, as if the job had only those two.
    /// Returns the results of this party's turns.
    pub fn with_each_label_party<T>(
        &mut self,
        mut step: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let parties = if self.role() == Role::Label {
            vec![self.link.me()]
        } else {
            self.link.roster().label_parties()
        };
        let turn = |party| {
            let everyone = self.link.replace_roster(self.link.roster().with_sole_label_party(party));
            let result = step(self);
            self.link.replace_roster(everyone);
            result
        };
        parties.into_iter().map(turn).collect()
    }

    /// Runs a step as if the job did not have one of its feature parties, and without a checkpoint. That
    /// party gets `None`.
    pub fn without<T>(&mut self, absent: PartyId, step: impl FnOnce(&mut Self) -> T) -> Option<T> {
        let masks = self.masks.without(self.link.me(), absent);
        (self.link.me() != absent).then(|| {
            let everyone = self.link.replace_roster(self.link.roster().without(absent));
            let kept = (std::mem::replace(&mut self.masks, masks), std::mem::take(&mut self.journal));
            let result = step(self);
            self.link.replace_roster(everyone);
            (self.masks, self.journal) = kept;
            result
        })
    }

    /// Returns the stages that have finished, in order.
    pub fn stages(&self) -> &[Stage] {
        &self.stages
    }

    /// Adds up the processor time of all this party's threads. A party runs inside a thread pool of its own.
    fn cpu_time(&self) -> Duration {
        let threads = rayon::broadcast(|_| ThreadTime::now().as_duration());
        threads.into_iter().sum::<Duration>() + self.link.cpu_time()
    }
}

/// Takes one joint step of a fit: from the checkpoint if every party holds it, and otherwise by `run`, whose
/// result is then saved. `protocol` is whatever holds the context.
pub(crate) fn checkpointed<P: AsMut<Context>, T: StepResult>(
    protocol: &mut P,
    run: impl FnOnce(&mut P) -> Result<T>,
) -> Result<T> {
    if let Some(saved) = protocol.as_mut().journal.replay().and_then(T::from_step) {
        return Ok(saved);
    }
    let result = run(protocol)?;
    protocol.as_mut().journal.record(|| result.to_step())?;
    Ok(result)
}
