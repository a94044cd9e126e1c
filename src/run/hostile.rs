//! Plays a recorded run back to one party, with one message or its model file altered. Whatever the change,
//! the party must finish or stop with an error. The tests below and the fuzz target `messages` both drive it.

use std::fs;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use rand::RngExt;
use tempfile::TempDir;
use verfed_core::{PartyId, Result, Role};
use verfed_crypto::{Id, Prg};
use verfed_data::bands::Lookup;
use verfed_net::{Key, Link, Recorder, Replay, RunId, Transcript};
use verfed_protocols::align::{Plan, SetSize, cached};
use verfed_protocols::context::Context;
use verfed_protocols::lists::{BlindList, KeyedList, TagList};
use verfed_protocols::scoring::lookup::{Admitted, Client, Event, IdStatus, List, Server, TableStatus};

use super::builder::Run;
use super::launch::PartyStart;
use crate::commands::{Results, Setup, align, drift, train};
use crate::job::{Command, Job};
use crate::output::Folder;
use crate::session::Session;

const ROWS: usize = 120;
const IDS: [Id; 3] = [[1; 16], [2; 16], [3; 16]];

const WOE: &str = "model = { cipher = 'plain', l2 = 1 }\nprepare.encode = 'woe'\nselect.max_vif = 5";
const CROSSED: &str =
    "model = { cipher = 'plain', max_passes = 2 }\nprepare.crosses = [['bank.x', 'shop.x']]";
const TREES: &str =
    "model = { cipher = 'plain', kind = 'boost', protocol = 'secureboost', trees = 2, depth = 2, bins = 4 }";
const SEALED_TREES: &str =
    "model = { kind = 'boost', trees = 1, depth = 1, bins = 2, early_stopping = 1, validation = 0.3 }";

/// The command that stands for alignment by a cached list, which otherwise needs a node.
const CACHED_ALIGNMENT: Command = Command::Check;

/// A command, the number of feature parties, and the settings. Together they send every message.
const CASES: [(Command, usize, &str); 21] = [
    (Command::Align, 1, "align = { protocol = 'ecdh', min_overlap = 1 }"),
    (Command::Align, 1, "align.protocol = 'rsa'"),
    (Command::Align, 2, "align.protocol = 'ot'"),
    (Command::Train, 2, WOE),
    (Command::Train, 1, CROSSED),
    (Command::Train, 1, TREES),
    (Command::Train, 2, TREES),
    (Command::Train, 1, "model.max_passes = 1"),
    (
        Command::Train,
        1,
        "model = { protocol = 'noisy-residuals', optimizer = 'sgd', epochs = 1, batch_size = 99, key_bits = 1024 }",
    ),
    (
        Command::Train,
        1,
        "model = { protocol = 'encrypted-residuals', cipher = 'paillier', key_bits = 1024, max_passes = 1 }\nparties.trust.role = 'arbiter'",
    ),
    (Command::Drift, 1, WOE),
    (Command::Drift, 1, CROSSED),
    (Command::Drift, 1, TREES),
    (Command::Serve, 2, ""),
    (Command::Train, 2, "model = { max_passes = 2, l2 = 0 }"),
    (Command::Train, 1, SEALED_TREES),
    (Command::Train, 2, "model = { cipher = 'plain', kind = 'tweedie', standard_errors = true }"),
    (Command::Train, 1, "model = { cipher = 'plain', kind = 'one-vs-rest', max_passes = 2 }"),
    (
        Command::Train,
        1,
        "model = { cipher = 'plain', kind = 'boost', objective = 'poisson', trees = 1, depth = 1, bins = 2 }",
    ),
    (Command::Serve, 2, "score.lookup = 'blind'"),
    (CACHED_ALIGNMENT, 1, ""),
];

struct Recording {
    command: Command,
    folder: TempDir,
    job: Job,
    keys: Vec<Arc<Key>>,
    received: Vec<Transcript>,
}

/// Replays one alteration, for the fuzzer.
///
/// The input is a case, a party, a kind of change, two bytes for the message or line, two for the
/// place in it, and the new bytes.
#[cfg(fuzzing)]
pub fn survive(input: &[u8]) -> Result<()> {
    let [case, party, change, a, b, c, d, new @ ..] = input else { return Ok(()) };
    let recording = Recording::of(usize::from(*case));
    let party =
        recording.job.roster.ids().nth(usize::from(*party) % recording.received.len()).expect("a party");
    let (which, place) =
        (usize::from(u16::from_le_bytes([*a, *b])), usize::from(u16::from_le_bytes([*c, *d])));
    recording.replay(party, *change % 5, which, place, new)
}

