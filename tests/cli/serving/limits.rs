//! A feature party's limits on what it scores.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::{QUICK, SERVE, deployed_and_trained, set, simulate, start_both, synthetic, trained};
use crate::workspace::Workspace;

fn seconds_to_midnight() -> u64 {
    86_400 - SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs() % 86_400
}

/// Lets midnight in UTC pass if it is near, since the daily quota returns then.
fn avoid_midnight() {
    if seconds_to_midnight() < 60 {
        std::thread::sleep(Duration::from_secs(seconds_to_midnight() + 1));
    }
}

#[test]
fn the_daily_quota_is_a_tenth_of_the_table_and_at_least_1000_rows() {
    for (rows, quota) in [(4000, 1000), (12_340, 1234)] {
        let workspace = synthetic(rows);
        // The bank keeps one row, and makes up the values of the people whom it asks for.
        let kept: String = workspace.read("bank.csv").split_inclusive('\n').take(2).collect();
        workspace.write("bank.csv", &kept);
        avoid_midnight();
        let (client, _all) = simulate(&workspace);
        let batch = |start: usize| {
            let request = |id| serde_json::json!({ "id": id, "features": { "a": 0, "b": 0, "c": 0 } });
            let requests: Vec<_> = (start..start + 1000).map(request).collect();
            let reply = client.post("/v1/score/batch", serde_json::json!({ "requests": requests })).1;
            reply["results"].as_array().unwrap().iter().map(super::status).collect::<Vec<_>>()
        };
        assert_eq!(
            [0, 1000, 2000, 3000].map(batch).concat(),
            [vec![200; quota], vec![429; 4000 - quota]].concat()
        );
    }
}

#[test]
fn the_quota_outlives_a_kill_and_says_when_it_returns() {
    let workspace = deployed_and_trained();
    set(&workspace, "shop", "max_scored_rows_a_day = 3");
    avoid_midnight();
    let statuses = |arguments, ids: [&str; 2]| {
        let (client, _bank, _shop) = start_both(&workspace, arguments);
        client.statuses(ids)
    };
    assert_eq!(statuses("", ["p000", "p001"]), [200, 200]);
    // A simulation counts for itself.
    let (client, all) = simulate(&workspace);
    assert_eq!(client.statuses(["p000"; 4]), [200, 200, 200, 429]);
    drop(all);
    assert_eq!(statuses("--out elsewhere", ["p002", "p003"]), [200, 429]);

    let (client, bank, shop) = start_both(&workspace, "");
    let latest = seconds_to_midnight();
    let response = client.exchange("POST /v1/score HTTP/1.1\r\nContent-Length: 13", r#"{"id":"p000"}"#);
    let wait = response.lines().find_map(|line| line.strip_prefix("retry-after: ")).unwrap();
    assert!(response.starts_with("HTTP/1.1 429"), "{response}");
    // Past the quota, the bank cannot even tell who is a customer.
    let unknown = client.batch(["only-bank"]).remove(0);
    assert_eq!(unknown["status"], 429);
    for wait in [wait.parse().unwrap(), unknown["retry_after"].as_u64().unwrap()] {
        assert!((seconds_to_midnight()..=latest).contains(&wait), "{wait}");
    }
    drop((bank, shop.until("`max_scored_rows_a_day` is 3 and has been reached")));

    workspace.edit("job.toml", "max_scored_rows_a_day = 3", "max_scored_rows = 4");
    let (client, bank, shop) = start_both(&workspace, "");
    assert_eq!(client.score("p000").0, 200);
    let (status, body) = client.score("p000");
    assert!(status == 429 && body.get("retry_after").is_none(), "{body}");
    drop((bank, shop));

    for damaged in ["", &workspace.read("shop.bank.quota")[..20]] {
        workspace.write("shop.bank.quota", damaged);
        workspace
            .refuse(&format!("{SERVE} --as shop"), "shop.bank.quota: its count of scored rows is damaged");
    }
}

#[test]
fn a_partner_keeps_to_its_limits_and_logs_only_its_own_ids() {
    let workspace = trained(Workspace::new(QUICK));
    set(&workspace, "shop", "max_scored_rows = 3\nallow = ['serve', 'predict']");
    workspace.refuse(
        "predict job.toml --simulate --model out/train",
        "would score 569 rows, and `max_scored_rows` is 3",
    );
    workspace.refuse("align job.toml --simulate", "`align` is not in the `allow` list of shop");
    let statuses = |ids| {
        let (client, _all) = simulate(&workspace);
        client.statuses(ids)
    };
    let ids = ["p000", "only-bank", "p001", "p002"];
    assert_eq!(statuses(ids), [200, 404, 200, 429]);
    let log = workspace.logged("out/serve/shop/queries.csv", 4);
    let lines: Vec<_> = log.iter().map(|row| format!("{} {}", row["id"], row["standing"])).collect();
    assert_eq!(lines, ["p000 known", "p001 known", " unknown", " limited"]);

    workspace.edit("job.toml", "max_scored_rows = 3", "rate_limit = 2");
    assert_eq!(statuses(ids), [200, 404, 429, 429]);
}

#[test]
fn a_quota_that_would_be_ignored_or_cannot_be_counted_is_refused() {
    let workspace = deployed_and_trained();
    workspace.write("job.toml", &(workspace.read("job.toml") + "\n[link]\nwait = 0.1"));
    set(&workspace, "shop", "quota_file = 'nowhere/shop.quota'");
    workspace.refuse(&format!("{SERVE} --as shop"), "`quota_file` can name another place");
    set(&workspace, "bank", "max_scored_rows_a_day = 3");
    workspace.refuse(&format!("{SERVE} --as bank --listen 127.0.0.1:0"), "belongs to a party with role");
}
