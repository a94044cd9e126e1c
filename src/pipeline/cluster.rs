//! `align` for a party whose rows are on a cluster. This process only keeps the link.

use std::sync::{Mutex, PoisonError};

use arrow_array::RecordBatch;
use verfed_crypto::Id;

use super::align::{agree, require_common_rows};
use super::party::Party;
use super::{Run, disclosure, rows};
use crate::align::{self, Buckets, Size, Ticket};
use crate::error::{Result, refuse};
use crate::job::Job;
use crate::outcome::Outcome;
use crate::progress::Progress;
use crate::table::{Census, SkipReason, Source, Table};
use crate::words::count;

/// What a party's messages call its rows.
const NAME: &str = "the DataFrame";

/// What the executors found in a party's rows.
pub struct Counts {
    pub rows: usize,
    pub with_id: usize,
    /// How many different ids those have.
    pub distinct: usize,
    /// How many take part.
    pub members: usize,
    pub census: Census,
}

/// The ids of one batch of rows.
pub struct Keys {
    /// Each row's hashed id, unless that is empty, and its consent.
    pub rows: Vec<(Option<Id>, bool)>,
    pub census: Census,
}

pub trait Cluster: Buckets + Send {
    fn count(&mut self) -> Result<Counts>;
    fn scatter(&mut self, ticket: &Ticket) -> Result<()>;
    /// Writes the common rows, unless there is none, and returns their number.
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
    let Counts { rows, with_id, distinct, members, census } = party.stage("read", |_| cluster.count())?;
    census.check(NAME, &party.private.id, settings.id_rules())?;
    // A DataFrame has no first or last row for `duplicates` to keep.
    if distinct < with_id {
        refuse!("{} of {NAME} repeat an id; drop the repeats", count(with_id - distinct, "row"));
    }
    SkipReason::NoId.warn(NAME, rows - with_id, &mut party.context.progress);
    SkipReason::NoConsent.warn(NAME, with_id - members, &mut party.context.progress);
    party.outcome.rows.own = rows;
    disclosure::announce(party, crate::align::disclosures(roster));
    let run = party.connect(None)?;
    party.stage("align", |party| {
        let mut size = Size::new(members, party.private.memory);
        size.in_turns = true;
        let plan = agree(party, size, &census, run)?;
        cluster.scatter(&Ticket::new(&mut party.context, &plan))?;
        align::relay(&mut party.context, &plan, cluster)
    })?;
    party.outcome.rows.common = party.stage("save", |_| cluster.save())?;
    require_common_rows(party)
}

/// The columns that say whether a row takes part, and as whom.
pub fn key_columns(job: &Job, party: &str) -> Result<Vec<String>> {
    let private = job.private(job.roster.find(party)?)?;
    Ok(private.id.into_iter().chain(private.consent).collect())
}

/// Reads the ids of a batch that has the key columns.
pub fn keys(job: &Job, party: &str, batch: RecordBatch) -> Result<Keys> {
    let (private, mut keys) = (job.private(job.roster.find(party)?)?, vec![(None, false); batch.num_rows()]);
    let source =
        Source::Batches { name: format!("a batch of {NAME}"), schema: batch.schema(), batches: vec![batch] };
    let table = Table::read(&source, rows::layout(&private), &mut Progress::new(party, None))?;
    let ids = rows::ids(job, &private, &table)?;
    // A row of totals is not in the table, and so has no id.
    for row in 0..table.rows() {
        keys[table.line_number(row) as usize - 1] = (ids.hash(row), ids.consents(row));
    }
    Ok(Keys { rows: keys, census: ids.census })
}
