//! A few values far from all others, such as a stray `9999`, which would otherwise set a column's scale.

/// The fewest values among which a gap means something.
const ENOUGH_VALUES: usize = 100;
/// The least ratio of an isolated value's distance from the median to that of the furthest other value.
const MIN_GAP: f64 = 5.0;

/// Finds the range to clip to, if some values are isolated. A side that has none is left open.
///
/// They are at most 1% of the values, or a third if they are one code. The gap before them must also be wider
/// than the column's own tail is long, so that a long tail, which has wide gaps by nature, stays as it is.
pub(super) fn ordinary_range(mut values: Vec<f64>) -> Option<[f64; 2]> {
    let count = Some(values.len()).filter(|&count| count >= ENOUGH_VALUES)?;
    let median = *values.select_nth_unstable_by(count / 2, f64::total_cmp).1;
    // Halved, so that the difference of two huge values is finite.
    let distance = |value: &f64| (0.5 * value - 0.5 * median).abs();
    let mut distances: Vec<_> = values.iter().map(distance).filter(|&distance| distance > 0.0).collect();
    distances.sort_unstable_by(f64::total_cmp);

    let is_isolated = |&first: &usize| {
        let (nearest, ordinary) = (distances[first], &distances[..first]);
        let (furthest, usual) = (ordinary[first - 1], ordinary[first * 4 / 5]);
        let is_few = 100 * (distances.len() - first) <= count || distances.last() == Some(&nearest);
        is_few && nearest / furthest >= MIN_GAP.max(furthest / usual)
    };
    let first = (distances.len().saturating_sub(count / 3).max(20)..distances.len()).find(is_isolated)?;
    let ordinary = values.iter().filter(|value| distance(value) < distances[first]);
    let [low, high] = ordinary.fold([median; 2], |[low, high], &value| [low.min(value), high.max(value)]);
    let (below, above) = (values.iter().any(|&value| value < low), values.iter().any(|&value| value > high));
    Some([if below { low } else { f64::MIN }, if above { high } else { f64::MAX }])
}

#[cfg(test)]
mod tests {
    use rand::RngExt;
    use verfed_testing::generator;

    use super::*;

    #[test]
    fn stray_codes_are_clipped_to_the_other_values() {
        let ages =
            |strays: &[f64]| (0..4000).map(|row| f64::from(18 + row % 70)).chain(strays.to_vec()).collect();
        assert_eq!(ordinary_range(ages(&[9999.0; 3])), Some([f64::MIN, 87.0]));
        assert_eq!(ordinary_range(ages(&[-999.0, 999.0, 1e9])), Some([18.0, 87.0]));
        assert_eq!(ordinary_range(ages(&[999.0; 1500])), Some([f64::MIN, 87.0]));
        assert_eq!(ordinary_range(ages(&[120.0])), None);
        assert_eq!(ordinary_range((0..4000).map(|row| f64::from(row < 3)).collect()), None);
    }

    #[test]
    fn long_tails_stay_as_they_are() {
        let mut rng = generator(1);
        for sigma in [0.5, 1.0, 2.0, 3.0].repeat(25) {
            let mut normal = || (0..12).map(|_| rng.random::<f64>()).sum::<f64>() - 6.0;
            assert_eq!(
                ordinary_range((0..1000).map(|_| (sigma * normal()).exp()).collect()),
                None,
                "{sigma}"
            );
        }
    }
}
