"""Kills a party at random moments of training, runs the job again, and compares the models."""

import json
import random
import shutil
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

from deployment import MODELS, Deployment
from training import PARTIES, write_tables


def models(folder: Path) -> list[Any]:
    return [
        json.loads((folder / f"out/train/{name}/model.json").read_text()) | {"run": "", "checksum": ""}
        for name in PARTIES
    ]


def interrupt(deployment: Deployment, victim: str, seconds: float) -> list[str]:
    """Returns the parties that did not finish. A kill that comes after the victim's end does not count."""
    while True:
        shutil.rmtree(deployment.folder / "out")
        running = {name: deployment.start(name, "train") for name in PARTIES}
        time.sleep(random.uniform(0, seconds))
        running[victim].kill()
        unfinished = [name for name, process in running.items() if process.wait() != 0]
        if victim in unfinished:
            return unfinished


def trial(deployment: Deployment, victim: str, seconds: float, expected: list[Any]) -> str:
    unfinished = interrupt(deployment, victim, seconds)
    statuses = [process.wait() for process in [deployment.start(name, "train") for name in unfinished]]
    log = (deployment.folder / "bank.log").read_text()
    ending = next((words for words in ("resumes", "finishes alone") if words in log), "begins again")
    if any(statuses):
        ending = f"{unfinished} failed: {log}"
    return f"{ending}, {'same' if models(deployment.folder) == expected else 'other'} model"


def main() -> None:
    random.seed(0)
    with tempfile.TemporaryDirectory() as scratch:
        write_tables(Path(scratch), 20_000, 4, 4)
        for kind, settings in {"logistic": "", "boost": "trees = 10\ndepth = 3\nrow_sample = 0.8"}.items():
            deployment = Deployment(Path(scratch), PARTIES, f"link.wait = 3\n{MODELS[kind]}\n{settings}")
            seconds, expected = deployment.run("train")["bank"]["seconds"]["total"], models(Path(scratch))
            victims = list(PARTIES) * 10
            print(
                kind,
                Counter(trial(deployment, name, seconds, expected) for name in victims),
            )


if __name__ == "__main__":
    main()
