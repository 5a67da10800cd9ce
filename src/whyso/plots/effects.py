"""Figures of effect curves and surfaces."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.ticker import MaxNLocator

from whyso.core.errors import InputError
from whyso.core.results import Curve, Effects
from whyso.core.results.base import Z95
from whyso.core.seeds import sample_rows
from whyso.core.words import shown
from whyso.plots import style
from whyso.plots.style import GREY, text

_MOST_LEVELS, _MOST_ICE = 12, 60


def curves(
    result: Effects, ax: Axes | None, *, output: Any = None, feature: Any = None, top: int | None = None
) -> Axes:
    """A panel for each of the features with the largest effects, or for those that ``feature`` names."""
    every = output is None and 2 < len(result.outputs) <= len(style.LINES)
    outputs = list(range(len(result.outputs))) if every else [style.output_of(result, output)]
    if feature is not None:
        style.refuse_top(top, "features that are named")
        drawn = [result[name] for name in (feature if isinstance(feature, list) else [feature])]
    else:
        largest = sorted(result.curves, key=lambda curve: -curve.spread[outputs].sum())
        drawn = largest[: top or (12 if ax is None else 1)]
    if not drawn or not all(isinstance(curve, Curve) for curve in drawn):
        raise InputError("Curves are for single features. Draw a pair with kind='heatmap'.")
    if ax is not None and len(drawn) > 1:
        raise InputError("ax holds one feature's curve. Name one feature, or leave ax out.")
    across = len(drawn) if len(drawn) < 4 else 2 if len(drawn) == 4 else 3
    if ax is None:
        down = -(-len(drawn) // across)
        figure = style.picture(max(6.0, 3.3 * across), max(3.6, 2.5 * down + 0.4))
        axes = list(figure.subplots(down, across, sharey=True, squeeze=False).flat)
        for spare in axes[len(drawn) :]:
            spare.remove()
        rest = f"; {len(drawn)} of {len(result):,} features" if len(drawn) < len(result) else ""
        bands = " with 95% bands" * all(np.isfinite(curve.stderr).all() for curve in drawn)
        figure.suptitle(f"{result.method}{bands}{rest}", fontsize=10, x=0.01, ha="left")
    else:
        axes = [ax]
    centred = result.method == "ALE" or drawn[0].baseline is not None
    for i, (panel, curve) in enumerate(zip(axes, drawn, strict=False)):
        lines = _panel(style.tidy(panel), curve, outputs, len(drawn) == 1)
        if centred:
            panel.axhline(0, color=GREY, lw=0.8, zorder=0)
        if i % across == 0:
            label = "change in " * centred + style.measure(result, None if every else outputs[0])
            panel.set_ylabel(label if len(label) < 30 else label.replace(" of ", "\nof ", 1), fontsize=9)
    if every:
        names = [text(name, 20, 1) for name in result.outputs]
        if ax is None:
            figure.legend(
                lines, names, loc="outside lower center", ncols=len(names), frameon=False, fontsize=9
            )
        else:
            ax.legend(lines, names, frameon=False, fontsize=9)
    return axes[0]


def _panel(ax: Axes, curve: Curve, outputs: list[int], alone: bool) -> list[Any]:
    kind, points = curve.grid.dtype.kind, np.arange(len(curve.grid))
    named = curve.kind == "nominal" or kind not in "iufM"
    if curve.kind == "nominal":
        points = np.sort(np.argsort(-curve.counts, kind="stable")[: _MOST_LEVELS * (2 if alone else 1)])
    x = np.arange(len(points)) if named else date2num(curve.grid) if kind == "M" else curve.grid.astype(float)
    span = np.ptp(x) if len(x) > 1 else 1.0
    apart = (x.max() if len(x) else 0) + (max(1.0, span / 8) if named else span / 5)
    lines: list[Any] = []
    for i, o in enumerate(outputs):
        color, values, reach = style.LINES[i], curve.values[points, o], Z95 * curve.stderr[points, o]
        mark: dict[str, Any] = {"color": color, "marker": "osD^vP"[i]}
        if curve.individual is not None and len(outputs) == 1 and len(x) > 1:
            some = curve.individual[sample_rows(len(curve.individual), _MOST_ICE, 0)][:, points, o]
            ax.add_collection(
                LineCollection([np.c_[x, row] for row in some], color=GREY, lw=0.4, alpha=0.4, zorder=0)
            )
        if curve.kind == "nominal":
            shift = (i - (len(outputs) - 1) / 2) * 0.1
            lines.append(ax.errorbar(x + shift, values, reach, ls="", ms=5, **mark))
        else:
            lines += ax.plot(x, values, ls=style.DASHES[i % 4], lw=1.5, ms=3.5, **mark)
            ax.fill_between(x, values - reach, values + reach, color=color, alpha=0.2, lw=0)
        if curve.missing is not None and curve.missing_stderr is not None:
            ax.errorbar(apart, curve.missing[o], Z95 * curve.missing_stderr[o], mfc="white", ms=5, **mark)

    if named or (len(x) <= 6 and kind != "M"):
        step = 1 if curve.kind == "nominal" else len(x) // 7 + 1
        ticks, labels = list(x[::step]), [text(shown(level), 18, 1) for level in curve.grid[points][::step]]
    elif kind == "M":
        dates = AutoDateLocator(minticks=2, maxticks=5)
        ax.xaxis.set(major_locator=dates, major_formatter=ConciseDateFormatter(dates))
        ticks = [tick for tick in ax.get_xticks() if x.min() <= tick <= x.max()]
        labels = ax.xaxis.get_major_formatter().format_ticks(ticks)
    else:
        wanted = MaxNLocator(5, integer=kind != "f").tick_values(x.min(), x.max())
        ticks = [tick for tick in wanted if x.min() <= tick <= x.max()]
        labels = [shown(float(tick)) for tick in ticks]
    if curve.missing is not None:
        ticks, labels = [*ticks, apart], [*labels, "missing"]
    crowded = len(labels) * max(map(len, labels), default=0) > (80 if alone else 36) and named
    ax.set_xticks(ticks, labels, fontsize=8, rotation=40 * crowded, ha="right" if crowded else "center")
    ax.margins(x=0.25 if len(ticks) <= 2 else 0.08)
    cut = f" ({len(points)} commonest)" if len(points) < len(curve.grid) else ""
    ax.set_title(text(curve.feature, 60 if alone else 32) + cut, fontsize=10)
    return lines


def surface(result: Effects, ax: Axes | None, *, output: Any = None, feature: Any = None) -> Axes:
    """A pair's surface; by default the first. A dot marks a cell that no row is near."""
    if not result.surfaces or (feature is not None and not isinstance(feature, tuple)):
        raise InputError(
            "A heatmap of effects shows a pair: compute features=[(a, b)], and name feature=(a, b)."
        )
    pair, o = result.surfaces[0] if feature is None else result[feature], style.output_of(result, output)
    ax = style.canvas(ax, 7.5, 5.5)
    values, what = pair.values[..., o].T, style.measure(result, o)
    if result.method == "ALE":
        style.signed_cells(ax, values, f"interaction in {what}")
    else:
        image = ax.imshow(values, "cividis", aspect="auto", interpolation="nearest")
        ax.figure.colorbar(image, ax=ax, aspect=35, pad=0.02, label=what)
    ax.invert_yaxis()
    ax.plot(*np.nonzero(pair.counts == 0), ".", ms=3, color=GREY)
    for axis, name, grid in zip((ax.xaxis, ax.yaxis), pair.features, pair.grid, strict=True):
        at = range(0, len(grid), len(grid) // 25 + 1)
        axis.set_ticks(at, [text(shown(grid[k]), 18, 1) for k in at], fontsize=8)
        axis.set_label_text(text(name, 50))
    ax.tick_params(axis="x", labelrotation=90 if len(pair.grid[0]) > 6 else 0)
    style.title(ax, result.method + "; dots mark cells without rows" * bool((pair.counts == 0).any()))
    return ax
