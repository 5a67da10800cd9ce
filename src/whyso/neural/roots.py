"""Taylor decomposition: the gradient at a root, times the way from there (Bach et al., 2015)."""

from typing import Any

import numpy as np

from whyso.core.errors import InputError
from whyso.core.progress import progress
from whyso.core.results import Attribution
from whyso.neural.averaging import Mean, references_for
from whyso.neural.explaining import explain
from whyso.neural.passes import Passes
from whyso.neural.problem import Found, pairs
from whyso.neural.reading import Given

_MOST_STEPS, _NEAR_ZERO = 60, 1e-4


def taylor(
    model: Any,
    X: Any,
    *,
    output: Any = None,
    background: Any = None,
    tokenizer: Any = None,
    background_size: int | None = None,
    seed: int = 0,
    **more: Any,
) -> Attribution:
    """The first-order terms about a root. ``base`` is the output there; ``conservation`` has the remainder.

    Args:
        background: The root, or several to average over. Without one, Newton's method searches from each
            input for a nearby point where the output is zero.
    """

    def at_roots(passes: Passes) -> Found:
        used, unseen, note = references_for(passes.problem, 2**17, background_size, seed)
        rows, references = pairs(np.arange(len(passes.problem)), used)
        mean = Mean(passes, len(used), bool(unseen))
        with progress("Taylor", len(rows)):
            for batch in passes.run(rows, references, alpha=lambda some: np.zeros((1, 1))):
                mean.add(rows[batch.some], values=batch.shares, base=batch.values)
        return mean.found(unseen, algorithm=f"about {passes.problem.fill}", note=note, shape=passes.shape)

    given = Given(model, X, output, background, tokenizer, **more)
    if background is None and (given.layer is not None or background_size is not None):
        raise InputError("layer and background_size need a given root: pass it as the background.")
    return explain("Taylor", given, _searched if background is None else at_roots, scores=background is None)


def _searched(passes: Passes) -> Found:
    whole = passes.predict()
    values, base = np.zeros((len(whole), passes.problem.cells, whole.shape[1])), whole.copy()
    for k in range(whole.shape[1]):
        # The best point so far, its gradient, and the share of a Newton step to try next.
        (best, slopes), pace = np.zeros((2, *values.shape[:2])), np.zeros(len(whole))
        rows = np.arange(len(whole))
        for turn in range(_MOST_STEPS):
            lengths = pace[rows] * base[rows, k] / (np.square(slopes[rows]).sum(axis=1) + 1e-300)
            tried = best[rows] - np.nan_to_num(lengths * slopes[rows].any(axis=1))[:, None] * slopes[rows]
            for batch in passes.run(rows, shift=tried.__getitem__):
                at, found = rows[batch.some], batch.values[:, k]
                better = (np.abs(found) < np.abs(base[at, k])) & batch.slopes[..., k].any(axis=1) | (not turn)
                best[at[better]], slopes[at[better]] = tried[batch.some][better], batch.slopes[better, :, k]
                base[at[better], k] = found[better]
                pace[at] = np.where(better, np.minimum(1, 2 * pace[at] + (not turn)), pace[at] / 3)
            rows = rows[(np.abs(base[rows, k]) > _NEAR_ZERO * np.abs(whole[rows, k])) & (pace[rows] > 1e-5)]
            if not len(rows):
                break
        values[..., k] = -best * slopes
    missed = int((np.abs(base) > 100 * _NEAR_ZERO * np.abs(whole)).any(axis=1).sum())
    note = f"For {missed:,} of {len(whole):,} inputs no root was found. base is the output nearest to zero."
    return Found(
        values, base, algorithm="about a root found by Newton's method", note=note * bool(missed), exact=False
    )
