//! The engines that this processor has, and the choice among them.

use std::sync::LazyLock;

use super::Kernel;
#[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
use super::neon;
use super::portable::Portable;
#[cfg(target_arch = "x86_64")]
use super::{avx2, avx512};

/// An implementation of the lanes, which runs the kernels. All send the same bytes and give the same results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Engine(Kind);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    #[cfg(target_arch = "x86_64")]
    Avx512(avx512::Detected),
    #[cfg(target_arch = "x86_64")]
    Avx2(avx2::Detected),
    #[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
    Neon,
    Portable,
}

impl Engine {
    /// The engine that runs on every processor.
    pub const PORTABLE: Self = Self(Kind::Portable);

    /// Lists every engine that this processor can run, from the widest to the portable one.
    pub fn available() -> Vec<Self> {
        let mut kinds = Vec::new();
        #[cfg(target_arch = "x86_64")]
        kinds.extend(avx512::Detected::all().map(Kind::Avx512).chain(avx2::Detected::new().map(Kind::Avx2)));
        #[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
        kinds.extend([Kind::Neon]);
        kinds.into_iter().map(Self).chain([Self::PORTABLE]).collect()
    }

    /// Returns the engine that `VERFED_ENGINE` names, or the widest if it is unset or empty. It is read once.
    /// The error is a message for the user.
    pub fn from_environment() -> Result<Self, String> {
        static CHOICE: LazyLock<Result<Engine, String>> = LazyLock::new(|| {
            let (name, engines) =
                (std::env::var_os("VERFED_ENGINE").unwrap_or_default(), Engine::available());
            engines.iter().copied().find(|engine| name.is_empty() || name == engine.name()).ok_or_else(|| {
                let names: Vec<_> = engines.iter().map(|engine| engine.name()).collect();
                format!(
                    "VERFED_ENGINE is `{}`, which is not an engine of this processor; unset it, or choose \
                     from: {}",
                    name.display(),
                    names.join(", ")
                )
            })
        });
        CHOICE.clone()
    }

    /// Returns the engine of this process, for code below an entry point that has checked
    /// [`from_environment`](Self::from_environment).
    pub fn current() -> Self {
        Self::from_environment().expect("the entry point has checked VERFED_ENGINE")
    }

    /// Returns the name by which `VERFED_ENGINE` selects it.
    pub fn name(self) -> &'static str {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Kind::Avx512(detected) => detected.name(),
            #[cfg(target_arch = "x86_64")]
            Kind::Avx2(_) => "avx2",
            #[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
            Kind::Neon => "neon",
            Kind::Portable => "portable",
        }
    }

    pub(crate) fn run<K: Kernel>(self, kernel: K) -> K::Output {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Kind::Avx512(detected) => detected.run(kernel),
            #[cfg(target_arch = "x86_64")]
            Kind::Avx2(detected) => detected.run(kernel),
            #[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
            Kind::Neon => neon::run(kernel),
            Kind::Portable => kernel.run::<Portable>(),
        }
    }
}
