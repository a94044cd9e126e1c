//! Cuts, stalls and kills at random messages, after which a run must end as if nothing had happened.
//!
//! `VERFED_FAULTS` sets how many there are, and `VERFED_FAULT_SEED` which.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use rand::RngExt;
use verfed_crypto::Prg;

use super::Site;
use crate::workspace::Running;

const SETTINGS: &str = "link = { timeout = 1, wait = 60 }\nprivacy = { label_epsilon = 4, max_epsilon = 4 }";
const TREES: &str = "model = { kind = 'boost', trees = 5, depth = 1, bins = 4 }";
const JOBS: [(&str, &str, &str); 3] =
    [("align", "", "aligned.csv"), ("train", "", "scores.csv"), ("train", TREES, "scores.csv")];
/// The messages at each end of a run, where it opens and closes. They get a third of the faults.
const ENDS: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    Cut,
    Stall,
    Kill,
}

/// A relay between the bank and the shop. What it reads at once counts as a message.
#[derive(Default)]
struct Relay {
    /// The faults to come, the next one last, each with the number of messages that its connection passes first.
    faults: Mutex<Vec<(Fault, usize)>>,
    messages: AtomicUsize,
    wants_kill: AtomicBool,
}

impl Relay {
    fn start(target: String) -> (Arc<Self>, String) {
        let (relay, listener) = (Arc::<Self>::default(), TcpListener::bind("127.0.0.1:0").unwrap());
        let (shared, address) = (relay.clone(), listener.local_addr().unwrap().to_string());
        thread::spawn(move || {
            for (near, far) in
                listener.incoming().filter_map(|near| near.ok().zip(TcpStream::connect(&target).ok()))
            {
                shared.messages.store(0, SeqCst);
                let is_stalled = Arc::new(AtomicBool::new(false));
                for (from, to) in [(near.try_clone().unwrap(), far.try_clone().unwrap()), (far, near)] {
                    let (relay, is_stalled) = (shared.clone(), is_stalled.clone());
                    thread::spawn(move || relay.forward(from, to, &is_stalled));
                }
            }
        });
        (relay, address)
    }

    /// Passes bytes on until a fault. A stalled connection swallows them, and does not even pass its end on.
    fn forward(&self, mut from: TcpStream, mut to: TcpStream, is_stalled: &AtomicBool) {
        let mut buffer = vec![0; 1 << 16];
        to.set_nodelay(true).ok();
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            if is_stalled.load(SeqCst) {
                continue;
            }
            let passed = self.messages.fetch_add(1, SeqCst);
            match self.faults.lock().unwrap().pop_if(|fault| fault.1 == passed) {
                Some((Fault::Stall, _)) => is_stalled.store(true, SeqCst),
                Some((Fault::Cut, _)) => {
                    return [from, to].iter().for_each(|end| drop(end.shutdown(Shutdown::Both)));
                }
                Some((Fault::Kill, _)) => self.wants_kill.store(true, SeqCst),
                None => {}
            }
            if !is_stalled.load(SeqCst) && to.write_all(&buffer[..length]).is_err() {
                break;
            }
        }
        if !is_stalled.load(SeqCst) {
            to.shutdown(Shutdown::Write).ok();
        }
    }
}

/// A site whose bank reaches the node, or else an ordinary shop, through a relay.
struct Trial {
    site: Site,
    relay: Arc<Relay>,
    relay_address: String,
    has_node: bool,
}

impl Trial {
    fn new(has_node: bool) -> Self {
        let mut site = Site::new("", "max_runs_a_day = 100000\naccept = ['columns-from-scores']");
        let (relay, relay_address) = Relay::start(site.address.clone());
        if has_node {
            site.start();
        }
        Self { site, relay, relay_address, has_node }
    }

