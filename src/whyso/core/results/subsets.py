"""Small sets of features that alone bring the model to its decision."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from whyso.core.arrays import Bools, Floats, Ints
from whyso.core.results.base import Explanation, positions
from whyso.core.results.view import View
from whyso.core.words import shown


@dataclass(frozen=True, eq=False, kw_only=True)
class Subset:
    features: list[Any]
    """Columns, words, letters or parts of an image; the last that the search removed comes first."""
    output: Any
    value: float
    """The model's own answer with everything else hidden."""
    positions: Ints = field(repr=False)
    """The features' positions among those of their input."""
    mask: Bools = field(repr=False)
    """True on the subset's columns, words, letters or pixels. It broadcasts to an input that is an array."""
    order: Ints = field(repr=False)
    """The positions of all features that were left for this search, in the order of their removal."""
    curve: Floats = field(repr=False)
    """The answer after each removal; NaN within a step that removed several."""

    def __len__(self) -> int:
        return len(self.positions)


class RowSubsets(list[Subset]):
    """One input's subsets. ``result`` is the result for that input alone, which `whyso.plot` draws."""

    result: "Subsets"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Subsets(Explanation):
    """``result[i]`` lists input i's subsets. A slice or a list of positions gives a smaller result."""

    found: list[list[Subset]]
    features: list[Any]
    """A table's features. For other inputs they are in ``views``."""
    outputs: list[Any]
    at_most: bool
    prediction: Floats
    """(inputs, outputs)"""
    masked: Floats
    """(inputs, outputs): the answer with everything hidden."""
    checks: pd.DataFrame
    """By output: its threshold, and whether the fully masked input is far from it and uninformative."""
    data: pd.DataFrame
    """A table's rows. For other inputs only its index is used."""
    fill: pd.DataFrame | None = None
    """The rows that stood in for a table's hidden cells."""
    views: list[View] | None = None
    scorer: Any = field(default=None, metadata={"stored": False})
    """Asks the model about other subsets of the same inputs. It is neither saved nor pickled."""

    def __len__(self) -> int:
        return len(self.found)

    def __iter__(self) -> Iterator[RowSubsets]:
        return (self[i] for i in range(len(self)))

    def __getitem__(self, rows: Any) -> Any:
        chosen = positions(rows, len(self))
        at = np.atleast_1d(chosen)
        part = replace(
            self,
            found=[self.found[i] for i in at],
            prediction=self.prediction[at],
            masked=self.masked[at],
            data=self.data.iloc[at],
            views=self.views and [self.views[i] for i in at],
            scorer=self.scorer and (lambda inputs, subsets: self.scorer(at[inputs], subsets)),
        )
        if chosen.ndim:
            return part
        row = RowSubsets(part.found[0])
        row.result = part
        return row

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"scorer": None}

    def showing(self, row: int, subset: Subset) -> str:
        """One of a row's subsets in words."""
        if self.views:
            return self.views[row].showing(subset.positions)
        return ", ".join(
            f"{name} = {shown(self.data[name].iloc[row])}" if name in self.data else str(name)
            for name in subset.features
        )

    def to_frame(self) -> pd.DataFrame:
        """A row for each subset."""
        rows = [
            (self.data.index[i], one.output, number, len(one), one.value, self.showing(i, one))
            for i, own in enumerate(self.found)
            for number, one in enumerate(own, 1)
        ]
        return pd.DataFrame(rows, columns=["row", "output", "subset", "size", "value", "features"])

    def counts(self) -> pd.DataFrame:
        """By output and feature: the share of the inputs with subsets in which the feature is in one."""
        worded = bool(self.views and self.views[0].kind == "text")
        rows = [
            (one.output, name.casefold() if worded else name, i)
            for i, own in enumerate(self.found)
            for one in own
            for name in one.features
        ]
        frame = pd.DataFrame(rows, columns=["output", "feature", "input"], dtype=object).drop_duplicates()
        inputs = frame.groupby("output", sort=False)["input"].nunique()
        counts = frame.groupby(["output", "feature"], sort=False).size().rename("inputs").reset_index()
        counts["share"] = counts["inputs"] / counts["output"].map(inputs)
        return counts.sort_values("inputs", ascending=False, kind="stable", ignore_index=True)
