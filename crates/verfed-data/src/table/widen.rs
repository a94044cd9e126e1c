//! FLOAT and DECIMAL values as the `f64` that their decimal text stands for.

/// The powers of ten that an `f64` holds exactly, so that scaling by one rounds only once.
const POWERS: [f64; 23] = [
    1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18,
    1e19, 1e20, 1e21, 1e22,
];

/// Returns the value of the float's shortest decimal, so that a FLOAT 0.1 equals a text file's `0.1`.
pub fn float(value: f32) -> f64 {
    let exact = f64::from(value);
    if exact == 0.0 || !exact.is_finite() {
        return exact;
    }
    if !(1e-12..1e15).contains(&exact.abs()) {
        // Out here the powers of ten or the products are not exact.
        return ryu::Buffer::new().format(value).parse().unwrap_or(exact);
    }
    // 1233/4096 is log₁₀ 2, so this is the decimal exponent or one less.
    let exponent = (((value.to_bits() >> 23 & 0xff) as i32 - 127) * 1233) >> 12;
    // At most one decimal of six digits rounds to a given float, so shorter ones need no trial.
    let rounded = |places| scaled(scaled(exact, places).round_ties_even(), -places);
    (4 - exponent..=8 - exponent).map(rounded).find(|&decimal| decimal as f32 == value).unwrap_or(exact)
}

/// Computes `units / 10^scale`, rounded correctly if it has up to 15 significant digits.
pub fn decimal(mut units: i128, mut scale: i8) -> f64 {
    while units.unsigned_abs() >> f64::MANTISSA_DIGITS > 0 && scale > 0 && units % 10 == 0 {
        (units, scale) = (units / 10, scale - 1);
    }
    scaled(units as f64, -i32::from(scale))
}

/// Computes `number · 10^places`.
fn scaled(number: f64, places: i32) -> f64 {
    let power =
        POWERS.get(places.unsigned_abs() as usize).copied().unwrap_or_else(|| 10f64.powi(places.abs()));
    if places < 0 { number / power } else { number * power }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use verfed_testing::seeded;

    use super::*;

    fn printed(value: f32) -> f64 {
        ryu::Buffer::new().format(value).parse().unwrap()
    }

    #[test]
    fn floats_beside_powers_of_two_and_ten_widen_as_they_print() {
        let powers =
            (-149..128).map(|power| 2f64.powi(power)).chain((-45..39).map(|power| 10f64.powi(power)));
        for value in powers.map(|power| power as f32).flat_map(|at| [at.next_down(), at, at.next_up()]) {
            assert_eq!(float(value), printed(value), "{value:e}");
        }
        assert_eq!([0.1, -1234.56].map(float), [0.1, -1234.56]);
    }

    proptest! {
        #![proptest_config(seeded(512))]

        #[test]
        fn any_float_widens_as_it_prints(first in 0..0x7f00_0000u32) {
            for value in (first..first + 100).map(f32::from_bits) {
                prop_assert_eq!((float(value), float(-value)), (printed(value), -printed(value)));
            }
        }

        #[test]
        fn a_decimal_widens_as_it_prints(
            units in -999_999_999_999_999..=999_999_999_999_999i128,
            scale in 0..8i8,
            zeros in 0..15i8,
        ) {
            let expected: f64 = format!("{units}e-{scale}").parse().unwrap();
            prop_assert_eq!(decimal(units * 10i128.pow(zeros as u32), scale + zeros), expected);
        }
    }
}
