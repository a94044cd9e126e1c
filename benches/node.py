"""A node's memory when idle and after many jobs, and alignment against its cached list."""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

from deployment import BINARY, free_port
from training import write_tables

JOBS = [
    ("train", "model.l2 = {number}e-4"),
    ("predict --model out/train", ""),
    ("align", ""),
    ("features", ""),
    ("train", "model = {{ kind = 'boost', trees = 6, depth = 3 }}"),
]
NODE = """
name = "shop"
key = "shop.key"
listen = "{address}"
datasets.orders = {{ data = "shop.csv", id = "id" }}
[partners.bank]
fingerprint = "{bank}"
datasets = ["orders"]
max_runs_a_day = 1000
max_scored_rows_a_day = 100_000_000
"""
JOB = """
[parties.bank]
role = "label"
fingerprint = "{bank}"
private = {{ key = "bank.key", data = "bank.csv", id = "id", label = "y" }}
[parties.shop]
role = "features"
fingerprint = "{shop}"
address = "{address}"
dataset = "orders"
"""


class Node:
    """A running node `shop`, and its partner `bank`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        names = {name: self.verfed(f"keygen {name}").strip() for name in ("bank", "shop")}
        names["address"] = f"127.0.0.1:{free_port()}"
        (folder / "node.toml").write_text(NODE.format(**names))
        self.job = JOB.format(**names)
        line = [str(BINARY), "node", "run", "node.toml"]
        self.process = subprocess.Popen(line, cwd=folder, stderr=subprocess.DEVNULL)

    def verfed(self, line: str) -> str:
        words = [str(BINARY), *line.split()]
        return subprocess.run(words, cwd=self.folder, capture_output=True, check=True, text=True).stdout

    def run(self, command: str, settings: str) -> None:
        (self.folder / "job.toml").write_text(settings + self.job)
        self.verfed(f"{command} job.toml --as bank --force")

    def idle_megabytes(self) -> float:
        time.sleep(3)
        pages = int(Path(f"/proc/{self.process.pid}/statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGE_SIZE") / 1e6

    def cpu_seconds(self) -> float:
        """Returns the node's, and that of the partner's commands that have ended."""
        ticks = Path(f"/proc/{self.process.pid}/stat").read_text().split()[13:15]
        times = os.times()
        return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK") + times.children_user + times.children_system


def memory(node: Node) -> None:
    write_tables(node.folder, 3000)
    print(f"idle: {node.idle_megabytes():.1f} MB")
    for number in range(1, 201):
        command, settings = JOBS[(number - 1) % len(JOBS)]
        node.run(command, settings.format(number=number))
        if number in (10, 100, 200):
            print(f"after {number} jobs: {node.idle_megabytes():.1f} MB", flush=True)


def write_ids(path: Path, ids: Iterable[int]) -> None:
    path.write_text("id,y\n" + "".join(f"c{id},{id % 2}\n" for id in ids))


def cached_list(node: Node) -> None:
    lists = {"first run": range(500_000), "later run": range(500_000), "5,000 replaced": range(5000, 505_000)}
    for number, (name, ids) in enumerate(lists.items()):
        asked = range(number, 600_000, 300)
        write_ids(node.folder / "shop.csv", ids)
        write_ids(node.folder / "bank.csv", asked)
        before = node.cpu_seconds()
        node.run("align", "align.protocol = 'ecdh'")
        time.sleep(1)
        out = node.folder / "out/align/bank"
        traffic = sum(json.loads((out / "run.json").read_text())["bytes"].values())
        found = {line.split(",")[1] for line in (out / "aligned.csv").read_text().splitlines()[1:]}
        assert found == {f"c{id}" for id in asked if id in ids}
        print(f"{name}: {node.cpu_seconds() - before:.2f} s of CPU, {traffic / 1000:,.0f} kB", flush=True)


def main() -> None:
    for measure in (cached_list, memory):
        with tempfile.TemporaryDirectory() as scratch:
            node = Node(Path(scratch))
            try:
                measure(node)
            finally:
                node.process.terminate()
                node.process.wait()


if __name__ == "__main__":
    main()
