"""The direction that an expert expects of each feature."""

import os
from collections.abc import Mapping
from typing import Any

import pandas as pd

from whyso.core.errors import InputError, listing, unknown
from whyso.tables.read import read_table
from whyso.tables.roles import Role
from whyso.tables.write import inert

_DIRECTIONS = {"+": 1, "+1": 1, "1": 1, "1.0": 1, "up": 1, "-": -1, "-1": -1, "-1.0": -1, "down": -1}
_NONE = ("", "0", "0.0")


def read_expectations(expect: Any) -> list[tuple[Any, Any]]:
    """Pairs of a feature and a direction as they were written, from a mapping, a frame or a file."""
    if isinstance(expect, str | os.PathLike):
        expect = read_table(expect, text=True)
    if isinstance(expect, pd.DataFrame):
        table = expect.rename(columns=lambda name: str(name).casefold())
        if not {"feature", "direction"} <= set(table):
            raise InputError(f"Expectations need the columns feature and direction, got {listing(expect)}.")
        return list(zip(table["feature"], table["direction"], strict=True))
    if not isinstance(expect, Mapping | pd.Series):
        raise InputError(f"expect must map features to +1 or -1, or be a file, got {type(expect).__name__}.")
    return list(expect.items())


def resolve(
    written: list[tuple[Any, Any]], data: pd.DataFrame, roles: dict[Any, Role]
) -> tuple[dict[Any, int], dict[Any, Role]]:
    """Each feature's direction, and the roles after two-level categories got their order.

    Such a category takes, in place of a direction, the level that should raise the outcome.
    """
    names = {_squeezed(spelt): name for name in (*roles, "*") for spelt in (inert(name), name)}
    directions: dict[Any, int] = {}
    roles = dict(roles)
    for spelt, value in written:
        word = "" if pd.isna(value) else str(value).strip().casefold()
        if _squeezed(spelt) not in names:
            if spelt in data.columns:
                raise InputError(
                    f"There is an expectation for {spelt!r}, which is not a feature of the model."
                )
            raise unknown("feature for the expectation", spelt, roles)
        name = names[_squeezed(spelt)]
        role = roles.get(name)
        direction = 0 if word in _NONE else _DIRECTIONS.get(word)
        if role is not None and word not in _NONE and not role.has_order:
            roles[name], direction = _ordered_by(word, data[name], role), 1
        if direction is None:
            raise InputError(f"The direction of {name!r} must be +1, -1 or blank, got {value!r}.")
        if word and directions.setdefault(name, direction) != direction:
            raise InputError(f"{name!r} has two different expectations.")
    rest = directions.pop("*", 0)
    every = {name: directions.get(name, rest) for name, role in roles.items() if role.has_order}
    return {name: direction for name, direction in every.items() if direction}, roles


def _squeezed(name: Any) -> str:
    return " ".join(str(name).split())


def _ordered_by(word: str, column: pd.Series, role: Role) -> Role:
    if role.kind == "aside":
        raise InputError(f"{column.name!r} can have no expectation, because it is {role.description}.")
    levels = sorted(column.dropna().unique().tolist(), key=lambda level: str(level).casefold() == word)
    if len(levels) != 2:
        raise InputError(f"{column.name!r} can have no direction, because its categories have no order.")
    if str(levels[1]).casefold() != word:
        raise InputError(
            f"{column.name!r} has no order. As its direction, name the one of {listing(levels)} "
            "that should raise the outcome."
        )
    return Role("ordered", f"{levels[1]} against {levels[0]}", levels)


def template(columns: pd.DataFrame, outcome: str) -> pd.DataFrame:
    """A file to fill in, from an audit's ``columns``."""
    hints = {
        name: f"write +1 if higher values should raise {outcome}, -1 if they should lower it"
        if row["has order"]
        else f"write the one of its two categories that should raise {outcome}"
        for name, row in columns[columns["used"]].iterrows()
        if row["has order"] or row["levels"] == 2
    }
    return pd.DataFrame({"feature": list(hints), "direction": "", "help": list(hints.values())})
