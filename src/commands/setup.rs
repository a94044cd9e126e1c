//! What a party is started with, and the settings that it gives each stage.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use verfed_core::{PartyId, Result, Role};
use verfed_net::{Key, RunId};
use verfed_protocols::disclosure::Sums;
use verfed_protocols::features;
use verfed_readers::Source;

use crate::checkpoint;
use crate::job::{Command, FeatureSettings, Job, Private};
use crate::policy::budget::Budget;
use crate::policy::guard::Guard;
use crate::policy::hosting::Hosting;
use crate::policy::notice;
use crate::stages::align::Aligner;
use crate::stages::list_cache::ListCache;
use crate::stages::read::{Labelling, TableSpec};
use crate::stages::{NoiseAccount, Plan, Purpose};

/// A party's job, private settings and key, for one command. No stage sees it.
pub struct Setup<'a> {
    pub job: &'a Job,
    pub me: PartyId,
    pub command: Command,
    pub private: Private,
    pub key: Arc<Key>,
    /// Whether a finished model or an earlier alignment may be replaced.
    pub force: bool,
    /// A flag that is set when the caller wants the command to stop.
    pub stop: Arc<AtomicBool>,
    /// What a node adds, if this party is one.
    pub hosting: Option<Arc<Hosting>>,
}

impl Setup<'_> {
    pub fn name(&self) -> &str {
        self.job.roster.name(self.me)
    }

    pub fn role(&self) -> Role {
        self.job.roster.role(self.me)
    }

    pub fn is_simulated(&self) -> bool {
        self.key.simulation().is_some()
    }

    /// Returns which table to read and how, or refuses a private table that lacks a key for that.
    pub fn table(&self, labelling: Labelling) -> Result<TableSpec<'_>> {
        let (name, private) = (self.name(), &self.private);
        if labelling.is_required() && private.label().is_some_and(|settings| settings.label.is_none()) {
            return Err(self
                .job
                .error(format!("for `{}`, {name} needs `label` in its private table", self.command)));
        }
        let no_data = || self.job.error(format!("{name} needs `data` in its private table, or --data"));
        let source = private.table.data.as_ref().ok_or_else(no_data)?;
        Ok(TableSpec {
            source,
            private,
            agreement: &self.job.agreement,
            secret: self.key.secret(),
            labelling,
            model: None,
            recipe: None,
            hides_names: self.hosting.is_some() && !private.sharing().names,
            spelt_ids: false,
        })
    }

    pub fn aligner(&self, run: RunId) -> Aligner<'_> {
        Aligner {
            settings: &self.job.agreement.align,
            table: &self.private.table,
            secret: self.key.secret(),
            run,
            node_overlap: self.hosting.as_ref().map_or(0, |hosting| hosting.min_overlap),
            cache: self.job.agreement.cached_dataset(&self.job.roster).map(|(partner, dataset)| {
                match self.private.features() {
                    Some(settings) => self.list_cache(
                        self.hosting
                            .as_ref()
                            .map(|hosting| hosting.store.list_file("align", &hosting.dataset)),
                        settings,
                    ),
                    None => ListCache {
                        path: self
                            .private
                            .key
                            .as_ref()
                            .map(|key| key.with_extension(format!("{partner}.{dataset}.tags"))),
                        ..ListCache::default()
                    },
                }
            }),
        }
    }

    /// Describes the file of this feature party's keyed list.
    pub fn list_cache(&self, path: Option<PathBuf>, settings: &FeatureSettings) -> ListCache {
        let (roster, table, align) = (&self.job.roster, &self.private.table, &self.job.agreement.align);
        let source = table.data.as_ref().map(Source::identity);
        let scope = (
            roster.name(roster.label_party()),
            source,
            &table.id,
            align.hash,
            &align.normalise,
            align.country,
        );
        let scope = checkpoint::digest([&serde_json::to_vec(&scope).expect("settings are plain data")[..]]);
        ListCache { path, key_days: settings.list_key_days, scope }
    }

    /// Returns the job's own plan.
    pub fn plan(&self, purpose: Purpose) -> Plan {
        let (roster, agreement) = (&self.job.roster, &self.job.agreement);
        let mut disclosures = match purpose {
            Purpose::Features => notice::of_features(roster, agreement),
            Purpose::Model | Purpose::Audit => notice::of_training(roster, agreement),
        };
        let has_bins = purpose == Purpose::Features || agreement.needs_bins();
        let shares_iv = has_bins && self.private.label().is_some_and(|settings| settings.share_iv);
        let sends_woe = disclosures.iter().any(|disclosure| disclosure.sums == Some(Sums::Bins));
        disclosures.extend(shares_iv.then(|| features::iv_disclosure(&agreement.privacy, sends_woe)));
        Plan {
            purpose,
            shares_iv,
            earlier_passes: 0,
            is_node: self.hosting.is_some(),
            agreement: agreement.clone(),
            disclosures,
            guard: self.guard(),
            sharing: self.private.sharing(),
            max_scored_rows: self.private.max_scored_rows,
            secret: self.key.secret(),
        }
    }

    pub fn budget(&self) -> Budget<'_> {
        Budget::new(self.job, self.me, &self.private, &self.key, self.guard())
    }

    /// Returns where the noise of `mechanism = "sums"` is charged and kept.
    pub fn noise_account(&self) -> NoiseAccount<'_> {
        let ledger = self.private.label().and_then(|settings| settings.ledger.as_ref());
        let beside = ledger.or(self.private.key.as_ref()).filter(|_| !self.is_simulated());
        let hosted = self.hosting.as_ref().map(|hosting| hosting.store.sums_file());
        NoiseAccount::new(self.budget(), hosted.or(beside.map(|path| path.with_extension("sums"))))
    }

    pub fn guard(&self) -> Guard {
        Guard::new(self.name(), &self.private.accept, self.key.simulation())
    }
}
