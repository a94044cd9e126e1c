//! The scoring service.

mod connections;
mod limits;
#[cfg(unix)]
mod rollouts;
mod tables;

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use serde_json::{Value, json};

#[cfg(unix)]
pub use self::rollouts::{point, roll_out_under_load};
use crate::consortium::four_parties;
use crate::deployment::{both, deployed};
use crate::synthetic::{Draws, sigmoid};
use crate::workspace::{Running, Workspace, eventually, number};

const SERVE: &str = "serve job.toml --model out/train";
const SEALED_TREES: &str = "kind = 'boost'\ntrees = 5\ndepth = 2\nbins = 4\n";
const BLIND: &str = "[score]\nlookup = 'blind'\n";
const QUICK: &str = "[model]\ncipher = 'plain'\nmax_passes = 3\n";

pub struct Client(pub String);

impl Client {
    pub fn of(bank: &Running) -> Self {
        Self(bank.log.split("://").nth(1).unwrap().lines().next().unwrap().replace("0.0.0.0", "127.0.0.1"))
    }

    /// The whole response, with its headers.
    fn exchange(&self, head: &str, body: &str) -> String {
        let (mut stream, mut response) = (TcpStream::connect(&self.0).unwrap(), String::new());
        write!(stream, "{head}\r\nHost: bank\r\nConnection: close\r\n\r\n{body}").unwrap();
        stream.read_to_string(&mut response).unwrap();
        response
    }

    fn send(&self, head: &str, body: &str) -> (u16, String) {
        let response = self.exchange(head, body);
        (response[9..12].parse().unwrap(), response.split_once("\r\n\r\n").unwrap().1.into())
    }

    pub fn get(&self, path: &str) -> (u16, String) {
        self.send(&format!("GET {path} HTTP/1.1"), "")
    }

    pub fn post(&self, path: &str, body: Value) -> (u16, Value) {
        let body = body.to_string();
        let (status, text) =
            self.send(&format!("POST {path} HTTP/1.1\r\nContent-Length: {}", body.len()), &body);
        (status, serde_json::from_str(&text).unwrap())
    }

    pub fn score(&self, id: &str) -> (u16, Value) {
        self.post("/v1/score", json!({ "id": id }))
    }

    fn batch<'a>(&self, ids: impl IntoIterator<Item = &'a str>) -> Vec<Value> {
        let requests: Vec<_> = ids.into_iter().map(|id| json!({ "id": id })).collect();
        self.post("/v1/score/batch", json!({ "requests": requests })).1["results"].as_array().unwrap().clone()
    }

    /// The status of each result of a batch.
    pub fn statuses<'a>(&self, ids: impl IntoIterator<Item = &'a str>) -> Vec<u64> {
        self.batch(ids).iter().map(status).collect()
    }

    /// Waits for a line of `/metrics`, since a partner's state takes a moment to reach the label party.
    pub fn until_metric(&self, line: &str) {
        let is_there = eventually(|| self.get("/metrics").1.lines().any(|other| other == line));
        assert!(is_there, "no `{line}` in:\n{}", self.get("/metrics").1);
    }
}

fn status(result: &Value) -> u64 {
    result["status"].as_u64().unwrap_or(200)
}

/// Two parties with their own keys and a model that they have trained.
fn deployed_and_trained() -> Workspace {
    let workspace = deployed("[model]\nmax_passes = 1");
    both(&workspace, "train job.toml", 0, "done in");
    workspace
}

/// Starts each party's service as a process of its own. Returns the bank's client, the bank and the shop.
fn start_both(workspace: &Workspace, arguments: &str) -> (Client, Running, Running) {
    let shop = workspace.start(&format!("{SERVE} --as shop {arguments}"));
    let bank = workspace.start(&format!("{SERVE} --as bank --listen 127.0.0.1:0")).until("ready to score");
    (Client::of(&bank), bank, shop)
}

