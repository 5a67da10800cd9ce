"""What the model says while parts are hidden in an explanation's order, or at random."""

from dataclasses import dataclass

import numpy as np

from whyso.core.arrays import Bools, Floats, Ints
from whyso.core.progress import progress
from whyso.core.results.comparison import SHARES
from whyso.core.seeds import generator
from whyso.engine.parts.base import Parts


@dataclass(frozen=True, eq=False)
class Curves:
    """The first axis has each explanation and then chance; the second has the inputs."""

    points: Floats
    """(explanations + 1, inputs, 2, shares): deletion and insertion."""
    areas: Floats
    """(explanations + 1, inputs, 2)"""
    infidelity: Floats
    """(explanations, inputs)"""


def measure(parts: Parts, asked: Ints, values: Floats, orders: int, seed: int) -> Curves:
    """``values`` is (explanations, inputs, parts). Chance has so many ``orders``, each also backwards."""
    counts = parts.playing.sum(axis=1)
    work = np.minimum(2.0 ** counts.clip(0, 62), 2 * (len(SHARES) - 2) * (len(values) + orders))
    with progress("Deletion and insertion", work.sum() * parts.fills.shape[1]):
        found = [
            _of_input(parts, i, k, values[:, i, parts.playing[i]], orders, seed) for i, k in enumerate(asked)
        ]
    return Curves(*(np.stack(part, axis=1) for part in zip(*found, strict=True)))


def _of_input(
    parts: Parts, i: int, output: int, values: Floats, orders: int, seed: int
) -> tuple[Floats, ...]:
    (explanations, count), whole = values.shape, parts.whole[i, output]
    rng = generator(seed, "orders", count)
    chance = rng.permuted(np.tile(np.arange(count), (orders, 1)), axis=1)
    # Ties fall at random, and so do values that differ only by rounding.
    sizes = np.round(values / np.abs(values).max(axis=1, keepdims=True, initial=1e-300), 10)
    ties = np.broadcast_to(rng.permutation(count), values.shape)
    ranks = np.vstack([np.lexsort((ties, -sizes)).argsort(axis=1), chance, count - 1 - chance])
    half = np.round(SHARES[: len(SHARES) // 2 + 1] * count).astype(np.intp)
    steps = np.union1d(half, count - half)
    leading = ranks[:, None] < steps[:, None]
    kept = np.stack([~leading, leading], axis=1)
    said = _answers(parts, i, kept.reshape(2 * len(ranks) * len(steps), count), output)
    said = said.reshape(kept.shape[:3])
    curves = np.concatenate([said[:explanations], said[explanations:].mean(axis=0, keepdims=True)])
    shares = steps / max(1, count)
    points = np.apply_along_axis(lambda curve: np.interp(SHARES, shares, curve), 2, curves)
    areas = np.trapezoid(curves, shares) if count else curves[..., 0]
    hidden, lost = leading[explanations:, 1:-1], whole - said[explanations:, 0, 1:-1]
    return points, areas, infidelity(values, hidden.reshape(lost.size, count), lost.ravel(), abs(whole))


def _answers(parts: Parts, i: int, kept: Bools, output: int) -> Floats:
    """Each distinct mask is asked about once."""
    wide = np.ones((len(kept), parts.playing.shape[1]), bool)
    wide[:, parts.playing[i]] = kept
    _, first, inverse = np.unique(np.packbits(wide, axis=1), axis=0, return_index=True, return_inverse=True)
    return parts.answer(np.full(len(first), i), wide[first])[inverse, output]


def infidelity(values: Floats, hidden: Bools, lost: Floats, size: float) -> Floats:
    """The share of the squared losses that the hidden parts' values miss, at their best positive scale.

    This is the normalised measure of Yeh et al. (2019). It is NaN where the output hardly moves.
    """
    if np.abs(lost).max(initial=0) <= 1e-9 * size:
        return np.full(len(values), np.nan)
    foreseen = values @ hidden.T
    lengths = np.linalg.norm(foreseen, axis=1) * np.linalg.norm(lost)
    return 1 - ((foreseen @ lost) / np.maximum(lengths, 1e-300)).clip(0, 1) ** 2
