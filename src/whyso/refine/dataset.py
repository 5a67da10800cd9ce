"""A table made ready for an audit or a study."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from whyso.core.arrays import Bools, Floats, Ints
from whyso.refine.prepare import Prepared
from whyso.refine.split import duplicate_sets, hold_out
from whyso.refine.target import Target
from whyso.tables.roles import Role, positions


@dataclass(frozen=True, eq=False)
class Dataset:
    X: pd.DataFrame
    """The features, in the rows that have a target."""
    target: Target
    roles: dict[Any, Role]
    """Of each feature."""
    pairs: list[Any]
    """Features of two categories. Their role gives them an order of our own, for directions to refer to."""
    expected: dict[Any, int]
    sets: Ints
    """(rows,): a number that duplicates share."""
    independent: float
    """The share of the rows that are not copies of others."""
    columns: pd.DataFrame
    """How each column of the table was read, also those set aside."""
    rows: dict[str, int]
    """How many the table had, how many of them had no target, and how many were duplicates."""
    reading: dict[str, Any]
    notes: list[str]

    @classmethod
    def of(cls, table: Prepared) -> "Dataset":
        X, roles, pairs = table.X, {name: table.roles[name] for name in table.X}, []
        for name, role in roles.items():
            if role.kind == "category" and len(levels := X[name].dropna().unique().tolist()) == 2:
                roles[name] = replace(role, kind="ordered", order=sorted(levels, key=str))
                pairs.append(name)
        sets, independent = duplicate_sets(X, table.goal)
        duplicates = len(X) - int(sets.max()) - 1
        rows = {"read": table.read, "without target": table.read - len(X), "duplicates": duplicates}
        return cls(
            X=X,
            target=table.goal,
            roles=roles,
            pairs=pairs,
            expected=table.expected,
            sets=sets,
            independent=independent,
            columns=table.columns,
            rows=rows,
            reading=dict(table.reading),
            notes=table.notes,
        )

    def split(self, seed: int) -> tuple["Dataset", Bools]:
        """The rows to work with; and the quarter that only gives a score, in audit and study alike."""
        held = hold_out(self.sets, self.target, np.arange(len(self)), 0.25, seed)
        working = self.take(~held)
        return replace(working, independent=duplicate_sets(working.X, working.target)[1]), held

    def __len__(self) -> int:
        return len(self.X)

    def take(self, rows: Ints | Bools, features: list[Any] | None = None) -> "Dataset":
        X, target = self.X.iloc[rows], replace(self.target, values=self.target.values[rows])
        return replace(self, X=X if features is None else X[features], target=target, sets=self.sets[rows])

    @cached_property
    def numbers(self) -> dict[Any, Floats]:
        """Each feature as positions in its order, or as codes for its categories; NaN where it is missing."""
        found = {}
        for name, column in self.X.items():
            if self.roles[name].has_order:
                found[name] = positions(column, self.roles[name])
            else:
                codes = pd.factorize(column)[0]
                found[name] = np.where(codes < 0, np.nan, codes)
        return found
