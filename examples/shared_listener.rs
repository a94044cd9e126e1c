//! One shop aligns with two banks at the same time, on one port and in one process.
//!
//! The banks would run on their own machines; here each is a thread. Run it with
//! `cargo run --release --example shared_listener`.

use std::error::Error;
use std::net::TcpListener;
use std::path::Path;
use std::{fs, thread};

use verfed::{Job, Listener, Run, ThreadPoolBuilder};

fn main() -> Result<(), Box<dyn Error>> {
    let folder = tempfile::tempdir()?;
    let folder = folder.path();
    let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
    let shop = party(folder, "shop", "features", 0..1000)? + &format!("address = '{address}'\n");
    let mut jobs = Vec::new();
    for (bank, customers) in [("north", 900..1200), ("south", 750..1100)] {
        let path = folder.join(format!("{bank}.toml"));
        fs::write(&path, party(folder, bank, "label", customers)? + &shop)?;
        jobs.push((bank, Job::load(path)?));
    }

    let listener = &Listener::bind(&[&jobs[0].1, &jobs[1].1], "shop")?;
    let common = thread::scope(|scope| {
        let mut at_shop = Vec::new();
        for (bank, job) in &jobs {
            let out = move || folder.join(bank);
            scope.spawn(move || Run::as_party(job, bank).out(out()).align().expect("the bank aligns"));
            at_shop.push(scope.spawn(move || {
                let mut pool = ThreadPoolBuilder::new().num_threads(1).build().expect("a thread starts");
                Run::as_party(job, "shop").listener(listener).thread_pool(&mut pool).out(out()).align()
            }));
        }
        let outcomes = at_shop.into_iter().map(|thread| thread.join().expect("the shop does not panic"));
        outcomes.map(|outcomes| Ok(outcomes?[0].rows.common)).collect::<Result<Vec<_>, verfed::Error>>()
    })?;
    println!("The shop shares {} customers with north, and {} with south.", common[0], common[1]);
    assert_eq!(common, [100, 250]);
    Ok(())
}

/// Writes a party's key and its list of customers, and returns its table of the job.
fn party(
    folder: &Path,
    name: &str,
    role: &str,
    customers: std::ops::Range<u32>,
) -> Result<String, Box<dyn Error>> {
    let fingerprint = verfed::keygen(folder.join(format!("{name}.key")))?;
    let rows: String = customers.map(|number| format!("customer-{number}\n")).collect();
    fs::write(folder.join(format!("{name}.csv")), format!("id\n{rows}"))?;
    Ok(format!(
        "[parties.{name}]\nrole = '{role}'\nfingerprint = '{fingerprint}'\n\
         private = {{ key = '{name}.key', data = '{name}.csv', id = 'id' }}\n"
    ))
}

#[test]
fn it_runs() {
    main().unwrap();
}
