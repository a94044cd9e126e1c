//! Runs the target that `TARGET` names, after writing its seeds into `CORPUS`. A panic, or a gigabyte of memory, is a finding.

#![no_main]

use std::alloc::System;
use std::sync::LazyLock;
use std::{env, fs};

use verfed::internal::{TARGETS, Target};

#[global_allocator]
static ALLOCATOR: cap::Cap<System> = cap::Cap::new(System, 1 << 30);

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let (name, all) =
        (env::var("TARGET").unwrap_or_default(), Vec::from_iter(TARGETS.iter().map(|target| target.name)));
    TARGETS.iter().find(|target| target.name == name).unwrap_or_else(|| panic!("the targets are {all:?}"))
});

libfuzzer_sys::fuzz_target!(
    init: {
        for (number, seed) in (TARGET.seeds)().into_iter().enumerate() {
            fs::write(format!("{}/seed-{number}", env::var("CORPUS").unwrap()), seed).unwrap();
        }
    },
    |input: &[u8]| {
        TARGET.accepts(input);
    }
);
