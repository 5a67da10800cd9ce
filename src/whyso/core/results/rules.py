"""If-then rules, and the anchors of several inputs."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any

import numpy as np
import pandas as pd

from whyso.core.arrays import Bools, Ints
from whyso.core.errors import InputError, whole
from whyso.core.results.base import Explanation, positions
from whyso.core.results.conditions import Cells, Condition, in_words
from whyso.core.results.view import View
from whyso.core.words import number, shown


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Rule:
    conditions: tuple[Condition, ...]
    output: Any
    """The class, or the predicted number."""
    precision: float
    """The share with this output, among rows that meet the conditions and had no part in choosing them."""
    coverage: float
    """The share of rows that meet the conditions."""

    def matches(self, X: Any) -> Bools:
        """(rows,): whether each row meets every condition."""
        return Cells(X).meet(self.conditions)

    @property
    def features(self) -> list[Any]:
        return list(dict.fromkeys(one.feature for one in self.conditions))

    @property
    def premise(self) -> str:
        return in_words(self.conditions)

    @property
    def conclusion(self) -> str:
        return shown(self.output)

    def __str__(self) -> str:
        return f"if {self.premise} then {self.conclusion}" if self.conditions else f"always {self.conclusion}"

    def __repr__(self) -> str:
        return f"{self} (precision {number(self.precision)}, coverage {number(self.coverage)})"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Anchor(Rule):
    certified: bool
    """Whether the precision that was asked for holds, with the confidence that was asked for."""
    draws: int
    """The fresh samples behind ``precision``."""
    evaluations: int
    """All samples, those of the search too."""
    observed: float = np.nan
    """The precision among the background's own rows that match; NaN without any."""
    band: tuple[float, float] | None = None
    """The answers that count as the same, where the model predicts a number."""
    view: View | None = None

    @property
    def positions(self) -> Ints:
        return np.unique(np.array([one.position for one in self.conditions], np.intp))

    def matches(self, X: Any) -> Bools:
        """(inputs,): for a table's rows, or for texts or sequences as strings."""
        if self.view is None:
            return super().matches(X)
        if self.view.kind == "image":
            raise InputError("An image's anchor is made of that image's own parts, so it matches no other.")
        texts = [X] if isinstance(X, str) else list(X)
        if isinstance(X, pd.DataFrame) or not all(isinstance(text, str) for text in texts):
            raise InputError(f"The anchor of a {self.view.kind} matches a string, or a list of strings.")
        return np.array([all(one.found_in(text) for one in self.conditions) for text in texts], bool)

    @property
    def premise(self) -> str:
        if self.view is not None and self.view.kind == "image" and self.conditions:
            return f"{self.view.showing(self.positions)} stay"
        return super().premise

    @property
    def conclusion(self) -> str:
        return " to ".join(map(shown, self.band)) if self.band else super().conclusion

    def __repr__(self) -> str:
        return super().__repr__() + ", NOT certified" * (not self.certified)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Rules(Explanation):
    """``result[i]`` is input i's `Anchor`. A slice or a list of positions gives a smaller result."""

    rules: list[Anchor]
    index: pd.Index
    """The inputs' labels."""
    features: list[Any]
    """A table's columns."""
    precision: float
    confidence: float

    def __len__(self) -> int:
        return len(self.rules)

    def __iter__(self) -> Iterator[Anchor]:
        return iter(self.rules)

    def __getitem__(self, rows: Any) -> Any:
        at = positions(rows, len(self))
        if not at.ndim:
            return self.rules[at]
        return replace(self, rules=[self.rules[i] for i in at], index=self.index[at])

    def lines(self) -> list[str]:
        lines = [f"row {shown(label)}: {rule!r}" for label, rule in zip(self.index[:20], self, strict=False)]
        return lines + [f"and {len(self) - len(lines):,} more rows"] * (len(self) > len(lines))

    def matches(self, X: Any) -> Bools:
        """(rows, rules)"""
        return np.column_stack([rule.matches(X) for rule in self.rules])

    def covering(self, X: Any, max_rules: int = 5) -> "Rules":
        """A few certified rules that together match most of ``X``. Each adds the most to those before it."""
        whole("max_rules", max_rules, 1)
        distinct = {rule.conditions: i for i, rule in reversed(list(enumerate(self))) if rule.certified}
        if not distinct:
            raise InputError("No rule is certified, so there is none to choose.")
        sure = np.sort(list(distinct.values()))
        matched, chosen = self[sure].matches(X), list[int]()
        left = np.ones(len(matched), bool)
        while len(chosen) < max_rules and (gains := matched[left].sum(axis=0)).any():
            chosen.append(int(gains.argmax()))
            left &= ~matched[:, chosen[-1]]
        note = (
            f"These {len(chosen)} of {len(self):,} rules match {1 - left.mean():.1%} of {len(left):,} rows."
        )
        return replace(self[sure[chosen]], notes=[*self.notes, note])

    def to_frame(self) -> pd.DataFrame:
        """A row for each input."""
        measures = ["precision", "coverage", "certified", "observed", "draws"]
        rows = [
            (label, rule.premise, rule.conclusion if rule.band else rule.output, *attrgetter(*measures)(rule))
            for label, rule in zip(self.index, self.rules, strict=True)
        ]
        frame = pd.DataFrame(rows, columns=["row", "if", "then", *measures])
        return frame if self.features else frame.drop(columns="observed")
