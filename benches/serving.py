"""The scoring service under wrk, on loopback, and what happens when its partner is killed."""

import json
import subprocess
import tempfile
import time
from pathlib import Path
from urllib.error import HTTPError, URLError
from urllib.request import urlopen

from deployment import MODELS, Deployment, free_port
from training import PARTIES, write_tables

ROWS = 30_000
REQUESTS = f"""
request = function()
  return wrk.format("POST", nil, nil, '{{"id": "' .. math.random(0, {ROWS - 1}) .. '"}}')
end
"""


def seconds_until(url: str, wanted: int) -> float:
    start = time.perf_counter()
    while True:
        try:
            status = urlopen(url, json.dumps({"id": "7"}).encode()).status
        except HTTPError as refusal:
            status = refusal.code
        except URLError:
            status = 0
        if status == wanted:
            return time.perf_counter() - start
        time.sleep(0.005)


def measure(folder: Path, kind: str) -> None:
    role, private = PARTIES["shop"]
    parties = {
        **PARTIES,
        "shop": (role, f"{private}\nmax_scored_rows_a_day = 100_000_000\nmax_scores_an_id_a_day = 1000"),
    }
    deployment, address = Deployment(folder, parties, MODELS[kind]), f"127.0.0.1:{free_port()}"
    deployment.run("train")
    serve, url = ["serve", "--model", "out/train"], f"http://{address}/v1/score"
    bank, shop = deployment.start("bank", *serve, "--listen", address), deployment.start("shop", *serve)
    try:
        seconds_until(url, 200)
        subprocess.run(
            ["wrk", "-t1", "-c32", "-d10s", "--latency", "-s", folder / "requests.lua", url], check=True
        )
        shop.kill()
        print(f"{kind}: 503 after {seconds_until(url, 503):.3f} s")
        shop = deployment.start("shop", *serve)
        print(f"{kind}: 200 again {seconds_until(url, 200):.3f} s after the partner was started", flush=True)
    finally:
        bank.terminate()
        shop.terminate()


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        write_tables(Path(scratch), ROWS)
        Path(scratch, "requests.lua").write_text(REQUESTS)
        for kind in MODELS:
            measure(Path(scratch), kind)


if __name__ == "__main__":
    main()
