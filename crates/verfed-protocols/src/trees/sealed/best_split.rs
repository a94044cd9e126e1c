//! The best split of each node, from shares of its candidates' sums.
//!
//! With `a = H_L + λ`, `b = H_R + λ` and `S = a + b`, XGBoost's gain is above `γ` just if
//!
//! ```text
//! (G_L·S − G·a)² / (a·b)  >  G²·λ/(H + λ) + γ·S
//! ```
//!
//! The right side is the same for all of a node's candidates, and stands for leaving it whole. The difference
//! on the left is exact, since its terms nearly cancel. The rest is compared in logarithms.

use verfed_core::Result;

use super::precision::{KEPT_GUARD_BITS, Precision};
use crate::shares::{Binary, Bits, LOG_BITS, Pair, Shares, fixed_log};
use crate::trees::settings::Settings;

/// The bits of a sum of three logarithms, with one to spare.
const MERIT_BITS: usize = LOG_BITS + 3;
/// The constant that is added when a logarithm is subtracted by taking its complement.
const OFFSET: u64 = (1 << LOG_BITS) - 1;

/// Shares of the gradients' and the curvatures' sums of some nodes. Entry `e` of node `n` is at
/// `e·nodes + n`. Entry 0 is the whole node, and each other the left side of a candidate.
pub(super) struct NodeSums {
    pub nodes: usize,
    pub gradients: Shares,
    pub curvatures: Shares,
}

impl NodeSums {
    /// Rounds the guard bits of each node's entries away, and widens them.
    pub fn exact(pair: &mut Pair, precision: Precision, nodes: &[[Shares; 2]]) -> Result<Self> {
        let entries = nodes[0][0].len();
        let interleaved = |field: usize| {
            (0..entries).flat_map(move |entry| nodes.iter().map(move |node| node[field].words()[entry]))
        };
        let guarded = Shares::new(interleaved(0).chain(interleaved(1)).collect(), nodes[0][0].bits());
        // An error within ±3/8, less under 2/8 for the bits that are dropped, then lies in one unit.
        let dropped = precision.guard_bits - KEPT_GUARD_BITS;
        let centred =
            pair.plus(guarded, 5 << dropped).high_bits(dropped, precision.sum_bits + KEPT_GUARD_BITS);
        let rounded = pair.shift_right(&centred, KEPT_GUARD_BITS)?;
        let (both, len) = (pair.widen(&rounded, precision.product_bits())?, entries * nodes.len());
        Ok(Self { nodes: nodes.len(), gradients: both.range(0..len), curvatures: both.range(len..2 * len) })
    }

    /// Finds the `labels` of each node's best entry. That is entry 0 if no candidate gains enough.
    pub fn best(
        &self,
        pair: &mut Pair,
        precision: Precision,
        settings: &Settings,
        labels: &Binary,
    ) -> Result<Binary> {
        let (nodes, count) = (self.nodes, self.gradients.len() - self.nodes);
        let node_of: Vec<_> = (0..count).map(|index| index % nodes).collect();
        let (whole, candidates) = (0..nodes, nodes..nodes + count);
        let fixed = |value: f64| (value * precision.unit()).round();
        let penalty = fixed(settings.l2) as i64;

        let (all, left) = (self.curvatures.range(whole.clone()), self.curvatures.range(candidates.clone()));
        let sides = Shares::concat([&left, &(&all.pick(&node_of) - &left)]);
        let penalised = pair.plus(Shares::concat([&sides, &all, &pair.plus(all.clone(), penalty)]), penalty);
        // No side's weight reaches a quarter of the modulus, so clamping the least weight changes no result.
        let least =
            fixed(settings.min_child_weight).clamp(1.0, 2f64.powi(precision.weight_bits as i32)) as i64;
        let [weights, margins, gradient] = pair.to_binary([
            &penalised.narrowed(precision.weight_bits),
            &pair.plus(sides, -least).narrowed(precision.weight_bits + 1),
            &self.gradients.range(whole).narrowed(precision.sum_bits - 1),
        ])?;

        let total = weights.range(2 * count + nodes..2 * count + 2 * nodes).pick(&node_of);
        let factors = [
            (&total, &self.gradients.range(candidates)),
            (&gradient.pick(&node_of), &penalised.range(0..count)),
        ];
        let [difference] =
            difference_of_products(pair, factors).and_then(|difference| pair.to_binary([&difference]))?;
        let [differences, weights, gradient] =
            pair.logarithms([&difference.magnitude(), &weights, &gradient.magnitude()])?;

        // Each node's threshold goes first. The complement of a logarithm subtracts it.
        let (inverses, wide) = (pair.complement(&weights), |numbers: &Binary| numbers.shifted(0, MERIT_BITS));
        let log_penalty = if penalty > 0 { OFFSET + fixed_log(penalty as f64) } else { 0 };
        let mut merits = pair.add_three([
            &Binary::concat(&[&gradient, &differences]).shifted(1, MERIT_BITS),
            &wide(&Binary::concat(&[
                &inverses.range(2 * count..2 * count + nodes),
                &inverses.range(0..count),
            ])),
            &Binary::concat(&[
                &pair.public(&vec![log_penalty; nodes], MERIT_BITS),
                &wide(&inverses.range(count..2 * count)),
            ]),
        ])?;
        if settings.min_gain > 0.0 {
            let log_gain =
                pair.public(&vec![2 * OFFSET + fixed_log(fixed(settings.min_gain)); nodes], MERIT_BITS);
            let least_gain =
                pair.add(&wide(&weights.range(2 * count + nodes..2 * count + 2 * nodes)), &log_gain)?;
            let threshold = pair.add_logarithms(&merits.range(0..nodes), &least_gain)?;
            merits = Binary::concat(&[&threshold, &merits.range(nodes..nodes + count)]);
        }

        // The spare bit ranks a candidate with a side that is too light below all others.
        let is_heavy = pair.all_of(pair.not(margins.sign()).split(2))?;
        merits.0[MERIT_BITS - 1] = Bits::concat([&pair.constant(true, nodes), &is_heavy]);
        pair.label_of_largest(&merits, labels, nodes)
    }
}

/// Computes `x·u − y·v`, for the bits of a number `x` and of a signed number `y`, in one exchange.
fn difference_of_products(pair: &mut Pair, [(x, u), (y, v)]: [(&Binary, &Shares); 2]) -> Result<Shares> {
    let terms = [(x, u), (y, v)].map(|(bits, values)| {
        Vec::from_iter(
            (0..).zip(&bits.0).map(|(shift, plane)| (plane, values.narrowed(values.bits() - shift))),
        )
    });
    let products =
        pair.select_each(&Vec::from_iter(terms.iter().flatten().map(|(plane, values)| (*plane, values))))?;
    let mut difference = Shares::zeros(u.len(), u.bits());
    for (index, product) in products.iter().enumerate() {
        let term = product.shifted_left(u.bits() - product.bits());
        // The top bit of `y` weighs minus its place.
        let is_added = index < x.width() || index + 1 == products.len();
        difference = if is_added { &difference + &term } else { &difference - &term };
    }
    Ok(difference)
}
