"""What label privacy costs in accuracy, and what membership inference finds."""

import argparse
import subprocess
import tempfile
from pathlib import Path

import pandas as pd
from accuracy import load
from deployment import BINARY, Deployment

OVERFITTED = 'model = { kind = "boost", depth = 6, min_child_weight = 0.1 }'


def run(table: pd.DataFrame, labels: pd.Series, settings: str, command: str, *arguments: str) -> pd.DataFrame:
    """Runs `sweep` or `audit` on a table whose last half of the columns is the label party's."""
    half = table.shape[1] // 2
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        table.iloc[:, :half].to_csv(folder / "shop.csv", index_label="id")
        bank = table.iloc[:, half:].assign(y=labels, is_test=table.index % 10 >= 7)
        bank.to_csv(folder / "bank.csv", index_label="id")
        parties = {
            "bank": ("label", 'data = "bank.csv"\nid = "id"\nlabel = "y"\ntest_column = "is_test"'),
            "shop": ("features", 'data = "shop.csv"\nid = "id"'),
        }
        Deployment(folder, parties, settings)
        subprocess.run([BINARY, command, "job.toml", *arguments], cwd=folder, capture_output=True, check=True)
        return pd.read_csv(folder / "out" / command / "bank" / f"{command}.csv").dropna(axis=1, how="all")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds the tables, as for accuracy.py")
    credit, defaulted = load(parser.parse_args().folder, "credit")
    cancer = pd.read_csv(Path(__file__).parent.parent / "data/breast_cancer.csv").drop(columns="id")
    malignant = cancer.pop("diagnosis") == "malignant"
    grid = ["--epsilon", "0.1,0.5,1,2", "--repeats", "20"]
    results = {
        "breast cancer": run(cancer, malignant, "", "sweep", *grid),
        "credit default": run(credit, defaulted, "", "sweep", *grid, "--mechanism", "flip,sums"),
    }
    for name, rows, settings in [("logistic", len(credit), ""), ("deep trees on few rows", 430, OVERFITTED)]:
        findings = run(credit[:rows], defaulted[:rows], settings, "audit", "--job-only")
        results[name] = findings[findings.inference.str.contains("membership")]
    for name, result in results.items():
        print(name, result.round(4).to_string(index=False), sep="\n")


if __name__ == "__main__":
    main()
