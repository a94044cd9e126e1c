//! Fitting a linear model, or one for each class, with its crossed features and its scorecard.

use faer::Mat;
use verfed_core::format::{quoted, quoted_list};
use verfed_core::{Error, Result};
use verfed_data::encoding::{self, Encode, Feature};
use verfed_data::model::{InteractionTerm, Linear, Part};
use verfed_data::response::Family;
use verfed_data::scorecard::Scorecard;
use verfed_data::target::Target;
use verfed_protocols::context::Context;
use verfed_protocols::cross_product::CrossProduct;
use verfed_protocols::interaction::Interaction;
use verfed_protocols::labels::{Holder, Labels};
use verfed_protocols::linear::noisy_sums::{self, Noise};
use verfed_protocols::linear::{self, Settings, Task};
use verfed_protocols::scoring;
use verfed_protocols::units::Units;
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
    (settings, units): (&Settings, Units),
    mut selected: Selected<'a>,
) -> Result<Fit<'a>> {
    let Problem { data, split, plan, .. } = problem;
    let mut design = DesignMatrix::new(context, &selected, split)?;
    let shared = selected
        .analysis
        .as_ref()
        .filter(|_| plan.shares_iv)
        .map_or(&[][..], |analysis| &analysis.statistics);
    if settings.standard_errors {
        linear::check_width_for_standard_errors(design.widths.total())?;
    }
    let pieces = if settings.family == Family::Survival { linear::PIECES } else { 0 };
    let guard = split.fit_guard(plan, units).after_iv(context, shared);
    let guard = guard.check_fit(
        context,
        &design.widths,
        &design.columns,
        plan.agreement.prepare.crosses.len() + pieces,
    )?;
    let holders: Vec<_> = (0..units.models())
        .map(|class| split.labels().map_or(Holder::Features, |labels| Holder::Label(labels.of_model(class))))
        .collect();
    let (mut settings, rows) = (*settings, split.train.len());
    let mut row_norm = None;
    if let Some(budget) = plan.agreement.privacy.gaussian() {
        let norm = *row_norm.insert(noisy_sums::row_norm(design.columns.ncols()));
        let factors = encoding::clip_factors(&selected.features, &selected.columns, &split.train, norm);
        encoding::scale_rows(&mut design.columns, &factors);
        let noise = Noise::new(budget, context.link.roster(), &design.widths, settings.intercept);
        settings.l2.get_or_insert(noise.penalty(rows));
        design.label_sums = Some(noise::label_sums(context, &problem, (budget, noise), &design.columns)?);
    } else if !settings.family.has_numbers() {
        for holder in &holders {
            check_copies(context, data, holder, &selected, &design)?;
        }
    }
    let settings = &settings;
    let (terms, interactions) = share_interactions(context, data, split, plan)?;
    open_journal(context, &mut problem, &selected.features, &design, &interactions)?;

    let product = linear::start(&mut context.link, settings)?;
    let mut fitter = Fitter { settings, units, split, plan, interactions, guard, product };
    let (is_scorecard, mut fits, mut covariances) =
        (plan.agreement.prepare.encode == Encode::Woe, Vec::new(), Vec::new());
    for holder in holders.iter().map(Holder::as_ref) {
        let mut fit = fitter.fit(context, &design, &selected, holder)?;
        // The signs of a fit that was cut short mean little.
        while is_scorecard
            && plan.purpose == Purpose::Model
            && fit.converged != Some(false)
            && selected.drop_wrong_signs(context, &fit.weights, plan)?
        {
            design = DesignMatrix::new(context, &selected, split)?;
            fit = fitter.fit(context, &design, &selected, holder)?;
        }
        fits.push(fit);
    }
    let converged = fits.iter().map(|fit| fit.converged).min().flatten();
    for (fit, holder) in
        fits.iter().zip(&holders).filter(|_| settings.standard_errors && converged == Some(true))
    {
        covariances.push(fitter.with_task(&design, &selected, |product, task| {
            linear::covariance(context, product, task, holder.as_ref(), fit)
        })?);
    }
    fitter.product.finish(&mut context.link)?;

    warn_of_fit(context, &design, converged, settings);
    let loss: Vec<_> = fits.iter().flat_map(|fit| &fit.losses).copied().collect();
    let model = |fit: linear::Fit| Linear {
        scorecard: is_scorecard.then(|| scorecard(context, split, plan, &selected.features, &fit)),
        crosses: terms
            .iter()
            .zip(fit.interaction_weights)
            .map(|(term, weight)| InteractionTerm { weight, ..term.clone() })
            .collect(),
        intercept: fit.intercept,
        weights: fit.weights,
        row_norm,
        ..Linear::default()
    };
    let mut models: Vec<_> = fits.into_iter().map(model).collect();
    warn_of_clipping(context, &selected, split);
    let parts = || {
        models
            .iter()
            .flat_map(|model| model.parts(&selected.features, &selected.columns, &split.train))
            .collect()
    };
    let score_step = scoring::agree_on_step(&mut context.link, parts)?;
    for model in &mut models {
        model.score_step = score_step;
    }
    let training = Training {
        kind: plan.agreement.model.kind(),
        passes: loss.len(),
        converged,
        loss,
        validation_loss: Vec::new(),
    };
    let l2 = settings.l2.unwrap_or(linear::default_penalty(rows, plan.objective(), units));
    Ok(Fit { selected, part: Part::of_linear(models), training, l2, covariances, tree_statistics: None })
}

