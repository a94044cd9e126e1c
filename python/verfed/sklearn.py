"""Simulated joint models that follow scikit-learn's conventions."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray
from pyarrow import compute
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_array, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from . import _commands, _tables
from ._errors import InputError
from ._result import Result
from ._tables import Table

__all__ = ["VerticalClassifier", "VerticalRegressor"]

Parties = Mapping[str, Sequence[str | int]] | None
Settings = Mapping[str, Mapping[str, Any]] | None
Seed = int | np.random.RandomState | None

_ID, _LABEL, _WEIGHT = "verfed id", "verfed label", "verfed weight"
_MAX_REPEATS = 10


class _VerticalEstimator(BaseEstimator):  # type: ignore[misc]
    """Cuts the columns among simulated parties, and runs the commands on them."""

    parties: Parties
    settings: Settings
    random_state: Seed

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _training_table(
        self, X: Table, y: ArrayLike, sample_weight: ArrayLike | None
    ) -> tuple[pa.Table, NDArray[Any]]:
        """Returns the rows that count, with any weights as a last column, and their labels."""
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        table, labels = self._table(X, reset=True), column_or_1d(y, warn=True)
        labels = check_array(labels, ensure_2d=False, dtype=None, input_name="y")
        check_consistent_length(table, labels)
        if table.num_rows < 2 or table.num_columns < 2:
            size = f"{table.num_rows} sample(s) and {table.num_columns} feature(s)"
            raise InputError(f"a joint model needs two or more of each, and X has {size}")
        half = (table.num_columns + 1) // 2
        parties = self.parties or {"bank": range(half), "shop": range(half, table.num_columns)}
        self.columns_ = {name: table.select(list(own)).column_names for name, own in parties.items()}
        if sample_weight is None:
            return table, labels

        weights = check_array(sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight")
        if weights.shape != labels.shape or weights.min() < 0 or not weights.any():
            raise InputError(
                "`sample_weight` needs a weight of 0 or more for each row, and not all of them zero"
            )
        # Repeated rows count in a partner's scaling and bins too, which weights cannot.
        if weights.max() <= _MAX_REPEATS and (weights == weights.round()).all():
            rows = np.arange(len(labels)).repeat(weights.astype(int))
        else:
            table, rows = table.append_column(_WEIGHT, pa.array(weights)), np.flatnonzero(weights)
        return table.take(rows), labels[rows]

    def _train(self, table: pa.Table, labels: NDArray[Any], job: dict[str, Any]) -> None:
        self.job_ = job | {
            name: {**job.get(name, {}), **keys} for name, keys in (self.settings or {}).items()
        }
        seed = self.random_state
        self.seed_ = int(
            seed if isinstance(seed, int | np.integer) else check_random_state(seed).randint(2**31)
        )
        table = table.append_column(_LABEL, pa.array(labels))
        # Rows are numbered in the order of their values, so that the model does not depend on how they came.
        numeric = [place for place, field in enumerate(table.schema) if pa.types.is_primitive(field.type)]
        table = table.take(
            compute.sort_indices(table, [(table.column_names[place], "ascending") for place in numeric])
        )
        with tempfile.TemporaryDirectory() as folder:
            out = self._run("train", table, Path(folder)).out
            self.model_parts_ = {name: (out / name / "model.json").read_bytes() for name in self.columns_}

    def _scores(self, X: Table) -> pa.Table:
        check_is_fitted(self)
        with tempfile.TemporaryDirectory() as folder:
            for name, part in self.model_parts_.items():
                Path(folder, name).mkdir()
                Path(folder, name, "model.json").write_bytes(part)
            return self._run("predict", self._table(X, reset=False), Path(folder)).table("scores")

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
        outcome = {
            key: name for key, name in [("label", _LABEL), ("weight", _WEIGHT)] if name in table.column_names
        }
        selects = "select" in self.job_ or self.job_["prepare"].get("encode") == "woe"
        data: dict[str, pa.Table] = {}
        parties = {}
        for name, columns in self.columns_.items():
            role, keys = ("features", {}) if data else ("label", outcome)
            data[name] = table.select([_ID, *columns, *keys.values()])
            # The caller has chosen the columns, so one that looks like a row number or like the label stays.
            parties[name] = {"role": role, "private": {"id": _ID, "keep": [] if selects else columns, **keys}}
        source = _commands._source(self.job_ | {"parties": parties}, folder)
        call = _commands._Call(command, source, None, self.seed_, model=folder)
        return _commands._run(call, data, folder / command, quiet=True)


class VerticalClassifier(ClassifierMixin, _VerticalEstimator):  # type: ignore[misc]
    """A classifier that simulated parties train together, on all the rows given.

    Args:
        parties: Each party's columns, by name or position. The first party has the label. By default
            `bank` has the first half and `shop` the rest.
        kind: `"logistic"`, which for more than two classes fits one against the rest, or `"boost"`.
        l2: The penalty, if not the job's default.
        label_epsilon: The budget of label privacy, if any.
        settings: Any other tables of a job, such as `{"model": {"depth": 3}}`. Unless they name a
            `cipher` it is `plain`, which gives the same model sooner.
        random_state: The seed of the privacy noise and of sampling.
    """

    def __init__(
        self,
        parties: Parties = None,
        *,
        kind: str = "logistic",
        l2: float | None = None,
        label_epsilon: float | None = None,
        settings: Settings = None,
        random_state: Seed = None,
    ) -> None:
        self.parties = parties
        self.kind = kind
        self.l2 = l2
        self.label_epsilon = label_epsilon
        self.settings = settings
        self.random_state = random_state

    def fit(self, X: Table, y: ArrayLike, sample_weight: ArrayLike | None = None) -> "VerticalClassifier":
        table, labels = self._training_table(X, y, sample_weight)
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError("a classifier needs two classes or more, and y has one class")
        if len(self.classes_) > 2 and not self.__sklearn_tags__().classifier_tags.multi_class:
            raise InputError("Only binary classification is supported by trees and by label privacy")
        kind = "one-vs-rest" if len(self.classes_) > 2 and self.kind == "logistic" else self.kind
        self._train(table, codes, _job(kind, l2=self.l2) | {"privacy": {"label_epsilon": self.label_epsilon}})
        return self

    def predict_proba(self, X: Table) -> NDArray[np.float64]:
        scores = self._scores(X)
        if "probability" not in scores.column_names:
            return np.column_stack(
                [scores[f"probability_{code}"] for code in range(len(self.classes_))]
            ).astype(float)
        positive = scores["probability"].to_numpy().astype(float)
        return np.column_stack([1 - positive, positive])

    def predict(self, X: Table) -> NDArray[Any]:
        chosen = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[chosen])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = self.kind != "boost" and self.label_epsilon is None
        return tags


class VerticalRegressor(RegressorMixin, _VerticalEstimator):  # type: ignore[misc]
    """A regressor that simulated parties train together, on all the rows given.

    Args:
        parties: As for `VerticalClassifier`, and so are `l2`, `settings` and `random_state`.
        kind: `"linear"`, `"poisson"`, `"tweedie"` or `"boost"`.
        objective: The loss of trees: `"linear"`, `"poisson"` or `"tweedie"`.
        power: Tweedie's power, if not 1.5.
    """

    def __init__(
        self,
        parties: Parties = None,
        *,
        kind: str = "linear",
        objective: str = "linear",
        power: float | None = None,
        l2: float | None = None,
        settings: Settings = None,
        random_state: Seed = None,
    ) -> None:
        self.parties = parties
        self.kind = kind
        self.objective = objective
        self.power = power
        self.l2 = l2
        self.settings = settings
        self.random_state = random_state

    def fit(self, X: Table, y: ArrayLike, sample_weight: ArrayLike | None = None) -> "VerticalRegressor":
        if self._family() not in ("linear", "poisson", "tweedie"):
            raise InputError(f"a regressor's loss is linear, poisson or tweedie, and not {self._family()}")
        table, labels = self._training_table(X, y, sample_weight)
        objective = self.objective if self.kind == "boost" else None
        self._train(
            table, labels.astype(float), _job(self.kind, l2=self.l2, objective=objective, power=self.power)
        )
        return self

    def predict(self, X: Table) -> NDArray[np.float64]:
        return np.asarray(self._scores(X)["prediction"].to_numpy(), dtype=float)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self._family() != "linear"
        return tags

    def _family(self) -> str:
        return self.objective if self.kind == "boost" else self.kind


def _job(kind: str, **model: Any) -> dict[str, Any]:
    # With one table there is nobody to hide a rare column or a histogram from.
    protocol = "secureboost" if kind == "boost" else None
    return {
        "split": {"test": 0},
        "prepare": {"min_level": 0},
        "model": {"kind": kind, "cipher": "plain", "protocol": protocol, **model},
    }
