//! Deserialisers for settings with a limited range, so that an error points at the value.

use serde::de::Error;
use serde::{Deserialize, Deserializer};

macro_rules! ranged {
    ($($name:ident: $type:ty, $range:expr, $wording:literal;)*) => {$(
        pub fn $name<'de, D: Deserializer<'de>, T: From<$type>>(input: D) -> Result<T, D::Error> {
            let value = <$type>::deserialize(input)?;
            if $range.contains(&value) { Ok(value.into()) } else { Err(D::Error::custom($wording)) }
        }
    )*};
}

ranged! {
    share: f64, 0.0..=1.0, "this is a share, from 0 to 1";
    share_below_one: f64, 0.0..1.0, "this is a share, at least 0 and below 1";
    positive: f64, f64::MIN_POSITIVE..=1e9, "this must be above 0, and at most 1e9";
    delta: f64, 1e-15..=1e-3, "this must be from 1e-15 to 0.001";
    non_negative: f64, 0.0..=1e9, "this must be from 0 to 1e9";
    seconds: f64, 0.1..=1e7, "this is a number of seconds, from 0.1 to 10,000,000";
    step: f64, 0.0..=64.0, "this must be from 0 to 64";
    repetitions: usize, 1..=100_000, "this must be from 1 to 100,000";
    count: usize, 1..=usize::MAX, "this must be at least 1";
    zero_or_one: usize, 0..=1, "this is 0 or 1";
    bin_count: usize, 2..=100, "this must be from 2 to 100";
    at_least_one: f64, 1.0..=1e9, "this must be from 1 to 1e9";
    power: f64, 1.01..=2.0, "this must be from 1.01 to 2; the power 1 is Poisson's";
    precision: u32, 1..=32, "this must be from 1 to 32";
    noise_scale: f64, 0.0..=1000.0, "this must be from 0 to 1,000";
    key_bits: usize, [1024, 2048, 3072], "this is 2048 or 3072, or 1024 in a simulation";
}
