//! Alignment against a node's cached list, and a roll-out at a node.

use std::collections::BTreeSet;
use std::ops::Range;

use super::Site;

#[test]
fn a_later_alignment_costs_the_short_list_and_the_changes() {
    let site = Site::started("", "");
    let align = |long: Range<usize>, short: Range<usize>| {
        let short = short.step_by(120);
        site.workspace.write(
            "orders.csv",
            &long.clone().fold("id,u\n".into(), |text: String, id| text + &format!("{id},1\n")),
        );
        site.workspace.write(
            "loans.csv",
            &short.clone().fold("id,y\n".into(), |text: String, id| text + &format!("{id},1\n")),
        );
        site.succeed("align", "align.protocol = 'ecdh'").saying("keeps a node's long list of ids");
        let found: BTreeSet<usize> = site
            .workspace
            .rows("out/align/bank/aligned.csv")
            .iter()
            .map(|row| row["id"].parse().unwrap())
            .collect();
        assert_eq!(found, short.filter(|id| long.contains(id)).collect());
        let bytes = &site.workspace.json("out/align/bank/run.json")["bytes"];
        bytes["sent"].as_u64().unwrap() + bytes["received"].as_u64().unwrap()
    };
    // A tag takes 16 bytes, and each of the partner's 100 ids takes 80.
    let [whole, changes] = [10_000 * 16..180_000, 8000..25_000];
    assert!(whole.contains(&align(0..10_000, 0..12_000)));
    assert!(changes.contains(&align(0..10_000, 7..12_007)));
    assert!(changes.contains(&align(200..10_300, 0..12_000)));
    site.workspace.write("bank.shop.orders.tags", "verfed tags 1\ndamaged");
    assert!(whole.contains(&align(200..10_300, 0..12_000)));
    std::fs::remove_file(site.workspace.path("store/partners/bank/align-orders.list")).unwrap();
    assert!(whole.contains(&align(200..10_300, 0..12_000)));
}

#[cfg(unix)]
#[test]
fn a_partner_changes_its_model_with_no_action_at_the_node() {
    let site = Site::started("max_jobs = 1", "max_scored_rows_a_day = 1000000");
    site.succeed("train --out first", "model.l2 = 0.1");
    site.succeed("train --out second", "model.l2 = 0.01");
    crate::serving::point(&site.workspace, "first");
    let service = site.begin("serve --model current --listen 127.0.0.1:0", "").until("ready to score");
    crate::serving::roll_out_under_load(
        &site.workspace,
        &super::Client::of(&service),
        "7",
        &["second", "first"],
    );
}
