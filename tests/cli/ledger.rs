//! What the privacy ledger and the key remember, and what they refuse.

use std::fs;

use serde_json::{Value, json};

use crate::consortium::four_parties;
use crate::deployment::{PAIR, accept, both, deploy, deployed};
use crate::formats::stopped;
use crate::workspace::Workspace;

pub const PRIVATE: &str = "[model]\nmax_passes = 2\n[privacy]\nlabel_epsilon = 2";
pub const CHECK: &str = "check job.toml --as bank --offline";
const SECTION: &str = "[privacy]\nlabel_epsilon = 2";

/// Trains, and returns what the bank's record says of privacy.
pub fn train(workspace: &Workspace) -> Value {
    both(workspace, "train job.toml --force", 0, "done in");
    workspace.json("out/train/bank/run.json")["privacy"].clone()
}

/// The keys, ledger and job of format 1, which has spent ε = 2 and this job's 3 on everyone.
pub fn in_format_1() -> Workspace {
    let (saved, workspace) = stopped("unfinished");
    for file in ["bank.test-key", "shop.test-key", "bank.test-ledger"] {
        fs::copy(saved.join(file), workspace.path(file)).unwrap();
    }
    workspace
}

fn set_at_bank(workspace: &Workspace, line: &str) {
    workspace.edit("job.toml", "positive =", &format!("{line}\npositive ="));
}

fn remove(workspace: &Workspace, name: &str) {
    fs::remove_file(workspace.path(name)).unwrap();
}

/// Changes the hexadecimal digit that follows `start`.
fn with_a_changed_digit(text: &str, start: &str) -> String {
    let place = text.find(start).unwrap() + start.len();
    format!(
        "{}{}{}",
        &text[..place],
        if text[place..].starts_with('1') { '2' } else { '1' },
        &text[place + 1..]
    )
}

#[test]
fn true_labels_are_refused_after_label_privacy_until_the_party_accepts_them() {
    let workspace = deployed(PRIVATE);
    train(&workspace);
    let (model, ledger) = (workspace.read("out/train/bank/model.json"), workspace.read("bank.ledger"));
    workspace.edit("job.toml", SECTION, "");
    workspace.refuse(CHECK, "bank.ledger shows that 570 rows of this table had label privacy");
    for command in ["train job.toml --force", "features job.toml"] {
        let shop = workspace.start(&format!("{command} --as shop")).until("waiting for");
        workspace.refuse(&format!("{command} --as bank"), "accept = [\"true-labels\"]");
        shop.finish().with_status(3);
    }
    assert_eq!((workspace.read("out/train/bank/model.json"), workspace.read("bank.ledger")), (model, ledger));
    both(&workspace, "predict job.toml --model out/train", 0, "done in");

    let table = workspace.read("bank.csv");
    workspace.write("bank.csv", &table.replace("\np", "\nq").replace("only-", "just-"));
    workspace.refuse(CHECK, "under other ids");
    workspace.write("bank.csv", &table);

    accept(&workspace, "bank", "true-labels");
    assert_eq!(train(&workspace), Value::Null);
    workspace.write("job.toml", &(workspace.read("job.toml") + SECTION));
    workspace.succeed(CHECK).saying("no guarantee towards shop");
}

#[test]
fn a_simulation_runs_on_true_labels_and_says_that_a_deployment_would_not() {
    let workspace = Workspace::new(&PRIVATE.replace("[model]", "[model]\ncipher = 'plain'"));
    workspace.succeed("train job.toml --simulate");
    workspace.edit("job.toml", SECTION, "");
    workspace.succeed("train job.toml --simulate --force").saying("would be refused").saying("true-labels");
}

#[test]
fn no_guarantee_is_claimed_towards_a_partner_that_had_true_labels() {
    for command in ["train job.toml", "features job.toml"] {
        let workspace = deployed("[model]\nmax_passes = 2\n");
        both(&workspace, command, 0, "done in");
        workspace.write("job.toml", &(workspace.read("job.toml") + SECTION));
        let privacy = train(&workspace);
        assert_eq!((privacy.get("spent"), &privacy["no_guarantee_towards"]), (None, &json!(["shop"])));
        let report = workspace.read("out/train/bank/report.html");
        assert!(report.contains("no guarantee towards shop") && !report.contains("spent in all"));
        assert!(!workspace.succeed(CHECK).saying("no guarantee towards shop").stdout.contains("spent"));
    }
}

