"""From a user's file or frame to the features, target and expectations that a model and its audit need."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from whyso.core.errors import InputError, listing
from whyso.refine.account import described, notes
from whyso.refine.target import Target, read_target
from whyso.refine.user_model import model_frame, read_for
from whyso.tables.cells import Column
from whyso.tables.dates import as_dates
from whyso.tables.declared import without
from whyso.tables.expectations import read_expectations, resolve
from whyso.tables.options import Reading, as_list, checked
from whyso.tables.read import Loaded, load
from whyso.tables.roles import Role, named_like_identifier, no_opinion, role

LEAST_ROWS, MOST_FEATURES = 20, 2000


@dataclass(frozen=True, eq=False)
class Prepared:
    X: pd.DataFrame
    """The model's columns, for the rows that have a target."""
    roles: dict[Any, Role]
    """Also of the columns that were set aside."""
    goal: Target
    expected: dict[Any, int]
    columns: pd.DataFrame
    """`Audit.columns`"""
    notes: list[str]
    read: int
    """How many rows there were, with a target or not."""
    reading: Reading


def prepare(
    data: Any,
    target: Any,
    *,
    reading: Any = None,
    classes: Any = None,
    task: str | None = None,
    expect: Any = None,
    model: Any = None,
    keep: Any = (),
    drop: Any = (),
) -> Prepared:
    """The arguments are those of `whyso.audit`; ``model`` is a user's fitted one, or None."""
    reading = checked(reading or {})
    if not np.isscalar(target):
        raise InputError(f"target must be the name of a column of data, got {type(target).__name__}.")
    table = load(data, reading) if model is None else read_for(model, data, target, reading)
    target = table.name("target column", target)
    if (count := len(table.columns) - 1) > MOST_FEATURES:
        raise InputError(f"The table has {count:,} features, and an audit takes at most {MOST_FEATURES:,}.")
    keep, drop = _named(table, keep), _named(table, drop)
    if target in (*keep, *drop):
        raise InputError(f"{target!r} is the target. keep and drop are for features.")
    if both := [name for name in keep if name in drop]:
        raise InputError(f"keep and drop both name {listing(both)}.")
    if model is None:
        features = {name: _on_scale(column) for name, column in table.columns.items() if name != target}
        table = replace(table, columns=table.columns | features)
        table.check(
            name
            for name in table.columns
            if name not in drop and (name in keep or not named_like_identifier(name))
        )
    table.check([target])

    frame = table.frame()
    read, frame = len(frame), frame[frame[target].notna()]
    if not len(frame):
        raise InputError(f"No row has a value for the target {target!r}.")
    goal = read_target(frame[target], classes, task, table.columns[target].spellings)
    if len(frame) < LEAST_ROWS:
        raise InputError(
            f"An audit needs at least {LEAST_ROWS} rows with a target, and there are {len(frame)}."
        )
    X, roles = _features(frame.drop(columns=[target]), table, model, keep, drop)
    if expect is not None and not goal.ordered:
        raise InputError(
            f"The classes of {target!r} have no known order: {listing(goal.classes or [])}. With "
            "expectations, give classes (--classes), ending with the one that +1 points to."
        )
    expected, roles = resolve([] if expect is None else read_expectations(expect), frame, roles)
    columns = described(table, frame, X, roles)
    return Prepared(X, roles, goal, expected, columns, notes(table, goal, roles, X, read), read, reading)


def _named(table: Loaded, typed: Any) -> list[Any]:
    return [] if typed is None else [table.name("feature", name) for name in as_list(typed)]


def _on_scale(column: Column) -> Column:
    """A model is told which values are missing, so it loses nothing if "Don't know" counts as that."""
    beside = no_opinion(column.values)
    return without(column, beside) if beside else column


def _features(
    frame: pd.DataFrame, table: Loaded, model: Any, keep: list[Any], drop: list[Any]
) -> tuple[pd.DataFrame, dict[Any, Role]]:
    """The columns for the user's model, or those fit to train one on."""
    if model is not None and drop:
        raise InputError("drop is for a model that the audit trains. Yours needs all its columns.")
    frame = frame if model is None else model_frame(model, frame)
    roles = {}
    for name, values in frame.items():
        its = Role("aside", "dropped at your request") if name in drop else role(values, name in keep)
        levels = values.dropna().unique().tolist() if its.kind in ("ordered", "category") else []
        seen = {} if its.kind == "aside" else table.columns[name].spellings
        spellings = {level: level for level in levels} | seen
        form, wording = table.columns[name].form, table.wording.get(name, "")
        roles[name] = replace(its, spellings=spellings, form=form, wording=wording)
    if model is not None:
        if all(its.private for its in roles.values()):
            raise InputError(
                "All the model's columns look like identifiers or free text. Name any that is not in keep."
            )
        return frame, roles
    X = frame[[name for name in frame if roles[name].kind != "aside"]].copy()
    if not X.shape[1]:
        reasons = "; ".join(f"{name} is {one.description}" for name, one in list(roles.items())[:5])
        raise InputError(f"There is no column to learn from. {reasons}".strip())
    if len({isinstance(name, str) for name in X}) > 1:
        raise InputError(f"The columns' names must be all text or all numbers, got {listing(X)}.")
    for name in X:
        if roles[name].kind == "date":
            X[name] = as_dates(X[name])
    return X, roles
