"""Where a transformer's attention goes. That is not what its output depends on (docs/transformers.md)."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from whyso.core.arrays import Floats
from whyso.core.errors import InputError, unknown
from whyso.core.progress import progress
from whyso.core.results import Attribution
from whyso.neural import chains, in_context, lrp_table
from whyso.neural.explaining import explain
from whyso.neural.passes import Passes
from whyso.neural.problem import Found
from whyso.neural.reading import Given
from whyso.neural.reading_attention import Seen, attention_of, by_cell, readers, source_of

_Score = Callable[[Passes, int, list[Seen]], Floats]
"""(outputs or 1, tokens), for one row."""


def _by_attention(
    method: str, algorithm: str, given: Given, score: _Score, heads: bool = False
) -> Attribution:
    if given.background is not None or given.layer is not None:
        raise InputError(f"background and layer have no meaning for {method.lower()}.")

    def solve(passes: Passes) -> Found:
        problem, values, special, by_head = passes.problem, [], [], []
        with progress(method, len(problem)):
            for row in range(len(problem)):
                calls = (
                    in_context.over_rows(passes, row) if given.to == "rows" else [attention_of(passes, row)]
                )
                scores = np.mean([score(passes, row, seen) for seen in calls], axis=0)
                cells, rest = by_cell(
                    problem, np.broadcast_to(scores, (passes.asked.shape[1], scores.shape[1]))
                )
                values.append(cells.T)
                special.append(rest)
                by_head += [np.mean([_by_head(passes, seen) for seen in calls], axis=0)] if heads else []
        return Found(np.array(values), special=np.array(special), algorithm=algorithm, heads=by_head or None)

    return replace(
        explain(method, given, solve, by_attention=True, fold=lambda _: False),
        unit="attention" if "Chefer" not in method else "relevance",
    )


def _by_head(passes: Passes, seen: list[Seen]) -> Floats:
    """(layers, heads, tokens): where the tokens that the output reads look in the source."""
    own = [one for one in seen if (one.asking, one.asked) == (seen[-1].asking, source_of(passes.problem))]
    rows = np.full((len(own), max(len(one.weights) for one in own), own[0].weights.shape[2]), np.nan)
    for depth, one in enumerate(own):
        rows[depth, : len(one.weights)] = readers(seen[-1]) @ one.weights
    return rows


def attention(
    model: Any,
    X: Any,
    *,
    output: Any = None,
    background: Any = None,
    tokenizer: Any = None,
    depth: int = -1,
    head: int | None = None,
    **more: Any,
) -> Attribution:
    """The attention of the tokens that the output reads. ``heads`` holds it for every layer and head.

    Args:
        depth: Which layer of attention over the input, from 0; by default the last.
        head: By default the mean of all.
    """

    def score(passes: Passes, row: int, seen: list[Seen]) -> Floats:
        every = _by_head(passes, seen)
        try:
            return np.nanmean(every[depth], axis=0)[None] if head is None else every[depth, head][None]
        except IndexError:
            raise InputError(f"The model has {every.shape[0]} layers of {every.shape[1]} heads.") from None

    algorithm = "the last layer" if depth == -1 else f"layer {depth}"
    algorithm += ", all heads" if head is None else f", head {head}"
    return _by_attention(
        "Attention", algorithm, Given(model, X, output, background, tokenizer, **more), score, True
    )


def rollout(
    model: Any, X: Any, *, output: Any = None, background: Any = None, tokenizer: Any = None, **more: Any
) -> Attribution:
    """The product of all layers' attention, each half residual (Abnar and Zuidema, 2020)."""

    def score(passes: Passes, row: int, seen: list[Seen]) -> Floats:
        return readers(seen[-1])[None] @ chains.rollout(
            [one.as_map() for one in seen], source_of(passes.problem)
        )

    return _by_attention(
        "Rollout", "the mean of the heads", Given(model, X, output, background, tokenizer, **more), score
    )


def attention_flow(
    model: Any, X: Any, *, output: Any = None, background: Any = None, tokenizer: Any = None, **more: Any
) -> Attribution:
    """The most that can flow through `rollout`'s weights to each token, as shares of the sum."""

    def score(passes: Passes, row: int, seen: list[Seen]) -> Floats:
        flows = chains.flow([one.as_map() for one in seen], source_of(passes.problem), readers(seen[-1]))
        return flows[None] / (flows.sum() or 1.0)

    return _by_attention(
        "Attention flow",
        "a maximum flow for each token",
        Given(model, X, output, background, tokenizer, **more),
        score,
    )


def chefer(
    model: Any,
    X: Any,
    *,
    output: Any = None,
    background: Any = None,
    tokenizer: Any = None,
    kind: str = "generic",
    **more: Any,
) -> Attribution:
    """Attention weighted by its gradient, and summed over the layers (Chefer, Gur and Wolf, 2021).

    Args:
        kind: ``"generic"`` weights the attention itself. ``"relevance"``, the earlier method, weights the
            relevance that LRP gives it.
    """
    if kind not in ("generic", "relevance"):
        raise unknown("kind", kind, ["generic", "relevance"])

    if more.get("to") == "rows":
        raise InputError("For training rows there are attention, rollout and attention_flow, but not chefer.")

    def score(passes: Passes, row: int, seen: list[Seen]) -> Floats:
        ruled = seen
        if kind == "relevance":
            plain, passes.rules = passes.rules, lrp_table.CHEFER
            ruled, passes.rules = attention_of(passes, row), plain
        rows = []
        for k, whole in enumerate(passes.prediction[row]):
            maps = []
            for one, other in zip(seen, ruled, strict=True):
                cells = one.weights * (one.slopes[k] if one.slopes else 0)
                # Relevance starts from 1, not from the output.
                cells = (
                    cells * other.slopes[k] / (whole or 1.0) if other is not one and other.slopes else cells
                )
                maps.append(one.as_map(cells.clip(0)))
            rows.append(readers(seen[-1]) @ chains.summed(maps, source_of(passes.problem)))
        return np.array(rows)

    return _by_attention(
        "Chefer", f"the {kind} method", Given(model, X, output, background, tokenizer, **more), score
    )
