//! `align` for a party whose rows are on a cluster. This process only keeps the link.

use arrow_array::RecordBatch;
use verfed_core::format::count;
use verfed_core::{Progress, Result, refuse};
use verfed_crypto::Id;
use verfed_data::table::IdStatistics;
use verfed_protocols::align::{self, Buckets, WorkerSetup};
use verfed_readers::Source;

use super::align::require_common_rows;
use super::results::Results;
use super::setup::Setup;
use crate::job::Job;
use crate::outcome::Rows;
use crate::output::Folder;
use crate::session::Session;
use crate::stages::read;

/// The name by which a party's messages refer to its rows.
const NAME: &str = "the DataFrame";

/// The counts that the executors made of a party's rows.
pub struct Counts {
    pub rows: usize,
    pub with_id: usize,
    /// The number of different ids among the rows that have one.
    pub distinct: usize,
    /// The number of rows that take part.
    pub members: usize,
    pub id_statistics: IdStatistics,
}

/// The ids of one batch of rows.
pub struct Keys {
    /// Each row's hashed id, unless that is empty, and its consent.
    pub rows: Vec<(Option<Id>, bool)>,
    pub id_statistics: IdStatistics,
}

/// A party's rows on a cluster, whose executors align them bucket by bucket.
pub trait Cluster: Buckets + Send {
    /// Counts the rows and their ids.
    fn count(&mut self) -> Result<Counts>;
    /// Sorts the ids into buckets, and gives the executors their setup.
    fn scatter(&mut self, setup: &WorkerSetup) -> Result<()>;
    /// Writes the common rows, unless there is none, and returns their number.
    fn save(&mut self) -> Result<usize>;
}

/// Aligns the cluster's rows with one partner's, by relaying each bucket's messages.
pub fn run(
    setup: &Setup,
    session: &mut Session,
    folder: &mut Folder,
    cluster: &mut dyn Cluster,
) -> Result<Results> {
    let (settings, roster) = (&setup.job.agreement.align, &setup.job.roster);
    if setup.is_simulated() || roster.feature_parties().len() > 1 || settings.min_overlap.is_some() {
        refuse!("Spark aligns as one of two parties, and without `min_overlap`");
    }
    let Counts { rows, with_id, distinct, members, id_statistics } =
        session.context.stage("read", |_| cluster.count())?;
    id_statistics.check(NAME, &setup.private.table.id, settings.id_rules())?;
    // A DataFrame has no first or last row for `duplicates` to keep.
    if distinct < with_id {
        refuse!("{} of {NAME} repeat an id; drop the repeats", count(with_id - distinct, "row"));
    }
    read::warn_of_skipped(
        NAME,
        &setup.private.table,
        [rows - with_id, 0, with_id - members],
        &mut session.context.progress,
    );

    let aligner = setup.aligner(session.open(&align::disclosures(roster), None)?);
    session.context.stage("align", |context| {
        let mut size = aligner.size(members);
        size.in_turns = true;
        let plan = aligner.plan(context, size, &id_statistics)?;
        cluster.scatter(&WorkerSetup::new(context, &plan))?;
        align::relay(context, &plan, cluster)
    })?;
    let common = session.context.stage("save", |_| cluster.save())?;
    require_common_rows(session, folder, common)?;
    Ok(Results { rows: Rows::unsplit(rows, common), ..Results::default() })
}

/// Lists the columns that say whether a row takes part, and as whom.
pub fn key_columns(job: &Job, party: &str) -> Result<Vec<String>> {
    let private = job.private(job.roster.find(party)?)?;
    let mut columns = Vec::new();
    for name in private.table.id.iter().chain(private.table.admission_columns()) {
        if !columns.contains(name) {
            columns.push(name.clone());
        }
    }
    Ok(columns)
}

/// Reads the ids of a batch that has the key columns.
pub fn keys(job: &Job, party: &str, batch: RecordBatch) -> Result<Keys> {
    let (private, mut keys) = (job.private(job.roster.find(party)?)?, vec![(None, false); batch.num_rows()]);
    let source =
        Source::Batches { name: format!("a batch of {NAME}"), schema: batch.schema(), batches: vec![batch] };
    let table = source.read(
        &read::layout(&private),
        private.table.format_options(),
        &mut Progress::new(party, None),
    )?;
    let ids = read::ids(&table, &private.table, job.agreement.align.id_rules())?;
    // A row of totals is not in the table, and so has no id.
    for row in 0..table.rows() {
        keys[table.line_number(row) as usize - 1] = (ids.hash(row), ids.consents(row));
    }
    Ok(Keys { rows: keys, id_statistics: ids.id_statistics })
}
