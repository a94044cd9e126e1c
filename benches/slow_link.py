"""Training on the credit default table through a proxy of 100 Mbit/s each way and a 50 ms round trip."""

import argparse
import asyncio
import json
import re
import tempfile
import time
from pathlib import Path

from accuracy import load
from deployment import MODELS, Deployment, free_port
from training import PARTIES

BYTES_A_SECOND, DELAY = 100e6 / 8, 0.025


async def carry(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    loop, free_at = asyncio.get_running_loop(), 0.0
    while chunk := await reader.read(1 << 16):
        free_at = max(free_at, loop.time()) + len(chunk) / BYTES_A_SECOND
        loop.call_at(free_at + DELAY, writer.write, chunk)
        # The line queues 20 ms of data, and holds the sender up beyond that.
        await asyncio.sleep(free_at - loop.time() - 0.02)
    loop.call_at(max(free_at, loop.time()) + 2 * DELAY, writer.close)


async def train(folder: Path, kind: str) -> str:
    deployment, job = Deployment(folder, PARTIES, MODELS[kind]), folder / "job.toml"
    port, proxy_port = re.findall(r"127.0.0.1:(\d+)", job.read_text())[0], free_port()
    (folder / "slow.toml").write_text(job.read_text().replace(f':{port}"', f':{proxy_port}"'))

    async def join(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", int(port))
        await asyncio.gather(carry(reader, far_writer), carry(far_reader, writer), return_exceptions=True)

    async with await asyncio.start_server(join, "127.0.0.1", proxy_port):
        bank = deployment.start("bank", "train", "--force")
        await asyncio.sleep(1)
        start, shop = time.perf_counter(), deployment.start("shop", "train", "--force", job="slow.toml")
        if await asyncio.to_thread(lambda: bank.wait() or shop.wait()):
            raise RuntimeError((folder / "bank.log").read_text())
        seconds, record = (
            time.perf_counter() - start,
            json.loads((folder / "out/train/bank/run.json").read_text()),
        )
    return f"{kind}: {seconds:.1f} s, {record['bytes']} bytes at the label party, {record['rounds']} rounds"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds the tables, as for accuracy.py")
    table, labels = load(parser.parse_args().folder, "credit")
    with tempfile.TemporaryDirectory() as scratch:
        table.iloc[:, :11].to_csv(Path(scratch, "shop.csv"), index_label="id")
        table.iloc[:, 11:].assign(y=labels).to_csv(Path(scratch, "bank.csv"), index_label="id")
        for kind in MODELS:
            print(asyncio.run(train(Path(scratch), kind)), flush=True)


if __name__ == "__main__":
    main()
