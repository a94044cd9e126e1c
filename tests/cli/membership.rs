//! The audit's inferences of who was a training row.

use crate::synthetic::{Draws, sigmoid};
use crate::workspace::{Workspace, number};

/// Returns the AUC and the share found, by the loss and then by shadow models.
fn audit(rows: usize, settings: &str) -> Vec<[f64; 2]> {
    let mut draws = Draws::new(rows);
    let [a, b, c, d] = [(); 4].map(|()| draws.normal());
    let y = draws.labels(|row| sigmoid(0.5 * (a[row] + c[row])));
    let workspace =
        Workspace::with_tables(&[("y", &y), ("a", &a), ("b", &b)], &[("c", &c), ("d", &d)], settings);
    workspace.succeed("audit job.toml --job-only").saying("membership from shadow models");
    let findings = workspace
        .rows("out/audit/bank/audit.csv")
        .into_iter()
        .filter(|row| row["inference"].starts_with("membership"));
    findings.map(|row| [number(&row, "auc"), number(&row, "found")]).collect()
}

#[test]
fn deep_trees_on_few_rows_show_their_members_and_a_logistic_model_does_not() {
    let trees = audit(
        300,
        "model.kind = 'boost'\nmodel.protocol = 'secureboost'\nmodel.depth = 8\nmodel.min_child_weight = 0",
    );
    assert!(trees[0][0] > 0.7 && trees[1][0] > 0.8 && trees[1][1] > 0.1, "{trees:?}");
    let logistic = audit(4000, "");
    assert!(
        logistic.len() == 2 && logistic.iter().all(|[auc, found]| (auc - 0.5).abs() < 0.04 && *found < 0.03),
        "{logistic:?}"
    );
}
