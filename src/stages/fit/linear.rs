//! Fitting a logistic model, with its crossed features and its scorecard.

use faer::Mat;
use verfed_core::format::{quoted, quoted_list};
use verfed_core::{Error, Result};
use verfed_data::encoding::{self, Encode, Feature};
use verfed_data::model::{InteractionTerm, Linear, ModelKind, Part};
use verfed_data::scorecard::Scorecard;
use verfed_data::target::Target;
use verfed_protocols::context::Context;
use verfed_protocols::cross_product::CrossProduct;
use verfed_protocols::interaction::Interaction;
use verfed_protocols::labels::Holder;
use verfed_protocols::linear::noisy_sums::{self, Noise};
use verfed_protocols::linear::{self, Settings, Task};
use verfed_protocols::scoring;
use verfed_protocols::widths::Widths;

use super::noise;
use super::problem::{Fit, Problem, warn_of_no_columns};
use crate::job::Agreement;
use crate::outcome::Training;
use crate::policy::sum_guard::PassGuard;
use crate::stages::checkpointer::FitInputs;
use crate::stages::plan::{Plan, Purpose};
use crate::stages::read::{self, Candidate, Factor, TrainingData};
use crate::stages::select::Selected;
use crate::stages::split::Split;

/// Fits the joint model. Under WOE it drops the columns whose coefficient has the wrong sign, and fits again.
pub(super) fn joint<'a>(
    context: &mut Context,
    mut problem: Problem,
    settings: &Settings,
    mut selected: Selected<'a>,
) -> Result<Fit<'a>> {
    let Problem { data, split, plan, .. } = problem;
    let mut design = DesignMatrix::new(context, &selected, split)?;
    let shared = selected
        .analysis
        .as_ref()
        .filter(|_| plan.shares_iv)
        .map_or(&[][..], |analysis| &analysis.statistics);
    let guard = split.sum_guard(plan).after_iv(context, shared).check_fit(
        context,
        &design.widths,
        &design.columns,
        plan.agreement.prepare.crosses.len(),
    )?;
    let (mut settings, rows) = (*settings, split.train.len());
    let mut row_norm = None;
    if let Some(budget) = plan.agreement.privacy.gaussian() {
        let norm = *row_norm.insert(noisy_sums::row_norm(design.columns.ncols()));
        let factors = encoding::clip_factors(&selected.features, &selected.columns, &split.train, norm);
        encoding::scale_rows(&mut design.columns, &factors);
        let noise = Noise::new(budget, context.link.roster(), &design.widths, settings.intercept);
        settings.l2.get_or_insert(noise.penalty(rows));
        design.label_sums = Some(noise::label_sums(context, &problem, (budget, noise), &design.columns)?);
    } else {
        check_copies(context, data, split, &selected, &design)?;
    }
    let settings = &settings;
    let (mut terms, interactions) = share_interactions(context, data, split, plan)?;
    open_journal(context, &mut problem, &selected.features, &design, &interactions)?;

    let product = linear::start(&mut context.link, settings)?;
    let mut fitter = Fitter { settings, split, plan, interactions, guard, product };
    let mut fit = fitter.fit(context, &design, &selected)?;

    let is_scorecard = plan.agreement.prepare.encode == Encode::Woe;
    // The signs of a fit that was cut short mean little.
    while is_scorecard
        && plan.purpose == Purpose::Model
        && fit.converged != Some(false)
        && selected.drop_wrong_signs(context, &fit.weights, plan)?
    {
        design = DesignMatrix::new(context, &selected, split)?;
        fit = fitter.fit(context, &design, &selected)?;
    }
    fitter.product.finish(&mut context.link)?;

    warn_of_fit(context, &design, &fit);
    for (term, &weight) in terms.iter_mut().zip(&fit.interaction_weights) {
        term.weight = weight;
    }
    let scorecard = is_scorecard.then(|| scorecard(context, split, plan, &selected.features, &fit));
    let mut linear = Linear {
        intercept: fit.intercept,
        weights: fit.weights,
        crosses: terms,
        scorecard,
        row_norm,
        ..Linear::default()
    };
    warn_of_clipping(context, &selected, split);
    let parts = || linear.parts(&selected.features, &selected.columns, &split.train);
    linear.score_step = scoring::agree_on_step(&mut context.link, parts)?;
    let training = Training {
        kind: ModelKind::Logistic,
        passes: fit.losses.len(),
        converged: fit.converged,
        loss: fit.losses,
        validation_loss: Vec::new(),
    };
    let l2 = settings.l2.unwrap_or(linear::default_penalty(rows, plan.objective()));
    Ok(Fit { selected, part: Part::Logistic(linear), training, l2, tree_statistics: None })
}

