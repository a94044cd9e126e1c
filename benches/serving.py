"""The scoring service under wrk, on loopback: its rate, a roll-out, a refresh, and a partner that is killed."""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.error import HTTPError, URLError
from urllib.request import urlopen

import pandas as pd
import pyarrow.csv
from deployment import MODELS, Deployment, free_port
from training import PARTIES, write_tables

ROWS, TRAINING_ROWS = 1_000_000, 30_000
CASES = MODELS | {"blind": '[score]\nlookup = "blind"\n[model]'}
# Id 0 is left for the withdrawal of consent.
REQUESTS = f"""
request = function()
  return wrk.format("POST", nil, nil, '{{"id": "' .. math.random(1, {ROWS - 1}) .. '"}}')
end
"""
SHOP = """
consent = "consent"
max_scored_rows_a_day = 100_000_000
"""


def reply(url: str, person: int) -> dict[str, Any]:
    try:
        return dict(json.load(urlopen(url, json.dumps({"id": person}).encode())), status=200)
    except HTTPError as refusal:
        return dict(json.load(refusal))
    except URLError:
        return {}


def seconds_until(url: str, person: int, **wanted: object) -> float:
    start = time.perf_counter()
    while not wanted.items() <= reply(url, person).items():
        time.sleep(0.05)
    return time.perf_counter() - start


def write_shop(folder: Path) -> None:
    """Adds consent, and writes the next table too: one person has withdrawn, and 1% are new."""
    table = pd.read_csv(folder / "shop.csv").assign(consent=True)
    new = table.head(ROWS // 100).assign(id=lambda rows: rows.id + ROWS)
    tables = {
        "first": table,
        "training": table.head(TRAINING_ROWS),
        "second": pd.concat([table.assign(consent=table.id > 0), new], ignore_index=True),
    }
    for name, rows in tables.items():
        pyarrow.csv.write_csv(pyarrow.table(rows), folder / f"{name}.csv")


def point(link: Path, target: str) -> None:
    link.with_name("next").symlink_to(target)
    link.with_name("next").replace(link)


def under_load(folder: Path, url: str, work: Callable[[], object]) -> str:
    line = ["wrk", "-t1", "-c32", "-d1h", "--timeout=15s", "--latency", "-s", "requests.lua", url]
    wrk = subprocess.Popen(line, cwd=folder, stdout=subprocess.PIPE, text=True)
    work()
    wrk.send_signal(signal.SIGINT)
    lines = re.findall(r"(?:50%|99%|Requests/sec|Non-2xx|Socket errors).*", wrk.communicate()[0])
    return "; ".join(" ".join(line.split()) for line in lines)


def measure(folder: Path, case: str) -> None:
    limit = "max_scores_an_id_a_day = 100_000" if case == "sealed" else ""
    parties = PARTIES | {"shop": ("features", PARTIES["shop"][1] + SHOP + limit)}
    deployment, address = Deployment(folder, parties, CASES[case]), f"127.0.0.1:{free_port()}"
    models = {}
    point(folder / "shop.csv", "training.csv")
    for name in ("old", "new"):
        models[name] = deployment.run("train")["bank"]["run"]
        os.renames(folder / "out/train", folder / case / name)
    (folder / "shop.bank.list").unlink(missing_ok=True)
    point(folder / "shop.csv", "first.csv")
    point(folder / "current", f"{case}/old")
    url = f"http://{address}/v1/score"

    def change() -> None:
        for name in ("new", "old"):
            point(folder / "current", f"{case}/{name}")
            print(f"  to the {name} model: {seconds_until(url, 7, model_id=models[name]):.1f} s")
        point(folder / "shop.csv", "second.csv")
        print(f"  consent withdrawn: {seconds_until(url, 0, status=404):.1f} s")

    bank = deployment.start("bank", "serve", "--model", "current", "--listen", address)
    shop = deployment.start("shop", "serve", "--model", case)
    try:
        print(f"{case}\n  first start: {seconds_until(url, 7, status=200):.1f} s")
        print("  steady:", under_load(folder, url, lambda: time.sleep(10)))
        if case in ("logistic", "blind"):
            print("  meanwhile:", under_load(folder, url, change))
        shop.kill()
        print(f"  503 after a kill: {seconds_until(url, 7, status=503):.3f} s")
        shop = deployment.start("shop", "serve", "--model", case)
        print(f"  restart: {seconds_until(url, 7, status=200):.1f} s", flush=True)
    finally:
        for party in (bank, shop):
            party.terminate()
            party.wait()


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        write_tables(Path(scratch), ROWS)
        write_shop(Path(scratch))
        Path(scratch, "requests.lua").write_text(REQUESTS)
        for case in sys.argv[1:] or CASES:
            measure(Path(scratch), case)


if __name__ == "__main__":
    main()
