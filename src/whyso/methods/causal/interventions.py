"""Setting one feature in every row, and the mean of what the model then says."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.polynomial import legendre

from whyso.core.arrays import Floats, Ints, slices
from whyso.core.errors import InputError
from whyso.core.progress import progress
from whyso.core.results import Curve, Effects
from whyso.core.settings import settings
from whyso.core.table import Table
from whyso.core.work import run
from whyso.engine.choice import bind
from whyso.engine.model import Model
from whyso.engine.parts.fills import categories_of
from whyso.methods.causal import regressor
from whyso.methods.causal.moments import sigma_rows
from whyso.methods.grids import asked, plan, read_grid


@dataclass(frozen=True)
class Options:
    output: Any
    bins: int
    step: float | None
    """Of the second-order form; None for the mean over the rows."""
    regressor: bool


def effects(
    model: Model, table: Table, rows: Ints, features: Any, grid: Any, options: Options, covariance: Any = None
) -> Effects:
    """With ``covariance``, the table is one row: the mean."""
    singles, pairs = asked(table, features)
    if pairs:
        raise InputError("Causal effects are for single features. For a pair, use whyso.pdp.")
    grid = read_grid(grid)
    given, coded = {table.position(name) for name in grid}, categories_of(model, table)
    some, notes, weights = table.take(rows), [], None
    if options.step is not None:
        # Truth values have a mean, and sigma_rows refuses levels that are not numbers.
        coded = {j for j in coded if table.columns[j].levels is None and table.columns[j].dtype.kind != "b"}
        if coded:
            raise InputError(f"The model takes {table.names[min(coded)]!r} as a category, which has no mean.")
        sigma, weights = sigma_rows(some, covariance, options.step)
        some = replace(sigma, values=np.asarray(some.frame(some.values), np.float64))
    even = {
        j: _even_points(table, j, options.bins, covariance)
        for j in singles
        if j not in given | coded and table.columns[j].levels is None
    }
    if covariance is not None and even:
        notes.append("A feature's range is taken as its mean ± 2 standard deviations. grid gives another.")
    points = {table.names[j]: own for j, own in even.items() if own is not None} | dict(grid)
    names = [table.names[j] for j in singles]
    todo = plan(some, names, options.bins, points, by_likeness=False)
    whole, averaged = todo.table, np.arange(len(some))
    if weights is not None:
        whole, averaged = whole.extended(sigma.values)
    engine = bind(model, whole)
    chosen, outputs = engine.chosen(options.output)

    def curve(j: int) -> Curve:
        axis, labels, donors = todo.axes[j], todo.grid(j), todo.stops(j)
        mean = np.zeros((len(donors), len(chosen)))
        scatter = np.zeros((len(chosen), len(donors), len(donors)))
        origin = None
        for part in slices(len(averaged), settings().cells / (len(donors) * (engine.backend.outputs + 1))):
            lenders = np.broadcast_to(donors[:, None], (len(donors), part.stop - part.start))
            found = engine.backend.swap(averaged[part], np.array([j]), lenders)[..., chosen]
            mean += found.sum(axis=1) / len(averaged) if weights is None else weights[part] @ found
            # An effect is a difference between points, so a row's own level adds nothing to its error.
            found = found - found[:1]
            origin = found[:, :1].copy() if origin is None else origin
            scatter += (found - origin).transpose(2, 0, 1) @ (found - origin).transpose(2, 1, 0)
        assert origin is not None
        shift = (mean - mean[:1] - origin[:, 0]).T
        errors = (scatter / len(averaged) - shift[:, :, None] * shift[:, None]) / max(len(averaged) - 1, 1)
        kind = "nominal" if j in coded and axis.kind != "levels" else axis.kind
        measured = table.columns[j].levels is not None and table.columns[j].dtype.kind in "fMm"
        spanned = kind == "continuous" or ((measured or even.get(j) is not None) and len(labels) > 1)
        raw = Curve(
            feature=table.names[j],
            kind="continuous" if spanned else kind,
            grid=labels,
            values=mean,
            stderr=mean,
            counts=axis.counts if covariance is None else np.ones(len(labels)),
            missing_count=int(axis.missing.sum()),
        )
        return _centred(raw, errors if weights is None else errors * np.nan, options.regressor)

    with progress("Causal effects", len(averaged) * sum(len(todo.axes[j].cells) for j in singles)):
        curves = run(curve, singles, parallel=engine.backend.concurrent)
    source = "the given moments" if covariance is not None else f"the moments of {len(rows):,} rows"
    algorithm = f"the mean over {len(rows):,} rows" if weights is None else f"second order, from {source}"
    return Effects(
        method="Average causal effect",
        algorithm=algorithm + ", through a causal regressor" * options.regressor,
        exact=weights is None and len(rows) == len(table) and not options.regressor,
        curves=curves,
        surfaces=[],
        outputs=outputs,
        **engine.evidence(*todo.notes(len(rows), len(table)), *notes),
    )


def _even_points(table: Table, j: int, bins: int, covariance: Any) -> Floats | None:
    """None for a column with few whole numbers, or with one value, which is set to those that it has."""
    cells = table.cells(j, slice(None))
    if covariance is not None:
        return cells[0] + np.linspace(-2, 2, bins + 1) * np.sqrt(covariance[j, j])
    cells = np.unique(cells[np.isfinite(cells)])
    integral = not (cells % 1).any()
    if len(cells) < 2 or (integral and cells[-1] - cells[0] <= bins):
        return None
    points = np.linspace(cells[0], cells[-1], bins + 1)
    return points.round() if integral else points


def _centred(raw: Curve, errors: Floats, regress: bool) -> Curve:
    """From expectations, with any missing level last, and their covariances (outputs, points, points)."""
    count, total, positions = len(raw.grid), len(raw.values), _positions(raw)
    averaging = np.full(count, 1 / max(count, 1))
    if positions is not None and raw.kind == "continuous":
        averaging = np.convolve(np.diff(positions), [0.25, 0.25])  # the trapezoid rule
    values, stderr, baseline, polynomials = np.empty_like(raw.values), np.empty_like(raw.values), [], []
    for k, (expected, error) in enumerate(zip(raw.values.T, errors, strict=True)):
        linear, level, doubt = np.eye(total), np.pad(averaging, (0, total - count)), np.zeros(total)
        if regress and positions is not None and count > 3:
            solver, doubt[:count] = regressor.fit(positions, expected[:count])
            linear[:count, :count] = legendre.legvander(positions, len(solver) - 1) @ solver
            level[:count] = solver[0]
            polynomials.append(solver @ expected[:count])
        level = level if count else np.ones(total)
        fitted, linear = linear @ expected, linear - level
        values[:, k] = fitted - level @ expected
        stderr[:, k] = np.sqrt(((linear @ error) * linear).sum(1).clip(0) + doubt)
        baseline.append(level @ expected)
    return replace(
        raw,
        values=values[:count],
        stderr=stderr[:count],
        missing=values[count] if total > count else None,
        missing_stderr=stderr[count] if total > count else None,
        baseline=np.array(baseline),
        coefficients=polynomials or None,
    )


def _positions(curve: Curve) -> Floats | None:
    """The points from -1 to 1, if they are numbers or dates."""
    points = pd.Series(curve.grid).infer_objects()
    if curve.kind == "nominal" or len(points) < 2 or points.dtype.kind not in "iufMm":
        return None
    return np.asarray(2 * ((points - points.iloc[0]) / (points.iloc[-1] - points.iloc[0])) - 1, np.float64)
