"""Numbers and users' values as people read them."""

import datetime as dt
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd


def number(value: float, digits: int = 3) -> str:
    """About ``digits`` significant digits, with no exponent in the everyday range."""
    if 10**digits - 1 <= abs(value) < 1e12:
        return f"{value:,.0f}" if abs(value) >= 1e4 else f"{value:.0f}"
    return f"{value + 0.0:.{digits}g}"


def amount(value: float, scale: str) -> str:
    """A difference in the model's output."""
    return f"{number(100 * value, 2)} percentage points" if scale == "probability" else number(value)


def shown(value: Any) -> str:
    """One of the user's values."""
    if pd.isna(value) is True:
        return "missing"
    if isinstance(value, float | np.floating):
        return number(float(value), 4)
    if isinstance(value, np.datetime64 | dt.datetime):
        return f"{pd.Timestamp(value):%Y-%m-%d %H:%M}".removesuffix(" 00:00")
    return str(value)


def series(names: Iterable[Any], most: int = 6) -> str:
    """``a, b and c``"""
    words = [str(name) for name in names]
    if len(words) > most + 1:
        words[most:] = [f"{len(words) - most:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
