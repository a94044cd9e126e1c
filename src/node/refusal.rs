//! The errors by which a node refuses a run. Each names its rule, and the partner is told its text.

use verfed_core::Error;

/// Makes the error by which the node refuses a run under the rule of this name.
pub fn refusal(rule: &str, why: impl Into<String>) -> Error {
    Error::own(why).by_rule(rule)
}

/// Returns the refusal of a model that the operator has revoked.
pub fn revoked(model: &str) -> Error {
    refusal("revoke", format!("the node's operator has revoked the model {model}"))
}

/// Returns the refusal of an agreement that the operator has denied.
pub fn denied() -> Error {
    refusal("approve", "the node's operator has denied this agreement")
}
