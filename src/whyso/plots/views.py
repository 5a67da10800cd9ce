"""Texts, sequences and images, with their parts marked."""

import unicodedata
from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.patches import Rectangle

from whyso.core.errors import InputError
from whyso.core.results import Attribution, View
from whyso.core.words import number
from whyso.plots import style
from whyso.plots.style import INK, text

_LETTERS, _MOST_LINES, _LINE_INCHES, _WIDTH = 96, 120, 0.25, 8.6
_LETTER_EM = 0.602  # the width of a letter in Matplotlib's own monospace font


def _lines(view: View) -> Iterator[list[tuple[int, int, str]]]:
    """Each line's parts as their number, column and letters."""
    words = view.kind == "text"
    line: list[tuple[int, int, str]] = []
    column = 0
    for j, name in enumerate(view.names if words else view.text):
        name = style.shortened(name, 40)
        if column + _width(name) > _LETTERS:
            yield line
            line, column = [], 0
        line.append((j, column, name))
        column += _width(name) + words
    yield line


def _width(word: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in word)


def written(ax: Axes | None, blocks: list[tuple[str, View, Any]]) -> Axes:
    """Texts or sequences below each other, each under a caption, with an RGBA colour behind each part."""
    lines: list[Any] = []
    for caption, view, colours in blocks:
        lines += [caption, *((line, colours) for line in _lines(view))]
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES:] = [f"and {len(lines) - _MOST_LINES:,} more lines"]
    ax = style.canvas(ax, _WIDTH, 0.9 + _LINE_INCHES * len(lines))
    ax.set(xlim=(-0.5, _LETTERS + 0.5), ylim=(len(lines) - 0.4, -0.6), xticks=[], yticks=[])
    ax.spines[:].set_visible(False)
    inches = (
        ax.figure.bbox.width / ax.figure.dpi * (0.97 if len(ax.figure.axes) == 1 else ax.get_position().width)
    )
    font: dict[str, Any] = {
        "family": "monospace",
        "fontsize": 72 * inches / (_LETTERS + 1) / _LETTER_EM,
        "parse_math": False,
    }
    for y, line in enumerate(lines):
        if isinstance(line, str):
            ax.text(0, y + 0.15, line, va="center", fontsize=8.5, color="#595959")
            continue
        for j, column, name in line[0]:
            colour, room = line[1][j], 0.3 * (blocks[0][1].kind == "text")
            ax.add_patch(
                Rectangle((column - room, y - 0.42), _width(name) + 2 * room, 0.84, color=colour, lw=0)
            )
            dark = colour[3] > 0.5 and np.dot(colour[:3], [0.3, 0.59, 0.11]) < 0.45
            ax.text(
                column + _width(name) / 2,
                y,
                name,
                ha="center",
                va="center_baseline",
                color="white" if dark else INK,
                in_layout=False,
                **font,
            )
    return ax


def panels(ax: Axes | None, rows: int, columns: int, key: float = 0.0) -> Any:
    """(rows, columns) bare axes for images, each with ``key`` inches beside it."""
    if ax is not None and rows * columns > 1:
        raise InputError(
            "This figure has several images, so it cannot go on your axes. Choose one: result[0]."
        )
    side = 4.0 if rows * columns == 1 else 2.6 if columns <= 3 else 1.9
    size = (side + key) * columns + 0.3, (side + 0.35) * rows + 0.3 * bool(key)
    grid = np.array([[ax]]) if ax else style.picture(*size).subplots(rows, columns, squeeze=False)
    for one in grid.flat:
        one.set_axis_off()
    return grid


def tiles(ax: Axes | None, count: int, key: float = 0.0) -> Any:
    columns = min(count, 4)
    return panels(ax, -(-count // columns), columns, key).ravel()[:count]


def coloured(view: View) -> Any:
    """(height, width, 3), from 0 to 1."""
    picture = view.picture / 255
    return picture if picture.ndim == 3 else np.repeat(picture[..., None], 3, axis=2)


def tinted(view: View, colours: Any) -> Any:
    """The image in light greys, under an RGBA colour for each pixel."""
    return (0.45 + 0.55 * coloured(view).mean(axis=2, keepdims=True)) * colours[..., :3]


def attribution(result: Attribution, ax: Axes | None, *, output: Any = None, top: int = 12) -> Axes:
    """The first ``top`` inputs, each part coloured by its value. Texts share one scale."""
    if result.views is None:
        raise InputError("kind='input' is for texts, sequences and images.")
    k, views = style.output_of(result, output), result.views[:top]
    pictured = views[0].kind == "image"
    values = [
        result.by_pixel(i, result.values[i])[..., k] if pictured else result.values[i, : len(view.names), k]
        for i, view in enumerate(views)
    ]
    if pictured and result.method in ("SHAP", "LIME"):
        # These give each part one value, which its pixels share.
        values = [
            np.bincount(v.segments.ravel(), own.ravel())[v.segments]
            for v, own in zip(views, values, strict=True)
        ]
    captions = [_caption(result, i, k) for i in range(len(views))]
    measure = result.unit if result.unit in ("attention", "relevance") else f"effect on the {result.unit}"
    first = f" (the first {len(views)} of {len(result):,} inputs)" * (len(views) < len(result))
    label = f"{measure}, by {result.method}{first}"
    if not pictured:
        colours = _colours(np.concatenate(values), 1)
        ax = written(ax, list(zip(captions, views, map(colours.to_rgba, values), strict=True)))
        thick = 0.1 / (ax.figure.bbox.height / ax.figure.dpi)
        key = ax.figure.colorbar(colours, ax=ax, location="bottom", fraction=thick, aspect=40, pad=thick)
        key.set_label(label, fontsize=9)
        key.ax.tick_params(labelsize=8)
        return ax
    axes = tiles(ax, len(views), 0.7)
    for one, view, own, caption in zip(axes, views, values, captions, strict=True):
        colours = _colours(own, 0.995)  # a few pixels would take the whole scale
        wide = max(own.shape) > 4 * min(own.shape)
        one.imshow(
            tinted(view, colours.to_rgba(own)), interpolation="nearest", aspect="auto" if wide else None
        )
        one.set_title(caption, fontsize=9)
        one.figure.colorbar(colours, ax=one, aspect=25, pad=0.02, shrink=0.8).ax.tick_params(labelsize=7)
    if ax is None:
        axes[0].figure.supxlabel(label, fontsize=9)
    return axes[0]


def _colours(values: Any, share: float) -> ScalarMappable:
    """A scale that holds this ``share`` of the values."""
    sizes = np.abs(np.append(values, 0))
    reach = np.quantile(sizes, share) or sizes.max() or 1.0
    if values.size and values.min() >= 0:
        rising = ListedColormap(style.SIGNED(np.linspace(0.5, 1, 128)))
        return ScalarMappable(Normalize(values.min() * (share < 1) * (values.min() < reach), reach), rising)
    return ScalarMappable(Normalize(-reach, reach), style.SIGNED)


def _caption(result: Attribution, i: int, k: int) -> str:
    name = text(result.predicted[i] if result.predicted else result.outputs[k], 24, 1)
    extras = {"base": result.base, "special tokens": result.special}
    told = [f"{word} {number(one[i, k])}" for word, one in extras.items() if one is not None and one[i, k]]
    return ", ".join([f"{name}: {number(result.prediction[i, k])}", *told])
