"""The conditions that a table offers: a limit at a round number, a level, or a missing value."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from whyso.core.arrays import Bools, Floats, Ints
from whyso.core.errors import InputError
from whyso.core.results.conditions import Condition
from whyso.core.schema import Column
from whyso.core.table import Table
from whyso.engine.choice import Engine
from whyso.engine.parts.fills import categories_of
from whyso.methods.grids import quantiles
from whyso.methods.rules.literals import Literals
from whyso.tables.scales import MOST_STEPS, known_order

_BINS = 128


@dataclass(frozen=True, eq=False)
class Bins:
    """One column's. The last is for missing values."""

    codes: Ints
    values: list[Any]
    """With an order, the limit at which each bin but the highest ends; without, each bin's level."""
    ordered: bool
    order: tuple[Any, ...] | None = None

    @property
    def size(self) -> int:
        return len(self.values) + 1 + self.ordered


class Vocabulary(Literals):
    """Limits are chosen from the rows ``usual``, and only ``columns`` get literals.

    With ``others``, a literal is there even if it only matters for some row that is not among the usual ones.
    """

    def __init__(self, engine: Engine, usual: Ints, columns: Iterable[int], others: bool = False) -> None:
        self.table, nominal = engine.table, categories_of(engine.model, engine.table)
        self.columns = list(columns)
        self._bins = [
            _binned(self.table.columns[j], self.table.cells(j, slice(None)), usual, j in nominal, not others)
            for j in self.columns
        ]
        self._seen = [np.bincount(bins.codes[usual], minlength=bins.size) > 0 for bins in self._bins]
        ranges = [
            (k, *ends)
            for k, (bins, seen) in enumerate(zip(self._bins, self._seen, strict=True))
            for ends in _ranges(bins, seen | others)
        ]
        super().__init__(
            np.column_stack([bins.codes for bins in self._bins]),
            np.array([bins.size for bins in self._bins]),
            np.array(ranges, np.intp).reshape(-1, 3),
        )

    def conditions(self, literals: Iterable[int], row: int | None = None) -> tuple[Condition, ...]:
        """Literals that all hold, as few conditions. ``row`` is one that meets them and may be unusual."""
        groups = self.by_column(literals).items()
        return tuple(one for k, own in groups for one in self._worded(k, self.bins_of(*own), row))

    def _worded(self, k: int, mask: Bools, row: int | None) -> list[Condition]:
        bins, seen, j = self._bins[k], self._seen[k].copy(), self.columns[k]
        if row is not None:
            seen[bins.codes[row]] = True
        condition = partial(Condition, feature=self.table.names[j], position=j)
        missing, inside = bool(mask[-1] & seen[-1]), np.flatnonzero(mask[:-1])
        if not bins.ordered:
            among, besides = (
                tuple(bins.values[i] for i in np.flatnonzero(side[:-1] & seen[:-1])) for side in (mask, ~mask)
            )
            if (mask & seen).sum() <= (~mask & seen).sum():
                return [condition(relation="in", value=among, missing=missing)]
            return [condition(relation="not in", value=besides, missing=bool(mask[-1] or not seen[-1]))]
        if not len(inside) or mask[:-1].all():
            return [condition(relation="not in" if len(inside) else "in", value=(), missing=missing)]
        ends = [(">", inside[0] - 1)] * (not mask[0]) + [("<=", inside[-1])] * (not mask[-2])
        return [
            condition(relation=r, value=bins.values[i], missing=missing, order=bins.order) for r, i in ends
        ]


def speaking_columns(table: Table, ignore: Any) -> list[int]:
    """The positions of the columns that rules may name."""
    silent = set(positions(table, ignore))
    if len(silent) == len(table.names):
        raise InputError("ignore names every column, which leaves nothing to make rules of.")
    return [j for j in range(len(table.names)) if j not in silent]


def positions(table: Table, names: Any) -> list[int]:
    """Of no column, one, or several."""
    if names is None:
        return []
    return [table.position(one) for one in ([names] if np.isscalar(names) else names)]


