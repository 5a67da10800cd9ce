"""The points at which ALE and partial dependence look at a feature. They are real values of it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
from pandas.api.types import is_list_like

from whyso.core.arrays import Bools, Floats, Ints, dense
from whyso.core.errors import InputError, listing, whole
from whyso.core.schema import Column
from whyso.core.table import Table

MOST_LEVELS = 100
"""A nominal feature's curve has its commonest levels."""


@dataclass(frozen=True, eq=False)
class Axis:
    column: int
    kind: str
    cells: Floats
    """(points,)"""
    place: Ints
    """(rows,): the row's level, or the point that ends its interval; -1 if it has none."""
    missing: Bools
    """(rows,)"""
    gap: float
    """The cell of a missing value, if there is one."""
    levels_left_out: int = 0
    along: Any = None
    """(rows,): how far along its interval the row lies, from 0 to 1."""

    @cached_property
    def sizes(self) -> Ints:
        """(points,): the rows in each place."""
        return np.bincount(self.place + 1, minlength=len(self.cells) + 1)[1:]

    @property
    def shares(self) -> list[tuple[Ints, Any]]:
        """Each row's points, counted from 1, and its share in them: more in an interval's nearer end."""
        if self.kind != "continuous":
            return [(self.place + 1, np.ones(len(self.place)))]
        return [(self.place + 1, self.along), (np.maximum(self.place, 0), 1 - self.along)]

    @property
    def counts(self) -> Floats:
        """(points,): the rows at each point."""
        return np.sum([np.bincount(at, share, len(self.cells) + 1)[1:] for at, share in self.shares], axis=0)


@dataclass(frozen=True, eq=False)
class Plan:
    """What to compute, on a table that ends in the grids' rows."""

    table: Table
    axes: dict[int, Axis]
    singles: list[int]
    pairs: list[tuple[int, int]]
    points: Ints
    """Row ``points[k]`` holds every feature's k-th point; the last holds every feature's missing value."""
    crossings: list[Ints]
    """For each pair, the rows (points, points) that hold both features' points."""

    def grid(self, column: int) -> Any:
        return self.table.columns[column].labels(self.axes[column].cells)

    def stops(self, column: int) -> Ints:
        """The rows that hold the feature's points, and then its missing value if some row has that."""
        axis = self.axes[column]
        own = self.points[: len(axis.cells)]
        return np.append(own, self.points[-1]) if axis.missing.any() else own

    def joint_counts(self, a: int, b: int) -> Floats:
        first, second = self.axes[a], self.axes[b]
        counts = np.zeros((len(first.cells) + 1, len(second.cells) + 1))
        for (i, one), (j, other) in product(first.shares, second.shares):
            np.add.at(counts, (i, j), one * other)
        return counts[1:, 1:]

    def notes(self, rows: int, of: int) -> list[str]:
        cut = [self.table.names[j] for j, axis in self.axes.items() if axis.levels_left_out]
        levels = f"Only the {MOST_LEVELS} commonest levels of {listing(cut)} are shown." if cut else ""
        return [levels, sampling_note(rows, of)]


def sampling_note(used: int, count: int) -> str:
    return f"{used:,} of the {count:,} rows were used, chosen at random." if used < count else ""


def plan(table: Table, features: Any, bins: int, grid: Any, *, by_likeness: bool) -> Plan:
    """``by_likeness`` puts nominal levels whose rows are alike next to each other."""
    whole("bins", bins, 1)
    singles, pairs = asked(table, features)
    wanted = dict.fromkeys([*singles, *(j for pair in pairs for j in pair)])
    given = {table.position(name): values for name, values in read_grid(grid).items()}
    if idle := [table.names[j] for j in given if j not in wanted]:
        raise InputError(f"grid names {listing(idle)}, which is not among features.")
    axes, columns = {}, list(table.columns)
    for j in wanted:
        columns[j], points = _given(columns[j], given[j]) if j in given else (columns[j], None)
        axes[j] = _axis(j, columns[j], table.cells(j, slice(None)).copy(), bins, points)
        if by_likeness and axes[j].kind == "nominal" and j not in given and len(axes[j].cells) > 2:
            axes[j] = _alike_together(axes[j], table)

    first = dense(table.values[:1])
    blocks = [np.repeat(first, max(len(axis.cells) for axis in axes.values()) + 1, axis=0)]
    for j, axis in axes.items():
        blocks[0][: len(axis.cells), j] = axis.cells
        if axis.missing.any():
            blocks[0][-1, j] = axis.gap
    for a, b in pairs:
        block = np.repeat(first, len(axes[a].cells) * len(axes[b].cells), axis=0)
        block[:, a] = np.repeat(axes[a].cells, len(axes[b].cells))
        block[:, b] = np.tile(axes[b].cells, len(axes[a].cells))
        blocks.append(block)
    table, added = replace(table, columns=tuple(columns)).extended(np.concatenate(blocks))
    along, *crossed = np.split(added, np.cumsum([len(block) for block in blocks])[:-1])
    shapes = [(len(axes[a].cells), len(axes[b].cells)) for a, b in pairs]
    return Plan(table, axes, singles, pairs, along, list(map(np.reshape, crossed, shapes)))