/// Fits a logistic model on the label party's features alone.
pub(super) fn alone(
    agreement: &Agreement,
    settings: &Settings,
    (features, inputs): (&[Feature], &[Candidate]),
    rows: &[usize],
    target: &Target,
) -> Result<Part> {
    let columns: Vec<_> = inputs.iter().map(|input| input.column).collect();
    let linear::Fit { intercept, weights, .. } =
        linear::fit_alone(settings, &encoding::matrix(features, &columns, rows), target)?;
    let scorecard = (agreement.prepare.encode == Encode::Woe)
        .then(|| Scorecard::new(&agreement.scorecard, features, &weights, Some(intercept), 0.0));
    Ok(Part::Logistic(Linear { intercept, weights, scorecard, ..Linear::default() }))
}

/// This party's encoded columns over the training rows, and how many each party has.
struct DesignMatrix {
    columns: Mat<f64>,
    widths: Widths,
    /// The noisy sums that stand in for the labels, under `mechanism = "sums"`.
    label_sums: Option<Vec<f64>>,
}

impl DesignMatrix {
    fn new(context: &mut Context, selected: &Selected, split: &Split) -> Result<Self> {
        let columns = encoding::matrix(&selected.features, &selected.columns, &split.train);
        Ok(Self { widths: Widths::exchange(&mut context.link, columns.ncols())?, columns, label_sums: None })
    }
}

/// The state that a fit and its refits share.
struct Fitter<'a> {
    settings: &'a Settings,
    split: &'a Split,
    plan: &'a Plan,
    interactions: Vec<Interaction>,
    guard: PassGuard,
    product: CrossProduct,
}

impl Fitter<'_> {
    fn fit(
        &mut self,
        context: &mut Context,
        design: &DesignMatrix,
        selected: &Selected,
    ) -> Result<linear::Fit> {
        let task = Task {
            settings: self.settings,
            objective: self.plan.objective(),
            widths: &design.widths,
            columns: &design.columns,
            names: &selected.column_features(),
            interactions: &self.interactions,
            label_sums: design.label_sums.as_deref(),
            secret: &self.split.secret,
            before_pass: &|progress, rows| self.guard.check(progress, rows),
        };
        if self.settings.l2 == Some(0.0) {
            let known = selected.correlations.as_ref().zip(selected.analysis.as_ref());
            let correlations =
                known.map(|(correlations, analysis)| correlations.of_kept(&analysis.statistics));
            linear::check_collinearity(&mut context.link, task, correlations)?;
        }
        match &self.split.holder {
            Holder::Label(labels) => linear::label_party(context, &mut self.product, task, labels),
            Holder::Features => linear::feature_party(context, &mut self.product, task),
        }
    }
}

/// Shares the product of each crossed feature that this party has a factor of. The terms have no weights yet.
fn share_interactions(
    context: &mut Context,
    data: &TrainingData,
    split: &Split,
    plan: &Plan,
) -> Result<(Vec<InteractionTerm>, Vec<Interaction>)> {
    let mut product = CrossProduct::new(plan.agreement.model.cipher());
    let share = |&Factor { ref name, partner, candidate }| {
        let column = &data.candidates[candidate];
        let factor = Feature::fit(column, &split.train, &data.rules[candidate], &plan.agreement.prepare)
            .map_err(|why| {
                Error::own(format!("{} cannot be crossed: it is {}", quoted(&column.name), why.reason()))
            })?;
        let values = encoding::matrix(std::slice::from_ref(&factor), &[column], &split.train);
        let interaction = Interaction::share(context, &mut product, partner, values.col_as_slice(0))?;
        let partner = context.link.roster().name(partner).into();
        Ok((InteractionTerm { name: name.clone(), partner, factor, weight: 0.0 }, interaction))
    };
    data.factors.iter().filter(|_| plan.purpose == Purpose::Model).map(share).collect()
}

