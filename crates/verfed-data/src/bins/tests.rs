use proptest::prelude::*;
use verfed_core::Epsilon;
use verfed_testing::seeded;

use super::settings::{BinSettings, Method, Trend};
use super::*;
use crate::table::Values;

fn settings(method: Method, count: usize) -> BinSettings {
    BinSettings { method, count, ..Default::default() }
}

fn bin(values: &Values, rows: usize, rules: &ColumnRules, settings: BinSettings) -> (Bins, Vec<usize>) {
    let rows: Vec<_> = (0..rows).collect();
    let (bins, _) = initial_bins(values, &rows, rules, &settings, limit(0.1, rows.len()));
    let sizes = bins.sizes(&bins.assign(values, &rows));
    (bins, sizes)
}

#[test]
fn equal_widths_count_every_row() {
    let (_, sizes) = bin(
        &Values::Numbers(vec![0.0, 0.0, 1.0, 100.0]),
        4,
        &ColumnRules::default(),
        settings(Method::Width, 10),
    );
    assert_eq!(sizes, [3, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0]);
}

#[test]
fn cuts_print_exactly_and_special_and_missing_values_have_their_own_bins() {
    let rules =
        ColumnRules { cuts: Some(vec![0.0101, 0.0129]), special_numbers: vec![-999.0], ..Default::default() };
    let values = Values::Numbers(vec![0.01, 0.0101, 0.0128, 0.0129, -999.0, f64::NAN]);
    let (bins, sizes) = bin(&values, 6, &rules, BinSettings::default());
    assert_eq!(
        bins.names(),
        ["(-inf, 0.0101)", "[0.0101, 0.0129)", "[0.0129, inf)", "(special) -999", "(missing)"]
    );
    assert_eq!(sizes, [1, 2, 1, 1, 1]);
}

#[test]
fn rare_and_new_levels_go_where_the_table_says() {
    let levels = ["a", "b", "", "rare", "new"].map(String::from).to_vec();
    let values = Values::Categories { levels, codes: [vec![0; 5], vec![1; 12], vec![2, 2, 3, 4]].concat() };
    let (bins, sizes) = bin(&values, 20, &ColumnRules::default(), settings(Method::Quantile, 8));
    assert_eq!(
        (bins.names(), sizes),
        (["b | (other)", "a", "(missing)"].map(String::from).to_vec(), vec![13, 5, 2])
    );
    assert_eq!(bins.assign(&values, &[20]), [0]);
    let grouped = ColumnRules { groups: Some(vec![vec!["a".into(), "rare".into()]]), ..Default::default() };
    assert_eq!(bin(&values, 20, &grouped, BinSettings::default()).1, [6, 12, 2]);
}

#[test]
fn no_bin_that_may_merge_starts_with_a_handful_of_rows() {
    let sizes = |values| bin(&values, 203, &ColumnRules::default(), BinSettings::default()).1;
    let numbers = [vec![0.0; 100], vec![0.5], vec![1.0; 100], vec![2.0, 3.0]].concat();
    assert_eq!(sizes(Values::Numbers(numbers)), [100, 103, 0]);
}

#[test]
fn a_value_that_fills_most_of_a_column_takes_one_bin() {
    let values = (0..900).map(|_| 0.0).chain((1..=100).map(f64::from)).collect();
    assert_eq!(quantile_cuts(values, 5), [0.5, 25.5, 50.5, 75.5]);
    assert_eq!(quantile_cuts((0..100).map(f64::from).collect(), 4), [24.5, 49.5, 74.5]);
    assert_eq!(quantile_cuts(vec![2.0, 1.0, 1.0, 1.0, 1.0, 3.0], 8), [1.5, 2.5]);
}

#[test]
fn a_cut_is_a_round_number_that_no_value_of_the_columns_precision_falls_on() {
    let cut = |values: [f64; 2]| quantile_cuts(values.to_vec(), 2)[0];
    assert_eq!([[180.0, 1100.0], [-3.0, 4.0], [0.1, 0.2]].map(cut), [600.0, 0.0, 0.15]);
    // 0.7 may come in a later file, and as a FLOAT it is 0.69999999.
    assert_eq!([[0.6, 0.8], [0.6f32.into(), 0.8f32.into()]].map(cut), [0.65; 2]);
    assert!(quantile_cuts(vec![0.3, 0.1 + 0.2], 2).is_empty());
    assert_eq!(cut([f64::MIN, f64::MAX]), 0.0);
}

