"""Figures of anchors and decision sets: rules in words, beside their coverage and precision."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.ticker import PercentFormatter

from whyso.core.results import Anchor, DecisionSets, Rules
from whyso.core.results.conditions import in_words
from whyso.core.words import shown
from whyso.plots import style, views
from whyso.plots.style import GREY, INK, LINES, text


def colour_of(output: Any, classes: list[Any] | None) -> str:
    """A class has the same colour in every figure of rules."""
    return LINES[classes.index(output) % len(LINES)] if classes else LINES[0]


def share(value: float) -> str:
    """Nothing short of all is rounded to 100%, and nothing above none to 0%."""
    if np.isnan(value):
        return "no rows"
    if 0 < value < 0.001:
        return "<0.1%"
    return ">99.9%" if 0.999 < value < 1 else f"{value:.1%}".replace(".0%", "%")


def _listed(
    ax: Axes | None, rows: list[tuple[str, float | None, str, str]], title: str, measure: str
) -> Axes:
    """A row is its words, its coverage, a colour and a remark. One without a coverage is a heading."""
    ax, places = style.worded_rows(ax, [row[0] for row in rows], [row[1] is None for row in rows])
    reach = max(coverage or 0 for _, coverage, *_ in rows) or 1.0
    for place, (_, coverage, colour, remark) in zip(places, rows, strict=True):
        if coverage is None:
            continue
        ax.barh(place, coverage, 1.1, color=colour)
        ax.annotate(
            remark, (coverage, place), (5, 0), textcoords="offset points", va="center", size=8.5, c=INK
        )
    ax.set(xlim=(0, 2.1 * reach), xlabel=measure)
    ax.set_xticks([tick for tick in ax.get_xticks() if tick <= min(1, 1.3 * reach)])
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.set_title(title, fontsize=10, loc="right")
    return ax


def _remark(rule: Anchor) -> str:
    verdict = "" if rule.certified else ", NOT certified"
    return f"{text(rule.conclusion, 28, 1)}: precision {share(rule.precision)}{verdict}"


def _title(result: Rules, drawn: int) -> str:
    some = f" of the first {drawn} of {len(result):,} inputs" * (drawn < len(result))
    return f"Anchors{some}, for a precision of {share(result.precision)}"


def anchors(result: Rules, ax: Axes | None, *, top: int = 12) -> Axes:
    """The first ``top`` inputs' rules."""
    drawn = result.rules[:top]
    if drawn[0].view is not None:
        return _in_place(result, drawn, ax)
    classes = None if drawn[0].band else sorted({rule.output for rule in result}, key=str)
    rows: list[tuple[str, float | None, str, str]] = [
        (
            f"{shown(label)}:  {rule.premise}",
            rule.coverage,
            colour_of(rule.output, classes) if rule.certified else GREY,
            _remark(rule),
        )
        for label, rule in zip(result.index, drawn, strict=False)
    ]
    return _listed(ax, rows, _title(result, len(drawn)), "coverage of the background")


def _in_place(result: Rules, drawn: list[Anchor], ax: Axes | None) -> Axes:
    seen = [(rule, rule.view) for rule in drawn if rule.view]
    if seen[0][1].kind == "image":
        axes = views.tiles(ax, len(seen))
        for one, (rule, view) in zip(axes, seen, strict=True):
            picture, kept = views.coloured(view), np.isin(view.segments, rule.positions)[..., None]
            one.imshow(np.where(kept, picture, 0.7 + 0.3 * picture), interpolation="nearest")
            one.contour(
                np.pad(kept[..., 0], 1),
                [0.5],
                colors=style.UP,
                linewidths=1,
                origin="lower",
                extent=(-1.5, kept.shape[1] + 0.5, -1.5, kept.shape[0] + 0.5),
            )
            one.set_title(
                _remark(rule).replace(": precision", "\nprecision").replace(", NOT", "\nNOT"), fontsize=9
            )
        return axes[0]
    blocks = []
    for rule, view in seen:
        colours = np.zeros((len(view.names), 4))
        colours[rule.positions] = to_rgba(LINES[0] if rule.certified else GREY, 0.4)
        blocks.append((_remark(rule) + "; no part needs to stay" * (not rule.conditions), view, colours))
    ax = views.written(ax, blocks)
    style.title(ax, _title(result, len(drawn)))
    return ax


def decision_sets(result: DecisionSets, ax: Axes | None) -> Axes:
    """Each subspace with its rules."""
    rows: list[tuple[str, float | None, str, str]] = []

    def add(words: str, output: Any, coverage: float, precision: float) -> None:
        remark = text(shown(output), 28, 1) + f": the model agrees on {share(precision)}" * bool(coverage)
        rows.append((words, coverage, colour_of(output, result.classes), remark))

    for subspace, rules in result.subspaces().items():
        rows.append((f"where {subspace}", None, "", ""))
        for rule in rules:
            add(
                f"if {in_words(rule.inner)}" if rule.inner else "always",
                rule.output,
                rule.coverage,
                rule.precision,
            )
    rows.append(("where no rule matches" if len(result) else "everywhere", None, "", ""))
    add("always", result.default, 1 - result.measures["cover"], result.measures["default precision"])
    region = f" for {text(in_words(result.region), 60, 1)}" * bool(result.region)
    measure = f"share of the {'held-out ' * bool(result.held_out)}rows"
    return _listed(ax, rows, f"Decision sets{region}; fidelity {share(result.fidelity)}", measure)
