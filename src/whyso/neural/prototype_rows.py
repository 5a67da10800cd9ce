"""A table's prototypes: a search among the values that each column can really take."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from whyso.core.arrays import Floats
from whyso.core.errors import InputError
from whyso.core.progress import advance, progress
from whyso.core.table import Table
from whyso.engine.columns import model_order
from whyso.engine.model import Model
from whyso.engine.parts.fills import categories_of

_GRID, _MOST_LEVELS, _MOST_COLUMNS, _SWEEPS = 4097, 64, 5000, 30
_STRIDES = np.concatenate([-(2 ** np.arange(12)), 2 ** np.arange(12)])


@dataclass(frozen=True)
class Aim:
    output: int
    logarithm: bool
    spread: float
    l2: float

    def worth(self, answers: Any) -> Any:
        return np.log(np.maximum(answers, 1e-300)) if self.logarithm else answers / self.spread


@dataclass(frozen=True, eq=False)
class _Choices:
    cells: Floats
    distances: Floats
    """From the mean, in standard deviations. A category's is that of a column that says yes or no to it."""
    ordered: bool

    @classmethod
    def of(cls, table: Table, j: int, category: bool) -> "_Choices":
        column, cells = table.columns[j], table.cells(j, slice(None))
        known = cells[~column.missing(cells) & np.isfinite(cells)]
        distinct, counts = np.unique(known if len(known) else cells[:1], return_counts=True)
        if category or len(distinct) == 1:
            common = np.argsort(-counts, kind="stable")[:_MOST_LEVELS]
            return cls(distinct[common], np.sqrt(counts.sum() / counts[common] - 1), False)
        if column.levels is None and len(distinct) > 2:
            grid = np.linspace(distinct[0], distinct[-1], _GRID)
            grid = grid if (distinct % 1).any() else grid.round()
            distinct = np.unique(grid.astype(column.dtype)).astype(np.float64)
        numeric = column.levels is not None and column.dtype.kind in "iuf"
        known, sizes = (column.labels(one).astype(float) if numeric else one for one in (known, distinct))
        return cls(distinct, (sizes - known.mean()) / known.std(), True)

    def around(self, own: int) -> Any:
        """``own`` first, so that a tie changes nothing."""
        if not self.ordered:
            return np.array([own, *range(len(self.cells))])
        return np.array([own, *np.unique((own + _STRIDES).clip(0, len(self.cells) - 1))])


def best_rows(
    model: Model, table: Table, aims: list[Aim], labels: list[Any]
) -> tuple[Floats, dict[str, Any]]:
    """The model's answers for the prototypes, and the fields of their result."""
    if len(table) < 2 or len(table.columns) > _MOST_COLUMNS:
        raise InputError(f"background must have several rows, and at most {_MOST_COLUMNS:,} columns.")
    categories = categories_of(model, table)
    columns = [_Choices.of(table, j, j in categories) for j in range(len(table.columns))]
    with progress("Prototypes", len(aims)):
        picks = [_search(model, table, columns, aim) for aim in aims]
    rows = np.array([[one.cells[k] for one, k in zip(columns, own, strict=True)] for own in picks])
    distances = np.array([[one.distances[k] for one, k in zip(columns, own, strict=True)] for own in picks])
    distances[:, sorted(categories)] = np.nan
    frame = table.frame(rows.copy(), pd.Index(labels, name="output", tupleize_cols=False))
    return ask(model, table, rows), {"rows": frame, "distances": distances}


def ask(model: Model, table: Table, rows: Floats) -> Floats:
    order = model_order(model.source, table)
    ordered = table if order is None else table.take(np.arange(1)).select(order)
    return model(ordered.build(rows.copy() if order is None else rows[:, order]), len(rows))


def _search(model: Model, table: Table, columns: list[_Choices], aim: Aim) -> list[int]:
    """From the typical row, one column at a time."""
    picks = [int(np.abs(one.distances).argmin()) for one in columns]
    row = np.array([one.cells[k] for one, k in zip(columns, picks, strict=True)])
    for _ in range(_SWEEPS):
        before = picks.copy()
        for j, column in enumerate(columns):
            tried = column.around(picks[j])
            rows = np.repeat(row[None], len(tried), axis=0)
            rows[:, j] = column.cells[tried]
            worth = aim.worth(ask(model, table, rows)[:, aim.output]) - aim.l2 * column.distances[tried] ** 2
            picks[j] = int(tried[worth.argmax()])
            row[j] = column.cells[picks[j]]
        if picks == before:
            break
    advance(1)
    return picks