/// A model of two parties with three normal columns each, whose ids are the row numbers.
fn synthetic(rows: usize) -> Workspace {
    let mut draws = Draws::new(rows);
    let [a, b, c, u, v, w] = [(); 6].map(|()| draws.normal());
    let y = draws.labels(|row| sigmoid(a[row] + u[row] + v[row] - w[row]));
    trained(Workspace::with_tables(
        &[("y", &y), ("a", &a), ("b", &b), ("c", &c)],
        &[("u", &u), ("v", &v), ("w", &w)],
        "model.max_passes = 3",
    ))
}

fn trained(workspace: Workspace) -> Workspace {
    workspace.succeed("train job.toml --simulate");
    workspace
}

fn simulate(workspace: &Workspace) -> (Client, Running) {
    let all = workspace.start(&format!("{SERVE} --simulate --listen 127.0.0.1:0")).until("ready to score");
    (Client::of(&all), all)
}

fn set(workspace: &Workspace, party: &str, lines: &str) {
    let data = format!("data = \"{party}.csv\"");
    workspace.edit("job.toml", &data, &format!("{data}\n{lines}"));
}

#[test]
fn online_scores_equal_batch_scores() {
    for workspace in [
        Workspace::new(&format!("{QUICK}[prepare]\nencode = 'woe'")),
        Workspace::new(&format!("{QUICK}[prepare]\ncrosses = [['bank.mean_area', 'shop.worst_area']]")),
        Workspace::new(&format!("{QUICK}kind = 'boost'\nprotocol = 'secureboost'")),
        Workspace::new(&format!("{QUICK}{SEALED_TREES}")),
        Workspace::new(&format!(
            "share_names = true\nshare_bins = true\n{QUICK}{BLIND}[prepare]\nencode = 'woe'"
        )),
        four_parties(QUICK),
        four_parties(&format!("{QUICK}{BLIND}")),
        four_parties(&format!("{QUICK}kind = 'boost'\nprotocol = 'secureboost'")),
        four_parties(&format!("{QUICK}{SEALED_TREES}")),
    ] {
        let workspace = trained(workspace);
        workspace.succeed("predict job.toml --simulate --model out/train");
        let (rows, (client, _all)) = (workspace.rows("out/predict/bank/scores.csv"), simulate(&workspace));
        let results = client.batch(rows.iter().map(|row| row["id"].as_str()));
        assert_eq!([&results[3], &results[569]["status"]], [&client.score("p003").1, &json!(404)]);
        for (row, result) in rows.iter().zip(results).take(569) {
            assert_eq!(result["probability"], number(row, "probability"));
            if row.contains_key("points") {
                assert_eq!(result["points"].to_string(), row["points"]);
                assert_eq!(result["reasons"][0].as_str().unwrap_or_default(), row["reason_1"]);
            }
        }
    }
}

#[test]
fn under_bands_only_the_service_gives_a_band_and_scores_one_id_only_so_often() {
    let workspace = Workspace::new(&format!(
        "bands_only = true\nmax_scores_an_id_a_day = 3\n{QUICK}{SEALED_TREES}[score]\nbands = [0.3, 0.6]"
    ));
    let workspace = trained(workspace);
    workspace.succeed("predict job.toml --simulate --model out/train");
    let (rows, (client, _all)) = (workspace.rows("out/predict/bank/scores.csv"), simulate(&workspace));
    let model = workspace.json("out/train/bank/model.json")["run"].take();
    for (row, result) in rows.iter().zip(client.batch(rows.iter().take(100).map(|row| row["id"].as_str()))) {
        assert_eq!(result, json!({ "band": number(row, "band") as u64, "model_id": model }));
    }
    assert_eq!(client.statuses(["p001", "p001", "p001", "p002"]), [200, 200, 429, 200]);
}

