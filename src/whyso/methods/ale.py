"""Accumulated local effects: each row moves only to the neighbouring values of a feature."""

from typing import Any

import numpy as np

from whyso.core.arrays import Floats, Ints
from whyso.core.errors import InputError, whole
from whyso.core.jit import kernel
from whyso.core.progress import progress
from whyso.core.results import Curve, Effects, Surface
from whyso.core.seeds import sample_rows
from whyso.core.table import Table
from whyso.core.work import run
from whyso.engine.backend import Backend
from whyso.engine.choice import bind, prepare
from whyso.methods.grids import Axis, Plan, plan


def ale(
    model: Any,
    X: Any,
    *,
    features: Any = None,
    output: Any = None,
    scale: str | None = None,
    bins: int = 20,
    grid: Any = None,
    max_rows: int = 100_000,
    seed: int = 0,
) -> Effects:
    """ALE (Apley and Zhu, 2020): for each feature a curve (points, outputs) with a band, centred on zero.

    Args:
        features: Names, and pairs of names for their interaction alone. By default every single feature.
        bins: A feature with more than twice as many values is cut into this many quantiles.
        grid: Your own points for some features: ``{"age": [20, 40, 60]}``.
        max_rows: With more rows than this, ``seed`` picks which to use.

    >>> import whyso
    >>> curve = whyso.ale(lambda X: 2 * X[:, 0], [[1], [2], [3]])["x0"]
    >>> curve.grid, curve.values[:, 0].round(9)
    (array([1, 2, 3]), array([-2.,  0.,  2.]))
    """
    adapted, table = prepare(model, Table.of(X), scale)
    some = table.take(sample_rows(len(table), whole("max_rows", max_rows, 1), seed))
    rows = np.arange(len(some))
    todo = plan(some, features, bins, grid, by_likeness=True)
    engine = bind(adapted, todo.table)
    chosen, outputs = engine.chosen(output)
    backend = engine.backend
    with progress("ALE", len(rows) * (1 + 2 * len(todo.singles) + 4 * len(todo.pairs))):
        own = backend.predict(rows).T.take(chosen, axis=0)
        curves = run(
            lambda j: _curve(backend, todo, todo.axes[j], rows, chosen, own),
            todo.singles,
            parallel=backend.concurrent,
        )
        surfaces = [_surface(backend, todo, i, rows, chosen) for i in range(len(todo.pairs))]
    return Effects(
        method="ALE",
        algorithm=f"differences between neighbouring values over {len(rows):,} rows",
        exact=len(rows) == len(table),
        curves=curves,
        surfaces=surfaces,
        outputs=outputs,
        **engine.evidence(*todo.notes(len(rows), len(table))),
    )


def _curve(backend: Backend, todo: Plan, axis: Axis, rows: Ints, chosen: Ints, own: Floats) -> Curve:
    """A row within an interval crosses it. A row at a level steps both down and up from it."""
    points, counts, name = len(axis.cells), axis.counts, todo.table.names[axis.column]
    continuous = axis.kind == "continuous"
    middle = int(counts.argmax()) if points else 0
    down = np.where(axis.missing, middle, np.maximum(axis.place - 1, 0))
    up = np.minimum(axis.place + (not continuous), points - 1).clip(0)
    if points:
        moved = backend.swap(rows, np.array([axis.column]), todo.points[np.array([down, up])])
        moved = moved.swapaxes(1, 2).take(chosen, axis=1)
    else:
        moved = np.array([own, own])
    sums = np.zeros((points, 5, len(own)))
    _add_moments(axis.place, own, moved, continuous, sums)
    at = axis.sizes[:, None]
    size = at[1:] if continuous else at[1:] + at[:-1]
    if (size == 0).any():
        ends = todo.grid(axis.column)[size.argmin() :][:2]
        raise InputError(
            f"No row has {name!r} from {ends[0]} to {ends[1]}. ALE needs rows all along its grid."
        )
    steps = (sums[1:, 0] + sums[:-1, 1]) / size
    scatter = np.maximum((sums[1:, 2] + sums[:-1, 3]) / size - steps**2, 0) / np.maximum(size - 1, 1)

    # Each point is a weighted sum of the steps. Steps that share the rows of a level are correlated.
    share = counts / max(counts.sum(), 1)
    reach = np.tri(points, points - 1 if points else 0, -1)
    reach -= share @ reach
    variance = reach**2 @ scatter
    if not continuous:
        inner, before, after = sums[1:-1], steps[:-1], steps[1:]
        shared = inner[:, 4] - before * inner[:, 1] - after * inner[:, 0] + at[1:-1] * before * after
        variance += 2 * (reach[:, :-1] * reach[:, 1:]) @ (shared / (size[:-1] * size[1:]))
    values, stderr = reach @ steps, np.sqrt(np.maximum(variance, 0))

    gaps = int(axis.missing.sum())
    missing = missing_stderr = None
    if gaps:
        jumps = (own - moved[0]).T[axis.missing]
        missing = jumps.mean(axis=0) + (values[middle] if points else 0)
        missing_stderr = np.sqrt(
            jumps.var(axis=0) / max(gaps - 1, 1) + (stderr[middle] ** 2 if points else 0)
        )
    return Curve(
        feature=name,
        kind=axis.kind,
        grid=todo.grid(axis.column),
        values=values,
        stderr=stderr,
        counts=counts,
        missing_count=gaps,
        missing=missing,
        missing_stderr=missing_stderr,
    )


