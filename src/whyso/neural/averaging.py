"""Means over the background: which of its rows are used, and the error that this leaves."""

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from whyso.core.arrays import Floats, Ints
from whyso.core.errors import whole
from whyso.core.progress import progress
from whyso.core.seeds import sample_rows
from whyso.neural.passes import Batch, Passes
from whyso.neural.problem import Found, Problem, pairs
from whyso.neural.tracing.codes import CodesMet

MOST_REFERENCES, _LEAST_REFERENCES = 2048, 16


class Mean:
    """Each row's mean over several batches' rows, and its standard error."""

    def __init__(self, passes: Passes, count: int, spread: bool) -> None:
        self._rows, self._count, self._spread = len(passes.problem), count, spread
        self._sums: dict[str, Any] = {}

    def add(self, rows: Ints, **parts: Any) -> None:
        if self._spread:
            parts["squares"] = np.square(parts["values"], dtype=np.float64)
        cuts = [0, *((rows[1:] != rows[:-1] + 1).nonzero()[0] + 1).tolist(), len(rows)]
        for name, part in parts.items():
            if np.ndim(part):
                total = self._sums.get(name)
                total = self._sums[name] = np.zeros((self._rows, *part.shape[1:])) if total is None else total
                for start, stop in pairwise(cuts):  # runs of successive rows
                    total[rows[start] : rows[start] + stop - start] += part[start:stop]

    def found(self, unseen: float = 1.0, **fields: Any) -> Found:
        """``unseen`` is the share of the population that the sample leaves out."""
        means = {
            name: total / self._count if self._count > 1 else total for name, total in self._sums.items()
        }
        if self._spread:
            variance = np.maximum(means.pop("squares") - means["values"] ** 2, 0) / max(1, self._count - 1)
            means["stderr"] = np.sqrt(variance * unseen)
        return Found(**means | fields)


def references_for(problem: Problem, work: int, size: int | None, seed: int) -> tuple[Ints, float, str]:
    """The background's rows to use, the share of it that they leave out, and a note if they do.

    By default they are as many as have ``work`` cells.
    """
    count = max(1, problem.references)
    affordable = min(max(work // problem.cells, _LEAST_REFERENCES), MOST_REFERENCES)
    used = sample_rows(count, affordable if size is None else whole("background_size", size, 2), seed)
    note = f"{len(used):,} of the background's {count:,} rows are used; stderr counts that."
    return used, 1 - len(used) / count, note * (len(used) < count)


def over_references(
    passes: Passes,
    label: str,
    used: Ints,
    unseen: float,
    part: Callable[[Batch], dict[str, Any]],
    based: bool,
    **fields: Any,
) -> Found:
    """The mean of ``part`` over one pass of each row with each reference."""
    rows, references = pairs(np.arange(len(passes.problem)), used)
    mean = Mean(passes, len(used), bool(unseen))
    with progress(label, len(rows)):
        for batch in passes.run(rows, references if passes.problem.references else None, based=based):
            mean.add(rows[batch.some], **part(batch))
    return mean.found(unseen, shape=passes.shape, **fields)


def at_the_input(passes: Passes, label: str, part: Callable[[Batch], dict[str, Any]], **fields: Any) -> Found:
    """For a method that is linear in the reference: one pass with the background's mean, if it has one."""
    problem = passes.problem
    if problem.references > 1 and passes.layer is None and not problem.structured:
        means = {key: rows.mean(axis=0, keepdims=True) for key, rows in problem.background.items()}
        passes.problem, passes.averaged = replace(problem, background=means), True
        try:
            return over_references(passes, label, np.arange(1), 0.0, part, False, **fields)
        except CodesMet:
            pass
        finally:
            passes.problem, passes.averaged = problem, False
    used, unseen, note = references_for(problem, 2**13, None, 0)
    return over_references(passes, label, used, unseen, part, False, **{"note": note} | fields)


def base_value(passes: Passes, used: Ints) -> Floats:
    """(rows, outputs): the mean output for these references."""
    passes.predict()
    problem = passes.problem
    rows, references = pairs(np.arange(len(problem) if problem.structured else 1), used)
    mean = Mean(passes, len(used), False)
    for batch in passes.run(rows, references, alpha=lambda some: np.zeros((1, 1)), backward=False):
        mean.add(rows[batch.some], values=batch.values if problem.structured else batch.scores)
    means = mean.found().values
    return means if problem.structured else means[0][passes.asked]
