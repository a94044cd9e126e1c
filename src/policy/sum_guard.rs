//! Applies the rules on sums before each step of a fit that discloses some.

use std::cell::Cell;

use faer::Mat;
use verfed_core::{Progress, Result, Role, Roster};
use verfed_data::objective::Objective;
use verfed_data::target::Target;
use verfed_protocols::context::Context;
use verfed_protocols::disclosure::{Disclosure, Learner, Sizes, Subject, Sums, count_sums};
use verfed_protocols::features::ColumnStatistics;
use verfed_protocols::flags;
use verfed_protocols::labels::Labels;
use verfed_protocols::units::Units;
use verfed_protocols::widths::Widths;

use super::guard::Guard;
use super::label_rules::LabelUnknowns;
use super::sum_rules::{self, Classes, MIN_CLASS_ROWS, Unknowns};

/// A guard that counts the exact sums that the steps of one fit would give another party.
pub struct SumGuard {
    guard: Guard,
    /// The disclosures of the command.
    disclosures: Vec<Disclosure>,
    rows: usize,
    /// The size of each class, at the label party.
    classes: Option<Classes>,
    /// How much the sums would tell of the labels, at a label party that does not withhold them.
    labels: Option<LabelUnknowns>,
    /// The weights, exposures and times, at the label party. The sums are equations in them, as in its
    /// columns.
    row_values: Vec<Vec<f64>>,
    units: Units,
    /// Whether this party withholds its labels, so that no exact sum is taken over them.
    is_withheld: bool,
    /// Whether this party holds labels that are flipped.
    has_flips: bool,
    /// The bins that the partners have had sums over, besides those of their columns.
    earlier_bins: usize,
    earlier_passes: usize,
}

/// A guard that counts the passes of a fit and its refits, and stops before the one that would show this
/// party's columns.
pub struct PassGuard {
    guard: Guard,
    learner: String,
    unknowns: Unknowns,
    rows: usize,
    sums_a_pass: usize,
    passes: Cell<usize>,
    /// Whether an exposure of the labels, and one of the columns, has been reported.
    reported: [Cell<bool>; 2],
    /// The sums that standard errors will add.
    more_sums: usize,
    /// The labels and the partners' columns, if the weights follow the labels.
    weighted_labels: Option<(LabelUnknowns, usize)>,
}

impl SumGuard {
    /// Guards a fit on `rows` training rows. `labels` are theirs, at a party that holds them.
    pub fn new(guard: Guard, disclosures: Vec<Disclosure>, rows: usize, labels: Option<&Labels>) -> Self {
        Self {
            guard,
            disclosures,
            rows,
            earlier_bins: 0,
            earlier_passes: 0,
            units: Units::default(),
            classes: labels
                .filter(|labels| !labels.are_withheld())
                .and_then(|labels| Classes::of_target(labels.target())),
            labels: None,
            row_values: Vec::new(),
            is_withheld: labels.is_some_and(Labels::are_withheld),
            has_flips: labels.is_some_and(|labels| labels.epsilon().is_some()),
        }
    }

    /// Guards the counts of several label parties, who have so many negatives and positives together.
    pub fn of_pooled(guard: Guard, disclosures: Vec<Disclosure>, sizes: [usize; 2]) -> Self {
        Self { classes: Some(Classes(sizes)), ..Self::new(guard, disclosures, sizes.iter().sum(), None) }
    }

    /// Checks that labels may be counted in bins. The label party tells the others whether a class is too
    /// small.
    pub fn check_counts(&self, context: &mut Context) -> Result<()> {
        let roster = &context.link.roster().clone();
        let shows_labels = self.disclosures.iter().any(|disclosure| disclosure.subject == Subject::Labels);
        let classes = self.classes.filter(|_| shows_labels);
        self.guard.check(
            &mut context.progress,
            classes.and_then(|classes| sum_rules::labels_in_bins(partners(roster), classes)),
        )?;
        let is_small = self.classes.is_some_and(|classes| classes.rarer() < MIN_CLASS_ROWS);
        let is_exposed = flags::any(&mut context.link, is_small)?;
        let learner = Learner::LabelParty.name(roster);
        self.guard.check(
            &mut context.progress,
            (is_exposed && self.classes.is_none()).then(|| sum_rules::columns_in_bins(learner)),
        )
    }

    /// Checks that the WOE of the columns that are left may go to their owners.
    pub fn check_woe(&self, context: &mut Context, statistics: &[ColumnStatistics]) -> Result<()> {
        self.check_labels(context, Sizes { bins: partners_bins(context, statistics), ..Sizes::default() })
    }

