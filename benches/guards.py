"""Audits a grid of small, wide and rare-outcome tables, and sets the guards' verdict beside what leaks."""

import argparse
import itertools
import json
import re
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from deployment import BINARY
from numpy.typing import NDArray

# A table is harmful if an inference finds this much more than the final model gives, as a mean of the draws.
LIMIT = 0.05
JOB = """
prepare.encode = "{encode}"
{privacy}
parties.bank.role = "label"
parties.bank.private = {{ data = "bank.csv", id = "id", label = "y" }}
parties.shop.role = "features"
parties.shop.private = {{ data = "shop.csv", id = "id", accept = ["columns-from-scores"] }}
"""


@dataclass(frozen=True)
class Table:
    rows: int
    rate: float
    bank: int
    shop: int
    flags: bool = False
    encode: str = "standard"
    epsilon: float | None = None

    def is_ordinary(self) -> bool:
        return self.rows > 2000 and self.rows * self.rate >= 200 and max(self.bank, self.shop) <= 50


def grid() -> list[Table]:
    sizes = [100, 200, 400, 1000, 2100]
    shapes = [(5, 5), (5, 20), (20, 5), (20, 20), (10, 50), (50, 10), (50, 50)]
    tables = [Table(n, rate, *shape) for n, rate, shape in itertools.product(sizes, [0.03, 0.1, 0.4], shapes)]
    wide = itertools.product([430, 1700, 4300], [0.006, 0.05, 0.4], [(5, 21), (5, 100), (5, 200), (200, 5)])
    tables += [Table(n, rate, *shape) for n, rate, shape in wide if n * rate > 3]
    narrow = itertools.product([300, 650, 1000, 2000], [5, 20, 50], [1, 2, 4], [False, True])
    tables += [Table(n, 0.3, bank, shop, flags) for n, bank, shop, flags in narrow if flags or shop < 4]
    tables += [Table(2100, 0.3, bank, shop) for bank, shop in itertools.product([30, 50], [2, 3, 5, 7])]
    scorecards = itertools.product([400, 1000, 2100], [0.03, 0.1, 0.4], [5, 20, 50])
    tables += [Table(n, rate, 10, shop, encode="woe") for n, rate, shop in scorecards]
    private = itertools.product([430, 2100], [(5, 5), (3, 20), (3, 50), (5, 100), (5, 384)])
    tables += [Table(n, 0.3, *shape, epsilon=2) for n, shape in private]
    return tables


def draw(table: Table, folder: Path, seed: int) -> None:
    """Each party's columns share a factor, and bear on the label with weights that fall off."""
    random = np.random.default_rng([seed, table.rows, table.bank, table.shop])

    def party(width: int, flags: bool) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        values = random.normal(size=(table.rows, width)) + 0.4 * random.normal(size=(table.rows, 1))
        values = (values > 0).astype(float) if flags else values.round(3)
        part = values @ (random.choice([-1, 1], width) / np.arange(1, width + 1) ** 0.5)
        return values, (part - part.mean()) / part.std()

    (bank, bank_part), (shop, shop_part) = party(table.bank, False), party(table.shop, table.flags)
    risk = bank_part + 0.8 * shop_part + random.logistic(size=table.rows)
    labels = (risk > np.quantile(risk, 1 - table.rate)).astype(int)
    pd.DataFrame(bank).add_prefix("a").assign(y=labels).to_csv(folder / "bank.csv", index_label="id")
    pd.DataFrame(shop).add_prefix("b").to_csv(folder / "shop.csv", index_label="id")
    privacy = f"privacy.label_epsilon = {table.epsilon}" if table.epsilon else ""
    (folder / "job.toml").write_text(JOB.format(encode=table.encode, privacy=privacy))


def audit(table: Table, seed: int) -> dict[str, Any]:
    """Each inference's excess, and the disclosures for which a deployment would be refused."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        draw(table, folder, seed)
        line = [str(BINARY), "audit", "job.toml", "--job-only", "--seed", str(seed)]
        run = subprocess.run(line, check=False, cwd=folder, capture_output=True, text=True)
        if run.returncode != 0:
            return {"error": run.stderr.splitlines()[-1]}
        findings = pd.read_csv(folder / "out/audit/bank/audit.csv")
        records = [json.loads(path.read_text()) for path in folder.glob("out/audit/*/run.json")]
    warnings = " ".join(warning for record in records for warning in record["warnings"])
    excesses = {f"{row.observer}: {row.inference}": row.excess for row in findings.itertuples()}
    return excesses | {
        "refusals": " ".join(sorted(set(re.findall(r'accept = \["([a-z-]+)"\]', warnings)))),
        "not_tried": (findings.status == "not-tried").sum(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("--processes", type=int, default=2)
    parser.add_argument("--csv", type=Path, help="gets a line for each draw")
    options = parser.parse_args()
    runs = list(itertools.product(enumerate(grid()), range(options.draws)))
    with ThreadPoolExecutor(options.processes) as pool:
        results = pool.map(lambda run: audit(run[0][1], run[1]), runs)
        draws = pd.DataFrame(
            {"table": number, **asdict(table), "ordinary": table.is_ordinary(), **result}
            for ((number, table), _), result in zip(runs, results, strict=True)
        )
    if options.csv:
        draws.to_csv(options.csv, index=False)

    fitted = draws[draws.refusals.notna()]
    by_table = fitted.assign(refused=fitted.refusals != "").groupby("table")
    excess = by_table[[name for name in draws if ": " in name]].mean().max(axis=1)
    # A table counts as let through if any draw is, and as refused if any draw is.
    passed, refused, harmless = ~by_table.refused.all(), by_table.refused.any(), excess <= LIMIT
    ordinary = by_table.ordinary.all()
    print(f"{len(excess)} tables; {len(draws) - len(fitted)} of {len(draws)} draws gave no model")
    print(f"let through: {passed.sum()}, with an excess of at most {100 * excess[passed].max():.1f} points")
    print(f"harmful: {(~harmless).sum()}, of which {(passed & ~harmless).sum()} are let through")
    print(f"harmless: {harmless.sum()}, of which {(refused & harmless).sum()} are refused")
    print(f"harmless and ordinary: {(ordinary & harmless).sum()}, of which ", end="")
    print(f"{(ordinary & harmless & refused).sum()} are refused")
    print(
        f"let through with an inference that was not tried: {(passed & (by_table.not_tried.sum() > 0)).sum()}"
    )


if __name__ == "__main__":
    main()
