//! A node, with two partners that each have their own job and key.

mod faults;
mod lists;
mod rules;

use std::fs::File;
use std::net::TcpListener;
use std::process::{Child, Stdio};
use std::time::Duration;

use serde_json::Value;

use crate::serving::Client;
use crate::synthetic::{Draws, sigmoid};
use crate::workspace::{Finished, Running, Workspace, eventually};

const ROWS: usize = 1500;

/// The files of a node `shop` and of its partners `bank` and `insurer`.
struct Site {
    workspace: Workspace,
    address: String,
    node: Option<Node>,
}

/// A node's process, which is killed when it is dropped.
struct Node(Child);

impl Site {
    /// `general` goes at the top of the node's file, and `rules` under the bank.
    fn new(general: &str, rules: &str) -> Self {
        let mut draws = Draws::new(ROWS);
        let [a, b, c, u, v, w] = [(); 6].map(|()| draws.normal());
        let y = draws.labels(|row| sigmoid(a[row] + u[row] + v[row] - w[row]));
        let workspace = Workspace::empty();
        workspace.write_table("loans.csv", &[("y", &y), ("a", &a), ("b", &b), ("c", &c)]);
        workspace.write_table("orders.csv", &[("u", &u), ("v", &v), ("w", &w)]);
        for name in ["bank", "insurer", "shop", "telco"] {
            workspace
                .write(&format!("{name}.pin"), workspace.succeed(&format!("keygen {name}")).stdout.trim());
        }
        let site = Self { workspace, address: free_address(), node: None };
        site.configure(general, rules);
        site
    }

    fn started(general: &str, rules: &str) -> Self {
        let mut site = Self::new(general, rules);
        site.start();
        site
    }

    fn pin(&self, name: &str) -> String {
        self.workspace.read(&format!("{name}.pin"))
    }

    fn configure(&self, general: &str, rules: &str) {
        let (address, [bank, insurer]) = (&self.address, ["bank", "insurer"].map(|name| self.pin(name)));
        let file = format!(
            "name = 'shop'\nkey = 'shop.key'\nlisten = '{address}'\n{general}
             datasets.orders = {{ data = 'orders.csv', id = 'id' }}
             datasets.claims = {{ data = 'orders.csv', id = 'id' }}
             partners.insurer = {{ fingerprint = '{insurer}', datasets = ['orders', 'claims'] }}
             [partners.bank]\nfingerprint = '{bank}'\ndatasets = ['orders']\n{rules}"
        );
        self.workspace.write("node.toml", &file);
    }

    /// Kills the node if it runs, and starts it. A partner dials until it is there.
    fn start(&mut self) {
        self.node = None;
        let log = File::options().append(true).create(true).open(self.workspace.path("node.log")).unwrap();
        self.node = Some(Node(
            self.workspace.command("node run node.toml").stdout(Stdio::null()).stderr(log).spawn().unwrap(),
        ));
    }

    /// Writes a partner's job as `NAME.toml`. It has the shop's private table too, for a run without the node.
    fn job(&self, name: &str, partner: &str, settings: &str) {
        let (address, [own, shop]) = (&self.address, [partner, "shop"].map(|name| self.pin(name)));
        let job = format!(
            "{settings}
             [parties.{partner}]\nrole = 'label'\nfingerprint = '{own}'
             private = {{ key = '{partner}.key', data = 'loans.csv', id = 'id', label = 'y' }}
             [parties.shop]\nrole = 'features'\nfingerprint = '{shop}'\naddress = '{address}'\ndataset = 'orders'
             private = {{ key = 'shop.key', data = 'orders.csv', id = 'id' }}\n"
        );
        self.workspace.write(&format!("{name}.toml"), &job);
    }

    /// Starts a command of the bank on a job with these settings.
    fn begin(&self, command: &str, settings: &str) -> Running {
        self.job("job", "bank", settings);
        self.workspace.start(&format!("{command} job.toml --as bank --force"))
    }

    fn succeed(&self, command: &str, settings: &str) -> Finished {
        self.begin(command, settings).finish().with_status(0)
    }

    #[track_caller]
    fn refuse(&self, command: &str, settings: &str, rule: &str) -> Finished {
        self.begin(command, settings)
            .finish()
            .with_status(3)
            .saying(&format!("shop refuses this run by its rule `{rule}`"))
    }