#[test]
fn a_common_value_at_either_end_takes_one_of_a_trees_bins() {
    let values = [vec![-1.0; 12], (0..3176).map(f64::from).collect(), vec![9999.0; 12]].concat();
    let (rows, values) = ((0..3200).collect::<Vec<_>>(), Values::Numbers(values));
    let bins = for_trees(&values, &rows, &ColumnRules::default(), 32, limit(0.0, rows.len()));
    let sizes = bins.sizes(&bins.assign(&values, &rows));
    assert_eq!((bins.ordinary(), sizes[0], sizes[31]), (32, 12, 12));
}

#[test]
fn woe_is_the_log_ratio_of_shares_and_a_pure_bin_gets_half_a_row_of_each() {
    // 30 positives and 70 negatives.
    let statistics = BinCounts::new(&[50, 40, 10, 0], &[10, 10, 10, 0], None).woe_and_iv();
    let expected = [(7.0 / 12.0f64).ln(), (7.0 / 9.0f64).ln(), 49f64.ln(), 0.0];
    assert!(
        statistics.iter().zip(expected).all(|(got, expected)| (got.0 - expected).abs() < 1e-12),
        "{statistics:?}"
    );
    assert!((statistics[0].1 - (1.0 / 3.0 - 4.0 / 7.0) * expected[0]).abs() < 1e-12);
}

#[test]
fn flipped_counts_are_de_biased() {
    // At ε = 1, 1,000 true positives in 10,000 rows are seen as about 731 + 2,420.
    assert!((BinCounts::new(&[10_000], &[3152], Some(Epsilon::ONE)).classes([0])[1] - 1000.0).abs() < 2.0);
}

#[test]
fn a_small_bin_is_pooled_and_a_large_pure_one_looks_as_if_it_had_three_of_the_other_class() {
    let woe = BinCounts::new(&[40, 160, 100, 300, 5, 40], &[0, 20, 70, 150, 5, 39], None).guarded_woe(4);
    assert!(woe[0] == woe[1] && woe[4] == woe[3] && woe[5] == woe[2], "{woe:?}");
    assert!((woe[0] - ((20.0 / 284.0) / (180.0 / 361.0f64)).ln()).abs() < 1e-12);
    assert_eq!(BinCounts::new(&[40, 40], &[0, 40], None).guarded_woe(2), [0.0, 0.0]);
    let guarded = |positives| BinCounts::new(&[100, 200], &[positives, 80], None).guarded_woe(2);
    assert!((0..3).all(|positives| guarded(positives) == guarded(3)) && guarded(3) != guarded(4));
    // Three in a hundred would be far above this column's rate.
    assert_eq!(BinCounts::new(&[100, 9000], &[0, 20], None).guarded_woe(2), [0.0, 0.0]);
}

#[test]
fn flips_alone_set_no_small_bin_apart() {
    let merged = |counts: BinCounts, flipped| {
        merge(&counts, 2, Merging::Ranges(Trend::Auto), &BinSettings::default(), flipped)
    };
    // Both counts estimate rates of 10% and 45%, but the second from labels that are mostly noise.
    assert_eq!(merged(BinCounts::new(&[2000, 60], &[200, 27], None), None), [0, 1]);
    let flipped = Some(Epsilon::ONE);
    assert_eq!(merged(BinCounts::new(&[2000, 60], &[630, 29], flipped), flipped), [0, 0]);
}

#[test]
fn chimerge_joins_what_does_not_differ_and_groups_merge_without_showing_their_rank() {
    let counts = BinCounts::new(&[200; 5], &[100, 21, 20, 101, 102], None);
    assert_eq!(
        merge(&counts, 5, Merging::Ranges(Trend::Auto), &settings(Method::Chimerge, 8), None),
        [0, 1, 1, 2, 2]
    );
    assert_eq!(merge(&counts, 5, Merging::Groups, &settings(Method::Monotonic, 2), None), [0, 1, 1, 0, 0]);
    assert_eq!(
        merge(&counts, 5, Merging::Ranges(Trend::Descending), &BinSettings::default(), None),
        [0, 1, 1, 1, 1]
    );
}

