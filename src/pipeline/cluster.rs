//! `align` for a party whose rows are on a cluster. This process only keeps the link.

use std::sync::{Mutex, PoisonError};

use arrow_array::RecordBatch;
use verfed_crypto::Id;

use super::align::agree;
use super::party::Party;
use super::{Run, disclosure, input};
use crate::align::{self, Buckets, Size, Ticket};
use crate::error::{Result, refuse};
use crate::job::Job;
use crate::outcome::Outcome;
use crate::progress::Progress;
use crate::table::{IdReader, Source, Table};

pub trait Cluster: Buckets + Send {
    /// How many rows there are, and how many of them take part.
    fn count(&mut self) -> Result<(usize, usize)>;
    fn scatter(&mut self, ticket: &Ticket) -> Result<()>;
    /// Writes the common rows, and returns their number.
    fn save(&mut self) -> Result<usize>;
}

pub fn align_on(run: &Run, cluster: impl Cluster) -> Result<Vec<Outcome>> {
    let cluster = Mutex::new(cluster);
    run.launch("align", |party| script(party, &mut *cluster.lock().unwrap_or_else(PoisonError::into_inner)))
}

fn script(party: &mut Party, cluster: &mut dyn Cluster) -> Result<()> {
    let (settings, roster) = (&party.job.agreement.align, &party.job.roster);
    if party.outcome.simulated || roster.feature_parties().len() > 1 || settings.min_overlap.is_some() {
        refuse!("Spark aligns as one of two parties, and without `min_overlap`");
    }
    let (rows, members) = party.stage("read", |_| cluster.count())?;
    party.outcome.rows.own = rows;
    disclosure::announce(party, disclosure::of_alignment(roster));
    let run = party.connect(None)?;
    party.stage("align", |party| {
        let mut size = Size::new(members, party.private.memory);
        size.in_turns = true;
        let plan = agree(party, size, run)?;
        cluster.scatter(&Ticket::new(&mut party.context, &plan))?;
        align::relay(&mut party.context, &plan, cluster)
    })?;
    party.outcome.rows.common = party.stage("save", |_| cluster.save())?;
    Ok(())
}

/// The columns that say whether a row takes part, and as whom.
pub fn key_columns(job: &Job, party: &str) -> Result<Vec<String>> {
    let private = job.private(job.roster.find(party)?)?;
    Ok(private.id.into_iter().chain(private.consent).collect())
}

/// Each row's hashed id, unless that is empty, and its consent.
pub fn keys(job: &Job, party: &str, batch: RecordBatch) -> Result<Vec<(Option<Id>, bool)>> {
    let private = job.private(job.roster.find(party)?)?;
    let source = Source::Batches {
        name: "a batch of the DataFrame".into(),
        schema: batch.schema(),
        batches: vec![batch],
    };
    let table = Table::read(&source, input::layout(&private), &mut Progress::new(party, None))?;
    let ids = IdReader::new(&private.id, job.agreement.align.id_rules())?.read(&table)?;
    let consent = input::consent(&table, &private)?;
    Ok((0..table.rows())
        .map(|row| (ids.hash(row), consent.as_ref().is_none_or(|consent| consent[row])))
        .collect())
}
