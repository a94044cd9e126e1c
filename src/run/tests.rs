//! What a whole run sends, read off the parties' transcripts.

use std::collections::{BTreeSet, HashSet};
use std::fs;

use rand::RngExt;
use verfed_core::Role;
use verfed_data::target::Target;
use verfed_net::{Key, Recorder, memory};
use verfed_protocols::labels::TrueLabels;
use verfed_testing::{TIMEOUT, generator, private};

use super::launch::PartyStart;
use super::*;
use crate::checkpoint::{Digest, Saved};
use crate::commands::{features, train};
use crate::job::{Command, Job};
use crate::store::checkpoint;

const ROWS: usize = 400;

struct Rehearsal {
    folder: tempfile::TempDir,
    /// Each row's id, label, and one value of each party.
    rows: Vec<(String, bool, [f64; 2])>,
}

impl Rehearsal {
    fn new() -> Self {
        let mut rng = generator(1);
        let row = |row| {
            let values = [(); 2].map(|()| rng.random_range(1000.0..2000.0));
            (
                format!("customer-{row:06}"),
                values[0] + values[1] + rng.random_range(-500.0..500.0) > 3000.0,
                values,
            )
        };
        Self { rows: (0..ROWS).map(row).collect(), folder: tempfile::tempdir().unwrap() }
    }

    /// Trains with fixed generators, and returns what the bank and the shop each received.
    fn transcripts(&self, settings: &str) -> Vec<Vec<(&'static str, Vec<u8>)>> {
        let path = |name| self.folder.path().join(name);
        let bank: String =
            self.rows.iter().map(|(id, label, values)| format!("{id},{label},{}\n", values[0])).collect();
        let shop: String = self.rows.iter().map(|(id, _, values)| format!("{id},{}\n", values[1])).collect();
        fs::write(path("loans.csv"), format!("id,defaulted,salary\n{bank}")).unwrap();
        fs::write(path("orders.csv"), format!("id,spending\n{shop}")).unwrap();
        let parties = "\
            parties.bank = { role = 'label', \
                private = { data = 'loans.csv', id = 'id', label = 'defaulted' } }
            parties.shop = { role = 'features', private = { data = 'orders.csv', id = 'id' } }";
        fs::write(path("job.toml"), format!("{parties}\n{settings}")).unwrap();

        let job = Job::load(path("job.toml")).unwrap();
        let run = Run::simulate(&job, 0).out(path("out")).force(true);
        let mut parties =
            run.simulated_parties(Command::Train, 0, |_| Ok(memory::connect(&job.roster, TIMEOUT))).unwrap();
        let record = |(index, party): (usize, &mut PartyStart)| {
            party.rng = generator(index);
            Recorder::attach(&mut party.link)
        };
        let recorders: Vec<_> = parties.iter_mut().enumerate().map(record).collect();
        run.run_parties(parties, &train::run).unwrap();
        recorders.iter().map(|recorder| recorder.take().0).collect()
    }

    /// Returns the kinds of message that hold an id, a name, a value or the labels, in any plain form.
    fn leaks(&self, settings: &str) -> BTreeSet<&'static str> {
        let mut needles: HashSet<[u8; 8]> =
            HashSet::from([*b"customer", *b"defaulte", *b"spending", *b"loans.cs", *b"orders.c"]);
        for value in self.rows.iter().flat_map(|row| row.2) {
            needles.extend([
                value.to_le_bytes(),
                value.to_be_bytes(),
                *value.to_string().as_bytes().first_chunk().unwrap(),
            ]);
        }
        // The labels' order is secret, so look for a run of small integers of any width.
        let spells_labels =
            |bytes: &[u8]| bytes.split(|byte| ![0, 1, 0xff].contains(byte)).any(|run| run.len() >= ROWS / 2);
        let leaks = |(name, bytes): &(&str, Vec<u8>)| {
            bytes.windows(8).any(|window| needles.contains(window))
                || *name != "held out" && spells_labels(bytes)
        };
        self.transcripts(settings).concat().into_iter().filter(leaks).map(|(name, _)| name).collect()
    }
}