    /// Prepares for a fit in these units. The label party gives its `target`.
    pub fn for_fit(self, units: Units, objective: Objective, target: Option<&Target>) -> Self {
        let row_values = target
            .into_iter()
            .flat_map(|target| [&target.weights, &target.exposures, &target.times])
            .flatten()
            .cloned()
            .collect();
        let labels = target
            .filter(|_| !self.is_withheld)
            .map(|target| LabelUnknowns::of(target, objective, units.design_effect_bits()));
        Self { units, labels, row_values, ..self }
    }

    /// Makes a fit's passes count together with so many earlier ones.
    pub fn after_passes(self, earlier_passes: usize) -> Self {
        Self { earlier_passes, ..self }
    }

    /// Makes a fit's sums count together with the IVs that were shared of these columns.
    pub fn after_iv(self, context: &Context, statistics: &[ColumnStatistics]) -> Self {
        Self { earlier_bins: partners_bins(context, statistics), ..self }
    }

    /// Checks that the label party may learn its correlations with this party's `own` columns.
    pub fn check_correlations(&self, context: &mut Context, widths: &Widths, own: &Mat<f64>) -> Result<()> {
        let roster = &context.link.roster().clone();
        let sizes = Sizes { correlated_columns: widths.of(roster.label_party()), ..Sizes::default() };
        let count = count_sums(&self.disclosures, Learner::LabelParty, Subject::Columns, sizes);
        if context.role() == Role::Label {
            return Ok(());
        }
        self.guard.check(
            &mut context.progress,
            sum_rules::correlations(
                Learner::LabelParty.name(roster),
                own,
                count,
                "`max_correlation` and `max_vif`",
            ),
        )
    }

    /// Checks that trees may be grown, each on this `share` of these rows.
    pub fn check_trees(&self, context: &mut Context, widths: &Widths, share: f64) -> Result<()> {
        let unknowns =
            Unknowns::of_rows(((share * self.rows as f64) as usize).max(1), widths.of(context.link.me()));
        self.check_first_pass(context, widths, unknowns, 0)?.check(&mut context.progress, self.rows)
    }

    /// Checks that a linear fit on this party's `own` columns may start, and returns the guard of its
    /// passes. The label party gets `more` sums a pass than it has columns.
    pub fn check_fit(
        &self,
        context: &mut Context,
        widths: &Widths,
        own: &Mat<f64>,
        more: usize,
    ) -> Result<PassGuard> {
        let with_row_values = |row, column: usize| {
            column
                .checked_sub(own.ncols())
                .map_or_else(|| own[(row, column)], |index| self.row_values[index][row])
        };
        let unknowns = Unknowns::of(own.nrows(), own.ncols() + self.row_values.len(), with_row_values);
        let roster = &context.link.roster().clone();
        if context.role() == Role::Features
            && self.disclosures.iter().any(|disclosure| disclosure.sums == Some(Sums::AllPairs))
        {
            let others = widths.total() - own.ncols() + more + 1;
            let exposure = sum_rules::correlations(
                Learner::LabelParty.name(roster),
                own,
                others * self.units.models(),
                "`standard_errors`",
            );
            self.guard.check(&mut context.progress, exposure)?;
        }
        self.check_first_pass(
            context,
            widths,
            if self.has_flips { unknowns.under_label_privacy() } else { unknowns },
            more,
        )
    }

