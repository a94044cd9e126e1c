//! The inferences that trees allow: labels from who shares a node, and bins from histograms.

use faer::linalg::solvers::Solve;
use faer::{Col, Mat};
use verfed_core::PartyId;
use verfed_protocols::view::{ForestScore, Histogram, View};

/// The limit on equations times rows. Past it, the later equations are left out.
const MAX_ENTRIES: usize = 20_000_000;
/// The limit on entries times steps, which bounds the time to some seconds.
const MAX_WORK: usize = 1_000_000_000;
const MAX_STEPS: usize = 600;

/// Infers labels from the rows that share a node, since those tend to share a label. This is kernel ridge
/// regression from the first rows' labels, with the share of levels in which two rows meet as their kernel. A
/// score is above zero where it guesses a positive.
pub(super) fn labels_from_nodes(view: &View, known: &[bool], base_rate: f64) -> Option<Vec<f64>> {
    const RIDGE: f64 = 0.3;
    let rows = view.levels.first().filter(|_| !known.is_empty())?.len();
    let mut kernel = Mat::<f64>::zeros(rows, known.len());
    for level in &view.levels {
        for (column, node) in level[..known.len()].iter().enumerate().filter(|(_, node)| node.is_some()) {
            let meets = level.iter().zip(kernel.col_as_slice_mut(column)).filter(|(other, _)| *other == node);
            for (_, share) in meets {
                *share += 1.0 / view.levels.len() as f64;
            }
        }
    }
    let system = kernel.subrows(0, known.len()) + RIDGE * Mat::<f64>::identity(known.len(), known.len());
    let weights =
        system.partial_piv_lu().solve(Col::from_fn(known.len(), |row| f64::from(known[row]) - base_rate));
    Some((kernel * weights).iter().map(|shift| base_rate + shift - 0.5).collect())
}

/// Finds the column of this partner that trees split most often.
pub(super) fn most_split(view: &View, partner: PartyId, width: usize) -> Option<usize> {
    let splits = |column| {
        view.splits.iter().filter(|split| (split.partner, split.column) == (partner, column)).count()
    };
    (0..width).rev().max_by_key(|&column| splits(column))
}

/// Infers each row's slot in one of a partner's columns. Every histogram is two equations for each slot, in
/// which rows are in it, and every split rules some slots out. This spreads each row over the slots that
/// remain so as to fit the equations, by accelerated projected gradients, and takes the fullest.
pub(super) fn slots_from_histograms(
    view: &View,
    partner: PartyId,
    column: usize,
    rows: usize,
) -> Option<Vec<u8>> {
    let theirs = view.histograms.iter().filter(|histogram| histogram.partner == partner);
    let equations = theirs.filter_map(|histogram| equations(histogram, column)).flatten();
    let equations: Vec<_> = equations.take((MAX_ENTRIES / rows).max(2)).collect();
    let (basis, targets) = orthonormal(&equations, rows)?;
    let mut allowed = Mat::from_fn(targets.nrows(), rows, |_, _| true);
    for split in view.splits.iter().filter(|split| (split.partner, split.column) == (partner, column)) {
        for &(row, side) in &split.rows {
            for (allowed, &left) in allowed.col_mut(row).iter_mut().zip(&split.left) {
                *allowed &= left == side;
            }
        }
    }

    // A column for each row, with its share of each slot.
    let (mut shares, mut ahead) = (Mat::zeros(targets.nrows(), rows), Mat::zeros(targets.nrows(), rows));
    for step in 0..(MAX_WORK / (rows * equations.len())).clamp(1, MAX_STEPS) {
        let mut next = &ahead + (&targets - &ahead * &basis) * basis.transpose();
        for row in 0..rows {
            project_to_simplex(next.col_as_slice_mut(row), allowed.col_as_slice(row));
        }
        ahead = &next + (&next - &shares) * (step as f64 / (step as f64 + 3.0));
        shares = next;
    }
    let fullest = |row| (0..shares.nrows()).max_by(|&a, &b| shares[(a, row)].total_cmp(&shares[(b, row)]));
    (0..rows).map(|row| Some(fullest(row)? as u8)).collect()
}

