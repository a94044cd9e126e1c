//! The scoring service.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use crate::consortium::four_parties;
use crate::deployment::{both, deployed};
use crate::workspace::{Running, Workspace, number};

const SERVE: &str = "serve job.toml --model out/train";
const QUICK: &str = "[model]\ncipher = 'plain'\nmax_passes = 3\n";

struct Client(String);

impl Client {
    fn of(bank: &Running) -> Self {
        Self(bank.log.split("://").nth(1).unwrap().lines().next().unwrap().into())
    }

    fn send(&self, head: &str, body: &str) -> (u16, String) {
        let (mut stream, mut response) = (TcpStream::connect(&self.0).unwrap(), String::new());
        write!(stream, "{head}\r\nHost: bank\r\nConnection: close\r\n\r\n{body}").unwrap();
        stream.read_to_string(&mut response).unwrap();
        (response[9..12].parse().unwrap(), response.split_once("\r\n\r\n").unwrap().1.into())
    }

    fn get(&self, path: &str) -> (u16, String) {
        self.send(&format!("GET {path} HTTP/1.1"), "")
    }

    fn post(&self, path: &str, body: Value) -> (u16, Value) {
        let body = body.to_string();
        let (status, text) =
            self.send(&format!("POST {path} HTTP/1.1\r\nContent-Length: {}", body.len()), &body);
        (status, serde_json::from_str(&text).unwrap())
    }

    fn score(&self, id: &str) -> (u16, Value) {
        self.post("/v1/score", json!({ "id": id }))
    }

    fn batch<'a>(&self, ids: impl IntoIterator<Item = &'a str>) -> Vec<Value> {
        let requests: Vec<_> = ids.into_iter().map(|id| json!({ "id": id })).collect();
        self.post("/v1/score/batch", json!({ "requests": requests })).1["results"].as_array().unwrap().clone()
    }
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
        Workspace::new(&format!("{QUICK}kind = 'boost'")),
        four_parties(QUICK),
        four_parties(&format!("{QUICK}kind = 'boost'")),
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
    assert_eq!(workspace.rows("out/serve/shop/queries.csv").len(), 4);
}

#[test]
fn a_partner_keeps_to_its_limits_and_logs_only_its_own_ids() {
    let workspace = trained(Workspace::new(QUICK));
    set(&workspace, "shop", "max_scored_rows = 2\nallow = ['serve', 'predict']");
    workspace.refuse(
        "predict job.toml --simulate --model out/train",
        "would score 569 rows, and `max_scored_rows` is 2",
    );
    workspace.refuse("align job.toml --simulate", "`align` is not in the `allow` list of shop");
    let statuses = |ids| -> Vec<_> {
        let (client, _all) = simulate(&workspace);
        client.batch(ids).iter().map(|result| result["status"].as_u64().unwrap_or(200)).collect()
    };
    let ids = ["p000", "only-bank", "p001", "p002"];
    assert_eq!(statuses(ids), [200, 404, 200, 429]);
    let log = workspace.rows("out/serve/shop/queries.csv");
    let lines: Vec<_> = log.iter().map(|row| format!("{} {}", row["id"], row["standing"])).collect();
    assert_eq!(lines, ["p000 known", " unknown", "p001 known", "p002 limited"]);

    workspace.edit("job.toml", "max_scored_rows = 2", "rate_limit = 2");
    assert_eq!(statuses(ids), [200, 404, 429, 429]);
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

    set(&workspace, "bank", "tls_certificate = 'token'\ntls_key = 'token'");
    workspace.refuse(&format!("{SERVE} --simulate --listen 127.0.0.1:0"), "cannot use");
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
    let mut draws = crate::synthetic::Draws::new(300);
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
