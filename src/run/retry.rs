//! Running a deployed party's command again when its link breaks. `train` then goes on from its checkpoint.

use std::path::Path;
use std::time::Duration;

use verfed_core::{Error, Fault, Progress, Result};
use verfed_net::LinkSettings;

use crate::outcome::Outcome;

/// The most attempts in a row that save no new step. A link that always breaks at one point would never end
/// otherwise.
const MAX_FRUITLESS: usize = 10;
/// How long a party that has finished waits for a coordinator that may not know that, on top of twice the
/// link's timeout.
const LINGER: Duration = Duration::from_secs(5);

/// Runs `attempt` again each time that the link breaks. It is given how long to wait for the peers, and
/// whether an earlier attempt may have left files that it must replace.
pub(super) fn run(
    link: LinkSettings,
    checkpoint: &Path,
    progress: &Progress,
    mut attempt: impl FnMut(Duration, bool) -> Result<Outcome>,
) -> Result<Outcome> {
    let (mut cause, mut finished) = (None::<Error>, None);
    let (mut saved, mut fruitless) = (0, 0);
    loop {
        let wait =
            if finished.is_some() { link.wait().min(2 * link.timeout() + LINGER) } else { link.wait() };
        let result = attempt(wait, cause.is_some() || finished.is_some());
        let size = checkpoint.metadata().map_or(0, |file| file.len());
        (fruitless, saved) = (if size > saved { 0 } else { fruitless + 1 }, saved.max(size));
        match result {
            Ok(outcome) if outcome.is_unconfirmed && fruitless < MAX_FRUITLESS => {
                progress.note("the link broke as it closed; waiting a little, in case a peer must run again");
                finished = Some(outcome);
            }
            Err(error) if error.is_interruption() && fruitless < MAX_FRUITLESS => {
                progress
                    .note(format!("{error}; connecting again, for up to {} s", link.wait().as_secs_f64()));
                (cause, finished) = (Some(error), None);
            }
            Err(error) if error.is_interruption() => {
                return Err(
                    error.within(format!("the link has broken {MAX_FRUITLESS} times with no progress"))
                );
            }
            Err(error) => {
                let cause = cause.filter(|_| error.fault() == Fault::Network);
                return finished.ok_or_else(|| {
                    cause.map_or(error.clone(), |cause| Error::network(format!("{cause}, and then {error}")))
                });
            }
            outcome => return outcome,
        }
    }
}
