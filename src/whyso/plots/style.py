"""What all figures share. The colours are Okabe and Ito's, which stay apart for the colour-blind."""

import io
import textwrap
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from whyso.core.errors import InputError, locate
from whyso.core.words import shown

UP, DOWN, GREY, INK = "#D55E00", "#0072B2", "#999999", "#222222"
LINES = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"]
DASHES = ["-", "--", "-.", ":"]
LOW_TO_HIGH = LinearSegmentedColormap.from_list("low to high", ["#08306B", "#3D8FC6", "#E69F00", "#F5C542"])
SIGNED = LinearSegmentedColormap.from_list("signed", ["#00456E", DOWN, "#FFFFFF", UP, "#8A3D00"])


class Picture(Figure):
    """A figure that needs neither pyplot nor a display, and still shows in a notebook."""

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png")
        return buffer.getvalue()


def picture(width: float, height: float) -> Picture:
    return Picture((width, height), layout="constrained")


def canvas(ax: Axes | None, width: float, height: float) -> Axes:
    return tidy(picture(width, height).add_subplot() if ax is None else ax)


def tidy(ax: Axes) -> Axes:
    ax.spines[["top", "right"]].set_visible(False)
    ax.tick_params(labelsize=9)
    return ax


def shortened(value: Any, room: int) -> str:
    """The middle is cut, since questions often differ only at their ends."""
    words = " ".join(str(value).split())
    if len(words) <= room:
        return words
    head, tail = words[: room * 3 // 5 - 1], words[-(room * 2 // 5 - 2) :]
    return f"{head.rsplit(' ', 1)[0]} … {tail.split(' ', 1)[-1]}" if room > 30 else f"{head}…{tail}"


def text(value: Any, width: int = 36, lines: int = 2) -> str:
    """A user's text, short enough to fit and never read as mathematics."""
    words = shortened(value, width * lines)
    for wider in range(width, 2 * width + 2):
        if len(wrapped := textwrap.wrap(words, wider)) <= lines:
            break
    return "\n".join(wrapped).replace("$", r"\$")


def with_value(name: Any, rows: pd.DataFrame) -> str:
    """A feature with its value in the first row. A group of columns has none."""
    return text(name) + (f" = {text(shown(rows[name].iloc[0]), 22, 1)}" if name in rows else "")


def title(ax: Axes, words: str) -> None:
    ax.set_title(words, fontsize=10, loc="left")


def feature_rows(ax: Axes | None, labels: list[str], width: float = 8.0) -> Axes:
    """Axes with a row for each label, the first on top, and room for them all."""
    tall = any("\n" in label for label in labels)
    longest = max(len(line) for label in labels for line in label.split("\n"))
    ax = canvas(
        ax, width + max(0, longest - 24) * 0.07, max(2.2, 1.1 + len(labels) * (0.38 if tall else 0.3))
    )
    ax.set_yticks(range(len(labels)), labels)
    ax.set_ylim(len(labels) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    return ax


def worded_rows(ax: Axes | None, sentences: list[str], headings: list[bool]) -> tuple[Axes, Any]:
    """Axes with a row for each sentence, as tall as that needs; and the rows' middles."""
    labels = [text(words, 64, 6) for words in sentences]
    heights = np.array([label.count("\n") + 1.7 for label in labels])
    places = heights.cumsum() - heights / 2
    ax = canvas(ax, 10, 1.0 + 0.155 * heights.sum())
    ax.set_yticks(places, labels, ha="left")
    for label, heading in zip(ax.get_yticklabels(), headings, strict=True):
        label.set_fontweight("bold" if heading else "normal")
    longest = max(len(line) for label in labels for line in label.split("\n"))
    ax.tick_params(axis="y", length=0, pad=5.3 * longest + 14)
    ax.spines["left"].set_visible(False)
    ax.set_ylim(heights.sum(), 0)
    return ax, places


def output_of(result: Any, output: Any) -> int:
    """The position of the output to draw; by default the last."""
    return len(result.outputs) - 1 if output is None else locate("output", output, result.outputs)


def label_of(outputs: list[Any], output: Any) -> Any:
    """The output that the user names by its label or its position."""
    return outputs[locate("output", output, outputs)]


def refuse_top(top: int | None, figure: str) -> None:
    if top is not None:
        raise InputError(f"top has no meaning for {figure}.")


def measure(result: Any, output: int | None) -> str:
    """What an axis measures, such as "probability of yes"."""
    if output is None or (result.outputs == [0] and result.unit in ("prediction", "margin")):
        return result.unit
    label = result.outputs[output]
    word = "output " if result.unit == "prediction" else "" if isinstance(label, str) else "class "
    return f"{result.unit} of {word}{text(label, 30, 1)}"


def signed_cells(ax: Axes, values: Any, label: str) -> None:
    """A matrix in colours that are white at zero, with their key."""
    reach = float(np.abs(np.nan_to_num(values)).max()) or 1.0
    image = ax.imshow(values, SIGNED, vmin=-reach, vmax=reach, aspect="auto", interpolation="nearest")
    key = ax.figure.colorbar(image, ax=ax, aspect=35, pad=0.02)
    key.set_label(textwrap.fill(label, 12 * int(ax.figure.bbox.height / ax.figure.dpi - 0.5)), fontsize=9)
    key.ax.tick_params(labelsize=9)
    key.ax.set_ylim(bottom=-reach if (values < 0).any() else 0)


def top_of(drawn: int, features: int) -> str:
    return f", the top {drawn} of {features:,} features" if drawn < features else ""
