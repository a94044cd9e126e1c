//! `verfed align`, and the alignment stage of the other commands.

use verfed_crypto::Id;

use super::bucket_file::BucketFile;
use super::disclosure;
use super::input::Input;
use super::party::Party;
use super::sorted_ids::{self, SortedIds};
use crate::align::{self, Naming, Plan, Size};
use crate::error::{Error, Result, refuse};
use crate::link::RunId;
use crate::spill::{Sorted, Sorter};
use crate::table::Census;
use crate::words::{count, grouped};

pub(super) const NOTHING_IN_COMMON: &str = "the parties have no id in common; compare how each writes its ids \
    (leading zeros, letter case, prefixes, country codes), and see `normalise`";

const FILE: &str = "aligned.csv";
const PSEUDO_ID: &str = "pseudo_id";

/// The table is never in memory as a whole: its rows are sorted by id, matched a bucket at a time, and
/// sorted again into the agreed order.
pub(super) fn run(party: &mut Party) -> Result<()> {
    party.folder.check(FILE)?;
    let earlier = party.folder.path().join(FILE);
    if earlier.exists() && !party.force {
        refuse!(
            "{} has the pseudonyms of an earlier run, which cannot be made again; use --force to replace it, or another --out",
            earlier.display()
        );
    }
    let sorted = party.stage("read", |party| SortedIds::read(party, true))?;
    if sorted.header.position(PSEUDO_ID).is_some() {
        refuse!("{} already has a column `{PSEUDO_ID}`, which `align` adds; rename it", sorted.header.file());
    }
    disclosure::announce(party, align::disclosures(&party.job.roster));
    let run = party.connect(None)?;
    require_overlap(party, || sorted.ids())?;
    let (common, naming) = party.stage("align", |party| common_rows(party, &sorted, run))?;
    require_common_rows(party)?;
    party.stage("save", |party| {
        party.folder.stage_csv(FILE, |out| {
            out.write_record(
                std::iter::once(PSEUDO_ID).chain(sorted.header.names().iter().map(String::as_str)),
            )?;
            let mut rows = common.cursor();
            while let Some((rank, _)) = rows.advance().map_err(std::io::Error::other)? {
                out.write_field(naming.pseudonym(rank))?;
                out.write_record(sorted_ids::cells(rows.bytes()))?;
            }
            Ok(())
        })
    })
}

pub(super) fn count_only(party: &mut Party) -> Result<()> {
    // The handshake compares this, so that no party goes on to ids while the other expects a number.
    party.outcome.command = "align --count-only";
    let agreement = &party.job.agreement;
    if party.job.roster.feature_parties().len() > 1 {
        return Err(party.job.error("--count-only is for two parties; make a job for each pair"));
    }
    let (ids, census) = party.stage("read", |party| {
        let sorted = SortedIds::read(party, false)?;
        Ok((sorted.ids()?, sorted.census))
    })?;
    // The lengths depend on the ids, and would be outside a private count's guarantee.
    let is_exact = agreement.align.count_epsilon.is_none();
    let mut disclosures = vec![align::count_disclosure(&agreement.align)];
    disclosures.extend(is_exact.then(align::padding_disclosure));
    disclosure::announce(party, disclosures);
    party.connect(None)?;
    if is_exact {
        align::compare_padding(&mut party.context.link, &census, &party.private.id)?;
    }
    party.outcome.rows.common = count_stage(party, ids)?;
    party.outcome.count_noise = agreement.align.count_epsilon.map(align::count_noise);
    if party.outcome.rows.common == 0 && party.outcome.count_noise.is_none() {
        party.context.progress.warn(NOTHING_IN_COMMON);
    }
    Ok(())
}

/// With no common row, the link is closed first, so that every party comes to this same error.
pub(super) fn require_common_rows(party: &mut Party) -> Result<()> {
    if party.outcome.rows.common == 0 {
        party.close()?;
        refuse!("{NOTHING_IN_COMMON}");
    }
    Ok(())
}

/// Under `min_overlap`, counts first, and stops every party before an id is disclosed.
pub(super) fn require_overlap(party: &mut Party, ids: impl FnOnce() -> Result<Vec<Id>>) -> Result<()> {
    let agreement = &party.job.agreement;
    let Some(least) = agreement.align.min_overlap else { return Ok(()) };
    let statement = align::count_disclosure(&agreement.align).statement(&party.job.roster);
    party.context.progress.note(&statement);
    party.outcome.disclosures.push(statement);
    match count_stage(party, ids()?)? {
        common if common >= least => Ok(()),
        common => Err(Error::own(format!(
            "the parties have {}{} in common, and `min_overlap` is {}; no id was disclosed",
            if agreement.align.count_epsilon.is_some() { "about " } else { "" },
            count(common, "id"),
            grouped(least)
        ))),
    }
}

/// The common rows, as indices into `input.rows`, in the agreed order.
pub(super) fn stage(party: &mut Party, input: &Input, run: RunId) -> Result<Vec<usize>> {
    party.stage("align", |party| {
        let plan = agree(party, Size::new(input.rows.len(), party.private.memory), &input.ids.census, run)?;
        let common = align::align(&mut party.context, &plan, &input.id_hashes())?;
        party.outcome.rows.common = common.len();
        Ok(common)
    })
}

pub(super) fn agree(party: &mut Party, size: Size, census: &Census, run: RunId) -> Result<Plan> {
    align::compare_padding(&mut party.context.link, census, &party.private.id)?;
    Plan::agree(&mut party.context, &party.job.agreement.align, size, &party.key.secret(), run)
}

fn count_stage(party: &mut Party, ids: Vec<Id>) -> Result<usize> {
    party.stage("count", |party| {
        align::count(&mut party.context, &party.job.agreement.align, ids, &party.key.secret())
    })
}

/// The common rows, under their ranks in the agreed order.
fn common_rows(party: &mut Party, sorted: &SortedIds, run: RunId) -> Result<(Sorted, Naming)> {
    let plan = agree(party, Size::new(sorted.len, party.private.memory), &sorted.census, run)?;
    let (naming, mut common) =
        (plan.naming(), Sorter::new(party.folder.path(), sorted_ids::share(&party.private)));
    let mut bucket_file = plan.in_turns.then(|| BucketFile::relayed(party, &plan, sorted)).transpose()?;
    // One reader gathers a bucket's ids, and the other follows it with their rows.
    let mut behind = sorted.members();
    for (bucket, ids) in sorted.buckets(plan.buckets).enumerate() {
        let ids = ids?;
        let found = match &mut bucket_file {
            Some(bucket_file) => bucket_file.common(bucket)?,
            None => align::align_bucket(&mut party.context, &plan, bucket, &ids)?,
        };
        for (id, is_common) in ids.iter().zip(found) {
            behind.advance()?;
            if is_common {
                common.push(naming.rank(id), 0, behind.row())?;
                party.outcome.rows.common += 1;
            }
        }
    }
    Ok((common.finish()?, naming))
}
