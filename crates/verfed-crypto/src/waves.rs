//! Sines and cosines of the odd multiples of many angles.

use std::f64::consts::TAU;

/// The angles that are worked on together, so that they stay in the first-level cache.
const RUN: usize = 512;

/// Computes `A·sin kθ` for all the angles and then `A·cos kθ`, for each odd `k` and its amplitude `A`. The
/// cosines come first unless `sines_first`. An angle is in units of 2^−64 of a turn.
///
/// It uses only sums and products, so every platform gets the same bits, in constant time.
pub fn odd_harmonics(angles: &[u64], amplitudes: &[f64], sines_first: bool) -> Vec<f64> {
    let mut out = vec![0.0; 2 * amplitudes.len() * angles.len()];
    for (run, part) in angles.chunks(RUN).enumerate() {
        let [mut sines, mut cosines, mut turn_sines, mut turn_cosines] = [[0.0; RUN]; 4];
        for (index, &angle) in part.iter().enumerate() {
            (sines[index], cosines[index]) = sin_cos(angle);
            (turn_sines[index], turn_cosines[index]) = doubled((sines[index], cosines[index]));
        }
        for (harmonic, amplitude) in out.chunks_mut(2 * angles.len()).zip(amplitudes) {
            let (first, second) = harmonic.split_at_mut(angles.len());
            let outputs = if sines_first { [first, second] } else { [second, first] };
            for (output, values) in outputs.into_iter().zip([&sines, &cosines]) {
                for (slot, value) in output[run * RUN..].iter_mut().zip(values) {
                    *slot = amplitude * value;
                }
            }
            for index in 0..part.len() {
                let (sine, cosine) = (sines[index], cosines[index]);
                sines[index] = sine * turn_cosines[index] + cosine * turn_sines[index];
                cosines[index] = cosine * turn_cosines[index] - sine * turn_sines[index];
            }
        }
    }
    out
}

/// Computes a sine and a cosine by Taylor's series at an eighth of the angle, which is then doubled three
/// times. The error is below 10⁻¹².
#[inline(always)]
fn sin_cos(angle: u64) -> (f64, f64) {
    let x = angle as i64 as f64 * (TAU / 8.0 / 2f64.powi(64));
    let series =
        |divisors: [f64; 5]| divisors.iter().rfold(1.0, |rest, divisor| 1.0 - x * x * (1.0 / divisor) * rest);
    let eighth = (x * series([6.0, 20.0, 42.0, 72.0, 110.0]), series([2.0, 12.0, 30.0, 56.0, 90.0]));
    doubled(doubled(doubled(eighth)))
}

#[inline(always)]
fn doubled((sine, cosine): (f64, f64)) -> (f64, f64) {
    (2.0 * sine * cosine, 1.0 - 2.0 * sine * sine)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn they_are_the_standard_librarys() {
        let angles: Vec<u64> =
            (0..600).map(|index| u64::MAX / 599 * index).chain([1 << 63, (1 << 63) - 1]).collect();
        let values = odd_harmonics(&angles, &[2.0; 30], false);
        for (index, value) in values.into_iter().enumerate() {
            let (term, angle) =
                (index / angles.len(), angles[index % angles.len()] as f64 * TAU / 2f64.powi(64));
            let (sine, cosine) = ((term / 2 * 2 + 1) as f64 * angle).sin_cos();
            assert!((value - 2.0 * [cosine, sine][term % 2]).abs() < 1e-10, "{term} {angle}");
        }
    }
}
