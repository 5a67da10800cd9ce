"""The column to predict: classes in an order, or a number."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from whyso.core.arrays import Floats
from whyso.core.errors import InputError, listing, unknown
from whyso.tables.roles import declared_order
from whyso.tables.spelling import match, rejoined, synonyms

MOST_CLASSES = 50
_MOST_NUMBERED_CLASSES = 5  # whole numbers with more values than this are taken as a quantity


@dataclass(frozen=True, eq=False)
class Target:
    name: Any
    values: Any
    classes: list[Any] | None
    ordered: bool
    """Whether the last class is the user's choice or follows from the labels, rather than our own pick."""

    @property
    def outcome(self) -> str:
        return (
            str(self.name) if self.classes is None else f"the chance that {self.name} is {self.classes[-1]}"
        )

    @property
    def level(self) -> Floats:
        """What directions refer to: the number itself, or 1 for the last class and 0 for any other."""
        return np.asarray(
            self.values if self.classes is None else self.values == self.classes[-1], np.float64
        )

    @property
    def codes(self) -> Any:
        """(rows,) positions among the classes, or the numbers."""
        return self.values if self.classes is None else pd.Index(self.classes).get_indexer(self.values)


def read_target(
    column: pd.Series, classes: Any, task: str | None, spellings: dict[Any, Any] | None = None
) -> Target:
    """``column`` has no missing values. ``classes`` may use any of its raw ``spellings``."""
    name = column.name
    if task not in (None, "classification", "regression"):
        raise unknown("task", task, ["classification", "regression"])
    if isinstance(column.dtype, pd.CategoricalDtype):
        task = task or "classification"
        if isinstance(column.cat.categories, pd.IntervalIndex):
            column = column.cat.rename_categories(str)
    values = np.asarray(column.astype(object).infer_objects())
    numeric = values.dtype.kind in "iuf"
    if numeric and not np.isfinite(values).all():
        raise InputError(f"The target {name!r} holds an infinite number.")
    whole = numeric and bool((values % 1 == 0).all())
    values = values.astype(np.int64) if whole and np.abs(values).max() < 2**53 else values
    labels = pd.unique(values).tolist()
    if len(labels) < 2:
        raise InputError(
            f"The target {name!r} has one class only, {listing(labels)}. There is nothing to predict."
        )
    if task is None:
        few = whole and len(labels) <= _MOST_NUMBERED_CLASSES
        task = "classification" if classes is not None or few or not numeric else "regression"
    if task == "regression":
        if classes is not None or not numeric:
            raise InputError(f"Regression needs numbers in {name!r}, and takes no classes.")
        return Target(name, values.astype(np.float64), None, True)
    if len(labels) > MOST_CLASSES:
        raise InputError(
            f"The target {name!r} has {len(labels):,} different values; at most {MOST_CLASSES} classes."
        )
    if not (whole or values.dtype == bool or all(isinstance(label, str) for label in labels)):
        raise InputError(
            f"The classes of {name!r} must be all text or all whole numbers, got {listing(labels)}."
        )
    order = (
        _declared(classes, labels, name, spellings or {}) if classes is not None else declared_order(column)
    )
    if order is not None:
        return Target(name, values, [labels[labels.index(label)] for label in order], True)
    counts = pd.Series(values).value_counts()
    return Target(name, values, sorted(labels, key=lambda label: (-counts[label], label)), False)


def _declared(classes: Any, labels: list[Any], name: Any, spellings: dict[Any, Any]) -> list[Any]:
    if isinstance(classes, set | frozenset) or not isinstance(classes, Iterable):
        raise InputError(f"classes must list the labels of {name!r} in their order, got {classes!r}.")
    typed = rejoined(classes.split(","), labels) if isinstance(classes, str) else classes
    aliases = synonyms(labels) | spellings
    order = [match(f"class of {name!r} called", one, labels, aliases) for one in typed]
    if len(order) != len(labels) or set(order) != set(labels):
        raise InputError(f"classes must name each class of {name!r} once: {listing(labels, MOST_CLASSES)}.")
    return order
