"""Gradients along the way from a reference to the input."""

from typing import Any

import numpy as np
from scipy import sparse

from whyso.core.arrays import Floats, Ints, slices
from whyso.core.errors import InputError, whole
from whyso.core.progress import progress
from whyso.core.results import Attribution
from whyso.core.seeds import generator, in_proportion
from whyso.core.settings import settings
from whyso.neural.averaging import Mean, base_value, references_for
from whyso.neural.explaining import explain
from whyso.neural.passes import Passes
from whyso.neural.problem import Found, pairs
from whyso.neural.reading import Given

_FIRST_STEPS = 16


def integrated_gradients(
    model: Any,
    X: Any,
    *,
    output: Any = None,
    background: Any = None,
    tokenizer: Any = None,
    tolerance: float = 0.01,
    budget: int = 512,
    background_size: int | None = None,
    seed: int = 0,
    **more: Any,
) -> Attribution:
    """The mean gradient on the straight way from the background, times the way (Sundararajan et al., 2017).

    Steps are halved where they miss most of the output's change, until the values sum to it.

    Args:
        tolerance: The remainder that may stay, as a share of the output's change.
        budget: The most gradients on one way. A note says if that did not suffice.
        background_size: The most rows of the background, each of which has a way of its own.

    >>> import torch
    >>> from whyso import neural
    >>> neural.integrated_gradients(torch.nn.Tanh(), torch.full((1, 1), 9.0)).values.round(2)
    array([[[1.]]])
    """
    if not 0 <= tolerance < 1:
        raise InputError(f"tolerance must be a share of at least 0 and below 1, got {tolerance!r}.")

    def solve(passes: Passes) -> Found:
        problem, most = passes.problem, whole("budget", budget, 3)
        used, unseen, note = references_for(problem, 2**11, background_size, seed)
        rows, references = pairs(np.arange(len(problem)), used)
        mean, room = Mean(passes, len(used), bool(unseen)), settings().cells * settings().threads
        steps = missed = 0
        for some in slices(len(rows), room / (32 * problem.cells * passes.predict().shape[1])):
            ways = _Ways(passes, rows[some], references[some] if problem.references else None)
            with progress("Integrated gradients", 4 * _FIRST_STEPS * len(rows)):
                missed += ways.refine(tolerance, most)
            mean.add(rows[some], values=ways.integrals(), base=ways.values[ways.alpha == 0])
            steps += len(ways.alpha)
        short = (
            f"On {missed:,} of {len(rows):,} ways, {most:,} gradients left more than the tolerance. "
            "Raise budget, unless the output jumps."
        )
        return mean.found(
            unseen,
            algorithm=f"{steps / len(rows):.0f} gradients on each way from {problem.fill}",
            note=f"{note} {short * bool(missed)}".strip(),
            shape=passes.shape,
            exact=False,
        )

    given = Given(model, X, output, background, tokenizer, **more)
    return explain("Integrated gradients", given, solve, compared=True, fold=lambda _: True)


class _Ways:
    """Points on several ways, ordered by way and then along it, with the trapezoid rule between them.

    The output at each point is known, and so is every step's error.
    """

    def __init__(self, passes: Passes, rows: Ints, references: Ints | None) -> None:
        self.passes, self.rows, self.references = passes, rows, references
        self.way, self.alpha = np.empty(0, np.intp), np.empty(0)
        self.values = self.rates = np.empty((0, passes.asked.shape[1]))
        self._shares: list[Any] = []
        self._arrival: Ints = np.empty(0, np.intp)
        """For each point, its position among the shares, which stay in the order of their computation."""

    def refine(self, tolerance: float, most: int) -> int:
        """The number of ways that stay above the tolerance."""
        first = np.linspace(0, 1, min(_FIRST_STEPS + 1, most))
        self._add(*pairs(np.arange(len(self.rows)), first))
        while True:
            way, width, starts = self.way[:-1], np.diff(self.alpha).clip(0), np.flatnonzero(self.alpha == 0)
            rise = np.diff(self.values, axis=0) * (width > 0)[:, None]
            errors = rise - width[:, None] * (self.rates[1:] + self.rates[:-1]) / 2
            change, total, travel = (np.add.reduceat(part, starts) for part in (rise, errors, np.abs(rise)))
            # Where the output ends as it began, its change is no yardstick.
            allowed = (
                tolerance * np.maximum(np.abs(change), travel / 10)
                + 1e-6 * np.abs(self.values[starts])
                + 1e-30
            )
            counts, open_ = np.bincount(self.way), (np.abs(total) > allowed).any(axis=1)
            wanted = np.minimum(most - counts, counts // 4) * open_
            if not wanted.any():
                return int(open_.sum())
            worst = np.lexsort((-(np.abs(errors) / allowed[way]).max(axis=1) - width * 1e-9, way))
            halved = worst[(np.arange(len(worst)) - starts[way] < wanted[way]) & (width[worst] > 0)]
            self._add(way[halved], self.alpha[halved] + width[halved] / 2)

    def _add(self, way: Ints, alpha: Any) -> None:
        references = None if self.references is None else self.references[way]
        batches = list(self.passes.run(self.rows[way], references, alpha=lambda some: alpha[some, None]))
        self._shares += [batch.shares for batch in batches]
        arrival = np.concatenate([self._arrival, len(self.way) + np.arange(len(way))])
        way, alpha = np.concatenate([self.way, way]), np.concatenate([self.alpha, alpha])
        order = np.lexsort((alpha, way))
        self.values = np.concatenate([self.values, *(batch.values for batch in batches)])[order]
        self.rates = np.concatenate(
            [self.rates, *(np.einsum("rco->ro", b.shares, dtype=float) for b in batches)]
        )[order]
        self.way, self.alpha, self._arrival = way[order], alpha[order], arrival[order]

    def integrals(self) -> Floats:
        """(ways, cells, outputs)"""
        width, total, start = np.diff(self.alpha, prepend=0, append=0).clip(0), 0, 0
        weights = (width[1:] + width[:-1]) / 2
        by_way = sparse.csc_array((weights.astype(self._shares[0].dtype), (self.way, self._arrival)))
        for shares in self._shares:
            total = total + by_way[:, start : start + len(shares)] @ shares.reshape(len(shares), -1)
            start = start + len(shares)
        return np.reshape(total, (len(self.rows), *self._shares[0].shape[1:]))


def expected_gradients(
    model: Any,
    X: Any,
    *,
    output: Any = None,
    background: Any = None,
    tokenizer: Any = None,
    budget: int = 200,
    seed: int = 0,
    **more: Any,
) -> Attribution:
    """Integrated gradients from ``budget`` random points towards the background (Erion et al., 2021)."""

    def solve(passes: Passes) -> Found:
        problem, rng = passes.problem, generator(seed, "expected gradients")
        rows, draws = pairs(np.arange(len(problem)), np.arange(whole("budget", budget, 2)))
        references = in_proportion(np.ones(max(1, problem.references)), budget, rng)
        alpha, mean = (np.arange(budget) + rng.random()) / budget, Mean(passes, budget, True)
        with progress("Expected gradients", len(rows)):
            known = references[draws] if problem.references else None
            for batch in passes.run(rows, known, alpha=lambda some: alpha[draws[some], None]):
                mean.add(rows[batch.some], values=batch.shares)
        algorithm = f"{budget:,} gradients on the ways from {problem.fill}"
        return mean.found(
            algorithm=algorithm, base=base_value(passes, np.unique(references)), shape=passes.shape
        )

    given = Given(model, X, output, background, tokenizer, **more)
    return explain("Expected gradients", given, solve, compared=True, fold=lambda _: True)
