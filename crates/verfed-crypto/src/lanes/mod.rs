//! Eight 64-bit lanes: AVX-512 with or without IFMA, AVX2, NEON, and a portable twin.
//!
//! Arithmetic is written as a [`Kernel`] over [`Lanes`], and compiled for each engine.
//! [`Engine::run`] is the only place that chooses, and this module holds all `unsafe` code.

// Other processors have only the portable engine, which needs no `Register`.
#![cfg_attr(not(any(target_arch = "x86_64", target_feature = "neon")), allow(dead_code))]

#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
mod avx2;
#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
mod avx512;
mod engine;
mod floats;
mod group;
mod kernel;
mod limbs;
#[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
#[allow(unsafe_code)]
mod neon;
mod octet;
mod portable;
mod register;
mod squares;
#[cfg(test)]
mod tests;
mod vector;

pub use engine::Engine;
pub(crate) use floats::FloatModulus;
pub(crate) use kernel::Kernel;
pub(crate) use limbs::{Limbs, MAX_TILE};
pub(crate) use octet::Octet;
pub(crate) use register::Register;
pub(crate) use squares::{TransposeSquares, transpose_squares};
pub(crate) use vector::{LOW_52, Lanes};
