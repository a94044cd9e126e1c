"""Paillier's cost per operation on the chosen engine and the portable one, beside another library's."""

import argparse

import pandas as pd
from deployment import BINARY, peer_result

OPERATIONS = ["encrypt", "decrypt", "add", "matvec"]
MANIFEST = BINARY.parents[2] / "Cargo.toml"
BENCH = f"cargo bench --quiet --manifest-path '{MANIFEST}' -p verfed-crypto --bench paillier"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", help='a command that prints {"encrypt": {"cpu_us": …}, …}')
    arguments = parser.parse_args()

    engines = {"chosen": peer_result(BENCH), "portable": peer_result(f"env VERFED_ENGINE=portable {BENCH}")}
    results = pd.DataFrame(engines).loc[[*OPERATIONS, "encrypt_public"]].astype(float)
    if arguments.peer:
        peer = peer_result(arguments.peer)
        results["peer"] = pd.Series({operation: peer[operation]["cpu_us"] for operation in OPERATIONS})
        for engine in engines:
            results[f"peer / {engine}"] = results["peer"] / results[engine]
    print(f"CPU microseconds; the chosen engine is {engines['chosen']['engine']}")
    print(results.round(2).to_string())


if __name__ == "__main__":
    main()
