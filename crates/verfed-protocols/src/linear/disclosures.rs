//! What fitting a linear model discloses.

use verfed_core::{PrivacySettings, Roster};
use verfed_data::encoding::{Encode, PrepareSettings};
use verfed_data::response::Family;

use super::hazard::PIECES;
use super::settings::{Optimizer, Protocol, Settings};
use crate::disclosure::Learner::{Arbiter, FeatureParties, Holders, LabelParty};
use crate::disclosure::Subject::{Columns, Totals};
use crate::disclosure::{Disclosure, Subject, Sums, summed_partners};
use crate::units;

/// Lists what a fit under these settings discloses.
pub fn disclosures(
    roster: &Roster,
    model: &Settings,

    prepare: &PrepareSettings,
    privacy: &PrivacySettings,
) -> Vec<Disclosure> {
    let ((subject, labels), family) = (Subject::labels(privacy), model.family);
    let (sealed, sgd) = (model.protocol == Protocol::Sealed, matches!(model.optimizer, Optimizer::Sgd(_)));
    let gradients = match (sealed, sgd) {
        (_, true) => "learns its own gradients, the loss, and the others' column counts",
        (true, _) => {
            "learns the others' column counts and, in each pass, its own gradient, a rough bound on their \
             parts of the scores, and the totals that steer the fit, such as the loss"
        }
        _ => {
            "learns the others' column counts and, in each pass, its own gradient and the totals that steer \
             the fit, such as the loss"
        }
    };
    // Under WOE the labels' part of a gradient follows from the WOE values, whose sums have been counted.
    let label_sums = (prepare.encode != Encode::Woe).then_some(Sums::Columns);
    let mut all = vec![
        Disclosure::new(Holders, Columns, gradients).with_sums(Some(Sums::ColumnsEachPass)),
        Disclosure::new(
            FeatureParties,
            subject,
            format!("learns a sum over {labels} for each of its columns"),
        )
        .with_sums(label_sums),
    ];
    let textbook = match model.protocol {
        Protocol::Sealed => None,
        Protocol::EncryptedResiduals => Some("encrypted-residuals"),
        Protocol::NoisyResiduals { .. } => Some("noisy-residuals"),
        Protocol::Open => Some("open"),
    };
    let mut add = |applies: bool, name, learner, subject, predicate: &str| {
        if applies {
            all.push(Disclosure::new(learner, subject, predicate).named(name));
        }
    };
    add(
        privacy.gaussian().is_none() && !family.has_numbers(),
        None,
        FeatureParties,
        Totals,
        "learns whether one of its columns equals the label, and roughly how rare a rare class is",
    );
    add(
        family == Family::Survival,
        None,
        LabelParty,
        Totals,
        &format!("learns {PIECES} more sums in each pass, for its baseline hazard"),
    );
    add(
        !prepare.crosses.is_empty(),
        Some("crosses"),
        Holders,
        Totals,
        "learns the weight of a crossed feature that it has a factor of, and neither the other factor nor \
         the product",
    );
    add(
        !sealed,
        textbook,
        LabelParty,
        Columns,
        &format!(
            "sees the part that {} adds to every training row's score in every pass, which discloses those \
             features",
            summed_partners(roster)
        ),
    );
    add(
        model.protocol == Protocol::Open,
        textbook,
        FeatureParties,
        subject,
        &format!("sees every residual, whose signs disclose {labels}"),
    );
    add(
        matches!(model.protocol, Protocol::NoisyResiduals { .. }),
        textbook,
        FeatureParties,
        subject,
        &format!("sees every residual plus Laplace noise, which averages out and discloses {labels}"),
    );
    add(
        sgd,
        Some("sgd"),
        FeatureParties,
        subject,
        &format!("can solve its mini-batch gradients for the residuals, so SGD discloses {labels}"),
    );
    add(
        sgd || model.protocol == Protocol::Open,
        None,
        FeatureParties,
        Columns,
        "learns the others' parts of the scores, and so their features, as far as it learns residuals",
    );
    add(
        roster.arbiter().is_some(),
        None,
        Arbiter,
        Totals,
        "decrypts masked sums only, and must collude with no one",
    );
    add(
        roster.feature_parties().len() > 1,
        None,
        LabelParty,
        Columns,
        "must not collude with feature parties: together they learn the others' parts",
    );
    all.push(units::disclosure(family));
    if model.standard_errors {
        let predicate =
            "learns the weighted correlations of all parties' encoded columns (`standard_errors`)";
        all.push(
            Disclosure::new(LabelParty, Columns, predicate)
                .with_sums(Some(Sums::AllPairs))
                .named(Some("standard-errors")),
        );
        all.push(
            Disclosure::new(FeatureParties, Columns, "learns the covariance of its own coefficients")
                .with_sums(Some(Sums::OwnPairs)),
        );
    }
    if matches!(model.protocol, Protocol::Sealed | Protocol::EncryptedResiduals) {
        all.extend(model.cipher.disclosure(privacy));
    }
    all
}
