"""Explaining an in-context model by its training rows.

A test row learns of a training row only by attending to it. So each pair gets a gate on that attention's
weights, which is 1 as the model runs and 0 for the reference, and attributions go to the gates.
"""

from contextlib import ExitStack
from typing import Any

import numpy as np
import torch

from whyso.core.errors import ModelError
from whyso.neural.passes import Passes
from whyso.neural.problem import Problem
from whyso.neural.reading_attention import Seen
from whyso.neural.tracing.attending import Attending


class Gated(torch.nn.Module):  # type: ignore[misc]
    """``inner`` of the other inputs, with ``gates`` (test rows, training rows). Test rows come last."""

    def __init__(self, inner: Any, known: int) -> None:
        super().__init__()
        self.inner, self.extra = inner, getattr(inner, "extra_rows", 0)
        self.known = known + self.extra
        if known == getattr(inner, "inducing", 0):
            raise ModelError(
                f"With just {known} training rows, this TabPFN's attention to them cannot be told."
            )
        self.seen: list[list[Any]] | None = None
        """Where to keep every map between rows: a list for each call of a network."""

    def forward(self, gates: Any, *others: Any) -> Any:
        count, known, met = len(gates), self.known, []
        if count == known:  # the two kinds of rows could not be told apart by their number
            return torch.cat(
                [self(*(one[some] for one in (gates, *others))) for some in (slice(1), slice(1, None))]
            )

        def visit(weights: Any, *_: Any) -> Any:
            queries, keys = weights.shape[-2:]
            if keys not in (known, known + count) or queries not in (count, known, known + count):
                return weights
            if self.seen is not None:
                self.seen[-1].append(weights.double().reshape(-1, queries, keys).mean(0).numpy(force=True))
            if queries == known:
                return weights
            met.append(True)
            edges = self.extra, keys - known, queries - count, 0
            return weights * torch.nn.functional.pad(gates.to(weights), edges, value=1.0).expand_as(weights)

        with Attending(visit, everywhere=True):
            answer = self.inner(*others)
        if not met:
            raise ModelError("No attention from the test rows to the training rows was found in this model.")
        return answer


def by_rows(problem: Problem, known: int, compared: bool) -> Problem:
    """The problem whose input is the gates."""
    others = [*problem.inputs.values(), *problem.fixed.values()]
    return Problem(
        model=problem.model,
        module=Gated(problem.module, known),
        inputs={0: np.ones((len(problem), known))},
        background={0: np.zeros((1, known))} if compared else {},
        output=problem.output,
        every_output=True,
        fixed=dict(enumerate(others, 1)),
        fill="a context that tells nothing",
    )


def over_rows(passes: Passes, row: int) -> list[list[Seen]]:
    """For each call of a network: one test row's attention to the training rows, and theirs to each other."""
    gated = passes.problem.module
    calls: list[list[Any]] = [[]]
    gated.seen = calls
    with ExitStack() as stack:
        stack.callback(setattr, gated, "seen", None)
        for network in getattr(gated.inner, "networks", ()):
            stack.enter_context(network.register_forward_pre_hook(lambda *_: calls.append([])))
        list(passes.run(np.array([row]), backward=False))
    return [_streams(maps, gated.known) for maps in calls if maps]


def _streams(maps: list[Any], known: int) -> list[Seen]:
    seen: list[Seen] = []
    among: list[Seen] = []
    for weights in maps:
        if len(weights) != 1:
            among = [Seen(weights[None, :known, :known], 0, 0)]
        if len(weights) != known:  # the test row sees the training rows as they were before this layer
            seen += [Seen(weights[None, -1:, :known], "test", 0, [np.ones((1, 1, known))]), *among]
            among = []
    return seen if seen[-1].asking == "test" else seen[:-1]