/// Lists an input for each case and party that changes nothing.
#[cfg(fuzzing)]
pub fn seeds() -> Vec<Vec<u8>> {
    (0..CASES.len() as u8)
        .flat_map(|case| (0..3).map(move |party| vec![case, party, 0, 0, 0, 0, 0]))
        .collect()
}

impl Recording {
    fn of(case: usize) -> &'static Self {
        static ALL: [OnceLock<Recording>; CASES.len()] = [const { OnceLock::new() }; CASES.len()];
        ALL[case % CASES.len()]
            .get_or_init(|| Self::record(CASES[case % CASES.len()]).expect("an honest run"))
    }

    fn record((command, partners, settings): (Command, usize, &str)) -> Result<Self> {
        let folder = tempfile::tempdir().expect("a folder");
        let job = write_job(folder.path(), partners, settings)?;
        if command == Command::Drift {
            Run::simulate(&job, 0).out(folder.path()).train()?;
        }
        let run = Run::simulate(&job, 0).out(folder.path().join("honest"));
        let mut live = run.simulated_parties(command, 0, |keys| {
            verfed_net::loopback(&job.roster, keys, Duration::from_secs(60))
        })?;
        let (keys, mut recorders) = (live.iter().map(|party| party.setup.key.clone()).collect(), Vec::new());
        for party in &mut live {
            party.rng = generator(party.link.me());
            recorders.push(Recorder::attach(&mut party.link));
        }
        run.run_parties(live, &|setup, session, out| perform(setup, session, out, folder.path()))?;
        Ok(Self { command, folder, job, keys, received: recorders.iter().map(Recorder::take).collect() })
    }

    /// Reads the text of a party's model, for a command that applies one.
    fn model(&self, party: PartyId) -> Option<String> {
        fs::read_to_string(self.folder.path().join(self.job.roster.name(party)).join("model.json")).ok()
    }

    fn replay(&self, party: PartyId, change: u8, which: usize, place: usize, new: &[u8]) -> Result<()> {
        let (messages, mut replay) = (&self.received[party.index()].0, Vec::new());
        for (index, (name, bytes)) in messages.iter().enumerate() {
            let mut bytes = bytes.clone();
            let from = place % bytes.len().max(1);
            match Some(change).filter(|_| index == which % messages.len()) {
                Some(0) => bytes[from..].iter_mut().zip(new).for_each(|(old, new)| *old = *new),
                Some(1) => {
                    bytes[from..].iter_mut().zip(new.iter().cycle()).for_each(|(old, new)| *old = *new)
                }
                Some(2) => drop(bytes.splice(from..bytes.len().min(from + 1), new.iter().copied())),
                Some(3) => replay.extend(new),
                _ => {}
            }
            Replay::write(name, &bytes, &mut replay);
        }

        let (out, name) = (tempfile::tempdir().expect("a folder"), self.job.roster.name(party));
        let model = out.path().join("model");
        if let Some(text) = self.model(party) {
            let text = if change == 4 { with_value(&text, which, new) } else { text };
            fs::create_dir_all(model.join(name))
                .and_then(|()| fs::write(model.join(name).join("model.json"), text))
                .expect("a file");
        }
        let run = Run::simulate(&self.job, 0).out(out.path());
        let setup = run.setup(self.command, party, run.private(party)?, self.keys[party.index()].clone());
        let (pins, link) = (
            self.keys.iter().map(|key| key.fingerprint()).collect(),
            Link::replaying(self.job.roster.clone(), party, replay),
        );
        let start = PartyStart { rng: generator(party), ..PartyStart::new(setup, pins, link) };
        run.run_parties(vec![start], &|setup, session, folder| perform(setup, session, folder, &model))
            .map(drop)
    }
}

