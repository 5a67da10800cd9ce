"""Figures of attributions."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.lines import Line2D

from whyso.core.arrays import Floats, Ints
from whyso.core.errors import InputError, locate
from whyso.core.results import Attribution
from whyso.core.results.base import Z95
from whyso.core.seeds import generator, sample_rows
from whyso.core.words import number, shown
from whyso.plots import style
from whyso.plots.style import DOWN, GREY, INK, UP, text

_MOST_DOTS, _MOST_LEVELS = 2000, 20
_DOTS: dict[str, Any] = {"s": 14, "linewidths": 0, "rasterized": True}


def _ranked(values: Floats, top: int) -> Ints:
    """The features with the largest mean size of ``values`` (rows, features)."""
    return np.argsort(-np.abs(values).mean(axis=0), kind="stable")[:top]


def _output(result: Attribution, output: Any) -> int:
    """For one row and more than two classes, the default is the predicted one."""
    if output is None and len(result) == 1 and len(result.outputs) > 2 and result.scale != "prediction":
        return int(result.prediction[0].argmax())
    return style.output_of(result, output)


def _title(ax: Axes, result: Attribution, count: int) -> None:
    rest = style.top_of(count, len(result.features))
    rows = "one row" if len(result) == 1 else f"{len(result):,} rows"
    style.title(ax, f"{result.method} of {rows}{rest}")


def waterfall(result: Attribution, ax: Axes | None, *, output: Any = None, top: int = 12) -> Axes:
    """From the base value to one row's prediction."""
    if len(result) != 1:
        raise InputError(f"A waterfall shows one row, and there are {len(result):,}. Choose one: result[0].")
    o = _output(result, output)
    values, base, end = result.values[0, :, o], result.base[0, o], result.prediction[0, o]
    order = _ranked(values[None], top + (len(values) == top + 1))
    labels = [style.with_value(result.features[j], result.data) for j in order]
    steps = list(values[order])
    errors = list(Z95 * result.stderr[0, order, o])
    if len(order) < len(values):
        labels.append(f"{len(values) - len(order):,} other features")
        steps.append(values.sum() - sum(steps))
    if abs(gap := end - base - sum(steps)) > 1e-6 * (abs(end) + abs(base)):
        labels.append("not explained")
        steps.append(gap)
    ax = style.feature_rows(ax, labels)
    starts = end - np.cumsum(steps)
    ax.barh(range(len(steps)), steps, 0.65, starts, color=[UP if step > 0 else DOWN for step in steps])
    if any(errors):
        ends = (starts + steps)[: len(errors)]
        ax.errorbar(ends, range(len(errors)), xerr=errors, fmt="none", ecolor=INK, elinewidth=0.8)
    for row, (start, step) in enumerate(zip(starts, steps, strict=True)):
        edge = max(start, start + step + (errors[row] if row < len(errors) else 0))
        label = "+" * bool(step > 0) + number(step)
        ax.annotate(label, (edge, row), (4, 0), textcoords="offset points", va="center", fontsize=8)
    lines = [
        ax.axvline(x, color=color, ls=dash, lw=1, zorder=0)
        for x, color, dash in ((base, GREY, "--"), (end, INK, "-"))
    ]
    names = [f"base value {number(base)}", f"this row {number(end)}"]
    ax.legend(
        lines,
        names,
        ncols=2,
        loc="lower left",
        bbox_to_anchor=(0, 1),
        frameon=False,
        fontsize=9,
        borderaxespad=0,
    )
    ax.use_sticky_edges = False
    ax.margins(x=0.14)
    ax.set_xlabel(f"{style.measure(result, o)}, by {result.method}")
    return ax


def bar(result: Attribution, ax: Axes | None, *, output: Any = None, top: int = 20) -> Axes:
    """One row's values with their 95% intervals, or the mean size over many rows."""
    o = _output(result, output)
    values = result.values[..., o]
    order = _ranked(values, top)
    if len(result) == 1:
        ax = style.feature_rows(ax, [style.with_value(result.features[j], result.data) for j in order])
        lengths, errors = values[0, order], result.stderr[0, order, o]
        ax.set_xlabel(f"effect on the {style.measure(result, o)}")
    else:
        ax = style.feature_rows(ax, [text(result.features[j]) for j in order])
        sizes = np.abs(values[:, order])
        lengths, errors = sizes.mean(axis=0), sizes.std(axis=0, ddof=1) / np.sqrt(len(sizes))
        ax.set_xlabel(f"mean size of the effect on the {style.measure(result, o)}")
    colors = [UP if length > 0 and len(result) == 1 else DOWN for length in lengths]
    ax.barh(range(len(order)), lengths, 0.65, color=colors, xerr=Z95 * errors, error_kw={"lw": 0.8})
    ax.axvline(0, color=GREY, lw=1)
    _title(ax, result, len(order))
    return ax


def _ranks(result: Attribution, name: Any) -> tuple[Floats, str]:
    """(rows,) from 0 for the feature's lowest value to 1 for its highest, or NaN; and the feature's label.

    Two categories without an order get the two ends, and the label says which is which.
    """
    column = result.data[name] if name in result.data else pd.Series(np.nan, range(len(result)))
    if isinstance(column.dtype, pd.CategoricalDtype) and column.cat.ordered:
        column = column.cat.codes.where(column.notna())
    if column.dtype.kind not in "biufMm":
        codes, levels = pd.factorize(column, sort=True)
        if len(levels) != 2:
            return np.full(len(result), np.nan), text(name)
        return np.where(codes < 0, np.nan, codes), f"{text(name)} (high: {text(levels[1], 14, 1)})"
    ranks = column.rank().to_numpy(np.float64, na_value=np.nan)
    known = ranks[~np.isnan(ranks)]
    varies = len(known) and np.ptp(known)
    return (ranks - known.min()) / np.ptp(known) if varies else ranks * 0 + 0.5, text(name)


