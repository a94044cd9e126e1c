//! What a party refuses to disclose unless it accepts the risk.

use crate::deployment::both;
use crate::synthetic::{Draws, sigmoid};
use crate::workspace::{Finished, Workspace, number};

const TRAIN: &str = "train job.toml";

/// A table of independent normal columns, in which the first rows are the positive ones. None is held out.
fn normal_tables(rows: usize, positives: usize, widths: [usize; 2], settings: &str) -> Workspace {
    let mut draws = Draws::new(rows);
    let names: Vec<_> = (0..widths[0] + widths[1]).map(|index| format!("x{index}")).collect();
    let rounded = |values: Vec<f64>| values.iter().map(|value| (value * 100.0).round()).collect::<Vec<_>>();
    let values: Vec<_> = names.iter().map(|_| rounded(draws.normal())).collect();
    let labels = draws.column(|row| f64::from(row < positives));
    let mut bank: Vec<_> =
        names.iter().zip(&values).map(|(name, values)| (name.as_str(), &values[..])).collect();
    let shop = bank.split_off(widths[0]);
    bank.push(("y", &labels));
    Workspace::with_tables(&bank, &shop, &format!("split.test = 0\n{settings}"))
}

/// The bank has so many normal columns, and the shop so many flags, of which the first is `sex`.
fn flag_tables(rows: usize, bank_width: usize, flags: usize, settings: &str) -> Workspace {
    let mut draws = Draws::new(rows);
    let names: Vec<_> = (0..bank_width).map(|index| format!("x{index}")).collect();
    let values: Vec<_> = names.iter().map(|_| draws.normal()).collect();
    let [sex, owner] = [(); 2].map(|()| draws.labels(|_| 0.5));
    let labels =
        draws.labels(|row| sigmoid(values[0][row] - values[1][row] + sex[row] + 0.4 * owner[row] - 1.5));
    let bank = names.iter().zip(&values).map(|(name, values)| (name.as_str(), &values[..]));
    let bank: Vec<_> = bank.chain([("y", &labels[..])]).collect();
    Workspace::with_tables(&bank, &[("sex", &sex[..]), ("owner", &owner)][..flags], settings)
}

/// Runs both parties. `party` must refuse, and its peer learn only that it stopped.
fn refused_by(workspace: &Workspace, arguments: &str, party: &str, risk: &str) -> Finished {
    let peer = if party == "bank" { "shop" } else { "bank" };
    let [refusing, peer] = [party, peer].map(|name| workspace.start(&format!("{arguments} --as {name}")));
    assert!(!peer.finish().with_status(3).stderr.contains(&format!("accept = [\"{risk}")));
    refusing.finish().with_status(2).saying(&format!("accept = [\"{risk}\"] in [parties.{party}.private]"))
}

fn append_accept(workspace: &Workspace, party: &str, risks: &str) {
    let line = format!("parties.{party}.private.accept = [{risks}]\n");
    workspace.write("job.toml", &(workspace.read("job.toml") + &line));
}

/// What this inference finds, and what the final model gives anyway.
fn audited(workspace: &Workspace, observer: &str, inference: &str) -> [f64; 2] {
    let rows = workspace.rows("out/audit/bank/audit.csv");
    let row = rows.iter().find(|row| row["observer"] == observer && row["inference"] == inference).unwrap();
    ["found", "anyway"].map(|column| number(row, column))
}

#[test]
fn a_rare_outcome_or_a_wide_partner_is_refused_before_any_sum() {
    for (rows, positives, width) in [(700, 5, 21), (3000, 18, 100), (1200, 60, 200)] {
        let workspace = normal_tables(rows, positives, [3, width], "");
        workspace.deploy();
        refused_by(&workspace, TRAIN, "bank", "labels-from-sums")
            .saying(&format!("shop would learn {width} exact sums"))
            .saying("`label_epsilon`");
        assert!(!workspace.path("out/train/shop/model.json").exists());
    }
}

