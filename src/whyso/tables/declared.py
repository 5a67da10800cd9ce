"""The missing codes and orders that a user declares, applied to columns that have been read."""

from dataclasses import replace
from typing import Any

import pandas as pd
import pyarrow as pa

from whyso.core.errors import InputError, listing
from whyso.tables.cells import Column
from whyso.tables.dates import ISO, as_dates
from whyso.tables.figures import matches
from whyso.tables.options import columns_named
from whyso.tables.spelling import key, match, rejoined, synonyms


def without(column: Column, codes: list[str]) -> Column:
    """The column with the values that ``codes`` name as missing."""
    values = column.values
    if values.dtype.kind in "iuf":
        numbers = pd.to_numeric(pd.Series([key(code) for code in codes]), errors="coerce").dropna()
        gone = values[values.isin(numbers)].unique().tolist()
    elif values.dtype.kind == "M":
        dates = as_dates(pd.Series(codes)[matches(pa.array(codes), ISO)]).dropna()
        gone = values[as_dates(values).isin(dates)].unique().tolist()
    else:
        seen = {level: level for level in _levels(values)} | column.spellings
        words = {key(code) for code in [*codes, *rejoined(codes, seen)]}
        gone = list(
            dict.fromkeys(level for raw, level in seen.items() if key(raw) in words and level is not None)
        )
    if not gone:
        return column
    spellings = {raw: None if level in gone else level for raw, level in column.spellings.items()}
    return replace(
        column,
        values=values.mask(values.isin(gone)),
        spellings=spellings | dict.fromkeys(gone),
        remarks=[*column.remarks, f"missing: {listing(gone, 4)}"],
    )


def _levels(values: pd.Series) -> list[Any]:
    try:
        return values.dropna().unique().tolist()
    except TypeError:  # lists
        return []


def ordered(columns: dict[Any, Column], typed: str, order: list[str]) -> dict[Any, Column]:
    """The columns that take this order: one by its name, or all of a pattern whose answers it covers."""
    names, done, nearest = columns_named(typed, list(columns)), {}, None
    for name in names:
        column = columns[name]
        levels = _levels(column.values)
        if not levels or len(levels) > 2 * len(order) + 20:
            continue
        listed = [_level(one, levels, column) for one in rejoined(order, levels)]
        if left := [level for level in levels if level not in listed]:
            if nearest is None or len(left) - len(levels) < nearest[0]:
                nearest = (len(left) - len(levels), name, left)
        elif len(set(listed)) < len(listed):
            raise InputError(f"The order of {name!r} names an answer twice: {listing(order, 20)}.")
        else:
            kind = pd.CategoricalDtype([level for level in listed if level in levels], ordered=True)
            done[name] = replace(column, values=column.values.astype(object).astype(kind), warning="")
    if done:
        return done
    if nearest is None:
        raise InputError(f"The order {listing(order)} does not fit the answers of {typed!r}.")
    raise InputError(
        f"The order {listing(order)} lacks {listing(nearest[2])} of column {nearest[1]!r}. Add what is an "
        "answer, and name the rest as missing codes (--missing)."
    )


def _level(typed: str, levels: list[Any], column: Column) -> Any:
    try:
        return match("answer", typed, levels, synonyms(levels) | column.spellings)
    except KeyError:
        return typed  # a step of the scale that nobody chose