#[test]
fn given_features_replace_the_stored_ones_and_faults_are_named() {
    let workspace = trained(Workspace::new(QUICK));
    let stored = workspace.rows("bank.csv").swap_remove(0);
    workspace.edit("bank.csv", "p000,17.99", "p000,9");
    workspace.succeed("predict job.toml --simulate --model out/train");
    workspace.edit("bank.csv", "p000,9", "p000,17.99");
    let (client, _all) = simulate(&workspace);
    let with =
        |id: &str, features: Value| client.post("/v1/score", json!({ "id": id, "features": features }));

    let expected = workspace.scores("out/predict/bank/scores.csv")["p000"];
    assert_eq!(with("p000", json!({ "mean_radius": 9 })).1["probability"], expected);
    assert_ne!(client.score("p000").1["probability"], expected);
    // The shop's extra row is a copy of p000.
    assert_eq!(with("only-shop", json!(stored)), client.score("p000"));
    for ((status, body), expected, cause) in [
        (client.score("only-shop"), 404, "the label party does not have"),
        (client.score("only-bank"), 404, "a partner does not have"),
        (client.score(" "), 400, "none empty"),
        (with("only-shop", json!({ "mean_radius": 9 })), 422, "`mean_texture` must be given"),
        (with("p000", json!({ "mean_radios": 9 })), 422, "did you mean `mean_radius`"),
        (with("p000", json!({ "mean_radius": "inf" })), 422, "is not finite"),
        (client.post("/v1/score", json!({ "id": 1.5 })), 400, "`id` is a text"),
        (client.post("/v1/score", json!({ "name": "p000" })), 400, "unknown field"),
        (
            client.post("/v1/score/batch", json!({ "requests": vec![json!({ "id": 1 }); 1001] })),
            413,
            "at most 1000",
        ),
    ] {
        assert!(status == expected && body["error"].as_str().unwrap().contains(cause), "{status} {body}");
    }
    assert_eq!(client.send("POST /v1/score HTTP/1.1\r\nContent-Length: 9999999", "").0, 413);
    assert_eq!(with("p000", json!({ "n".repeat(10_000): vec![0; 10_000] })).0, 413);
    assert_eq!(client.send("POST /v1/score HTTP/1.1\r\nOrigin: null", "").0, 401);
    assert!(client.get("/metrics").1.contains("verfed_requests_total{status=\"422\"} 3"));

    let description: Value = serde_json::from_str(&client.get("/openapi.json").1).unwrap();
    for (path, methods) in description["paths"].as_object().unwrap() {
        assert_eq!(client.get(path).0, if methods["get"].is_object() { 200 } else { 405 }, "{path}");
    }
}