#[test]
fn a_transcript_holds_no_id_label_or_feature_value() {
    let rehearsal = Rehearsal::new();
    assert_eq!(rehearsal.leaks("model.max_passes = 3"), BTreeSet::new());
    for job in [
        "prepare.encode = 'woe'\nselect.max_vif = 5",
        "split.test = 0.1\nprepare.crosses = [['bank.salary', 'shop.spending']]",
    ] {
        // A cross names its columns in the agreement.
        let leaks = rehearsal.leaks(&format!("model.max_passes = 2\n{job}"));
        assert!(leaks.iter().all(|&name| name == "terms" && job.contains("crosses")), "{leaks:?}");
    }
    assert_eq!(
        rehearsal.leaks("model.cipher = 'plain'\nprepare.encode = 'woe'"),
        BTreeSet::from(["ciphertexts"]),
        "the search finds a real leak"
    );
}

#[test]
fn only_held_out_rows_are_scored_and_their_parts_are_rounded() {
    let bank = &Rehearsal::new().transcripts("model.cipher = 'plain'")[0];
    let parts: Vec<i64> =
        bytemuck::pod_collect_to_vec(&bank.iter().find(|message| message.0 == "score parts").unwrap().1);
    assert_eq!(parts.len(), ROWS * 3 / 10);
    assert!(parts.iter().all(|part| part % (1 << 38) == 0) && parts.iter().any(|part| part % (1 << 39) != 0));
}

#[test]
fn under_privacy_a_partner_cannot_tell_true_labels_that_give_the_same_flipped_ones() {
    let (first, mut second) = (Rehearsal::new(), Rehearsal::new());
    let ids: Vec<_> = first.rows.iter().map(|row| row.0.as_str()).collect();
    let secret = Key::simulated("bank", 0).secret();
    let [if_false, if_true] = [false, true].map(|label| {
        TrueLabels::new(Target::binary(vec![label; ROWS]), &private(1.0), "").release(&ids, &secret)
    });
    let free: Vec<_> = (0..ROWS).filter(|&row| if_false.classes()[row] == if_true.classes()[row]).collect();
    assert!(free.len() > ROWS / 4);
    for row in free {
        second.rows[row].1 ^= true;
    }

    for settings in [
        "",
        "privacy.correction = 'calibrate'\nmodel.cipher = 'plain'",
        "model = { protocol = 'open' }",
        "model = { kind = 'boost', cipher = 'plain', trees = 6, early_stopping = 2, row_sample = 0.8 }",
        "model.cipher = 'plain'\nprepare.encode = 'woe'\nselect = { min_iv = 0.01, max_vif = 5 }",
        "model = { protocol = 'noisy-residuals', optimizer = 'sgd', epochs = 2, key_bits = 1024 }",
    ] {
        let settings = format!("privacy.label_epsilon = 1\n{settings}");
        assert!(first.transcripts(&settings)[1] == second.transcripts(&settings)[1], "{settings}");
    }
    let public = "model.cipher = 'plain'";
    assert!(first.transcripts(public)[1] != second.transcripts(public)[1], "without privacy it can");
}

#[test]
fn under_noise_on_sums_a_partner_cannot_tell_labels_that_give_the_same_noisy_vector() {
    let [mut first, mut second] = [Rehearsal::new(), Rehearsal::new()];
    for row in first.rows.iter_mut().chain(&mut second.rows) {
        row.2 = row.2.map(|value| (value / 250.0).floor());
    }
    let settings = "privacy = { label_epsilon = 2, mechanism = 'sums' }";
    let seen = first.transcripts(settings).remove(1);
    // Training rows with equal columns swap their labels, and every held-out label changes.
    let scores = fs::read_to_string(first.folder.path().join("out/bank/scores.csv")).unwrap();
    let trains = |row: &usize| !scores.contains(&first.rows[*row].0);
    for row in 0..ROWS {
        let mut alike = (1..=ROWS)
            .map(|step| (row + step) % ROWS)
            .filter(|&other| first.rows[other].2 == first.rows[row].2);
        second.rows[row].1 =
            if trains(&row) { first.rows[alike.find(trains).unwrap()].1 } else { !first.rows[row].1 };
    }
    assert!((0..ROWS).filter(trains).filter(|&row| first.rows[row].1 != second.rows[row].1).count() > 20);

    let other = second.transcripts(settings).remove(1);
    let differing: Vec<_> =
        seen.iter().zip(&other).filter(|(one, other)| one != other).map(|(one, _)| one.0).collect();
    assert_eq!(
        (differing, seen.len()),
        (vec!["ciphertexts"], other.len()),
        "only the encrypted labels differ"
    );
}

