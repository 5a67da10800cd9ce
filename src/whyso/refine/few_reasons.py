"""The few features that alone bring the audited model to its highest answers."""

import warnings
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import pandas as pd

from whyso.core.results import Subsets
from whyso.core.seeds import sample_rows
from whyso.methods.subsets import sufficient_subsets

PERCENTILE = 80
_ROWS, _SLOW_ROWS, _BACKGROUND_ROWS, _WIDE = 500, 100, 5000, 150


def few_rows(X: pd.DataFrame, most: int, seed: int) -> pd.DataFrame:
    """A sample to explain row by row: the wider the table, the smaller."""
    return X.iloc[sample_rows(len(X), most * _WIDE // max(_WIDE, X.shape[1]), seed)]


def few_reasons(
    model: Any, X: pd.DataFrame, private: Collection[Any], output: Any, slow: bool, seed: int
) -> Subsets:
    """No value of a ``private`` column is kept."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The fully masked input")  # the report prints the note
        found = sufficient_subsets(
            model,
            few_rows(X, _SLOW_ROWS if slow else _ROWS, seed),
            background=X.iloc[sample_rows(len(X), _BACKGROUND_ROWS, seed)],
            percentile=PERCENTILE,
            output=output,
            step=0.2 if slow or X.shape[1] > _WIDE else 1,
            max_subsets=1 if slow else 3,
        )
    assert found.fill is not None
    hidden = list(private)
    return replace(
        found, data=found.data.drop(columns=hidden), fill=found.fill.drop(columns=hidden), scorer=None
    )