#[test]
fn the_audit_finds_those_labels_and_accepting_trains() {
    let workspace = normal_tables(700, 5, [3, 40], "");
    workspace.succeed("audit job.toml --job-only").saying("a deployment would be refused");
    assert!(audited(&workspace, "shop", "labels-from-sums")[0] >= 0.8);
    assert_eq!(audited(&workspace, "shop", "labels-from-gradients")[0], 1.0);
    workspace.deploy();
    workspace.refuse("check job.toml --as bank --offline", "labels-from-sums");
    append_accept(&workspace, "bank", "'labels-from-sums', 'columns-from-sums'");
    both(&workspace, TRAIN, 0, "done in");

    workspace.edit("job.toml", "bank.private.accept", "shop.private.accept");
    workspace.refuse("check job.toml --as shop --offline", "only the party at risk can accept");
}

#[test]
fn a_column_in_two_units_is_still_one_column() {
    let mut draws = Draws::new(2000);
    let (own, months) = (draws.normal(), draws.normal());
    let years = draws.column(|row| months[row] / 12.0);
    let y = draws.labels(|row| sigmoid(own[row] + months[row]));
    let workspace =
        Workspace::with_tables(&[("y", &y), ("own", &own)], &[("months", &months), ("years", &years)], "");
    workspace.succeed("train job.toml --simulate").saying("columns-from-scores");
}

#[test]
fn the_bins_of_a_scorecard_count_as_sums() {
    let settings = "prepare.encode = 'woe'\nbins.method = 'quantile'";
    let workspace = normal_tables(300, 90, [2, 30], settings);
    workspace.succeed("audit job.toml --job-only");
    assert!(audited(&workspace, "shop", "labels-from-woe")[0] > 0.95);
    workspace.deploy();
    refused_by(&workspace, TRAIN, "bank", "labels-from-sums");
}

#[test]
fn a_numeric_column_with_few_rows_off_its_commonest_value_is_left_out() {
    let mut draws = Draws::new(1000);
    let (x, labels) = (draws.normal(), draws.labels(|_| 0.3));
    let flag = |rows: usize| draws.column(|row| f64::from(row < rows));
    let gaps = draws.column(|row| if row % 2 == 1 { f64::NAN } else { f64::from(row == 0) });
    let shop = [("x", &x[..]), ("one", &flag(1)), ("few", &flag(19)), ("enough", &flag(20)), ("gaps", &gaps)];
    let workspace = Workspace::with_tables(&[("y", &labels)], &shop, "split.test = 0");
    workspace.succeed("train job.toml --simulate").saying("`one` is left out: too few rows");
    let kept = workspace.rows("out/train/shop/coefficients.csv");
    assert_eq!(kept.iter().map(|row| &row["feature"]).collect::<Vec<_>>(), ["shop.x", "shop.enough"]);
}

#[test]
fn bins_are_not_counted_for_a_single_positive_unless_both_parties_accept() {
    let workspace = normal_tables(500, 1, [2, 3], "");
    workspace.deploy();
    refused_by(&workspace, "features job.toml", "bank", "labels-from-sums");
    append_accept(&workspace, "bank", "'labels-from-sums'");
    refused_by(&workspace, "features job.toml", "shop", "columns-from-sums");
    assert!(!workspace.path("out/features/bank/bins.csv").exists());
    append_accept(&workspace, "shop", "'columns-from-sums'");
    both(&workspace, "features job.toml", 0, "done in");
}