#[test]
fn a_transcript_of_several_label_parties_holds_no_counts() {
    let (folder, mut job) = (tempfile::tempdir().unwrap(), String::new());
    let write = |name: &str, text: String| fs::write(folder.path().join(name), text).unwrap();
    // Each lender's rows and positives, in the shop's first bin and in its second.
    let counts = [[(311, 103), (347, 59)], [(409, 131), (373, 71)], [(431, 149), (389, 83)]];
    let mut shop = "id,x\n".to_owned();
    for (lender, bins) in counts.iter().enumerate() {
        let mut table = "id,y\n".to_owned();
        for (bin, &(rows, positives)) in bins.iter().enumerate() {
            table.extend((0..rows).map(|row| format!("{lender}-{bin}-{row},{}\n", row < positives)));
            shop.extend((0..rows).map(|row| format!("{lender}-{bin}-{row},{bin}\n")));
        }
        write(&format!("{lender}.csv"), table);
        job += &format!(
            "parties.l{lender} = {{ role = 'label', private = {{ data = '{lender}.csv', id = 'id', label = 'y' }} }}\n"
        );
    }
    write("shop.csv", shop);
    write(
        "job.toml",
        job + "parties.shop = { role = 'features', private = { data = 'shop.csv', id = 'id' } }",
    );
    let job = Job::load(folder.path().join("job.toml")).unwrap();
    let run = Run::simulate(&job, 0).out(folder.path().join("out"));
    let mut parties =
        run.simulated_parties(Command::Features, 0, |_| Ok(memory::connect(&job.roster, TIMEOUT))).unwrap();
    let recorders: Vec<_> = parties.iter_mut().map(|party| Recorder::attach(&mut party.link)).collect();
    run.run_parties(parties, &features::pool).unwrap();
    assert!(fs::read_to_string(folder.path().join("out/l1/bins.csv")).unwrap().contains(",1151,383,768,"));

    let hidden =
        counts.as_flattened().iter().flat_map(|&(rows, positives)| [rows, positives]).chain([1151, 383]);
    let needles: HashSet<_> = hidden
        .flat_map(|count: i32| [i64::from(count).to_le_bytes(), f64::from(count).to_le_bytes()])
        .collect();
    let messages: Vec<_> = recorders.iter().flat_map(|recorder| recorder.take().0).collect();
    assert_eq!(messages.iter().filter(|message| message.0 == "masked terms").count(), 3 * 3);
    for (name, bytes) in messages {
        assert!(!bytes.windows(8).any(|window| needles.contains(window)), "{name}");
    }
}

#[test]
fn a_checkpoint_from_before_a_defaulted_key_existed_is_resumed() {
    let rehearsal = Rehearsal::new();
    let (bank, settings) = (rehearsal.folder.path().join("out/bank"), "model.cipher = 'plain'");
    let sends = |name| rehearsal.transcripts(settings).concat().iter().any(|message| message.0 == name);
    assert!(sends("ciphertexts"));
    let job = Job::load(rehearsal.folder.path().join("job.toml")).unwrap();
    let obstacle = bank.join(".model.json.partial");
    fs::create_dir(&obstacle).unwrap();
    assert!(Run::simulate(&job, 0).out(bank.parent().unwrap()).force(true).train().is_err());
    fs::remove_dir(obstacle).unwrap();

    let secret = Key::simulated("bank", 0).secret();
    let mut saved = checkpoint::load(&bank, &secret, Role::Label).unwrap().unwrap();
    let Saved::Fit { columns: Digest::Canonical(columns), steps } = saved.saved else { panic!("no fit") };
    let keys = saved.identity.settings.len();
    saved.identity.settings.retain(|setting| setting.key != "model.intercept");
    assert_eq!(saved.identity.settings.len(), keys - 1);
    checkpoint::save_fit(&bank, &secret, (&saved.identity, &saved.common), columns, steps).unwrap();
    assert!(!sends("ciphertexts"), "every pass is taken from the checkpoint");
}
