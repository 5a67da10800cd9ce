"""Occlusion: what the output loses while a window shows the background (Zeiler and Fergus, 2014)."""

from itertools import product
from typing import Any

import numpy as np

from whyso.core.arrays import Bools
from whyso.core.errors import InputError, whole
from whyso.core.progress import progress
from whyso.core.results import Attribution
from whyso.neural.averaging import Mean, base_value, references_for
from whyso.neural.explaining import explain
from whyso.neural.passes import Passes
from whyso.neural.problem import Found, Problem
from whyso.neural.reading import Given

_WINDOWS_ACROSS = 7


def occlusion(
    model: Any,
    X: Any,
    *,
    output: Any = None,
    background: Any = None,
    tokenizer: Any = None,
    window: Any = None,
    stride: Any = None,
    background_size: int | None = None,
    seed: int = 0,
    **more: Any,
) -> Attribution:
    """Each cell gets the mean loss of the windows that cover it. A column or a word is one window.

    Args:
        window: Its length along each axis of one input. By default all channels, and a seventh of each side.
        stride: From one window to the next. By default half the window.
    """

    def solve(passes: Passes) -> Found:
        problem = passes.problem
        windows, prediction = _windows(problem, window, stride), passes.predict()
        used, unseen, note = references_for(problem, 2**11, background_size, seed)
        mean, rows = Mean(passes, len(used), bool(unseen)), np.arange(len(problem))
        # A feature of several cells has its loss once, not once for each.
        cover = windows.sum(axis=0) if problem.owners is None else windows.sum(axis=1) @ windows
        which, every = np.repeat(np.arange(len(windows)), len(rows)), np.tile(rows, len(windows))
        with progress("Occlusion", len(every) * len(used)):
            for reference in used:
                known = np.full(len(every), reference) if problem.references else None
                batches = passes.run(every, known, alpha=lambda some: ~windows[which[some]], backward=False)
                losses = prediction - np.concatenate([one.values for one in batches]).reshape(
                    -1, *prediction.shape
                )
                mean.add(
                    rows, values=np.einsum("wc,wro->rco", windows, losses) / np.maximum(cover, 1)[:, None]
                )
        algorithm = f"{len(windows):,} windows of {problem.fill}"
        return mean.found(unseen, algorithm=algorithm, note=note, base=base_value(passes, used))

    given = Given(model, X, output, background, tokenizer, **more)
    if given.layer is not None:
        raise InputError("layer has no meaning for occlusion.")
    return explain("Occlusion", given, solve, compared=True, fold=lambda _: True)


def _windows(problem: Problem, window: Any, stride: Any) -> Bools:
    """(windows, cells)"""
    if (window is not None or stride is not None) and (problem.owners is not None or len(problem.inputs) > 1):
        raise InputError("window and stride are for one array. Here each column or word is a window.")
    if problem.owners is not None:
        return problem.owners == np.unique(problem.owners[problem.owners >= 0])[:, None]
    found, first = [], 0
    for cells in problem.inputs.values():
        shape: Any = cells.shape[1:] or (1,)
        last = len(shape) == 3 and shape[2] < min(5, shape[0])
        channels = None if len(shape) < 3 else 2 * last  # their axis
        usual = [
            n if k == channels else max(1, n // _WINDOWS_ACROSS) if len(shape) > 1 else 1
            for k, n in enumerate(shape)
        ]
        lengths = _by_axis("window", window, usual, channels, shape)
        steps = _by_axis("stride", stride, [max(1, n // 2) for n in lengths], channels, lengths)
        starts = [
            sorted({*range(0, n - length, step), n - length})
            for n, length, step in zip(shape, lengths, steps, strict=True)
        ]
        for corner in product(*starts):
            found.append(np.zeros(problem.cells, bool))
            found[-1][first : first + cells[0].size].reshape(shape)[
                tuple(slice(a, a + n) for a, n in zip(corner, lengths, strict=True))
            ] = True
        first += cells[0].size
    return np.array(found)


def _by_axis(name: str, given: Any, usual: list[int], channels: int | None, most: Any) -> list[int]:
    if given is None:
        return usual
    lengths = list(given) if np.ndim(given) else [n if k == channels else given for k, n in enumerate(usual)]
    if len(lengths) != len(usual) or any(
        whole(name, n, 1) > limit for n, limit in zip(lengths, most, strict=True)
    ):
        raise InputError(
            f"{name} must be a length, or one for each axis, within {tuple(most)}, got {given!r}."
        )
    return lengths
