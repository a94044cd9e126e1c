"""Runs a job as separate processes with their own keys, over loopback."""

import json
import os
import shlex
import socket
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

BINARY = Path(
    os.environ.get("VERFED_BINARY", Path(__file__).resolve().parent.parent / "target/release/verfed")
)
# The job's table for each kind of model.
MODELS = {
    "logistic": "[model]",
    "sealed": '[model]\nkind = "boost"',
    "secureboost": '[model]\nkind = "boost"\nprotocol = "secureboost"',
}


class Deployment:
    """A job in `folder`. `parties` gives each party's role and the lines of its private table."""

    def __init__(
        self, folder: Path, parties: Mapping[str, tuple[str, str]], settings: str = "", simulate: bool = False
    ) -> None:
        self.folder, self.names = folder, list(parties)
        self.processes = {"all": ["--simulate"]} if simulate else {name: ["--as", name] for name in parties}
        job = settings + "\n"
        for name, (role, private) in parties.items():
            for suffix in ("key", "ledger"):
                (folder / f"{name}.{suffix}").unlink(missing_ok=True)
            keygen = subprocess.run([BINARY, "keygen", name], cwd=folder, capture_output=True, check=True)
            job += f'[parties.{name}]\nrole = "{role}"\nfingerprint = "{keygen.stdout.decode().strip()}"\n'
            if role == "label":
                job += f'address = "127.0.0.1:{free_port()}"\n'
            job += f'[parties.{name}.private]\nkey = "{name}.key"\n{private}\n'
        (folder / "job.toml").write_text(job)

    def start(
        self, name: str, command: str, *arguments: str, job: str = "job.toml"
    ) -> subprocess.Popen[bytes]:
        with (self.folder / f"{name}.log").open("w") as log:
            line = [str(BINARY), command, job, "--as", name, *arguments]
            return subprocess.Popen(line, cwd=self.folder, stdout=log, stderr=log)

    def run(self, command: str, *arguments: str, engine: str | None = None) -> dict[str, dict[str, Any]]:
        """Returns each party's run.json, with the largest process's peak memory added."""
        environment = {**os.environ, **({"VERFED_ENGINE": engine} if engine else {})}
        processes = {}
        for name, mode in self.processes.items():
            line = [str(BINARY), command, "job.toml", *mode, "--force", *arguments]
            with (self.folder / f"{name}.log").open("w") as log:
                timed = ["time", "--format=%M", f"--output={name}.peak", *line]
                processes[name] = subprocess.Popen(
                    timed, cwd=self.folder, env=environment, stdout=log, stderr=log
                )
        if {process.wait() for process in processes.values()} != {0}:
            raise RuntimeError("".join((self.folder / f"{name}.log").read_text() for name in processes))
        peak = max(int((self.folder / f"{name}.peak").read_text()) for name in processes) / 1024
        return {
            name: json.loads((self.folder / "out" / command / name / "run.json").read_text())
            | {"peak_mib": peak}
            for name in self.names
        }


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def peer_result(command: str) -> dict[str, Any]:
    """Runs another tool's benchmark, whose last line of output is JSON."""
    output = subprocess.run(shlex.split(command), capture_output=True, check=True, text=True).stdout
    return dict(json.loads(output.splitlines()[-1]))
