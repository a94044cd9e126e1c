//! The baseline hazard of a survival model, which only the label party has.
//!
//! It is the Nelson–Aalen estimate for all rows together, times a factor that is constant on each of some
//! pieces of time. So, as in Cox's model, only the order of the times counts.
//!
//! The factors' logarithms are weights of the fit. A row's cumulative hazard `Λ` is its exposure, so the
//! slope in a piece's logarithm is a sum of residuals, each times that piece's proportion of the row's `Λ`.

use std::cell::OnceCell;

use verfed_data::target::{Target, effective_rows};

/// The number of pieces of time. It is the same for any table, so that it discloses nothing. Pieces that are
/// not needed stay empty.
pub const PIECES: usize = 20;

/// The fewest events in a piece. With fewer, the piece's sums would disclose something about single rows.
const MIN_EVENTS: usize = 20;
/// The least fraction of a piece for which a row counts as at risk. A row that leaves before any event then
/// still has a nonzero hazard to divide by.
const LEAST_FRACTION: f64 = 1e-12;

/// The division of time into pieces, and where each row's time ends among them.
pub(super) struct Hazard {
    /// The piece in which each row's time ends, and the fraction of it that has passed by then.
    ends: Vec<(usize, f64)>,
}

/// The rows' cumulative hazards at some weights.
pub(super) struct Cumulative<'a> {
    /// The target, with the cumulative hazards as its exposures.
    pub target: Target,
    ends: &'a [(usize, f64)],
    hazards: Vec<f64>,
    proportions: OnceCell<Vec<Vec<f64>>>,
    /// The terms that the survival loss, and its slope in each piece, add to those of the Poisson objective.
    pub loss: f64,
    pub slopes: Vec<f64>,
    /// The weight of the events in each piece.
    pub events: Vec<f64>,
}

impl Hazard {
    /// Cuts time into pieces by the number of events, if the target has times.
    pub fn of(target: &Target) -> Option<Self> {
        let times = target.times.as_ref()?;
        let (mut order, mut clock) = (Vec::from_iter(0..times.len()), vec![0.0; times.len()]);
        order.sort_by(|&a, &b| times[a].total_cmp(&times[b]));
        let total = |rows: &[usize], value: &dyn Fn(usize) -> f64| {
            rows.iter().map(|&row| target.weight(row) * value(row)).sum::<f64>()
        };
        let ties: Vec<_> = order.chunk_by(|&a, &b| times[a] == times[b]).collect();
        let at_risk = ties.iter().rev().scan(0.0, |later, tied| {
            *later += total(tied, &|_| 1.0);
            Some(*later)
        });
        let (mut now, mut events) = (0.0, Vec::new());
        for (tied, at_risk) in ties.iter().zip(Vec::from_iter(at_risk).into_iter().rev()) {
            now += total(tied, &|row| target.value(row)) / at_risk;
            for &row in *tied {
                clock[row] = now;
                events.extend(target.classes()[row].then_some((now, target.weight(row))));
            }
        }
        let cuts = cuts(&events)?;
        let end = |time: f64| {
            let piece = cuts.partition_point(|&cut| cut < time);
            let start = piece.checked_sub(1).map_or(0.0, |before| cuts[before]);
            (piece, ((time - start) / (cuts[piece] - start)).max(LEAST_FRACTION))
        };
        Some(Self { ends: clock.into_iter().map(end).collect() })
    }

    /// Returns the logarithm of each piece's hazard that fits best when every score is zero.
    pub fn start(&self, target: &Target) -> Vec<f64> {
        let (mut events, mut at_risk) = ([0.0; PIECES], [0.0; PIECES]);
        for (row, &(piece, fraction)) in self.ends.iter().enumerate() {
            events[piece] += target.weight(row) * target.value(row);
            at_risk[piece] += target.weight(row) * fraction;
            for earlier in &mut at_risk[..piece] {
                *earlier += target.weight(row);
            }
        }
        events
            .into_iter()
            .zip(at_risk)
            .map(|(events, at_risk)| if events > 0.0 { (events / at_risk).ln() } else { 0.0 })
            .collect()
    }

