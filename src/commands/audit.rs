//! `verfed audit`: trains under the job's protocol and the others, and scores what each party could infer.

use verfed_core::{Result, refuse};
use verfed_data::response::Family;

use super::opening;
use super::results::Results;
use super::setup::Setup;
use crate::output::Folder;
use crate::session::Session;
use crate::simulate::audit::AuditLog;
use crate::stages::Purpose;

/// Records this party's views in `log` and, at the label party, scores every party's inferences.
pub fn run(setup: &Setup, session: &mut Session, folder: &mut Folder, log: &AuditLog) -> Result<Results> {
    if setup.private.label().is_some_and(|settings| settings.weight.is_some())
        && setup.job.agreement.model.family() == Family::Logistic
    {
        refuse!("the audit has no inference for two classes with a `weight`; audit the job without it");
    }
    let (data, common) = opening::read_and_align(setup, session)?;
    let rows = log.record(&mut session.context, &data, &common, &setup.plan(Purpose::Audit))?;

    let closed = session.close(folder)?;
    let mut results = Results { rows, ..Results::default() };
    if let Some(labels) = &data.input.labels {
        let findings =
            log.conclude(&mut session.context, folder, &setup.job.agreement, labels.open(&closed))?;
        results.add_audit(findings, log.known_rows);
    }
    Ok(results)
}
