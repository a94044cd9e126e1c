//! A linear model's table of coefficients, as far as a party knows it.

use verfed_core::format::printable;
use verfed_core::{Result, Role};
use verfed_data::effects::{Covariance, Term, Uncertainty};
use verfed_data::model::Predictor;
use verfed_data::response::Family;
use verfed_net::Message;
use verfed_protocols::context::Context;
use verfed_protocols::features::alias;

use crate::job::{Agreement, ModelSettings};
use crate::output::{Folder, number};
use crate::report::CoefficientRow;
use crate::stages::fitted_model::FittedModel;
use crate::stages::plan::Plan;
use crate::stages::read::TrainingData;

/// A feature party's terms in one model, if it sets `share_coefficients`: each one's column, level,
/// coefficient and effect, and the effect's standard error, p-value and interval.
const COEFFICIENTS: Message<Vec<SharedTerm>> = Message::large("coefficients");

type SharedTerm = (String, String, f64, f64, Option<(f64, f64, [f64; 2])>);

/// One party's linear models.
#[derive(Clone, Copy)]
pub(super) struct Coefficients<'a> {
    pub party: &'a str,
    pub predictor: &'a Predictor,
    /// The covariance of each model's weights, if there are standard errors.
    pub covariances: &'a [Covariance],
    pub data: &'a TrainingData,
    pub agreement: &'a Agreement,
}

/// Stages `coefficients.csv`, and returns its rows. The label party's has those of each partner that shares
/// them.
pub(super) fn save(
    context: &mut Context,
    folder: &mut Folder,
    FittedModel { data, predictor, plan, covariances, .. }: &FittedModel,
) -> Result<Vec<CoefficientRow>> {
    let (party, roster, mut rows) = (&context.name(), context.link.roster().clone(), Vec::new());
    let own = Coefficients { party, predictor, covariances, data, agreement: &plan.agreement };
    for model in 0..predictor.part.linear_models().len() {
        rows.extend(own.rows(model, context.role()));
        if context.role() != Role::Label {
            context.link.send(roster.label_party(), COEFFICIENTS, &shared(&own.terms(model), plan))?;
            continue;
        }
        for partner in roster.feature_parties() {
            let party = roster.name(partner);
            let row = |(feature, level, coefficient, effect, uncertainty): SharedTerm| CoefficientRow {
                party: party.into(),
                feature: format!("{party}.{}", printable(&feature)),
                level: printable(&level),
                coefficient,
                scaling: None,
                effect: Some(effect),
                class: own.class(model),
                uncertainty: uncertainty.map(|(std_error, p_value, interval)| Uncertainty {
                    std_error,
                    p_value,
                    interval,
                }),
            };
            rows.extend(context.link.receive(partner, COEFFICIENTS)?.into_iter().map(row));
        }
    }
    own.stage(folder, "coefficients.csv", &rows).map(|()| rows)
}

impl<'a> Coefficients<'a> {
    /// Lists the party's own terms and crosses in one model, and at the label party the intercept if there is
    /// one.
    pub fn rows(self, model: usize, role: Role) -> Vec<CoefficientRow> {
        let (party, linear, unit) =
            (self.party, &self.predictor.part.linear_models()[model], self.predictor.response.unit);
        let row = |Term { feature, level, weight, scaling, effect, uncertainty }| CoefficientRow {
            party: party.into(),
            feature: format!("{party}.{feature}"),
            level: level.unwrap_or_default(),
            coefficient: weight,
            scaling: Some([scaling.centre, scaling.scale]),
            effect: Some(effect),
            class: self.class(model),
            uncertainty,
        };
        let has_intercept = role == Role::Label
            && matches!(self.agreement.model, ModelSettings::Linear(settings) if settings.intercept);
        let others = linear
            .crosses
            .iter()
            .map(|term| (&*term.name, term.weight))
            .chain(has_intercept.then_some((CoefficientRow::INTERCEPT, linear.intercept)));
        let others = others.map(|(name, weight)| CoefficientRow {
            class: self.class(model),
            ..CoefficientRow::unscaled(party, name, unit * weight)
        });
        self.terms(model).into_iter().map(row).chain(others).collect()
    }

    pub fn stage(self, folder: &mut Folder, file: &str, rows: &[CoefficientRow]) -> Result<()> {
        type Cell = fn(&CoefficientRow) -> String;
        let (family, has_errors) = (self.predictor.response.family, !self.covariances.is_empty());
        let has_ratios = family != Family::Linear;
        let columns: [(&str, bool, Cell); 15] = [
            ("party", true, |row| row.party.clone()),
            ("feature", true, |row| row.feature.clone()),
            ("level", true, |row| row.level.clone()),
            ("class", family == Family::OneVsRest, |row| row.class.clone().unwrap_or_default()),
            ("coefficient", true, |row| row.coefficient.to_string()),
            ("centre", true, |row| number(row.scaling.map(|scaling| scaling[0]))),
            ("scale", true, |row| number(row.scaling.map(|scaling| scaling[1]))),
            ("effect", true, |row| number(row.effect)),
            ("std_error", has_errors, |row| number(row.uncertainty.map(|known| known.std_error))),
            ("p_value", has_errors, |row| {
                row.uncertainty.map(|known| format!("{:?}", known.p_value)).unwrap_or_default()
            }),
            ("ci_low", has_errors, |row| number(row.uncertainty.map(|known| known.interval[0]))),
            ("ci_high", has_errors, |row| number(row.uncertainty.map(|known| known.interval[1]))),
            ("ratio", has_ratios, |row| number(row.effect.map(f64::exp))),
            ("ratio_low", has_ratios && has_errors, |row| {
                number(row.uncertainty.map(|known| known.interval[0].exp()))
            }),
            ("ratio_high", has_ratios && has_errors, |row| {
                number(row.uncertainty.map(|known| known.interval[1].exp()))
            }),
        ];
        let columns = || columns.iter().filter(|column| column.1);
        folder.stage_csv(file, |out| {
            out.write_record(columns().map(|column| column.0))?;
            rows.iter().try_for_each(|row| out.write_record(columns().map(|column| column.2(row))))
        })
    }

    /// Names a model's class under one-vs-rest. A feature party knows only its number.
    fn class(self, model: usize) -> Option<String> {
        let response = &self.predictor.response;
        (response.family == Family::OneVsRest)
            .then(|| response.classes.get(model).cloned().unwrap_or_else(|| format!("class {}", model + 1)))
    }

    fn terms(self, model: usize) -> Vec<Term<'a>> {
        let Predictor { features, response, part, .. } = self.predictor;
        let reference = |name: &str| {
            self.data.with_rules().find(|(column, _)| column.name == name)?.1.reference.as_deref()
        };
        part.linear_models()[model].terms(features, reference, response.unit, self.covariances.get(model))
    }
}

/// Returns what a feature party tells of its terms. A name needs `share_names`, and a level `share_bins`.
fn shared(terms: &[Term], Plan { sharing, secret, .. }: &Plan) -> Vec<SharedTerm> {
    let by_feature = terms.chunk_by(|a, b| a.feature == b.feature).filter(|_| sharing.coefficients);
    let term = |(term, place): (&Term, usize)| {
        let name = if sharing.names { term.feature.into() } else { alias(term.feature, 8, secret) };
        let level =
            term.level.clone().map(|level| if sharing.bins { level } else { format!("level {place}") });
        let uncertainty = term.uncertainty.map(|known| (known.std_error, known.p_value, known.interval));
        (name, level.unwrap_or_default(), term.weight, term.effect, uncertainty)
    };
    by_feature.flat_map(|terms| terms.iter().zip(1..)).map(term).collect()
}