    fn operate(&self, command: &str, id: &str) -> Finished {
        self.workspace.succeed(&format!("node {command} node.toml {id}"))
    }

    fn model_id(&self, out: &str) -> String {
        self.workspace.json(&format!("{out}/bank/model.json"))["run"].as_str().unwrap().into()
    }

    fn monitor(&self) -> Client {
        let started = self.events("started", 1).pop().unwrap();
        Client(started["message"].as_str().unwrap().split("http://").nth(1).unwrap().into())
    }

    /// Waits until the node's log has so many of an event, and returns them.
    fn events(&self, event: &str, count: usize) -> Vec<Value> {
        for _ in 0..3000 {
            let log = std::fs::read_to_string(self.workspace.path("store/log.jsonl")).unwrap_or_default();
            let entries = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
            let found: Vec<_> = entries.filter(|entry| entry["event"] == event).collect();
            if found.len() >= count {
                return found;
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        panic!("the log lacks {count} of `{event}`:\n{}", self.workspace.read("node.log"));
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

fn free_address() -> String {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string()
}

#[test]
fn two_partners_run_twenty_jobs_and_get_the_results_of_ordinary_runs() {
    let mut site = Site::new("max_jobs = 3\nmonitor = '127.0.0.1:0'", "max_scored_rows_a_day = 4500");
    let first = [
        ("align", "", "aligned.csv"),
        ("align", "align.protocol = 'ecdh'", "aligned.csv"),
        ("features", "", "features.csv"),
        ("features", "bins.method = 'quantile'\nselect.max_correlation = 0.5", "bins.csv"),
        ("train", "model.l2 = 0.1", "scores.csv"),
        ("train", "prepare.encode = 'woe'\nmodel.l2 = 0.1", "scores.csv"),
        ("train", "model = { kind = 'boost', trees = 12, depth = 2, bins = 4 }", "scores.csv"),
    ];
    let later = [
        ("predict --model node/PARTNER-4", "", "scores.csv"),
        ("evaluate --model node/PARTNER-5", "", "cutoffs.csv"),
        ("drift --model node/PARTNER-6", "", "drift.csv"),
    ];
    site.workspace.edit(
        "node.toml",
        "datasets = ['orders', 'claims']",
        "datasets = ['orders'], max_scored_rows_a_day = 4500",
    );

    site.start();
    for (jobs, start) in [(&first[..], 0), (&later, first.len())] {
        let mut runs = Vec::new();
        for (partner, (number, &(command, settings, file))) in
            ["bank", "insurer"].into_iter().flat_map(|name| (start..).zip(jobs).map(move |job| (name, job)))
        {
            let (name, command) = (format!("{partner}-{number}"), command.replace("PARTNER", partner));
            site.job(&name, partner, settings);
            let running =
                site.workspace.start(&format!("{command} {name}.toml --as {partner} --out node/{name}"));
            runs.push((running, partner, name, command, file));
        }
        for (running, partner, name, command, file) in runs {
            running.finish().with_status(0);
            let (job, command) = (format!("{name}.toml"), command.replace("node/", "plain/"));
            site.workspace.edit(&job, &site.address, &free_address());
            for party in [partner, "shop"].map(|party| {
                site.workspace.start(&format!("{command} {job} --as {party} --out plain/{name}"))
            }) {
                party.finish().with_status(0);
            }
            // Pseudonyms are new in each run.
            let rows = |out: &str| {
                let mut rows = site.workspace.rows(&format!("{out}/{name}/{partner}/{file}"));
                rows.iter_mut().for_each(|row| drop(row.remove("pseudo_id")));
                rows
            };
            assert!(!rows("node").is_empty() && rows("node") == rows("plain"), "{name}");
        }
    }
    assert_eq!(site.events("finished", 20).len(), 20);
    assert_eq!(site.operate("models", "").stdout.lines().count(), 6);
    site.operate("log", "").saying("1,500 scored rows").saying("bank learns the rounded part");

    let monitor = site.monitor();
    assert_eq!(monitor.get("/healthz").0, 200);
    monitor.until_metric("verfed_node_runs_total{partner=\"bank\",event=\"finished\"} 10");
    std::fs::remove_file(site.workspace.path("orders.csv")).unwrap();
    assert_eq!(monitor.get("/healthz").0, 503);
    site.begin("align", "").finish().with_status(3).saying("shop stopped on an error");
}

#[test]
fn a_node_dials_out_and_works_beside_another_partner() {
    let mut site = Site::new("", "");
    let address = free_address();
    site.configure("", &format!("address = '{address}'\nother_parties = ['{}']", site.pin("telco")));
    site.workspace.edit("node.toml", &format!("listen = '{}'", site.address), "");
    site.workspace.refuse("node check node.toml", "insurer an `address`");
    site.workspace.edit(
        "node.toml",
        "datasets = ['orders', 'claims']",
        &format!("datasets = [], address = '{}'", free_address()),
    );
    site.operate("check", "").saying("the data set orders has 1,500 ids");
    site.start();

    let mut draws = Draws::new(ROWS);
    site.workspace.write_table(
        "calls.csv",
        &[("x", &draws.uniform()), ("z", &draws.uniform()), ("t", &draws.uniform())],
    );
    let telco = format!(
        "parties.telco = {{ role = 'features', fingerprint = '{}', private = {{ key = 'telco.key', data = 'calls.csv', id = 'id' }} }}",
        site.pin("telco")
    );
    site.job("job", "bank", &telco);
    site.workspace.edit("job.toml", &format!("address = '{}'", site.address), "");
    site.workspace.edit("job.toml", "role = 'label'", &format!("role = 'label'\naddress = '{address}'"));
    let [bank, telco] =
        ["bank", "telco"].map(|name| site.workspace.start(&format!("train job.toml --as {name}")));
    let bank = bank.until("stage: train");
    site.start();
    bank.finish().with_status(0).saying("connecting again");
    telco.finish().with_status(0).saying("bank has lost its connection to shop");
    assert!(site.workspace.json("out/train/bank/run.json")["metrics"]["gain"]["low"].as_f64() > Some(0.1));
}

#[cfg(unix)]
#[test]
fn a_service_outlives_a_restart_and_ends_with_its_models_revocation() {
    let mut site = Site::started("", "max_scored_rows_a_day = 1503");
    site.succeed("train", "model.l2 = 0.1");
    site.succeed("predict --model out/train", "");
    let service = site.begin("serve --model out/train --listen 127.0.0.1:0", "").until("ready to score");
    let client = Client::of(&service);
    assert_eq!(client.score("7").1["probability"], site.workspace.scores("out/predict/bank/scores.csv")["7"]);

    let node = &mut site.node.as_mut().unwrap().0;
    assert!(
        std::process::Command::new("sh")
            .args(["-c", &format!("kill {}", node.id())])
            .status()
            .unwrap()
            .success()
    );
    assert!(node.wait().unwrap().success());
    site.events("stopped", 1);
    site.start();
    let service = service.until("shop is shutting down");
    client.until_metric("verfed_partners_connected 1");
    assert_eq!(client.statuses(["1", "2", "3"]), [200, 200, 429]);

    site.operate("revoke", &site.model_id("out/train")[..8]);
    let _service = service.until("by its rule `revoke`");
    assert_eq!(client.score("7").0, 503);
}

#[test]
fn a_node_is_unhealthy_while_a_service_cannot_score_from_its_table() {
    let mut site = Site::new("monitor = '127.0.0.1:0'", "");
    site.workspace.edit("node.toml", "id = 'id' }", "id = 'id', require.u.min = -9 }");
    site.start();
    site.succeed("train", "model.l2 = 0.1");
    let _service = site.begin("serve --model out/train --listen 127.0.0.1:0", "").until("ready to score");
    let (monitor, table) = (site.monitor(), site.workspace.read("orders.csv"));
    assert_eq!(monitor.get("/healthz").0, 200);

    site.workspace.write("orders.csv", "id\n1\n");
    assert!(eventually(|| monitor.get("/healthz")
        == (503, "the data set orders has a fault, so a service cannot score\n".into())));
    site.workspace.write("orders.csv", &table);
    assert!(eventually(|| monitor.get("/healthz").0 == 200));
}
