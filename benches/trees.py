"""Boosted trees: accuracy beside XGBoost on the pooled table, the cost of a tree, and scale."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy import load
from deployment import MODELS, Deployment, peer_result
from sklearn.metrics import roc_auc_score
from training import PARTIES, write_tables
from xgboost import XGBClassifier


def accuracy(folder: Path, table: pd.DataFrame, labels: pd.Series) -> dict[str, float]:
    table, test, half = table.rename_axis("id"), table.index % 10 >= 7, table.shape[1] // 2
    table.iloc[:, :half].to_csv(folder / "shop.csv")
    table.iloc[:, half:].assign(y=labels, is_test=test).to_csv(folder / "bank.csv")
    parties = PARTIES | {"bank": ("label", PARTIES["bank"][1] + '\ntest_column = "is_test"')}
    record = Deployment(folder, parties, MODELS["boost"]).run("train")["bank"]
    encoded = pd.get_dummies(table).to_numpy(dtype=float)
    pooled = XGBClassifier(n_estimators=30, max_depth=4, max_bin=32, learning_rate=0.3, base_score=0.5)
    pooled.fit(encoded[~test], labels[~test])
    return {
        "auc": record["metrics"]["joint"]["auc"],
        "xgboost_auc": roc_auc_score(labels[test], pooled.predict_proba(encoded[test])[:, 1]),
        "sent_mb": sum(record["bytes"].values()) / 1e6,
    }


def cost(folder: Path, trees: int, settings: str) -> dict[str, float]:
    """Of the `train` stage, with its keys and bins, on the tables in `folder`."""
    job = f"split.test = 0\n{MODELS['boost']}\ntrees = {trees}\n{settings}"
    records = Deployment(folder, PARTIES, job).run("train").values()
    stages = [stage for record in records for stage in record["stages"] if stage["name"] == "train"]
    return {
        "cpu_s_a_tree": sum(stage["cpu_seconds"] for stage in stages) / trees,
        "mb_a_tree": sum(stage["bytes_sent"] for stage in stages) / 1e6 / trees,
        "peak_mib": max(record["peak_mib"] for record in records),
        "whole_run_cpu_s": sum(stage["cpu_seconds"] for record in records for stage in record["stages"]),
    }


def speed(folder: Path, trees: int, peer: str | None) -> pd.DataFrame:
    write_tables(folder, 30_000)
    ciphers = {name: cost(folder, trees, f'depth = 3\ncipher = "{name}"') for name in ("lattice", "paillier")}
    results = pd.DataFrame(ciphers)
    seconds = peer_result(peer)["fit_cpu_s"] if peer else np.nan
    results.loc[f"times faster than the peer's {seconds} s"] = seconds / results.loc["cpu_s_a_tree"]
    return results


def scale(folder: Path, trees: int) -> pd.DataFrame:
    results = pd.DataFrame()
    for rows in (100_000, 1_000_000):
        write_tables(folder, rows, 25, 25)
        results[rows] = pd.Series(cost(folder, trees, "depth = 4"))
    return results.assign(ratio=results[1_000_000] / results[100_000])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["accuracy", "speed", "scale"])
    parser.add_argument("--tables", type=Path, help="holds the tables, as for accuracy.py")
    parser.add_argument("--peer", help='a command that grows one such tree and prints {"fit_cpu_s": …}')
    parser.add_argument("--trees", type=int, default=30, help="for speed and scale")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder, names = Path(scratch), ("credit", "bank", "adult", "hmeq")
        if arguments.part == "accuracy":
            results = pd.DataFrame({name: accuracy(folder, *load(arguments.tables, name)) for name in names})
        else:
            trees = arguments.trees
            results = (
                speed(folder, trees, arguments.peer) if arguments.part == "speed" else scale(folder, trees)
            )
    print(results.round(4).to_string())


if __name__ == "__main__":
    main()
