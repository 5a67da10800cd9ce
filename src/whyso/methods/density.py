"""DBSCAN on a matrix of distances, with a radius that needs no tuning by hand."""

from typing import Any

import numpy as np
from sklearn.cluster import DBSCAN

from whyso.core.arrays import Ints, slices
from whyso.core.settings import settings


def clusters_of(apart: Any, weights: Ints, radius: float | None, least: int) -> tuple[Ints, float]:
    """Each point's cluster, from 1 by size or 0 for none; and the radius. ``weights`` count equal points."""
    options = [float(radius)] if radius is not None else _radii(apart, weights, least)
    best: tuple[float, Ints, float] | None = None
    for option in options:
        found = DBSCAN(option + 1e-6, min_samples=least, metric="precomputed")
        found.fit(apart, sample_weight=weights)
        sizes = np.bincount(found.labels_ + 1, weights)[1:]
        labels = np.append(np.argsort(np.argsort(-sizes, kind="stable")) + 1, 0)[found.labels_]
        quality = _quality(apart, weights, labels)
        if best is None or quality > best[0]:
            best = quality, labels, option
        if len(sizes) == 1 and sizes[0] > 0.9 * weights.sum():
            break  # everything has run together
    assert best is not None
    return best[1:]


def _radii(apart: Any, weights: Ints, least: int) -> list[float]:
    """The radii at which ever more of the points become cores, and some at which cores join."""
    count, needed = min(least, len(apart)), np.empty(len(apart))
    for some in slices(len(apart), settings().cells / len(apart)):
        near = np.argpartition(apart[some], count - 1, axis=1)[:, :count]
        near = np.take_along_axis(near, np.take_along_axis(apart[some], near, 1).argsort(axis=1), 1)
        enough = (weights[near].cumsum(axis=1) < least).sum(axis=1).clip(max=count - 1)
        needed[some] = apart[some][np.arange(len(near)), near[np.arange(len(near)), enough]]
    shares = [0.02, 0.05, *np.arange(0.1, 1, 0.1)]
    cores = np.quantile(np.repeat(needed, weights), shares, method="lower")
    pairs = apart[:: 1 + len(apart) // 200]
    joins: Any = np.quantile(pairs[pairs > 0], [0.01, 0.05, 0.2], method="lower") if pairs.any() else []
    return np.union1d(cores, joins).tolist()


def _quality(apart: Any, weights: Ints, labels: Ints) -> float:
    """Modularity: by how much the pairs within clusters are nearer than their points are to all others.

    It is 0 for one cluster of everything, and near 0 for a cluster of each point.
    """
    shares = (labels[:, None] == np.arange(1, labels.max() + 1)) * (weights / weights.sum())[:, None]
    centred = (shares - np.outer(weights / weights.sum(), shares.sum(axis=0))).astype(np.float32)
    return -float(np.sum(centred * (apart @ centred)))
