//! Several label parties that weigh one provider's columns together, and `share_iv`.

use crate::deployment::deploy;
use crate::synthetic::{Draws, mean, sigmoid};
use crate::workspace::{Row, Workspace, number};

const LENDERS: [&str; 3] = ["north", "south", "west"];
/// Each lender's people. A hundred are at two lenders, and the shop lacks those from 2,900 on.
const PEOPLE: [std::ops::Range<usize>; 3] = [0..1000, 900..2000, 2000..3000];
const KNOWN: usize = 2900;

struct Tables {
    workspace: Workspace,
    /// Each pooled row's label, its spending at the shop, and its income at the lender.
    pooled: Vec<(bool, f64, Option<f64>)>,
}

fn tables(settings: &str) -> Tables {
    let mut draws = Draws::new(3000);
    let (spending, noise, income) = (draws.normal(), draws.normal(), draws.normal());
    let y = draws.labels(|row| sigmoid(spending[row] - 1.0));
    let (workspace, mut job, mut pooled) = (Workspace::empty(), String::new(), Vec::new());
    for (place, (name, people)) in LENDERS.iter().zip(PEOPLE).enumerate() {
        let mut table = format!("id,y,Income,only_{name}\n");
        for row in people {
            let income = (row % (5 + place) != 0).then(|| 40_000.0 + 5000.0 * (place as f64 + income[row]));
            table += &format!(
                "p{row},{},{},{place}\n",
                y[row],
                income.map(|income| income.to_string()).unwrap_or_default()
            );
            pooled.extend((row < KNOWN).then_some((y[row] == 1.0, spending[row], income)));
        }
        workspace.write(&format!("{name}.csv"), &table);
        job += &format!(
            "[parties.{name}]\nrole = 'label'\n[parties.{name}.private]\ndata = '{name}.csv'\nid = 'id'\nlabel = 'y'\nshare_iv = true\n"
        );
    }
    let shop: String = (0..KNOWN).map(|row| format!("p{row},{},{}\n", spending[row], noise[row])).collect();
    workspace.write("shop.csv", &format!("id,spending,noise\n{shop}"));
    job += "[parties.shop]\nrole = 'features'\n[parties.shop.private]\ndata = 'shop.csv'\nid = 'id'\nshare_names = true\ncuts = { spending = [-0.5, 0.5] }\n";
    workspace.write("job.toml", &(job + settings));
    Tables { workspace, pooled }
}

fn feature(workspace: &Workspace, party: &str, name: &str) -> Row {
    workspace
        .rows(&format!("out/features/{party}/features.csv"))
        .into_iter()
        .find(|row| row["feature"] == name)
        .unwrap()
}

#[test]
fn four_processes_get_the_iv_and_the_means_of_the_pooled_table() {
    let Tables { workspace, pooled } = tables("[select]\nmin_iv = 0.1");
    let names = [&LENDERS[..], &["shop"]].concat();
    deploy(&workspace, &names, &["shop"]);
    for command in ["check", "features"] {
        for party in Vec::from_iter(
            names.iter().map(|name| workspace.start(&format!("{command} job.toml --as {name}"))),
        ) {
            party.finish().with_status(0).saying("only as totals over the label parties");
        }
    }

    let share = |label: bool, bin: usize| {
        let class = pooled.iter().filter(|row| row.0 == label);
        mean(class.map(|row| f64::from(usize::from(row.1 > -0.5) + usize::from(row.1 > 0.5) == bin)))
    };
    let iv: f64 = (0..3)
        .map(|bin| (share(true, bin) - share(false, bin)) * (share(true, bin) / share(false, bin)).ln())
        .sum();
    let income = mean(pooled.iter().filter_map(|row| row.2));
    let missing = mean(pooled.iter().map(|row| f64::from(row.2.is_none())));
    for party in &names {
        assert!((number(&feature(&workspace, party, "shop.spending"), "iv") - iv).abs() < 1e-6);
        assert_eq!(feature(&workspace, party, "shop.noise")["kept"], "false");
    }
    for (place, lender) in LENDERS.iter().enumerate() {
        let pooled = feature(&workspace, lender, &format!("{lender}.Income"));
        assert!(
            (number(&pooled, "fill") - income).abs() < 1e-6
                && (number(&pooled, "missing_share") - missing).abs() < 1e-9
        );
        assert_eq!(
            number(&feature(&workspace, lender, &format!("{lender}.only_{lender}")), "fill"),
            place as f64
        );
    }
}

#[test]
fn iv_is_shared_only_if_every_lender_agrees_and_other_commands_are_refused() {
    let workspace = tables("[model]\ncipher = 'plain'\n[privacy]\nlabel_epsilon = 3\n").workspace;
    workspace.edit("job.toml", "share_iv = true", "");
    workspace
        .succeed("features job.toml --simulate")
        .saying("not every label party sets `share_iv`")
        .saying("ε = 3 spent");
    assert!(feature(&workspace, "shop", "shop.spending")["iv"].is_empty());
    assert!(number(&feature(&workspace, "west", "shop.spending"), "iv") > 0.4);
    workspace.refuse("train job.toml --simulate", "can run only `features` and `check`");
    workspace.edit("job.toml", "[model]", "[select]\nmax_vif = 5\n[model]");
    workspace.refuse("features job.toml --simulate", "need one label party");
}

#[test]
fn one_label_party_can_share_iv_too_and_each_party_has_its_own_fill() {
    let workspace = Workspace::new("[model]\ncipher = 'plain'");
    workspace.edit("job.toml", "test_column = \"is_test\"", "test_column = \"is_test\"\nshare_iv = true");
    workspace.succeed("features job.toml --simulate").saying("shop learns the IV of its columns");
    let own = feature(&workspace, "shop", "shop.worst_texture");
    assert!((number(&own, "iv") - number(&feature(&workspace, "bank", &own["known_as"]), "iv")).abs() < 1e-6);
    let trains =
        |row: &Row| row["id"].strip_prefix('p').is_some_and(|place| place.parse::<usize>().unwrap() % 10 < 7);
    let expected =
        mean(workspace.rows("shop.csv").into_iter().filter(trains).map(|row| number(&row, "worst_texture")));
    assert!((number(&own, "fill") - expected).abs() < 1e-9 && number(&own, "missing_share") == 0.0);
}
