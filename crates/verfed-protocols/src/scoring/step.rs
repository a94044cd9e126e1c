//! The step to which a feature party rounds its parts of scores, unless it sets one.
//!
//! ```text
//! features ⇄ label   score step    with several feature parties: each one's exponent, and then the largest
//! features ⇄ label   part spread   likewise: the spread of each one's parts, and then the largest of
//!                                  the others'
//! ```
//!
//! They share one step, since a sum of multiples of different steps could be taken apart.

use std::collections::HashSet;

use verfed_core::Result;
use verfed_net::{Link, Message};

const SCORE_STEP: Message<i8> = Message::new("score step");
const PART_SPREAD: Message<Option<i8>> = Message::new("part spread");

const EXPONENTS: [i8; 2] = [-40, -6];
/// About how many steps lie between the median part and a typical one.
const STEPS: f64 = 16.0;
const MIN_DISTINCT_PARTS: usize = 16;

/// Agrees on the default step, from each feature party's parts of its training rows. The label party only
/// relays, and gets `None`.
pub fn agree(link: &mut Link, parts: impl FnOnce() -> Vec<f64>) -> Result<Option<f64>> {
    let (label, partners) = (link.roster().label_party(), link.roster().feature_parties());
    if link.me() == label {
        if partners.len() > 1 {
            let exponents: Vec<_> =
                partners.iter().map(|&partner| link.receive(partner, SCORE_STEP)).collect::<Result<_>>()?;
            link.broadcast(SCORE_STEP, &exponents.into_iter().fold(EXPONENTS[0], i8::max))?;
        }
        return Ok(None);
    }
    let mut exponent = exponent(parts());
    if partners.len() > 1 {
        link.send(label, SCORE_STEP, &exponent)?;
        exponent = link.receive(label, SCORE_STEP)?.clamp(exponent, EXPONENTS[1]);
    }
    Ok(Some(2f64.powi(exponent.into())))
}

/// Finds the largest spread of the other feature parties' parts, which hide this one's in their sum. The
/// label party only relays.
///
/// Rounded parts with few distinct values hide nothing, since such a sum can be taken apart.
pub fn others_spread(link: &mut Link, rounded_parts: &[f64]) -> Result<f64> {
    let (label, partners) = (link.roster().label_party(), link.roster().feature_parties());
    if partners.len() == 1 {
        return Ok(0.0);
    }
    if link.me() == label {
        let all: Vec<_> =
            partners.iter().map(|&partner| link.receive(partner, PART_SPREAD)).collect::<Result<_>>()?;
        for &partner in &partners {
            let others = partners.iter().zip(&all).filter(|other| *other.0 != partner);
            link.send(partner, PART_SPREAD, &others.filter_map(|other| *other.1).max())?;
        }
        return Ok(0.0);
    }
    let distinct = rounded_parts.iter().map(|part| part.to_bits()).collect::<HashSet<_>>().len();
    let own = spread(rounded_parts.into()).filter(|_| distinct >= MIN_DISTINCT_PARTS);
    link.send(label, PART_SPREAD, &own.map(|spread| spread.log2().floor() as i8))?;
    Ok(link.receive(label, PART_SPREAD)?.map_or(0.0, |exponent| 2f64.powi(exponent.into())))
}

fn exponent(parts: Vec<f64>) -> i8 {
    let exponent = spread(parts).map_or(EXPONENTS[1], |spread| (spread / STEPS).log2().round() as i8);
    exponent.clamp(EXPONENTS[0], EXPONENTS[1])
}

/// Returns the median distance from the median. Unlike a deviation, a long tail cannot make it so large that
/// the other rows round to one value.
fn spread(mut parts: Vec<f64>) -> Option<f64> {
    let median = |values: &mut [f64]| {
        (!values.is_empty()).then(|| *values.select_nth_unstable_by(values.len() / 2, f64::total_cmp).1)
    };
    let middle = median(&mut parts).unwrap_or(0.0);
    let mut distances: Vec<_> =
        parts.iter().map(|part| (part - middle).abs()).filter(|&distance| distance > 0.0).collect();
    median(&mut distances)
}
