//! `verfed align`, with and without `--count-only`.

use verfed_core::{Result, refuse};
use verfed_protocols::align;

use super::results::Results;
use super::setup::Setup;
use crate::outcome::Rows;
use crate::output::Folder;
use crate::policy::notice;
use crate::session::Session;
use crate::stages::align::NOTHING_IN_COMMON;
use crate::stages::read::Labelling;
use crate::stages::read::sorted_ids::SortedIds;
use crate::stages::save;

/// Writes the common rows. The table is never in memory as a whole: its rows are sorted by id, matched a
/// bucket at a time, and sorted again into the agreed order.
pub fn run(setup: &Setup, session: &mut Session, folder: &mut Folder) -> Result<Results> {
    save::protect_alignment(folder, setup.force)?;
    let spec = setup.table(Labelling::Ignored)?;
    let sorted = session
        .context
        .stage("read", |context| SortedIds::read(&spec, true, folder.path(), &mut context.progress))?;
    save::check_aligned_header(&sorted.header)?;

    let run = session.open(&notice::of_alignment(&setup.job.roster, &setup.job.agreement), None)?;
    let common = setup.aligner(run).sorted_rows(&mut session.context, &sorted, folder.path())?;
    require_common_rows(session, folder, common.len)?;
    session.context.stage("save", |_| save::aligned(folder, &sorted.header, &common))?;
    Ok(Results { rows: Rows::unsplit(sorted.own_rows, common.len), ..Results::default() })
}

/// Finds how many rows two parties have in common, and not which.
pub fn count(setup: &Setup, session: &mut Session, folder: &mut Folder) -> Result<Results> {
    if setup.job.roster.feature_parties().len() > 1 {
        return Err(setup.job.error("--count-only is for two parties; make a job for each pair"));
    }
    let (settings, spec) = (&setup.job.agreement.align, setup.table(Labelling::Ignored)?);
    let (ids, own_rows, statistics) = session.context.stage("read", |context| {
        let sorted = SortedIds::read(&spec, false, folder.path(), &mut context.progress)?;
        Ok((sorted.ids()?, sorted.own_rows, sorted.id_statistics))
    })?;

    // The lengths depend on the ids, and would be outside a private count's guarantee.
    let is_exact = settings.count_epsilon.is_none();
    let mut disclosures = vec![align::count_disclosure(settings)];
    disclosures.extend(is_exact.then(align::padding_disclosure));
    let run = session.open(&disclosures, None)?;
    if is_exact {
        align::compare_padding(&mut session.context.link, &statistics, &setup.private.table.id)?;
    }
    let common = setup.aligner(run).count(&mut session.context, ids)?;
    if common == 0 && is_exact {
        session.context.progress.warn(NOTHING_IN_COMMON);
    }
    let count_noise = settings.count_epsilon.map(align::count_noise);
    Ok(Results { rows: Rows::unsplit(own_rows, common), count_noise, ..Results::default() })
}

/// Refuses an empty overlap. The link is closed first, so that every party comes to this same error.
pub(super) fn require_common_rows(session: &mut Session, folder: &mut Folder, common: usize) -> Result<()> {
    if common == 0 {
        session.close(folder)?;
        refuse!("{NOTHING_IN_COMMON}");
    }
    Ok(())
}
