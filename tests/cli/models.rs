//! Model files: damage, rehearsals, and a replacement that is cut short.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{fs, thread};

use crate::deployment::{PAIR, both, deploy, deployed};
use crate::workspace::Workspace;

const PREDICT: &str = "predict job.toml --model out/train";

/// The link is cut as soon as this is true, and the bytes that were on their way are lost.
type Trigger = Arc<Mutex<Box<dyn Fn() -> bool + Send>>>;

/// Puts a relay between the shop and the bank.
fn relayed(workspace: &Workspace) -> Trigger {
    let bank = deploy(workspace, &PAIR, &["bank"]);
    let relay = TcpListener::bind("127.0.0.1:0").unwrap();
    workspace.edit("job.toml", &bank, &relay.local_addr().unwrap().to_string());
    workspace.edit("job.toml", "key = \"bank.key\"", &format!("key = 'bank.key'\nlisten = '{bank}'"));
    let trigger: Trigger = Arc::new(Mutex::new(Box::new(|| false)));
    let shared = trigger.clone();
    let pass = move |mut from: TcpStream, mut to: TcpStream| {
        let (trigger, mut bytes) = (shared.clone(), vec![0; 1 << 16]);
        to.set_nodelay(true).ok();
        thread::spawn(move || {
            while let Ok(length @ 1..) = from.read(&mut bytes) {
                if trigger.lock().unwrap()() || to.write_all(&bytes[..length]).is_err() {
                    from.shutdown(Shutdown::Both).ok();
                    break;
                }
            }
            to.shutdown(Shutdown::Write).ok();
        })
    };
    thread::spawn(move || {
        for shop in relay.incoming().flatten() {
            let dial =
                |_| TcpStream::connect(&bank).inspect_err(|_| thread::sleep(Duration::from_millis(10))).ok();
            if let Some(bank) = (0..3000).find_map(dial) {
                pass(shop.try_clone().unwrap(), bank.try_clone().unwrap());
                pass(bank, shop);
            }
        }
    });
    trigger
}

fn pending_parts(folder: &Path) -> usize {
    let names = folder.read_dir().unwrap().flatten().map(|entry| entry.file_name());
    names.filter(|name| name.to_string_lossy().starts_with("model.pending")).count()
}

#[test]
fn wherever_a_replacement_is_cut_the_parties_score_with_the_label_partys_model() {
    let workspace = Workspace::new("[link]\nwait = 5\n[model]\nmax_passes = 2");
    let trigger = relayed(&workspace);
    let job = workspace.read("job.toml");
    let train_until = |passes: usize, cut: Box<dyn Fn() -> bool + Send>| {
        workspace.write("job.toml", &job.replace("max_passes = 2", &format!("max_passes = {passes}")));
        *trigger.lock().unwrap() = cut;
        let [bank, shop] = PAIR.map(|name| workspace.start(&format!("train job.toml --force --as {name}")));
        bank.finish().with_status(3).saying("did not join");
        shop.finish();
        *trigger.lock().unwrap() = Box::new(|| false);
        both(&workspace, PREDICT, 0, "done in");
        workspace.scores("out/predict/bank/scores.csv")
    };
    let replaced = |name: &str| {
        let path = workspace.path(&format!("out/train/{name}/model.json"));
        let old = fs::read(&path).unwrap();
        Box::new(move || fs::read(&path).unwrap() != old)
    };
    both(&workspace, "train job.toml", 0, "done in");
    both(&workspace, PREDICT, 0, "done in");
    let first = workspace.scores("out/predict/bank/scores.csv");

    // The shop never hears that the bank has taken the new model.
    let second = train_until(3, replaced("bank"));
    assert_ne!(second, first);
    let shop = workspace.start("serve job.toml --model out/train --as shop");
    let bank = workspace.start("serve job.toml --model out/train --as bank --listen 127.0.0.1:0");
    drop((shop.until("model.pending").until("ready to answer"), bank.until("ready to score")));

    // The run resumes, and the bank never hears that the shop has a third model. The second must still be there.
    let folder = workspace.path("out/train/shop");
    assert_eq!(train_until(4, Box::new(move || pending_parts(&folder) == 2)), second);

    // The bank never hears that the shop has taken the third.
    assert_ne!(train_until(4, replaced("shop")), second);
    both(&workspace, "train job.toml", 0, "resumes after alignment");
    assert_eq!(pending_parts(&workspace.path("out/train/shop")), 0);
}

#[test]
fn a_model_with_one_changed_digit_is_refused_and_can_be_trained_again() {
    let workspace = Workspace::new("[model]\ncipher = 'plain'\nmax_passes = 2");
    workspace.succeed("train job.toml --simulate");
    let (path, predict) = ("out/train/shop/model.json", format!("{PREDICT} --simulate"));
    let model = workspace.read(path);
    workspace.write(path, &model.replace('\n', "\r\n"));
    workspace.succeed(&predict);

    let with_other_digit = |key: &str| {
        let start = model.find(key).unwrap();
        let place = start + model[start..].find(|sign: char| sign.is_ascii_digit()).unwrap();
        format!(
            "{}{}{}",
            &model[..place],
            if &model[place..=place] == "1" { 2 } else { 1 },
            &model[place + 1..]
        )
    };
    let unchecked: Vec<_> = model.lines().filter(|line| !line.contains("\"checksum\"")).collect();
    let damaged =
        ["\"weights\"", "\"centre\"", "\"run\"", "\"checksum\"", "\"format\""].map(with_other_digit);
    for text in damaged.into_iter().chain([unchecked.join("\n"), String::new()]) {
        workspace.write(path, &text);
        workspace.refuse(&predict, "it is not a whole Verfed model");
    }
    workspace.succeed("train job.toml --simulate --force");
    workspace.succeed(&predict);
}

#[test]
fn a_rehearsals_model_scores_for_nobody_and_gives_way_to_a_real_one() {
    let workspace = deployed("[model]\nmax_passes = 1\n[link]\nwait = 20");
    workspace.succeed("train job.toml --simulate");
    let job = workspace.read("job.toml");
    workspace.write("alone.toml", &job.replace("wait = 20", "wait = 0.1"));
    for command in ["predict", "evaluate", "drift", "serve"] {
        workspace
            .refuse(&format!("{command} alone.toml --model out/train --as shop"), "trained in a simulation");
    }
    both(&workspace, "train job.toml", 0, "done in");
    both(&workspace, PREDICT, 0, "done in");
    workspace.refuse("train job.toml --simulate", "is a finished model");
}