    /// Runs a command once at each party, while the faults come. Returns how many of them did.
    fn run(&mut self, command: &str, settings: &str, faults: &[(Fault, usize)]) -> usize {
        *self.relay.faults.lock().unwrap() = faults.into();
        let Self { site, .. } = self;
        site.job("job", "bank", settings);
        site.workspace.edit("job.toml", &site.address, &self.relay_address);
        site.workspace.edit(
            "job.toml",
            "key = 'shop.key'",
            &format!("key = 'shop.key', listen = '{}', accept = ['columns-from-scores']", site.address),
        );
        let names = &["bank", "shop"][..2 - usize::from(self.has_node)];
        let mut parties: Vec<Running> = names
            .iter()
            .map(|name| site.workspace.start(&format!("{command} job.toml --as {name} --force")))
            .collect();
        let start = Instant::now();
        while parties.iter_mut().any(|party| party.child.try_wait().unwrap().is_none()) {
            assert!(start.elapsed() < Duration::from_secs(300), "a hang under {faults:?}");
            if self.relay.wants_kill.swap(false, SeqCst) {
                site.start();
            }
            thread::sleep(Duration::from_millis(1));
        }
        for finished in Vec::from_iter(parties.into_iter().map(Running::finish)) {
            assert_eq!(finished.status, Some(0), "{command} under {faults:?}:\n{}", finished.stderr);
        }
        faults.len() - self.relay.faults.lock().unwrap().len()
    }

    /// Returns the bank's table without its pseudonyms, and the shop's part of the bank's model without its name.
    fn results(&self, command: &str, file: &str) -> String {
        let workspace = &self.site.workspace;
        let table = workspace.read(&format!("out/{command}/bank/{file}"));
        if command == "align" {
            return table.lines().map(|line| line.split_once(',').unwrap().1).collect();
        }
        let id = self.site.model_id("out/train");
        let folder =
            if self.has_node { format!("store/partners/bank/models/{id}") } else { "out/train".into() };
        let mut part = workspace.json(&format!("{folder}/shop/model.json"));
        assert_eq!(part["run"].take(), id);
        part["checksum"].take();
        table + &part.to_string()
    }
}

fn setting(name: &str, default: usize) -> usize {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

#[test]
fn a_run_ends_with_the_uninterrupted_result_whatever_befalls_its_link() {
    let rng = &mut Prg::from_seed(&[setting("VERFED_FAULT_SEED", 0) as u8; 32]);
    let each = setting("VERFED_FAULTS", 12).div_ceil(2 * JOBS.len());
    for has_node in [true, false] {
        let (mut trial, kinds) =
            (Trial::new(has_node), &[Fault::Cut, Fault::Stall, Fault::Kill][..2 + usize::from(has_node)]);
        for (command, model, file) in JOBS {
            let settings = &format!("{SETTINGS}\n{model}");
            trial.run(command, settings, &[]);
            let (expected, messages, mut done) =
                (trial.results(command, file), trial.relay.messages.load(SeqCst), 0);
            while done < each {
                let ends = ENDS.min(messages);
                let place = |rng: &mut Prg| match rng.random_range(0..6) {
                    0 => rng.random_range(0..ends),
                    1 => messages - 1 - rng.random_range(0..ends),
                    _ => rng.random_range(0..messages),
                };
                let faults: Vec<_> = (0..3.min(each - done))
                    .map(|_| (kinds[rng.random_range(0..kinds.len())], place(rng)))
                    .collect();
                done += trial.run(command, settings, &faults);
                assert!(trial.results(command, file) == expected, "{command} {model} under {faults:?}");
            }
            println!("{done} faults in `{command}` {model}, with a node: {has_node}");
        }
        assert_eq!(trial.site.workspace.json("out/train/bank/run.json")["privacy"]["spent"], 4.0);
    }
}

#[test]
fn a_reconnected_run_is_charged_once_for_its_noise_its_rows_and_itself() {
    let mut trial = Trial::new(false);
    trial.has_node = true;
    trial.site.configure("", "max_runs_a_day = 2");
    trial.site.start();
    // One of these cuts falls between the charge and the arrival of the noisy sums.
    let cuts: Vec<_> = (4..14).rev().map(|step| (Fault::Cut, 2 * step)).take(9).collect();
    let sums = "privacy = { mechanism = 'sums', label_epsilon = 2, max_epsilon = 2 }";
    assert_eq!(trial.run("train", sums, &cuts), cuts.len());
    assert!(
        trial.run(
            "predict --model out/train",
            "",
            &Vec::from_iter((8..26).step_by(2).rev().map(|place| (Fault::Cut, place)))
        ) > 2
    );
    trial.site.refuse("align", "", "max_runs_a_day");
}
