//! An id that is written in another way keeps its coin, its noise and its charges.

use std::collections::HashMap;
use std::fs::{self, File};
use std::sync::Arc;

use arrow_array::types::Float64Type;
use arrow_array::{ArrayRef, FixedSizeBinaryArray, ListArray, RecordBatch, StringArray};
use arrow_schema::{Field, Schema};
use parquet::arrow::ArrowWriter;
use serde_json::Value;

use crate::deployment::{both, deployed};
use crate::ledger::{CHECK, PRIVATE, in_format_1, train};
use crate::workspace::Workspace;

const LOWERCASE: &str = "\n[align]\nnormalise = 'lowercase'\n";
const DIGITS: &str = "\n[align]\nnormalise = 'digits'\n";

/// Rewrites each id in a party's table.
fn respell(workspace: &Workspace, party: &str, spelling: impl Fn(&str) -> String) {
    let (file, mut text) = (format!("{party}.csv"), String::new());
    for (line, row) in workspace.read(&file).lines().enumerate() {
        let (id, rest) = row.split_once(',').unwrap();
        text += &format!("{},{rest}\n", if line == 0 { id.into() } else { spelling(id) });
    }
    workspace.write(&file, &text);
}

fn add_to_job(workspace: &Workspace, settings: &str) {
    workspace.write("job.toml", &(workspace.read("job.toml") + settings));
}

/// The held-out scores, sorted. One other flip or other noise in training moves them all.
fn scores(workspace: &Workspace) -> Vec<f64> {
    let mut scores: Vec<_> = workspace.scores("out/train/bank/scores.csv").into_values().collect();
    scores.sort_by(f64::total_cmp);
    scores
}

#[track_caller]
/// Another spelling orders the rows otherwise, and so can move a part by one `score_step`. Other flips would
/// move scores far more.
fn assert_same_scores(workspace: &Workspace, then: &[f64]) {
    let now = scores(workspace);
    assert!(now.len() == then.len() && now.len() > 100);
    let gap = now.iter().zip(then).map(|(now, then)| (now - then).abs()).fold(0.0, f64::max);
    assert!(gap < 5e-3, "{gap}");
}

/// Writes Parquet under the name of a party's table.
fn write_parquet(workspace: &Workspace, party: &str, columns: Vec<(Field, ArrayRef)>) {
    let (fields, arrays): (Vec<_>, Vec<_>) = columns.into_iter().unzip();
    let batch = RecordBatch::try_new(Arc::new(Schema::new(fields)), arrays).unwrap();
    let file = File::create(workspace.path(&format!("{party}.csv"))).unwrap();
    let mut writer = ArrowWriter::try_new(file, batch.schema(), None).unwrap();
    writer.write(&batch).unwrap();
    writer.close().unwrap();
}

fn column(name: &str, array: impl arrow_array::Array + 'static) -> (Field, ArrayRef) {
    (Field::new(name, array.data_type().clone(), true), Arc::new(array))
}

#[test]
fn a_respelt_id_keeps_its_coin_its_split_and_its_charge() {
    let workspace = deployed(&format!("{PRIVATE}{LOWERCASE}"));
    workspace.edit("job.toml", "test_column = \"is_test\"", "drop = ['is_test']");
    train(&workspace);
    let first = scores(&workspace);
    respell(&workspace, "bank", str::to_uppercase);
    assert_eq!(train(&workspace)["spent"], 2.0);
    assert_same_scores(&workspace, &first);

    respell(&workspace, "bank", |id| id.replace('P', "Ｐ\u{200b}"));
    workspace.edit("job.toml", "label_epsilon = 2", "label_epsilon = 3");
    workspace.succeed(CHECK).saying("ε = 5 spent");
    workspace.edit("job.toml", "label_epsilon = 3", "label_epsilon = 2");
    workspace.edit("bank.csv", "malignant", "benign");
    workspace.refuse(CHECK, "other labels for 1 row");
}

#[test]
fn a_change_of_normalise_gives_no_fresh_coin_and_loses_no_charge() {
    let workspace = deployed(&format!("{PRIVATE}{DIGITS}"));
    train(&workspace);
    let first = scores(&workspace);
    workspace.edit("job.toml", DIGITS, "\n");
    assert_eq!(train(&workspace)["spent"], 2.0);
    assert_same_scores(&workspace, &first);
    workspace.edit("job.toml", "label_epsilon = 2", "label_epsilon = 3");
    workspace.succeed(CHECK).saying("ε = 5 spent");
    assert!(!workspace.read("bank.ledger").contains("p001"));
}