def _ranges(bins: Bins, seen: Bools) -> list[tuple[int, int]]:
    gap, filled = bins.size - 1, np.flatnonzero(seen).tolist()
    if not bins.ordered:
        return [(i, i + 1) for i in (filled[1:] if len(filled) <= 2 else filled)]
    cuts = [i + 1 for i in filled if i < gap][:-1]
    # "At most 5" has the opposite "above 5 or missing", so with missing values "above 5" is another literal.
    return [(0, i) for i in cuts] + ([(i, gap) for i in cuts] + [(gap, gap + 1)]) * bool(seen[-1])


def _binned(column: Column, cells: Floats, usual: Ints, nominal: bool, scales: bool) -> Bins:
    """With ``scales``, answers such as "never", "sometimes" and "often" get their order."""
    missing, order = column.missing(cells), None
    known = usual[~missing[usual]]
    if isinstance(column.dtype, pd.CategoricalDtype) and column.ordered:
        nominal, order = False, tuple(column.dtype.categories.tolist())
    elif scales and not column.ordered and column.levels is not None and len(column.levels) <= MOST_STEPS + 1:
        levels = np.unique(cells[~missing])
        names = as_python(column, levels)
        if len(names) > 2 and len(scale := known_order(names) or []) == len(names):
            ranks = np.array([*map(scale.index, names), len(scale)])
            return Bins(ranks[np.searchsorted(levels, cells)], scale[:-1], True, tuple(scale))
    numbers = as_numbers(column, cells, missing)
    if nominal or (numbers is not None and np.isin(numbers[known], (0, 1)).all()):
        levels = np.unique(cells[~missing])
        codes = np.where(missing, len(levels), np.searchsorted(levels, cells))
        return Bins(codes, as_python(column, levels), False)
    if numbers is None:
        distinct, counts = np.unique(cells[known], return_counts=True)
        cuts = distinct if len(distinct) <= _BINS else distinct[quantiles(counts, _BINS)]
        limits = as_python(column, cuts)
    else:
        cells, cuts = numbers, round_cuts(numbers[known], _BINS)
        limits = cuts.tolist()
    return Bins(np.where(missing, len(cuts) + 1, np.searchsorted(cuts, cells)), limits, True, order)


def as_python(column: Column, cells: Floats) -> list[Any]:
    return [v.item() if isinstance(v, np.generic) else v for v in pd.Series(column.decode(cells)).tolist()]


def as_numbers(column: Column, cells: Floats, missing: Bools) -> Floats | None:
    """The column's values, if they are numbers that float64 holds."""
    if column.levels is None:
        return cells
    known = column.levels.dropna()
    if pd.api.types.infer_dtype(known) not in ("integer", "floating", "mixed-integer-float"):
        return None
    values = np.append(known.to_numpy(np.float64), np.nan)
    return None if (abs(values) > 2**53).any() else values[np.where(missing, -1, cells).astype(np.intp)]


def round_cuts(values: Floats, bins: int) -> Floats:
    """Round numbers between the values, and one beyond each end. A very common value takes one bin only."""
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    if not len(distinct):
        return distinct
    marks = distinct if len(distinct) <= bins else distinct[quantiles(counts, bins)]
    gaps = np.diff(marks) if len(marks) > 1 else np.ones(1)
    marks = np.concatenate([[marks[0] - gaps[0]], marks, [marks[-1] + gaps[-1]]])
    return np.unique(roundest(marks[:-1], marks[1:]))


def roundest(low: Floats, high: Floats) -> Floats:
    """The number with the fewest digits from each ``low`` up to, but without, its ``high``."""
    best = low.copy()
    with np.errstate(all="ignore"):
        finest = np.nan_to_num(np.floor(np.log10(high - low)) - 1, posinf=0, neginf=0)
        for power, step in ((p, s) for p in range(5) for s in (1, 5)):
            # Dividing by a power of ten gives the float that prints short; multiplying by 0.1 does not.
            up, down = 10.0 ** np.maximum(finest + power, 0) * step, 10.0 ** np.maximum(-finest - power, 0)
            for nearest in (np.ceil, np.round):
                found = nearest(low * down / up) * up / down
                best = np.where((found >= low) & (found < high), found, best)
    return best + 0.0
