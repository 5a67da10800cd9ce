"""The rows that stand in for a background: all distinct ones where that is cheap, else a balanced sample."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from whyso.core.arrays import Floats, Ints, Matrix
from whyso.core.errors import whole
from whyso.core.seeds import generator, in_proportion
from whyso.engine.choice import Engine

PARTS = 8
"""A sample has this many parts, each balanced by itself. Their disagreement measures the sample's error."""
_LEAST_ROWS, _MOST_CANDIDATES = 128, 8192
_WORK = 2**18  # mixed rows for each explained row


@dataclass(frozen=True, eq=False)
class StandIn:
    rows: Ints
    """(parts, size), with one part if nothing was left out."""
    weights: Floats
    """Like ``rows``. Each part's sum to one."""
    left_out: float = 0.0
    """The share of the background that is not among ``rows``."""
    miss: Any = 0.0
    """(features, outputs): how far the rows' mean effect of each feature is from the background's."""

    def variance(self, by_part: Floats) -> Floats:
        """What the choice of rows adds to the mean of ``by_part`` (rows, features, parts, outputs)."""
        return by_part.var(axis=2, ddof=len(self.rows) > 1) / len(self.rows) * self.left_out

    def settle(self, values: Floats, variance: Floats, gap: Floats) -> Floats:
        """Make up in ``values`` for a true base value ``gap`` above these rows', and return their variance.

        The features that depend most on the choice of rows take the gap, so one that the model ignores stays
        0. The parts cannot disagree about a rare value that none of them has, but ``miss`` shows it.
        """
        if self.left_out:
            variance = variance + self.miss**2
            blame = variance + 1e-12 * values**2 + 1e-200
            values -= gap * blame / blame.sum(axis=1, keepdims=True)
        return variance

    def note(self, of: int) -> str:
        return (
            f"{self.rows.size:,} real rows stand in for the background's {of:,}. The base value is that of "
            "all rows, and the standard errors include the difference that this makes."
        ) * bool(self.left_out)


def stand_in(
    engine: Engine, background: Ints, owners: Ints, coalitions: int, size: int | None, seed: int
) -> StandIn:
    """At most ``size`` rows. By default, as many as ``coalitions`` leave work for."""
    wanted = max(_LEAST_ROWS, _WORK // coalitions) if size is None else whole("background_size", size, PARTS)
    first, counts = _distinct(engine.table.values[background])
    if len(first) <= wanted * (
        2 if size is None else 1
    ):  # by default, halving the work is not worth an error
        return StandIn(background[first][None], counts[None] / len(background))
    return _thin(engine, background, owners, wanted - wanted % PARTS, generator(seed, "background"))


def _distinct(rows: Matrix) -> tuple[Ints, Ints]:
    """The first of each set of equal rows, and the sets' sizes."""
    if sparse.issparse(rows):
        spans = zip(rows.indptr[:-1], rows.indptr[1:], strict=True)
        keys = np.array([rows.indices[a:b].tobytes() + rows.data[a:b].tobytes() for a, b in spans], object)
    else:
        keys = rows.view(np.dtype((np.void, rows.strides[0])))[:, 0]
    _, first, counts = np.unique(keys, return_index=True, return_counts=True)
    return np.sort(first), counts[np.argsort(first)]


def _thin(engine: Engine, background: Ints, owners: Ints, size: int, rng: np.random.Generator) -> StandIn:
    """Halve the rows again and again, keeping of each pair the row that better keeps the mean effects.

    This is kernel thinning (as in arXiv:2406.18334), with a kernel that comes from the model: a row is
    described by what each of its cells does to the output. Columns that the model ignores cost nothing.
    """
    varying = _varying(engine.table.values[background])
    affordable = min(len(background), _MOST_CANDIDATES, _WORK // len(varying))
    count = size << max(0, (affordable // size).bit_length() - 1)
    candidates, weights = _candidates(engine, background, max(affordable, count), rng)
    effects = _effects(engine, candidates, varying)
    effects = (effects - np.average(effects, axis=0, weights=weights)) * weights[:, None, None]
    flat = effects.reshape(len(effects), -1)
    # Rounded, so that back ends which differ in the last digits choose the same rows.
    flat = np.round(flat * (1e4 / (np.abs(flat).max() or 1.0)))
    kept = np.arange(count)
    while len(kept) > size:
        kept = _halve(flat, kept, flat[kept].sum(axis=0))[0]
    parts = [kept]
    while len(parts) < PARTS:
        parts = [half for part in parts for half in _halve(flat, rng.permutation(part), 0.0)]
    miss = np.zeros((owners.max() + 1, effects.shape[2]))
    np.add.at(miss, owners[varying], effects[kept, 1:].sum(axis=0) / weights[kept].sum())
    chosen = weights[np.array(parts)]
    return StandIn(
        candidates[np.array(parts)],
        chosen / chosen.sum(axis=1, keepdims=True),
        1 - size / len(background),
        miss,
    )


def _candidates(
    engine: Engine, background: Ints, count: int, rng: np.random.Generator
) -> tuple[Ints, Floats]:
    """Rows in a random order, and their weights. An outlying output is drawn more often, and weighs less."""
    outputs = engine.backend.predict(background)
    distance = np.abs(outputs - outputs.mean(axis=0)).sum(axis=1)
    chance = np.maximum(np.round(distance / (3 * distance.mean() or 1.0), 3), 1)
    order = rng.permutation(len(background))
    picks = order[in_proportion(chance[order], count, rng)]
    return background[picks], 1 / chance[picks]


def _varying(rows: Matrix) -> Ints:
    if sparse.issparse(rows):  # the commonest columns carry most of the effects
        return np.argsort(-np.bincount(rows.indices), kind="stable")[: _WORK // 1024]
    return np.flatnonzero((rows.view(np.uint64) != rows[0].view(np.uint64)).any(axis=0))


def _effects(engine: Engine, rows: Ints, columns: Ints) -> Floats:
    """(rows, 1 + columns, outputs): each row's output, and its change when a cell becomes the first row's."""
    own, reference = engine.backend.predict(rows), np.full((1, len(rows)), rows[0])
    changes = [own - engine.backend.swap(rows, np.array([j]), reference)[0] for j in columns]
    return np.stack([own, *changes], axis=1)


def _halve(effects: Floats, rows: Ints, excess: Floats | float) -> tuple[Ints, Ints]:
    """Two halves with equal sums of effects; the first makes up for ``excess`` as well."""
    pairs = rows.reshape(-1, 2).copy()
    gap = np.zeros(effects.shape[1]) + excess
    for pair, difference in zip(pairs, effects[pairs[:, 0]] - effects[pairs[:, 1]], strict=True):
        if gap @ difference > 0:
            pair[:] = pair[::-1]
            gap -= difference
        else:
            gap += difference
    return pairs[:, 0], pairs[:, 1]
