"""Trains and predicts across processes on public and hard tables, beside scikit-learn on the pooled one."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from deployment import Deployment
from hard_tables import HARD_TABLES
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import StandardScaler

# The file, its label column, and the positive value.
TABLES = {
    "credit": ("default_credit.csv.gz", "default.payment.next.month", "1"),
    "hmeq": ("hmeq.csv", "BAD", "1"),
    "bank": ("bank-full.csv.gz", "y", "yes"),
    "adult": ("adult.csv.gz", "income", ">50K"),
    "german": ("german_credit.csv", "class", "2"),
}


def load(folder: Path, name: str) -> tuple[pd.DataFrame, pd.Series]:
    if name in HARD_TABLES:
        return HARD_TABLES[name](np.random.default_rng(1))
    file, label, positive = TABLES[name]
    table = pd.read_csv(folder / file, sep=";" if name == "bank" else ",", skipinitialspace=True)
    return table.drop(columns=[label, "ID"], errors="ignore"), table[label].astype(str) == positive


def pooled(features: pd.DataFrame, labels: pd.Series, test: pd.Series) -> pd.Series:
    """C = 1, training means imputed, text columns one-hot, every column z-scored."""
    encoded = pd.get_dummies(features, dummy_na=True).astype(float)
    encoded = encoded.fillna(encoded[~test].mean())
    scaled = StandardScaler().fit(encoded[~test]).transform(encoded)
    model = LogisticRegression(solver="newton-cholesky", tol=1e-12).fit(scaled[~test], labels[~test])
    return pd.Series(model.predict_proba(scaled)[:, 1], index=features.index)


def compare(features: pd.DataFrame, labels: pd.Series, options: argparse.Namespace) -> dict[str, float]:
    random = np.random.default_rng(0)
    test = pd.Series(features.index % 10 >= 7)
    # The feature parties take the first columns, and the label party the last.
    names = [f"shop{number}" for number in range(1, options.parties)] + ["bank"]
    shares = np.array_split(np.array(features.columns[::-1]), len(names))[::-1]
    exact = 'id = "id"\nscore_step = 0\naccept = ["columns-from-scores"]'
    parties = {name: ("features", f'data = "{name}.csv"\n{exact}') for name in names}
    parties["bank"] = ("label", 'data = "bank.csv"\nid = "id"\nlabel = "y"\ntest_column = "is_test"')
    if options.arbiter:
        parties["notary"] = ("arbiter", "")
    common = features.index

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name, columns in zip(names, shares, strict=True):
            own = features[columns].assign(**({"y": labels, "is_test": test} if name == "bank" else {}))
            own = own.sample(frac=options.keep, random_state=random)
            own.rename_axis("id").to_csv(folder / f"{name}.csv")
            common = common.intersection(own.index)
        # The pooled model keeps rare levels apart, so the joint one must too.
        deployment = Deployment(
            folder, parties, "\n".join(["prepare.min_level = 0", *options.set]), options.simulate
        )
        records = deployment.run("train")
        deployment.run("predict", "--model", "out/train")
        ours = pd.read_csv(folder / "out/predict/bank/scores.csv", index_col="id").probability.dropna()

    theirs = pooled(features.loc[common], labels[common], test[common])
    gaps, held_out = (ours - theirs).abs(), common[test[common]]
    passes = records["bank"]["training"]["passes"]
    stages = [stage for record in records.values() for stage in record["stages"] if stage["name"] == "train"]
    return {
        "common": len(ours),
        "passes": passes,
        "auc": records["bank"]["metrics"]["joint"]["auc"],
        "pooled_auc": roc_auc_score(labels[held_out], theirs[held_out]),
        "alone_auc": records["bank"]["metrics"]["alone"]["auc"],
        "mean_gap": gaps.mean(skipna=False),
        "worst_gap": gaps.max(),
        "worst_ratio": (gaps / theirs).max(),
        "bytes_a_row_a_pass": sum(stage["bytes_sent"] for stage in stages) / passes / (~test[common]).sum(),
        "seconds": records["bank"]["seconds"]["total"],
        "sent_mb": sum(record["bytes"]["sent"] for record in records.values()) / 1e6,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds the tables, under the names in TABLES")
    parser.add_argument(
        "--tables", nargs="+", choices=[*TABLES, *HARD_TABLES], default=[*TABLES, *HARD_TABLES]
    )
    parser.add_argument("--parties", type=int, default=2)
    parser.add_argument("--arbiter", action="store_true")
    parser.add_argument("--simulate", action="store_true", help="for what a deployment refuses")
    parser.add_argument("--keep", type=float, default=1, help="the share of rows that each party has")
    parser.add_argument("--set", action="append", default=[], help="a line of the job, as model.l2=0.1")
    options = parser.parse_args()
    results = {name: compare(*load(options.folder, name), options) for name in options.tables}
    print(pd.DataFrame(results).T.round(4).to_string())


if __name__ == "__main__":
    main()
