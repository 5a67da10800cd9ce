"""SHAP interaction values."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from whyso.core.arrays import Floats, Ints, slices
from whyso.core.errors import InputError, whole
from whyso.core.progress import progress
from whyso.core.results import Interactions
from whyso.core.results.interactions import MOST_CELLS
from whyso.core.settings import settings
from whyso.games import design, pairs
from whyso.methods.coalitions import ENUMERATED, MOST_MASK_CELLS, evaluate, over_part
from whyso.methods.shap import Problem, pose


def shap_interactions(
    model: Any,
    X: Any,
    *,
    background: Any = None,
    output: Any = None,
    scale: str | None = None,
    groups: Any = None,
    top: int | None = None,
    budget: int | None = None,
    seed: int = 0,
) -> Interactions:
    """Shapley interaction values (Lundberg, Erion and Lee, 2018), as (rows, features, features, outputs).

    A feature's row of the matrix sums to its Shapley value. They are exact for linear and tree models and
    for few features, and otherwise estimates with ``stderr``. Most options are those of `whyso.shap`.

    Args:
        top: Keep only this many pairs, those with the largest mean size, in ``pairs`` and ``pair_values``.
        budget: Coalitions for each row. By default 4,096, or about four times the features squared.

    >>> import whyso
    >>> result = whyso.shap_interactions(lambda X: X[:, 0] * X[:, 1], [[2, 3]], background=[[0, 0]])
    >>> result.values[0, :, :, 0]
    array([[0., 3.],
           [3., 0.]])
    """
    problem = pose(model, X, background, output, scale, groups, None, seed)
    rows, outputs = problem.rows, problem.engine.backend.outputs
    if len(problem.features) < 2:
        raise InputError("Interactions need at least two features.")
    budget = None if budget is None else whole("budget", budget, 1)
    way = _closed(problem) if problem.solver else _by_coalitions(problem, budget)
    count = len(way.pairs) if top is None else min(whole("top", top, 1), len(way.pairs))
    if len(rows) * count * len(problem.outputs) > MOST_CELLS:
        raise InputError(
            f"{count:,} pairs for {len(rows):,} rows would take over 2 GB. Keep the largest with top=."
        )

    chunks = slices(len(rows), settings().cells / (way.cells * outputs))
    kept: Any = slice(None)
    ranked = top is not None and len(chunks) > 1  # all pairs do not fit in memory, so a first pass ranks them
    values = np.empty((len(rows), len(problem.features), outputs))
    by_pair, stderr = (np.zeros((len(rows), count, len(problem.outputs))) for _ in range(2))
    with progress("SHAP interactions", way.work * len(rows) * (1 + ranked)):
        if ranked:
            sizes = (np.abs(problem.picked(way.solve(rows[some])[1])).sum(axis=0) for some in chunks)
            kept = _largest(sum(sizes), count)
        for some in chunks:
            alone, found, variance = way.solve(rows[some])
            if top is not None and not ranked:
                kept = _largest(np.abs(problem.picked(found)).sum(axis=0), count)
            by_pair[some] = problem.picked(found)[:, kept]
            if variance is None:
                values[some] = alone
            else:
                stderr[some] = np.sqrt(problem.picked(variance)[:, kept])
    if problem.solver:
        shap = problem.exactly(X, problem.engine.table, rows, values)
    else:
        shap = problem.shap(X, way.budget)
    cut = f"These are the largest {count:,} of {len(way.pairs):,} pairs. The rest count towards each feature."
    return Interactions(
        method="SHAP interactions",
        algorithm=way.algorithm,
        exact=way.algorithm.startswith("exact") and shap.exact,
        shap=shap,
        pairs=way.pairs[kept],
        pair_values=by_pair,
        pair_stderr=stderr,
        **problem.engine.evidence(way.note, cut * (count < len(way.pairs))),
    )


@dataclass(frozen=True, eq=False)
class _Way:
    algorithm: str
    pairs: Ints
    solve: Callable[[Ints], tuple[Any, Floats, Floats | None]]
    """For some rows: their Shapley values or None, their pairs, and the pairs' variances or None."""
    cells: int
    """Of memory, for a row and an output."""
    work: float
    budget: int | None = None
    note: str = ""


def _largest(sizes: Any, count: int) -> Ints:
    return np.argsort(-sizes.sum(axis=1), kind="stable")[:count]


def _closed(problem: Problem) -> _Way:
    solver, encoded = problem.solver, problem.engine.backend.encoded
    assert solver is not None
    cells = len(solver.pairs) + len(problem.features)
    return _Way(
        solver.algorithm,
        solver.pairs,
        lambda rows: (*solver.solve(encoded, rows, True), None),
        cells,
        solver.work(1),
    )


def _by_coalitions(problem: Problem, budget: int | None) -> _Way:
    count, engine = len(problem.features), problem.engine
    least = min(2**count - 2, pairs.LEAST_DRAWS * pairs.draw_size(count))
    budget = max(4096, least) if budget is None else whole("budget", budget, least)
    if min(budget, 2**count) * count > MOST_MASK_CELLS:
        raise InputError(
            f"Interactions of {count:,} features by {budget:,} coalitions are too many to estimate. "
            "Join columns with groups=."
        )
    enumerated = design.covers(count, budget)
    if enumerated:
        masks = np.vstack([np.zeros(count, bool), design.all_coalitions(count), np.ones(count, bool)])
    else:
        masks = pairs.sample(count, budget // pairs.draw_size(count), problem.seed)
    used = problem.stand_in(budget)
    assert used is not None and problem.background is not None

    def solve(rows: Ints) -> tuple[None, Floats, Floats]:
        worth = evaluate(engine.backend, rows, used, masks, problem.owners[None])
        flat = worth.reshape(len(rows), len(masks), -1)
        by_part = pairs.exact(flat) if enumerated else pairs.estimate(masks, flat)[0]
        by_part = by_part.reshape(len(rows), -1, *worth.shape[2:])
        sampling = 0.0 if enumerated else pairs.estimate(masks, worth.mean(axis=2))[1]
        return None, by_part.mean(axis=2), used.variance(by_part) + sampling

    algorithm = ENUMERATED if enumerated else f"second differences over {len(masks):,} coalitions"
    return _Way(
        over_part(algorithm, used),
        np.transpose(np.triu_indices(count, 1)),
        solve,
        len(masks) * len(used.rows),
        len(masks) * used.rows.size,
        budget,
        used.note(len(problem.background)),
    )
