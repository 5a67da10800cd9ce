"""The rows that a surrogate is made from, and how well it imitates the model on the others."""

from numbers import Real
from typing import Any

import numpy as np
from scipy.stats import binomtest

from whyso.core.arrays import Ints
from whyso.core.errors import InputError
from whyso.core.results.base import Z95
from whyso.core.seeds import generator

MOST_ROWS = 40_000


def divided(count: int, holdout: Any, seed: int) -> tuple[Ints, Ints]:
    """The rows to learn from, and those that are held out."""
    if isinstance(holdout, bool) or not isinstance(holdout, Real) or not 0 <= float(holdout) < 1:
        raise InputError(f"holdout must be a share of the rows, from 0 to below 1, got {holdout!r}.")
    if count < 2:
        raise InputError("Rules are made from many rows, and there is only one. Pass the training rows.")
    order, held = generator(seed, "holdout").permutation(count), int(float(holdout) * count)
    return np.sort(order[held:]), np.sort(order[:held])


def fidelity(said: Any, imitated: Any, classify: bool) -> dict[str, Any]:
    """A surrogate's fields: the share of equal classes with Wilson's interval, or R²."""
    if classify:
        test = binomtest(int((said == imitated).sum()), len(said))
        middle, ends = test.statistic, test.proportion_ci(method="wilson")
    else:
        errors, spreads = (said - imitated) ** 2, (said - said.mean()) ** 2
        spread = max(spreads.mean(), 1e-20 * (said**2).mean(), 1e-300)
        middle = 1 - errors.mean() / spread
        reach = Z95 * (errors - (1 - middle) * spreads).std() / spread / np.sqrt(len(said))
        ends = middle - reach, min(middle + reach, 1)
    return {"fidelity": float(middle), "fidelity_interval": (float(ends[0]), float(ends[1]))}


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
