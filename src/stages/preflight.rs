//! Refusals of a table that can give no model. Wherever possible, they come before any budget is spent.
//!
//! ```text
//! features → label   ready   it has a column that can be used on the common rows
//! ```

use verfed_core::format::{count, grouped, quoted};
use verfed_core::{Epsilon, Error, Result, Role, refuse};
use verfed_data::encoding::{Encode, Feature};
use verfed_net::{Link, Message};
use verfed_protocols::context::Context;
use verfed_protocols::flags;
use verfed_protocols::labels::Labels;
use verfed_protocols::linear::rarer_rate;

use super::encode;
use super::plan::Plan;
use super::read::TrainingData;
use super::split::Split;
use crate::job::{Agreement, ModelSettings};

const READY: Message<()> = Message::new("ready");

/// The fewest true labels that the flipped ones must be worth, at `(1 − 2p)²` each. With fewer, even their
/// rate is unsure by over 0.11.
const MIN_EFFECTIVE_ROWS: f64 = 20.0;

const NO_SIGNAL: &str = "the rarer class does not show among the flipped labels, so there is nothing to fit; \
                         raise `label_epsilon` or add rows";

/// Refuses a sole partner's single column, which every score would spell out, and too few sealed trees.
pub fn check_scores(context: &mut Context, data: &TrainingData, plan: &Plan) -> Result<()> {
    match plan.agreement.model {
        ModelSettings::Boost(_) if !plan.agreement.model.is_sealed() => return Ok(()),
        ModelSettings::Boost(settings) => {
            plan.score_guard().check_trees(context, settings.trees - settings.local_trees)?
        }
        ModelSettings::Linear(_) => {}
    }
    let rows = Vec::from_iter(0..data.input.rows.len());
    let usable = data
        .with_rules()
        .filter_map(|(column, rules)| encode::standard(column, rules, &rows, &plan.agreement).ok());
    plan.score_guard().check_single_column(context, usable.map(|feature| feature.name))
}

/// Refuses a table that no partner's could make a model of.
pub fn check_own_rows(role: Role, data: &TrainingData, plan: &Plan) -> Result<()> {
    check_rows(role, data, &Vec::from_iter(0..data.input.rows.len()), &plan.agreement)?;
    match data.input.labels.as_ref().filter(|_| plan.agreement.privacy.flip_epsilon().is_some()) {
        Some(labels) if !shows_rarer_class(&labels.release(&data.input.id_list(), &plan.secret)) => {
            refuse!("{NO_SIGNAL}")
        }
        _ => Ok(()),
    }
}

/// Refuses common rows that can give no model. The label party goes on once every partner has passed.
pub fn check_common_rows(
    context: &mut Context,
    data: &TrainingData,
    common: &[usize],
    agreement: &Agreement,
) -> Result<()> {
    check_rows(context.role(), data, common, agreement)?;
    let (label, link) = (context.link.roster().label_party(), &mut context.link);
    if link.me() != label {
        return link.send(label, READY, &());
    }
    for partner in link.roster().feature_parties() {
        link.receive(partner, READY)?;
    }
    Ok(())
}

/// Stops every party if the flipped labels of the training rows carry no model.
pub(super) fn check_flipped_labels(link: &mut Link, split: &Split, plan: &Plan) -> Result<()> {
    let Some(epsilon) = plan.agreement.privacy.flip_epsilon().filter(|_| !plan.guard.is_muted()) else {
        return Ok(());
    };
    check_epsilon(epsilon, split.train.len())?;
    if flags::any(link, split.labels().is_some_and(|labels| !shows_rarer_class(labels)))? {
        return Err(Error::cannot_fit(NO_SIGNAL));
    }
    Ok(())
}

/// Returns whether the rarer class stands two standard errors above the flips. If not, a fit would put its
/// rate at zero.
fn shows_rarer_class(labels: &Labels) -> bool {
    let (flip_rate, rows) = (labels.epsilon().map_or(0.0, Epsilon::flip_rate), labels.classes().len() as f64);
    rarer_rate(labels.classes()) - flip_rate >= 2.0 * (flip_rate * (1.0 - flip_rate) / rows).sqrt()
}

/// Refuses an ε at which so many flipped labels cannot carry a model. It looks at none of them.
fn check_epsilon(epsilon: Epsilon, rows: usize) -> Result<()> {
    let needed = (MIN_EFFECTIVE_ROWS / epsilon.signal().powi(2)).ceil() as usize;
    if rows < needed {
        return Err(Error::cannot_fit(format!(
            "at ε = {}, {:.1}% of labels are flipped, which leaves nothing to learn from {}; \
             it takes at least {}, so raise `label_epsilon` or add rows",
            epsilon.get(),
            100.0 * epsilon.flip_rate(),
            count(rows, "training row"),
            grouped(needed)
        )));
    }
    Ok(())
}

fn check_rows(role: Role, data: &TrainingData, rows: &[usize], agreement: &Agreement) -> Result<()> {
    if role == Role::Label {
        let training_rows = data.expected_training_rows(rows, agreement.split.test);
        return agreement
            .privacy
            .flip_epsilon()
            .map_or(Ok(()), |epsilon| check_epsilon(epsilon, training_rows));
    }
    let mut reasons = Vec::new();
    for (column, rules) in data.with_rules() {
        let has_bins =
            || agreement.prepare.encode == Encode::Woe && Feature::presence(column, rows, rules).is_ok();
        match encode::standard(column, rules, rows, agreement) {
            Err(why) if !(why.may_have_bins() && has_bins()) => {
                reasons.push(format!("{} is {}", quoted(&column.name), why.reason()));
            }
            _ => return Ok(()),
        }
    }
    reasons.truncate(3);
    let why = if reasons.is_empty() {
        "it has none besides those in `id` and `drop`".into()
    } else {
        reasons.join("; ")
    };
    refuse!("{} has no usable column, so a joint model would gain nothing: {why}", data.input.table.file())
}
