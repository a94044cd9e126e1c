//! Every party in one process.

use crate::workspace::{DATA, Workspace};

const PLAIN: &str = "[model]\ncipher = \"plain\"\n";

#[test]
fn the_demo_runs_and_leaves_a_job_that_predicts() {
    let workspace = Workspace::empty();
    workspace
        .succeed("demo")
        .saying("joint")
        .saying("labels from residual signs")
        .saying("final model")
        .saying("no privacy");
    assert!(workspace.json("out/demo/hospital/run.json")["metrics"]["joint"]["auc"].as_f64().unwrap() > 0.97);
    workspace.succeed("predict out/demo/job.toml --simulate --model out/demo");
    assert_eq!(workspace.scores("out/predict/hospital/scores.csv").len(), 569);
    workspace.edit("out/demo/job.toml", "role", "role ");
    workspace.refuse("demo", "--force");
}

#[test]
fn split_cuts_a_table_into_a_job_that_runs() {
    let workspace = Workspace::empty();
    workspace.write(
        "all.csv",
        &DATA.lines().map(|line| line.split_once(',').unwrap().1).collect::<Vec<_>>().join("\n"),
    );
    let split =
        "split all.csv --label diagnosis --positive malignant --party a=mean_area,mean_radius..mean_texture";
    workspace.refuse(&format!("{split} --party b=mean_area"), "two parties are given the column `mean_area`");
    workspace.refuse(&format!("{split} --party b=worst_aera"), "did you mean `worst_area`?");
    workspace.succeed(&format!("{split} --party b=*"));
    assert!(
        workspace
            .read("out/split/a.csv")
            .starts_with("id,mean_radius,mean_texture,mean_area,diagnosis\n0,17.99,10.38,1001,malignant\n")
    );
    assert_eq!(workspace.read("out/split/b.csv").lines().next().unwrap().split(',').count(), 28);
    workspace.succeed("check out/split/job.toml --simulate --offline").saying("a training pass");
}

#[test]
fn split_asks_about_a_column_of_ids_and_a_label_of_two_words() {
    let workspace = Workspace::empty();
    workspace.write("all.csv", "customer,x,z,y\n7,1,1,no\n8,1,2,yes\n9,2,2,no\n");
    workspace
        .succeed("split all.csv --label y --party a=x --party b=*")
        .saying("`customer` has another whole number in each row")
        .saying("`no`, `yes`; set `positive`");
}

#[test]
fn a_new_model_leaves_no_table_of_the_old_one() {
    let workspace =
        Workspace::new(&format!("{PLAIN}max_passes = 2\n[scorecard]\nodds = 9\n[prepare]\nencode = 'woe'"));
    let tables = || {
        ["bins", "scorecard", "importance"]
            .map(|name| workspace.path(&format!("out/train/bank/{name}.csv")).exists())
    };
    workspace.succeed("train job.toml --simulate");
    assert_eq!(tables(), [true, true, false]);
    workspace.edit("job.toml", "max_passes = 2", "kind = 'boost'\ntrees = 1\ndepth = 2");
    workspace.edit("job.toml", "encode = 'woe'", "");
    workspace.succeed("train job.toml --simulate --force").saying("`[scorecard]` has no effect");
    assert_eq!(tables(), [false, false, true]);
}

#[test]
fn align_gives_both_parties_the_same_pseudonyms_in_the_same_order() {
    let workspace = Workspace::new("");
    workspace.edit("shop.csv", "\np001,", "\n,");
    workspace.succeed("align job.toml --simulate").saying("1 row left out for an empty id");
    let [bank, shop] = ["bank", "shop"].map(|name| {
        let text = workspace.read(&format!("out/align/{name}/aligned.csv"));
        text.lines().map(|line| line.split(',').take(2).collect::<Vec<_>>().join(",")).collect::<Vec<_>>()
    });
    assert_eq!((bank.len(), bank[0].as_str()), (1 + 568, "pseudo_id,id"));
    assert_eq!(bank, shop);
}

