"""Aligns on a Spark cluster of two executors, beside the plain command, and kills an executor on the way."""

import argparse
import json
import os
import signal
import sys
import tempfile
import threading
import time
from pathlib import Path

import pandas as pd
import psutil
import verfed.spark
from deployment import Deployment
from pyspark.sql import SparkSession


def kill_an_executor(folder: Path) -> None:
    """In the middle of the third turn."""
    while not list(folder.glob("*.scratch/*.sent3")):
        time.sleep(0.05)
    children = psutil.Process().children(recursive=True)
    executor = next(
        child for child in children if "CoarseGrainedExecutorBackend" in " ".join(child.cmdline())
    )
    executor.send_signal(signal.SIGKILL)
    print("killed an executor", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ids", type=int, default=2_000_000)
    ids, os.environ["PYSPARK_PYTHON"] = parser.parse_args().ids, sys.executable
    builder = SparkSession.builder.master("local-cluster[2,1,2048]").config("spark.driver.host", "127.0.0.1")
    spark = (
        builder.config("spark.sql.shuffle.partitions", 8)
        .config("spark.ui.showConsoleProgress", False)
        .getOrCreate()
    )
    with tempfile.TemporaryDirectory() as scratch:
        folder, parties = Path(scratch), {"bank": "label", "shop": "features"}
        for name, first in zip(parties, (0, ids // 2), strict=True):
            pd.DataFrame({"id": range(first, first + ids)}).to_csv(folder / f"{name}.csv", index=False)
        deployment = Deployment(
            folder, {name: (role, f'data = "{name}.csv"\nid = "id"') for name, role in parties.items()}
        )
        deployment.run("align")
        expected = pd.read_csv(folder / "out/align/bank/aligned.csv").id

        for path in (folder / "whole", folder / "killed"):
            if path.name == "killed":
                threading.Thread(target=kill_an_executor, args=[folder], daemon=True).start()
            shop = deployment.start("shop", "align", "--force")
            start, cpu = time.perf_counter(), psutil.cpu_times()
            verfed.spark.align(
                spark.range(ids, numPartitions=4),
                folder / "job.toml",
                party="bank",
                path=path,
                out=folder / "spark",
            )
            seconds, busy = time.perf_counter() - start, sum(psutil.cpu_times()[:3]) - sum(cpu[:3])
            shop.wait()
            own, theirs = pd.read_parquet(path), pd.read_csv(folder / "out/align/shop/aligned.csv")
            same = own.id.equals(expected) and own.equals(theirs)
            print(
                f"{path.name}: {seconds:.0f} s, {busy:.0f} s of CPU on the machine, {len(own)} rows, the same: {same}"
            )
            print("bytes:", json.loads((folder / "spark/bank/run.json").read_text())["bytes"], flush=True)
    spark.stop()


if __name__ == "__main__":
    main()
