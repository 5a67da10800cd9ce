"""Options of ``whyso explain`` that name features and their values, from what was typed."""

from typing import Any

import pandas as pd

from whyso.core.errors import InputError
from whyso.tables.spelling import match

_SIGNS = {"+1": 1, "1": 1, "-1": -1}


def resolved(options: dict[str, Any], X: pd.DataFrame) -> dict[str, Any]:
    """``options`` as the methods take them."""
    found = dict(options)
    for key in options.keys() & {"features", "ignore", "frozen"}:
        found[key] = [match("feature", one, X.columns) for one in options[key]]
    if "region" in options:
        found["region"] = _region(options["region"], X, "--region")
    if "ranges" in options:
        ranges = _region(options["ranges"], X, "--ranges")
        found["ranges"] = {name: set(one) if isinstance(one, list) else one for name, one in ranges.items()}
    if "wanted" in options:
        found["wanted"] = _wanted(options["wanted"])
    if "directions" in options:
        found["directions"] = dict(_direction(one, X) for one in options["directions"])
    return found


def _region(typed: list[str], X: pd.DataFrame, option: str) -> dict[Any, Any]:
    """From ``age=30..50``, ``age=..50`` and ``job=nurse``. A feature's levels add up."""
    region: dict[Any, Any] = {}
    for one in typed:
        name, equals, value = one.partition("=")
        if not equals:
            raise InputError(f"{option} must be like age=30..50 or sex=female, got {one!r}.")
        feature = match("feature", name, X.columns)
        column = X[feature]
        ranged = ".." in value and not (column.dtype.kind == "O" and (column == value).any())
        if feature in region and (ranged or isinstance(region[feature], tuple)):
            raise InputError(f"{option} names {feature} twice. Only its levels can be added up.")
        if ranged:
            region[feature] = tuple(
                _value(column, end, option) if end.strip() else None for end in value.split("..", 1)
            )
        else:
            region.setdefault(feature, []).append(_value(column, value, option))
    return region


def _value(column: pd.Series, typed: str, option: str) -> Any:
    if column.dtype.kind == "M":
        return typed
    if column.dtype.kind not in "iuf":
        return match(f"level of {column.name} called", typed, column.dropna().unique().tolist())
    try:
        return float(typed)
    except ValueError:
        raise InputError(f"{column.name} holds numbers, and {option} gives {typed!r}.") from None


def _wanted(typed: str) -> tuple[float | None, float | None]:
    try:
        low, high = (float(end) if end.strip() else None for end in typed.split(".."))
    except ValueError:
        raise InputError(
            f"--wanted must be like 3..5, 0.8.. or ..2, got {typed!r}. For a class, use --output."
        ) from None
    return low, high


def _direction(typed: str, X: pd.DataFrame) -> tuple[Any, int]:
    name, _, sign = typed.rpartition("=")
    if not name or sign not in _SIGNS:
        raise InputError(f"--directions must be like age=+1 or debt=-1, got {typed!r}.")
    return match("feature", name, X.columns), _SIGNS[sign]
