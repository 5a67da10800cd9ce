"""SHAP and LIME of texts, sequences and images, each of which has features of its own."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from whyso.core.arrays import Bools, Floats, Ints
from whyso.core.errors import InputError, whole
from whyso.core.progress import progress
from whyso.core.results import Attribution
from whyso.core.seeds import generator
from whyso.core.work import single_blas
from whyso.engine.parts.base import Parts, by_part
from whyso.games import design
from whyso.methods import surrogate
from whyso.methods.background import StandIn
from whyso.methods.coalitions import ENUMERATED, MOST_FEATURES, check_size, estimates, over_part

_LEAST_BUDGET = 254
_BUDGET_PER_PART = {"text": 8, "image": 10, "sequence": 32}


@dataclass(frozen=True, eq=False)
class _Answer:
    values: Floats
    stderr: Floats
    base: Floats
    fidelity: Floats | None = None


def shap_of_parts(parts: Parts, X: Any, output: Any, budget: int | None, seed: int) -> Attribution:
    counts = _counts(parts)
    if budget is None:
        budgets = np.maximum(_LEAST_BUDGET, _BUDGET_PER_PART[(parts.views or [])[0].kind] * counts)
    else:
        budgets = np.full(len(counts), whole("budget", budget, 1))
    check_size(int(counts.max()), int(budgets.max()))
    fills = parts.fills.shape[1]
    used = StandIn(np.zeros((fills, 1), np.intp), np.ones((fills, 1)), parts.left_out)

    def explain(i: int, outputs: Ints) -> _Answer:
        count, full = int(counts[i]), parts.whole[i, outputs]
        if not count:
            return _Answer(np.zeros((0, len(outputs))), np.zeros((0, len(outputs))), full)
        with single_blas():
            sample = None if design.covers(count, budgets[i]) else design.sample(count, int(budgets[i]), seed)
        masks = np.vstack([np.zeros(count, bool), sample.masks if sample else design.all_coalitions(count)])
        worth = parts.each(np.full(len(masks), i), _widened(parts, i, masks))[..., outputs]
        values, variance, between, _ = estimates(sample, worth[None, 1:], worth[0], full[None], used)
        return _Answer(values[0], np.sqrt(variance[0] + between[0]), worth[0].mean(axis=0))

    enumerated = all(map(design.covers, counts.tolist(), budgets.tolist()))
    algorithm = ENUMERATED if enumerated else f"paired sampling of up to {budgets.max():,} coalitions"
    algorithm = over_part(algorithm, used)
    with progress("SHAP", np.minimum(2.0 ** counts.clip(0, 62), budgets).sum() * fills):
        return _gathered(parts, X, output, explain, "SHAP", algorithm, exact=algorithm == ENUMERATED)


def lime_of_parts(parts: Parts, X: Any, output: Any, budget: int, keep: float, seed: int) -> Attribution:
    counts = _counts(parts)
    surrogate.check_size(int(counts.max()), budget)

    def explain(i: int, outputs: Ints) -> _Answer:
        rng = generator(seed, "lime", int(counts[i]))
        masks = rng.random((budget, counts[i]), np.float32) < keep
        fills = parts.fills[i, rng.integers(parts.fills.shape[1], size=budget)]
        keys = np.column_stack([fills, np.packbits(masks, axis=1)])
        _, first, inverse = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        answers = parts.ask(np.full(len(first), i), fills[first], _widened(parts, i, masks[first]))
        with single_blas():
            fit = surrogate.fit(masks, answers[:, outputs][inverse])
        return _Answer(fit.weights, fit.stderr, fit.intercept, fit.fidelity)

    algorithm = f"a linear surrogate on {budget:,} samples"
    with progress("LIME", np.minimum(2.0 ** counts.clip(0, 62) * parts.fills.shape[1], budget).sum()):
        return _gathered(parts, X, output, explain, "LIME", algorithm, exact=False)


def _counts(parts: Parts) -> Ints:
    counts = parts.playing.sum(axis=1)
    if counts.max() > MOST_FEATURES:
        raise InputError(
            f"An input has {counts.max():,} parts, and this method takes at most {MOST_FEATURES:,}. Shorten "
            "the text, or choose larger groups of pixels."
        )
    return counts


def _widened(parts: Parts, i: int, masks: Bools) -> Bools:
    wide = np.ones((len(masks), parts.playing.shape[1]), bool)
    wide[:, parts.playing[i]] = masks
    return wide


def _gathered(
    parts: Parts,
    X: Any,
    output: Any,
    explain: Callable[[int, Ints], _Answer],
    method: str,
    algorithm: str,
    exact: bool,
) -> Attribution:
    """An image's values have its shape: each part's is spread evenly over its cells."""
    views, (count, most) = parts.views or [], parts.playing.shape
    chosen, labels = parts.model.chosen(output, parts.outputs)
    asked, predicted = np.tile(chosen, (count, 1)), None
    if output is None:
        asked = parts.whole.argmax(axis=1)[:, None]
        predicted = [labels[k] for k in asked[:, 0]]
        labels = predicted[:1] if len(set(predicted)) == 1 else ["the predicted class"]
    answers = [explain(i, asked[i]) for i in range(count)]

    def placed(i: int, numbers: Floats) -> Floats:
        own = np.full((most, asked.shape[1]), np.nan)
        own[: len(views[i].names)] = 0
        own[parts.playing[i]] = numbers
        if views[i].kind != "image":
            return own
        layout = np.broadcast_to(parts.layout(i), parts.shape)
        return own[layout] / by_part(layout, np.ones(layout.shape), most)[layout, None]

    fidelity = None if answers[0].fidelity is None else np.array([one.fidelity for one in answers])
    return Attribution(
        method=method,
        algorithm=f"{algorithm}; hidden features take {parts.fill}",
        exact=exact,
        values=np.array([placed(i, one.values) for i, one in enumerate(answers)]),
        stderr=np.array([placed(i, one.stderr) for i, one in enumerate(answers)]),
        base=np.array([one.base for one in answers]),
        prediction=np.take_along_axis(parts.whole, asked, axis=1),
        fidelity=fidelity,
        features=views[0].names if count == 1 else list(range(most)),
        outputs=labels,
        predicted=predicted,
        data=pd.DataFrame(index=X.index if isinstance(X, pd.Series | pd.DataFrame) else range(count)),
        views=views,
        **parts.model.evidence(parts.backend, [*parts.notes, surrogate.note(fidelity)]),
    )