/// The weight of each row, such that each slot's rows add up to its sum.
struct Equation {
    weights: Vec<(usize, f64)>,
    sums: Vec<f64>,
}

/// Returns the equations of the gradients and of the curvatures, if the column was sampled.
fn equations(histogram: &Histogram, column: usize) -> Option<[Equation; 2]> {
    let (_, sums) = histogram.sums.iter().find(|sums| sums.0 == column)?;
    Some([0, 1].map(|half| Equation {
        weights: histogram.rows.iter().map(|&(row, values)| (row, values[half])).collect(),
        sums: sums.iter().map(|sum| sum[half]).collect(),
    }))
}

/// Rewrites the equations as `shares·basis = targets`, where the basis has orthonormal columns.
fn orthonormal(equations: &[Equation], rows: usize) -> Option<(Mat<f64>, Mat<f64>)> {
    let mut weights = Mat::zeros(rows, equations.len());
    for (index, equation) in equations.iter().enumerate() {
        for &(row, weight) in &equation.weights {
            weights[(row, index)] = weight;
        }
    }
    let sums = Mat::from_fn(equations.first()?.sums.len(), equations.len(), |slot, index| {
        equations[index].sums[slot]
    });
    let svd = weights.thin_svd().ok()?;
    let rank = svd.S().column_vector().iter().filter(|&&value| value > 1e-9 * svd.S()[0]).count();
    let mut targets = sums * svd.V().subcols(0, rank);
    for (mut column, value) in targets.col_iter_mut().zip(svd.S().column_vector().iter()) {
        column *= 1.0 / value;
    }
    Some((svd.U().subcols(0, rank).to_owned(), targets))
}

/// Moves to the nearest shares that are not negative, add up to 1, and are zero where not allowed.
fn project_to_simplex(shares: &mut [f64], allowed: &[bool]) {
    let mut level = f64::NEG_INFINITY;
    loop {
        let above = shares.iter().zip(allowed).filter(|&(&share, &allowed)| allowed && share > level);
        let (count, sum) = above.fold((0.0, 0.0), |(count, sum), (share, _)| (count + 1.0, sum + share));
        let next = (sum - 1.0) / count;
        if next.partial_cmp(&level).is_none_or(|order| order.is_le()) {
            break;
        }
        level = next;
    }
    for (share, &allowed) in shares.iter_mut().zip(allowed) {
        *share = if allowed { (*share - level).max(0.0) } else { 0.0 };
    }
}

/// Tells whether just one choice of an open leaf in each tree gives a row's rounded total. A search that has
/// not ended after many steps has met so many near misses that it counts as finding several.
pub(super) fn names_its_leaves(ForestScore { total, step, open }: &ForestScore) -> bool {
    const MAX_STEPS: usize = 20_000;
    // The least and the most that the trees from each one on can add.
    let mut reach = vec![[0.0; 2]; open.len() + 1];
    for (tree, values) in open.iter().enumerate().rev() {
        let [least, most] =
            [f64::min, f64::max].map(|extreme| values.iter().copied().reduce(extreme).unwrap_or(0.0));
        reach[tree] = [reach[tree + 1][0] + least, reach[tree + 1][1] + most];
    }
    let (mut pending, mut found) = (vec![(0, *total)], 0);
    for _ in 0..MAX_STEPS {
        let Some((tree, left)) = pending.pop().filter(|_| found < 2) else { return found == 1 };
        if (reach[tree][0] - step / 2.0..=reach[tree][1] + step / 2.0).contains(&left) {
            found += usize::from(tree == open.len());
            pending.extend(open.get(tree).into_iter().flatten().map(|value| (tree + 1, left - value)));
        }
    }
    false
}