@kernel
def _add_moments(place: Ints, own: Floats, moved: Floats, continuous: bool, sums: Floats) -> None:
    """By place, the sums of a, b, a², b² and ab: a row's step a ends there, and its step b starts there."""
    for o in range(len(own)):
        for i in range(len(place)):
            k, below, above = place[i], moved[0, o, i], moved[1, o, i]
            if k >= 0:
                middle = above if continuous else own[o, i]
                a, b = middle - below, above - middle
                sums[k, 0, o] += a
                sums[k, 1, o] += b
                sums[k, 2, o] += a * a
                sums[k, 3, o] += b * b
                sums[k, 4, o] += a * b


def _surface(backend: Backend, todo: Plan, pair: int, rows: Ints, chosen: Ints) -> Surface:
    """Second differences, accumulated, less what they add to either feature's own effect."""
    from scipy.ndimage import distance_transform_edt

    (a, b), corners = todo.pairs[pair], todo.crossings[pair]
    names = todo.table.names[a], todo.table.names[b]
    both = (todo.axes[a].place >= 0) & (todo.axes[b].place >= 0)
    if not both.any():
        raise InputError(f"No row has a value for both {names[0]!r} and {names[1]!r}.")
    i, j = todo.axes[a].place[both], todo.axes[b].place[both]
    weights = todo.joint_counts(a, b)
    values = np.zeros((*corners.shape, len(chosen)))
    if min(corners.shape) > 1:
        i, j = np.maximum(i, 1), np.maximum(j, 1)
        donors = np.array([corners[i, j], corners[i - 1, j], corners[i, j - 1], corners[i - 1, j - 1]])
        found = backend.swap(rows[both], np.array([a, b]), donors)[..., chosen]
        size = np.zeros(corners.shape)
        np.add.at(size, (i, j), 1)
        second = found[0] - found[1] - found[2] + found[3]
        second[np.abs(second) < 1e-13 * np.abs(found).max()] = 0  # rounding is no interaction
        np.add.at(values, (i, j), second)
        # A cell without rows takes the nearest one's interaction, per unit of area where there are units.
        area = np.outer(*(_widths(todo, column) for column in (a, b)))[..., None]
        density = values[1:, 1:] / np.maximum(size[1:, 1:, None], 1) / area
        nearest = distance_transform_edt(size[1:, 1:] == 0, return_distances=False, return_indices=True)
        values[1:, 1:] = (density[tuple(nearest)] * area).cumsum(axis=0).cumsum(axis=1)
        for surface, weight in ((values, weights), (values.swapaxes(0, 1), weights.T)):
            near = weight[1:] + weight[:-1] + 1e-12
            main = np.einsum("kl,klo->ko", near / near.sum(axis=1, keepdims=True), np.diff(surface, axis=0))
            surface[1:] -= main.cumsum(axis=0)[:, None]
        values -= np.tensordot(weights / weights.sum(), values, 2)
    return Surface(features=names, grid=(todo.grid(a), todo.grid(b)), values=values, counts=weights)


def _widths(todo: Plan, column: int) -> Floats:
    cells = todo.axes[column].cells
    plain = todo.table.columns[column].levels is None and np.isfinite(cells).all()
    return np.diff(cells) if plain else np.ones(len(cells) - 1)
