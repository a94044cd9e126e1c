//! `VERFED_ENGINE`: every engine gives the portable one's scores, whatever the partner runs on.

use verfed_crypto::Engine;

use crate::deployment::{PAIR, deployed};
use crate::workspace::Workspace;

/// Trains and predicts with a process on each of the two engines, and returns both files of scores.
fn scores(workspace: &Workspace, engines: [&str; 2]) -> [String; 2] {
    [("train", ""), ("predict", "--model out/train")].map(|(command, flags)| {
        let start = |party: usize| {
            let arguments = format!("{command} job.toml {flags} --force --as {}", PAIR[party]);
            workspace.start_with(&arguments, &[("VERFED_ENGINE", engines[party])])
        };
        for running in [0, 1].map(start) {
            running.finish().with_status(0);
        }
        for (name, engine) in PAIR.iter().zip(engines) {
            assert_eq!(workspace.json(&format!("out/{command}/{name}/run.json"))["engine"], engine);
        }
        workspace.read(&format!("out/{command}/bank/scores.csv"))
    })
}

#[test]
fn parties_on_different_engines_get_exactly_the_portable_scores() {
    for settings in ["", "[model]\nkind = \"boost\"\nprotocol = \"secureboost\"\ntrees = 2\n"] {
        let workspace = deployed(settings);
        let portable = scores(&workspace, ["portable"; 2]);
        if settings.is_empty() {
            workspace.assert_pooled("out/train/bank/scores.csv");
        }
        for engine in Engine::available().into_iter().filter(|&engine| engine != Engine::PORTABLE) {
            for engines in [[engine.name(), "portable"], ["portable", engine.name()]] {
                assert!(scores(&workspace, engines) == portable, "{engines:?} with {settings:?}");
            }
        }
    }
}

#[test]
fn an_engine_that_the_processor_lacks_is_refused_with_those_that_it_has() {
    let workspace = Workspace::new("");
    let names: Vec<_> = Engine::available().into_iter().map(Engine::name).collect();
    let foreign = if cfg!(target_arch = "aarch64") { "avx2" } else { "neon" };
    for name in [foreign, "fastest"] {
        let running = workspace.start_with("train job.toml --simulate", &[("VERFED_ENGINE", name)]);
        running
            .finish()
            .with_status(2)
            .saying(&format!("VERFED_ENGINE is `{name}`"))
            .saying(&names.join(", "));
        assert!(!workspace.path("out").exists());
    }
}

#[test]
fn an_empty_name_leaves_the_widest_engine() {
    let workspace = Workspace::new("");
    workspace.start_with("align job.toml --simulate", &[("VERFED_ENGINE", "")]).finish().with_status(0);
    assert_eq!(workspace.json("out/align/bank/run.json")["engine"], Engine::available()[0].name());
}
