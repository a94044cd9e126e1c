"""Measures every figure of docs/performance.md, one benchmark after another, with the AVX2 engine."""

import argparse
import os
import shlex
import subprocess
import sys
import time
from pathlib import Path

# Each line is a command in this folder. A name in braces is the tables' folder, or the command of a peer.
SECTIONS = {
    "logistic": ["accuracy.py {tables}", "training.py --repeats 5 --tall {regression}"],
    "outcomes": [f"families.py {part} --tables {{tables}}" for part in ("exact", "cost", "trees")],
    "trees": [
        "trees.py speed {shared-trees}",
        "trees.py speed --protocol secureboost --trees 4 {paillier-trees}",
        "trees.py accuracy --tables {tables}",
        "trees.py accuracy --tables {tables} --parties 3 --names credit bank adult hmeq",
        "trees.py scale --trees 5",
        "trees.py scoring",
    ],
    "alignment": ["alignment.py peer {alignment}", "alignment.py protocols", "alignment.py scale"],
    "serving": ["serving.py"],
    "node": ["node.py"],
    "features": ["features.py {tables}", "transactions.py"],
    "ciphers": ["paillier.py {paillier}", "cargo bench --quiet -p verfed-crypto --bench lattice"],
    "privacy": ["privacy.py {tables}"],
    "spark": ["cluster.py"],
    "guards": ["guards.py --draws 3", "families.py guard"],
    "links": ["slow_link.py {tables}"],
}
PEERS = ["regression", "shared-trees", "paillier-trees", "alignment", "paillier"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path, help="holds the public tables")
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    for peer in PEERS:
        parser.add_argument(f"--{peer}", metavar="COMMAND", dest=peer, help="runs the peer on the same work")
    options = vars(parser.parse_args())
    values = {peer: shlex.join(["--peer", options[peer]]) if options[peer] else "" for peer in PEERS}
    values["tables"] = shlex.quote(str(options["tables"].absolute()))
    environment, has_failed = {"VERFED_ENGINE": "avx2", **os.environ}, False
    for line in (line for section in options["only"] for line in SECTIONS[section]):
        print(f"\n## {line}", flush=True)
        start, words = time.monotonic(), shlex.split(line.format_map(values))
        command = [sys.executable, *words] if words[0].endswith(".py") else words
        status = subprocess.run(command, cwd=Path(__file__).parent, env=environment, check=False).returncode
        print(f"(status {status} after {time.monotonic() - start:.0f} s)", flush=True)
        has_failed |= status != 0
    sys.exit(has_failed)


if __name__ == "__main__":
    main()
