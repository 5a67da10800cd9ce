"""What a feature or a training row is worth, by fitting again without it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.compose import ColumnTransformer

from whyso.core.arrays import Floats, Ints
from whyso.core.errors import InputError, ModelError, WhysoError, listing, whole
from whyso.core.progress import advance, progress
from whyso.core.results import Importance
from whyso.core.results.base import Z95
from whyso.core.table import Table, row_labels
from whyso.engine.in_context import InContext
from whyso.engine.mixing import mixed_rows
from whyso.engine.model import classifies, failure
from whyso.games import design, shapley
from whyso.methods.coalitions import MOST_FEATURES

# Settings whose names begin so name columns, or give something for each.
_BY_COLUMN = ("cat_features", "categorical_feature", "feature_types", "interaction_c", "monoton")


@dataclass(frozen=True, eq=False)
class _Task:
    """Losses are squared errors: of a number, or for classes of the probabilities, which is Brier's score."""

    model: Any
    table: Table
    """The training rows, then the validation rows."""
    y: Any
    classes: Any
    truth: Floats
    """(rows of the table, 1 or classes): the answers that would have no loss."""

    @classmethod
    def of(cls, model: Any, X: Any, y: Any, X_valid: Any, y_valid: Any) -> "_Task":
        estimator = hasattr(model, "fit") and not isinstance(model, type)
        if not estimator or (classifies(model) and not hasattr(model, "predict_proba")):
            raise ModelError(
                "model must be an estimator with probabilities, or a regressor. See whyso.InContext."
            )
        table, rows, others = Table.with_background(X, X_valid, "X_valid")
        y, y_valid = np.asarray(y), np.asarray(y_valid)
        gaps = np.any(pd.isna(y)) or np.any(pd.isna(y_valid))
        if gaps or (y.shape, y_valid.shape) != (rows.shape, others.shape):
            raise InputError("y and y_valid must have one value, and no gap, for each row of X and X_valid.")
        both = np.concatenate([y, y_valid])[:, None]
        if classifies(model):
            classes = np.unique(y)
            if len(strange := np.setdiff1d(y_valid, classes)):
                raise InputError(f"y_valid has {listing(strange)}, which y lacks.")
            return cls(model, table, y, classes, (both == classes).astype(np.float64))
        try:
            return cls(model, table, y, None, both.astype(np.float64))
        except (TypeError, ValueError):
            raise InputError(f"y must hold numbers for a regressor, got {listing(y[:3])}.") from None

    def without(self, column: int) -> "_Task":
        """A model that picks its columns would miss one, or take the next for it. It gets a constant."""
        table, others = self.table, np.arange(len(self.table.columns)) != column
        if not _picks_columns(self.model):
            return replace(self, table=table.select(np.flatnonzero(others)))
        rows = np.arange(len(table))
        donor = table.columns[column].missing(table.cells(column, rows)).argmin()
        values = mixed_rows(table.values, rows, np.full_like(rows, donor), others[None], np.zeros_like(rows))
        return replace(self, table=replace(table, values=values))

    def losses(self, rows: Ints) -> Floats:
        """(validation rows,). Without rows the guess is the mean of all, and with one value of y that one."""
        advance(1)
        if len(np.unique(self.y[rows])) > 1:
            answers = self._refitted(rows)
        else:
            answers = self.truth[rows[0]] if len(rows) else self.truth[: len(self.y)].mean(axis=0)
        return np.square(answers - self.truth[len(self.y) :]).sum(axis=1)

    def _refitted(self, rows: Ints) -> Floats:
        """The answers for the validation rows, of a model fitted to ``rows``."""
        model, table = _fresh(self.model), self.table
        try:
            model.fit(table.build(table.values[rows]), self.y[rows])
            asked = table.build(table.values[len(self.y) :].copy())
            answers = model.predict(asked) if self.classes is None else model.predict_proba(asked)
        except WhysoError:
            raise
        except Exception as error:
            given = f"It was fitted to {len(rows):,} of the {len(self.y):,} rows."
            raise ModelError(f"{str(failure(error)).rstrip('.')}. {given}") from error
        if self.classes is None:
            return np.asarray(answers)[:, None]
        return answers @ (np.asarray(model.classes_)[:, None] == self.classes)  # the rows may lack a class

    def by_leaving_out(self, method: str, names: Any, losses: Floats, full: Floats) -> Importance:
        """``losses`` is (names, validation rows), and ``full`` has those with nothing left out."""
        rises = losses - full
        stderr = rises.std(axis=1, ddof=len(full) > 1) / np.sqrt(len(full))
        evidence = {"algorithm": f"{len(names) + 1:,} fits", "exact": True, "interval": "validation rows"}
        return self.result(method, names, rises.mean(axis=1), stderr, full.mean(), evidence)

    def result(
        self, method: str, names: Any, values: Floats, stderr: Floats, score: float, evidence: dict[str, Any]
    ) -> Importance:
        loss = "squared error" if self.classes is None else "Brier score"
        return Importance(
            method=method,
            features=list(names),
            values=values,
            stderr=stderr,
            lower=values - Z95 * stderr,
            upper=values + Z95 * stderr,
            repeats=values[:, None],
            score=score,
            scale=loss,
            unit=f"rise in {loss}",
            backend="opaque",
            **evidence,
        )


