"""Figures of a diverse ensemble, and of an audit's other rules."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap

from whyso.core.errors import InputError, locate
from whyso.core.results import Alternatives, Diversity
from whyso.plots import style
from whyso.plots.style import DOWN, INK, text

_ACROSS = 4
_BLUES = LinearSegmentedColormap.from_list("none to all", ["#FFFFFF", DOWN, "#00456E"]).with_extremes(
    bad="#EEEEEE"
)


def _panels(ax: Axes | None, count: int, width: float, height: float) -> list[Axes]:
    if ax is not None and count > 1:
        raise InputError(f"This figure has {count} panels, and ax holds one. Leave ax out.")
    if ax is not None:
        return [ax]
    across, down = min(count, _ACROSS), -(-count // _ACROSS)
    figure = style.picture(1.2 + width * across, height * down)
    return [style.tidy(figure.add_subplot(down, across, i + 1)) for i in range(count)]


def _numbers(ax: Axes, values: Any, most: float, form: str) -> None:
    """A matrix whose cells show their own values, and so need no key."""
    ax.imshow(values, _BLUES, vmin=0, vmax=most, aspect="auto", interpolation="nearest")
    ax.spines[:].set(visible=True, color="#CCCCCC")
    for (i, j), value in np.ndenumerate(values):
        if not np.isnan(value):
            colour = "white" if value > 0.45 * most else INK
            ax.text(j, i, form.format(value), ha="center", va="center", color=colour, fontsize=9)


def _pairs(ax: Axes | None, matrices: dict[str, Any], most: float = 1.0) -> Axes:
    count = len(next(iter(matrices.values())))
    if count == 1:
        raise InputError("This figure compares members, and the ensemble has one.")
    panels = _panels(ax, len(matrices), 2.4 + 0.3 * count, 2.2 + 0.3 * count)
    for panel, (title, values) in zip(panels, matrices.items(), strict=True):
        _numbers(panel, np.where(np.eye(count), np.nan, values), most, "{:z.2f}")
        panel.set(xticks=range(count), yticks=range(count), xlabel="member", ylabel="member")
        style.title(panel, title)
    return panels[0]


def overlap(result: Diversity, ax: Axes | None) -> Axes:
    return _pairs(ax, {"Squared cosine of the gradients": result.overlap})


def information(result: Diversity, ax: Axes | None) -> Axes:
    most = max(1.0, np.triu(result.information, 1).max())
    return _pairs(ax, {"Local mutual information, in bits": result.information}, most)


def agreement(result: Diversity, ax: Axes | None) -> Axes:
    word = "Agreement" if result.classes else "Correlation"
    places = {"the given rows": result.agreement, result.elsewhere: result.agreement_elsewhere}
    return _pairs(ax, {f"{word} on {place}": values for place, values in places.items()})


def _leading(result: Diversity | Alternatives, top: int) -> Any:
    """Positions of the features that some member relies on most, grouped by that member."""
    shares = result.reliance.to_numpy()
    order = np.argsort(-shares.max(axis=1), kind="stable")[:top]
    return order[np.argsort(shares[order].argmax(axis=1), kind="stable")]


def features(result: Diversity | Alternatives, ax: Axes | None, *, top: int = 15) -> Axes:
    if result.reliance.empty:
        raise InputError(f"There is nothing to draw. {result.summary()}")
    shown = result.reliance.iloc[_leading(result, top)]
    ax = style.feature_rows(ax, [text(name) for name in shown.index], 4.8 + 0.4 * shown.shape[1])
    _numbers(ax, shown.to_numpy(), 1.0, "{:.0%}")
    ax.set_xticks(range(shown.shape[1]), shown.columns)
    ax.set(xlabel=shown.columns.name, ylim=(len(shown) - 0.5, -0.5))
    style.title(ax, "Reliance" + style.top_of(len(shown), len(result.reliance)))
    return ax


def gradients(result: Diversity, ax: Axes | None, *, top: int = 20) -> Axes:
    order = np.sort(_leading(result, top))
    panels = _panels(ax, len(result.gradients), 2.6, max(2.6, 1.1 + 0.22 * len(order)))
    for i, (panel, values) in enumerate(zip(panels, result.gradients, strict=True)):
        image = panel.imshow(
            values.T[order], style.SIGNED, vmin=-1, vmax=1, aspect="auto", interpolation="nearest"
        )
        names = [text(name, 24, 1) if i % _ACROSS == 0 else "" for name in result.reliance.index[order]]
        panel.set_yticks(range(len(order)), names)
        panel.set(xticks=[], xlabel="rows")
        style.title(panel, f"Member {i}")
    panel.figure.colorbar(image, ax=panels, aspect=30, pad=0.02).set_label("gradient of length 1", fontsize=9)
    return panel


def boundaries(result: Diversity, ax: Axes | None, *, output: Any = None) -> Axes:
    """Each member's mean answer over two features, with the borders between classes and some real rows."""
    if not result.planes:
        raise InputError("Boundaries need two features that are numbers. Use kind='features'.")
    if output is not None and not result.classes:
        raise InputError("output names a class, and this ensemble predicts a number.")
    at = -1 if output is None else locate("class", output, result.classes or [])
    values = np.array([plane.values[..., at] for plane in result.planes])
    low, high = (0, 1) if result.classes else (values.min(), values.max())
    panels = _panels(ax, len(values), 3.0, 3.0)
    for i, (panel, plane) in enumerate(zip(panels, result.planes, strict=True)):
        image = panel.pcolormesh(
            *plane.grids, values[i].T, cmap=style.SIGNED, vmin=low, vmax=high, rasterized=True
        )
        for k in range(len(result.classes or [])):
            lead = plane.values[..., k] - np.delete(plane.values, k, axis=2).max(axis=2)
            if lead.min() < 0 < lead.max():
                panel.contour(*plane.grids, lead.T, [0], colors=INK, linewidths=1)
        panel.set(xlim=plane.grids[0][[0, -1]], ylim=plane.grids[1][[0, -1]])
        panel.scatter(plane.points[:, 0], plane.points[:, 1], s=7, c="white", edgecolors=INK, linewidths=0.4)
        panel.set(xlabel=text(plane.features[0], 30), ylabel=text(plane.features[1], 30))
        style.title(panel, f"Member {i}")
    unit = f"probability of {text(result.classes[at], 20, 1)}" if result.classes else "prediction"
    panel.figure.colorbar(image, ax=panels, aspect=30, pad=0.02).set_label(unit, fontsize=9)
    return panel
