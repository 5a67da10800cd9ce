"""Attention by layer and head."""

from math import isqrt
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from whyso.core.arrays import Floats
from whyso.core.errors import InputError
from whyso.core.results import Attribution
from whyso.plots import style
from whyso.plots.style import text


def heads(result: Attribution, ax: Axes | None, *, top: int | None = None) -> Axes:
    """Where the output's token looks, for the first input. Of many words, the ``top`` most attended."""
    if not result.heads:
        raise InputError("kind='heads' is for a result of neural.attention.")
    weights, view = result.heads[0], result.views[0] if result.views else None
    if view and view.kind == "image" and view.picture.ndim == 3:
        style.refuse_top(top, "an image, which is drawn whole")
        ax = _patches(ax, weights, view.segments.shape)
    else:
        names = [*view.names, "(special)"] if view and view.kind == "text" else result.features
        ax = _tokens(ax, weights, names, top or 60)
    style.title(ax, "Attention of the token that the output reads")
    return ax


def _patches(ax: Axes | None, weights: Floats, shape: tuple[int, int]) -> Axes:
    """A small map for each layer and head. The special tokens, which come first, are left out."""
    layers, count, tokens = weights.shape
    side = isqrt(tokens * shape[0] // shape[1])
    grid = weights[..., -side * (tokens // side) :].reshape(layers, count, side, -1)
    grid = grid / grid.max(axis=(2, 3), keepdims=True)
    grid = np.pad(grid, [(0, 0), (0, 0), (0, 1), (0, 1)], constant_values=np.nan)
    ax = style.canvas(ax, 1 + 0.7 * count, 1 + 0.7 * layers)
    sheet = grid.swapaxes(1, 2).reshape(layers * (side + 1), -1)
    ax.imshow(sheet, cmap="magma", extent=(-0.5, count - 0.5, layers - 0.5, -0.5))
    ax.set(xticks=range(count), yticks=range(layers), xlabel="head; each on its own scale", ylabel="layer")
    return ax


def _tokens(ax: Axes | None, weights: Floats, names: list[Any], top: int) -> Axes:
    layers, count, tokens = weights.shape
    names = names if len(names) == tokens else list(range(tokens))
    shown = np.sort(np.argsort(-np.nanmean(weights, axis=(0, 1)), kind="stable")[:top])
    width = max(5, min(14, 2.5 + 0.08 * layers * count))
    ax = style.feature_rows(ax, [text(names[j], 24, 1) for j in shown], width)
    cells = weights[..., shown].reshape(-1, len(shown)).T
    image = ax.imshow(cells, cmap="Blues", vmin=0, aspect="auto", interpolation="nearest")
    ax.vlines(np.arange(1, layers) * count - 0.5, -0.5, len(shown) - 0.5, style.GREY, lw=0.8)
    ax.set_xticks((np.arange(layers) + 0.5) * count - 0.5, map(str, range(layers)))
    ax.set_xlabel(f"layer, with its {count} heads side by side" if count > 1 else "layer")
    ax.figure.colorbar(image, ax=ax, aspect=35, pad=0.02).ax.tick_params(labelsize=9)
    return ax
