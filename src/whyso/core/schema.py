"""A column of the user's table, and how its cells are held as float64 numbers."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from whyso.core.arrays import Bools, Floats
from whyso.core.errors import InputError

_ORDERED = {"integer", "floating", "mixed-integer-float", "decimal", "boolean", "date", "time", "period"}
_ORDERED |= {"datetime", "datetime64", "timedelta", "timedelta64"}


@dataclass(frozen=True, eq=False)
class Column:
    """Plain numbers are held as they are. Anything else is held as its position among ``levels``.

    Levels are sorted, and each way to spell "missing" is a level of its own at the end, because
    scikit-learn's encoders tell None from NaN.
    """

    name: Any
    dtype: Any
    ordered: bool = True
    levels: pd.Series | None = None

    def decode(self, cells: Floats) -> Any:
        """The user's values, in their own dtype."""
        if self.levels is None:
            return cells.astype(self.dtype)
        values = self.levels.array.take(cells.astype(np.intp))
        # A frame would infer another dtype for a bare array of objects.
        return pd.Series(values, dtype=self.dtype, copy=False) if isinstance(self.dtype, np.dtype) else values

    def labels(self, cells: Floats) -> Any:
        """The user's values as a NumPy array."""
        return np.asarray(self.decode(cells))

    def missing(self, cells: Floats) -> Bools:
        return (
            np.isnan(cells)
            if self.levels is None
            else cells >= len(self.levels) - self.levels.array.isna().sum()
        )


def holds_exactly(values: np.ndarray[Any, Any]) -> bool:
    """Whether float64 keeps every one of ``values``."""
    if values.dtype.kind in "iu" and values.dtype.itemsize == 8 and values.size:
        return bool(values.min() >= -(2**53) and values.max() <= 2**53)
    return values.dtype.kind in "biuf"


def encode(name: Any, series: pd.Series) -> tuple[Column, Floats]:
    """Describe a column and turn its values into cells."""
    if isinstance(series.dtype, np.dtype) and holds_exactly(series.to_numpy()):
        return Column(name, series.dtype), series.to_numpy(np.float64)
    if isinstance(series.dtype, pd.CategoricalDtype):
        codes, count = series.array.codes, len(series.dtype.categories)
        levels = pd.Categorical.from_codes(
            [*range(count), -1][: count + (codes < 0).any()], dtype=series.dtype, validate=False
        )
        return Column(
            name, series.dtype, bool(series.dtype.ordered), pd.Series(levels, copy=False)
        ), np.where(codes < 0, float(count), codes)
    try:
        codes, distinct = pd.factorize(series, sort=True)
    except TypeError as error:
        raise InputError(f"Column {name!r} holds values that cannot be compared: {error}.") from None
    gaps = np.flatnonzero(codes < 0)
    spellings = [type(value).__name__ for value in series.array[gaps]] if series.dtype == object else None
    codes[gaps] = len(distinct) + (np.unique(spellings, return_inverse=True)[1] if spellings else 0)
    example = np.empty(codes.max(initial=-1) + 1, np.intp)
    example[codes] = np.arange(len(codes))
    ordered = pd.api.types.infer_dtype(distinct) in _ORDERED
    return Column(name, series.dtype, ordered, series.iloc[example]), codes.astype(np.float64)
