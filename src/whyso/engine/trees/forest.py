"""Any library's trees in one form, in which every test is on whole numbers.

A value becomes a code: 0 if it is missing, and else one more than the number of its feature's thresholds
below it. For a categorical feature 1 is a category that no node names, and the others follow.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from whyso.core.arrays import Bools, Floats, Ints, dense, slices
from whyso.core.errors import ModelError
from whyso.core.jit import kernel
from whyso.core.seeds import generator
from whyso.core.table import Table
from whyso.core.work import run
from whyso.engine.backend import Declined
from whyso.engine.trees.reading import Reading, as_numbers
from whyso.engine.trees.routing import COLUMN, HIGH, LEFT, LOW, RIGHT, SET, Codes


@dataclass(frozen=True, eq=False)
class Forest:
    reading: Reading
    nodes: Codes
    """(nodes, 6). A row goes LEFT if its code in COLUMN is from LOW to HIGH, or in the bit SET."""
    words: Any
    """The bit sets. Word 0 belongs to none."""
    starts: Ints
    """(trees + 1,): where each tree's nodes begin. Children come after their parent."""
    values: Floats
    cover: Floats
    features: Ints
    """(columns,): the features that any node tests."""
    points: Floats
    """Every column's thresholds or categories, in order."""
    point_starts: Ints
    categorical: Bools

    @cached_property
    def sources(self) -> Ints:
        """(columns,): the model's input column behind each."""
        return self.features if self.reading.sources is None else self.reading.sources[self.features]

    @cached_property
    def outputs(self) -> int:
        return int(self.reading.first_output.max()) + self.values.shape[1]

    @cached_property
    def first_output(self) -> Ints:
        return np.array(self.reading.first_output, np.intp)

    @cached_property
    def narrow(self) -> Bools:
        """(columns,): whether its codes fit in one word of bits."""
        return np.diff(self.point_starts) <= 30

    def expected(self) -> Floats:
        """(outputs,): the mean of the leaves by their cover."""
        if np.isnan(self.cover).any():
            raise ModelError(
                "This model does not record its trees' cover. Pass training rows as the background."
            )
        roots = self.starts[:-1]
        total = np.repeat(self.cover[roots], np.diff(self.starts))
        means = np.add.reduceat(
            self.values * np.divide(self.cover, total, out=np.ones(len(total)), where=total > 0)[:, None],
            roots,
        )
        return np.bincount(
            (self.first_output[:, None] + np.arange(means.shape[1])).ravel(), means.ravel()
        ).astype(np.float64)

    def made_up_rows(self, table: Table) -> Table:
        """A few rows like the table's first, whose numbers lie on thresholds chosen at random."""
        rows, rng = np.repeat(dense(table.values[:1]), 16, axis=0), generator(0, "thresholds")
        recoded = self.reading.labelled(table)
        for j, points, by_set in zip(
            self.sources, np.split(self.points, self.point_starts[1:-1]), self.categorical, strict=True
        ):
            column, points = table.columns[j], points[np.abs(points) < 2**31]
            if column.levels is None and j not in recoded and not by_set and len(points):
                rows[:, j] = points[rng.integers(len(points), size=len(rows))].astype(column.dtype)
        return replace(table, values=rows)

    def encode(self, table: Table) -> Codes:
        """(rows, columns): the table's codes, rounded and recoded as the library would."""
        reading, sources = self.reading, self.sources
        recoders = {
            j: partial(as_numbers, table, j) for j, c in enumerate(table.columns) if c.levels is not None
        }
        recoded = []
        for j, recode in (recoders | reading.labelled(table)).items():
            if len(ours := np.flatnonzero(sources == j)):
                levels = table.columns[j].levels
                cells = (
                    np.unique(table.cells(j, slice(None)))
                    if levels is None
                    else np.arange(len(levels), dtype=float)
                )
                recoded.append((ours, cells, recode(cells)))
        single = reading.single(table)
        codes = np.empty((len(table), len(sources)), np.int32)

        def work(some: slice) -> None:
            values = np.ascontiguousarray(dense(table.values[some][:, sources]))
            for ours, cells, found in recoded:
                values[:, ours] = found[np.searchsorted(cells, values[:, ours[0]])]
            if single:
                with np.errstate(over="ignore"):
                    values = values.astype(np.float32).astype(np.float64)
            if reading.missing:
                values[reading.missing(values, self.features, table)] = np.nan
            if (not reading.accepts_nan and np.isnan(values).any()) or (
                not reading.accepts_infinity and np.isinf(values).any()
            ):
                raise Declined("the model's input holds NaN or infinity")
            _rank(values, self.points, self.point_starts, self.categorical, codes[some])

        run(work, slices(len(table), 2**18 / len(sources)))
        return codes