/// Opens the journal. It serves the refits too, which follow from the first fit and from `keep`.
fn open_journal(
    context: &mut Context,
    problem: &mut Problem,
    features: &[Feature],
    DesignMatrix { columns, label_sums, .. }: &DesignMatrix,
    interactions: &[Interaction],
) -> Result<()> {
    let data = problem.data;
    let values = (0..columns.ncols()).map(|column| columns.col_as_slice(column));
    let values = values
        .chain(interactions.iter().map(|interaction| &interaction.values[..]))
        .chain(label_sums.as_deref())
        .map(bytemuck::cast_slice);
    let woe = features.iter().filter(|feature| feature.woe().is_some());
    let keep: Vec<_> = woe.map(|feature| u8::from(data.rules[data.position(&feature.name)].keep)).collect();
    problem.open_journal(
        context,
        FitInputs { features, numbers: values.chain(keep.chunks(1)).collect(), as_in_format_1: &|| true },
    )
}

/// Refuses a feature party's column that spells out the label. The label party tests its own as it reads
/// them.
fn check_copies(
    context: &mut Context,
    data: &TrainingData,
    split: &Split,
    selected: &Selected,
    design: &DesignMatrix,
) -> Result<()> {
    if let Holder::Label(labels) = &split.holder {
        return linear::answer_for_copies(context, &design.widths, labels);
    }
    let names = selected.column_features();
    let mut copies =
        linear::copies_of_label(context, &design.columns)?.into_iter().map(|column| names[column]);
    match copies.find(|name| !data.rules[data.position(name)].keep) {
        Some(name) => Err(read::copy_of_label(name)),
        None => Ok(()),
    }
}

fn warn_of_fit(context: &mut Context, design: &DesignMatrix, fit: &linear::Fit) {
    let roster = context.link.roster();
    for holder in roster.holders().into_iter().filter(|&holder| design.widths.of(holder) == 0) {
        warn_of_no_columns(&mut context.progress, roster.name(holder));
    }
    if fit.converged == Some(false) {
        context.progress.warn("training stopped at `max_passes` before it converged; raise that, or `l2`");
    }
}

fn warn_of_clipping(context: &mut Context, selected: &Selected, split: &Split) {
    for (feature, column) in selected.features.iter().zip(&selected.columns) {
        if feature.clips_extremes(column, &split.train) {
            context.progress.warn(format!(
                "{} has a few values far from all others, which are clipped; if they are codes, \
                 list them under `special`",
                quoted(&feature.name)
            ));
        }
    }
}

fn scorecard(
    context: &mut Context,
    split: &Split,
    plan: &Plan,
    features: &[Feature],
    fit: &linear::Fit,
) -> Scorecard {
    let reversed =
        quoted_list(features.iter().zip(&fit.weights).filter(|pair| *pair.1 < 0.0).map(|pair| &pair.0.name));
    if !reversed.is_empty() && plan.purpose == Purpose::Model {
        let why = if fit.converged == Some(false) { "training was cut short" } else { "it is in `keep`" };
        context.progress.warn(format!(
            "the coefficient of {reversed} has the wrong sign, so riskier bins get more points; \
             it stays because {why}"
        ));
    }
    let (intercept, step) = match split.holder {
        Holder::Label(_) => (Some(fit.intercept), 0.0),
        Holder::Features => (None, plan.sharing.score_step.unwrap_or(scoring::USUAL_STEP)),
    };
    Scorecard::new(&plan.agreement.scorecard, features, &fit.weights, intercept, step)
}
