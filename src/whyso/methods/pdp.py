"""Partial dependence: every row is moved to every value of a feature."""

from typing import Any

import numpy as np

from whyso.core.arrays import Floats, Ints, slices
from whyso.core.errors import whole
from whyso.core.progress import progress
from whyso.core.results import Curve, Effects, Surface
from whyso.core.seeds import sample_rows
from whyso.core.settings import settings
from whyso.core.table import Table
from whyso.core.work import run
from whyso.engine.choice import bind, prepare
from whyso.methods.grids import plan


def pdp(
    model: Any,
    X: Any,
    *,
    features: Any = None,
    output: Any = None,
    scale: str | None = None,
    bins: int = 20,
    grid: Any = None,
    max_rows: int = 5000,
    seed: int = 0,
) -> Effects:
    """Partial dependence (Friedman, 2001): for each feature the mean output (points, outputs), with a band.

    ``individual`` (rows, points, outputs) holds each row's own curve (ICE). A pair's surface includes both
    features' own effects. The options are those of `whyso.ale`, which is safer for correlated features.

    >>> import whyso
    >>> whyso.pdp(lambda X: X[:, 0] * X[:, 1], [[1, 0], [2, 4]])["x0"].values[:, 0]
    array([2., 4.])
    """
    adapted, table = prepare(model, Table.of(X), scale)
    some = table.take(sample_rows(len(table), whole("max_rows", max_rows, 1), seed))
    rows = np.arange(len(some))
    todo = plan(some, features, bins, grid, by_likeness=False)
    engine = bind(adapted, todo.table)
    chosen, outputs = engine.chosen(output)

    def moved(columns: list[int], points: Ints) -> Floats:
        """(points, rows, outputs)"""
        donors = np.broadcast_to(points[:, None], (len(points), len(rows)))
        return engine.backend.swap(rows, np.array(columns), donors)[..., chosen]

    def curve(j: int) -> Curve:
        axis, count = todo.axes[j], len(todo.axes[j].cells)
        gaps = int(axis.missing.sum())
        found = moved([j], todo.stops(j))
        mean, stderr = found.mean(axis=1), found.std(axis=1) / np.sqrt(max(len(rows) - 1, 1))
        return Curve(
            feature=table.names[j],
            kind=axis.kind,
            grid=todo.grid(j),
            values=mean[:count],
            stderr=stderr[:count],
            counts=axis.counts,
            missing_count=gaps,
            missing=mean[count] if gaps else None,
            missing_stderr=stderr[count] if gaps else None,
            individual=found[:count].swapaxes(0, 1),
        )

    def surface(a: int, b: int, corners: Ints) -> Surface:
        values = np.empty((corners.size, len(chosen)))
        for some in slices(corners.size, settings().cells / (len(rows) * (engine.backend.outputs + 2))):
            values[some] = moved([a, b], corners.ravel()[some]).mean(axis=1)
        return Surface(
            features=(table.names[a], table.names[b]),
            grid=(todo.grid(a), todo.grid(b)),
            values=values.reshape(*corners.shape, len(chosen)),
            counts=todo.joint_counts(a, b),
        )

    points = sum(len(todo.axes[j].cells) for j in todo.singles) + sum(c.size for c in todo.crossings)
    with progress("Partial dependence", len(rows) * points):
        curves = run(curve, todo.singles, parallel=engine.backend.concurrent)
        surfaces = [surface(*pair, corners) for pair, corners in zip(todo.pairs, todo.crossings, strict=True)]
    return Effects(
        method="Partial dependence",
        algorithm=f"the mean over {len(rows):,} rows",
        exact=len(rows) == len(table),
        curves=curves,
        surfaces=surfaces,
        outputs=outputs,
        **engine.evidence(*todo.notes(len(rows), len(table))),
    )