def _fresh(model: Any) -> Any:
    """A network is shared, since fitting leaves it as it is."""
    if isinstance(model, InContext) or type(model).__module__.startswith("tabpfn."):
        return type(model)(**model.get_params(deep=False))
    return clone(model)


def _picks_columns(model: Any) -> bool:
    settings = {name: value for name, value in model.get_params().items() if value is not None}
    return any(
        isinstance(value, ColumnTransformer)
        or (name.rpartition("__")[2].startswith(_BY_COLUMN) and str(value) not in ("auto", "from_dtype"))
        for name, value in settings.items()
    )


def leave_one_feature_out(model: Any, X: Any, y: Any, X_valid: Any, y_valid: Any) -> Importance:
    """How much the loss on the validation rows rises when the model is fitted without each feature.

    >>> import whyso
    >>> from sklearn.linear_model import LinearRegression
    >>> X, y = [[0, 1], [1, 0], [2, 1], [3, 0]], [0, 1, 2, 3]
    >>> whyso.leave_one_feature_out(LinearRegression(), X, y, X, y).values[0].round(2).item()
    1.0
    """
    task = _Task.of(model, X, y, X_valid, y_valid)
    names, rows = task.table.names, np.arange(len(task.y))
    if len(names) < 2:
        raise InputError("X has one feature, and the model needs one left.")
    with progress("Leaving features out", len(names) + 1):
        full = task.losses(rows)
        losses = np.array([task.without(j).losses(rows) for j in range(len(names))])
    return task.by_leaving_out("Leave one feature out", names, losses, full)


def leave_one_row_out(model: Any, X: Any, y: Any, X_valid: Any, y_valid: Any) -> Importance:
    """The same for each training row. A row whose value is negative does harm."""
    task = _Task.of(model, X, y, X_valid, y_valid)
    rows = np.arange(len(task.y))
    with progress("Leaving rows out", len(rows) + 1):
        full = task.losses(rows)
        losses = np.array([task.losses(np.delete(rows, i)) for i in rows])
    return task.by_leaving_out("Leave one row out", row_labels(X, len(rows)), losses, full)


def row_shapley(
    model: Any, X: Any, y: Any, X_valid: Any, y_valid: Any, *, budget: int | None = None, seed: int = 0
) -> Importance:
    """Each training row's Shapley value for the fall in loss from a mean guess (Ghorbani and Zou, 2019).

    Args:
        budget: How many sets of rows to fit. By default eight for each row.
    """
    task = _Task.of(model, X, y, X_valid, y_valid)
    count = len(task.y)
    if count > MOST_FEATURES:
        raise InputError(
            f"row_shapley takes at most {MOST_FEATURES:,} rows, and X has {count:,}. Take a sample."
        )
    budget = whole("budget", max(256, 8 * count) if budget is None else budget, design.least_budget(count))
    sample = None if design.covers(count, budget) else design.sample(count, budget, seed)
    masks = np.vstack(
        [sample.masks if sample else design.all_coalitions(count), np.zeros(count), np.ones(count)]
    )
    with progress("Shapley values of rows", len(masks)):
        worth = -np.array([[task.losses(np.flatnonzero(mask)).mean()] for mask in masks])
    if sample:
        values, variance, _ = shapley.estimate(sample, worth[:-2], worth[-1] - worth[-2])
    else:
        values = shapley.exact(worth[None, :-2], worth[None, -2], worth[None, -1])[0]
        variance = np.zeros_like(values)
    evidence = {"algorithm": f"{len(masks):,} fits", "exact": not sample, "interval": "sets of rows"}
    names, stderr = row_labels(X, count), np.sqrt(variance[:, 0])
    return task.result("Shapley values of rows", names, values[:, 0], stderr, -worth[-1, 0], evidence)


def choose_context(values: Importance, y: Any, size: int) -> Ints:
    """The positions of the ``size`` most valuable training rows. Each class keeps its share of them.

    >>> import whyso
    >>> from sklearn.linear_model import LinearRegression
    >>> X, y = [[0], [1], [2], [3]], [0.5, 1.5, 9.5, 3.5]
    >>> whyso.choose_context(whyso.leave_one_row_out(LinearRegression(), X, y, X, [0.5, 1.5, 2.5, 3.5]), y, 3)
    array([0, 1, 3])
    """
    if not isinstance(values, Importance) or np.shape(y) != values.values.shape:
        raise InputError("choose_context takes the values of the training rows, and then their y.")
    if whole("size", size, 1) > len(values.values):
        raise InputError(f"size is {size:,}, and there are {len(values.values):,} rows.")
    labels = np.asarray(y) if values.scale == "Brier score" else np.zeros(len(y))
    classes = pd.Series(values.values).groupby(labels)
    places = (classes.rank(method="first", ascending=False) - 1) / classes.transform("size")
    return np.sort(np.lexsort((-values.values, places))[:size])