def flatten(reading: Reading) -> Forest:
    # One layout for every argument, so that Numba compiles the kernel once.
    given = reading.left, reading.right, reading.feature, reading.sizes
    left, right, feature, sizes = (np.require(part, np.intp, ["C", "W"]) for part in given)
    missing_left = np.require(reading.missing_left, bool, ["C", "W"])
    nodes, cover = np.zeros((len(left), 6), np.int32), np.require(reading.cover, np.float64, ["C", "W"])
    order, position, starts, cover = _in_order(left, right, feature, missing_left, cover, sizes, nodes)
    nodes = nodes[: len(order)]
    splits = np.flatnonzero(nodes[:, LEFT] >= 0)
    tested, threshold = nodes[:, COLUMN][splits], reading.threshold[order[splits]]
    used = np.bincount(tested, minlength=1) > 0
    features, columns = np.flatnonzero(used), (used.cumsum() - 1)[tested]
    features = features if len(features) else np.zeros(1, np.intp)  # no tree has a split
    nodes[:, COLUMN][splits] = columns

    by_set = np.isnan(threshold)
    plain = np.flatnonzero(~by_set) if by_set.any() else slice(None)
    members, categories = position[reading.categories[0]], reading.categories[1]
    members, categories = members[members >= 0], categories[members >= 0]
    points, point_starts, ranks = _ranked(
        np.append(columns[plain], nodes[members, COLUMN]),
        np.append(threshold[plain], categories),
        len(features),
    )
    ranks, codes = np.split(ranks, [len(ranks) - len(members)])
    nodes[:, HIGH][splits[plain]], codes = ranks + 1, codes + 2

    lengths = (np.diff(point_starts)[columns[by_set]] + 33) // 32
    nodes[splits[by_set], SET] = 1 + lengths.cumsum() - lengths
    words = np.zeros(2 + lengths.sum(), np.uint32)
    np.bitwise_or.at(words, nodes[members, SET] + codes // 32, (1 << codes % 32).astype(np.uint32))
    categorical = np.isin(np.arange(len(features)), columns[by_set])
    values = reading.values.take(order, axis=0).astype(np.float64, copy=False)
    values[splits] = 0
    return Forest(reading, nodes, words, starts, values, cover, features, points, point_starts, categorical)


def _ranked(columns: Ints, points: Floats, count: int) -> tuple[Floats, Ints, Ints]:
    """Each column's distinct points in order, where they begin, and each given point's rank in its column."""
    number = partial(pd.factorize, sort=True, size_hint=1024)  # by hashing, since most points repeat
    rank, distinct = number(points + 0.0)
    position, keys = number(columns * len(distinct) + rank)
    starts = np.searchsorted(keys, np.arange(count + 1) * len(distinct))
    return distinct[keys % max(1, len(distinct))], starts, position - starts[columns]


@kernel
def _in_order(
    left: Ints, right: Ints, feature: Ints, missing_left: Bools, cover: Floats, sizes: Ints, nodes: Codes
) -> tuple[Codes, Codes, Ints, Floats]:
    """Fill ``nodes`` with those that a root reaches, depth first, and with the model's features for columns.

    Returns their old positions; each old node's new one, or -1; where each tree begins; and their cover,
    summed up from the leaves.
    """
    order, position = np.empty(len(left), np.int32), np.empty(len(left), np.int32)
    stack, sums = np.empty(len(left) + 1, np.intp), np.empty(len(left))
    starts, count, root = np.empty(len(sizes) + 1, np.intp), 0, 0
    for tree in range(len(sizes)):
        for node in range(root, root + sizes[tree]):
            position[node] = -1
        starts[tree], stack[0], height = count, root, 1
        while height:
            node, height = stack[height - 1], height - 1
            order[count], position[node], count = node, count, count + 1
            if left[node] >= 0:
                stack[height], stack[height + 1], height = root + right[node], root + left[node], height + 2
        for i in range(count - 1, starts[tree] - 1, -1):
            node = order[i]
            nodes[i, LEFT], nodes[i, RIGHT], sums[i] = -1, -1, cover[node]
            if left[node] >= 0:
                nodes[i, LEFT], nodes[i, RIGHT] = position[root + left[node]], position[root + right[node]]
                nodes[i, COLUMN], nodes[i, LOW] = feature[node], not missing_left[node]
                sums[i] = sums[nodes[i, LEFT]] + sums[nodes[i, RIGHT]]
        root += sizes[tree]
    starts[len(sizes)] = count
    return order[:count], position, starts, sums[:count]


@kernel
def _rank(values: Floats, points: Floats, starts: Ints, categorical: Bools, codes: Codes) -> None:
    for j in range(values.shape[1]):
        for i in range(len(values)):
            value = np.trunc(values[i, j]) if categorical[j] else values[i, j]
            at, count = starts[j], starts[j + 1] - starts[j]
            while count > 0:
                half = count >> 1
                at += (count - half) * (points[at + half] < value)
                count = half
            if categorical[j]:
                codes[i, j] = at - starts[j] + 2 if at < starts[j + 1] and points[at] == value else 1
            else:
                codes[i, j] = at - starts[j] + 1
            if value != value:
                codes[i, j] = 0
