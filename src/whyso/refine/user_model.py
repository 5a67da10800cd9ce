"""A table in the form that a user's fitted model takes."""

import os
from typing import Any

import numpy as np
import pandas as pd

from whyso.core.containers import same_columns
from whyso.core.errors import InputError
from whyso.engine import boosters
from whyso.engine.columns import first_step, trained_columns
from whyso.engine.levels import known_levels
from whyso.tables.cells import MISSING
from whyso.tables.read import read_table

_PARQUET = "Give the rows as a Parquet file or a frame, with the categorical dtypes of the training data."


def read_for(model: Any, path: str | os.PathLike[str], target: Any) -> pd.DataFrame:
    """The whole file, with the model's categorical columns spelt as in its training."""
    names = list(_columns(model, [name for name in read_table(path, text=True) if name != target]))
    levels = {names[j]: known for j, known in known_levels(model, len(names)).items()}
    frame = read_table(path, text=list(levels))
    return frame.assign(**{name: _spelt(frame[name], known) for name, known in levels.items() if known})


def model_frame(model: Any, frame: pd.DataFrame) -> pd.DataFrame:
    """Of a table that may hold more, the columns that the model takes, in dtypes that it accepts."""
    columns = _columns(model, list(frame.columns))
    frame = frame[list(columns)].rename(columns=columns)
    if (library := boosters.library(first_step(model))) in ("xgboost", "lightgbm"):
        known, booster = known_levels(model, frame.shape[1]), boosters.booster(first_step(model))
        for j, (name, column) in enumerate(frame.items()):
            if library == "xgboost" and j not in known and column.dtype != "category":
                if (booster.feature_types or [""] * frame.shape[1])[j] == "c" and booster.feature_names:
                    raise InputError(f"The model does not record the categories of {name!r}. {_PARQUET}")
            elif j in known or (column.dtype.kind == "O" and column.dtype != "category"):
                seen = known.get(j, [])
                frame[name] = pd.Categorical(
                    column, seen + [v for v in column.dropna().unique() if v not in seen]
                )
        count = frame.select_dtypes("category").shape[1]
        if library == "lightgbm" and booster.pandas_categorical and len(booster.pandas_categorical) != count:
            raise InputError(f"The model does not record which columns held its categories. {_PARQUET}")
    return frame


def _columns(model: Any, offered: list[Any]) -> dict[Any, Any]:
    """The model's own name for each column that it takes, in its order. A reader tidies spaces in names."""
    trained = trained_columns(model, offered)
    if trained is None:
        if (count := getattr(first_step(model), "n_features_in_", 0)) and count != len(offered):
            raise InputError(f"The table has {len(offered)} features, but the model was trained on {count}.")
        return {name: name for name in offered}
    columns = {name if name in offered else " ".join(str(name).split()): name for name in trained}
    same_columns(
        "The table", [name for name in offered if name in columns], "the model's training data", list(columns)
    )
    return columns


def _spelt(column: pd.Series, known: list[Any]) -> pd.Series:
    """What the model does not know is missing if a reader such as pandas' would have taken it so."""
    spelling = {str(level).strip(): level for level in known} | {level: level for level in known}
    spelling |= {f"{level}.0": level for level in known if isinstance(level, int)}

    def level(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        word = value.strip()
        return spelling.get(
            value, spelling.get(word, np.nan if word.casefold() in (*MISSING, "none") else word)
        )

    return column.astype(object).map({value: level(value) for value in column.dropna().unique()})
