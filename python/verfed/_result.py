"""What a run left at a party."""

import html
import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import compute, csv

from . import _native, _tables
from ._errors import InputError
from ._tables import Table

_TEXT = [
    "id",
    "party",
    "feature",
    "level",
    "class",
    "values",
    "problem",
    *(f"reason_{rank}" for rank in range(1, 5)),
]


@dataclass(frozen=True, repr=False)
class Result:
    """One party's files. A simulation gives the label party's, and `of` the others'.

    It prints as the command's summary, and a notebook shows its report.
    """

    party: str
    out: Path
    """Has a folder for each party that ran here. After `train`, it is the model."""
    _summaries: dict[str, str]
    _schemas: dict[str, pa.Schema]
    _library: str
    _keep_alive: object

    def of(self, party: str) -> "Result":
        if party not in self._summaries:
            raise InputError(f"{party} did not run here; the choices are {', '.join(self._summaries)}")
        return replace(self, party=party)

    @property
    def record(self) -> dict[str, Any]:
        """`run.json`: rows, bytes, seconds, stages, metrics, disclosures and warnings."""
        return dict(json.loads((self.out / self.party / "run.json").read_bytes()))

    def table(self, name: str) -> Table:
        """`scores`, `aligned`, `features` or another of the party's CSV files, in the kind of table given.

        Ids in `scores` are text. `aligned` has the types of a table that was given in memory, and text
        otherwise. Text comes without the apostrophe that keeps a spreadsheet from running it.
        """
        path = self.out / self.party / f"{name}.csv"
        if not path.exists():
            known = ", ".join(sorted(file.stem for file in path.parent.glob("*.csv"))) or "none"
            raise InputError(f"{self.party} has no table `{name}`; it has {known}")
        parsing, types = csv.ParseOptions(newlines_in_values=True), dict.fromkeys(_TEXT, pa.string())
        if name == "aligned":
            with csv.open_csv(path, parse_options=parsing) as reader:
                types = dict.fromkeys(reader.schema.names, pa.string())
            given = {own.name: own.type for own in self._schemas.get(self.party, []) if _is_parsed(own.type)}
            types = {column: given.get(_native.original_cell(column), text) for column, text in types.items()}
        converting = csv.ConvertOptions(column_types=types, null_values=[""], strings_can_be_null=True)
        table = csv.read_csv(path, parse_options=parsing, convert_options=converting)
        names = [_native.original_cell(column) for column in table.column_names]
        table = pa.table([_original(column) for column in table.columns], names=names)
        return _tables.from_arrow(table, self._library)

    def __repr__(self) -> str:
        return self._summaries[self.party]

    def _repr_html_(self) -> str | None:
        report = self.out / self.party / "report.html"
        if not report.exists():
            return None
        page = html.escape(report.read_text(encoding="utf-8"))
        return f'<iframe sandbox srcdoc="{page}" style="width:100%;height:40em;border:0"></iframe>'


def _original(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if not pa.types.is_string(column.type) or not compute.any(compute.starts_with(column, "'")).as_py():
        return column
    cells = [cell and _native.original_cell(cell) for cell in column.to_pylist()]
    return pa.chunked_array([cells], column.type)


def _is_parsed(kind: pa.DataType) -> bool:
    tests = ["integer", "float32", "float64", "boolean", "date32", "timestamp", "decimal128"]
    return any(getattr(pa.types, f"is_{test}")(kind) for test in tests)
