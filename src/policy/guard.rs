//! The guard that stops a party before a result would reveal its data.

use verfed_core::format::keyword;
use verfed_core::{Error, Progress, Result};
use verfed_net::Simulated;

use crate::job::Risk;

/// What the next message would show, and what can be done about it besides accepting.
pub struct Exposure {
    pub risk: Risk,
    pub shown: String,
    pub remedies: String,
}

/// A check that refuses each exposure of a party's data that its `accept` does not name.
#[derive(Clone)]
pub struct Guard {
    party: String,
    accepted: Vec<Risk>,
    mode: Mode,
}

/// What a guard does with an exposure. Only the proof of a simulation relaxes it.
#[derive(Clone, Copy)]
enum Mode {
    Refuse,
    Warn(Simulated),
    Ignore(Simulated),
}

impl Guard {
    pub fn new(party: &str, accepted: &[Risk], simulation: Option<Simulated>) -> Self {
        Self {
            party: party.into(),
            accepted: accepted.into(),
            mode: simulation.map_or(Mode::Refuse, Mode::Warn),
        }
    }

    /// Returns a copy that neither refuses nor warns, for the protocols that an audit only compares the job
    /// with.
    pub fn muted(&self, proof: Simulated) -> Self {
        Self { mode: Mode::Ignore(proof), ..self.clone() }
    }

    /// Tells whether this is a [`muted`](Self::muted) copy.
    pub fn is_muted(&self) -> bool {
        matches!(self.mode, Mode::Ignore(_))
    }

    pub fn accepts(&self, risk: Risk) -> bool {
        self.accepted.contains(&risk)
    }

    /// Returns the proof that this run is a simulation, if it is one.
    pub fn simulation(&self) -> Option<Simulated> {
        match self.mode {
            Mode::Refuse => None,
            Mode::Warn(proof) | Mode::Ignore(proof) => Some(proof),
        }
    }

    /// Refuses an exposure, unless the party's `accept` names the risk. A simulation runs on, and says that a
    /// deployment would not.
    pub fn check(&self, progress: &mut Progress, exposure: Option<Exposure>) -> Result<()> {
        let Some(Exposure { risk, shown, remedies }) = exposure.filter(|_| !self.is_muted()) else {
            return Ok(());
        };
        let (party, name) = (&self.party, keyword(&risk));
        if self.accepts(risk) {
            progress.note(format!("{shown}; {party} accepts that as `{name}`"));
            return Ok(());
        }
        let refusal = format!(
            "{shown}. {remedies}, or agree to it with accept = [\"{name}\"] in [parties.{party}.private]"
        );
        if self.simulation().is_none() {
            return Err(Error::own(refusal).by_rule(&name));
        }
        // A sweep meets the same refusal in fit after fit, with other figures.
        let warning = format!("a deployment would be refused: {refusal}");
        let words = |text: &str| text.replace(|sign: char| sign.is_ascii_digit(), "");
        if progress.warnings().iter().all(|earlier| words(earlier) != words(&warning)) {
            progress.warn(warning);
        }
        Ok(())
    }
}
