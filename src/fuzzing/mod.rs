//! The fuzz targets: one for each parser that Verfed has of its own. `fuzz/run` drives them, and the test
//! below alters their seeds.
//!
//! A target takes any bytes. It must not panic, an error must be a short text, and what it reads must hold to
//! the rules that it asserts.

mod settings;
mod stored;
mod tables;

use verfed_core::Result;

/// A parser, and inputs that it accepts.
pub struct Target {
    pub name: &'static str,
    pub run: fn(&[u8]) -> Result<()>,
    pub seeds: fn() -> Vec<Vec<u8>>,
}

pub const TARGETS: &[Target] = &[
    Target { name: "delimited", run: tables::delimited, seeds: || bytes(tables::FILES) },
    Target { name: "values", run: tables::values, seeds: || bytes(tables::VALUES) },
    Target { name: "ids", run: tables::ids, seeds: || bytes(tables::IDS) },
    Target { name: "job", run: settings::job, seeds: || bytes(settings::JOBS) },
    Target { name: "node", run: settings::node, seeds: || bytes(&[settings::NODE]) },
    Target { name: "proposal", run: settings::proposal, seeds: settings::proposals },
    Target { name: "stored", run: stored::open, seeds: stored::seeds },
    #[cfg(fuzzing)]
    Target { name: "messages", run: crate::run::hostile::survive, seeds: crate::run::hostile::seeds },
];

/// The most bytes of an error, besides those of the input that it may quote.
const ERROR_BYTES: usize = 3000;

impl Target {
    /// Runs one input, and returns whether it was accepted.
    pub fn accepts(&self, input: &[u8]) -> bool {
        let Err(error) = (self.run)(input) else { return true };
        let text = error.to_string();
        assert!(!text.is_empty() && text.len() < ERROR_BYTES + 20 * input.len(), "{}: {text}", self.name);
        assert!(!text.contains('\u{1b}'), "a terminal would obey {text:?}");
        false
    }
}

fn bytes(texts: &[&str]) -> Vec<Vec<u8>> {
    texts.iter().map(|&text| text.into()).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::{Index, select};
    use verfed_testing::seeded;

    use super::*;

    /// Texts that mean something to one of the parsers.
    const PIECES: &[&str] = &[
        "",
        "\"",
        "'",
        ",",
        ";",
        "\n",
        "\r",
        "\t",
        " ",
        "\0",
        "\u{1b}",
        "\u{1f}",
        "\u{feff}",
        "-",
        "+",
        ".",
        ":",
        "=",
        "[",
        "]",
        "{",
        "}",
        "*",
        "%",
        "0",
        "-1",
        "1e308",
        "1e-320",
        "nan",
        "inf",
        "18446744073709551615",
        "null",
        "é",
        "１",
        "年",
    ];

    #[test]
    fn every_seed_is_accepted() {
        let errors = |target: &Target| {
            Vec::from_iter(
                (target.seeds)().iter().filter_map(|seed| Some((target.run)(seed).err()?.to_string())),
            )
        };
        assert_eq!(Vec::from_iter(TARGETS.iter().flat_map(errors)), [""; 0]);
    }

    proptest! {
        #![proptest_config(seeded(4000))]

        #[test]
        fn an_altered_seed_is_read_soundly_or_refused_plainly(
            target in 0..TARGETS.len(),
            seed: Index,
            changes in prop::collection::vec((any::<Index>(), 0..4usize, select(PIECES)), 1..4),
        ) {
            let mut input = seed.get(&(TARGETS[target].seeds)()).clone();
            for (place, length, piece) in changes {
                let start = place.index(input.len() + 1);
                input.splice(start..input.len().min(start + length), piece.bytes());
            }
            TARGETS[target].accepts(&input);
        }
    }
}
