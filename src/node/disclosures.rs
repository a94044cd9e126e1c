//! What a proposed command would disclose, which a node works out before it reads any data.

use verfed_protocols::align;
use verfed_protocols::disclosure::Disclosure;
use verfed_protocols::scoring::Scoring;

use crate::job::{Command, Job};
use crate::policy::notice;
use crate::stages::drift;

/// Lists what a command discloses, with models of these kinds.
pub fn of_command(
    Job { roster, agreement, .. }: &Job,
    command: Command,
    kinds: &[Scoring],
) -> Vec<Disclosure> {
    match command {
        Command::Align => notice::of_alignment(roster, agreement),
        Command::Count => vec![align::count_disclosure(&agreement.align)],
        Command::Features => notice::of_features(roster, agreement),
        Command::Train => notice::of_training(roster, agreement),
        Command::Predict | Command::Evaluate => notice::of_evaluation(roster, kinds),
        Command::Drift => [notice::of_prediction(roster, kinds[0]), drift::disclosures().into()].concat(),
        Command::Serve => notice::of_serving(roster, agreement, kinds[0]),
        Command::Check | Command::Sweep | Command::Audit | Command::Demo => Vec::new(),
    }
}
