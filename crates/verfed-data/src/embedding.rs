//! Clipping an embedding's norm, and adding Gaussian noise to it at its owner.

use std::f64::consts::TAU;

use rand::RngExt;
use rand::distr::OpenClosed01;
use serde::Deserialize;
use verfed_crypto::Secret;

/// The clipping and noise for one embedding: an entry of the `embeddings` table.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EmbeddingPrivacy {
    /// The largest norm that a vector keeps.
    pub clip: f64,
    pub epsilon: Option<f64>,
    pub delta: Option<f64>,
}

impl EmbeddingPrivacy {
    /// Checks that the settings are in range, and that `epsilon` and `delta` come together.
    pub fn check(&self) -> Result<(), &'static str> {
        match (self.epsilon, self.delta) {
            _ if !(1e-9..=1e9).contains(&self.clip) => Err("`clip` is a norm, from 1e-9 to 1e9"),
            (None, None) => Ok(()),
            (Some(epsilon), Some(delta)) if (1e-3..=1e6).contains(&epsilon) && delta > 0.0 && delta < 1.0 => {
                Ok(())
            }
            _ => Err("noise needs both `epsilon`, from 0.001 up, and `delta`, between 0 and 1"),
        }
    }

    /// Describes the privacy guarantee for one row's vector, if there is noise.
    pub fn guarantee(&self) -> Option<String> {
        let (epsilon, delta) = self.epsilon.zip(self.delta)?;
        Some(format!(
            "clipped to norm {} with noise of deviation {:.3}, for ε = {epsilon} and δ = {delta:e}",
            self.clip,
            self.deviation()
        ))
    }

    /// Clips a vector and adds noise to it. The noise is a keyed hash of the id and the vector, so a rerun or
    /// a second score repeats it.
    pub fn apply(&self, vector: &mut [f64], id: &str, secret: &Secret) {
        let settings = [self.clip, self.deviation()];
        let mut rng = secret
            .derive(bytemuck::bytes_of(&settings))
            .derive(id)
            .derive(bytemuck::cast_slice(vector))
            .generator();
        let shrink = (self.clip / vector.iter().fold(0.0, |norm: f64, &value| norm.hypot(value))).min(1.0);
        for value in vector {
            let normal =
                (-2.0 * rng.sample::<f64, _>(OpenClosed01).ln()).sqrt() * (TAU * rng.random::<f64>()).cos();
            *value = shrink * *value + settings[1] * normal;
        }
    }

    /// Returns the noise's standard deviation `σ`.
    ///
    /// Two clipped vectors are at most `Δ = 2·clip` apart. The noise then gives `ρ = Δ²/2σ²` in
    /// zero-concentrated privacy, and so `ε = ρ + 2√(ρ·ln(1/δ))` (Bun and Steinke, 2016).
    fn deviation(&self) -> f64 {
        self.epsilon.zip(self.delta).map_or(0.0, |(epsilon, delta)| {
            let root_rho = (epsilon - delta.ln()).sqrt() - (-delta.ln()).sqrt();
            2.0 * self.clip / (2f64.sqrt() * root_rho)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clipping_shortens_only_long_vectors() {
        for (mut vector, expected) in
            [([3.0, -4.0], [1.5, -2.0]), ([0.3, 0.4], [0.3, 0.4]), ([0.0; 2], [0.0; 2])]
        {
            EmbeddingPrivacy { clip: 2.5, epsilon: None, delta: None }.apply(
                &mut vector,
                "id",
                &Secret::new(b""),
            );
            assert_eq!(vector, expected);
        }
    }

    #[test]
    fn the_noise_is_normal_of_the_stated_size_and_repeats_for_one_row_only() {
        let noise = |id| {
            let mut vector = vec![0.0; 20_000];
            EmbeddingPrivacy { clip: 0.5, epsilon: Some(1.0), delta: Some(1e-5) }.apply(
                &mut vector,
                id,
                &Secret::new(b"key"),
            );
            vector
        };
        // σ = 4.90 gives ρ = 0.0208, and 0.0208 + 2√(0.0208 × 11.51) = 1.
        let within = |sigmas: f64| {
            noise("a").iter().filter(|value| value.abs() < 4.90 * sigmas).count() as f64 / 20_000.0
        };
        assert!((within(1.0) - 0.6827).abs() < 0.01 && (within(2.0) - 0.9545).abs() < 0.005);
        assert!(noise("a") == noise("a") && noise("a") != noise("b"));
    }
}
