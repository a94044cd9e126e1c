//! Refusals of a table that can give no model. All that can come before any budget is spent do.
//!
//! ```text
//! features → label   ready   it has a column that can be used on the common rows
//! ```

use super::engineer::Sample;
use super::party::Party;
use super::trial::Material;
use crate::error::{Error, Result, refuse};
use crate::flags;
use crate::job::{Encode, Epsilon, Role};
use crate::link::Message;
use crate::logistic::rarer_rate;
use crate::prepare::Feature;
use crate::privacy::Labels;
use crate::words::{count, grouped, quoted};

const READY: Message<()> = Message::new("ready");

/// Flipped labels are worth `rows·(1 − 2p)²` true ones. With fewer, even their rate is unsure by over 0.11.
const MIN_EFFECTIVE_ROWS: f64 = 20.0;

const NO_SIGNAL: &str = "the rarer class does not show among the flipped labels, so there is nothing to fit; raise `label_epsilon` or add rows";

/// Refuses a table that no partner's could make a model of.
pub(super) fn check_own_rows(party: &Party, material: &Material) -> Result<()> {
    check(party, material, &Vec::from_iter(0..material.input.rows.len()))?;
    let (input, secret) = (&material.input, party.key.secret());
    let is_private = party.job.agreement.privacy.label_epsilon.is_some();
    match input.labels.as_ref().filter(|_| is_private) {
        Some(labels) if !shows_rarer_class(&labels.release(&input.id_list(), &secret)) => {
            refuse!("{NO_SIGNAL}")
        }
        _ => Ok(()),
    }
}

/// The same for the common rows. The label party goes on once every partner has passed.
pub(super) fn check_common_rows(party: &mut Party, material: &Material) -> Result<()> {
    check(party, material, &material.common)?;
    let (roster, link) = (&party.job.roster, &mut party.context.link);
    if link.me() != roster.label_party() {
        return link.send(roster.label_party(), READY, &());
    }
    roster.feature_parties().into_iter().try_for_each(|partner| link.receive(partner, READY))
}

/// Stops every party if the flipped labels of a trial's training rows carry no model.
pub(super) fn check_flipped(party: &mut Party, epsilon: Epsilon, sample: Sample) -> Result<()> {
    check_epsilon(epsilon, sample.rows.len())?;
    match flags::any(&mut party.context.link, sample.labels.is_some_and(|labels| !shows_rarer_class(labels)))?
    {
        true => Err(Error::cannot_fit(NO_SIGNAL)),
        false => Ok(()),
    }
}

/// Whether the rarer class stands two standard errors above the flips. If not, a fit would put its rate at zero.
fn shows_rarer_class(labels: &Labels) -> bool {
    let (flip_rate, rows) = (labels.epsilon().map_or(0.0, Epsilon::flip_rate), labels.len() as f64);
    rarer_rate(labels) - flip_rate >= 2.0 * (flip_rate * (1.0 - flip_rate) / rows).sqrt()
}

/// Whether so many flipped labels can carry a model. It looks at none of them.
fn check_epsilon(epsilon: Epsilon, rows: usize) -> Result<()> {
    let needed = (MIN_EFFECTIVE_ROWS / epsilon.signal().powi(2)).ceil() as usize;
    if rows < needed {
        return Err(Error::cannot_fit(format!(
            "at ε = {}, {:.1}% of labels are flipped, which leaves nothing to learn from {}; it takes at least {}, \
             so raise `label_epsilon` or add rows",
            epsilon.get(),
            100.0 * epsilon.flip_rate(),
            count(rows, "training row"),
            grouped(needed)
        )));
    }
    Ok(())
}

fn check(party: &Party, material: &Material, rows: &[usize]) -> Result<()> {
    let agreement = &party.job.agreement;
    if party.role() == Role::Label {
        let training_rows = material.expected_training_rows(rows, agreement.split.test);
        return agreement
            .privacy
            .label_epsilon
            .map_or(Ok(()), |epsilon| check_epsilon(epsilon, training_rows));
    }
    let mut reasons = Vec::new();
    for (column, hints) in material.candidates.iter().zip(&material.hints) {
        let has_bins =
            || agreement.prepare.encode == Encode::Woe && Feature::presence(column, rows, hints).is_ok();
        match Feature::for_model(column, rows, hints, &agreement.prepare, &agreement.model) {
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
    refuse!(
        "{} has no usable column, so a joint model would gain nothing: {why}",
        material.input.table.file()
    )
}