    fn check_first_pass(
        &self,
        context: &mut Context,
        widths: &Widths,
        unknowns: Unknowns,
        more: usize,
    ) -> Result<PassGuard> {
        let (roster, me) = (&context.link.roster().clone(), context.link.me());
        let partners_widths = || roster.feature_parties().into_iter().map(|party| widths.of(party));
        let pairs = |columns: usize| self.units.models() * columns * (columns + 1) / 2;
        let (columns, partners_pairs) = (partners_widths().sum(), partners_widths().map(pairs).sum());
        self.check_labels(
            context,
            Sizes { columns, bins: self.earlier_bins, pairs: [partners_pairs, 0], ..Sizes::default() },
        )?;

        // The widest other party learns most.
        let others = roster.holders().into_iter().filter(|&other| other != me);
        let sums = |party| widths.of(party) + if party == roster.label_party() { more } else { 0 };
        let widest = others.max_by_key(|&other| sums(other)).expect("a job has two parties with tables");
        let learner =
            if widest == roster.label_party() { Learner::LabelParty } else { Learner::FeatureParties };
        let sizes = Sizes { columns: sums(widest), passes: 1, ..Sizes::default() };
        let of_pairs =
            Sizes { pairs: [pairs(sums(widest)), pairs(widths.total() + more + 1)], ..Sizes::default() };
        // Of all parties, the label party learns most from standard errors.
        let inverter = if me == roster.label_party() { Learner::FeatureParties } else { Learner::LabelParty };
        let guard = PassGuard {
            more_sums: count_sums(&self.disclosures, inverter, Subject::Columns, of_pairs),
            weighted_labels: self
                .labels
                .filter(|labels| labels.weights_follow_labels)
                .map(|labels| (labels, columns)),
            guard: self.guard.clone(),
            learner: roster.name(widest).into(),
            unknowns: unknowns.thinned(self.units.design_effect_bits()),
            rows: self.rows,
            sums_a_pass: count_sums(&self.disclosures, learner, Subject::Columns, sizes),
            passes: Cell::default(),
            reported: Default::default(),
        };
        guard.check_passes(&mut context.progress, self.earlier_passes).map(|()| guard)
    }

    /// Checks the sums over the labels. The feature parties count together, since they may pool what they
    /// learn.
    fn check_labels(&self, context: &mut Context, sizes: Sizes) -> Result<()> {
        let count = |sizes| count_sums(&self.disclosures, Learner::FeatureParties, Subject::Labels, sizes);
        let [columns, bins] = [Sizes { bins: 0, ..sizes }, Sizes { columns: 0, ..sizes }].map(count);
        let learner = partners(context.link.roster());
        let Some(labels) = self.labels else {
            return self.guard.check(
                &mut context.progress,
                self.classes.and_then(|classes| sum_rules::labels(learner, classes, columns, bins)),
            );
        };
        // The covariance of a partner's coefficients has an equation in the weights for each pair of its
        // columns.
        let of_weights = Sizes { pairs: sizes.pairs, ..Sizes::default() };
        let pairs = if labels.weights_follow_labels {
            count_sums(&self.disclosures, Learner::FeatureParties, Subject::Columns, of_weights)
        } else {
            0
        };
        self.guard.check(
            &mut context.progress,
            labels.of_sums(learner, columns + pairs, bins).or(labels.of_outlier(learner, columns)),
        )
    }
}

impl PassGuard {
    /// Counts the next pass, over so many of the rows, and checks that it may run. A sample holds fewer
    /// unknowns, so a pass over one counts for more.
    pub fn check(&self, progress: &mut Progress, rows: usize) -> Result<()> {
        self.check_passes(progress, self.passes.get() + self.rows.div_ceil(rows.max(1)))
    }

    fn check_passes(&self, progress: &mut Progress, passes: usize) -> Result<()> {
        let of_columns = sum_rules::columns(
            &self.learner,
            self.unknowns,
            self.sums_a_pass,
            passes * self.sums_a_pass + self.more_sums,
        );
        let of_labels = self
            .weighted_labels
            .and_then(|(labels, columns)| labels.of_sums(&self.learner, passes * columns, 0));
        self.passes.set(passes);
        for (exposure, reported) in [of_labels, of_columns].into_iter().zip(&self.reported) {
            self.guard.check(progress, exposure.filter(|_| !reported.replace(true)))?;
        }
        Ok(())
    }
}

/// Refuses, for `check`, true labels that no partner's table, however narrow, could be trained with.
pub fn forecast(context: &mut Context, guard: &Guard, labels: &Labels, training_rows: usize) -> Result<()> {
    let Some(classes) = Classes::of_target(labels.target()).map(|classes| classes.scaled_to(training_rows))
    else {
        return Ok(());
    };
    guard.check(
        &mut context.progress,
        sum_rules::labels_with_one_column(partners(context.link.roster()), classes),
    )
}

fn partners(roster: &Roster) -> &str {
    match roster.feature_parties()[..] {
        [partner] => roster.name(partner),
        _ => "the feature parties together",
    }
}

/// Counts the filled bins of the other parties' columns that are left.
fn partners_bins(context: &Context, statistics: &[ColumnStatistics]) -> usize {
    let me = context.link.me();
    let sent = statistics.iter().filter(|column| column.party != me && column.dropped.is_none());
    sent.flat_map(|column| &column.counts.rows).filter(|&&rows| rows > 0.0).count()
}
