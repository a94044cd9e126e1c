//! `verfed features`: the steps of `train` up to the selection, on the same training rows.

use super::engineer::{self, Purpose};
use super::party::Party;
use super::trial::{Material, Plan};
use super::{disclosure, tables, train};
use crate::error::Result;
use crate::report;

pub(super) fn run(party: &mut Party) -> Result<()> {
    let disclosures = disclosure::of_features(&party.job.roster, &party.job.agreement);
    let (mut material, plan) = (Material::read(party)?, Plan::of_job(party));
    let run = train::begin(party, &mut material, disclosures)?;
    material.align(party, run)?;
    train::spend_budget(party, &material)?;
    let split = party.stage("split", |party| material.split(party, &plan))?;
    let prepared = engineer::run(party, &material, &plan, split.sample(), Purpose::Study)?;
    party.stage("save", |party| {
        let rows = tables::save_features(party, &material, &prepared)?;
        party.sections.push(report::features(&rows));
        Ok(())
    })
}
