"""Figures of clustered subsets."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from whyso.core.errors import InputError
from whyso.core.results import Clusters
from whyso.core.results.clusters import typical_members
from whyso.plots import style, views
from whyso.plots.style import GREY, LINES, text


def _of_output(result: Clusters, frame: pd.DataFrame, output: Any) -> pd.DataFrame:
    return frame if output is None else frame[frame["output"] == style.label_of(list(result.radius), output)]


def clusters(result: Clusters, ax: Axes | None, *, output: Any = None, top: int = 12) -> Axes:
    """The largest clusters, by their typical members or their pixels, with each model's share."""
    table = _of_output(result, result.table, output)
    table = table.loc[table.index.isin(table["subsets"].nlargest(top).index)]
    several = table["output"].nunique() > 1
    heads = [f"{text(label, 14, 1)}: " * several for label in table["output"]]
    shares = {name: table[f"share of {name}"].to_numpy() for name in result.models}
    if result.pictures is not None:
        axes = views.tiles(ax, len(table))
        for n, (one, (i, row)) in enumerate(zip(axes, table.iterrows(), strict=True)):
            one.imshow(result.pictures[i], cmap="magma", vmin=0, interpolation="nearest")
            split = ", ".join(f"{text(name, 10, 1)} {own[n]:.0%}" for name, own in shares.items())
            title = (
                f"{heads[n]}{row['subsets']:,} {'subsets' if row['cluster'] else 'in no cluster'}\n{split}"
            )
            one.set_title(title.strip(), fontsize=9)
        return axes[0]
    labels = [
        head + (text(typical_members(typical)[0][0], 48) if cluster else "in no cluster")
        for head, typical, cluster in zip(heads, table["typical"], table["cluster"], strict=True)
    ]
    ax, left = style.feature_rows(ax, labels), np.zeros(len(table))
    for n, (name, share) in enumerate(shares.items() or [(None, 1.0)]):
        colour = LINES[n % len(LINES)] if shares else [LINES[0] if one else GREY for one in table["cluster"]]
        ax.barh(
            range(len(table)), table["subsets"] * share, 0.65, left, color=colour, label=text(name, 24, 1)
        )
        left += table["subsets"].to_numpy() * share
    if shares:
        ax.legend(frameon=False, fontsize=8)
    ax.set_xlabel("subsets")
    ax.set_title(f"{result.method}, each by its commonest member", fontsize=10, loc="right")
    return ax


def scores(result: Clusters, ax: Axes | None, *, output: Any = None) -> Axes:
    """Each model's answers on each model's subsets."""
    if result.scores is None:
        raise InputError("kind='scores' is for a result of contrast_subsets.")
    frame = _of_output(result, result.scores, output)
    pairs = {
        (judge, finder): own
        for finder, judge in product(result.models, repeat=2)
        if len(own := frame[(frame["found by"] == finder) & (frame["scored by"] == judge)])
    }
    labels = [
        f"{text(judge, 16, 1)} on subsets of {text(finder, 16, 1)}\n{own['suffices'].mean():.0%} suffice"
        for (judge, finder), own in pairs.items()
    ]
    ax = style.feature_rows(ax, labels, 7)
    for y, ((judge, _), own) in enumerate(pairs.items()):
        colour = LINES[result.models.index(judge) % len(LINES)]
        low, first, middle, third, high = np.percentile(own["value"], [5, 25, 50, 75, 95])
        ax.plot([low, high], [y, y], color=colour, lw=1)
        ax.barh(y, third - first, 0.5, first, color=colour, alpha=0.5)
        ax.plot([middle] * 2, [y - 0.25, y + 0.25], color=colour, lw=2)
    ax.use_sticky_edges = False
    ax.set_xlabel(f"{result.unit}: median, middle half, and 5% to 95%")
    return ax
