"""From raw rows to numbers, in steps that need only scikit-learn, NumPy and pandas."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    OneHotEncoder,
    OrdinalEncoder,
    QuantileTransformer,
    StandardScaler,
)

from whyso.refine.numerals import GAPS, Numerals, as_text, call
from whyso.tables.roles import Role, positions

_BY_SERIES = ("text", "date", "duration")  # pandas' functions take no frame
_FAR = 1e14  # seconds: past any date, and short of what NaT becomes as a number


def encoder(X: pd.DataFrame, roles: dict[Any, Role], seed: int) -> ColumnTransformer:
    """Columns that are treated alike share their steps, which is many times faster than a step for each."""
    blocks: dict[Any, tuple[str, Any, list[int]]] = {}
    for j, (name, column) in enumerate(X.items()):
        role, kind = roles[name], roles[name].kind
        detail: Any
        if kind in ("ordered", "category"):
            detail = tuple(_spellings(column, role).items())
        elif kind == "date":
            detail = role
        elif column.dtype.kind == "m":
            kind, detail = "duration", None
        else:
            detail = Numerals.of(column, role)
            kind = "number" if detail.edits is None else "text"
        blocks.setdefault((kind, j if kind in _BY_SERIES else detail), (kind, detail, []))[2].append(j)
    parts = []
    for kind, detail, columns in blocks.values():
        steps = make_pipeline(*_steps(kind, detail, len(columns), min(200, len(X)), seed))
        parts.append((f"{kind} {columns[0]}", steps, columns[0] if kind in _BY_SERIES else columns))
    return ColumnTransformer(parts)


def _steps(kind: str, detail: Any, columns: int, quantiles: int, seed: int) -> list[Any]:
    if kind == "category":
        flags = OneHotEncoder(handle_unknown="infrequent_if_exist", max_categories=50, sparse_output=False)
        places = {word: -1.0 if np.isnan(place) else place for word, place in detail}
        return [*_look_up(dict.fromkeys(GAPS, -1.0) | places, columns, -2.0), flags]
    if kind == "ordered":
        steps = _look_up(dict(detail), columns, np.nan)
    elif kind == "date":
        form = _date_form(detail)
        steps = [call(pd.to_datetime, utc=True, **form), *_seconds("M8[s]", _date_codes(detail, form))]
    elif kind == "duration":
        steps = _seconds("m8[s]")
    else:
        ranks = QuantileTransformer(n_quantiles=quantiles, random_state=seed)
        steps = detail.steps() + [ranks] * detail.skewed
    return [
        *steps,
        SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True),
        StandardScaler(),
    ]


def _spellings(column: pd.Series, role: Role) -> dict[str, float]:
    """Each answer's position, under every way in which a file or a frame may spell it."""
    levels = role.order or sorted(column.dropna().unique().tolist(), key=str)
    places = positions(levels, role) if role.order else np.arange(len(levels), dtype=np.float64)
    place_of = dict(zip(levels, places.tolist(), strict=True))
    # Answers that these rows lack stay unknown, so that no held-out row leaves a trace in the model.
    exact = {
        str(raw): place_of.get(to, np.nan)
        for raw, to in role.spellings.items()
        if to is None or to in place_of
    }
    exact |= {str(level): place for level, place in place_of.items()}
    loose: dict[str, float] = {}
    for text, place in exact.items():
        word = text.strip()
        whole = word.removesuffix(".0")  # whole numbers become floats in a column that has gaps
        cases = [word, word.lower(), word.upper(), word.capitalize()]
        loose |= dict.fromkeys([whole, f"{whole}.0"] if whole.lstrip("-").isdecimal() else cases, place)
    return dict(sorted((loose | exact).items()))


def _date_form(role: Role) -> dict[str, Any]:
    """The options of `pandas.to_datetime` that read the column's texts as whyso did; else ISO dates only."""
    dates = {raw: to for raw, to in role.spellings.items() if isinstance(raw, str) and to is not None}
    texts, read = list(dates), pd.to_datetime(list(dates.values()), format="ISO8601", utc=True)
    with warnings.catch_warnings(action="ignore"):
        guesses = [guess_datetime_format(text, first) for text in texts[:1] for first in (False, True)]
        forms: list[dict[str, Any]] = [{"format": form} for form in ("ISO8601", *guesses) if form]
        for form in (*forms, {"format": "mixed"}, {"format": "mixed", "dayfirst": True}):
            if (pd.to_datetime(texts, errors="coerce", utc=True, **form) == read).all():
                return form
    return forms[0]


def _date_codes(role: Role, form: dict[str, Any]) -> list[int]:
    """In seconds, the dates that stand for no answer, such as 1900-01-01."""
    codes = (
        pd.to_datetime(raw, errors="coerce", utc=True, **form)
        for raw, to in role.spellings.items()
        if to is None
    )
    return [int(code.timestamp()) for code in codes if pd.notna(code)]


def _look_up(numbers: dict[str, float], columns: int, unknown: float) -> list[Any]:
    """An OrdinalEncoder numbers the spellings, and a table of points sends several of them to one answer."""
    words = OrdinalEncoder(
        categories=[list(numbers)] * columns, handle_unknown="use_encoded_value", unknown_value=-1
    )
    table = {"xp": np.arange(-1.0, len(numbers)), "fp": np.array([unknown, *numbers.values()])}
    return [*as_text(), words, call(np.interp, **table)]


def _seconds(dtype: str, codes: Sequence[int] = ()) -> list[Any]:
    """A line through all times, with a hole at each of ``codes``."""
    points = np.unique([-_FAR, _FAR, *(code + step for code in codes for step in (-0.5, 0, 0.5))])
    return [
        call(np.asarray, dtype=dtype),
        call(np.asarray, dtype="float64"),
        call(np.interp, xp=points, fp=np.where(np.isin(points, codes), np.nan, points), left=np.nan),
        call(np.expand_dims, axis=1),
    ]
