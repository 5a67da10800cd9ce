"""Causal effects in a sequence model: of a feature at an earlier step, on the output at the last."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from whyso.core.arrays import Floats, Ints
from whyso.core.errors import InputError, ModelError, locate, whole
from whyso.core.results import Effects
from whyso.core.table import Table
from whyso.engine.model import Model, is_module
from whyso.engine.parts.arrays import as_array
from whyso.methods.causal.interventions import Options, effects
from whyso.methods.grids import read_grid

_PROBES, _FAINT = 64, 0.01


def of_sequences(
    source: Any, X: Any, rows: Ints, features: Any, grid: Any, lags: Any, feedback: bool, options: Options
) -> Effects:
    """Each sequence is one row of a table, whose columns are named like ``x0[t-2]``."""
    cells, feed = as_array("X", X)
    count, steps, width = cells.shape
    last_output = _last_output(source, feed)
    names = [f"x{j}" for j in range(width)]
    asked = names if features is None else [features] if np.isscalar(features) else features
    asked = [names[locate("feature", one, names)] for one in asked]
    points = {names[locate("feature", one, names)]: own for one, own in read_grid(grid).items()}
    cells = cells.astype(np.float64) if feedback and cells.dtype.kind != "f" else cells
    table = Table.of(cells.reshape(count, -1)).renamed(
        [_name(name, lag) for lag in reversed(range(steps)) for name in names]
    )

    def after(lag: int) -> Model:
        """The model on flat rows, with the steps after ``lag`` made anew if they are its own output."""

        def call(flat: Any) -> Floats:
            batch = flat.reshape(len(flat), steps, width).copy()
            for step in range(steps - lag, steps) if feedback else ():
                batch[:, step] = _next_step(last_output(batch[:, :step]), len(batch), width)
            return last_output(batch)

        return Model(call, "prediction", call)

    if feedback:
        after(min(1, steps - 1))(table.build(table.values[[0, 0]]), 2)  # refuses other outputs early
    notes = []
    if lags is None:
        lags = range(_look_back(after, table.take(rows[:_PROBES]), steps, width) + 1)
        notes = [
            f"Steps more than {lags[-1]} back are left out: each has under {_FAINT:.0%} of the top effect."
        ]
    lags = sorted({whole("Each of lags", lag, 0) for lag in np.ravel(lags).tolist()})
    if not lags or lags[-1] >= steps:
        raise InputError(f"lags must lie from 0, the last step, to {steps - 1}, got {lags}.")
    # With feedback each lag has a model of its own, so it needs a run of its own.
    runs = [[lag] for lag in lags] if feedback else [lags]
    found = []
    for some in runs:
        columns = [_name(name, lag) for lag in some for name in asked]
        own_grid = {_name(name, lag): own for lag in some for name, own in points.items()}
        found.append(effects(after(some[0]), table, rows, columns, own_grid, options))
    later = "the model's own outputs" if feedback else "as observed"
    return replace(
        found[0],
        algorithm=f"{found[0].algorithm.replace('rows', 'sequences')}, with later steps {later}",
        curves=[curve for one in found for curve in one.curves],
        notes=found[0].notes + notes * (len(lags) < steps),
    )


def _name(feature: str, lag: int) -> str:
    return f"{feature}[t-{lag}]" if lag else f"{feature}[t]"


def _last_output(source: Any, feed: Any) -> Callable[[Any], Any]:
    if not callable(source) or hasattr(source, "fit"):
        raise ModelError(
            "For sequences, model must be a torch module or a function of (sequences, steps, features)."
        )
    if is_module(source) and getattr(source, "batch_first", True) is False:
        raise ModelError("This module takes the steps first. Make it with batch_first=True.")

    def forward(batch: Any) -> Any:
        if not is_module(source):
            return source(feed(batch) if feed else batch)
        from whyso.engine.torch_model import as_tensor, evaluating

        with evaluating(source):
            return source(as_tensor(source, batch))

    def last(batch: Any) -> Any:
        answer = forward(batch)
        answer = answer[0] if isinstance(answer, tuple) else answer  # a recurrent layer adds its state
        answer = answer.detach().cpu().double().numpy() if hasattr(answer, "detach") else np.asarray(answer)
        return answer[:, -1] if answer.ndim == 3 else answer

    return last


def _next_step(answer: Any, count: int, width: int) -> Floats:
    if answer.size != count * width:
        raise ModelError(
            f"With feedback the output is the next step, of {width} values. It has shape {answer.shape}."
        )
    return answer.reshape(count, width)


def _look_back(after: Callable[[int], Model], table: Table, steps: int, width: int) -> int:
    """The last lag at which another sequence's step changes the output by more than a trace."""
    changes = np.zeros(steps)
    for lag in range(steps):
        moved, step = table.values.copy(), slice((steps - lag - 1) * width, (steps - lag) * width)
        moved[:, step] = np.roll(moved[:, step], 1, axis=0)
        both = after(lag)(table.build(np.concatenate([table.values, moved])), 2 * len(moved))
        changes[lag] = abs(np.subtract(*np.split(both, 2))).mean()
    return int(np.flatnonzero(changes >= _FAINT * changes.max())[-1])