#[test]
fn a_ledger_of_format_1_is_searched_under_the_id_as_it_was_spelt() {
    let converging = || {
        let workspace = in_format_1();
        workspace.edit("job.toml", "max_passes = 5", "l2 = 0.1");
        workspace
    };
    let workspace = converging();
    train(&workspace);
    let first = scores(&workspace);

    let workspace = converging();
    add_to_job(&workspace, DIGITS);
    for spelling in [str::to_owned, |id: &str| id.replace('p', "no. ")] {
        respell(&workspace, "bank", spelling);
        assert_eq!(train(&workspace)["spent"], 5.0);
        assert_same_scores(&workspace, &first);
        assert!(workspace.json("out/train/bank/model.json").get("spelt_ids").is_none());
    }
}

#[test]
fn a_parquet_uuid_is_found_in_a_ledger_of_format_1_which_had_it_without_hyphens() {
    let workspace = in_format_1();
    let old_key = workspace.read("bank.test-key");
    fs::remove_file(workspace.path("bank.test-ledger")).unwrap();
    for party in ["bank", "shop"] {
        respell(&workspace, party, |id| format!("{:a>32}", hex::encode(id)));
    }
    train(&workspace);
    let first = scores(&workspace);
    let lines: Vec<Value> =
        workspace.read("bank.test-ledger").lines().map(|line| line.parse().unwrap()).collect();
    workspace.write(
        "bank.test-ledger",
        &format!("{{\"format\":1,\"salt\":{}}}\n{}\n", lines[0]["salt"], lines[1]["draw"]),
    );
    workspace.write("bank.test-key", &old_key);

    let (table, rows) = (workspace.read("bank.csv"), workspace.rows("bank.csv"));
    let ids = FixedSizeBinaryArray::try_from_iter(rows.iter().map(|row| hex::decode(&row["id"]).unwrap()));
    let (field, ids) = column("id", ids.unwrap());
    let uuid = HashMap::from([("ARROW:extension:name".to_owned(), "arrow.uuid".to_owned())]);
    let others = table.lines().next().unwrap().split(',').skip(1);
    let others =
        others.map(|name| column(name, StringArray::from_iter_values(rows.iter().map(|row| &row[name]))));
    write_parquet(&workspace, "bank", [(field.with_metadata(uuid), ids)].into_iter().chain(others).collect());
    respell(&workspace, "shop", |id| [0..8, 8..12, 12..16, 16..20, 20..32].map(|part| &id[part]).join("-"));
    assert_eq!(train(&workspace)["spent"], 3.0);
    assert_same_scores(&workspace, &first);
    workspace.edit("job.toml", "label_epsilon = 3", "label_epsilon = 1");
    workspace.succeed(CHECK).saying("ε = 4 spent");
}

#[test]
fn a_respelt_id_keeps_the_noise_on_its_embedding() {
    let noise = "embeddings = { taste = { clip = 2, epsilon = 8, delta = 1e-5 } }";
    // Noise can leave one of the two columns all the weight.
    let noise = format!("{noise}\naccept = ['columns-from-scores']");
    let workspace = deployed(&format!("{noise}\n[model]\nmax_passes = 2{LOWERCASE}"));
    let rows = workspace.rows("shop.csv");
    let write = |spelling: fn(&str) -> String| {
        let vector = |row: &HashMap<_, String>| {
            Some(["worst_concavity", "worst_symmetry"].map(|name| row[name].parse().ok()))
        };
        let ids = StringArray::from_iter_values(rows.iter().map(|row| spelling(&row["id"])));
        let vectors = ListArray::from_iter_primitive::<Float64Type, _, _>(rows.iter().map(vector));
        write_parquet(&workspace, "shop", vec![column("id", ids), column("taste", vectors)]);
    };
    let predict = || {
        both(&workspace, "predict job.toml --model out/train", 0, "done in");
        workspace.scores("out/predict/bank/scores.csv")
    };
    write(str::to_owned);
    train(&workspace);
    let (trained, predicted) = (scores(&workspace), predict());
    write(str::to_uppercase);
    assert_eq!(predict(), predicted);
    train(&workspace);
    assert_same_scores(&workspace, &trained);
}
