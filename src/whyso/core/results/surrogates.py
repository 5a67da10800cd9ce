"""Small models that imitate the user's: a tree of m-of-n tests, and two-level decision sets."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from whyso.core.arrays import Bools, Ints
from whyso.core.errors import InputError
from whyso.core.results.base import Explanation
from whyso.core.results.conditions import Cells, Condition, in_words
from whyso.core.results.rules import Rule
from whyso.core.words import number, shown


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Surrogate(Explanation):
    features: list[Any]
    classes: list[Any] | None
    fidelity: float
    """On the held-out rows: the share on which it agrees with the model or, without ``classes``, R²."""
    fidelity_interval: tuple[float, float]
    """95%"""
    held_out: int
    """The rows that it was not made from. If there are none, its figures are from those that it was."""

    def summary(self) -> str:
        rows = f"{self.held_out:,} held-out rows" if self.held_out else "the rows that it was made from"
        low, high = (f"{end:.3f}" for end in self.fidelity_interval)
        measure = "Fidelity" if self.classes else "Fidelity (R²)"
        return f"{super().summary()} {measure} {self.fidelity:.3f} ({low} to {high}) on {rows}."


@dataclass(frozen=True, eq=False, kw_only=True)
class Node:
    """A row goes to ``yes`` if it meets at least ``least`` of ``conditions``. A leaf has none."""

    output: Any
    """What the model mostly says here, or its mean."""
    reach: float
    """The share of the user's rows that come here."""
    fidelity: float
    """The share of those with this ``output``; for a number, the root mean squared error. NaN for none."""
    conditions: tuple[Condition, ...] = ()
    least: int = 0
    yes: int = -1
    no: int = -1

    @property
    def heading(self) -> str:
        count = len(self.conditions)
        if count < 2:
            return ""
        return "all of" if self.least == count else f"at least {self.least} of"

    @property
    def test(self) -> str:
        if self.least == len(self.conditions):
            return in_words(self.conditions, "")
        return f"{self.heading} [{'; '.join(map(str, self.conditions))}]"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RuleTree(Surrogate):
    nodes: list[Node]
    """The root is first, and every node comes before those below it."""
    queries: int
    """The made-up rows that the model was asked about."""

    @property
    def splits(self) -> int:
        return len(self.nodes) // 2

    @property
    def conditions(self) -> int:
        return sum(len(node.conditions) for node in self.nodes)

    def apply(self, X: Any) -> Ints:
        """(rows,): each row's leaf, as its position in ``nodes``."""
        cells = Cells(X, len(self.features))
        at = np.zeros(len(cells), np.intp)
        for i, node in enumerate(self.nodes):
            if node.conditions:
                at = np.where(
                    at == i, np.where(cells.count(node.conditions) >= node.least, node.yes, node.no), at
                )
        return at

    def predict(self, X: Any) -> Any:
        """(rows,): classes, or numbers."""
        return pd.Series([node.output for node in self.nodes]).to_numpy()[self.apply(X)]

    def lines(self, at: int = 0) -> list[str]:
        node = self.nodes[at]
        if not node.conditions:
            return [f"{shown(node.output)}  ({node.reach:.1%} of rows)"]
        yes, no = (["    " + line for line in self.lines(child)] for child in (node.yes, node.no))
        return [f"if {node.test}:", *yes, "else:", *no]

    def to_frame(self) -> pd.DataFrame:
        """A row for each node, which lies on that ``side`` of its ``parent``. The root's is -1."""
        above = {
            getattr(node, side): (i, side) for i, node in enumerate(self.nodes) for side in ("yes", "no")
        }
        rows = [
            (i, *above.get(i, (-1, "")), node.test, node.output, node.reach, node.fidelity)
            for i, node in enumerate(self.nodes)
        ]
        measure = "fidelity" if self.classes else "error"
        return pd.DataFrame(rows, columns=["node", "parent", "side", "test", "output", "reach", measure])


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class InnerRule(Rule):
    outer: int
    """How many of the conditions, from the first, describe the subspace."""
    rank: int
    """Where rules conflict, the lowest rank decides."""

    @property
    def subspace(self) -> tuple[Condition, ...]:
        return self.conditions[: self.outer]

    @property
    def inner(self) -> tuple[Condition, ...]:
        return self.conditions[self.outer :]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class DecisionSets(Surrogate):
    """``result[i]`` is an `InnerRule`. Those of one subspace stand together."""

    rules: list[InnerRule]
    default: Any
    """The class of a row that no rule matches."""
    measures: dict[str, float]
    """Of fidelity, unambiguity and interpretability; see docs/rules.md."""
    region: tuple[Condition, ...] = ()
    means: list[float] | None = None
    """Where the classes are bands of a predicted number: its mean in each."""

    def __len__(self) -> int:
        return len(self.rules)

    def __iter__(self) -> Iterator[InnerRule]:
        return iter(self.rules)

    def __getitem__(self, position: int) -> InnerRule:
        return self.rules[position]

    def within(self, X: Any) -> Bools:
        """(rows,): whether each row lies in the region that the rules are about."""
        return Cells(X, len(self.features)).meet(self.region)

    def predict(self, X: Any) -> Any:
        """(rows,): classes or, for a model of numbers, the mean of the band."""
        cells, classes = Cells(X, len(self.features)), self.classes or []
        if outside := int((~cells.meet(self.region)).sum()):
            raise InputError(
                f"These rules are about rows with {in_words(self.region)}, and {outside:,} rows lie outside. "
                "Pass X[result.within(X)]."
            )
        said = np.full(len(cells), classes.index(self.default))
        for rule in sorted(self.rules, key=lambda rule: -rule.rank):
            said[cells.meet(rule.conditions)] = classes.index(rule.output)
        return pd.Series(self.means or classes).to_numpy()[said]

    def summary(self) -> str:
        cover, overlap = self.measures["cover"], self.measures["overlap"]
        return (
            f"{super().summary()} A rule matches {cover:.1%} of them, and more than one {overlap:.1%}. "
            f"A rule has {number(self.measures['conditions per rule'], 2)} conditions on average."
        )

    def subspaces(self) -> dict[str, list[InnerRule]]:
        """The rules, by their subspace in words."""
        groups: dict[str, list[InnerRule]] = {}
        for rule in self.rules:
            groups.setdefault(in_words(rule.subspace), []).append(rule)
        return groups

    def lines(self) -> list[str]:
        lines = []
        for subspace, rules in self.subspaces().items():
            lines.append(f"where {subspace}:")
            for rule in rules:
                premise = f"if {in_words(rule.inner)} then " * bool(rule.inner)
                lines.append(f"    {premise}{rule.conclusion}  ({rule.coverage:.1%} of rows)")
        return [*lines, f"otherwise {shown(self.default)}"]

    def to_frame(self) -> pd.DataFrame:
        """A row for each rule, and a last one for the rows that none matches."""
        rows = [
            (in_words(rule.subspace), in_words(rule.inner), rule.output, rule.precision, rule.coverage)
            for rule in self.rules
        ]
        rest = self.measures["default precision"], 1 - self.measures["cover"]
        rows.append(("anywhere", "no rule matches", self.default, *rest))
        return pd.DataFrame(rows, columns=["where", "if", "then", "precision", "coverage"])
