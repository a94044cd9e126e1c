use super::*;

fn numbers(values: &[f64]) -> Column {
    Column { name: "x".into(), values: Values::Numbers(values.to_vec()) }
}

/// Makes a column in which each level is repeated its number of times.
fn categories(counts: &[(&str, usize)]) -> Column {
    let codes = counts.iter().zip(0..).flat_map(|(level, code)| vec![code; level.1]).collect();
    Column {
        name: "x".into(),
        values: Values::Categories { levels: counts.iter().map(|level| level.0.into()).collect(), codes },
    }
}

fn fit(column: &Column, rows: usize, settings: &PrepareSettings) -> Result<Feature, Unusable> {
    Feature::fit(column, &(0..rows).collect::<Vec<_>>(), &ColumnRules::default(), settings)
}

fn keeping_rare_values() -> PrepareSettings {
    PrepareSettings { min_level: Some(0.0), ..Default::default() }
}

fn encoded(feature: &Feature, column: Column, row: usize) -> Vec<f64> {
    matrix(std::slice::from_ref(feature), &[&column], &[row]).row(0).iter().copied().collect()
}

fn levels(feature: &Feature) -> Vec<String> {
    feature.columns().into_iter().filter_map(|column| column.0).collect()
}

#[test]
fn numbers_are_imputed_and_scaled_by_the_training_rows_alone() {
    // 1, 3 and their mean twice: the deviation is √½.
    let values = [1.0, 3.0, f64::NAN, f64::NAN, 100.0];
    let feature = fit(&numbers(&values), 4, &keeping_rare_values()).unwrap();
    for (row, expected) in [(0, -1.0), (2, 0.0), (4, 98.0)] {
        assert!((encoded(&feature, numbers(&values), row)[0] - expected * 2f64.sqrt()).abs() < 1e-12);
    }
}

#[test]
fn clipping_comes_before_scaling() {
    // The mean is 2 and the deviation 4, so 10 is clipped to 6; then the mean is 1.2 and the deviation 2.4.
    let values = [0.0, 0.0, 0.0, 0.0, 10.0, 1e6];
    let feature =
        fit(&numbers(&values), 5, &PrepareSettings { clip_sigma: Some(1.0), ..keeping_rare_values() })
            .unwrap();
    assert!((encoded(&feature, numbers(&values), 5)[0] - 2.0).abs() < 1e-12);
}

#[test]
fn huge_tiny_and_nearly_equal_numbers_scale_alike() {
    for values in [[-1.7e308, 1.7e308], [1e-200, 3e-200], [1e15, 1e15 + 1.0]] {
        let feature = fit(&numbers(&values), 2, &PrepareSettings::default()).unwrap();
        assert!((encoded(&feature, numbers(&values), 1)[0] - 1.0).abs() < 1e-12, "{values:?}");
    }
}

#[test]
fn a_column_without_information_is_left_out_with_its_reason() {
    let why = |column, rows| fit(&column, rows, &PrepareSettings::default()).err();
    assert_eq!(why(numbers(&[0.1, 0.1, 0.1, 5.0]), 3), Some(Unusable::Constant));
    assert_eq!(why(numbers(&[f64::NAN; 3]), 3), Some(Unusable::Missing));
    assert_eq!(why(categories(&[("", 96), ("a", 4)]), 100), Some(Unusable::Missing));
    assert_eq!(why(categories(&[("a", 999), ("b", 1)]), 1000), Some(Unusable::Rare));
    let notes: Vec<_> = (0..50).map(|row| format!("note {row}")).collect();
    assert_eq!(
        why(categories(&notes.iter().map(|note| (note.as_str(), 1)).collect::<Vec<_>>()), 50),
        Some(Unusable::Unique)
    );
}

#[test]
fn rare_levels_are_pooled_and_new_ones_join_them() {
    let counts = [("b", 288), ("a", 600), ("", 88), ("c", 12), ("d", 12), ("new", 1)];
    let feature = fit(&categories(&counts), 1000, &PrepareSettings::default()).unwrap();
    assert_eq!(levels(&feature), ["a", "b", "(missing)", "(other)"]);
    let new = encoded(&feature, categories(&counts), 1000);
    assert_eq!(new, encoded(&feature, categories(&counts), 999));
    assert!((new[3] - (0.976f64 / 0.024).sqrt()).abs() < 1e-9);
}

#[test]
fn a_pool_that_is_still_rare_counts_as_the_average() {
    let counts = [("b", 395), ("a", 600), ("c", 5)];
    let feature = fit(&categories(&counts), 1000, &PrepareSettings::default()).unwrap();
    assert_eq!(levels(&feature), ["a", "b"]);
    assert_eq!(encoded(&feature, categories(&counts), 999), [0.0; 2]);
    let all = matrix(&[feature], &[&categories(&counts)], &(0..1000).collect::<Vec<_>>());
    assert!(
        all.col_iter()
            .all(|column| column.sum().abs() < 1e-9 && (column.squared_norm_l2() - 1000.0).abs() < 1e-9)
    );
}
