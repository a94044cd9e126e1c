"""Joint feature engineering beside pandas and optbinning on one table, and its cost beside `plain`."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy import load
from deployment import Deployment
from optbinning import OptimalBinning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import StandardScaler


def deploy(folder: Path, table: pd.DataFrame, labels: pd.Series, shop_columns: int, job: str) -> Deployment:
    """The shop has the first columns, and shares their names and bins so that they can be checked."""
    table = table.rename_axis("id")
    table.iloc[:, :shop_columns].to_parquet(folder / "shop.parquet", index=True)
    bank = table.iloc[:, shop_columns:].assign(y=labels, is_test=table.index % 10 >= 7)
    bank.to_parquet(folder / "bank.parquet", index=True)
    shared = 'share_names = true\nshare_bins = true\naccept = ["columns-from-scores"]'
    parties = {
        "bank": ("label", 'data = "bank.parquet"\nid = "id"\nlabel = "y"\ntest_column = "is_test"'),
        "shop": ("features", f'data = "shop.parquet"\nid = "id"\n{shared}'),
    }
    return Deployment(folder, parties, job, simulate="cipher" in job)


def rows_in(values: pd.Series, name: str, listed: list[str]) -> pd.Series:
    """Reads a bin back from the name that bins.csv gives it."""
    if name == "(missing)":
        return values.isna()
    if pd.api.types.is_numeric_dtype(values):
        low, high = map(float, name[1:-1].split(", "))
        return (low <= values) & (values < high)
    levels = name.split(" | ")
    return values.isin(levels) | (("(other)" in levels) & values.notna() & ~values.isin(listed))


def optbinning_iv(values: pd.Series, labels: pd.Series) -> float:
    """With Verfed's default limits. Its own default of 20 pre-bins does better on some columns."""
    kind = "numerical" if pd.api.types.is_numeric_dtype(values) else "categorical"
    limits = {"dtype": kind, "monotonic_trend": "auto_asc_desc", "max_n_bins": 8, "min_bin_size": 0.05}
    tables = [
        OptimalBinning(**limits, **pre_bins).fit(values.to_numpy(), labels.astype(int)).binning_table
        for pre_bins in ({}, {"max_n_prebins": 100, "min_prebin_size": 0.01})
    ]
    return max(float(table.build().loc["Totals", "IV"]) for table in tables)


def against_one_table(folder: Path, table: pd.DataFrame, labels: pd.Series) -> dict[str, float]:
    deploy(folder, table, labels, table.shape[1] // 2, "select.max_correlation = 1").run("features")
    bins, features, correlations = (
        pd.read_csv(folder / f"out/features/bank/{name}.csv") for name in ("bins", "features", "correlations")
    )
    train, y = table[table.index % 10 < 7], labels[table.index % 10 < 7]
    count_gap = woe_gap = iv_gap = 0.0
    for feature, own in bins.groupby("feature"):
        listed = " | ".join(own["values"]).split(" | ")
        masks = [rows_in(train[feature.split(".", 1)[1]], name, listed) for name in own["values"]]
        counts = np.array([[(mask & ~y).sum(), (mask & y).sum()] for mask in masks], dtype=float)
        count_gap = max(count_gap, abs(counts - own[["negatives", "positives"]].to_numpy()).max())
        shares = (counts + 0.5 * (counts == 0).any(axis=1, keepdims=True)) / counts.sum(axis=0)
        woe = np.log(shares[:, 1] / shares[:, 0])
        woe_gap = max(woe_gap, abs(woe - own.woe).max())
        iv = features.set_index("feature").iv[feature]
        iv_gap = max(iv_gap, abs(iv - ((shares[:, 1] - shares[:, 0]) * woe).sum()))
    numeric = train.select_dtypes("number")
    expected = pd.DataFrame(np.corrcoef(numeric.fillna(numeric.mean()).T), numeric.columns, numeric.columns)
    pairs = [(a.split(".", 1)[1], b.split(".", 1)[1], r) for a, b, r in correlations.to_numpy()]
    scorecard = deploy(folder, table, labels, table.shape[1] // 2, 'prepare.encode = "woe"').run("train")
    return {
        "count_gap": count_gap,
        "woe_gap": woe_gap,
        "iv_gap": iv_gap,
        "correlation_gap": max(abs(r - expected[a][b]) for a, b, r in pairs if a in numeric and b in numeric),
        "iv": features.iv.sum(),
        "optbinning_iv": sum(optbinning_iv(train[column], y) for column in train),
        "scorecard_auc": scorecard["bank"]["metrics"]["joint"]["auc"],
    }


def crossed(folder: Path) -> dict[str, float]:
    """The label depends on the product of the two parties' columns, and on nothing else."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal([50_000, 40], [9_000, 10], (20_000, 2)), columns=["income", "age"])
    product = (table.income - 50_000) / 9_000 * (table.age - 40) / 10
    labels, test = pd.Series(random.logistic(size=len(table)) < 2 * product), table.index % 10 >= 7
    pooled = StandardScaler().fit_transform(table.assign(product=product))
    model = LogisticRegression().fit(pooled[~test], labels[~test])
    jobs = {"without": "", "with": 'prepare.crosses = [["bank.age", "shop.income"]]'}
    runs = {name: deploy(folder, table, labels, 1, job).run("train") for name, job in jobs.items()}
    aucs = {name: records["bank"]["metrics"]["joint"]["auc"] for name, records in runs.items()}
    return aucs | {"pooled": roc_auc_score(labels[test], model.decision_function(pooled[test]))}


def cost(folder: Path) -> pd.DataFrame:
    """CPU seconds of `features`, by stage, on 100,000 rows with 300 columns at the partner."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(100_000, 301)).round(4)).add_prefix("x")
    labels, seconds = pd.Series(random.logistic(size=len(table)) < table.x0), {}
    for cipher in ("lattice", "plain"):
        job = f'model.cipher = "{cipher}"\nbins = {{ method = "quantile", count = 10 }}'
        records = deploy(folder, table, labels, 300, job).run("features").values()
        stages = pd.DataFrame([stage for record in records for stage in record["stages"]])
        seconds[cipher] = stages.groupby("name", sort=False).cpu_seconds.sum()
    by_stage = pd.DataFrame(seconds)
    return pd.concat([by_stage, by_stage.sum().to_frame("total").T])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds the tables, as for accuracy.py")
    tables = parser.parse_args().folder
    with tempfile.TemporaryDirectory() as scratch:
        results = {name: against_one_table(Path(scratch), *load(tables, name)) for name in ("credit", "hmeq")}
        print(pd.DataFrame(results).to_string(float_format="{:.4g}".format))
        print("AUC with a crossed feature:", crossed(Path(scratch)))
        print(cost(Path(scratch)).round(2).to_string())


if __name__ == "__main__":
    main()
