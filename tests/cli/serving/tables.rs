//! What a running service does when its table changes.

use std::fs::{self, File};

use serde_json::json;

use super::{QUICK, SERVE, deployed_and_trained, set, simulate, start_both, synthetic, trained};
use crate::workspace::Workspace;

/// Replaces a file in one step, as the manual advises.
fn replace(workspace: &Workspace, name: &str, text: &str) {
    workspace.write("next", text);
    fs::rename(workspace.path("next"), workspace.path(name)).unwrap();
}

/// The table with a last column, `agreed`, whose cell is `mark` of the row's line.
fn with_consent(table: &str, mark: impl Fn(&str) -> &'static str) -> String {
    let line = |(number, line)| format!("{line},{}\n", if number == 0 { "agreed" } else { mark(line) });
    table.lines().enumerate().map(line).collect()
}

fn all_but_p000(line: &str) -> &'static str {
    if line.starts_with("p000,") { "no" } else { "yes" }
}

#[test]
fn with_consent_a_table_with_a_fault_stops_all_scoring_until_a_good_one_loads() {
    let workspace = deployed_and_trained();
    for party in ["bank", "shop"] {
        let (file, job) = (format!("{party}.csv"), workspace.read("job.toml"));
        let table = workspace.read(&file);
        workspace.write(&file, &with_consent(&table, |_| "yes"));
        set(&workspace, party, "consent = 'agreed'");
        let (client, bank, shop) = start_both(&workspace, "");
        let (mut owner, _other) = if party == "bank" { (bank, shop) } else { (shop, bank) };
        let before = client.score("p001");
        assert_eq!([client.score("p000").0, before.0], [200; 2]);

        let withdrawn = with_consent(&table, all_but_p000);
        for (faulty, cause) in [
            (format!("{withdrawn}{}\n", withdrawn.lines().nth(5).unwrap()), "have the same id"),
            (with_consent(&table, |_| ""), "has no row to score"),
        ] {
            owner.log.clear();
            replace(&workspace, &file, &faulty);
            owner = owner.until("scoring nothing until a good table loads").until(cause);
            assert_eq!([client.score("p000").0, client.score("p001").0, client.get("/healthz").0], [503; 3]);
            client.until_metric("verfed_tables_unavailable 1");

            replace(&workspace, &file, &withdrawn);
            owner = owner.until("now serves from 569 rows");
            assert_eq!([client.score("p000").0, client.get("/healthz").0], [404, 200]);
            assert_eq!(client.score("p001"), before);
        }
        workspace.write(&file, &table);
        workspace.write("job.toml", &job);
    }
}

#[test]
fn a_table_whose_file_is_gone_is_not_served_again_until_a_good_one_loads() {
    let workspace = trained(Workspace::new(QUICK));
    let (client, mut all) = simulate(&workspace);
    let before = client.score("p000");
    for file in ["bank.csv", "shop.csv"] {
        let table = workspace.read(file);
        all.log.clear();
        fs::remove_file(workspace.path(file)).unwrap();
        // The health check hears of it with no request to score.
        client.until_metric("verfed_tables_unavailable 1");
        assert_eq!([client.get("/healthz").0, client.score("p000").0], [503; 2]);

        replace(&workspace, file, &table.replace("p001,", "p002,"));
        all = all.until("is gone").until("have the same id");
        assert_eq!(client.score("p000").0, 503);
        replace(&workspace, file, &table);
        all = all.until("now serves from");
        assert_eq!((client.score("p000"), client.get("/healthz").0), (before.clone(), 200));
    }
}

#[cfg(unix)]
#[test]
fn a_table_of_the_same_size_and_time_is_noticed() {
    let workspace = trained(Workspace::new(QUICK));
    let (path, table) = (workspace.path("shop.csv"), workspace.read("shop.csv"));
    let time = path.metadata().unwrap().modified().unwrap();
    let write = |name: &str, id: &str| {
        workspace.write(name, &table.replace("p000,", &format!("{id},")));
        File::options().write(true).open(workspace.path(name)).unwrap().set_modified(time).unwrap();
    };
    let (client, mut all) = simulate(&workspace);
    let in_place = || write("shop.csv", "gone");
    let by_renaming = || {
        write("next", "p000");
        fs::rename(workspace.path("next"), &path).unwrap();
    };
    let by_a_link = || {
        write("target.csv", "gone");
        std::os::unix::fs::symlink("target.csv", workspace.path("next")).unwrap();
        fs::rename(workspace.path("next"), &path).unwrap();
    };
    for (change, expected) in [(&in_place as &dyn Fn(), 404), (&by_renaming, 200), (&by_a_link, 404)] {
        all.log.clear();
        change();
        all = all.until("now serves from");
        assert_eq!(client.score("p000").0, expected);
    }
}

