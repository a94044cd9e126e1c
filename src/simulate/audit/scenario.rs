//! The protocols that an audit trains under.

use verfed_core::{Epsilon, PrivacySettings};
use verfed_data::model::ModelKind;
use verfed_data::response::Family;

use crate::job::{Agreement, CipherName, ModelTable, OptimizerName, ProtocolName};
use crate::outcome::Scenario;

/// The protocols that an audit covers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    Job,
    AllProtocols,
}

/// Lists the job's own settings, also at `epsilons`; both protocols of trees, if it has trees; the logistic
/// protocols; and, if the job has no ε, the worst of each kind with one.
pub(super) fn scenarios(
    agreement: &Agreement,
    scope: Scope,
    epsilons: &[Epsilon],
) -> Vec<(Scenario, ModelTable, PrivacySettings)> {
    let (own, epsilon) = (agreement.model_table(), agreement.privacy.label_epsilon);
    let mut choices = vec![(own.kind, own.protocol, own.optimizer, epsilon)];
    for &other in epsilons {
        let choice = (own.kind, own.protocol, own.optimizer, Some(other));
        choices.extend((!choices.contains(&choice)).then_some(choice));
    }
    let of_job = choices.len();
    if own.kind == ModelKind::Boost {
        let open = ProtocolName::Secureboost;
        choices.push((
            own.kind,
            if own.protocol == open { ProtocolName::Sealed } else { open },
            own.optimizer,
            epsilon,
        ));
        choices.extend(
            Some((own.kind, open, own.optimizer, epsilon.or(Some(Epsilon::ONE))))
                .filter(|choice| !choices.contains(choice)),
        );
    }
    for (protocol, optimizer, epsilon) in [
        (ProtocolName::Sealed, OptimizerName::Lbfgs, epsilon),
        (ProtocolName::EncryptedResiduals, OptimizerName::Lbfgs, epsilon),
        (ProtocolName::EncryptedResiduals, OptimizerName::Sgd, epsilon),
        (ProtocolName::NoisyResiduals, OptimizerName::Sgd, epsilon),
        (ProtocolName::Open, OptimizerName::Lbfgs, epsilon),
        (ProtocolName::Open, OptimizerName::Lbfgs, epsilon.or(Some(Epsilon::ONE))),
    ] {
        if !choices.contains(&(ModelKind::Logistic, protocol, optimizer, epsilon)) {
            choices.push((ModelKind::Logistic, protocol, optimizer, epsilon));
        }
    }
    // The other protocols fit only labels of two classes.
    if scope == Scope::Job || agreement.model.family() != Family::Logistic {
        choices.truncate(of_job);
    }
    let scenario = |(index, (kind, protocol, optimizer, epsilon))| {
        let this_job = index == 0;
        let base = if index < of_job || kind == ModelKind::Boost {
            own.clone()
        } else {
            ModelTable { intercept: own.intercept, ..Default::default() }
        };
        let model = ModelTable { cipher: CipherName::Plain, protocol, optimizer, ..base };
        (
            Scenario { kind, protocol, optimizer, epsilon, this_job },
            model,
            PrivacySettings { label_epsilon: epsilon, ..agreement.privacy },
        )
    };
    choices.into_iter().enumerate().map(scenario).collect()
}