/// Fits a linear model on the label party's features alone.
pub(super) fn alone(
    agreement: &Agreement,
    settings: &Settings,
    (features, inputs): (&[Feature], &[Candidate]),
    rows: &[usize],
    target: &Target,
) -> Result<Part> {
    let columns: Vec<_> = inputs.iter().map(|input| input.column).collect();
    let matrix = encoding::matrix(features, &columns, rows);
    let model = |target: &Target| {
        let linear::Fit { intercept, weights, .. } = linear::fit_alone(settings, &matrix, target)?;
        let scorecard = (agreement.prepare.encode == Encode::Woe)
            .then(|| Scorecard::new(&agreement.scorecard, features, &weights, Some(intercept), 0.0));
        Ok(Linear { intercept, weights, scorecard, ..Linear::default() })
    };
    match target.class_names().len() {
        0 => model(target).map(Part::Linear),
        classes => (0..classes)
            .map(|class| model(&target.one_vs_rest(class)))
            .collect::<Result<_>>()
            .map(Part::OneVsRest),
    }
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
    units: Units,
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
        holder: Holder<&Labels>,
    ) -> Result<linear::Fit> {
        self.with_task(design, selected, |product, task| {
            if task.settings.l2 == Some(0.0) {
                let known = selected.correlations.as_ref().zip(selected.analysis.as_ref());
                let correlations =
                    known.map(|(correlations, analysis)| correlations.of_kept(&analysis.statistics));
                linear::check_collinearity(&mut context.link, task, correlations)?;
            }
            linear::fit(context, product, task, holder)
        })
    }

    fn with_task<T>(
        &mut self,
        design: &DesignMatrix,
        selected: &Selected,
        work: impl FnOnce(&mut CrossProduct, Task) -> T,
    ) -> T {
        let task = Task {
            settings: self.settings,
            objective: self.plan.objective(),
            units: self.units,
            widths: &design.widths,
            columns: &design.columns,
            names: &selected.column_features(),
            interactions: &self.interactions,
            label_sums: design.label_sums.as_deref(),
            secret: &self.split.secret,
            before_pass: &|progress, rows| self.guard.check(progress, rows),
        };
        work(&mut self.product, task)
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
    holder: &Holder<Labels>,
    selected: &Selected,
    design: &DesignMatrix,
) -> Result<()> {
    if let Holder::Label(labels) = holder {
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

fn warn_of_fit(context: &mut Context, design: &DesignMatrix, converged: Option<bool>, settings: &Settings) {
    let roster = context.link.roster();
    for holder in roster.holders().into_iter().filter(|&holder| design.widths.of(holder) == 0) {
        warn_of_no_columns(&mut context.progress, roster.name(holder));
    }
    if converged == Some(false) {
        let lack = if settings.standard_errors { ", so there are no standard errors" } else { "" };
        context
            .progress
            .warn(format!("training stopped at `max_passes` before it converged{lack}; raise that, or `l2`"));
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