fn perform(setup: &Setup, session: &mut Session, folder: &mut Folder, model: &Path) -> Result<Results> {
    match setup.command {
        Command::Align => align::run(setup, session, folder),
        Command::Train => train::run(setup, session, folder),
        Command::Drift => drift::run(setup, session, folder, model),
        CACHED_ALIGNMENT => {
            let run = session.open_silently(None)?;
            align_by_cached_list(setup, &mut session.context, run).map(|()| Results::default())
        }
        _ => {
            session.open_silently(None)?;
            look_up(&mut session.context, setup.job.agreement.score.lookup).map(|()| Results::default())
        }
    }
}

/// Aligns three ids against a short list, which claims to be long enough to cache.
fn align_by_cached_list(setup: &Setup, context: &mut Context, run: RunId) -> Result<()> {
    let (is_label, memory) = (context.role() == Role::Label, setup.private.table.memory);
    let size = SetSize::new(if is_label { IDS.len() } else { 10_000 }, memory);
    let plan = Plan::agree(context, &setup.job.agreement.align, size, &setup.key.secret(), run)?;
    if is_label {
        if let Some(mut list) = cached::accept(&mut context.link, &plan, memory, TagList::default)? {
            cached::receive_update(&mut context.link, &plan, &mut list)?;
            cached::finder(context, &list, &IDS)?;
        }
    } else if let Some(held) = cached::offer(&mut context.link, &plan, true, memory)? {
        let list = keyed_list(context)?;
        cached::keyholder(context, &plan, held, &list, &list)?;
    }
    Ok(())
}

fn keyed_list(context: &mut Context) -> Result<KeyedList> {
    Ok(KeyedList::new([0; 32], 0, Vec::new()).updated(context, &IDS[1..])?.expect("its ids are new"))
}

/// Runs one round of online scoring, up to the choice of ids.
fn look_up(context: &mut Context, kind: Lookup) -> Result<()> {
    if context.role() == Role::Label {
        let mut client = Client::new(&context.link, kind, |_| 8);
        return [&[][..], &[], &IDS].into_iter().try_for_each(|ids| client.look_up(context, ids).map(drop));
    }
    let list = Some(Arc::new(match kind {
        Lookup::Known => List::Known(keyed_list(context)?),
        Lookup::Blind => List::Blind(BlindList::new(context, &IDS[1..], vec![0; 16], 0)?),
    }));
    let mut server = Server::default();
    loop {
        match server.next(
            context,
            || (TableStatus::default(), list.clone()),
            |_, tests| Ok(Admitted { tests, limit: None }),
        )? {
            Event::Named(ids) if ids.is_empty() => return Ok(()),
            Event::Named(ids) => {
                return Server::reply(&mut context.link, vec![IdStatus::Known; ids.len()]).map(drop);
            }
            Event::Tested(_) if kind == Lookup::Blind => return Ok(()),
            Event::Tested(_) | Event::Connect => {}
        }
    }
}

fn write_job(folder: &Path, partners: usize, settings: &str) -> Result<Job> {
    // Unless a case is about alignment, it takes the protocol that starts most quickly.
    let mut job = format!(
        "{settings}\n{}\n",
        if settings.starts_with("align") { "" } else { "align.protocol = 'ecdh'" }
    );
    let mut rng = Prg::from_seed(&[0; 32]);
    for name in &["bank", "shop", "telco"][..=partners] {
        let mut row = |row: usize| {
            format!(
                "{row},{},{},level {}\n",
                row % 2,
                rng.random_range(0..9) + 3 * (row % 2),
                rng.random_range(0..3)
            )
        };
        fs::write(
            folder.join(format!("{name}.csv")),
            format!("id,y,x,kind\n{}", (0..ROWS).map(&mut row).collect::<String>()),
        )
        .expect("a file");
        let (role, own) = if *name == "bank" {
            ("label", "label = 'y'")
        } else {
            ("features", "drop = 'y', share_names = true, share_bins = true")
        };
        job += &format!(
            "parties.{name} = {{ role = '{role}', private = {{ data = '{name}.csv', id = 'id', {own} }} }}\n"
        );
    }
    crate::job::parse_job(&folder.join("job.toml"), job)
}

fn generator(party: PartyId) -> Prg {
    Prg::from_seed(&[party.index() as u8; 32])
}

