"""What the data alone, and what the model, say about the direction of one feature."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special, stats

from whyso.core.arrays import Floats
from whyso.core.results import Curve
from whyso.core.results.base import Z95
from whyso.tables.roles import Role, positions


@dataclass(frozen=True)
class Association:
    """Spearman's correlation with the outcome; for categories, the correlation ratio, which has no sign."""

    value: float = 0.0
    lower: float = -1.0
    upper: float = 1.0
    p: float = 1.0


def association(values: Floats, outcome: Floats, ordered: bool, independent: float) -> Association:
    """``independent`` is the share of the rows that are not duplicates: only those count as evidence."""
    known = ~np.isnan(values)
    values, count = values[known], known.sum() * independent
    if count < 5 or not np.ptp(values) or not np.ptp(outcome[known]):
        return Association()
    ranks = stats.zscore(stats.rankdata(outcome[known]))
    if ordered:
        r = float(np.mean(stats.zscore(stats.rankdata(values)) * ranks))
        z, error = np.arctanh(np.clip(r, -1 + 1e-12, 1 - 1e-12)), 1 / np.sqrt(count - 3)
        return Association(
            r, np.tanh(z - Z95 * error), np.tanh(z + Z95 * error), 2 * special.ndtr(-abs(z) / error)
        )
    _, level, sizes = np.unique(values, return_inverse=True, return_counts=True)
    explained, free = np.sum(np.bincount(level, ranks) ** 2 / sizes) / len(values), len(sizes) - 1
    ratio, error = np.sqrt(max(0.0, explained - free / count)), Z95 / np.sqrt(count)
    return Association(
        ratio, max(0.0, ratio - error), min(1.0, ratio + error), special.chdtrc(free, count * explained)
    )


@dataclass(frozen=True)
class Shape:
    """An effect curve in a few numbers."""

    spread: float
    effect: float = np.nan
    """The mean effect over the upper half of the rows, less that over the lower half."""
    error: float = np.nan
    turns: bool = False
    """Whether it clearly both rises and falls."""
    extremes: tuple[Any, Any] | None = None
    """The values with the lowest and the highest effect, rare ones aside."""
    two_valued: bool = False


def shape(curve: Curve, output: int, role: Role) -> Shape:
    spread = float(curve.spread[output])
    if len(curve.grid) < 2:
        return Shape(spread)
    order = np.argsort(positions(curve.grid, role)) if role.has_order else np.arange(len(curve.grid))
    values, stderr, share = curve.values[order, output], curve.stderr[order, output], curve.counts[order]
    share = share / share.sum()
    rank = share.cumsum() - share / 2
    usual = np.abs(rank - 0.5) < 0.48 if role.has_order else share >= min(0.01, np.sort(share)[-2])
    usual |= usual.sum() < 2
    inner, grid = values[usual], curve.grid[order][usual]
    extremes = grid[inner.argmin()], grid[inner.argmax()]
    if not role.has_order:
        return Shape(spread, extremes=extremes)
    high, low = share * (rank > 0.5), share * (rank < 0.5)
    contrast = high / high.sum() - low / low.sum()
    rise, fall = (inner - np.minimum.accumulate(inner)).max(), (np.maximum.accumulate(inner) - inner).max()
    turns = min(rise, fall) > max(0.35 * np.ptp(inner), 4 * np.median(stderr))
    # The points' errors are correlated, and this sum bounds the contrast's error however they are.
    error = float(Z95 * np.abs(contrast) @ stderr)
    return Shape(spread, float(contrast @ values), error, bool(turns), extremes, len(values) == 2)
