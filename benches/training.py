"""The cost of sealed training to convergence, at several sizes, and on the portable engine too."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.csv
from deployment import Deployment, peer_result

PARTIES = {
    "bank": ("label", 'data = "bank.csv"\nid = "id"\nlabel = "y"'),
    "shop": ("features", 'data = "shop.csv"\nid = "id"'),
}


def write_tables(folder: Path, rows: int, label_columns: int = 13, feature_columns: int = 10) -> None:
    """Standard normal columns, and labels drawn from a logistic model on all of them, as strong at any width."""
    random = np.random.default_rng(7)
    width = label_columns + feature_columns
    weights = 0.4 * (23 / width) ** 0.5 * random.normal(size=width)
    table = pd.DataFrame(random.normal(size=(rows, len(weights)))).add_prefix("x").rename_axis("id")
    labels = random.random(rows) < 1 / (1 + np.exp(-table.to_numpy() @ weights))
    for name, own in {
        "bank": table.iloc[:, :label_columns].assign(y=labels),
        "shop": table.iloc[:, label_columns:],
    }.items():
        pyarrow.csv.write_csv(pyarrow.table(own.reset_index()), folder / f"{name}.csv")


def measure(rows: int, engine: str | None, repeats: int, widening: int = 1) -> dict[str, float]:
    """The median of each figure. All but the memory are for the `train` stage."""
    figures = []
    with tempfile.TemporaryDirectory() as folder:
        write_tables(Path(folder), rows, 13 * widening, 10 * widening)
        deployment = Deployment(Path(folder), PARTIES, "[split]\ntest = 0")
        for _ in range(repeats):
            records = deployment.run("train", engine=engine).values()
            stages = [stage for record in records for stage in record["stages"] if stage["name"] == "train"]
            figures.append(
                {
                    "passes": max(record["training"]["passes"] for record in records),
                    "cpu_s": sum(stage["cpu_seconds"] for stage in stages),
                    "wall_s": max(stage["seconds"] for stage in stages),
                    "sent_mb": sum(stage["bytes_sent"] for stage in stages) / 1e6,
                    "peak_mib": max(record["peak_mib"] for record in records),
                    "whole_run_s": max(record["seconds"]["total"] for record in records),
                }
            )
    return dict(pd.DataFrame(figures).median())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", help='a command that trains on such a table and prints {"fit_cpu_s": …}')
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--tall", action="store_true", help="also 3,000,000 rows")
    arguments = parser.parse_args()

    repeats = arguments.repeats
    cases = {
        "30,000": measure(30_000, None, repeats),
        "30,000 portable": measure(30_000, "portable", repeats),
        "30,000 × 230": measure(30_000, None, repeats, widening=10),
        "300,000": measure(300_000, None, repeats),
    }
    if arguments.tall:
        cases["3,000,000"] = measure(3_000_000, None, 1)
    results = pd.DataFrame(cases)
    print(results.round(2).to_string())
    if arguments.peer:
        peer = peer_result(arguments.peer)["fit_cpu_s"]
        for name in list(cases)[:2]:
            print(f"{name}: 1/{peer / results[name]['cpu_s']:.1f} of the peer's {peer} s of CPU")


if __name__ == "__main__":
    main()
