"""The direction that an expert expects of each feature."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from whyso.core.errors import InputError, listing
from whyso.tables.read import read_table
from whyso.tables.roles import Role
from whyso.tables.spelling import key, match, meaning
from whyso.tables.write import inert

_UP = ("+", "+1", "1", "up", "increase", "increases", "increasing", "higher", "positive", "↑")
_DOWN = ("-", "-1", "down", "decrease", "decreases", "decreasing", "lower", "negative", "↓")
_DIRECTIONS = dict.fromkeys(_UP, 1) | dict.fromkeys(_DOWN, -1) | dict.fromkeys(("", "0"), 0)


def read_expectations(expect: Any) -> list[tuple[Any, Any]]:
    """Pairs of a feature and a direction as they were written, from a mapping, a frame or a file."""
    if isinstance(expect, str | os.PathLike):
        expect = _file(expect)
    if isinstance(expect, pd.DataFrame):
        table = expect.rename(columns=key)
        if [*table].count("feature") != 1 or [*table].count("direction") != 1:
            raise InputError(f"Expectations need the columns feature and direction, got {listing(expect)}.")
        return list(zip(table["feature"], table["direction"], strict=True))
    if not isinstance(expect, Mapping | pd.Series):
        raise InputError(f"expect must map features to +1 or -1, or be a file, got {type(expect).__name__}.")
    return list(expect.items())


def _file(path: str | os.PathLike[str]) -> pd.DataFrame:
    """The table under the row that says feature and direction, or two columns that need no names."""
    rows = read_table(path, header=0, text=True)
    for i, row in enumerate(rows.head(20).itertuples(index=False)):
        if {"feature", "direction"} <= set(map(key, row)):
            return rows[i + 1 :].set_axis(list(row), axis=1)
    if rows.shape[1] == 2 and _word(rows.iat[0, 1]) in _DIRECTIONS:
        return rows.set_axis(["feature", "direction"], axis=1)
    return rows.set_axis(list(rows.iloc[0]), axis=1)


def _word(value: Any) -> str:
    """A spreadsheet needs an apostrophe before a lone sign, and may save it."""
    word = "" if pd.isna(value) or key(value) in ("?", "n/a") else key(value).removeprefix("'")
    return re.sub(r"^([+-]?[01])([.,]0+)?(e\+?0+)?$", r"\1", word)


def resolve(
    written: list[tuple[Any, Any]], data: pd.DataFrame, roles: dict[Any, Role]
) -> tuple[dict[Any, int], dict[Any, Role]]:
    """Each feature's direction, and the roles after two-level categories got their order.

    A column of two levels takes, in place of a direction, the level that should raise the outcome.
    """
    names = dict.fromkeys([*roles, *data.columns, "*"])
    aliases = [(alias, name) for name, its in roles.items() for alias in (its.wording, inert(name)) if alias]
    directions: dict[Any, int] = {}
    roles = dict(roles)
    for spelt, value in written:
        word = _word(value)
        if not (word or _word(spelt)):
            continue
        name = spelt if spelt in names else match("feature for the expectation", spelt, names, aliases)
        if name not in roles and name != "*":
            raise InputError(f"There is an expectation for {spelt!r}, which is not a feature of the model.")
        role, direction = roles.get(name), _DIRECTIONS.get(word)
        if role is not None and direction != 0 and not role.has_order:
            roles[name], direction = _ordered_by(word, data[name], role), 1
        elif role is not None and len(role.order or ()) == 2 and word not in ("1", "-1", "+1", "0"):
            # The word may be one of the two answers, also if it reads like a direction: "negative".
            low, high = (meaning(level) for level in role.order or ())
            direction = {low: -1, high: 1}.get(meaning(word), direction)
        if direction is None:
            raise InputError(f"The direction of {name!r} must be +1, -1 or blank, got {value!r}.")
        if word and directions.setdefault(name, direction) != direction:
            raise InputError(f"{name!r} has two different expectations.")
    rest = directions.pop("*", 0)
    every = {name: directions.get(name, rest) for name, role in roles.items() if role.has_order}
    return {name: direction for name, direction in every.items() if direction}, roles


def _ordered_by(word: str, column: pd.Series, role: Role) -> Role:
    if role.kind == "aside":
        raise InputError(f"{column.name!r} can have no expectation, because it is {role.description}.")
    levels = sorted(column.dropna().unique().tolist(), key=lambda level: key(level) == word)
    if len(levels) != 2:
        raise InputError(
            f"{column.name!r} can have no direction, because its categories have no order: "
            f"{listing(levels)}. List them from lowest to highest with order (--order)."
        )
    if key(levels[1]) != word:
        raise InputError(
            f"{column.name!r} has no order. As its direction, name the one of {listing(levels)} "
            "that should raise the outcome."
        )
    return replace(role, kind="ordered", description=f"{levels[1]} against {levels[0]}", order=levels)


def template(columns: pd.DataFrame, outcome: str) -> pd.DataFrame:
    """A file to fill in, from an audit's ``columns``."""
    hints = {
        name: f"write +1 if higher values should raise {outcome}, -1 if they should lower it"
        if row["has order"]
        else f"write the one of its two categories that should raise {outcome}"
        for name, row in columns[columns["used"]].iterrows()
        if row["has order"] or row["levels"] == 2
    }
    form = pd.DataFrame({"feature": list(hints), "direction": "", "help": list(hints.values())})
    questions = [columns.at[name, "wording"] for name in hints] if "wording" in columns else []
    return form.assign(question=questions) if any(questions) else form