def read_grid(grid: Any) -> Mapping[Any, Any]:
    if not isinstance(grid, Mapping | None):
        raise InputError('grid must map features to their points, as in {"age": [20, 40, 60]}.')
    return grid or {}


def asked(table: Table, features: Any) -> tuple[list[int], list[tuple[int, int]]]:
    if features is None:
        return list(range(len(table.names))), []
    singles, pairs = [], []
    for one in [features] if np.isscalar(features) else features:
        if isinstance(one, tuple | list) and one not in table.names:
            pair = tuple(table.position(name) for name in one)
            if len(set(pair)) != 2 or len(pair) != 2:
                raise InputError(f"A pair in features must name two different features, got {one!r}.")
            pairs.append((pair[0], pair[1]))
        else:
            singles.append(table.position(one))
    if not singles and not pairs:
        raise InputError("features is empty. Name some features, or leave it out for all.")
    return list(dict.fromkeys(singles)), list(dict.fromkeys(pairs))


def _given(column: Column, values: Any) -> tuple[Column, Floats]:
    """The cells of a user's grid, and the column in a dtype that can hold them."""
    if column.levels is not None:
        values = values if is_list_like(values) else [values]
        known = {level: cell for cell, level in enumerate(column.levels.dropna())}
        if strange := [value for value in values if value not in known]:
            raise InputError(f"The grid of {column.name!r} has {listing(strange)}, which no row has.")
        cells = np.array(list(dict.fromkeys(known[value] for value in values)), np.float64)
    else:
        cells = np.ravel(values)
        if cells.dtype.kind not in "biuf" or not np.isfinite(cells).all():
            raise InputError(f"The grid of {column.name!r} must hold finite numbers.")
        cells = cells.astype(np.float64)
        if column.dtype.kind != "f" and (cells.astype(column.dtype) != cells).any():
            column = replace(column, dtype=np.dtype(np.float64))
    if not len(cells):
        raise InputError(f"The grid of {column.name!r} is empty.")
    return column, np.unique(cells) if column.ordered else cells


def _axis(j: int, column: Column, cells: Floats, bins: int, points: Floats | None) -> Axis:
    missing = column.missing(cells)
    distinct, counts = np.unique(cells[~missing], return_counts=True)
    left_out = 0
    if points is None:
        points = distinct
        if not column.ordered:
            points = np.sort(distinct[np.argsort(-counts, kind="stable")[:MOST_LEVELS]])
            left_out = len(distinct) - len(points)
        elif len(distinct) > 2 * bins:
            points = distinct[quantiles(counts, bins)]
    all_on_points = len(distinct) <= len(points) and set(distinct) <= set(points)
    if not column.ordered or len(points) < 2 or all_on_points:
        order = np.argsort(points)
        place = np.append(order, -1)[np.searchsorted(points[order], cells)]
        place[np.append(points, np.nan)[place] != cells] = -1
        kind, along = "levels" if column.ordered else "nominal", None
    else:
        place = np.maximum(np.searchsorted(points, cells), 1)
        place[missing | (cells < points[0]) | (cells > points[-1])] = -1
        with np.errstate(invalid="ignore"):
            along = np.nan_to_num((cells - points[place - 1]) / (points[place] - points[place - 1]))
        kind = "continuous"
    return Axis(j, kind, points, place, missing, cells[missing.argmax()], left_out, along)


def quantiles(counts: Ints, bins: int) -> Ints:
    """Edges with equally many rows between them. A very common value counts for one bin only."""
    weights = counts.astype(np.float64)
    for _ in range(30):
        if weights.max() <= 1.01 * weights.sum() / bins:
            break
        weights = np.minimum(weights, weights.sum() / bins)
    total = weights.cumsum()
    inner = np.searchsorted(total, total[-1] * np.arange(1, bins) / bins)
    return np.unique(np.concatenate([[0, len(counts) - 1], inner]))


def _alike_together(axis: Axis, table: Table) -> Axis:
    """Levels in the order of the first principal component of their rows' mean ranks in the other columns."""
    placed = np.flatnonzero(axis.place >= 0)
    placed = placed[:: len(placed) * len(table.columns) // 2**17 + 1]
    others = np.delete(dense(table.values[placed]), axis.column, axis=1)
    place, levels = axis.place[placed], len(axis.cells)
    sizes = np.maximum(np.bincount(place, minlength=levels), 1)
    profile = np.zeros((levels, others.shape[1] + 1))
    for j, cells in enumerate(others.T):
        _, at, counts = np.unique(cells, return_inverse=True, return_counts=True)
        ranks = (counts.cumsum() - counts / 2) / len(at) - 0.5
        profile[:, j] = np.bincount(place, ranks[at], levels) / sizes
    vectors, lengths, _ = np.linalg.svd(profile - profile.mean(axis=0), full_matrices=False)
    score = vectors[:, 0] * lengths[0]
    order = np.argsort(score if score[0] <= score[-1] else -score, kind="stable")
    return replace(axis, cells=axis.cells[order], place=np.append(np.argsort(order), -1)[axis.place])
