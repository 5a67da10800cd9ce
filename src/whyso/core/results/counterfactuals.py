"""Changes to a row that bring another decision."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from whyso.core.arrays import Ints
from whyso.core.results.base import Explanation, positions
from whyso.core.results.conditions import exactly
from whyso.core.words import number, shown

_MOST_ROWS = 10


@dataclass(frozen=True, eq=False, kw_only=True)
class Counterfactual:
    changes: dict[Any, tuple[Any, Any]]
    """By feature: its value, and the new one."""
    output: Any
    """The class that is reached, or the output whose number is."""
    before: float
    """The model's own answer for that output, on the row."""
    after: float
    """The same on the changed row."""
    distance: float
    """The changes' sum in standard deviations. A new category counts 1; a gap starts 1 from the median."""

    def __len__(self) -> int:
        return len(self.changes)

    def __str__(self) -> str:
        words = (f"{name}: {_value(old)} → {_value(new)}" for name, (old, new) in self.changes.items())
        return "; ".join(words) or "no change needed"


def _value(value: Any) -> str:
    if pd.isna(value) is True:
        return "missing"
    return exactly(float(f"{value:.7g}") if isinstance(value, float) and abs(value) < 1e6 else value)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Counterfactuals(Explanation):
    """``result[i]`` lists row i's answers. A slice or a list of positions gives a smaller result."""

    found: list[list[Counterfactual]]
    goal: str
    wanted: tuple[float, float] | None
    """The range to reach, unless the goal is a class."""
    features: list[Any]
    data: pd.DataFrame
    """The explained rows."""
    changed: pd.DataFrame
    """Every answer as a whole row, under the label of the row that it changes."""
    evaluations: Ints
    """(rows,): the changed rows that each search tried."""

    def __len__(self) -> int:
        return len(self.found)

    def __iter__(self) -> Iterator[list[Counterfactual]]:
        return iter(self.found)

    def __getitem__(self, rows: Any) -> Any:
        at = positions(rows, len(self))
        if not at.ndim:
            return self.found[at]
        starts = np.cumsum([0, *map(len, self.found)])
        return replace(
            self,
            found=[self.found[i] for i in at],
            data=self.data.iloc[at],
            changed=self.changed.iloc[[k for i in at for k in range(starts[i], starts[i + 1])]],
            evaluations=self.evaluations[at],
        )

    def lines(self) -> list[str]:
        lines = []
        for label, own in zip(self.data.index[:_MOST_ROWS], self.found, strict=False):
            lines.append(f"row {shown(label)}" + ": none found" * (not own))
            lines += [
                f"  {one}  (output {shown(one.output)}: from {number(one.before)} to {number(one.after)})"
                for one in own
            ]
        return lines + [f"and {len(self) - _MOST_ROWS:,} more rows"] * (len(self) > _MOST_ROWS)

    def to_frame(self) -> pd.DataFrame:
        """A row for each answer, and one that says so for each explained row without any."""
        rows: list[tuple[Any, ...]] = []
        for label, own in zip(self.data.index, self.found, strict=True):
            rows += [(label, None, "none found", None, np.nan, None, np.nan, np.nan)] * (not own)
            rows += [
                (label, k, str(one), len(one), one.distance, one.output, one.before, one.after)
                for k, one in enumerate(own, 1)
            ]
        names = ["row", "answer", "changes", "size", "distance", "output", "before", "after"]
        frame = pd.DataFrame(rows, columns=names).astype({"answer": "Int64", "size": "Int64"})
        return frame if all(self.found) else frame.assign(output=np.array([row[5] for row in rows], object))
