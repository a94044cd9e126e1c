//! One party's run of one command: its stages, its connection, and its record.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use cpu_time::ThreadTime;
use verfed_crypto::Prg;

use super::caller::{self, Caller};
use super::launch::Script;
use super::resume::Resumable;
use super::{Mode, Run, folders, guards};
use crate::context::Context;
use crate::error::{Fault, Result};
use crate::fingerprint::Fingerprint;
use crate::job::{Job, Private, Role};
use crate::key::Key;
use crate::link::{self, Closed, Link, Meeting, RunId};
use crate::outcome::{Bytes, Outcome, Seconds, Stage};
use crate::output::Folder;
use crate::progress::Progress;
use crate::report::{self, Section};

/// How long a party that cannot start looks for peers that are waiting, to spare them the wait.
const APOLOGY_WAIT: Duration = Duration::from_secs(3);

/// What a party starts with.
pub(super) struct Seat {
    pub private: Private,
    pub key: Arc<Key>,
    /// Every party's fingerprint.
    pub pins: Vec<Fingerprint>,
    pub link: Link,
    /// `None` if the link needs no connecting.
    pub meeting: Option<Meeting>,
    pub rng: Prg,
}

pub(super) struct Party<'a> {
    pub job: &'a Job,
    pub private: Private,
    pub key: Arc<Key>,
    pub force: bool,
    pub context: Context,
    pub folder: Folder,
    pub outcome: Outcome,
    /// The command's own sections of the report.
    pub sections: Vec<Section>,
    /// In `train`, from alignment on.
    pub resumable: Option<Resumable>,
    /// As in the model that it applies, or in the run that it carries on.
    pub spelt_ids: bool,
    pins: Vec<Fingerprint>,
    pub meeting: Option<Meeting>,
    pub stop: Arc<AtomicBool>,
    /// From the handshake until the link closes.
    connected: bool,
    in_stage: bool,
    started: Instant,
    meeting_time: Duration,
}

impl<'a> Party<'a> {
    pub fn new(run: &Run<'a>, command: &'static str, seat: Seat, folder: Folder) -> Self {
        let Seat { private, key, pins, mut link, meeting, rng } = seat;
        link.stop_when(&run.stop);
        let name = run.job.roster.name(link.me());
        let simulated = matches!(run.mode, Mode::Simulation { .. });
        Self {
            job: run.job,
            outcome: Outcome::new(
                command,
                name,
                folder.path().into(),
                simulated,
                run.job.agreement.terms().digest(),
            ),
            context: Context::new(link, rng, Progress::new(name, run.observer.clone())),
            folder,
            force: run.force,
            stop: run.stop.clone(),
            sections: Vec::new(),
            resumable: None,
            spelt_ids: false,
            connected: false,
            in_stage: false,
            started: Instant::now(),
            meeting_time: Duration::ZERO,
            private,
            key,
            pins,
            meeting,
        }
    }

    pub fn play(mut self, script: &dyn Script) -> Result<Outcome> {
        if self.context.link.peers().is_empty() {
            self.context.progress.note(format!("an arbiter has no part in `{}`", self.outcome.command));
            return folders::claim(&mut self).and_then(|()| self.conclude()).map(|()| self.outcome);
        }
        let Err(error) = guards::check_allowed(&self)
            .and_then(|()| folders::claim(&mut self))
            .and_then(|()| script(&mut self))
            .and_then(|()| self.conclude())
        else {
            return Ok(self.outcome);
        };
        if let Some(meeting) = self.meeting.take() {
            let wait = APOLOGY_WAIT.min(self.job.agreement.link.wait());
            meeting.hold(&mut self.context.link, wait, &mut Progress::new("", None)).ok();
        }
        self.context.link.abort(error.fault());
        let named = self.outcome.simulated && error.fault() == Fault::Own;
        Err(if named { error.within(self.name()) } else { error })
    }

    pub fn name(&self) -> &'a str {
        self.job.roster.name(self.context.link.me())
    }

    /// One of this party's columns, as tables name it.
    pub fn qualified(&self, column: &str) -> String {
        format!("{}.{column}", self.name())
    }

    pub fn role(&self) -> Role {
        self.job.roster.role(self.context.link.me())
    }

    pub fn has_report(&self) -> bool {
        !["check", "serve"].contains(&self.outcome.command)
    }

    /// Runs and measures one stage. One that is inside another counts as part of that.
    pub fn stage<T>(&mut self, name: &'static str, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.in_stage {
            return work(self);
        }
        self.context.progress.stage(name);
        let (start, cpu, traffic) = (Instant::now(), self.cpu_time(), self.context.link.traffic());
        self.in_stage = true;
        let result = work(self)?;
        self.in_stage = false;
        self.outcome.stages.push(Stage {
            name,
            seconds: start.elapsed().as_secs_f64(),
            cpu_seconds: (self.cpu_time() - cpu).as_secs_f64(),
            bytes_sent: self.context.link.traffic().sent - traffic.sent,
        });
        Ok(result)
    }

    /// Meets the peers and checks that they mean the same job, command and model.
    pub fn connect(&mut self, model: Option<&str>) -> Result<RunId> {
        self.stage("connect", |party| {
            party.meet(party.job.agreement.link.wait())?;
            let run = party.caller(model).greet(&mut party.context)?;
            (party.connected, party.outcome.run) = (true, Some(hex::encode(run)));
            Ok(run)
        })
    }

    /// Waits for the peers to join, unless they have.
    pub fn meet(&mut self, wait: Duration) -> Result<()> {
        if let Some(meeting) = self.meeting.take() {
            let start = Instant::now();
            caller::wait_for_peers(meeting, &mut self.context, wait)?;
            self.meeting_time = start.elapsed();
        }
        Ok(())
    }

    pub fn caller(&self, model: Option<&str>) -> Caller {
        let terms = self.job.agreement.terms().with("model", model.unwrap_or("none"));
        Caller {
            key: self.key.clone(),
            pins: self.pins.clone(),
            terms: terms.with("command", self.outcome.command),
        }
    }

    /// Waits for the others to have their files too, and only then gives this party's their names.
    pub fn close(&mut self) -> Result<Closed> {
        self.connected = false;
        link::finish(&mut self.context.link, || self.folder.commit())
    }

    /// Writes the record and the report.
    fn conclude(&mut self) -> Result<()> {
        if self.connected {
            self.close()?;
        }
        let traffic = self.context.link.traffic();
        let [total, crypto, network] =
            [self.started.elapsed(), self.context.crypto_time(), traffic.waited + self.meeting_time]
                .map(|time| time.as_secs_f64());
        self.outcome.seconds =
            Seconds { total, compute: (total - crypto - network).max(0.0), crypto, network };
        self.outcome.bytes = Bytes { sent: traffic.sent, received: traffic.received };
        self.outcome.rounds = traffic.rounds;
        self.outcome.warnings = self.context.progress.warnings().to_vec();
        self.folder.stage_json("run.json", &self.outcome)?;
        if self.has_report() {
            let page = report::page(&self.outcome, &self.sections);
            self.folder.stage("report.html", |out| out.write_all(page.as_bytes()))?;
        }
        self.folder.commit()
    }

    /// The party runs inside its own pool, so these are all its threads.
    fn cpu_time(&self) -> Duration {
        let threads = rayon::broadcast(|_| ThreadTime::now().as_duration());
        threads.into_iter().sum::<Duration>() + self.context.link.cpu_time()
    }
}
