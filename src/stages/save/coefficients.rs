//! A linear model's table of coefficients, as far as a party knows it.

use verfed_core::format::printable;
use verfed_core::{Result, Role};
use verfed_data::effects::Term;
use verfed_data::encoding::Feature;
use verfed_data::model::Linear;
use verfed_net::Message;
use verfed_protocols::context::Context;
use verfed_protocols::features::alias;

use crate::job::{Agreement, ModelSettings};
use crate::output::{Folder, number};
use crate::report::CoefficientRow;
use crate::stages::fitted_model::FittedModel;
use crate::stages::plan::Plan;
use crate::stages::read::TrainingData;

/// A feature party's terms, if it sets `share_coefficients`: each one's column, level, coefficient and effect.
const COEFFICIENTS: Message<Vec<SharedTerm>> = Message::large("coefficients");

type SharedTerm = (String, String, f64, f64);

/// Stages `coefficients.csv`, and returns its rows. The label party's has those of each partner that shares them.
pub(super) fn save(
    context: &mut Context,
    folder: &mut Folder,
    FittedModel { data, predictor, plan, .. }: &FittedModel,
    linear: &Linear,
) -> Result<Vec<CoefficientRow>> {
    let (name, roster) = (context.name(), context.link.roster().clone());
    let mut rows = own_rows(&name, &predictor.features, linear, data);
    if context.role() == Role::Label {
        rows.extend(intercept(&name, linear, &plan.agreement));
        for partner in roster.feature_parties() {
            let party = roster.name(partner);
            let row = |(feature, level, coefficient, effect): SharedTerm| CoefficientRow {
                party: party.into(),
                feature: format!("{party}.{}", printable(&feature)),
                level: printable(&level),
                coefficient,
                scaling: None,
                effect: Some(effect),
            };
            rows.extend(context.link.receive(partner, COEFFICIENTS)?.into_iter().map(row));
        }
    } else {
        context.link.send(
            roster.label_party(),
            COEFFICIENTS,
            &shared(&terms(&predictor.features, linear, data), plan),
        )?;
    }
    stage(folder, "coefficients.csv", &rows).map(|()| rows)
}

/// Lists a party's own terms and crosses.
pub(super) fn own_rows(
    party: &str,
    features: &[Feature],
    linear: &Linear,
    data: &TrainingData,
) -> Vec<CoefficientRow> {
    let row = |Term { feature, level, weight, scaling, effect }| CoefficientRow {
        party: party.into(),
        feature: format!("{party}.{feature}"),
        level: level.unwrap_or_default(),
        coefficient: weight,
        scaling: Some([scaling.centre, scaling.scale]),
        effect: Some(effect),
    };
    let crosses = linear.crosses.iter().map(|term| CoefficientRow::unscaled(party, &term.name, term.weight));
    terms(features, linear, data).into_iter().map(row).chain(crosses).collect()
}

/// Returns the label party's row for the intercept, if the model has one.
pub(super) fn intercept(party: &str, linear: &Linear, agreement: &Agreement) -> Option<CoefficientRow> {
    matches!(agreement.model, ModelSettings::Logistic(settings) if settings.intercept)
        .then(|| CoefficientRow::unscaled(party, CoefficientRow::INTERCEPT, linear.intercept))
}

pub(super) fn stage(folder: &mut Folder, file: &str, rows: &[CoefficientRow]) -> Result<()> {
    let line = |CoefficientRow { party, feature, level, coefficient, scaling, effect }: &CoefficientRow| {
        let [centre, scale] = [0, 1].map(|place| number(scaling.map(|scaling| scaling[place])));
        let [party, feature, level] = [party, feature, level].map(String::clone);
        [
            party,
            feature,
            level,
            coefficient.to_string(),
            centre,
            scale,
            number(*effect),
            number(effect.map(f64::exp)),
        ]
    };
    let header = ["party", "feature", "level", "coefficient", "centre", "scale", "effect", "ratio"];
    folder.stage_sheet(file, header, rows.iter().map(line))
}

fn terms<'a>(features: &'a [Feature], linear: &Linear, data: &TrainingData) -> Vec<Term<'a>> {
    linear.terms(features, |name| {
        data.with_rules().find(|(column, _)| column.name == name)?.1.reference.as_deref()
    })
}

/// Returns what a feature party tells of its terms. A name needs `share_names`, and a level `share_bins`.
fn shared(terms: &[Term], Plan { sharing, secret, .. }: &Plan) -> Vec<SharedTerm> {
    let by_feature = terms.chunk_by(|a, b| a.feature == b.feature).filter(|_| sharing.coefficients);
    let term = |(term, place): (&Term, usize)| {
        let name = if sharing.names { term.feature.into() } else { alias(term.feature, 8, secret) };
        let level =
            term.level.clone().map(|level| if sharing.bins { level } else { format!("level {place}") });
        (name, level.unwrap_or_default(), term.weight, term.effect)
    };
    by_feature.flat_map(|terms| terms.iter().zip(1..)).map(term).collect()
}