#[test]
fn a_finished_model_is_kept_and_the_seed_fixes_the_split() {
    let workspace = Workspace::new(PLAIN);
    workspace.edit("job.toml", "test_column = \"is_test\"", "drop = [\"is_test\"]");
    let scores = |arguments| {
        workspace.succeed(&format!("train job.toml --simulate {arguments}"));
        workspace.read("out/train/bank/scores.csv")
    };
    let first = scores("");
    workspace.refuse("train job.toml --simulate", "use --force");
    assert_eq!(first, scores("--force --seed 0"));
    assert_ne!(first, scores("--force --seed 1"));
}

#[test]
fn predict_matches_columns_by_name_and_refits_nothing() {
    let workspace = Workspace::new(&format!(
        "{PLAIN}l2 = 0.01\nintercept = false\n[prepare]\nclip_sigma = 2\n[split]\nscore_train = true"
    ));
    let rows = |row: &dyn Fn(usize) -> String| (0..569).map(row).collect::<String>();
    let town = |row: usize| ["=1+1", "<script>", ""][row % 3];
    workspace.write(
        "shop.csv",
        &format!("id,mean_radius,town\n{}", rows(&|row| format!("p{row:03},{},{}\n", row % 17, town(row)))),
    );
    workspace.succeed("train job.toml --simulate");
    let trained = workspace.scores("out/train/bank/scores.csv");
    assert!(workspace.read("out/train/shop/coefficients.csv").contains("shop,shop.town,'=1+1,"));

    let predict = "predict job.toml --simulate --model out/train --data shop=new.csv";
    workspace.write("new.csv", "town,id,mean_radius\n<script>,p019,2\nAtlantis,p020,3\n");
    workspace.succeed(predict).saying("568 rows not scored");
    let predicted = workspace.scores("out/predict/bank/scores.csv");
    assert_eq!((predicted.len(), predicted["p019"]), (2, trained["p019"]));

    let bank = workspace.read("bank.csv");
    let unlabelled = |line| bank.lines().nth(line).unwrap().rsplitn(3, ',').last().unwrap();
    workspace.write("one.csv", &format!("{}\n{}\n", unlabelled(0), unlabelled(20)));
    workspace.succeed(&format!("{predict} --data bank=one.csv"));
    assert_eq!(workspace.scores("out/predict/bank/scores.csv"), [("p019".into(), trained["p019"])].into());
    assert!(
        workspace.read("out/predict/bank/scores.csv").starts_with("id,probability,problem,warning,reason_1,")
    );

    workspace.write("new.csv", "id,town\np019,Atlantis\n");
    workspace.refuse(predict, "no column `mean_radius`, which the model names");
}

#[test]
fn parts_of_different_runs_and_damaged_or_newer_models_are_refused() {
    let workspace = Workspace::new(PLAIN);
    workspace.succeed("train job.toml --simulate --out first");
    workspace.succeed("train job.toml --simulate --out second");
    let (model, predict) =
        (workspace.read("second/shop/model.json"), "predict job.toml --simulate --model first");
    for (text, cause) in [
        (model.clone(), "different training runs"),
        (model[..model.len() / 2].into(), "not a whole Verfed model"),
        (model.replace("\"weights\": [", "\"weights\": [1,"), "do not fit"),
        (model.replace("\"format\": 2", "\"format\": 3"), "needs a newer Verfed"),
    ] {
        workspace.write("first/shop/model.json", &text);
        workspace.refuse(predict, cause);
    }
}

#[test]
fn rows_without_a_label_or_consent_are_counted_and_one_class_is_an_error() {
    let workspace = Workspace::new(PLAIN);
    workspace.edit("bank.csv", "malignant", "");
    workspace.edit("job.toml", "data = \"shop.csv\"", "data = \"shop.csv\"\nconsent = \"agreed\"");
    let shop = |agreed: &dyn Fn(usize, &str) -> bool| {
        let row = |(row, line)| format!("p{row:03},{},7,{}\n", row % 5, agreed(row, line));
        workspace.write(
            "shop.csv",
            &format!("id,x,flat,agreed\n{}", DATA.lines().skip(1).enumerate().map(row).collect::<String>()),
        );
    };
    shop(&|row, _| row < 500);
    let trained = workspace.succeed("train job.toml --simulate").saying("`flat` is left out: constant");
    trained
        .saying("1 row left out for no label")
        .saying("69 rows left out for no consent")
        .saying("499 common");
    shop(&|_, line| line.ends_with("benign"));
    workspace.refuse("train job.toml --simulate --force", "all have the same label");
}
