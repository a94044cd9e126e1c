//! Applies the guards on sums before each step of a trial that discloses some.

use std::cell::Cell;

use faer::Mat;

use super::engineer::Sample;
use super::party::Party;
use super::trial::{Material, Plan};
use super::{disclosure, guards};
use crate::disclosure::{Disclosure, Learner, Sizes, Subject, count_sums};
use crate::error::Result;
use crate::features::Evidence;
use crate::flags;
use crate::guard::Guard;
use crate::guard::sums::{self, Classes, MIN_CLASS_ROWS, Unknowns};
use crate::job::{Agreement, Role, Roster};
use crate::progress::Progress;
use crate::widths::Widths;

pub(super) struct SumGuard {
    /// Of the trial. Empty if it is not guarded.
    disclosures: Vec<Disclosure>,
    rows: usize,
    /// At the label party.
    classes: Option<Classes>,
    /// Whether this party holds labels that are flipped.
    has_flips: bool,
}

/// Counts the passes of a trial's fits, and stops before the one that would show this party's columns.
pub(super) struct PassGuard {
    guard: Guard,
    learner: String,
    unknowns: Unknowns,
    sums_a_pass: usize,
    /// So far. `None` once the guard has spoken.
    passes: Cell<Option<usize>>,
}

impl SumGuard {
    pub fn new(party: &Party, plan: &Plan, sample: Sample) -> Self {
        let agreement =
            Agreement { model: plan.model.clone(), privacy: plan.privacy, ..party.job.agreement.clone() };
        let disclosures = match party.outcome.command {
            _ if !plan.guarded => Vec::new(),
            "features" => disclosure::of_features(&party.job.roster, &agreement),
            _ => disclosure::of_training(&party.job.roster, &agreement),
        };
        Self {
            disclosures,
            rows: sample.rows.len(),
            classes: sample.labels.map(|labels| Classes::of(labels.iter())),
            has_flips: sample.labels.is_some_and(|labels| labels.epsilon().is_some()),
        }
    }

    /// Before labels are counted in bins. The label party tells the others whether a class is too small.
    pub fn check_counts(&self, party: &mut Party) -> Result<()> {
        let roster = &party.job.roster;
        let shows_labels = self.disclosures.iter().any(|disclosure| disclosure.subject == Subject::Labels);
        let classes = self.classes.filter(|_| shows_labels);
        guards::check(party, classes.and_then(|classes| sums::labels_in_bins(partners(roster), classes)))?;
        let is_small = self.classes.is_some_and(|classes| classes.rarer() < MIN_CLASS_ROWS);
        let is_exposed = flags::any(&mut party.context.link, is_small && !self.disclosures.is_empty())?;
        let learner = Learner::LabelParty.name(roster);
        guards::check(party, (is_exposed && self.classes.is_none()).then(|| sums::columns_in_bins(learner)))
    }

    /// Before the WOE of the columns that are left goes to their owners.
    pub fn check_woe(&self, party: &mut Party, evidence: &[Evidence]) -> Result<()> {
        let me = party.context.link.me();
        let sent = evidence.iter().filter(|column| column.party != me && column.dropped.is_none());
        let bins = sent.flat_map(|column| &column.tally.rows).filter(|&&rows| rows > 0.0).count();
        self.check_labels(party, Sizes { bins, ..Sizes::default() })
    }

    pub fn check_correlations(&self, party: &mut Party, widths: &Widths, own: &Mat<f64>) -> Result<()> {
        let roster = &party.job.roster;
        let sizes = Sizes { correlated_columns: widths.of(roster.label_party()), ..Sizes::default() };
        let count = count_sums(&self.disclosures, Learner::LabelParty, Subject::Columns, sizes);
        if party.role() == Role::Label {
            return Ok(());
        }
        guards::check(party, sums::correlations(Learner::LabelParty.name(roster), own, count))
    }

    pub fn check_trees(&self, party: &mut Party, widths: &Widths) -> Result<()> {
        let unknowns = Unknowns::of_rows(self.rows, widths.of(party.context.link.me()));
        self.check_first_pass(party, widths, unknowns)?.check(&mut party.context.progress)
    }

    /// Before a logistic fit on this party's `own` columns.
    pub fn check_fit(&self, party: &mut Party, widths: &Widths, own: &Mat<f64>) -> Result<PassGuard> {
        let unknowns = Unknowns::of(own.as_ref());
        self.check_first_pass(party, widths, if self.has_flips { unknowns.behind_flips() } else { unknowns })
    }

    fn check_first_pass(&self, party: &mut Party, widths: &Widths, unknowns: Unknowns) -> Result<PassGuard> {
        let (roster, me) = (&party.job.roster, party.context.link.me());
        let columns = roster.feature_parties().into_iter().map(|party| widths.of(party)).sum();
        self.check_labels(party, Sizes { columns, ..Sizes::default() })?;

        // The widest other party learns most.
        let others = roster.holders().into_iter().filter(|&other| other != me);
        let widest = others.max_by_key(|&other| widths.of(other)).expect("a job has two parties with tables");
        let learner =
            if widest == roster.label_party() { Learner::LabelParty } else { Learner::FeatureParties };
        let sizes = Sizes { columns: widths.of(widest), passes: 1, ..Sizes::default() };
        let guard = PassGuard {
            guard: guards::guard(party),
            learner: roster.name(widest).into(),
            unknowns,
            sums_a_pass: count_sums(&self.disclosures, learner, Subject::Columns, sizes),
            passes: Cell::new(Some(0)),
        };
        guard.check_passes(&mut party.context.progress, 0).map(|()| guard)
    }

    /// The feature parties count together, since they may pool what they learn.
    fn check_labels(&self, party: &mut Party, sizes: Sizes) -> Result<()> {
        let Some(classes) = self.classes else { return Ok(()) };
        let count = |sizes| count_sums(&self.disclosures, Learner::FeatureParties, Subject::Labels, sizes);
        let [columns, bins] = [Sizes { bins: 0, ..sizes }, Sizes { columns: 0, ..sizes }].map(count);
        guards::check(party, sums::labels(partners(&party.job.roster), classes, columns, bins))
    }
}

impl PassGuard {
    /// Before each pass.
    pub fn check(&self, progress: &mut Progress) -> Result<()> {
        self.passes.get().map_or(Ok(()), |passes| self.check_passes(progress, passes + 1))
    }

    fn check_passes(&self, progress: &mut Progress, passes: usize) -> Result<()> {
        let exposure =
            sums::columns(&self.learner, self.unknowns, self.sums_a_pass, passes * self.sums_a_pass);
        self.passes.set(exposure.is_none().then_some(passes));
        self.guard.check(progress, exposure)
    }
}

/// For `check`: refuses labels that no partner's table, however narrow, could be trained with.
pub(super) fn forecast(party: &mut Party, material: &Material, training_rows: usize) -> Result<()> {
    let plan = Plan::of_job(party);
    let Some(labels) = material.input.labels.as_ref().filter(|_| plan.privacy.label_epsilon.is_none()) else {
        return Ok(());
    };
    let classes =
        Classes::of(labels.release(&material.input.id_list(), &plan.secret).iter()).scaled_to(training_rows);
    guards::check(party, sums::labels_with_one_column(partners(&party.job.roster), classes))
}

fn partners(roster: &Roster) -> &str {
    match roster.feature_parties()[..] {
        [partner] => roster.name(partner),
        _ => "the feature parties together",
    }
}
