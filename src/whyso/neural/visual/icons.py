"""Lucid's pictures of many directions at once: neuron groups, activation grids and the atlas."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn.decomposition import NMF, TruncatedSVD
from sklearn.manifold import TSNE
from sklearn.preprocessing import normalize as unit_rows

from whyso.core.errors import InputError, whole
from whyso.core.results import Visuals
from whyso.core.seeds import generator
from whyso.neural import objectives
from whyso.neural.visual.maps import batches, gradients
from whyso.neural.visual.rendering import Recipe
from whyso.neural.visual.viewer import Viewer

_MOST_ICONS, _EACH_IMAGE, _LEAST_VECTORS = 1024, 64, 20


def _icons(
    viewer: Viewer, name: str, vectors: Any, recipe: Recipe, method: str, table: dict[str, Any], at: Any
) -> Visuals:
    """The cosine keeps an icon to its direction, where the plain product would draw the strongest channel."""
    result = recipe.render(viewer, objectives.direction(name, unit_rows(vectors), at, cosine=2))
    table = pd.DataFrame(table).join(result.table.drop(columns="objective"))
    return replace(result, method=f"{method} at {name}", table=table)


def _single(viewer: Viewer, X: Any, size: Any) -> Any:
    found = batches(viewer, X, size)
    if len(cells := next(found)[1]) > 1 or next(found, None):
        raise InputError("This takes one image at a time.")
    return cells


def neuron_groups(
    model: Any,
    X: Any,
    layer: Any,
    *,
    count: int = 6,
    output: Any = None,
    icon: int = 96,
    steps: int | None = None,
    seed: int = 0,
    size: Any = None,
    processor: Any = None,
    normalize: Any = None,
) -> Visuals:
    """Channels that fire together in one image, found by NMF of the positive activations.

    Each group has a picture, a map of where it fires, and its part in ``output``, by which they are sorted.
    """
    viewer = Viewer(model, processor, normalize)
    name, cells = viewer.name(layer), _single(viewer, X, size)
    maps, slopes, explained, _ = gradients(viewer, cells, name, output)
    vectors, slopes = (one[0].flatten(1).T.double().numpy(force=True) for one in (maps.relu(), slopes))
    if whole("count", count, 1) > min(vectors.shape) or not vectors.any():
        most = min(vectors.shape) * vectors.any()
        raise InputError(f"For this image {name} has room for {most} groups, not {count}.")
    factors = NMF(count, init="nndsvda", max_iter=500, tol=1e-3, random_state=whole("seed", seed, 0))
    where = factors.fit_transform(vectors)
    parts = (where * (slopes @ factors.components_.T)).sum(axis=0)
    order = np.argsort(-parts, kind="stable")
    leading = [", ".join(map(str, np.argsort(-one)[:3])) for one in factors.components_[order]]
    table = {"output": explained[0], "attribution": parts[order], "channels": leading}
    result = _icons(
        viewer, name, factors.components_[order], Recipe(icon, steps, seed), "Neuron groups", table, None
    )
    where = (where * np.linalg.norm(factors.components_, axis=1)).T[order].reshape(count, *maps.shape[2:])
    return replace(result, picture=viewer.intake.pictures(cells)[0], maps=where)


def activation_grid(
    model: Any,
    X: Any,
    layer: Any,
    *,
    across: int = 7,
    icon: int = 64,
    steps: int | None = None,
    seed: int = 0,
    size: Any = None,
    processor: Any = None,
    normalize: Any = None,
) -> Visuals:
    """What the layer sees at each place of one image. A larger map is averaged down to ``across``."""
    viewer = Viewer(model, processor, normalize)
    name, cells = viewer.name(layer), _single(viewer, X, size)
    sides = np.array(viewer.shape(name, cells.shape[2:])[1:])
    sides = np.ceil(sides * min(1, _across(across) / sides.max()) - 1e-9).astype(int).tolist()
    with viewer.working():
        maps = torch.nn.functional.adaptive_avg_pool2d(viewer.maps(cells, [name])[name], sides)
    vectors = maps[0].flatten(1).T.double().numpy(force=True)
    table = dict(zip(["down", "across"], np.indices(sides).reshape(2, -1), strict=True))
    table["strength"] = np.linalg.norm(vectors, axis=1)
    result = _icons(viewer, name, vectors, Recipe(icon, steps, seed), "Activation grid", table, "centre")
    return replace(result, picture=viewer.intake.pictures(cells)[0])


def atlas(
    model: Any,
    X: Any,
    layer: Any,
    *,
    across: int = 8,
    budget: int = 2000,
    icon: int = 64,
    steps: int | None = None,
    seed: int = 0,
    size: Any = None,
    processor: Any = None,
    normalize: Any = None,
) -> Visuals:
    """What the layer sees in many images, like beside like (Carter et al., "Activation Atlas", 2019).

    ``budget`` activation vectors, a fair sample of the stream, are laid out by t-SNE and binned on a grid.
    """
    viewer, recipe, across = Viewer(model, processor, normalize), Recipe(icon, steps, seed), _across(across)
    name = viewer.name(layer)
    vectors = _sampled(viewer, X, name, size, whole("budget", budget, _LEAST_VECTORS), seed)
    if len(np.unique(vectors, axis=0)) < _LEAST_VECTORS:
        raise InputError(f"An atlas needs {_LEAST_VECTORS} different activation vectors. Pass more images.")
    centred = vectors - vectors.mean(axis=0)
    short = unit_rows(centred)
    short = TruncatedSVD(50, random_state=seed).fit_transform(short) if min(short.shape) > 50 else short
    places = TSNE(perplexity=min(30, len(short) / 4), max_iter=500, random_state=seed).fit_transform(short)
    low, high = np.percentile(places, [1, 99], axis=0)
    cells = ((places - low) / (high - low) * across).clip(0, across - 1).astype(int)
    bins, which, counts = np.unique(cells, axis=0, return_inverse=True, return_counts=True)
    full = np.flatnonzero(counts >= min(5, np.median(counts)))
    # Less the mean of all, or every icon would show what all have in common.
    means = np.array([centred[which == k].mean(axis=0) for k in full])
    table = {"down": bins[full, 0], "across": bins[full, 1], "vectors": counts[full]}
    return _icons(viewer, name, means, recipe, "Activation atlas", table, "centre")


def _across(across: int) -> int:
    if whole("across", across, 1) ** 2 > _MOST_ICONS:
        raise InputError(f"across may be at most {_MOST_ICONS**0.5:.0f}, got {across}.")
    return across


def _sampled(viewer: Viewer, X: Any, name: str, size: Any, budget: int, seed: int) -> Any:
    """Each vector draws a lot, and those with the lowest stay."""
    kept: list[Any] = []
    rng, lots = generator(seed, "atlas"), np.empty(0)
    with viewer.working():
        for _, cells in batches(viewer, X, size):
            viewer.shape(name, cells.shape[2:])
            for maps in viewer.maps(cells, [name])[name]:
                own = maps.flatten(1).T.float().numpy(force=True)
                own = own[rng.permutation(len(own))[:_EACH_IMAGE]]
                kept, lots = [*kept, *map(np.copy, own)], np.append(lots, rng.random(len(own)))
            lowest = np.argsort(lots)[:budget]
            kept, lots = [kept[k] for k in lowest], lots[lowest]
    return np.array(kept, np.float64)
