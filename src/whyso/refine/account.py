"""How a table's columns were read, for the reader of an audit."""

from typing import Any

import numpy as np
import pandas as pd

from whyso.core.words import series
from whyso.refine.target import Target
from whyso.tables.read import Loaded
from whyso.tables.roles import Role, named_like_identifier

_USUAL_CODES = (-9999, -999, -99, -98, -88, -77, -9, -8, -7, 77, 88, 97, 98, 99, 888, 998, 999, 9999, 99999)


def described(table: Loaded, frame: pd.DataFrame, X: pd.DataFrame, roles: dict[Any, Role]) -> pd.DataFrame:
    rows = {
        name: {
            "used": name in X,
            "read as": its.description,
            "has order": its.has_order,
            "levels": X[name].nunique() if name in X else 0,
            "missing": int(frame[name].isna().sum()),
            "remarks": "" if its.kind == "aside" else "; ".join(table.columns[name].remarks),
            "wording": its.wording,
        }
        for name, its in roles.items()
    }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("column")


def notes(table: Loaded, goal: Target, roles: dict[Any, Role], X: pd.DataFrame, read: int) -> list[str]:
    found = list(table.notes)
    aside: dict[str, list[Any]] = {}
    for name in (name for name in roles if name not in X):
        aside.setdefault(roles[name].description, []).append(name)
    if aside:
        found.append(
            f"Set aside: {'; '.join(f'{series(names)} ({reason})' for reason, names in aside.items())}."
            + " Use --keep for any that belongs in the model." * any(its.private for its in roles.values())
        )
    if read > len(X):
        found.append(f"Left out {read - len(X):,} of the {read:,} rows, which have no value for {goal.name}.")
    if remarks := table.columns[goal.name].remarks:
        found.append(f"How {goal.name} was read: {'; '.join(remarks)}.")
    if goal.classes is None and len(pd.unique(goal.values)) <= 20:
        found.append(
            f"{goal.name} is read as a quantity. If its values are classes, use --task classification."
        )
    public = [goal.name, *(name for name in X if not roles[name].private)]
    for name in (name for name in (goal.name, *roles) if table.columns[name].warning):
        if name == goal.name or not roles[name].private:
            found.append(table.columns[name].warning)
        elif not named_like_identifier(name):  # its values must stay out of the report
            found.append(f"{name} may hold numbers. If words among them mean no answer, use --missing.")
    if odd := {name: codes for name in public if (codes := _like_codes(table.columns[name].values))}:
        listed = ",".join(map(str, sorted(set[int]().union(*odd.values()))))
        found.append(
            f"In {series(odd)}, a value such as {listed} lies far from all others, and is read as a number. "
            f"If it means no answer, use --missing={listed}, or --missing COLUMN={listed} for one column."
        )
    return found


def _like_codes(column: pd.Series) -> list[int]:
    """The usual codes for no answer that lie far above all other values, or are the only negative ones."""
    if column.dtype.kind not in "iuf":
        return []
    values = column.dropna().to_numpy(np.float64)
    coded = np.isin(values, _USUAL_CODES)
    if coded.all() or not coded.any():
        return []
    low, high = values[~coded].min(), values[~coded].max()
    codes = np.unique(values[coded]).astype(int).tolist()
    far = high + 2 * (high - low) if high > low else np.inf
    return [code for code in codes if code > far or code < 0 <= low]
