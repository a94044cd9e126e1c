//! A node's refusal, as its partner reports it.

use verfed_core::Error;
use verfed_core::format::quoted;

/// Makes the partner's error for a node's refusal.
pub(crate) fn refusal(node: &str, rule: &str, why: &str) -> Error {
    let why: String = why.chars().filter(|sign| !sign.is_control()).take(1000).collect();
    Error::peer(format!("{node} refuses this run by its rule {}: {why}", quoted(rule))).by_rule(rule)
}
