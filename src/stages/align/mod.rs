//! The `align` stage: the rows that all parties have, in the order that they agree on.

mod bucket_file;

use std::collections::HashSet;
use std::path::Path;

use verfed_core::format::{count, grouped};
use verfed_core::{Error, Result, Role, refuse};
use verfed_crypto::{Id, Secret};
use verfed_data::table::IdStatistics;
use verfed_net::RunId;
use verfed_protocols::align::{self, AlignSettings, Naming, Plan, SetSize, cached};
use verfed_protocols::context::Context;
use verfed_readers::spill::{Sorted, Sorter};

use self::bucket_file::BucketFile;
use super::list_cache::ListCache;
use super::read::Input;
use super::read::sorted_ids::{self, SortedIds};
use crate::job::TableSettings;

/// The message for an empty intersection.
pub const NOTHING_IN_COMMON: &str = "the parties have no id in common; compare how each writes its ids \
    (leading zeros, letter case, prefixes, country codes), and see `normalise`";

/// One party's settings for the alignment of one run.
pub struct Aligner<'a> {
    pub settings: &'a AlignSettings,
    pub table: &'a TableSettings,
    pub secret: Secret,
    pub run: RunId,
    /// The fewest common rows that a node trains on.
    pub node_overlap: usize,
    /// Where this party keeps a node's list or its tags, if the job may use one.
    pub cache: Option<ListCache>,
}

/// The common rows with their cells, under their ranks in the agreed order.
pub struct SortedRows {
    pub rows: Sorted,
    pub len: usize,
    pub naming: Naming,
}

impl Aligner<'_> {
    /// Finds the common rows, as indices into `input.rows`. There may be none.
    pub fn common_rows(&self, context: &mut Context, input: &Input) -> Result<Vec<usize>> {
        context.stage("align", |context| {
            let plan = self.plan(context, self.size(input.rows.len()), &input.ids.id_statistics)?;
            let ids = input.id_hashes();
            let Some(common) = self.by_cached_list(context, &plan, || Ok(ids.clone()))? else {
                return align::align(context, &plan, &ids);
            };
            let (naming, mut rows) =
                (plan.naming(), Vec::from_iter((0..ids.len()).filter(|&row| common.contains(&ids[row]))));
            rows.sort_by_cached_key(|&row| naming.rank(&ids[row]));
            Ok(rows)
        })
    }

    /// Finds the common rows for training, which needs some, and at least `min_overlap`.
    pub fn training_rows(&self, context: &mut Context, input: &Input) -> Result<Vec<usize>> {
        self.require_overlap(context, || Ok(input.id_hashes()))?;
        let common = self.common_rows(context, input)?;
        self.check_node_overlap(common.len())?;
        if context.role() == Role::Label {
            input.check_dates_are_matched(&common)?;
        }
        if common.is_empty() { Err(Error::own(NOTHING_IN_COMMON)) } else { Ok(common) }
    }

    /// Finds the common rows of a table that is not in memory. Files that it needs go in `folder`.
    pub fn sorted_rows(
        &self,
        context: &mut Context,
        sorted: &SortedIds,
        folder: &Path,
    ) -> Result<SortedRows> {
        self.require_overlap(context, || sorted.ids())?;
        context.stage("align", |context| {
            let plan = self.plan(context, self.size(sorted.len), &sorted.id_statistics)?;
            let (naming, mut rows, mut len) =
                (plan.naming(), Sorter::new(folder, sorted_ids::share(self.table.memory)), 0);
            let mut bucket_file =
                plan.in_turns.then(|| BucketFile::relayed(context, &plan, sorted, folder)).transpose()?;
            let cached = self.by_cached_list(context, &plan, || sorted.ids())?;
            // One reader gathers a bucket's ids, and the other follows it with their rows.
            let mut members = sorted.members();
            for (bucket, ids) in sorted.buckets(plan.buckets).enumerate() {
                let ids = ids?;
                let found = match (&mut bucket_file, &cached) {
                    (Some(bucket_file), _) => bucket_file.common(bucket)?,
                    (_, Some(common)) => ids.iter().map(|id| common.contains(id)).collect(),
                    _ => align::align_bucket(context, &plan, bucket, &ids)?,
                };
                for (id, is_common) in ids.iter().zip(found) {
                    members.advance()?;
                    if is_common {
                        rows.push(naming.rank(id), 0, members.row())?;
                        len += 1;
                    }
                }
            }
            Ok(SortedRows { rows: rows.finish()?, len, naming })
        })
    }

    /// Counts the common ids, with noise under `count_epsilon`.
    pub fn count(&self, context: &mut Context, ids: Vec<Id>) -> Result<usize> {
        context.stage("count", |context| align::count(context, self.settings, ids, &self.secret))
    }

    /// Compares the parties' padding, and agrees on the buckets.
    pub fn plan(&self, context: &mut Context, size: SetSize, statistics: &IdStatistics) -> Result<Plan> {
        align::compare_padding(&mut context.link, statistics, &self.table.id)?;
        Plan::agree(context, self.settings, size, &self.secret, self.run)
    }

    /// Returns the size that this party declares for so many ids, given its `memory`.
    pub fn size(&self, ids: usize) -> SetSize {
        SetSize::new(ids, self.table.memory)
    }

    /// Finds the common ids by a node's cached list, unless either party would rather go by buckets.
    fn by_cached_list(
        &self,
        context: &mut Context,
        plan: &Plan,
        ids: impl FnOnce() -> Result<Vec<Id>>,
    ) -> Result<Option<HashSet<Id>>> {
        let Some(cache) = self.cache.as_ref().filter(|_| !plan.in_turns) else { return Ok(None) };
        let (link, memory) = (&mut context.link, self.table.memory);
        if link.is_coordinator() {
            let Some(mut list) = cached::accept(link, plan, memory, || cache.tags())? else {
                return Ok(None);
            };
            if cached::receive_update(link, plan, &mut list)? {
                cache.save_tags(&list, &mut context.progress);
            }
            return cached::finder(context, &list, &ids()?).map(Some);
        }
        let Some(held) = cached::offer(link, plan, cache.path.is_some(), memory)? else { return Ok(None) };
        let earlier = cache.keyed(context);
        let updated = cache.update(context, &earlier, &ids()?)?;
        cached::keyholder(context, plan, held, &earlier, updated.as_ref().unwrap_or(&earlier)).map(Some)
    }

    fn check_node_overlap(&self, common: usize) -> Result<()> {
        if common < self.node_overlap {
            let why = format!(
                "the parties have {} in common, and the node needs {}",
                count(common, "id"),
                grouped(self.node_overlap)
            );
            return Err(Error::own(why).by_rule("min_overlap"));
        }
        Ok(())
    }

    /// Counts first under `min_overlap`, and stops every party before an id is disclosed.
    fn require_overlap(&self, context: &mut Context, ids: impl FnOnce() -> Result<Vec<Id>>) -> Result<()> {
        let Some(least) = self.settings.min_overlap.or(context.link.counts_first.then_some(0)) else {
            return Ok(());
        };
        let common = self.count(context, ids()?)?;
        if context.link.counts_first {
            self.check_node_overlap(common)?;
        }
        if common < least {
            refuse!(
                "the parties have {}{} in common, and `min_overlap` is {}; no id was disclosed",
                if self.settings.count_epsilon.is_some() { "about " } else { "" },
                count(common, "id"),
                grouped(least)
            );
        }
        Ok(())
    }
}
