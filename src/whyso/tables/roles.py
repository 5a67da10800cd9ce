"""What a column holds, and whether a model may learn from it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from whyso.core.errors import InputError

_ORDERS = [
    ["no", "yes"],
    ["n", "y"],
    ["false", "true"],
    ["negative", "positive"],
    ["absent", "present"],
    ["none", "very low", "low", "medium", "moderate", "high", "very high"],
    ["none", "mild", "moderate", "severe"],
    ["never", "rarely", "sometimes", "often", "always"],
    ["strongly disagree", "disagree", "neutral", "agree", "strongly agree"],
]
_PERSON = (
    "first|last|full|sur|given|family|patient|customer|client|user|employee|student|respondent|participant"
)
_ID_NAME = re.compile(
    rf"(?i:(^|[^a-z])(id|uuid|guid|ssn|passport|iban|(tele)?phone|address|({_PERSON})[ _]?name)"
    r"([ _]?(no|number))?$|^(index|key|name)$|^unnamed: )|[a-z](Id|ID)$"
)
_ISO_DATE = r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d.*)?"
_EMAIL = r"[^@\s]+@[^@\s]+\.\w+"


@dataclass(frozen=True)
class Role:
    kind: str
    """``"number"``, ``"date"``, ``"ordered"``, ``"category"``, or ``"aside"``."""
    description: str
    order: list[Any] | None = None
    """The levels of an ordered column of answers, lowest first."""
    private: bool = False
    """Whether its values could single out a person, and so stay out of reports."""

    @property
    def has_order(self) -> bool:
        return self.kind in ("number", "date", "ordered")


def known_order(labels: Iterable[Any]) -> list[Any] | None:
    """The labels from lowest to highest, if they are numbers or a common scale. The alphabet is no order."""
    labels = list(labels)
    if all(isinstance(label, Real | np.bool_) for label in labels):
        return sorted(labels)
    words = {label: str(label).strip().casefold() for label in labels}
    for scale in _ORDERS:
        if set(words.values()) <= set(scale):
            return sorted(labels, key=lambda label: scale.index(words[label]))
    return None


def declared_order(column: pd.Series) -> list[Any] | None:
    """The order of the levels that occur: that of an ordered categorical, or a known one."""
    levels = column.dropna().unique().tolist()
    if isinstance(column.dtype, pd.CategoricalDtype) and column.cat.ordered:
        return [level for level in column.cat.categories.tolist() if level in levels]
    coded = isinstance(column.dtype, pd.CategoricalDtype) and column.cat.categories.dtype.kind in "iuf"
    return None if coded and len(levels) > 2 else known_order(levels)


def role(column: pd.Series, keep: bool = False) -> Role:
    """``keep`` says that the column is no identifier, whatever it looks like."""
    known = column.dropna()
    try:
        distinct = known.nunique()
    except TypeError:
        return Role("aside", "holds lists or other objects", private=True)
    if distinct + (len(known) < len(column)) < 2:
        return Role("aside", "the same in every row" if distinct else "empty")
    fractions = column.dtype.kind == "f" and bool((known % 1 > 0).any())
    if not (keep or fractions) and _ID_NAME.search(str(column.name)) and distinct > 20:
        return Role("aside", "an identifier", private=True)
    if column.dtype.kind == "M" or pd.api.types.infer_dtype(known) in ("date", "datetime"):
        return Role("date", "dates")
    if column.dtype.kind in "iufm" or pd.api.types.infer_dtype(known) in ("integer", "floating", "decimal"):
        return _number(column.name, positions(known, Role("number", "")), distinct, keep)
    if distinct <= 20 and (order := declared_order(known)):
        return Role("ordered", "in order: " + " < ".join(map(str, order)), order)
    texts = pd.Series(known.unique()).astype(str)
    if texts.str.fullmatch(_ISO_DATE).all() and as_dates(known).notna().all():
        return Role("date", "dates")
    categories = Role("category", f"{distinct:,} categories, no order")
    if keep:
        return categories
    if texts.str.fullmatch(_EMAIL).mean() > 0.5:
        return Role("aside", "e-mail addresses", private=True)
    if distinct > max(len(known) / 2, min(20, 0.9 * len(known)), 5):
        prose = texts.str.count(" ").mean() >= 2
        return Role(
            "aside", "names or free text" if prose else "an identifier: most values differ", private=True
        )
    if distinct > 20 and texts.str.count(" ").mean() >= 7:
        return Role("aside", "free text", private=True)
    if distinct > 20 and texts.str.count(r"\d").median() >= 6:
        return Role("aside", "long codes, or dates not written as 2024-01-31", private=True)
    return categories


def _number(name: Any, values: Any, distinct: int, keep: bool) -> Role:
    if np.isinf(values).any():
        raise InputError(f"Column {name!r} holds an infinite number. Correct it, or leave the cell blank.")
    if not keep and distinct > 20 and (values % 1 == 0).all():
        if distinct == len(values) and np.ptp(values) < 1.2 * distinct and "year" not in str(name).casefold():
            return Role("aside", "an identifier: a running number", private=True)
        if distinct > 0.9 * len(values) and values.min() >= 1e9 and values.max() < 10 * values.min():
            return Role("aside", "an identifier: long numbers that nearly all differ", private=True)
    return Role("number", "numbers" if distinct > 10 else f"numbers, {distinct} different")


def as_dates(column: pd.Series) -> pd.Series:
    return pd.to_datetime(column, format="ISO8601", errors="coerce", utc=True).dt.tz_localize(None)


def positions(values: Any, role: Role) -> Any:
    """Values with an order as floats in that order, NaN where they are missing."""
    values = pd.Series(values)
    if role.order is not None:
        words = list(dict.fromkeys(str(level).strip().casefold() for level in role.order))
        values = values.astype(object).map({v: words.index(str(v).strip().casefold()) for v in role.order})
    elif role.kind == "date":
        values = (as_dates(values) - pd.Timestamp(0)) / pd.Timedelta(days=1)
    elif values.dtype.kind == "m":
        values = values.dt.total_seconds()
    return values.to_numpy(np.float64, na_value=np.nan)
