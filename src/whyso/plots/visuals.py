"""Pictures of units: galleries, grids, a layer's channels, top inputs and prototypes."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from whyso.core.results import LayerMaps, Prototypes, TopInputs, Visuals
from whyso.core.words import number, shown
from whyso.plots import style
from whyso.plots.style import text
from whyso.plots.views import panels, tiles


def _show(ax: Axes, picture: Any, title: str = "") -> None:
    """A picture from 0 to 1 or in bytes, with any channels last."""
    picture = np.atleast_3d(picture / 255 if picture.dtype == np.uint8 else picture)
    ax.imshow(picture if picture.shape[2] == 3 else picture.mean(axis=2), "gray", vmin=0, vmax=1)
    ax.set_title(title, fontsize=9)


def mosaic(cells: Any, places: Any, gap: int, fill: float = 1.0) -> Any:
    """``cells``, (n, height, width, ...), on one sheet at their ``places``, (down, across)."""
    (down, across), height, width = places, cells.shape[1] + gap, cells.shape[2] + gap
    sheet = np.full((max(down) + 1, height, max(across) + 1, width, *cells.shape[3:]), fill, np.float32)
    sheet[down, : height - gap, across, : width - gap] = cells
    return sheet.reshape(len(sheet) * height, -1, *cells.shape[3:])[: -gap or None, : -gap or None]


def signal(values: Any) -> Any:
    """A deconvolution, (channels, height, width), as a picture around grey."""
    return np.moveaxis(0.5 + 0.5 * (values / (np.quantile(np.abs(values), 0.995) or 1)).clip(-1, 1), 0, 2)


def visuals(result: Visuals, ax: Axes | None, *, top: int | None = None) -> Axes:
    images = np.moveaxis(result.images, 1, 3)
    if "down" in result.table:
        style.refuse_top(top, "a grid")
        return _grid(result, images, ax)
    if result.maps is not None:
        return _groups(result, images[: top or 8], ax)
    return _gallery(result.table, images[: top or 32], ax)


def _grid(result: Visuals, images: Any, ax: Axes | None) -> Axes:
    """The icons in their places, and beside them the input, if there is one."""
    if ax is not None:
        axes = [ax]
    elif result.picture is None:
        axes = [style.picture(7.5, 7.7).add_subplot()]
    else:
        axes = list(style.picture(11, 7.7).subplots(1, 2, width_ratios=[7, 3]))
        _show(axes[1], result.picture, "the input")
    places = result.table["down"], result.table["across"]
    _show(axes[0], mosaic(images, places, 2), text(result.method, 90, 1))
    for one in axes:
        one.set_axis_off()
    return axes[0]


def _groups(result: Visuals, images: Any, ax: Axes | None) -> Axes:
    """Each group's icon, above the map of where it is active."""
    grid, parts = panels(ax, 2, len(images)), result.table["attribution"]
    for (above, below), image, where, part in zip(grid.T, images, result.maps, parts, strict=False):
        _show(above, image, f"{'+' * (part > 0)}{number(part)}")
        _over(below, result.picture, where)
    title = f"{result.method}, and their parts in {result.table['output'].iloc[0]}"
    grid[0, 0].figure.suptitle(text(title, 60), fontsize=10)
    return grid[0, 0]


def _gallery(table: pd.DataFrame, images: Any, ax: Axes | None) -> Axes:
    axes = tiles(ax, len(images))
    layers, _, units = zip(*(name.rpartition(":") for name in table["objective"]), strict=True)
    if len(set(layers)) == 1 and layers[0] and all(map(str.isdigit, units)) and not ax:
        axes[0].figure.suptitle(text(layers[0], 60), fontsize=10)
        table = table.assign(objective=[f"channel {unit}" for unit in units])
    for one, image, row in zip(axes, images, table.itertuples(), strict=False):
        reach = np.abs(image - image.mean(axis=(0, 1))).max()
        gain = int(0.5 / reach) if 0 < reach < 0.15 else 1  # the toolbox's regularisers leave little contrast
        image = image if gain == 1 else 0.5 + gain * (image - image.mean(axis=(0, 1)))
        words = "dead" if row.dead else number(row.value) + f", contrast x {gain}" * (gain > 1)
        _show(one, image, f"{text(row.objective, 26)}\n{words}")
    return axes[0]


def _over(ax: Axes, picture: Any, values: Any) -> Any:
    _show(ax, 0.35 + 0.65 * np.atleast_3d(picture).mean(axis=2) / 255)
    reach = np.abs(values).max() or 1.0
    extent = (-0.5, picture.shape[1] - 0.5, picture.shape[0] - 0.5, -0.5)
    return ax.imshow(
        values, style.SIGNED, vmin=-reach, vmax=reach, alpha=0.65, extent=extent, interpolation="nearest"
    )


