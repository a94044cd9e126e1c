"""A simulated joint model that follows scikit-learn's conventions."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from . import _commands, _tables
from ._errors import InputError
from ._result import Result
from ._tables import Table

__all__ = ["VerticalClassifier"]

_ID, _LABEL = "verfed id", "verfed label"


class VerticalClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Cuts the columns among simulated parties, and trains on all the rows given.

    Args:
        parties: Each party's columns, by name or position. The first party has the label. By default
            `bank` has the first half and `shop` the rest.
        kind: `"logistic"` or `"boost"`.
        l2: The penalty, if not the job's default.
        label_epsilon: The budget of label privacy, if any.
        settings: Any other tables of a job, such as `{"model": {"depth": 3}}`. Unless they name a
            `cipher` it is `plain`, which gives the same model sooner.
        random_state: The seed of the privacy noise and of sampling.
    """

    def __init__(
        self,
        parties: Mapping[str, Sequence[str | int]] | None = None,
        *,
        kind: str = "logistic",
        l2: float | None = None,
        label_epsilon: float | None = None,
        settings: Mapping[str, Mapping[str, Any]] | None = None,
        random_state: int = 0,
    ) -> None:
        self.parties = parties
        self.kind = kind
        self.l2 = l2
        self.label_epsilon = label_epsilon
        self.settings = settings
        self.random_state = random_state

    def fit(self, X: Table, y: ArrayLike) -> "VerticalClassifier":
        table, y = self._table(X, reset=True), column_or_1d(y, warn=True)
        check_consistent_length(X, y)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) != 2:
            raise InputError(
                f"Only binary classification is supported, and y has {len(self.classes_)} class(es)"
            )
        half = (table.num_columns + 1) // 2
        parties = self.parties or {"bank": range(half), "shop": range(half, table.num_columns)}
        self.columns_ = {name: table.select(list(own)).column_names for name, own in parties.items()}
        with tempfile.TemporaryDirectory() as folder:
            out = self._run("train", table.append_column(_LABEL, pa.array(labels)), Path(folder)).out
            self.model_parts_ = {name: (out / name / "model.json").read_bytes() for name in parties}
        return self

    def predict_proba(self, X: Table) -> NDArray[np.float64]:
        check_is_fitted(self)
        with tempfile.TemporaryDirectory() as folder:
            for name, part in self.model_parts_.items():
                Path(folder, name).mkdir()
                Path(folder, name, "model.json").write_bytes(part)
            scores = self._run("predict", self._table(X, reset=False), Path(folder)).table("scores")
        positive = scores["probability"].to_numpy().astype(float)
        return np.column_stack([1 - positive, positive])

    def predict(self, X: Table) -> NDArray[Any]:
        chosen = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[chosen])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class, tags.input_tags.allow_nan = False, True
        return tags

    def _table(self, X: Table, reset: bool) -> pa.Table:
        if _tables.library(X) != "pyarrow" or isinstance(X, pa.Table):
            validate_data(self, X, reset=reset, skip_check_array=True)
            table = _tables.to_arrow(X.reset_index(drop=True) if _tables.library(X) == "pandas" else X)
        else:
            numbers = check_array(X, dtype=float, ensure_all_finite="allow-nan")
            validate_data(self, numbers, reset=reset, skip_check_array=True)
            table = pa.table({f"x{index}": column for index, column in enumerate(numbers.T)})
        if reset:
            self.names_ = table.column_names
        return table.rename_columns(self.names_)

    def _run(self, command: str, table: pa.Table, folder: Path) -> Result:
        table = table.append_column(_ID, pa.array(np.arange(table.num_rows)))
        data = {name: table.select([_ID, *own]) for name, own in self.columns_.items()}
        parties: dict[str, Any] = {name: {"role": "features", "private": {"id": _ID}} for name in data}
        first = next(iter(data))
        parties[first] = {"role": "label", "private": {"id": _ID, "label": _LABEL}}
        if command == "train":
            data[first] = data[first].append_column(_LABEL, table[_LABEL])

        protocol = "secureboost" if self.kind == "boost" else None
        job: dict[str, Any] = {
            "parties": parties,
            "split": {"test": 0},
            # With one table there is nobody to hide a rare column or a histogram from.
            "prepare": {"min_level": 0},
            "model": {"kind": self.kind, "l2": self.l2, "cipher": "plain", "protocol": protocol},
            "privacy": {"label_epsilon": self.label_epsilon},
        }
        job |= {name: {**job.get(name, {}), **keys} for name, keys in (self.settings or {}).items()}
        call = _commands._Call(command, _commands._source(job, folder), None, self.random_state, model=folder)
        return _commands._run(call, data, folder / command, quiet=True)
