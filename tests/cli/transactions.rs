//! Tables with a row for each purchase, and the manual's way from them to a scorecard.

use crate::pages::{blocks, page};
use crate::synthetic::{Draws, sigmoid};
use crate::workspace::{Workspace, number};

const CUSTOMERS: usize = 4500;
const ALIGN: &str = "align job.toml --simulate --force";

/// Returns the job of the manual's scorecard, for the tables below.
fn job() -> String {
    let page = page("scorecard.md");
    let (_, job) = blocks(&page).into_iter().find(|(language, _)| *language == "toml").unwrap();
    job.replace("data/applications.csv", "loans.csv").replace("data/purchases.csv", "purchases.csv")
}

/// A year's applications, and the purchases of two thirds of the applicants from October of the year before.
fn lender_and_shop() -> Workspace {
    let mut draws = Draws::new(CUSTOMERS);
    let [income, thrift, noise] = [(); 3].map(|()| draws.normal());
    let y = draws.labels(|row| sigmoid(-income[row] - thrift[row] + f64::from(row % 3 == 0) - 1.5));
    let mut loans = "customer,month,applied,income,age,old_score,defaulted\n".to_owned();
    let mut purchases = "customer,paid,amount,kind\n".to_owned();
    for row in 0..CUSTOMERS {
        let (month, old) = (1 + row / 3 % 12, 600.0 + 20.0 * (income[row] + noise[row]));
        let income = 40_000.0 + 5000.0 * income[row];
        loans += &format!(
            "c{row},2025-{month:02},2025-{month:02}-15,{income:.0},{},{old:.0},{}\n",
            20 + row % 47,
            y[row]
        );
    }
    for month in 9..24 {
        let noise = draws.normal();
        for row in (0..CUSTOMERS).filter(|row| row % 3 > 0) {
            let amount = (4.0 - 0.3 * thrift[row] + 0.3 * noise[row]).exp();
            let kind = if noise[(row + 1) % CUSTOMERS] > thrift[row] { "games" } else { "food" };
            purchases +=
                &format!("c{row},{}-{:02}-20,{amount:.2},{kind}\n", 2024 + month / 12, 1 + month % 12);
        }
    }
    let workspace = Workspace::empty();
    workspace.write("loans.csv", &loans);
    workspace.write("purchases.csv", &purchases);
    workspace
}

fn small(purchases: &str, settings: &str) -> Workspace {
    let workspace = Workspace::empty();
    workspace.write("bank.csv", "id,y\nann,1\nbob,0\ncy,0\n");
    workspace.write("shop.csv", purchases);
    workspace.set(settings);
    workspace
}

fn aggregates(workspace: &Workspace, column: &str) -> Vec<(String, f64)> {
    workspace.succeed(ALIGN);
    let rows = workspace.rows("out/align/shop/aligned.csv");
    let mut found: Vec<_> = rows.iter().map(|row| (row["id"].clone(), number(row, column))).collect();
    found.sort_by(|a, b| a.0.cmp(&b.0));
    found
}

#[test]
fn one_job_gives_a_scorecard_out_of_time_with_a_fallback_and_a_document() {
    let workspace = lender_and_shop();
    workspace.write("job.toml", &job());
    workspace.succeed("train job.toml --simulate");
    workspace.succeed("predict job.toml --simulate --model out/train");
    let record = workspace.json("out/train/bank/run.json");
    assert_eq!(record["rows"]["test"], CUSTOMERS / 3 * 2 / 4);
    assert!(!record["warnings"].to_string().contains("would be refused"));
    let metrics = &record["metrics"];
    assert!(
        [metrics, &metrics["whole_book"], &metrics["baseline"]]
            .iter()
            .all(|of| of["gain"]["low"].as_f64() > Some(0.0))
    );

    let report = workspace.read("out/train/bank/report.html");
    let titles = [
        "Data",
        "Exclusions",
        "The split",
        "Variables",
        "Scorecard",
        "Performance",
        "Choosing a cut-off",
        "The fallback",
        "Stability",
        "What each party learned",
        "Versions and settings",
    ];
    let places = titles.map(|title| report.find(&format!("{title}</h")).expect(title));
    assert!(places.is_sorted() && report.contains("from 2025-10-01 on are held out"));

    let base = |file: &str| number(&workspace.rows(&format!("out/train/bank/{file}.csv"))[0], "points");
    assert!((base("scorecard") - base("fallback_scorecard")).abs() < 50.0);
    let (held_out, scores) =
        (workspace.scores("out/train/bank/scores.csv"), workspace.rows("out/predict/bank/scores.csv"));
    for (row, score) in scores.iter().enumerate() {
        assert_eq!(score["model"], if row % 3 == 0 { "alone" } else { "joint" });
        assert!(held_out.get(&score["id"]).is_none_or(|&then| then == number(score, "probability")));
        // 600 points stand for odds of 20, and 50 more double them.
        let odds = 20.0 * 2f64.powf((number(score, "points") - 600.0) / 50.0);
        assert!((1.0 / (1.0 + odds) - number(score, "probability")).abs() < 0.02);
    }
    for reason in ["shop.amount.", "bank.(unknown to a partner)"] {
        assert!(scores.iter().any(|row| row["reason_1"].starts_with(reason)), "{reason}");
    }
    assert!(report.contains("shop has chosen to show bank") && report.contains("whether matched or not"));

    // The same follows from a file without months, and beside a mistyped date.
    let (predict, before) =
        ("predict job.toml --simulate --model out/train", workspace.read("out/predict/bank/scores.csv"));
    workspace.edit("loans.csv", "month", "other");
    workspace.write("purchases.csv", &(workspace.read("purchases.csv") + "c1,2052-01-20,5,food\n"));
    workspace.succeed(predict).saying("1 row dated long after 2025-12-20");
    assert_eq!(workspace.read("out/predict/bank/scores.csv"), before);
    let purchases = workspace.read("purchases.csv");
    workspace.write("purchases.csv", &purchases[..purchases.find("c1,2025-10").unwrap()]);
    workspace.refuse(predict, "that are dated 2025-11");
}

