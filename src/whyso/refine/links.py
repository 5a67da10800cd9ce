"""What the data say of each feature, whatever the model: alone, and with the other features held fixed."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import linalg, special, stats

from whyso.core.arrays import Floats, Ints
from whyso.core.results.base import Z95
from whyso.core.seeds import sample_rows

TURN = 0.35
"""A curve turns if it both rises and falls by this share of its range."""
_BINS, _MOST_LEVELS = 7, 12
_OVERLAP = 0.3
_MOST_CELLS, _MOST_FLAGS = 2**24, 1000


@dataclass(frozen=True)
class Link:
    """A rank correlation with the outcome; for categories the correlation ratio, which has no sign."""

    value: float = 0.0
    lower: float = -1.0
    upper: float = 1.0
    p: float = 1.0
    """Two-sided."""


def _scores(values: Floats) -> Floats:
    """Standardised ranks; zero for missing values, and for a column that does not vary."""
    ranks = stats.rankdata(values, nan_policy="omit")
    ranks = np.nan_to_num(ranks - (np.count_nonzero(~np.isnan(ranks)) + 1) / 2)
    return ranks / (ranks.std() or 1.0)


def _link(r: float, error: float, skew: float = 0.0) -> Link:
    z = np.arctanh(np.clip(r, -1 + 1e-12, 1 - 1e-12))
    tail = special.ndtr(-abs(z) / error)
    # A rare answer meets a rare class by chance far more often than the normal curve allows.
    if (skew := skew * np.sign(r)) > 0.01:
        tail = max(tail, special.gammaincc(4 / skew**2, (abs(z) / error + 2 / skew) * 2 / skew))
    return Link(r, float(np.tanh(z - Z95 * error)), float(np.tanh(z + Z95 * error)), float(min(1, 2 * tail)))


def alone(values: Floats, outcome: Floats, grades: Floats | None, ordered: bool, independent: float) -> Link:
    """One feature's link with the outcome.

    ``grades`` are the positions of three or more classes in their order, where ``outcome`` tells only the
    last from the rest. ``independent`` is the share of the rows that are not copies of others.
    """
    known = ~np.isnan(values)
    values, count = values[known], known.sum() * independent
    if count < 5 or not np.ptp(values) or not np.ptp(outcome[known]):
        return Link()
    y = _scores(outcome[known])
    if not ordered:
        _, level, sizes = np.unique(values, return_inverse=True, return_counts=True)
        explained, free = np.sum(np.bincount(level, y) ** 2 / sizes) / len(values), len(sizes) - 1
        ratio, error = np.sqrt(max(0.0, explained - free / count)), Z95 / np.sqrt(count)
        p = special.chdtrc(free, count * explained)
        return Link(ratio, max(0.0, ratio - error), min(1.0, ratio + error), p)
    x = _scores(values)

    def against(y: Floats) -> Link:
        return _link(float(np.mean(x * y)), (count - 3) ** -0.5, np.mean(x**3) * np.mean(y**3) / count**0.5)

    last = against(y)
    if grades is None:
        return last
    # The trend over all classes is often the sharper test. But numbered classes need not be steps, so it
    # counts only where the last class stands at its end.
    steps = _scores(grades[known])
    _, grade, sizes = np.unique(grades[known], return_inverse=True, return_counts=True)
    trend, means = against(steps), np.bincount(grade, x) / sizes
    ahead = np.sign(trend.value) * (means[-1] - means) / np.sqrt((1 / sizes[-1] + 1 / sizes) / independent)
    best = trend if trend.value * last.value > last.value**2 and ahead.min() > -Z95 else last
    alike = min(1.0, float(np.mean(y * steps)))  # taking the better of two like tests is paid for exactly
    extra = 4 * special.owens_t(special.ndtri(max(best.p, 1e-300) / 2), np.sqrt((1 - alike) / (1 + alike)))
    return replace(best, p=min(1.0, best.p + extra))


def together(
    columns: dict[Any, Floats], ordered: list[Any], outcome: Floats, independent: float
) -> tuple[dict[Any, Link], dict[Any, list[Any]]]:
    """For each feature with an order: its partial rank correlation with the outcome, all other features
    held fixed; and the features that it overlaps with most. Errors allow for unequal noise."""
    if not ordered:
        return {}, {}
    unordered = [name for name in columns if name not in ordered]
    flags = int(np.clip(_MOST_FLAGS // max(1, len(unordered)), 1, _MOST_LEVELS))
    rows = sample_rows(len(outcome), max(4000, _MOST_CELLS // (len(ordered) + flags * len(unordered))), 0)
    parts, owners = [_scores(columns[name][rows]) for name in ordered], list(ordered)
    for name in unordered:
        levels, sizes = np.unique(columns[name][rows], return_counts=True)
        for level in levels[np.argsort(-sizes, kind="stable")][: min(flags, len(levels) - 1)]:
            parts.append(_scores((columns[name][rows] == level).astype(np.float64)))
            owners.append(name)
    X, y = np.column_stack(parts), _scores(outcome[rows])
    alike = X.T @ X / len(X)
    overlaps = {}
    for j, name in enumerate(ordered):
        nearest = np.argsort(-np.abs(alike[j]), kind="stable")[:20]
        others = (owners[k] for k in nearest if k != j and abs(alike[j, k]) >= _OVERLAP)
        overlaps[name] = list(dict.fromkeys(others))[:3]
    free = len(X) * independent - X.shape[1] - 1
    if free < max(20, X.shape[1] / 2):
        return dict.fromkeys(ordered, Link(np.nan)), overlaps
    inverse = linalg.inv(alike + 1e-8 * np.eye(len(alike)))
    unexplained = y - X @ (inverse @ (X.T @ y) / len(X))
    own = X @ (inverse[:, : len(ordered)] / inverse.diagonal()[: len(ordered)])
    links = {}
    for name, part in zip(ordered, own.T, strict=True):
        size, noise, shared = part @ part, unexplained @ unexplained, part @ y
        if size < 1e-4 * len(X):  # the others fix it, so it cannot vary while they are held
            links[name] = Link(np.nan)
            continue
        unequal = len(X) * (part**2 @ unexplained**2) / (size * noise + 1e-300)
        r = shared / np.sqrt(size * noise + shared**2 + 1e-300)
        links[name] = _link(float(r), np.sqrt(max(1.0, unequal) / free))
    return links, overlaps


def bins(values: Floats, ordered: bool) -> Ints:
    """(rows,): a few groups in the feature's order, or its commonest categories; -1 for any other row."""
    known, found = ~np.isnan(values), np.full(len(values), -1)
    _, level, sizes = np.unique(values[known], return_inverse=True, return_counts=True)
    group = np.arange(len(sizes))
    if not ordered:
        group = np.argsort(np.argsort(-sizes, kind="stable"))
        group[group >= _MOST_LEVELS] = -1
    elif len(sizes) > _BINS:
        group = np.unique(_BINS * (sizes.cumsum() - sizes / 2) // sizes.sum(), return_inverse=True)[1]
    found[known] = group[level]
    return found


def turning(groups: Ints, outcome: Floats, independent: float) -> float:
    """The p-value for an outcome that both rises and falls along the groups, by amounts that matter."""
    known = groups >= 0
    sizes = np.bincount(groups[known])
    usual = sizes >= max(15, 0.03 * known.sum())
    if usual.sum() < 3:
        return 1.0
    means, sizes = np.bincount(groups[known], _scores(outcome[known]))[usual] / sizes[usual], sizes[usual]
    first, second = np.triu_indices(len(means), 1)
    steps = means[second] - means[first]
    z = steps / np.sqrt((1 / sizes[first] + 1 / sizes[second]) / independent)
    z[np.abs(steps) < max(TURN * np.ptp(means), 0.15)] = 0
    return float(min(1.0, len(z) * special.ndtr(-min(z.max(), -z.min()))))
