//! The guards: rules by which a party refuses to go on where a result would spell out its data.
//!
//! A rule is a function of sizes and of the party's own data, and returns an [`Exposure`] or nothing.
//! `benches/guards.py` measures each boundary with the audit.

pub mod scores;
pub mod sums;

use crate::error::{Result, refuse};
use crate::job::Risk;
use crate::key::Simulated;
use crate::progress::Progress;
use crate::words::keyword;

/// What the next message would show, and what can be done about it besides accepting.
pub struct Exposure {
    pub risk: Risk,
    pub shown: String,
    pub ways_out: String,
}

/// One party's answer to an exposure of its own data.
pub struct Guard {
    pub party: String,
    pub accepted: Vec<Risk>,
    pub simulated: Option<Simulated>,
}

impl Guard {
    /// Refuses, unless the party's `accept` names the risk. A simulation runs on, and says that a deployment would not.
    pub fn check(&self, progress: &mut Progress, exposure: Option<Exposure>) -> Result<()> {
        let Some(Exposure { risk, shown, ways_out }) = exposure else { return Ok(()) };
        let (party, name) = (&self.party, keyword(&risk));
        if self.accepted.contains(&risk) {
            progress.note(format!("{shown}; {party} accepts that as `{name}`"));
            return Ok(());
        }
        let refusal = format!(
            "{shown}. {ways_out}, or agree to it with accept = [\"{name}\"] in [parties.{party}.private]"
        );
        if self.simulated.is_none() {
            refuse!("{refusal}");
        }
        progress.warn(format!("a deployment would be refused: {refusal}"));
        Ok(())
    }
}

/// The bits of information in which of these groups each row is.
fn entropy(sizes: impl IntoIterator<Item = usize> + Clone) -> f64 {
    let rows = sizes.clone().into_iter().sum::<usize>() as f64;
    sizes.into_iter().filter(|&size| size > 0).map(|size| size as f64 * (rows / size as f64).log2()).sum()
}
