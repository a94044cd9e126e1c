//! The joint model beside the label party's own, on rows that neither was trained on.

use super::party::Party;
use crate::outcome::Comparison;
use crate::report;

/// Records and reports both models' metrics. False if the labels are not of both classes.
pub(super) fn compare(party: &mut Party, joint: &[f64], alone: &[f64], labels: &[bool]) -> bool {
    party.outcome.metrics = Comparison::of(joint, alone, labels);
    let Some(comparison) = party.outcome.metrics else { return false };
    party.sections.extend(report::performance(party.name(), comparison, joint, alone, labels));
    true
}