def beeswarm(result: Attribution, ax: Axes | None, *, output: Any = None, top: int = 20) -> Axes:
    """A dot for each row and feature, coloured by the feature's value."""
    o, rows = _output(result, output), sample_rows(len(result), _MOST_DOTS, 0)
    order = _ranked(result.values[..., o], top)
    ranks, labels = zip(*(_ranks(result, result.features[j]) for j in order), strict=True)
    ax = style.feature_rows(ax, list(labels))
    rng, values = generator(0, "swarm"), result.values[rows][:, order, o]
    cell = np.round(values * 80 / (np.ptp(values) or 1.0))
    heights = []
    for row in range(len(order)):
        _, where, crowd = np.unique(cell[:, row], return_inverse=True, return_counts=True)
        heights.append(row + rng.uniform(-0.36, 0.36, len(rows)) * np.sqrt((crowd[where] - 1) / crowd.max()))
    x, y, color = values.T.ravel(), np.ravel(heights), np.array(ranks)[:, rows].ravel()
    plain = np.isnan(color)
    ax.scatter(x[plain], y[plain], color=GREY, **_DOTS)
    ax.scatter(x[~plain], y[~plain], c=color[~plain], cmap=style.LOW_TO_HIGH, vmin=0, vmax=1, **_DOTS)
    ax.axvline(0, color=GREY, lw=1, zorder=0)
    key = ax.figure.colorbar(ScalarMappable(cmap=style.LOW_TO_HIGH), ax=ax, aspect=35, pad=0.02)
    key.set_ticks([0, 1], labels=["low", "high"], fontsize=9)
    key.set_label("feature value", labelpad=-18, fontsize=9)
    if plain.any():
        grey = Line2D([], [], marker="o", ls="", color=GREY, ms=4)
        ax.legend([grey], ["missing, or no order"], loc="best", frameon=False, fontsize=8)
    ax.set_xlabel(f"effect on the {style.measure(result, o)}")
    _title(ax, result, len(order))
    return ax


def dependence(result: Attribution, ax: Axes | None, *, output: Any = None, feature: Any = None) -> Axes:
    """One feature's attributions against its values; by default the most influential feature's."""
    o, rows = _output(result, output), sample_rows(len(result), 5 * _MOST_DOTS, 0)
    if feature is None:
        j = int(_ranked(result.values[..., o], 1)[0])
    else:
        j = locate("feature", feature, result.features)
    name = result.features[j]
    if name not in result.data:
        raise InputError(f"{name!r} has no values of its own to draw: it is a group of columns, or private.")
    column, values = result.data[name].iloc[rows], result.values[rows, j, o]
    known = column.notna().to_numpy()
    if column.dtype.kind in "iufM" and column.nunique() > 2:
        ax = style.canvas(ax, 6.5, 4)
        ax.scatter(column[known], values[known], color=DOWN, alpha=0.6, **_DOTS)
        if not known.all():
            apart = np.full((~known).sum(), ax.get_xlim()[1] + 0.05 * np.ptp(ax.get_xlim()))
            ax.scatter(
                apart, values[~known], 16, INK, marker="x", linewidths=1, label="missing, at the right"
            )
            ax.legend(frameon=False, fontsize=8)
        ax.axhline(0, color=GREY, lw=1, zorder=0)
        ax.set(xlabel=text(name, 60), ylabel=f"effect on the {style.measure(result, o)}")
    else:
        labels = pd.Series([shown(value) for value in column])
        labels = labels.where(labels.isin(labels.value_counts().index[:_MOST_LEVELS]), "all others")
        levels = pd.Series(values).groupby(labels).mean().sort_values(ascending=False).index
        ax = style.feature_rows(ax, [text(level) for level in levels], 6.5)
        ax.scatter(
            values,
            levels.get_indexer(labels) + generator(0, "swarm").uniform(-0.25, 0.25, len(rows)),
            color=DOWN,
            alpha=0.6,
            **_DOTS,
        )
        ax.axvline(0, color=GREY, lw=1, zorder=0)
        ax.set_xlabel(f"effect on the {style.measure(result, o)}")
    style.title(ax, f"{result.method} of {text(name, 50)}")
    return ax


def heatmap(result: Attribution, ax: Axes | None, *, output: Any = None, top: int = 30) -> Axes:
    """Features against rows, the rows in the order of their predictions."""
    o, rows = _output(result, output), sample_rows(len(result), _MOST_DOTS, 0)
    order = _ranked(result.values[..., o], top)
    values = result.values[rows[np.argsort(result.prediction[rows, o])]][:, order, o].T
    ax = style.feature_rows(ax, [text(result.features[j]) for j in order], 9)
    style.signed_cells(ax, values, f"effect on the {style.measure(result, o)}")
    ax.set(xticks=[], xlabel="rows, from the lowest prediction to the highest")
    _title(ax, result, len(order))
    return ax
