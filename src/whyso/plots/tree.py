"""A tree of m-of-n tests. It grows to the right, so that long conditions have room."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.patches import Rectangle

from whyso.core.results import Node, RuleTree
from whyso.core.words import number, shown
from whyso.plots import style
from whyso.plots.rules import colour_of, share
from whyso.plots.style import GREY, INK, text

_POINTS, _LETTER, _LINE = 8.0, 0.069, 0.135  # the size of the type; inches for a letter and for a line
_ACROSS, _DOWN = 0.42, 0.16  # inches between boxes
_MOST_INCHES = 60


def _words(node: Node, result: RuleTree) -> list[str]:
    if node.conditions:
        lines = [text(one, 34, 3) for one in node.conditions]
        return "\n".join(
            [f"{node.heading}:", *(f"• {line}" for line in lines)] if node.heading else lines
        ).split("\n")
    if not node.reach:
        return [text(shown(node.output), 30, 1), "made-up rows only"]
    agreement = f"{share(node.fidelity)} agree" if result.classes else f"± {number(node.fidelity, 2)}"
    return [text(shown(node.output), 30, 1), f"{share(node.reach)} of rows, {agreement}"]


def tree(result: RuleTree, ax: Axes | None) -> Axes:
    """A test's "yes" leads up, and its "no" down."""
    nodes, words = result.nodes, [_words(node, result) for node in result.nodes]
    widths = [_LETTER * max(map(len, lines)) + 0.1 for lines in words]
    heights = [_LINE * len(lines) + 0.1 for lines in words]
    xs, ys = [0.0] * len(nodes), [0.0] * len(nodes)

    def place(i: int, x: float, top: float) -> float:
        """Lay out a subtree below ``top``, and return where it ends."""
        node = nodes[i]
        xs[i], ys[i] = x, top + heights[i] / 2
        if not node.conditions:
            return top + heights[i] + _DOWN
        right = x + widths[i] + _ACROSS
        ends = place(node.no, right, place(node.yes, right, top))
        ys[i] = max(ys[i], (ys[node.yes] + ys[node.no]) / 2)
        return max(ends, ys[i] + heights[i] / 2 + _DOWN)

    height = place(0, 0.1, 0.1)
    width = max(5.0, *(x + own + 0.1 for x, own in zip(xs, widths, strict=True)))
    zoom = min(1.0, _MOST_INCHES / max(width, height))
    if ax is not None:
        room = np.array(ax.bbox.size) / ax.figure.dpi
        zoom = min(1.0, room[0] / width, room[1] / height)
    ax = style.canvas(ax, zoom * width + 0.1, zoom * height + 0.4)
    ax.set(xlim=(0, width), ylim=(height, 0))
    ax.set_axis_off()
    for i, node in enumerate(nodes):
        colour = GREY if node.conditions else colour_of(node.output, result.classes)
        fill = to_rgba(colour, 0.08 if node.conditions else 0.22)
        ax.add_patch(
            Rectangle((xs[i], ys[i] - heights[i] / 2), widths[i], heights[i], fc=fill, ec=colour, lw=0.8)
        )
        font: dict[str, Any] = {"va": "center", "color": INK, "in_layout": False, "fontsize": zoom * _POINTS}
        ax.text(xs[i] + 0.05, ys[i], "\n".join(words[i]), **font)
        for child, label in ((node.yes, "yes"), (node.no, "no")) if node.conditions else ():
            start, bend = xs[i] + widths[i], xs[i] + widths[i] + 0.12
            ax.plot([start, bend, bend, xs[child]], [ys[i], ys[i], ys[child], ys[child]], color=GREY, lw=0.8)
            ax.text(bend + 0.04, ys[child] - 0.08, label, **font)
    fidelity = share(result.fidelity) if result.classes else f"R² = {result.fidelity:.2f}"
    style.title(ax, f"Trepan; fidelity {fidelity}{' on held-out rows' * bool(result.held_out)}")
    return ax
