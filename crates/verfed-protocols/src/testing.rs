//! An in-memory world for tests: every party on a thread, with fixed seeds and a deadline.

use std::thread;

use verfed_core::{PrivacySettings, Progress, Roster};
use verfed_crypto::Secret;
use verfed_data::target::Target;
use verfed_net::{Key, Link, memory};
use verfed_testing::{TIMEOUT, generator};

use crate::context::Context;
use crate::labels::{Labels, TrueLabels};
use crate::pairwise_masks::PairwiseMasks;

pub fn keys(roster: &Roster) -> Vec<Key> {
    roster.ids().map(|party| Key::simulated(roster.name(party), 0)).collect()
}

/// Runs `party` once for each party, and returns the results in the roster's order.
pub fn world<T: Send>(roster: &Roster, party: impl Fn(&mut Context) -> T + Sync) -> Vec<T> {
    let keys = keys(roster);
    let pins: Vec<_> = keys.iter().map(Key::fingerprint).collect();
    let run = |mut link: Link| {
        let mut rng = generator(link.me().index());
        let key = &keys[link.me().index()];
        let pairs = PairwiseMasks::agree(&mut link, key, &pins, [0; 16], &mut rng).unwrap();
        let mut context = Context::new(link, rng, Progress::silent());
        context.masks = pairs;
        // The link outlives the party, or its closing would read as a failure to a slower one.
        (party(&mut context), context)
    };
    thread::scope(|scope| {
        let threads: Vec<_> =
            memory::connect(roster, TIMEOUT).into_iter().map(|link| scope.spawn(|| run(link))).collect();
        let finished: Vec<_> = threads.into_iter().map(|thread| thread.join().unwrap()).collect();
        finished.into_iter().map(|(result, _)| result).collect()
    })
}

/// Releases these labels as a label party would under `privacy`.
pub fn released(labels: Vec<bool>, privacy: &PrivacySettings) -> Labels {
    let names: Vec<_> = (0..labels.len()).map(|row| row.to_string()).collect();
    let ids: Vec<_> = names.iter().map(String::as_str).collect();
    TrueLabels::new(Target::binary(labels), privacy, "").release(&ids, &Secret::new(b"secret"))
}
