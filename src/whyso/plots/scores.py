"""How well a model does: its confusion matrix, and the rounds of a study."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from whyso.core.errors import InputError
from whyso.core.results import Audit, History
from whyso.plots import style
from whyso.plots.style import GREY, INK, text


def confusion(result: Audit, ax: Axes | None) -> Axes:
    if result.confusion is None:
        cause = "has a numeric target" if result.classes is None else "was stored without one"
        raise InputError(f"There is no confusion matrix, because this audit {cause}.")
    counts, names = result.confusion.to_numpy(), [text(name, 18, 1) for name in result.confusion.index]
    side = min(10.0, 2.6 + 0.5 * len(names))
    ax = style.canvas(ax, side + 0.8, side)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    ax.imshow(shares, "Blues", vmin=0, vmax=1)
    for (i, j), count in np.ndenumerate(counts if len(names) <= 15 else []):
        ax.text(j, i, f"{count:,}", ha="center", va="center", color="white" if shares[i, j] > 0.55 else INK)
    ax.set_xticks(range(len(names)), names, rotation=90 if len("".join(names)) > 8 * side else 0)
    ax.set_yticks(range(len(names)), names)
    ax.set(xlabel="predicted class", ylabel="true class")
    kind = "cross-validated" if result.exploratory else "held-out" if result.held_out else "in-sample"
    style.title(ax, f"{counts.sum():,} {kind} rows")
    return ax


def rounds(result: History, ax: Axes | None, colors: list[str] | None = None) -> Axes:
    """The score and each class's recall, over bars for the features removed so far."""
    ax, table = style.canvas(ax, 8.0, 4.4), result.rounds
    bars = ax.twinx()
    bars.bar_label(bars.bar(table.index, table["removed"], 0.5, color="#E4E4E4"), fontsize=8, color="#555555")
    bars.set_ylim(0, max(1, table["removed"].max()) * 3.5)
    bars.set_axis_off()
    ax.set(zorder=1, facecolor="none")
    reach = [table["score"] - table["score_lower"], table["score_upper"] - table["score"]]
    label = f"{result.measure}, 95% interval"
    ax.errorbar(
        table.index, table["score"], np.abs(reach), color=INK, marker="o", lw=2, elinewidth=1, label=label
    )
    for i, (name, recall) in enumerate([] if result.recall is None else result.recall.iloc[:, -12:].items()):
        color = colors[i] if colors else style.LINES[i % len(style.LINES)]
        look = "sD^vPX"[i % 6] + style.DASHES[1 + i % 3]
        ax.plot(table.index, recall, look, color=color, ms=4, lw=1.2, label=f"recall of {text(name, 20, 1)}")
    if result.final is not None:
        final = result.final.iloc[0]
        ends = np.abs([[final["model"] - final["model_lower"]], [final["model_upper"] - final["model"]]])
        ax.errorbar(
            len(table) + 0.35,
            final["model"],
            ends,
            color=INK,
            marker="*",
            ms=12,
            ls="",
            label="held-out rows",
        )
    low, high = ax.get_ylim()
    ax.set_ylim(low - 0.5 * (high - low), high)  # room for the bars
    ax.set_yticks([tick for tick in MaxNLocator(5).tick_values(low, high) if low <= tick <= min(high, 1)])
    if result.recall is not None:
        ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.set_xticks(table.index, [f"{number}\n{count:,} left" for number, count in table["features"].items()])
    ax.set(xlabel="round, and its features", xlim=(0.4, len(table) + 0.6))
    ax.fill_between([], [], color="#E4E4E4", label="features removed so far")
    ax.grid(axis="y", color=GREY, lw=0.3)
    ax.legend(frameon=False, fontsize=9, loc="upper left", bbox_to_anchor=(1, 1))
    style.title(ax, "What refining cost (cross-validated, exploratory)")
    return ax
