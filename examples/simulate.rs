//! Trains a joint model with both parties in this process, and then scores their rows with it.
//!
//! Run it with `cargo run --release --example simulate`.

use verfed::{Event, Job, Run};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let (model, scores) = (folder.path().join("model"), folder.path().join("scores"));
    let job = Job::load(verfed::demo_job(folder.path(), false)?)?;

    let show_stage = |party: &str, event: Event| {
        if let Event::Stage(stage) = event {
            eprintln!("{party}: {stage}");
        }
    };
    let outcomes = Run::simulate(&job, 0).out(&model).observe(show_stage).train()?;
    let metrics = outcomes.iter().find_map(|outcome| outcome.metrics).ok_or("no row was held out")?;
    println!("AUC {:.3} together, and {:.3} alone", metrics.joint.auc, metrics.alone.auc);
    assert!(metrics.joint.auc > 0.97);

    for outcome in Run::simulate(&job, 0).out(scores).predict(&model)? {
        println!("{outcome}");
        assert_eq!(outcome.rows.common, 569);
    }
    Ok(())
}

#[test]
fn it_runs() {
    main().unwrap();
}