/// A model file has a value a line. With no new value, the line is left out. The checksum is made to fit.
fn with_value(model: &str, line: usize, new: &[u8]) -> String {
    let mut lines: Vec<_> = model.lines().map(String::from).collect();
    let count = lines.len();
    let line = &mut lines[line % count];
    let (key, comma) =
        (&line[..line.find("\": ").map_or(0, |at| at + 3)], if line.ends_with(',') { "," } else { "" });
    *line =
        if new.is_empty() { String::new() } else { format!("{key}{}{comma}", String::from_utf8_lossy(new)) };
    crate::store::model::with_renewed_checksum(&lines.join("\n"))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;
    use verfed_core::Fault;
    use verfed_testing::seeded;

    use super::*;

    /// Messages in which any bytes are valid, each with the error that an honest peer could also have caused
    /// by them. Any message may spoil a share, and so the one bit that the test for separation opens.
    const PLAUSIBLE: [(&str, &str); 8] = [
        ("", "separate the labels"),
        ("blind signatures", "no id in common"),
        ("transfer choices", "no id in common"),
        ("tags", "no id in common"),
        ("tags", "`min_overlap`"),
        ("keyed ids", "`min_overlap`"),
        ("count", "`min_overlap`"),
        ("encrypted parts", "SGD diverged"),
    ];

    #[test]
    fn every_kind_of_message_is_documented_and_a_damaged_one_is_the_peers_fault() {
        let (mut seen, mut refused, mut rng) = (BTreeSet::new(), 0, Prg::from_seed(&[9; 32]));
        for recording in (0..CASES.len()).map(Recording::of) {
            for party in recording.job.roster.ids() {
                let messages = recording.received[party.index()].0.iter().enumerate();
                let role = recording.job.roster.role(party) as u8;
                let is_blind = recording.job.agreement.score.lookup == Lookup::Blind;
                let fresh: Vec<_> = messages
                    .filter(|(_, (name, bytes))| seen.insert((*name, role, is_blind, bytes.len() > 8)))
                    .collect();
                recording.replay(party, 3, 0, 0, &[]).expect("an unaltered recording plays to its end");
                for (which, (name, _)) in fresh {
                    assert!(include_str!("../../docs/security.md").contains(&format!("`{name}`")), "{name}");
                    let (noise, huge) = (rng.bytes::<7>(), [&[0xff; 8][..], &[0x7f]].concat());
                    let stray = recording
                        .replay(party, 3, which, 0, &[0xee; 5])
                        .expect_err("bytes that are no frame");
                    assert_eq!(stray.fault(), Fault::Peer, "before `{name}`: {stray}");
                    for (change, place, new) in [
                        (1, 0, &[0][..]),
                        (1, 0, &[0x7f]),
                        (0, rng.random_range(0..9999), &noise),
                        (2, rng.random_range(0..3), &huge),
                    ] {
                        let Err(error) = recording.replay(party, change, which, place, new) else { continue };
                        let is_plausible = |(message, cause): &(&str, &str)| {
                            name.ends_with(message) && error.to_string().contains(cause)
                        };
                        let expected =
                            if PLAUSIBLE.iter().any(is_plausible) { Fault::Own } else { Fault::Peer };
                        assert_eq!(error.fault(), expected, "`{name}`: {error}");
                        refused += 1;
                    }
                }
            }
        }
        assert!(refused > 2 * seen.len(), "{refused} refusals of {} kinds", seen.len());
    }

    proptest! {
        #![proptest_config(seeded(100))]

        #[test]
        fn a_model_with_any_value_changed_is_used_or_refused(
            case in 10..13usize, party in 0..2usize, line in 0..65_536usize,
            new in prop::sample::select(vec!["", "0", "-1", "3", "300", "1e308", "-1e308", "18446744073709551615", "null", "\"\""]),
        ) {
            let (recording, party) = (Recording::of(case), PartyId::at(party));
            let file = tempfile::NamedTempFile::new().unwrap();
            fs::write(&file, with_value(&recording.model(party).unwrap(), line, new.as_bytes())).unwrap();
            let result = recording.replay(party, 4, line, 0, new.as_bytes());
            if crate::store::model::load(file.path()).is_err() {
                let error = result.unwrap_err();
                prop_assert!(error.fault() == Fault::Own && error.to_string().contains("model.json"), "{error}");
            } else if let Err(error) = result {
                // Another sound model may not fit this table, or the messages that were recorded.
                prop_assert_ne!(error.fault(), Fault::Network);
            }
        }
    }
}
