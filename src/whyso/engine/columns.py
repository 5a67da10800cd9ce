"""The user's table in the column order and container that the model was trained on."""

from dataclasses import replace
from typing import Any

import numpy as np

from whyso.core.arrays import Ints
from whyso.core.containers import Container, same_columns
from whyso.core.errors import InputError
from whyso.core.table import Table
from whyso.engine import boosters
from whyso.engine.model import split, stock, unbind


def first_step(model: Any) -> Any:
    steps, last = split(unbind(model)[0])
    return [*steps, last][0]


def trained_columns(model: Any, offered: list[Any]) -> list[Any] | None:
    """The columns that the model was trained on, if it knows their names, spelt as among ``offered``."""
    first = first_step(model)
    library = boosters.library(first)
    names = boosters.feature_names(first) if library else getattr(first, "feature_names_in_", None)
    if names is None:
        return None
    spelling = {str(name): name for name in offered}
    if library == "lightgbm":  # it stores spaces as underscores
        spelling |= {str(name).replace(" ", "_"): name for name in offered}
    return [spelling.get(name, name) for name in names]


def named(model: Any, table: Table) -> Table:
    """A table without names takes the model's, and with them the frame that the model expects."""
    first = first_step(model)
    if table.container.blurred_zeros and boosters.library(first) == "xgboost":
        raise InputError(
            "The input stores some zeros and leaves others out of a sparse matrix. XGBoost takes only the "
            "latter for missing. Pass X and background as arrays, with NaN for what is missing."
        )
    names = trained_columns(model, list(table.names))
    if names is not None and table.container.kind == "frame":
        same_columns("X", list(table.names), "the model's training data", names)
        return table
    count = len(names) if names is not None else getattr(first, "n_features_in_", 0)
    if count and count != len(table.names):
        raise InputError(f"X has {len(table.names)} columns, but the model was trained on {count}.")
    if names is not None:
        return replace(table.renamed(names), container=Container("frame"))
    # scikit-learn keeps the names of any frame whose names are text, so this model never saw one.
    textual = table.container.kind == "frame" and all(isinstance(name, str) for name in table.names)
    if textual and count and stock(first) and not boosters.library(first):
        return replace(table, container=Container("array"))
    return table


def model_order(model: Any, table: Table) -> Ints | None:
    """The positions of the model's columns in the table, unless they are in order already."""
    names = trained_columns(model, list(table.names))
    if names is None or tuple(names) == table.names:
        return None
    position = {name: j for j, name in enumerate(table.names)}
    return np.array([position[name] for name in names])
