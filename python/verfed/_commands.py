"""The commands, as functions."""

import datetime
import json
import os
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa

from . import _native, _tables
from ._errors import InputError
from ._events import Events
from ._result import Result
from ._tables import Table

File = str | os.PathLike[str]
Job = File | Mapping[str, Any]
Data = Table | File | Mapping[str, Table | File] | None


@dataclass
class _Call:
    """The native half reads these attributes."""

    command: str
    job: tuple[Path, str | None]
    party: str | None
    seed: int = 0
    force: bool = False
    count_only: bool = False
    offline: bool = False
    model: Path = Path()
    other_model: Path | None = None
    grid: tuple[list[float] | None, list[float], int] = (None, [], 1)
    mechanism: Sequence[str] = ()
    laplace_scale: Sequence[float] = ()
    known_rows: int = 0
    audit_epsilon: Sequence[float] = ()
    cluster: object = None
    data: dict[str, pa.Table | Path] = field(default_factory=dict)
    out: Path = Path()


@dataclass
class _Split:
    """The native half reads these attributes."""

    label: str
    parties: list[tuple[str, list[str]]]
    kind: str | None
    positive: str | None
    id: str | None
    encoding: str | None
    force: bool


def split(
    table: Table | File,
    label: str,
    parties: Mapping[str, Sequence[str] | str],
    *,
    kind: str | None = None,
    positive: str | int | None = None,
    id: str | None = None,
    encoding: str | None = None,
    out: File = "out/split",
    force: bool = False,
    quiet: bool = False,
) -> Path:
    """Cuts one table into a file for each party, for a rehearsal, and returns the path of their job.

    `parties` has each one's columns: names, ranges such as `"age..income"`, or `"*"` for the rest.
    """
    columns = [(name, [own] if isinstance(own, str) else list(own)) for name, own in parties.items()]
    settings = _Split(label, columns, kind, None if positive is None else str(positive), id, encoding, force)
    source = Path(table) if isinstance(table, str | os.PathLike) else _tables.to_arrow(table)
    with closing(Events(quiet, stacklevel=2)) as tell:
        return _native.split(source, settings, out, tell)


def keygen(path: File) -> str:
    """Writes a new key file, and returns its fingerprint."""
    return _native.keygen(path)


def restart_ledger(key: File, ledger: File | None = None) -> Path | None:
    """Starts a new privacy ledger for a key, beside it or at `ledger`. It forgets all that was spent.

    A file that was in its place is kept under another name, which is returned.
    """
    return _native.restart_ledger(key, ledger)


def check(
    job: Job, data: Data = None, *, party: str | None = None, offline: bool = False, quiet: bool = False
) -> Result:
    """Checks the job, the data and, unless `offline`, the connection. The result has a summary and no files."""
    return _run(_Call("check", _source(job), party, offline=offline), data, None, quiet)


def align(
    job: Job,
    data: Data = None,
    *,
    party: str | None = None,
    seed: int = 0,
    out: File | None = None,
    force: bool = False,
    count_only: bool = False,
    quiet: bool = False,
) -> Result:
    """Finds the common rows: `table("aligned")`. With `count_only`, just `record["rows"]["common"]`.

    An earlier run's pseudonyms cannot be made again, so its rows in `out` are replaced only with `force`.
    """
    return _run(_Call("align", _source(job), party, seed, force, count_only), data, out, quiet)


def features(
    job: Job,
    data: Data = None,
    *,
    party: str | None = None,
    seed: int = 0,
    out: File | None = None,
    quiet: bool = False,
) -> Result:
    """Bins, weighs and selects: `table("features")` and `table("bins")`."""
    return _run(_Call("features", _source(job), party, seed), data, out, quiet)


def train(
    job: Job,
    data: Data = None,
    *,
    party: str | None = None,
    seed: int = 0,
    out: File | None = None,
    force: bool = False,
    quiet: bool = False,
) -> Result:
    """Aligns, prepares, trains, evaluates and saves.

    Args:
        job: A job file, or a dictionary with the same keys.
        data: Tables or files by party, in place of the job's `data`. With `party`, also just its own.
        party: The party to run as. Without one, all are simulated here.
        seed: Fixes the split and the privacy noise of a simulation.
        out: Gets a folder for each party. The default is `out/COMMAND` for a real party, and for a
            simulation a temporary folder that lasts as long as the result.
        force: Whether to replace a finished model.
        quiet: Leaves out the notes on standard error, such as what each party learns.
    """
    return _run(_Call("train", _source(job), party, seed, force), data, out, quiet)