def channels(result: LayerMaps, ax: Axes | None, *, top: int = 64) -> Axes:
    """The first image's ``top`` strongest channels, on one scale."""
    maps = result.values[0]
    chosen = np.sort(np.argsort(-np.abs(maps).max(axis=(1, 2)), kind="stable")[:top])
    across, gap = int(np.ceil(len(chosen) ** 0.5)), max(1, maps.shape[1] // 4)
    places = np.divmod(np.arange(len(chosen)), across)
    ax = style.canvas(ax, 8, 7.4)
    reach = float(np.quantile(np.abs(maps[chosen]), 0.999)) or 1.0
    colours: Any = {"cmap": style.SIGNED, "vmin": -reach} if maps.min() < 0 else {"cmap": "magma", "vmin": 0}
    image = ax.imshow(
        mosaic(maps[chosen], places, gap, np.nan), vmax=reach, interpolation="nearest", **colours
    )
    for channel, y, x in zip(chosen[:256], *places, strict=False):
        at = x * (maps.shape[2] + gap) - 0.5, y * (maps.shape[1] + gap) - 0.5
        ax.text(*at, str(channel), va="bottom", fontsize=min(8, 70 / across))
    ax.set_axis_off()
    ax.figure.colorbar(image, ax=ax, aspect=35, pad=0.02).ax.tick_params(labelsize=9)
    some = f", the strongest {len(chosen)} of {len(maps):,} channels" * (len(chosen) < len(maps))
    ax.set_title(text(f"{result.method} at {result.layer}{some}", 80), fontsize=10, loc="left", pad=16)
    return ax


def spatial(result: LayerMaps, ax: Axes | None, *, top: int = 12) -> Axes:
    axes = tiles(ax, min(len(result), top), 0.7)
    for i, (one, values) in enumerate(zip(axes, result.spatial, strict=False)):
        image = _over(one, result.pictures[i], values)
        one.set_title(text(result.explained[i], 30) if result.explained else "", fontsize=9)
        one.figure.colorbar(image, ax=one, aspect=25, pad=0.02, shrink=0.8).ax.tick_params(labelsize=7)
    if ax is None:
        axes[0].figure.supxlabel(text(f"{result.method} at {result.layer}", 50), fontsize=9)
    return axes[0]


def bar(result: LayerMaps, ax: Axes | None, *, top: int = 15) -> Axes:
    """The first image's channels with the largest sums."""
    sums = result.by_channel[0]
    chosen = np.argsort(-np.abs(sums), kind="stable")[:top]
    ax = style.feature_rows(ax, [f"channel {k}" for k in chosen], 6.5)
    ax.barh(range(len(chosen)), sums[chosen], color=np.where(sums[chosen] > 0, style.UP, style.DOWN))
    whose = f", for {result.explained[0]}" if result.explained else ""
    ax.set_xlabel(text(f"{result.method} at {result.layer}{whose}", 70))
    return ax


def top_inputs(result: TopInputs, ax: Axes | None, *, top: int = 6) -> Axes:
    """For the first ``top`` channels, a row of crops above their deconvolutions."""
    groups = list(result.table.query("rank <= 9").groupby("channel", sort=False))[:top]
    grid = panels(ax, 2 * len(groups), len(groups[0][1]))
    grid[0, 0].figure.set_size_inches(max(3.5, 1.2 * grid.shape[1]), 0.4 + 1.35 * len(grid))
    for k, (channel, rows) in enumerate(groups):
        for j, row in enumerate(rows.itertuples()):
            _show(
                grid[2 * k, j],
                result.crops[row.Index],
                f"channel {channel}: " * (j == 0) + number(row.activation),
            )
            _show(grid[2 * k + 1, j], signal(result.deconvolutions[row.Index]))
    grid[0, 0].figure.suptitle(text(f"{result.method} at {result.layer}", 60), fontsize=10)
    return grid[0, 0]


def prototypes(result: Prototypes, ax: Axes | None, *, top: int = 20) -> Axes:
    """Pictures; or the ``top`` features in which the prototypes differ most, with their values."""
    names = [
        f"{text(one, 20)}\n{number(value)}"
        for one, value in zip(result.outputs, result.prediction, strict=True)
    ]
    if result.pictures or np.ndim(result.inputs) > 2:
        axes = tiles(ax, min(len(names), top))
        for one, name, picture in zip(
            axes, names, result.pictures or map(_flat, result.inputs), strict=False
        ):
            _show(one, picture, name)
        return axes[0]
    rows = pd.DataFrame(result.inputs).add_prefix("x") if result.rows is None else result.rows
    distances = result.inputs if result.distances is None else result.distances
    sizes = np.where(np.isnan(distances[0]), 0.5 * (rows.nunique() > 1), np.abs(distances).max(axis=0))
    chosen = np.argsort(-sizes, kind="stable")[:top]
    ax = style.feature_rows(ax, [text(name) for name in rows.columns[chosen]], 4.5 + 1.1 * len(names))
    label = "value" if result.rows is None else "standard deviations from the mean"
    style.signed_cells(ax, distances[:, chosen].T, label)
    for (y, x), size in np.ndenumerate(distances[:, chosen].T):
        dark = abs(size) > 0.5 * np.abs(np.nan_to_num(distances)).max()
        words = text(shown(rows.iloc[x, chosen[y]]), 18, 1)
        ax.text(x, y, words, ha="center", va="center", fontsize=8, color="white" if dark else style.INK)
    ax.set_xticks(range(len(names)), names)
    ax.set_xlabel(f"output, and the prototype's {result.unit}")
    return ax


def _flat(cells: Any) -> Any:
    return signal(cells.reshape(-1, *cells.shape[-2:]))
