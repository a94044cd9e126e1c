//! Judging a proposal by the node's rules for that partner. A proposal is untrusted input, and a refusal says
//! nothing of the node's data.

use std::time::Duration;

use verfed_core::format::{printable, quoted, quoted_list};
use verfed_core::{PartyId, Result, Role};
use verfed_net::{Fingerprint, MODELS_RULE};
use verfed_protocols::disclosure::Disclosure;
use verfed_protocols::scoring::Scoring;

use super::disclosures;
use super::refusal::{refusal, revoked};
use crate::checkpoint;
use crate::job::{Command, Job, NodeFile, Partner, Private, Proposal, Token};
use crate::policy::{limits, notice};
use crate::store;
use crate::store::node::{ModelState, PartnerStore};

/// The most trees, passes or epochs.
const MAX_STEPS: usize = 1000;
/// The limit on `bins` × 2^`depth`, to which the memory for one level of a tree is proportional.
const MAX_LEVEL_BINS: usize = 8192;
/// The least `clip_sigma`. Tighter clipping would turn each column into a flag, which a score could reveal.
const MIN_CLIP_SIGMA: f64 = 2.0;
const MAX_TIMEOUT: Duration = Duration::from_secs(600);

/// A node's rules for one partner.
#[derive(Clone, Copy)]
pub struct Rules<'a> {
    pub file: &'a NodeFile,
    /// The node's own fingerprint.
    pub fingerprint: Fingerprint,
    pub name: &'a str,
    pub partner: &'a Partner,
    pub store: &'a PartnerStore,
}

/// A proposal that the rules allow.
pub struct Allowed {
    pub job: Job,
    pub me: PartyId,
    pub command: Command,
    pub token: Token,
    pub dataset: String,
    pub private: Private,
    pub models: Vec<String>,
    /// What the run discloses, in sentences.
    pub statements: Vec<String>,
    /// The id under which the operator approves it: a digest of the agreement, without the `[link]` settings
    /// and the partner's fingerprint.
    pub request: String,
}