#[test]
fn a_partner_is_known_again_by_its_name_or_its_key_and_another_has_its_guarantee() {
    let workspace = four_parties(PRIVATE);
    deploy(&workspace, &["bank", "shop", "lab", "telco"], &["bank"]);
    let job = workspace.read("job.toml");
    workspace
        .write("job.toml", &format!("{}[model]\nmax_passes = 2", &job[..job.find("[parties.lab]").unwrap()]));
    train(&workspace);

    workspace.write("job.toml", &job.replace("parties.shop", "parties.store"));
    workspace.succeed(CHECK).saying("no guarantee towards store,").saying("ε = 2 spent in all");
    let old = workspace.read("shop.key").lines().nth(1).unwrap()[2..].to_owned();
    workspace.write("job.toml", &job.replace(&old, workspace.succeed("keygen shop --rotate").stdout.trim()));
    workspace.succeed(CHECK).saying("no guarantee towards shop,");
}

#[test]
fn a_ledger_that_is_emptied_cut_edited_replaced_or_deleted_is_an_error() {
    let workspace = deployed(PRIVATE);
    train(&workspace);
    let older = workspace.read("bank.ledger");
    workspace.edit("job.toml", "label_epsilon = 2", "label_epsilon = 3");
    assert_eq!(train(&workspace)["spent"], 5.0);
    let (whole, job) = (workspace.read("bank.ledger"), workspace.read("job.toml"));
    let lines: Vec<_> = whole.split_inclusive('\n').collect();
    let salt = serde_json::from_str::<Value>(lines[0]).unwrap()["salt"].clone();
    workspace.succeed("keygen shop --new-ledger");

    let refuse = || {
        for job in [job.replace("label_epsilon = 3", ""), job.clone()] {
            workspace.write("job.toml", &job);
            workspace.refuse(CHECK, "ledger bank.ledger").saying("`verfed keygen bank --new-ledger`");
        }
    };
    for damaged in [
        String::new(),
        lines[0].into(),
        lines[..2].concat(),
        whole[..whole.len() - 9].into(),
        whole.replace("\"epsilon\":2.0", "\"epsilon\":0.2"),
        with_a_changed_digit(&whole, "\"salt\":\""),
        format!("{{\"format\":1,\"salt\":{salt}}}\n"),
        older,
        workspace.read("shop.ledger"),
    ] {
        workspace.write("bank.ledger", &damaged);
        refuse();
        assert_eq!(workspace.read("bank.ledger"), damaged);
    }
    remove(&workspace, "bank.ledger");
    refuse();
    workspace.write("bank.ledger", &whole);
    workspace.succeed(CHECK).saying("ε = 5 spent in all");
}

#[test]
fn a_new_ledger_keeps_the_old_file_flips_afresh_and_claims_only_its_own_runs() {
    let workspace = deployed(PRIVATE);
    train(&workspace);
    let (scores, cut) = (workspace.read("out/train/bank/scores.csv"), &workspace.read("bank.ledger")[..300]);
    workspace.write("bank.ledger", cut);
    workspace.succeed("keygen bank --new-ledger").saying("bank.old-1.ledger");
    assert_eq!(workspace.read("bank.old-1.ledger"), cut);
    let privacy = train(&workspace);
    assert_eq!((&privacy["spent"], &privacy["ledger_restarted"]), (&json!(2.0), &json!(true)));
    assert_ne!(workspace.read("out/train/bank/scores.csv"), scores);
    workspace.succeed(CHECK).saying("ε = 2 spent since the ledger was started anew");

    let key = workspace.read("bank.key");
    workspace.refuse("keygen bank --new-ledger bank.key", "needs a file of its own");
    workspace.refuse("keygen nobody --new-ledger", "nobody.key");
    assert_eq!(workspace.read("bank.key"), key);
}

#[test]
fn a_key_knows_its_ledger_after_a_rotation_and_wherever_the_job_looks() {
    let workspace = deployed(PRIVATE);
    train(&workspace);
    let old = workspace.read("bank.key").lines().nth(1).unwrap()[2..].to_owned();
    workspace.edit("job.toml", &old, workspace.succeed("keygen bank --rotate").stdout.trim());
    set_at_bank(&workspace, "ledger = 'moved.ledger'");
    workspace.refuse(CHECK, "bank.ledger").saying("`verfed keygen bank --new-ledger moved.ledger`");
    fs::rename(workspace.path("bank.ledger"), workspace.path("moved.ledger")).unwrap();
    workspace.edit("job.toml", "label_epsilon = 2", "label_epsilon = 3");
    assert_eq!(train(&workspace)["spent"], 5.0);
    workspace.edit("job.toml", "ledger = 'moved.ledger'", "");
    workspace.refuse(CHECK, "moved.ledger");
}

