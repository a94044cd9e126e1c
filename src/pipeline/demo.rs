//! `verfed demo`: a training run, an audit and a sweep, in one report.

use super::audit::Hearing;
use super::party::Party;
use super::sweep::{self, Points};
use super::{ending, train};
use crate::error::Result;

pub(super) fn run(party: &mut Party, hearing: &Hearing, points: &Points, seed: u64) -> Result<()> {
    let (mut material, run) = train::begin_training(party, None)?;
    material.align(party, run)?;
    train::spend_budget(party, &material)?;
    let (model, pending) = train::fit_and_save(party, &material, run)?;
    hearing.record(party, &material)?;
    let draws = sweep::train_all(party, &material, points, seed)?;
    let closed = party.close()?;
    ending::conclude(party, &material, model, &pending, &closed)?;
    hearing.conclude(party, &material, &closed)?;
    sweep::evaluate(party, &material, &draws, &closed)
}
