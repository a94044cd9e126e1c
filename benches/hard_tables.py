"""Synthetic tables on which a fit can miss the optimum. The partner gets the first half of the columns."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Table = tuple[pd.DataFrame, pd.Series]
ROWS = 30_000


def labelled(
    random: np.random.Generator, columns: list[NDArray[np.float64]], score: NDArray[np.float64]
) -> Table:
    features = pd.DataFrame(np.column_stack(columns)).add_prefix("x")
    return features, pd.Series(score + random.logistic(size=len(score)) > 0)


def tame(random: np.random.Generator) -> Table:
    a, b, c, d = random.normal(size=(4, ROWS))
    return labelled(random, [a, b, c, d], a + b - c + d)


def skewed(spread: float, random: np.random.Generator) -> Table:
    """A debt at one party, and the income that it is a multiple of at the other."""
    a, b, c, d = random.normal(size=(4, ROWS))
    income = np.exp(spread * a)
    return labelled(random, [income * np.exp(b / 2), c, income, d], 3 * b)


def near_duplicate(random: np.random.Generator) -> Table:
    """The label depends on the small difference between two parties' columns."""
    a, b, c, d = random.normal(size=(4, ROWS))
    return labelled(random, [a + b / 50, c, a, d], 2 * b + c)


def separable(random: np.random.Generator) -> Table:
    a, b, c, d = random.normal(size=(4, ROWS))
    return labelled(random, [a, b, c, d], 1e9 * (a + c - d))


def rare(log_odds: float, random: np.random.Generator) -> Table:
    a, b, c, d = random.normal(size=(4, 143_000))
    return labelled(random, [a, b, c, d], log_odds + 0.3 * (a + c))


def rare_steps(random: np.random.Generator) -> Table:
    """About 0.1% positives, most of them in a corner that takes both parties' columns to find."""
    a, b, c, d = random.normal(size=(4, 100_000))
    return labelled(random, [a, b, c, d], -8 + 0.5 * b + 4.5 * ((a > 1) & (c > 1)))


HARD_TABLES: dict[str, Callable[[np.random.Generator], Table]] = {
    "tame": tame,
    "skewed": partial(skewed, 1),
    "very-skewed": partial(skewed, 2),
    "near-duplicate": near_duplicate,
    "separable": separable,
    "rare": partial(rare, -7.3),
    "very-rare": partial(rare, -8.4),
    "rare-steps": rare_steps,
}
