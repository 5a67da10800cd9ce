"""Figures of a comparison of methods."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from whyso.core.errors import InputError
from whyso.core.results import Comparison
from whyso.core.results.comparison import LOWER_IS_BETTER, SHARES, averaged
from whyso.core.words import number, shown
from whyso.plots import style, views
from whyso.plots.style import DASHES, DOWN, GREY, INK, LINES, text


def _labels(result: Comparison) -> list[str]:
    return [text(name, 28, 1) for name in result.methods]


def ranking(result: Comparison, ax: Axes | None) -> Axes:
    """A panel for each measure. On your own axes, the area alone."""
    names = [
        name
        for name, values in result.measures.items()
        if name not in ("deletion", "insertion") and not np.isnan(values).all()
    ]
    names += ["seconds"] * bool(np.isfinite(result.seconds).any())
    rows = np.arange(len(result.methods))
    if ax is None:
        figure = style.picture(2.2 + 1.5 * max(3, len(names)), 1.5 + 0.3 * len(rows))
        axes = list(figure.subplots(1, len(names), sharey=True, squeeze=False).flat)
        title = (
            f"{len(result.data):,} inputs, 95% intervals. Blue: best in a measure. In brackets: rank by area"
        )
        figure.suptitle(title, fontsize=10, x=0.01, ha="left")
    else:
        axes = [ax]
    for panel, name in zip(axes, names, strict=False):
        style.tidy(panel).grid(axis="y", color="#EEEEEE", zorder=0)
        panel.tick_params(axis="y", length=0)
        if name == "seconds":
            _times(panel, result.seconds)
            continue
        mean, _, reach = averaged(result.measures[name])
        best = result.ranking(name)["rank"].loc[result.methods].fillna(0).to_numpy() == 1
        for chosen, colour in ((best, DOWN), (~best, GREY)):
            panel.errorbar(
                mean[chosen], rows[chosen], xerr=np.nan_to_num(reach[chosen]), fmt="o", ms=5, c=colour
            )
        for row in rows[np.isnan(mean)]:
            panel.text(
                0.5,
                row,
                "n/a",
                c=GREY,
                size=8,
                ha="center",
                va="center",
                transform=panel.get_yaxis_transform(),
            )
        panel.axvline(0, color=INK, lw=0.6)
        panel.xaxis.set_major_locator(MaxNLocator(3))
        panel.set_title(
            f"{name}\n{'nearer 0' if name in LOWER_IS_BETTER else 'higher'} is better", fontsize=9
        )
    ranks = result.to_frame()["rank"]
    axes[0].set_yticks(rows, [f"{name}  ({rank})" for name, rank in zip(_labels(result), ranks, strict=True)])
    axes[0].set(ylim=(len(rows) - 0.4, -0.6))
    axes[0].set_xlabel(result.unit, fontsize=9)
    return axes[0]


def _times(ax: Axes, seconds: Any) -> None:
    bars = ax.barh(range(len(seconds)), np.nan_to_num(seconds), 0.5, color=GREY, zorder=2)
    words = [
        "n/a" if np.isnan(one) else f"{number(one, 2)} s" if one >= 1 else f"{number(1e3 * one, 2)} ms"
        for one in seconds
    ]
    ax.bar_label(bars, words, padding=3, fontsize=8)
    ax.set(xlim=(0, 1.7 * np.nanmax(seconds)), xticks=[])
    ax.grid(False)
    ax.spines["bottom"].set_visible(False)
    ax.set_title("time\nfor one input", fontsize=9)


def curves(result: Comparison, ax: Axes | None) -> Axes:
    """Deletion and insertion. On your own axes, deletion alone."""
    axes = [ax] if ax else list(style.picture(10, 4).subplots(1, 2, sharey=True))
    sides = [("Deletion: lower is better", "hidden"), ("Insertion: higher is better", "shown")]
    for side, (panel, (title, done)) in enumerate(zip(axes, sides, strict=False)):
        lines = [
            panel.plot(SHARES, mean, DASHES[k // len(LINES) % len(DASHES)], color=LINES[k % len(LINES)])[0]
            for k, mean in enumerate(result.curves[:, :, side].mean(axis=1))
        ]
        lines += panel.plot(SHARES, result.chance[:, side].mean(axis=0), ":", color=INK, lw=2)
        style.tidy(panel).xaxis.set_major_formatter(PercentFormatter(1))
        panel.set_xlabel(f"parts {done}, the most relevant first", fontsize=9)
        style.title(panel, title)
    axes[0].set_ylabel(f"mean {result.unit}", fontsize=9)
    place: dict[str, Any] = {} if ax else {"loc": "upper left", "bbox_to_anchor": (1, 1)}
    axes[-1].legend(lines, [*_labels(result), "random order"], frameon=False, fontsize=9, **place)
    return axes[0]


def agreement(result: Comparison, ax: Axes | None) -> Axes:
    labels, cells = _labels(result), result.agreement.to_numpy()
    ax = style.canvas(ax, 4 + 0.42 * len(labels), 2.2 + 0.36 * len(labels))
    style.signed_cells(ax, cells, "mean rank correlation")
    for (row, column), value in np.ndenumerate(cells):
        words, colour = "n/a" if np.isnan(value) else f"{value:z.2f}", "white" if abs(value) > 0.5 else INK
        ax.text(column, row, words, ha="center", va="center", size=8, color=colour)
    ax.set_yticks(range(len(labels)), labels)
    ax.set_xticks(range(len(labels)), labels, rotation=40, ha="right")
    style.title(ax, "How far the methods order the parts alike")
    return ax


def disputed(result: Comparison, ax: Axes | None, *, top: int | None = None) -> Axes:
    """The input on which the methods agree least. Each method's largest value has the full colour."""
    i = int(np.argsort(result.consensus, kind="stable")[0])
    names, labels = result.names(i), _labels(result)
    values = np.nan_to_num(result.values[:, i, : len(names)])
    values = values / np.abs(values).max(axis=1, keepdims=True, initial=1e-300)
    title = (
        f"Input {text(shown(result.data.index[i]), 24, 1)}, output "
        f"{text(shown(result.explained[i]), 30, 1)}: where the methods agree least"
    )
    if result.views is None:
        order = np.argsort(-np.abs(values).max(axis=0), kind="stable")[: top or 15]
        ax = style.feature_rows(ax, [text(names[j]) for j in order], 5 + 0.35 * len(labels))
        style.signed_cells(ax, values[:, order].T, "share of the method's largest value")
        ax.set_xticks(range(len(labels)), labels, rotation=40, ha="right")
        style.title(ax, title)
        return ax
    style.refuse_top(top, "a text, sequence or image, which is drawn whole")
    view, colours = result.views[i], style.SIGNED((1 + 0.8 * values) / 2)
    if view.kind != "image":
        ax = views.written(ax, [(label, view, own) for label, own in zip(labels, colours, strict=True)])
        style.title(ax, f"{title}. Red is for, blue against")
        return ax
    if ax is not None:
        raise InputError("This figure has an image for each method, so it cannot go on your axes.")
    axes = views.tiles(None, len(labels) + 1)
    pictures = [views.coloured(view), *(views.tinted(view, own[view.segments]) for own in colours)]
    for one, picture, label in zip(axes, pictures, ["the image", *labels], strict=True):
        one.imshow(picture, interpolation="nearest")
        one.set_title(label, fontsize=9)
    axes[0].figure.suptitle(f"{title}.\nRed is for, blue against", fontsize=10)
    return axes[0]
