//! Bands beside a score, and in its place.

use crate::consortium::four_parties;
use crate::deployment::both;
use crate::synthetic::{Draws, sigmoid};
use crate::workspace::{Workspace, number};

const BANDS: &str = "[score]\nbands = [0.05, 0.2, 0.9]\n";
const PREDICT: &str = "predict job.toml --simulate --model out/train --force";

#[test]
fn a_row_has_the_band_of_its_probability_whether_or_not_that_is_given() {
    let trees =
        "[model]\nkind = 'boost'\ncipher = 'plain'\ntrees = 6\ndepth = 2\nbins = 4\nlearning_rate = 0.8";
    let crossed = "[model]\nmax_passes = 3\n[prepare]\ncrosses = [['bank.mean_area', 'shop.worst_area']]";
    for workspace in [
        Workspace::new(&format!("{BANDS}{crossed}")),
        four_parties(&format!("{BANDS}[model]\nmax_passes = 3\n[prepare]\nencode = 'woe'")),
        four_parties(&format!("{BANDS}{trees}")),
    ] {
        workspace.succeed("train job.toml --simulate").saying("band 4");
        workspace.succeed(PREDICT);
        let scored = workspace.rows("out/predict/bank/scores.csv");
        for row in scored.iter().filter(|row| row["problem"].is_empty()) {
            let above = [0.05, 0.2, 0.9].iter().filter(|&&cut| number(row, "probability") >= cut).count();
            assert_eq!(number(row, "band"), 1.0 + above as f64);
        }
        workspace.edit("job.toml", "[parties.shop.private]\n", "[parties.shop.private]\nbands_only = true\n");
        workspace.succeed(PREDICT);
        let banded = workspace.rows("out/predict/bank/scores.csv");
        assert!(!banded[0].contains_key("probability") && !banded[0].contains_key("points"));
        assert!(banded.iter().map(|row| &row["band"]).eq(scored.iter().map(|row| &row["band"])));
    }
}

#[test]
fn a_partner_that_gives_only_bands_need_accept_nothing_and_metrics_are_by_band() {
    let mut draws = Draws::new(3000);
    let (a, b) = (draws.normal(), draws.normal());
    let y = draws.labels(|row| sigmoid(a[row] + 2.0 * b[row] - 1.0));
    let workspace = Workspace::with_tables(&[("y", &y), ("a", &a)], &[("b", &b)], "shop.bands_only = true");
    workspace.refuse("train job.toml --simulate", "`bands_only` needs bands");
    workspace.set("shop.bands_only = true\nscore.bands = [0.2, 0.5]\nmodel.protocol = 'encrypted-residuals'");
    workspace.refuse("train job.toml --simulate", "needs protocol = \"sealed\"");
    workspace.set("shop.bands_only = true\nscore.bands = [0.5, 0.2]");
    workspace.refuse("train job.toml --simulate", "in rising order");

    workspace.set("shop.bands_only = true\nscore.bands = [0.2, 0.5]");
    workspace.deploy();
    both(&workspace, "train job.toml", 0, "done in");
    let record = workspace.json("out/train/bank/run.json");
    assert!(
        record["metrics"]["joint"]["auc"].as_f64().unwrap() > 0.8
            && record["metrics"]["joint"]["brier"].is_null()
    );
    for band in record["bands"].as_array().unwrap() {
        let [from, to, rows, positives] =
            ["from", "to", "rows", "positives"].map(|key| band[key].as_f64().unwrap());
        assert!((from..to).contains(&(positives / rows)), "{band}");
    }
    assert!(!workspace.read("out/train/bank/report.html").contains("NaN"));
    both(&workspace, "drift job.toml --model out/train", 0, "done in");
    assert!(workspace.json("out/drift/bank/run.json")["stability_index"].as_f64().unwrap() < 0.05);
}
