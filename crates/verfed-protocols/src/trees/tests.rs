use proptest::prelude::*;
use verfed_testing::seeded;

use super::feature::Layout;
use super::gradients::Gradients;
use super::sample::Sampler;
use super::settings::{EarlyStopping, Settings};
use super::split::{SplitFinder, total};

fn rows(slots: usize) -> impl Strategy<Value = Vec<(usize, f64, f64)>> {
    prop::collection::vec((0..slots, -1.0..1.0, 0.05..0.25), 2..200)
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn a_sum_of_packed_gradients_unpacks_to_both_sums(rows in rows(1)) {
        let gradients = Gradients::pack(rows.iter().map(|row| [row.1, row.2]).collect());
        let [gradient, curvature] = gradients.unpack(total(&gradients.packed));
        prop_assert!((gradient - rows.iter().map(|row| row.1).sum::<f64>()).abs() < 1e-2);
        prop_assert!((curvature - rows.iter().map(|row| row.2).sum::<f64>()).abs() < 1e-2);
    }

    #[test]
    fn the_split_is_the_best_of_every_threshold_and_side_for_missing_values(rows in rows(6)) {
        let settings = Settings::default();
        let gradients = Gradients::pack(rows.iter().map(|row| [row.1, row.2]).collect());
        let mut histogram = [0; 6];
        for (row, packed) in rows.iter().zip(&gradients.packed) {
            histogram[row.0] += packed;
        }
        let gain = |left: &dyn Fn(usize) -> bool| {
            let score = |member: &dyn Fn(usize) -> bool| {
                let members = histogram.iter().enumerate().filter(|(slot, _)| member(*slot));
                let [g, h] = gradients.unpack(total(members.map(|(_, sum)| sum)));
                if h >= 1.0 { g * g / (h + 1.0) } else { f64::NAN }
            };
            score(left) + score(&|slot| !left(slot)) - score(&|_| true)
        };
        let all = (0..=5)
            .flat_map(|cut| [false, true].map(|missing| gain(&|slot| slot < cut || slot == 5 && missing)));
        let best = all.fold(0.0, f64::max);
        let layout = Layout { slots: 6, ordered: 5 };
        let choice = SplitFinder::new(&settings, &gradients).best(&histogram, layout);
        let achieved = choice.map_or(0.0, |choice| gain(&|slot| choice.left[slot]));
        prop_assert!((achieved - best).abs() < 1e-5, "{achieved} {best}");
    }
}

#[test]
fn samples_have_their_sizes_differ_by_tree_and_avoid_the_validation_rows() {
    let settings = Settings {
        row_sample: 0.5,
        column_sample: 0.25,
        early_stopping: Some(EarlyStopping { patience: 3, validation: 0.1 }),
        ..Default::default()
    };
    let sampler = Sampler::new(&settings, 1000, &[1; 32]).unwrap();
    let [first, second] = [0, 1].map(|tree| sampler.draw(tree));
    assert_eq!([sampler.validating.len(), first.rows.len(), first.columns(None, 20).len()], [100, 450, 5]);
    assert!(first.rows != second.rows && first.columns(None, 20) != second.columns(None, 20));
    assert!(first.rows.iter().all(|row| !sampler.validating.contains(row)));
}