#[test]
fn a_bad_item_of_a_batch_fails_alone() {
    let workspace = trained(Workspace::new(QUICK));
    let (client, _all) = simulate(&workspace);
    let nested = format!(r#"{{"id": {}{}}}"#, "[".repeat(200), "]".repeat(200));
    let bad = [
        r#"{"id": null}"#,
        "null",
        "{}",
        r#"{"id": "p000", "feature": {}}"#,
        r#"{"id": "p000", "id": "p001"}"#,
        r#"{"id": "p000", "features": {"mean_radius": {}}}"#,
        r#"{"id": "p000", "features": {"mean_radius": 1e999}}"#,
        r#"{"id": "\ud800"}"#,
        &nested,
    ];
    let body = format!(r#"{{"requests": [{{"id": "p000"}}, {}, {{"id": "p001"}}]}}"#, bad.join(", "));
    let (code, text) =
        client.send(&format!("POST /v1/score/batch HTTP/1.1\r\nContent-Length: {}", body.len()), &body);
    assert_eq!(code, 200, "{text}");
    let results = serde_json::from_str::<Value>(&text).unwrap()["results"].as_array().unwrap().clone();
    assert_eq!(results[1..10].iter().map(status).collect::<Vec<_>>(), [400; 9]);
    assert_eq!([&results[0], &results[10]], [&client.score("p000").1, &client.score("p001").1]);
}

#[test]
fn a_fresh_service_has_every_counter_at_zero() {
    let workspace = trained(Workspace::new(QUICK));
    let (client, _all) = simulate(&workspace);
    let metrics = client.get("/metrics").1;
    let (requests, rows) = ([200, 400, 401, 404, 408, 413, 422, 429, 503], [200, 400, 404, 413, 422, 429]);
    for (name, statuses) in [("requests", &requests[..]), ("rows", &rows)] {
        for status in statuses {
            assert!(
                metrics.contains(&format!("verfed_{name}_total{{status=\"{status}\"}} 0\n")),
                "{metrics}"
            );
        }
    }
}

#[test]
fn a_crossed_column_cannot_be_given() {
    let workspace = trained(Workspace::new(
        "[model]\ncipher = 'plain'\nmax_passes = 3\n[prepare]\ncrosses = [['bank.mean_area', 'shop.worst_area']]",
    ));
    workspace.edit("bank.csv", "mean_area", "MEAN_AREA");
    let (client, _all) = simulate(&workspace);
    let with = |column: &str| client.post("/v1/score", json!({ "id": "p000", "features": { column: 5 } })).0;
    assert_eq!([with("MEAN_AREA"), with("mean_radius")], [422, 200]);
}

#[cfg(unix)]
#[test]
fn the_service_outlives_its_partner_follows_its_table_and_stops_cleanly() {
    let workspace = deployed("[model]\nmax_passes = 3");
    both(&workspace, "train job.toml", 0, "done in");
    let start_shop = || workspace.start(&format!("{SERVE} --as shop")).until("ready to answer");
    let bank = workspace.start(&format!("{SERVE} --as bank --listen 127.0.0.1:0")).until("waiting for shop");
    let client = Client::of(&bank);
    assert_eq!([client.get("/healthz").0, client.score("p568").0], [503; 2]);
    assert_eq!(client.score("p568").1["party"], "shop");

    let (shop, mut bank) = (start_shop(), bank.until("ready to score"));
    let before = client.score("p568");
    assert_eq!([client.get("/healthz").0, before.0], [200; 2]);
    drop(shop);
    assert_eq!(client.score("p568").0, 503);
    bank.log.clear();
    let (shop, bank) = (start_shop(), bank.until("ready to score"));
    assert_eq!(client.score("p568"), before);

    workspace.edit("shop.csv", "p568,0.00466", "p568,broken");
    let shop = shop.until("still serving the earlier table");
    assert_eq!(client.score("p568"), before);
    workspace.edit("shop.csv", "p568,broken", "p568,0.5");
    let shop = shop.until("now serves from 570 rows");
    assert_ne!(client.score("p568").1["probability"], before.1["probability"]);

    for party in [bank, shop] {
        party.signal("TERM");
        party.finish().with_status(0).saying("serve done");
    }
    assert_eq!(workspace.json("out/serve/bank/run.json")["rows"]["common"], 4);
    assert_eq!(workspace.logged("out/serve/shop/queries.csv", 4).len(), 4);
}

#[test]
fn a_token_is_needed_off_loopback_and_is_checked() {
    let workspace = trained(Workspace::new(QUICK));
    workspace.refuse(&format!("{SERVE} --simulate --listen 0.0.0.0:0"), "needs a bearer token");
    workspace.write("token", "\u{feff}open-sesame\r\n");
    set(&workspace, "bank", "token_file = 'token'");
    let (client, _all) = simulate(&workspace);
    let with = |token| client.send(&format!("GET /metrics HTTP/1.1\r\nAuthorization: Bearer {token}"), "").0;
    assert_eq!(
        [client.score("p000").0, with("open"), with("open-sesame"), client.get("/healthz").0],
        [401, 401, 200, 200]
    );

    let challenge = |header| client.exchange(&format!("GET /metrics HTTP/1.1{header}"), "");
    assert!(challenge("").contains("www-authenticate: Bearer realm=\"verfed\"\r\n"));
    assert!(
        challenge("\r\nAuthorization: Bearer open").contains("realm=\"verfed\", error=\"invalid_token\"")
    );

    set(&workspace, "bank", "tls_certificate = 'token'\ntls_key = 'token'");
    workspace.refuse(&format!("{SERVE} --simulate --listen 127.0.0.1:0 --out other"), "cannot use");
}

#[test]
fn a_requests_id_is_compared_as_a_files_is() {
    let workspace = trained(Workspace::new(QUICK));
    let (client, _all) = simulate(&workspace);
    let plain = client.score("p007");
    assert_eq!((plain.0, &client.score("\u{200e}ｐ００７").1["probability"]), (200, &plain.1["probability"]));
    assert_eq!(["NULL", "1.14590E+17"].map(|id| client.score(id).0), [400, 400]);
}

#[test]
fn a_request_is_read_as_the_training_file_was() {
    let mut draws = Draws::new(300);
    let (v, labels) = (draws.normal(), draws.labels(|row| [0.2, 0.8][row % 2]));
    let workspace = Workspace::with_tables(&[("y", &labels)], &[("v", &v)], "");
    let text = |cells: [&str; 2]| draws.column(|row| cells[row % 2].to_owned());
    let y = draws.column(|row| labels[row].to_string());
    let (amounts, regions) = (text(["\"4,954\"", "\"3,5\""]), text(["north", "south"]));
    workspace.write_table("bank.csv", &[("y", &y), ("amount", &amounts), ("region", &regions)]);
    let workspace = trained(workspace);
    let (client, _all) = simulate(&workspace);
    let with = |features| client.post("/v1/score", json!({ "id": "0", "features": features })).1;
    for same in [json!({ "amount": "4,954" }), json!({ "amount": 4.954 }), json!({ "region": "NORTH" })] {
        assert_eq!(with(same), client.score("0").1);
    }
    assert!(client.score("0").1.get("warning").is_none());
    assert_eq!(
        with(json!({ "region": "west" }))["warning"],
        "`region` has a level that the model does not know"
    );
}

#[test]
fn the_fallback_and_named_reasons_are_those_of_predict() {
    let workspace = synthetic(900);
    let shop = workspace.read("shop.csv");
    workspace.write("shop.csv", &shop[..shop.find("\n600,").unwrap()]);
    workspace.set(
        "score.fallback = 'alone'\nshop.share_names = true\nshop.share_bins = true\nselect.min_iv = 0.15",
    );
    workspace.succeed("train job.toml --simulate --force");
    workspace.succeed("predict job.toml --simulate --model out/train").saying("(`share_reasons`)");
    let rows = workspace.rows("out/predict/bank/scores.csv");
    let service =
        workspace.start(&format!("{SERVE} --simulate --listen 127.0.0.1:0")).until("ready to score");
    let client = Client::of(&service);
    for (row, reply) in rows.iter().zip(client.batch(rows.iter().map(|row| &*row["id"]))) {
        assert_eq!(reply["model"], if number(row, "id") < 600.0 { "joint" } else { "alone" });
        assert_eq!(reply["probability"], number(row, "probability"));
        assert_eq!(reply["reasons"][0].as_str().unwrap_or_default(), row["reason_1"]);
    }
    assert!(rows.iter().any(|row| row["reason_1"] == "shop.u"));
    let stranger = client.post("/v1/score", json!({ "id": "new", "features": { "a": 3, "b": 0, "c": 0 } }));
    assert_eq!(
        (stranger.0, &stranger.1["model"], &stranger.1["reasons"][0]),
        (200, &json!("alone"), &json!("bank.a"))
    );
}

#[test]
fn a_blind_partner_logs_no_id_and_a_withdrawal_still_takes_effect() {
    let workspace = trained(Workspace::new(&format!("{QUICK}{BLIND}")));
    let (client, all) = simulate(&workspace);
    assert_eq!(client.statuses(["p000", "only-bank", "p001"]), [200, 404, 200]);
    let log = workspace.logged("out/serve/shop/queries.csv", 3);
    assert!(log.len() == 3 && log.iter().all(|row| row["id"].is_empty() && row["standing"] == "blind"));
    workspace.edit("shop.csv", "p001,", "gone,");
    let _all = all.until("now serves from");
    assert!((0..1000).any(|_| client.statuses(["p000", "p001"]) == [200, 404]));

    for (setting, cause) in [
        ("max_scores_an_id_a_day = 3", "cannot tell ids apart"),
        ("bands_only = true", "which `bands_only` forbids"),
    ] {
        let job = workspace.read("job.toml").replace("lookup =", "bands = [0.5]\nlookup =");
        workspace.write(
            "other.toml",
            &job.replace("data = \"shop.csv\"", &format!("data = 'shop.csv'\n{setting}")),
        );
        workspace
            .refuse("serve other.toml --model out/train --simulate --listen 127.0.0.1:0 --out other", cause);
    }
    Workspace::new(&format!("{QUICK}kind = 'boost'\n{BLIND}"))
        .refuse("train job.toml --simulate", "needs a linear model");
}

#[test]
fn a_score_can_be_traced_in_both_logs() {
    let workspace = trained(Workspace::new(QUICK));
    set(&workspace, "bank", "decision_log = 'shop.csv'");
    workspace.refuse(&format!("{SERVE} --simulate --listen 127.0.0.1:0"), "is not a decision log");
    workspace.edit("job.toml", "log = 'shop.csv'", "log = 'decisions.jsonl'");
    workspace.write("queries.csv", "time,id,standing\n2025-01-01T00:00:00.000Z,\"a,b\",known\n");
    set(&workspace, "shop", "query_log = 'queries.csv'");
    let ((client, _all), model) =
        (simulate(&workspace), workspace.json("out/train/bank/model.json")["run"].take());
    let score = client
        .post("/v1/score", json!({ "id": "p000", "request_id": "a-1", "features": { "mean_radius": 9 } }))
        .1;
    let refusal = client.post("/v1/score", json!({ "id": "only-bank", "request_id": "a-2" })).1;
    assert_eq!(
        [&score["model_id"], &score["request_id"], &refusal["request_id"]],
        [&model, &json!("a-1"), &json!("a-2")]
    );
    assert_eq!(client.post("/v1/score", json!({ "id": "p000", "request_id": "x".repeat(201) })).0, 400);

    let lines: Vec<Value> =
        workspace.read("decisions.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    for (line, reply) in lines.iter().zip([score, refusal]) {
        assert!(reply.as_object().unwrap().iter().all(|(key, value)| line[key] == *value), "{line}");
    }
    assert_eq!((lines.len(), &lines[0]["features"]["mean_radius"]), (2, &json!(9)));
    let log = workspace.logged("queries.csv", 3);
    let model = model.as_str().unwrap();
    assert_eq!(
        Vec::from_iter(log.iter().map(|row| [&*row["id"], &row["model"]])),
        [["a,b", ""], ["p000", model], ["", model]]
    );

    let hour_ago = std::time::SystemTime::now() - Duration::from_secs(3600);
    std::fs::File::options()
        .write(true)
        .open(workspace.path("shop.csv"))
        .unwrap()
        .set_modified(hour_ago)
        .unwrap();
    let is_old = |_| {
        std::thread::sleep(Duration::from_millis(20));
        let table = serde_json::from_str::<Value>(&client.get("/healthz").1).unwrap()["tables"][1].take();
        table["party"] == "shop" && table["age_seconds"].as_u64() >= Some(3600)
    };
    assert!((0..1000).any(is_old));
}
