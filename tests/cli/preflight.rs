//! Jobs that cannot give the model that their user means, and are refused early.

use crate::columns::TRAIN;
use crate::synthetic::{Draws, sigmoid};
use crate::workspace::Workspace;

const CHECK: &str = "check job.toml --simulate";

fn workspace(rows: usize) -> (Workspace, Draws, Vec<f64>) {
    let mut draws = Draws::new(rows);
    let (x, v) = (draws.normal(), draws.normal());
    let labels = draws.labels(|row| sigmoid(x[row] + v[row] - 1.5));
    let grades = draws.column(|row| (row % 3) as f64);
    (
        Workspace::with_tables(&[("y", &labels), ("x", &x)], &[("v", &v), ("grade", &grades)], ""),
        draws,
        labels,
    )
}

fn draws_in_ledger(workspace: &Workspace) -> usize {
    std::fs::read_to_string(workspace.path("bank.rehearsal.ledger"))
        .unwrap_or_default()
        .matches("coin")
        .count()
}

#[test]
fn a_copy_of_the_label_is_an_error_unless_it_is_kept() {
    let (workspace, draws, labels) = workspace(600);
    let y = draws.column(|row| labels[row].to_string());
    let copy = |cell: &dyn Fn(usize, bool) -> String| draws.column(|row| cell(row, labels[row] == 1.0));
    for copy in [
        y.clone(),
        copy(&|row, label| if label { "written off" } else { ["open", "repaid"][row % 2] }.into()),
        copy(&|row, label| if label { (3 * row).to_string() } else { String::new() }),
    ] {
        workspace.write_table("bank.csv", &[("y", &y), ("status", &copy)]);
        for command in [CHECK, TRAIN] {
            workspace.refuse(command, "`status` spells out the label").saying("`keep`");
        }
    }
    workspace.set("bank.keep = 'status'");
    workspace.succeed(TRAIN);
}

#[test]
fn a_partner_with_no_usable_column_is_an_error_before_any_budget_is_spent() {
    let (workspace, ..) = workspace(600);
    workspace.set("privacy.label_epsilon = 2");
    workspace.write_table("shop.csv", &[("v", &[7.0; 600])]);
    for command in [CHECK, TRAIN] {
        workspace.refuse(command, "shop.csv has no usable column").saying("`v` is constant");
    }
    // It varies only among people whom the bank lacks.
    workspace.write_table("shop.csv", &[("v", &[[7.0; 600], [8.0; 600]].concat())]);
    workspace.refuse(TRAIN, "shop.csv has no usable column");
    assert_eq!(draws_in_ledger(&workspace), 0);
}

#[test]
fn an_epsilon_too_small_for_the_table_is_an_error_before_any_budget_is_spent() {
    let (workspace, mut draws, _) = workspace(3000);
    workspace.set("privacy.label_epsilon = 0.1");
    for command in [CHECK, TRAIN] {
        workspace.refuse(command, "leaves nothing to learn from 2,100 training rows");
    }
    workspace.set("privacy.label_epsilon = 0.5");
    workspace.write_table("shop.csv", &[("v", &draws.normal()[..300])]);
    workspace.refuse(TRAIN, "leaves nothing to learn from 210 training rows");
    assert_eq!(draws_in_ledger(&workspace), 0);

    workspace.write_table("shop.csv", &[("v", &draws.normal())]);
    workspace.succeed(TRAIN);
    assert_eq!(draws_in_ledger(&workspace), 1);
}

#[test]
fn a_setting_for_a_column_is_used_or_refused() {
    let (workspace, ..) = workspace(600);
    for (settings, cause) in [
        (
            "prepare.encode = 'woe'\nshop.groups.grade = [[0, 1], [3]]",
            "`groups` lists `3`, which is no level of `grade`",
        ),
        ("shop.groups.grade = [[0, 1], [2]]", "`groups` would have no effect on `grade`"),
        ("shop.cuts.v = [0]", "`cuts` would have no effect on `v`"),
        ("model.kind = 'boost'\nshop.trend.v = 'ascending'", "`trend` would have no effect on `v`"),
        ("prepare.encode = 'woe'\nshop.trend.v = 'ascending'\nshop.cuts.v = [0]", "its `cuts` fix its bins"),
    ] {
        workspace.set(settings);
        for command in [CHECK, TRAIN] {
            workspace.refuse(command, cause);
        }
    }
    workspace.set("shop.cuts.v = [0]");
    workspace.succeed("features job.toml --simulate");
}

#[test]
fn check_finds_the_refusals_that_need_only_one_table() {
    let (workspace, mut draws, labels) = workspace(10);
    let (names, column): (Vec<_>, _) =
        ((0..5000).map(|column| format!("c{column}")).collect(), draws.normal());
    workspace
        .write_table("shop.csv", &names.iter().map(|name| (name.as_str(), &column[..])).collect::<Vec<_>>());
    workspace.refuse(CHECK, "encoding gives 5,000 columns, and the limit is 4,096");

    workspace.write_table("shop.csv", &[("v", &column)]);
    workspace.write_table("bank.csv", &[("y", &[0.0; 10])]);
    workspace.refuse(CHECK, "all have the same label");
    workspace.write_table("bank.csv", &[("y", &labels[..]), ("is_test", &[1.0; 10])]);
    workspace.set("bank.test_column = 'is_test'");
    workspace.refuse(CHECK, "has no row to train on");
}