impl Rules<'_> {
    /// Allows a proposal, or refuses it by the name of a rule.
    pub fn judge(&self, proposal: &Proposal) -> Result<Allowed> {
        let (command, job) = (proposal.command()?, proposal.job()?);
        let me = self.check_parties(&job)?;
        let dataset = self.dataset(&job)?;
        let mut private = self.file.dataset(&dataset)?;
        for allowed in [&self.partner.allow, &private.allow] {
            limits::check_allowed(&self.file.settings.name, allowed.as_deref(), command)?;
        }
        check_limits(&job)?;
        self.check_settings(&job, command, &private)?;
        let kinds = self.model_kinds(command, &proposal.models)?;
        let disclosures = disclosures::of_command(&job, command, &kinds);
        if let Some((name, disclosure)) = self.unaccepted(&disclosures) {
            let statement = disclosure.statement(&job.roster);
            return Err(refusal(
                "accept",
                format!("{statement}; the node's operator would have to accept `{name}`"),
            ));
        }
        private.accept.extend(self.partner.risks());

        let statements = self.statements(&job, command, &disclosures, &private);
        let (token, models, request) = (proposal.token, proposal.models.clone(), self.request_id(&job));
        Ok(Allowed { job, me, command, token, dataset, private, models, statements, request })
    }

    /// Tells whether the node has the common ids counted before any is disclosed. A count costs far more than
    /// an alignment, and hides nothing from a partner that may `align`.
    pub fn counts_first(&self, job: &Job, command: Command) -> bool {
        let may_align = limits::check_allowed("", self.partner.allow.as_deref(), Command::Align).is_ok();
        matches!(command, Command::Train | Command::Features)
            && !may_align
            && self.partner.min_overlap > 0
            && job.roster.ids().len() == 2
    }

    /// Tells whether the partner's `accept` lists this name.
    pub fn accepts(&self, name: &str) -> bool {
        self.partner.accept.iter().any(|accepted| accepted == name)
    }

    /// Finds a disclosure that goes beyond those of a sealed job, and that the partner's `accept` does not
    /// name.
    pub fn unaccepted<'d>(&self, disclosures: &'d [Disclosure]) -> Option<(&'static str, &'d Disclosure)> {
        let mut named = disclosures.iter().filter_map(|disclosure| Some((disclosure.name?, disclosure)));
        named.find(|(name, _)| !self.accepts(name))
    }

    /// States a command's disclosures, and what the data set's own settings disclose or protect in it.
    pub fn statements(
        &self,
        Job { roster, .. }: &Job,
        command: Command,
        disclosures: &[Disclosure],
        private: &Private,
    ) -> Vec<String> {
        let own = notice::of_private_table(roster, &self.file.settings.name, private, command);
        disclosures.iter().map(|disclosure| disclosure.statement(roster)).chain(own).collect()
    }

    /// Checks that the partner is the job's one label party, and the node one of its feature parties. Returns
    /// the node's place.
    fn check_parties(&self, job: &Job) -> Result<PartyId> {
        let has = |name: &str, role, fingerprint| {
            job.agreement
                .parties
                .get(name)
                .is_some_and(|party| party.role == role && party.fingerprint == Some(fingerprint))
        };
        let node = &self.file.settings.name;
        if job.roster.has_several_label_parties() || !has(self.name, Role::Label, self.partner.fingerprint) {
            Err(refusal(
                "partners",
                format!("the node knows this key as {}, which must be the job's one label party", self.name),
            ))
        } else if !has(node, Role::Features, self.fingerprint) {
            Err(refusal(
                "name",
                format!("the job must have the node as the feature party {node}, with its fingerprint"),
            ))
        } else if let Some(other) =
            job.agreement.parties.keys().filter(|&name| name != node && name != self.name).find(|&name| {
                job.agreement.parties[name]
                    .fingerprint
                    .is_none_or(|pin| !self.partner.other_parties.contains(&pin))
            })
        {
            Err(refusal(
                "other_parties",
                format!(
                    "the node's operator would have to list the fingerprint of {other}, since two parties \
                     that are one learn far more"
                ),
            ))
        } else {
            job.roster.find(node)
        }
    }

    /// Refuses settings that the disclosures of a command do not cover: those that could reveal something by
    /// whether a run succeeds, or by drawing noise again.
    fn check_settings(&self, job: &Job, command: Command, private: &Private) -> Result<()> {
        let (agreement, has_noise) =
            (&job.agreement, private.table.embeddings.values().any(|privacy| privacy.epsilon.is_some()));
        let prepares = matches!(command, Command::Check | Command::Features);
        let training = if prepares { notice::of_training(&job.roster, agreement) } else { Vec::new() };
        let of_columns = training
            .iter()
            .filter_map(|disclosure| disclosure.name)
            .filter(|name| ["crosses", "min-level"].contains(name));
        // Noise on a vector is drawn for its id, so each rule for ids would draw it again.
        let renames = (has_noise && !agreement.align.normalise.is_empty()).then_some("normalise");
        if let Some(name) = of_columns.chain(renames).find(|name| !self.accepts(name)) {
            Err(refusal("accept", format!("the node's operator would have to accept `{name}`")))
        } else if self.counts_first(job, command) && agreement.align.count_epsilon.is_some() {
            Err(refusal(
                "min_overlap",
                "the node counts the common ids first, and needs that count without `count_epsilon`",
            ))
        } else {
            Ok(())
        }
    }

    /// Returns the data set that the job names. A refusal lists only those that are offered to this partner.
    fn dataset(&self, job: &Job) -> Result<String> {
        let (node, offered) = (&self.file.settings.name, &self.partner.datasets);
        let named = job.agreement.parties[node].dataset.clone().filter(|dataset| offered.contains(dataset));
        named.ok_or_else(|| {
            refusal(
                "datasets",
                format!(
                    "set `dataset` under [parties.{node}] to one that it offers you: {}",
                    quoted_list(offered)
                ),
            )
        })
    }

    /// Finds how each of the partner's models is scored. Another partner's model gets the same refusal as one
    /// that does not exist.
    fn model_kinds(&self, command: Command, ids: &[String]) -> Result<Vec<Scoring>> {
        let counts = match command {
            Command::Evaluate => 1..=2,
            Command::Predict | Command::Drift | Command::Serve => 1..=1,
            _ => 0..=0,
        };
        if !counts.contains(&ids.len()) {
            return Err(refusal("proposal", format!("`{command}` takes another number of models")));
        }
        let kind = |id: &String| match self.store.model_state(id) {
            ModelState::Unknown => {
                Err(refusal(MODELS_RULE, format!("the node has no model {} of {}", quoted(id), self.name)))
            }
            ModelState::Revoked => Err(revoked(id)),
            ModelState::Available => {
                let file =
                    self.store.model_folder(id).join(&self.file.settings.name).join(store::model::FILE);
                Ok(Scoring::of(&store::model::load(&file)?.predictor.part))
            }
        };
        ids.iter().map(kind).collect()
    }

    fn request_id(&self, job: &Job) -> String {
        let terms = job.agreement.terms();
        let own = ["parties", self.name, "fingerprint"].join(".");
        let kept = terms.iter().filter(|(key, _)| !key.starts_with("link.") && *key != own);
        hex::encode(
            &checkpoint::digest(kept.flat_map(|(key, value)| [key.as_bytes(), value.as_bytes()]))[..16],
        )
    }
}

impl Allowed {
    /// Lists the agreement's settings that are not defaults.
    pub fn settings(&self) -> Vec<String> {
        let set = self.job.agreement.settings().into_iter().filter(|setting| !setting.is_default);
        set.map(|setting| format!("{} = {}", setting.key, printable(&setting.value))).collect()
    }
}

/// Refuses settings that would take a node's memory or time beyond what any ordinary job needs.
fn check_limits(job: &Job) -> Result<()> {
    let model = job.agreement.model_table();
    let steps = [model.trees, model.epochs, model.max_passes.unwrap_or_default()];
    let why = if steps.iter().any(|&steps| steps > MAX_STEPS) {
        format!("`trees`, `epochs` and `max_passes` are at most {MAX_STEPS} at a node")
    } else if model.bins << model.depth > MAX_LEVEL_BINS {
        format!("`bins` × 2^`depth` is at most {MAX_LEVEL_BINS} at a node")
    } else if job.agreement.prepare.clip_sigma.is_some_and(|sigmas| sigmas < MIN_CLIP_SIGMA) {
        format!("`clip_sigma` is at least {MIN_CLIP_SIGMA} at a node")
    } else if job.agreement.link.timeout() > MAX_TIMEOUT {
        format!("`link.timeout` is at most {} at a node", MAX_TIMEOUT.as_secs())
    } else {
        return Ok(());
    };
    Err(refusal("limits", why))
}