#[test]
fn a_failed_export_leaves_the_earlier_rows_in_service_with_a_metric() {
    let workspace = synthetic(21_620);
    let table = workspace.read("shop.csv");
    let first = |rows: usize| table.split_inclusive('\n').take(rows + 1).collect::<String>();
    let blank: String =
        table.lines().skip(1).map(|line| line.rsplit_once(',').unwrap().0.to_owned() + ",\n").collect();
    let (client, mut all) = simulate(&workspace);
    let before = client.score("21000");
    assert_eq!(before.0, 200);
    for (export, cause) in [
        (first(0), "shop.csv has no row"),
        (first(99), "has shrunk from 21,620 ids to 99"),
        (first(0) + &blank, "`w` is missing, far more often than in training"),
        (String::new(), "shop.csv"),
    ] {
        all.log.clear();
        replace(&workspace, "shop.csv", &export);
        all = all.until("still serving the earlier table");
        assert!(all.log.contains(cause), "{}", all.log);
        client.until_metric("verfed_tables_stale 1");
        assert_eq!((client.score("21000"), client.get("/healthz").0), (before.clone(), 200));
    }
    replace(&workspace, "shop.csv", &first(20_000));
    client.until_metric("verfed_tables_stale 0");
    assert_eq!(client.statuses(["19999", "21000"]), [200, 404]);
}

#[test]
fn a_table_that_never_stands_still_does_not_keep_withdrawn_consent_in_service() {
    let workspace = trained(Workspace::new(QUICK));
    let table = workspace.read("shop.csv");
    workspace.write("shop.csv", &with_consent(&table, |_| "yes"));
    set(&workspace, "shop", "consent = 'agreed'");
    let (client, _all) = simulate(&workspace);
    let is_refused = |_| {
        replace(&workspace, "shop.csv", &with_consent(&table, all_but_p000));
        std::thread::sleep(std::time::Duration::from_millis(20));
        client.score("p000").0 != 200
    };
    assert!((0..500).any(is_refused));
}

#[test]
fn a_request_cannot_get_round_the_label_partys_consent() {
    let workspace = trained(Workspace::new(QUICK));
    let values = json!(workspace.rows("bank.csv")[0]);
    workspace.write("bank.csv", &with_consent(&workspace.read("bank.csv"), all_but_p000));
    set(&workspace, "bank", "consent = 'agreed'");
    let (client, _all) = simulate(&workspace);
    let ask = |id: &str, mark: Option<_>| {
        let mut features = values.clone();
        features.as_object_mut().unwrap().extend(mark.map(|mark| ("agreed".into(), mark)));
        client.post("/v1/score", json!({ "id": id, "features": features })).0
    };
    let marks = [None, Some(json!(false)), Some(json!(null)), Some(json!("yes"))];
    let answers = |id| marks.clone().map(|mark| ask(id, mark));
    assert_eq!(answers("p000"), [404; 4]);
    assert_eq!(answers("p001"), [200, 404, 404, 200]);
    assert_eq!(answers("only-shop"), [422, 404, 404, 200]);
    let heard: Vec<_> =
        workspace.rows("out/serve/shop/queries.csv").iter().map(|row| row["id"].clone()).collect();
    assert_eq!(heard, ["p001", "p001", "only-shop"]);
}

#[test]
fn a_restart_does_not_put_a_table_that_scores_nobody_in_service() {
    let workspace = trained(Workspace::new(QUICK));
    let blank = with_consent(&workspace.read("shop.csv"), |_| "");
    set(&workspace, "shop", "consent = 'agreed'");
    for table in [&blank, blank.split_inclusive('\n').next().unwrap()] {
        workspace.write("shop.csv", table);
        workspace.refuse(&format!("{SERVE} --simulate --listen 127.0.0.1:0"), "shop.csv has no row to score");
    }
}
