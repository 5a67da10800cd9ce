"""Figures of interaction values."""

from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from whyso.core.results import Interactions
from whyso.plots import attributions, style
from whyso.plots.style import text


def heatmap(result: Interactions, ax: Axes | None, *, output: Any = None, top: int = 12) -> Axes:
    """Each pair's mean size, or one row's values. The diagonal is left out, since it would outshine them."""
    o = style.output_of(result, output)
    by_pair = (
        result.pair_values[0, :, o] if len(result) == 1 else np.abs(result.pair_values[..., o]).mean(axis=0)
    )
    strongest = np.zeros(len(result.features))
    np.maximum.at(strongest, result.pairs.ravel(), np.repeat(np.abs(by_pair), 2))
    order = np.argsort(-strongest, kind="stable")[:top]
    place = np.full(len(strongest), len(order))
    place[order] = range(len(order))
    cells, (first, second) = np.zeros((len(order) + 1,) * 2), place[result.pairs].T
    cells[first, second] = cells[second, first] = by_pair
    np.fill_diagonal(cells, np.nan)

    labels = [f"{text(result.features[j])}  [{i + 1}]" for i, j in enumerate(order)]
    ax = style.feature_rows(ax, labels, 5.5 + 0.25 * len(order))
    ax.set_facecolor("#E6E6E6")
    what = "interaction" if len(result) == 1 else "mean size of the interaction"
    style.signed_cells(ax, cells[:-1, :-1], f"{what} in the {style.measure(result, o)}")
    ax.set_xticks(range(len(order)), [str(i + 1) for i in range(len(order))])
    style.title(ax, result.method + style.top_of(len(order), len(strongest)))
    return ax


def bar(result: Interactions, ax: Axes | None, *, output: Any = None, top: int = 20) -> Axes:
    """Single features and pairs, ranked together."""
    short = replace(result.shap, features=[style.shortened(name, 34) for name in result.features])
    return attributions.bar(replace(result, shap=short).as_terms(), ax, output=output, top=top)
