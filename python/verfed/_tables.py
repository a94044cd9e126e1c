"""pandas, Polars and Arrow tables, to Arrow and back."""

import contextlib
import importlib
from typing import Any

import pyarrow as pa

from ._errors import InputError

Table = Any
"""A pandas or Polars DataFrame, or anything that `pyarrow.table` takes, such as an Arrow stream."""


def library(table: Table) -> str:
    return next((name for name in ("pandas", "polars") if _is_of(table, name)), "pyarrow")


def to_arrow(table: Table) -> pa.Table:
    try:
        return _from_pandas(table) if library(table) == "pandas" else pa.table(table)
    except (TypeError, ValueError, pa.ArrowException) as cause:
        raise InputError(f"cannot take this {type(table).__name__} as a table: {cause}") from cause


def from_arrow(table: pa.Table, wanted: str) -> Table:
    if wanted == "polars":
        return importlib.import_module("polars").from_arrow(table)
    return table.to_pandas() if wanted == "pandas" else table


def _from_pandas(frame: Table) -> pa.Table:
    names = [_name(label) for label in frame.columns]
    columns = [frame.iloc[:, place] for place in range(len(names))]
    # A named index is often the id, and an unnamed one is row numbers.
    for level, label in reversed(list(enumerate(frame.index.names))):
        if label is not None and _name(label) not in names:
            names.insert(0, _name(label))
            columns.insert(0, frame.index.get_level_values(level).to_series())
    return pa.Table.from_arrays([_array(column) for column in columns], names)


def _name(label: object) -> str:
    """The levels of a column's name are joined, as the rows of a file's header are."""
    return ".".join(filter(None, map(str, label))) if isinstance(label, tuple) else str(label)


def _array(column: Any) -> pa.Array:
    """A pandas column in its own type, or as text where Arrow has no plain type for it."""
    if hasattr(column, "sparse"):
        column = column.sparse.to_dense()
    with contextlib.suppress(TypeError, ValueError, OverflowError, pa.ArrowException):
        array = pa.array(column, from_pandas=True)
        kind = array.type.value_type if pa.types.is_dictionary(array.type) else array.type
        if not getattr(kind, "extension_name", "").startswith("pandas."):
            return array
    cells = zip(column, column.isna(), strict=True)
    texts = pa.array([None if is_missing else str(cell) for cell, is_missing in cells], pa.string())
    return texts.dictionary_encode() if column.dtype.name == "category" else texts


def _is_of(table: Table, package: str) -> bool:
    return any(kind.__module__.partition(".")[0] == package for kind in type(table).__mro__)
