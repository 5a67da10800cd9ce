"""The user's table in the column order and container that the model was trained on."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from whyso.core.arrays import Ints
from whyso.core.containers import Container, same_columns
from whyso.core.errors import InputError
from whyso.core.table import Table
from whyso.engine import boosters
from whyso.engine.model import inner, split, stock, unbind


def _first_step(model: Any) -> Any:
    steps, last = split(unbind(model)[0])
    return [*steps, last][0]


def trained_columns(model: Any, offered: list[Any]) -> list[Any] | None:
    """The columns that the model was trained on, if it knows their names, spelt as among ``offered``."""
    first = _first_step(model)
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
    first = _first_step(model)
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


def model_frame(model: Any, frame: pd.DataFrame) -> pd.DataFrame:
    """Of a table that may hold more, the columns that the model takes, in dtypes that it accepts."""
    names = trained_columns(model, list(frame.columns))
    if names is not None:
        same_columns(
            "The table", [name for name in frame if name in names], "the model's training data", names
        )
        frame = frame[names]
    library = boosters.library(_first_step(model))
    if library in ("xgboost", "lightgbm"):  # a file cannot say that text is categorical
        frame = frame.astype({name: "category" for name, dtype in frame.dtypes.items() if dtype.kind == "O"})
    return frame


def known_levels(model: Any) -> set[str]:
    """The texts among the categories of the model's encoders."""
    model = inner(model)
    parts = [
        part[1]
        for name in ("steps", "transformers_", "transformer_list")
        for part in getattr(model, name, ())
    ]
    parts += [model._preprocessor] if hasattr(model, "_preprocessor") else []  # HistGradientBoosting's own
    found = [*getattr(model, "categories_", ()), *(getattr(model, "pandas_categorical", None) or ())]
    found += [[model.missing_values]] if hasattr(model, "missing_values") else []
    return {level for levels in found for level in levels if isinstance(level, str)}.union(
        *map(known_levels, parts)
    )
