"""Figures of sufficient subsets."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, PercentFormatter

from whyso.core.errors import InputError
from whyso.core.results import Subset, Subsets
from whyso.core.words import number
from whyso.plots import style, views
from whyso.plots.style import DOWN, GREY, INK, LINES, text

_HIDDEN = (0.45, 0.55, 0.68)  # unlike any grey, so that a hidden pixel is not taken for a kept one


def _found(result: Subsets, output: Any) -> list[list[Subset]]:
    if output is None:
        return result.found
    label = style.label_of(result.outputs, output)
    return [[one for one in own if one.output == label] for own in result.found]


def _answer(result: Subsets, label: Any, value: float) -> str:
    plain = result.outputs == [0] and result.scale == "prediction"
    return number(value) if plain else f"{text(label, 20, 1)}: {number(value)}"


def _whole(result: Subsets, i: int, own: list[Subset]) -> str:
    answers = result.prediction[i]
    likeliest = answers.argmin() if result.at_most else answers.argmax()
    k = result.outputs.index(own[0].output) if own else likeliest
    return _answer(result, result.outputs[k], answers[k])


def _nothing(result: Subsets, ax: Axes | None) -> Axes:
    ax = style.canvas(ax, 6, 1)
    ax.set_axis_off()
    ax.text(0.5, 0.5, "No subset reaches the threshold.", ha="center", va="center", transform=ax.transAxes)
    return ax


def inputs(result: Subsets, ax: Axes | None, *, output: Any = None, top: int | None = None) -> Axes:
    """The subsets in place: ``top`` features of a table's one row, or ``top`` texts, sequences or images."""
    found = _found(result, output)
    if result.views is None:
        return _row(result, found, ax, top or 40)
    shown_rows = sorted(range(len(result)), key=lambda i: not found[i])[: top or 8]
    if result.views[0].kind == "image":
        return _images(result, found, shown_rows, ax)
    blocks = []
    for i in shown_rows:
        colours = np.zeros((len(result.views[i].names), 4))
        for n, one in reversed(list(enumerate(found[i]))):
            colours[one.positions] = to_rgba(LINES[n] if n < len(LINES) else GREY, 0.4)
        values = ", ".join(number(one.value) for one in found[i][: len(LINES)])
        values += ", …" * (len(found[i]) > len(LINES))
        rest = f"Each subset alone: {values}" if values else "No subset"
        blocks.append((f"{_whole(result, i, found[i])}. {rest}", result.views[i], colours))
    ax = views.written(ax, blocks)
    count = max(len(found[i]) for i in shown_rows)
    keys = [Patch(color=colour, alpha=0.4, lw=0) for colour in [*LINES, GREY][:count]]
    names = [*(f"subset {n}" for n in range(1, len(LINES) + 1)), "later ones"][:count]
    ax.legend(keys, names, ncols=7, loc="upper left", bbox_to_anchor=(0, 0), frameon=False, fontsize=8)
    return ax


def _images(result: Subsets, found: list[list[Subset]], rows: list[int], ax: Axes | None) -> Axes:
    """Each image beside its first subsets. Your own axes get the first subset alone."""
    most = min(5, max(len(found[i]) for i in rows))
    grid = views.panels(None, len(rows), 1 + most) if ax is None else views.panels(ax, len(rows), 1)
    for axes, i in zip(grid, rows, strict=True):
        picture = views.coloured((result.views or [])[i])
        shown_ones = [(picture, _whole(result, i, found[i]))]
        for one in found[i]:
            kept = one.mask.reshape(*picture.shape[:2], 1)
            rest = 0.8 * np.array(_HIDDEN) + 0.2 * picture.mean(axis=2, keepdims=True)
            share = f"{kept.sum():,} pixels" if kept.size <= 4096 else f"{kept.mean():.1%} of pixels"
            shown_ones.append((np.where(kept, picture, rest), f"{share}: {number(one.value)}"))
        if ax is not None and found[i]:
            del shown_ones[0]
        for one_ax, (image, title) in zip(axes, shown_ones, strict=False):
            one_ax.imshow(image, interpolation="nearest")
            one_ax.set_title(title, fontsize=9)
    return grid[0, 0]