#[test]
fn parts_that_spell_out_a_column_are_not_sent_and_accepting_costs_no_second_fit() {
    let workspace = flag_tables(1200, 2, 2, "");
    workspace.deploy();
    refused_by(&workspace, TRAIN, "shop", "columns-from-scores").saying("spells out");
    assert!(!workspace.path("out/train/bank/scores.csv").exists());

    let refusing_job = workspace.read("job.toml");
    append_accept(&workspace, "shop", "'columns-from-scores'");
    both(&workspace, TRAIN, 0, "resum");
    // One pass of this table sends a megabyte.
    assert!(workspace.json("out/train/shop/run.json")["bytes"]["sent"].as_u64().unwrap() < 100_000);
    both(&workspace, "predict job.toml --model out/train", 0, "done in");

    workspace.write("job.toml", &refusing_job);
    workspace.write("one.csv", "id,sex,owner\n0,1,0\n");
    workspace.refuse("predict job.toml --model out/train --as shop --data one.csv", "columns-from-scores");
    workspace.refuse("serve job.toml --model out/train --as shop", "columns-from-scores");
}

#[test]
fn a_partner_with_a_single_column_hears_before_any_training() {
    let workspace = normal_tables(1000, 300, [3, 1], "");
    workspace.deploy();
    for command in ["check job.toml --offline", TRAIN] {
        workspace.refuse(&format!("{command} --as shop"), "spells out `x3`").saying("columns-from-scores");
    }
}

#[test]
fn columns_are_guarded_under_label_privacy_too() {
    let workspace = normal_tables(300, 120, [2, 384], "privacy.label_epsilon = 2");
    workspace.deploy();
    refused_by(&workspace, TRAIN, "bank", "columns-from-sums").saying("shop would learn 384 exact sums");
}

#[test]
fn passes_add_up_to_give_a_flag_away_and_the_guard_counts_them() {
    let workspace = flag_tables(500, 40, 1, "split.test = 0\nshop.accept = ['columns-from-scores']");
    workspace.succeed("audit job.toml --job-only");
    let [found, anyway] = audited(&workspace, "bank", "columns-from-gradients");
    assert!(found > anyway + 0.2, "{found} beside {anyway}");
    workspace.deploy();
    refused_by(&workspace, TRAIN, "shop", "columns-from-sums").saying("with the next pass");
}

#[test]
fn correlations_over_few_rows_are_refused() {
    let workspace = normal_tables(300, 120, [40, 3], "select.max_correlation = 0.9");
    workspace.deploy();
    refused_by(&workspace, "features job.toml", "shop", "columns-from-sums").saying("correlations");
}

#[test]
fn trees_need_enough_rows_and_a_saved_forest_scores_under_any_job() {
    let trees = "model.kind = 'boost'\nmodel.trees = 2";
    let workspace = normal_tables(400, 150, [2, 2], &format!("{trees}\nmodel.protocol = 'secureboost'"));
    workspace.deploy();
    both(&workspace, TRAIN, 0, "2 trees");
    workspace.edit("job.toml", "model.protocol = 'secureboost'\n", "");
    both(&workspace, "predict job.toml --model out/train", 0, "done in");

    let workspace = normal_tables(28, 14, [2, 2], "model.kind = 'boost'\nmodel.trees = 5");
    workspace.deploy();
    let [bank, shop] = ["bank", "shop"].map(|name| workspace.start(&format!("{TRAIN} --as {name}")));
    bank.finish().with_status(2).saying("labels-from-sums");
    shop.finish().with_status(2).saying("columns-from-sums");
    workspace.edit("job.toml", "model.kind = 'boost'", "model.protocol = 'secureboost'");
    workspace.refuse("check job.toml --simulate", "needs kind = \"boost\"");
}

#[test]
fn check_and_the_report_list_what_a_party_shares_by_choice() {
    let settings =
        "prepare.encode = 'woe'\nshop.share_names = true\nshop.share_bins = true\nshop.score_step = 0";
    let workspace = flag_tables(600, 2, 2, settings);
    let checked = workspace.succeed("check job.toml --simulate").stdout;
    workspace.succeed("train job.toml --simulate");
    for key in ["share_names", "share_bins", "score_step"] {
        assert!(checked.contains(key) && workspace.read("out/train/shop/report.html").contains(key), "{key}");
    }
}
