//! Trains a joint model with both parties in this process, and then scores their rows with it.
//!
//! Run it with `cargo run --release --example simulate`.

use verfed::{Event, Job, Run};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let (model, scores) = (folder.path().join("model"), folder.path().join("scores"));
    let (replace_edited_files, seed) = (false, 0);
    let job = Job::load(verfed::demo_job(folder.path(), replace_edited_files)?)?;

    let show_stage = |party: &str, event: Event| {
        if let Event::Stage(stage) = event {
            eprintln!("{party}: {stage}");
        }
    };
    let outcomes = Run::simulate(&job, seed).out(&model).observe(show_stage).train()?;
    let metrics = outcomes.iter().find_map(|outcome| outcome.metrics).ok_or("no row was held out")?;
    println!("AUC {:.3} together, and {:.3} alone", metrics.joint.auc, metrics.alone.auc);
    assert!(metrics.joint.auc > 0.97);

    for outcome in Run::simulate(&job, seed).out(scores).predict(&model)? {
        println!("{outcome}");
        assert_eq!(outcome.rows.common, 569);
    }
    Ok(())
}

#[test]
fn it_runs() {
    main().unwrap();
}
