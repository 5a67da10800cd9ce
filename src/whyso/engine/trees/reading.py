"""What a reader takes from a library's model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd

from whyso.core.arrays import Bools, Floats, Ints
from whyso.core.table import Table
from whyso.engine.backend import Declined

Link = Literal["identity", "logistic", "sigmoids", "exp"]
"""With several classes ``logistic`` is the softmax, and ``sigmoids`` takes each class by itself."""


def as_numbers(table: Table, column: int, cells: Floats) -> Floats:
    """(cells, 1): a column's values as numbers, whatever its dtype."""
    labels = table.columns[column].decode(cells)
    try:
        return pd.Series(labels).to_numpy(np.float64, na_value=np.nan)[:, None]
    except (TypeError, ValueError):
        raise Declined(f"column {table.names[column]!r} does not hold numbers") from None


def as_positions(table: Table, column: int, cells: Floats, known: Sequence[Any]) -> Floats:
    """(cells, 1): the positions of a column's values among ``known``; NaN for any other value."""
    position = {label: i for i, label in enumerate(known)}
    return np.array([position.get(label, np.nan) for label in table.columns[column].labels(cells).tolist()])[
        :, None
    ]


@dataclass(frozen=True, eq=False, kw_only=True)
class Reading:
    """All trees' nodes, one tree after another, each root first.

    A row goes left where its feature is at most the threshold or, at a categorical node, among that node's
    categories. The intercept is not read: it is what the model's own margin has beyond the leaves.
    """

    sizes: Ints
    """(trees,): nodes in each."""
    left: Ints
    """(nodes,): the child's position in its own tree; negative at a leaf."""
    right: Ints
    feature: Ints
    threshold: Floats
    """NaN at a categorical node."""
    missing_left: Bools
    cover: Floats
    """The library's measure of the training rows at each node; only the leaves' is used."""
    values: Floats
    """(nodes, width): what a leaf adds to its tree's first output and the ones after it."""
    first_output: Ints
    """(trees,)"""
    categories: tuple[Ints, Ints] = (np.empty(0, np.intp), np.empty(0, np.intp))
    """Nodes, and a category that goes left at each."""
    link: Link = "identity"
    slope: float = 1.0
    """What the margin is multiplied by before the link."""
    votes: bool = False
    """Whether the leaves hold the probabilities of all classes but the first."""
    single: Callable[[Table], bool] = field(default=lambda table: True)
    """Whether the library rounds this input to float32."""
    missing: Callable[[Floats, Ints, Table], Bools] | None = None
    """Which values (rows, features) of some features count as missing, besides NaN."""
    accepts_nan: bool = True
    accepts_infinity: bool = True
    sources: Ints | None = None
    """The model's input column behind each feature, unless feature j is column j."""
    labelled: Callable[[Table], dict[int, Callable[[Floats], Floats]]] = field(default=lambda table: {})
    """For columns that the library recodes: a function from cells to (cells, that column's features)."""