#[test]
fn a_merge_that_is_not_one_is_refused() {
    let bins = Bins::Ranges { cuts: vec![1.0, 2.0], special: Vec::new() };
    assert_eq!(bins.merged(&[0, 0, 1]), Some(Bins::Ranges { cuts: vec![2.0], special: Vec::new() }));
    assert!(
        [&[0, 1, 0][..], &[0, 2, 2], &[0, 1], &[1, 1, 1]]
            .iter()
            .all(|targets| bins.merged(targets).is_none())
    );
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn quantile_bins_are_never_empty_nor_too_many(
        values in prop::collection::vec(prop_oneof![0..3, 0..1000], 1..300),
        count in 1..20usize,
    ) {
        let values: Vec<f64> = values.into_iter().map(f64::from).collect();
        let (rules, settings) = (ColumnRules::default(), settings(Method::Quantile, count));
        let (bins, sizes) = bin(&Values::Numbers(values.clone()), values.len(), &rules, settings);
        prop_assert!(bins.ordinary() <= count && !sizes[..bins.ordinary()].contains(&0));
    }

    #[test]
    fn a_cut_in_its_gap_parts_the_same_values(
        low in prop::num::f64::NORMAL,
        high in prop::num::f64::NORMAL,
        steps in 0..4u64,
    ) {
        let high = if steps == 0 { high } else { f64::from_bits(low.to_bits() - steps) };
        let cut = super::gap::cut_between(low.min(high), low.max(high), None);
        prop_assert!(low.min(high) < cut && cut <= low.max(high));
    }

    #[test]
    fn merging_equals_a_search_of_every_partition(
        classes in prop::collection::vec((3..60i64, 3..60i64), 1..9),
        count in 1..6usize,
    ) {
        let (rows, positives): (Vec<_>, Vec<_>) = classes.iter().map(|&(no, yes)| (no + yes, yes)).unzip();
        let counts = BinCounts::new(&rows, &positives, None);
        let partitions = (0..1u32 << (classes.len() - 1)).map(|cuts| {
            let targets = (0..classes.len()).map(|bin| (cuts % (1 << bin)).count_ones() as u8);
            counts.merged(&targets.collect::<Vec<_>>())
        });
        let woe = |merged: &BinCounts| merged.woe_and_iv().into_iter().map(|bin| bin.0).collect::<Vec<_>>();
        let turns = |merged: &BinCounts| {
            woe(merged).windows(3).filter(|w| (w[0] < w[1]) != (w[1] < w[2])).count()
        };
        let allowed = |merged: &BinCounts| {
            let large = |bin: usize| merged.rows[bin] >= 0.15 * rows.iter().sum::<i64>() as f64;
            let contrast = contrast::Contrast::new(None);
            let apart = |bin: usize| contrast.sets_apart([bin - 1, bin].map(|bin| merged.classes([bin])));
            merged.rows.len() <= count
                && (1..merged.rows.len()).all(|bin| large(bin - 1) && large(bin) || apart(bin))
        };
        let settings = BinSettings { min_share: 0.15, ..settings(Method::Monotonic, count) };
        let targets = merge(&counts, classes.len(), Merging::Ranges(Trend::Auto), &settings, None);
        let found = counts.merged(&targets);
        let rivals = partitions.filter(|merged| allowed(merged) && turns(merged) <= turns(&found));
        let best = rivals.map(|merged| merged.information_value()).fold(0.0, f64::max);
        prop_assert!(allowed(&found) && turns(&found) <= 1);
        prop_assert!((found.information_value() - best).abs() < 1e-12);
    }
}

fn limit(min_level: f64, rows: usize) -> crate::bins::LevelLimit {
    crate::encoding::PrepareSettings { min_level: Some(min_level), ..Default::default() }.level_limit(rows)
}

#[test]
fn a_shared_iv_treats_a_bin_of_one_row_as_part_of_its_pool() {
    let iv =
        |positives: [i64; 3]| BinCounts::new(&[4000, 2999, 1], &positives, None).guarded_information_value(2);
    let pooled = BinCounts::new(&[4001, 2999], &[400, 600], None).information_value();
    assert_eq!([iv([400, 600, 0]), iv([399, 600, 1])], [pooled; 2]);
}