def _row(result: Subsets, found: list[list[Subset]], ax: Axes | None, top: int) -> Axes:
    if len(found) != 1:
        raise InputError(f"This figure shows one row, and there are {len(found):,}. Choose one: result[0].")
    own = found[0][:12]
    names = list(dict.fromkeys(name for one in own for name in one.features))
    if not names:
        return _nothing(result, ax)
    labels = [style.with_value(name, result.data) for name in names[:top]]
    ax = style.feature_rows(ax, labels, 4.5 + 0.6 * len(own))
    for n, one in enumerate(own):
        heights = [names.index(name) for name in one.features]
        ax.plot([n] * len(heights), heights, "o-", color=LINES[n % len(LINES)], ms=8)
    several = len({one.output for one in own}) > 1
    ticks = [
        f"{n}\n{_answer(result, s.output, s.value) if several else number(s.value)}"
        for n, s in enumerate(own, 1)
    ]
    ax.set_xticks(range(len(own)), ticks)
    ax.set(xlim=(-0.6, len(own) - 0.4), xlabel=f"subset, and the {result.unit} with it alone")
    ax.grid(axis="y", color="#eeeeee")
    more = style.top_of(len(labels), len(names))
    style.title(ax, f"Whole row, {_whole(result, 0, own)}{more}")
    return ax


def curve(result: Subsets, ax: Axes | None, *, output: Any = None, top: int | None = None) -> Axes:
    """The answer along the backward selection: of one input's subsets, or of the first of many inputs'."""
    found = [own for own in _found(result, output) if own]
    if not found:
        return _nothing(result, ax)
    alone = len(result) == 1
    drawn = found[0][: top or 6] if alone else [own[0] for own in found[: top or 50]]
    ax = style.canvas(ax, 6.5, 4)
    for n, one in enumerate(drawn):
        known = ~np.isnan(one.curve)
        left, values = np.arange(len(one.curve))[::-1][known], one.curve[known]
        look: dict[str, Any] = {"color": LINES[n % len(LINES)]} if alone else {"color": DOWN, "alpha": 0.35}
        ax.plot(left, values, lw=1.4, label=f"subset {n + 1} (size {len(one):,})" if alone else None, **look)
        ax.plot(len(one), one.value, "o", ms=5, **look)
    labels = list(dict.fromkeys(one.output for one in drawn))
    thresholds = result.checks["threshold"].iloc[[result.outputs.index(one) for one in labels]]
    for n, level in enumerate(set(thresholds)):
        ax.axhline(level, color=INK, lw=1, ls="--", label=None if n else "threshold")
    if max(len(one.curve) for one in drawn) > 1000:
        ax.set_xscale("symlog", linthresh=10)
        ax.set_xlim(-1, 1.3 * max(len(one.curve) for one in drawn))
    else:
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.invert_xaxis()
    ax.legend(frameon=False, fontsize=8)
    k = result.outputs.index(labels[0]) if len(labels) == 1 else None
    ax.set(xlabel="features left; a dot marks the subset", ylabel=style.measure(result, k))
    style.title(ax, f"Backward selection{'' if alone else f' in {len(drawn)} inputs'}")
    return ax


def bar(result: Subsets, ax: Axes | None, *, output: Any = None, top: int = 20) -> Axes:
    """How often each feature is in a subset."""
    counts = result.counts()
    if output is not None:
        counts = counts[counts["output"] == style.label_of(result.outputs, output)]
    if counts.empty:
        return _nothing(result, ax)
    order = list(counts.groupby("feature", sort=False)["inputs"].sum().nlargest(top).index)
    labels = list(counts["output"].unique()[: len(LINES)])
    ax = style.feature_rows(ax, [text(name) for name in order])
    for n, label in enumerate(labels):
        own = counts[counts["output"] == label]
        shares = dict(zip(own["feature"], own["share"], strict=True))
        places = np.arange(len(order)) + 0.75 * ((n + 0.5) / len(labels) - 0.5)
        ax.barh(
            places,
            [shares.get(name, 0) for name in order],
            0.75 / len(labels),
            color=LINES[n],
            label=text(label, 24, 1),
        )
    if len(labels) > 1:
        ax.legend(frameon=False, fontsize=8, loc="lower right")
    ax.xaxis.set_major_formatter(PercentFormatter(1, 0))
    ax.set_xlabel("share of the inputs with subsets in which the feature is in one")
    whose = f" for {text(labels[0], 24, 1)}" * (len(labels) == 1 and result.scale != "prediction")
    style.title(ax, f"Sufficient subsets{whose}{style.top_of(len(order), counts['feature'].nunique())}")
    return ax