    /// Computes each row's cumulative hazard, given the logarithm of the hazard over each whole piece.
    pub fn at(&self, logarithms: &[f64], target: &Target) -> Cumulative<'_> {
        // The line search can try any weights, so they are clamped to keep the proportions finite.
        let hazards: Vec<_> =
            logarithms.iter().map(|logarithm| logarithm.clamp(-200.0, 200.0).exp()).collect();
        let before: Vec<f64> = (0..PIECES).map(|piece| hazards[..piece].iter().sum()).collect();
        let totals: Vec<_> =
            self.ends.iter().map(|&(piece, fraction)| before[piece] + fraction * hazards[piece]).collect();

        let (mut loss, mut events) = (0.0, vec![0.0; PIECES]);
        for (row, &(last, _)) in self.ends.iter().enumerate().filter(|(row, _)| target.classes()[*row]) {
            loss += target.weight(row) * (1.0 + (totals[row] / hazards[last]).ln());
            events[last] += target.weight(row);
        }
        let target = Target { exposures: Some(totals), ..target.clone() };
        let mut cumulative = Cumulative {
            target,
            ends: &self.ends,
            hazards,
            proportions: OnceCell::new(),
            loss,
            slopes: Vec::new(),
            events,
        };
        let sums = cumulative.sums(|row| cumulative.target.weight(row) * cumulative.target.value(row));
        cumulative.slopes =
            sums.into_iter().zip(&cumulative.events).map(|(sum, events)| sum - events).collect();
        cumulative
    }
}

/// Chooses the ends of the pieces, given each event's time and weight, in the order of time.
fn cuts(events: &[(f64, f64)]) -> Option<Vec<f64>> {
    let pieces = (events.len() / MIN_EVENTS).clamp(1, PIECES);
    // Uneven weights make the events count for less.
    let are_enough =
        |events: &[(f64, f64)]| effective_rows(events.iter().map(|event| event.1)) > MIN_EVENTS as f64 - 0.5;
    let (mut cuts, mut end) = (vec![events.last()?.0], events.len());
    for later_pieces in 1..pieces {
        // Late pieces have fewer events, since the rows at risk then change fastest. That cuts the gap to
        // Cox's model by two fifths.
        let later = (events.len() as f64 * (later_pieces as f64 / pieces as f64).powf(1.5)) as usize;
        let cut = events[events.len() - 1 - later.max(MIN_EVENTS * later_pieces)].0;
        // A cut takes in all events that are tied with it, which can leave too few after it.
        let start = events.partition_point(|event| event.0 <= cut);
        if are_enough(&events[start..end]) && are_enough(&events[..start]) {
            cuts.insert(0, cut);
            end = start;
        }
    }
    Some(cuts)
}

impl Cumulative<'_> {
    /// Returns each piece's proportion of each row's cumulative hazard.
    pub fn proportions(&self) -> &[Vec<f64>] {
        let of_piece = |piece: usize| {
            let proportion = |(row, &(last, fraction)): (usize, &(usize, f64))| {
                if piece > last {
                    0.0
                } else {
                    self.hazards[piece] / self.target.exposure(row)
                        * if piece == last { fraction } else { 1.0 }
                }
            };
            self.ends.iter().enumerate().map(proportion).collect()
        };
        self.proportions.get_or_init(|| (0..PIECES).map(of_piece).collect())
    }

    /// Adds up, for each piece, every row's value times the piece's proportion, without building the proportions.
    pub fn sums(&self, value: impl Fn(usize) -> f64) -> Vec<f64> {
        let (mut ending, mut within) = ([0.0; PIECES], [0.0; PIECES]);
        for (row, &(last, fraction)) in self.ends.iter().enumerate() {
            let term = value(row) / self.target.exposure(row);
            ending[last] += term;
            within[last] += term * fraction;
        }
        (0..PIECES)
            .map(|piece| self.hazards[piece] * (within[piece] + ending[piece + 1..].iter().sum::<f64>()))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ties_and_heavy_weights_leave_no_piece_with_few_events() {
        let tied: Vec<_> = (0..1001).map(|event| (f64::from(event / 100), 1.0)).collect();
        assert_eq!(cuts(&tied).unwrap(), [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 10.0]);
        let heavy = |event| if event == 59 { 8.0 } else { 1.0 };
        assert_eq!(
            cuts(&Vec::from_iter((0..60).map(|event| (f64::from(event), heavy(event))))).unwrap(),
            [19.0, 59.0]
        );
    }
}