#[test]
fn a_key_that_cannot_be_written_starts_a_ledger_only_on_purpose() {
    let workspace = deployed("[model]\nmax_passes = 2\n");
    // Permissions do not stop root, and a folder in the place of the lock does.
    fs::create_dir(workspace.path(".bank.key.lock")).unwrap();
    let key = workspace.read("bank.key");
    train(&workspace);
    assert!(
        workspace.read("out/train/bank/run.json").contains("will not know that this one used true labels")
    );

    workspace.write("job.toml", &(workspace.read("job.toml") + SECTION));
    set_at_bank(&workspace, "ledger = 'kept.ledger'");
    workspace.refuse(CHECK, "`verfed keygen bank --new-ledger kept.ledger`");
    workspace.succeed("keygen bank --new-ledger kept.ledger");
    assert_eq!(train(&workspace)["spent"], 2.0);
    remove(&workspace, "kept.ledger");
    workspace.refuse(CHECK, "kept.ledger is not there");
    assert_eq!(workspace.read("bank.key"), key);
}

#[test]
fn two_runs_at_once_cannot_both_spend_the_last_of_a_budget() {
    let workspace = deployed(&format!("{PRIVATE}\nmax_epsilon = 4"));
    let job = workspace.read("job.toml");
    let address = job.split('"').find(|text| text.starts_with("127.0.0.1")).unwrap();
    let free = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    workspace
        .write("other.toml", &job.replace(address, &free).replace("label_epsilon = 2", "label_epsilon = 3"));
    let start =
        |job: &str, party: &str| workspace.start(&format!("train {job}.toml --out {job} --as {party}"));
    let banks = ["job", "other"].map(|job| start(job, "bank").until("waiting for"));
    let _shops = ["job", "other"].map(|job| start(job, "shop"));
    let mut endings = banks.map(|bank| bank.finish());
    endings.sort_by_key(|ending| ending.status);
    let [first, second] = endings;
    first.with_status(0);
    second.with_status(2).saying("ε = 5, past `max_epsilon` = 4");
}

#[test]
fn a_key_of_format_1_refuses_true_labels_and_knows_its_ledger_from_then_on() {
    let workspace = in_format_1();
    workspace.edit("job.toml", "label_epsilon = 3", "");
    workspace.refuse(CHECK, "570 rows of this table had label privacy");
    let ledger = workspace.read("bank.test-ledger");
    remove(&workspace, "bank.test-ledger");
    workspace.refuse(CHECK, "`verfed keygen bank.test-key --new-ledger bank.test-ledger`");

    workspace.write("bank.test-ledger", &ledger);
    workspace.edit("job.toml", "[privacy]", "[privacy]\nlabel_epsilon = 2");
    workspace.succeed(CHECK).saying("ε = 5 spent in all");
    workspace.succeed("keygen bank.test-key --new-ledger bank.test-ledger");
    workspace.succeed(CHECK).saying("ε = 2 spent since");
}

#[test]
fn a_key_with_a_changed_or_lost_value_is_refused_and_one_with_other_line_ends_is_not() {
    let workspace = deployed(PRIVATE);
    train(&workspace);
    for name in PAIR {
        let (file, check) = (&format!("{name}.key"), &format!("check job.toml --as {name} --offline"));
        let whole = workspace.read(file);
        let secret = whole.lines().find_map(|line| line.strip_prefix("secret = \"")).unwrap();
        let mut damages = vec![
            with_a_changed_digit(&whole, "secret = \""),
            with_a_changed_digit(&whole, "checksum = \""),
            whole.replace("format = 2", "format = 1"),
            whole[..whole.find("checksum").unwrap()].into(),
            String::new(),
        ];
        damages.extend((name == "bank").then(|| whole[..whole.find("[ledger]").unwrap()].into()));
        for damaged in damages {
            workspace.write(file, &damaged);
            for command in [check, &format!("keygen {name} --rotate")] {
                assert!(
                    !workspace.refuse(command, "it is damaged").saying(file).stderr.contains(&secret[8..24])
                );
            }
            assert_eq!(workspace.read(file), damaged);
        }
        workspace.write(file, &format!("# The key for loans\n{whole}").replace('\n', "\r\n"));
        workspace.succeed(check);
    }
}
