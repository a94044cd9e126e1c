//! How rare the rarer class is, which sets how exact a fit must be.
//!
//! ```text
//! label → features   rarity   the order of magnitude of that class's rate among the released labels
//! ```

use verfed_core::Result;
use verfed_data::target::Target;
use verfed_net::{Link, Message};

use crate::labels::Labels;

const RARITY: Message<u8> = Message::new("rarity");

/// The lowest rate that the usual tolerances are fine enough for.
const ORDINARY_RATE: f64 = 0.03;
const MAX_ORDERS: u8 = 5;

/// The number of powers of ten by which the rarer class's rate is below 3%, rounded up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rarity(u8);

impl Rarity {
    /// The rarity of a rate of 3% or more.
    pub const ORDINARY: Self = Self(0);

    /// Finds the rarity of these labels. For flipped ones it uses an estimate of the true rate, which is
    /// taken to be at least its own standard error.
    pub fn of(labels: &Labels) -> Self {
        let Some(epsilon) = labels.epsilon() else { return Self::of_plain(labels.target()) };
        let labels = labels.classes();
        let (flip, seen) = (epsilon.flip_rate(), rarer_rate(labels));
        let error = (seen * (1.0 - seen) / labels.len() as f64).sqrt();
        Self::of_rate((seen - flip).max(error) / epsilon.signal())
    }

    pub(super) fn of_plain(labels: &Target) -> Self {
        let rate = labels.mean(|row| labels.value(row));
        Self::of_rate(rate.min(1.0 - rate))
    }

    /// Tells the feature parties the rarity of these labels.
    pub(super) fn announce(link: &mut Link, labels: &Labels) -> Result<Self> {
        let rarity = Self::of(labels);
        link.broadcast(RARITY, &rarity.0).map(|()| rarity)
    }

    pub(super) fn receive(link: &mut Link) -> Result<Self> {
        let label = link.roster().label_party();
        match link.receive(label, RARITY)? {
            orders @ ..=MAX_ORDERS => Ok(Self(orders)),
            _ => Err(link.violation(label, "a rarity past the limit")),
        }
    }

    /// Returns the rarity whose tolerances are a hundred times finer.
    pub(super) fn finer(self) -> Self {
        Self(self.0 + 2)
    }

    /// Returns what tolerances on probabilities and on the loss are multiplied by.
    pub(super) fn factor(self) -> f64 {
        0.1f64.powi(self.0.into())
    }

    fn of_rate(rate: f64) -> Self {
        let mut rarities = (0..MAX_ORDERS).map(Self);
        rarities.find(|rarity| rate >= ORDINARY_RATE * rarity.factor()).unwrap_or(Self(MAX_ORDERS))
    }
}

/// Returns the share of the rows that the rarer class has.
pub fn rarer_rate(labels: &[bool]) -> f64 {
    let positives = labels.iter().filter(|&&label| label).count();
    positives.min(labels.len() - positives) as f64 / labels.len() as f64
}

#[cfg(test)]
mod tests {
    use verfed_testing::private;

    use super::*;
    use crate::testing::released;

    #[test]
    fn it_is_the_order_of_magnitude_of_either_class_and_sees_through_flips() {
        let labels = |positives| (0..20_000).map(|row| row < positives).collect::<Vec<_>>();
        let orders = [10_000, 600, 599, 61, 59, 19_990]
            .map(|count| Rarity::of_plain(&Target::binary(labels(count))).0);
        assert_eq!(orders, [0, 0, 1, 1, 2, 2]);
        // At ε = 3, 4.7% of labels are flipped, so a rate of 1% is seen as 5.6%.
        assert_eq!(Rarity::of(&released(labels(200), &private(3.0))).0, 1);
    }
}