def predict(
    job: Job,
    data: Data = None,
    *,
    model: Result | File,
    party: str | None = None,
    seed: int = 0,
    out: File | None = None,
    quiet: bool = False,
) -> Result:
    """Scores the label party's rows: `table("scores")`. `model` is the result of `train`, or its `out`."""
    return _run(_Call("predict", _source(job), party, seed, model=_folder(model)), data, out, quiet)


def evaluate(
    job: Job,
    data: Data = None,
    *,
    model: Result | File,
    other: Result | File | None = None,
    party: str | None = None,
    seed: int = 0,
    out: File | None = None,
    quiet: bool = False,
) -> Result:
    """Measures a model on labelled rows: `record["metrics"]`. With an `other`, also its gain over that."""
    call = _Call("evaluate", _source(job), party, seed, model=_folder(model))
    call.other_model = None if other is None else _folder(other)
    return _run(call, data, out, quiet)


def drift(
    job: Job,
    data: Data = None,
    *,
    model: Result | File,
    party: str | None = None,
    seed: int = 0,
    out: File | None = None,
    quiet: bool = False,
) -> Result:
    """Measures how far the features and the score have moved since training: `table("drift")`."""
    return _run(_Call("drift", _source(job), party, seed, model=_folder(model)), data, out, quiet)


def sweep(
    job: Job,
    data: Data = None,
    *,
    epsilon: Sequence[float] | None = None,
    l2: Sequence[float] = (),
    mechanism: Sequence[str] = (),
    laplace_scale: Sequence[float] = (),
    repeats: int = 5,
    seed: int = 0,
    out: File | None = None,
    quiet: bool = False,
) -> Result:
    """Simulates training at each point of the grid, and without privacy: `table("sweep")`."""
    grid = (None if epsilon is None else list(epsilon), list(l2), repeats)
    call = _Call(
        "sweep", _source(job), None, seed, grid=grid, mechanism=mechanism, laplace_scale=laplace_scale
    )
    return _run(call, data, out, quiet)


def audit(
    job: Job,
    data: Data = None,
    *,
    known_rows: int = 40,
    epsilon: Sequence[float] = (),
    seed: int = 0,
    out: File | None = None,
    quiet: bool = False,
) -> Result:
    """Simulates training, and scores what each party could infer: `table("audit")`."""
    call = _Call("audit", _source(job), None, seed, known_rows=known_rows, audit_epsilon=epsilon)
    return _run(call, data, out, quiet)


def _source(job: Job, folder: Path = Path()) -> tuple[Path, str | None]:
    if not isinstance(job, Mapping):
        return Path(job), None
    return folder / "job", json.dumps(_plain(job))


def _plain(value: Any) -> Any:
    """A setting of `None` is unset."""
    if isinstance(value, Mapping):
        return {key: _plain(inner) for key, inner in value.items() if inner is not None}
    if isinstance(value, datetime.date):
        return value.isoformat()
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, list | tuple):
        return [_plain(inner) for inner in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _folder(model: Result | File) -> Path:
    return model.out if isinstance(model, Result) else Path(model)


def _run(call: _Call, data: Data, out: File | None, quiet: bool) -> Result:
    if data is not None and not isinstance(data, Mapping):
        if call.party is None:
            raise InputError('a simulation takes `data` by party, as in {"bank": loans, "shop": orders}')
        data = {call.party: data}
    given = {name: table for name, table in (data or {}).items() if not isinstance(table, str | os.PathLike)}
    tables = {name: _tables.to_arrow(table) for name, table in given.items()}
    for name, source in (data or {}).items():
        call.data[name] = tables[name] if name in tables else Path(source)

    scratch = tempfile.TemporaryDirectory(prefix="verfed-") if out is None and call.party is None else None
    call.out = Path(scratch.name if scratch else out or Path("out", call.command)).absolute()

    with closing(Events(quiet, stacklevel=3)) as tell:
        summaries = dict(_native.run(call, tell))
    schemas = {name: table.schema for name, table in tables.items()}
    library = _tables.library(next(iter(given.values()), None))
    return Result(call.party or next(iter(summaries)), call.out, summaries, schemas, library, scratch)
