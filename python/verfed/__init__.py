"""Vertical federated learning: train and use one model across organisations, without sharing tables.

Each function runs the command of that name, as one party or as a simulation of all.
`verfed.sklearn` has simulated estimators, and `verfed.spark` aligns a Spark DataFrame.
"""

from ._commands import (
    align,
    audit,
    check,
    drift,
    evaluate,
    features,
    keygen,
    predict,
    restart_ledger,
    split,
    sweep,
    train,
)
from ._errors import InputError, NetworkError, PeerError, VerfedError, VerfedWarning
from ._result import Result

__all__ = [
    "InputError",
    "NetworkError",
    "PeerError",
    "Result",
    "VerfedError",
    "VerfedWarning",
    "align",
    "audit",
    "check",
    "drift",
    "evaluate",
    "features",
    "keygen",
    "predict",
    "restart_ledger",
    "split",
    "sweep",
    "train",
]