#[test]
fn a_window_must_end_before_the_applications_and_scoring_takes_the_latest_rows() {
    let workspace = lender_and_shop();
    let job = job().replace("[\"customer\", \"month\"]", "\"customer\"") + "[model]\ncipher = 'plain'";
    let with_window = |window: &str| {
        workspace.write("job.toml", &job.replace("window = { column = \"paid\", days = 90 }", window))
    };
    for (window, cause) in [
        ("", "with no `window`"),
        ("window = { column = 'paid' }", "up to 2025-12-20, and the dates of loans.csv start on 2025-01-15"),
        ("window = { column = 'paid', until = 2025-01-15 }", "would leak its outcome"),
        ("window = { column = 'paid', until = '2020-01-01' }", "no row of purchases.csv lies in a window"),
        (
            "window = { column = 'paid', days = 200, until = 2025-01-14 }",
            "has rows from 2024-10-20 to 2025-12-20",
        ),
    ] {
        with_window(window);
        workspace.refuse("train job.toml --simulate", cause);
    }
    with_window("window = { column = 'paid', days = 90, until = 2025-01-14 }");
    workspace.succeed("train job.toml --simulate");
    workspace.succeed("evaluate job.toml --simulate --model out/train");
    let auc = |command: &str| {
        workspace.json(&format!("out/{command}/bank/run.json"))["metrics"]["joint"]["auc"].clone()
    };
    assert_eq!(auc("train"), auc("evaluate"));
    with_window("");
    workspace.edit("job.toml", "duplicates = \"aggregate\"", "");
    workspace
        .succeed("predict job.toml --simulate --model out/train")
        .saying("the 90 days from 2025-09-22 to 2025-12-20");

    workspace.write("job.toml", &job.replace("\"customer\"", "[\"customer\", \"month\"]"));
    workspace.edit("loans.csv", "c0,2025-01", "c0,2025-02");
    workspace.refuse("train job.toml --simulate --force", "line 2, column `month`: a window ends here");
}

#[test]
fn dates_are_read_in_the_order_that_their_column_shows() {
    let window = "shop.duplicates = 'aggregate'\nshop.window = { column = 'paid', days = 30 }";
    for [old, recent, last] in [
        ["1/2/2025", "1/3/2025", "13/3/2025"],
        ["2/1/25", "3/1/25", "3/13/25"],
        ["20250201", "01.03.2025", "2025-03-13T23:59:00Z"],
    ] {
        let purchases = format!(
            "id,paid,amount\nann,{old},1\nann,{recent},2\nann,{last},4\nbob,{old},8\ncy,9999-12-31,9\n"
        );
        assert_eq!(aggregates(&small(&purchases, window), "amount.sum"), [("ann".into(), 6.0)]);
    }
    for (dates, cause) in [
        (["1/2/2025", "3/4/2025"], "line 2, column `paid`: `1/2/2025` may have its day or its month first"),
        (["13/2/2025", "2/13/2025"], "in another order"),
        (["2025-01-01", "soon"], "line 3, column `paid`: `soon` is not a date"),
    ] {
        small(&format!("id,paid\nann,{}\nbob,{}\n", dates[0], dates[1]), window).refuse(ALIGN, cause);
    }
}

#[test]
fn require_picks_rows_and_any_row_can_withdraw_consent() {
    let purchases = "id,amount,state,agreed\nann,\"1,5\",paid,1\nann,7,void,1\nANN,\"2,25\",paid,1\nbob,5,paid,1\nbob,6,void,0\ncy,9,void,1\n";
    let workspace = small(purchases, "");
    workspace.refuse(ALIGN, "set `duplicates = \"aggregate\"`");
    workspace.set("shop.duplicates = 'aggregate'\nshop.consent = 'agreed'\nshop.require.state = 'paid'\nalign.normalise = 'lowercase'");
    assert_eq!(aggregates(&workspace, "amount.sum"), [("ann".into(), 3.75)]);

    workspace.write("bank.csv", "id,y,loan\nann,1,5\nann,0,6\n");
    workspace.set("bank.duplicates = 'aggregate'\nshop.duplicates = 'last'");
    workspace.refuse(ALIGN, "line 3, column `y`: this differs from line 2");
}
