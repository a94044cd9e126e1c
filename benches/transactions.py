"""Aggregates a long table of purchases and trains on it, and compares the aggregates with pandas'."""

import argparse
import resource
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from deployment import Deployment

SHOP = """data = "shop.csv"
id = "id"
duplicates = "aggregate"
window = { column = "paid", days = 360 }
"""


def write_tables(folder: Path, rows: int, ids: int) -> None:
    random = np.random.default_rng(0)
    people = pd.DataFrame({"id": range(ids), "income": random.normal(size=ids).round(3)})
    people.assign(y=random.logistic(size=ids) < people.income).to_csv(folder / "bank.csv", index=False)
    days = pd.date_range("2025-01-01", "2025-12-31").strftime("%Y-%m-%d").to_numpy()
    columns = {
        "id": random.integers(0, ids, rows),
        "paid": random.choice(days, rows),
        "amount": random.gamma(2, 30, rows).round(2),
        "items": random.integers(1, 9, rows),
        "kind": random.choice(["food", "fuel", "games", "travel", "clothes"], rows),
    }
    pd.DataFrame(columns).to_csv(folder / "shop.csv", index=False)


def with_pandas(file: Path) -> pd.DataFrame:
    rows = pd.read_csv(file).query("paid > '2025-01-05'")
    groups = rows.groupby("id")
    numbers = groups[["amount", "items"]].agg(["sum", "mean", "min", "max"])
    numbers.columns = [".".join(name) for name in numbers.columns]
    counts = rows.groupby(["id", "kind"]).size().unstack(fill_value=0).add_prefix("kind.")
    return numbers.join(counts).assign(count=groups.size())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--ids", type=int, default=500_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_tables(folder, options.rows, options.ids)
        parties = {"bank": ("label", 'data = "bank.csv"\nid = "id"\nlabel = "y"'), "shop": ("features", SHOP)}
        deployment = Deployment(folder, parties)
        for command in ("align", "train"):
            record = deployment.run(command)["shop"]
            seconds = record["stages"][0]["cpu_seconds"]
            print(
                f"{command}: {seconds:.1f} s of CPU to read, {record['peak_mib']:.0f} MiB, {record['engine']}"
            )
        start = time.process_time()
        expected = with_pandas(folder / "shop.csv")
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(f"pandas: {time.process_time() - start:.1f} s of CPU, at most {peak:.0f} MiB")
        ours = pd.read_csv(folder / "out/align/shop/aligned.csv", index_col="id").drop(columns="pseudo_id")
        assert sorted(ours.columns) == sorted(expected.columns) and len(ours) == len(expected)
        print(f"the largest difference is {(ours - expected).abs().max(skipna=False).max(skipna=False):.1e}")


if __name__ == "__main__":
    main()
