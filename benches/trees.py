"""Boosted trees: accuracy beside XGBoost on the pooled table, the cost of a tree, scale, and scoring."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy import load
from deployment import MODELS, Deployment, peer_result
from sklearn.metrics import log_loss, roc_auc_score
from training import PARTIES, write_tables
from xgboost import XGBClassifier


def accuracy(
    folder: Path, table: pd.DataFrame, labels: pd.Series, model: str, parties: int
) -> dict[str, float]:
    """The feature parties take the first columns, and the label party the last."""
    table, test = table.rename_axis("id"), table.index % 10 >= 7
    names = [f"shop{number}" for number in range(1, parties)]
    *theirs, own = np.array_split(np.array(table.columns[::-1]), parties)[::-1]
    for name, columns in zip(names, theirs, strict=True):
        table[columns].to_csv(folder / f"{name}.csv")
    table[own].assign(y=labels, is_test=test).to_csv(folder / "bank.csv")
    roles = {name: ("features", f'data = "{name}.csv"\nid = "id"') for name in names}
    roles["bank"] = ("label", PARTIES["bank"][1] + '\ntest_column = "is_test"')
    record = Deployment(folder, roles, model).run("train")["bank"]
    ours = pd.read_csv(folder / "out/train/bank/scores.csv", index_col="id").probability.sort_index()
    encoded = pd.get_dummies(table).to_numpy(dtype=float)
    pooled = XGBClassifier(n_estimators=30, max_depth=4, max_bin=32, learning_rate=0.3, base_score=0.5)
    reference = pooled.fit(encoded[~test], labels[~test]).predict_proba(encoded[test])[:, 1]
    return {
        "auc": record["metrics"]["joint"]["auc"],
        "xgboost_auc": roc_auc_score(labels[test], reference),
        "predicted_over_observed": ours.mean() / labels[test].mean(),
        "xgboost_predicted_over_observed": reference.mean() / labels[test].mean(),
        "log_loss_over_xgboosts": log_loss(labels[test], ours) / log_loss(labels[test], reference),
        "sent_mb": sum(record["bytes"].values()) / 1e6,
    }


def cost(folder: Path, trees: int, settings: str) -> dict[str, float]:
    """Of the `train` stage, with its keys and bins, on the tables in `folder`."""
    job = f"split.test = 0\n{settings}\ntrees = {trees}"
    records = Deployment(folder, PARTIES, job).run("train").values()
    stages = [stage for record in records for stage in record["stages"] if stage["name"] == "train"]
    return {
        "cpu_s_a_tree": sum(stage["cpu_seconds"] for stage in stages) / trees,
        "mb_a_tree": sum(stage["bytes_sent"] for stage in stages) / 1e6 / trees,
        "peak_mib": max(record["peak_mib"] for record in records),
        "whole_run_cpu_s": sum(stage["cpu_seconds"] for record in records for stage in record["stages"]),
    }


def speed(folder: Path, trees: int, protocol: str, peer: str | None) -> pd.DataFrame:
    write_tables(folder, 30_000)
    ciphers = ["lattice", "paillier"] if protocol == "secureboost" else ["lattice"]
    model = f"{MODELS[protocol]}\ndepth = 3"
    results = pd.DataFrame({name: cost(folder, trees, f'{model}\ncipher = "{name}"') for name in ciphers})
    seconds = peer_result(peer)["fit_cpu_s"] if peer else np.nan
    results.loc[f"times faster than the peer's {seconds} s"] = seconds / results.loc["cpu_s_a_tree"]
    return results


def scale(folder: Path, trees: int, protocol: str) -> pd.DataFrame:
    results = pd.DataFrame()
    for rows in (100_000, 1_000_000):
        write_tables(folder, rows, 25, 25)
        results[rows] = pd.Series(cost(folder, trees, MODELS[protocol]))
    return results.assign(ratio=results[1_000_000] / results[100_000])


def scoring(folder: Path, trees: int, rows: int = 20_000) -> pd.DataFrame:
    """The bytes a row of `predict` with three parties, alignment included."""
    write_tables(folder, rows)
    shop = pd.read_csv(folder / "shop.csv", index_col="id")
    shop.iloc[:, :5].to_csv(folder / "shop.csv")
    shop.iloc[:, 5:].to_csv(folder / "telco.csv")
    parties, sent = PARTIES | {"telco": ("features", 'data = "telco.csv"\nid = "id"')}, {}
    for protocol in ("sealed", "secureboost"):
        deployment = Deployment(folder, parties, f"{MODELS[protocol]}\ntrees = {trees}")
        deployment.run("train")
        sent[protocol] = sum(deployment.run("predict", "--model", "out/train")["bank"]["bytes"].values())
    return pd.DataFrame(sent, index=["bytes_a_row"]) / rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["accuracy", "speed", "scale", "scoring"])
    parser.add_argument("--tables", type=Path, help="holds the tables, as for accuracy.py")
    parser.add_argument("--peer", help='a command that grows one such tree and prints {"fit_cpu_s": …}')
    parser.add_argument("--trees", type=int, default=30, help="for all parts but accuracy")
    parser.add_argument("--protocol", choices=["sealed", "secureboost"], default="sealed")
    parser.add_argument("--parties", type=int, default=2, help="for accuracy")
    parser.add_argument("--names", nargs="+", default=["credit", "bank", "adult", "hmeq", "rare-steps"])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder, protocol = Path(scratch), arguments.protocol
        if arguments.part == "accuracy":
            tables = {name: load(arguments.tables, name) for name in arguments.names}
            settings = MODELS[protocol], arguments.parties
            results = pd.DataFrame(
                {name: accuracy(folder, *table, *settings) for name, table in tables.items()}
            )
        elif arguments.part == "speed":
            results = speed(folder, arguments.trees, protocol, arguments.peer)
        elif arguments.part == "scoring":
            results = scoring(folder, arguments.trees)
        else:
            results = scale(folder, arguments.trees, protocol)
    print(results.round(4).to_string())


if __name__ == "__main__":
    main()
