"""One HTML file in which to browse a vision model's layers and channels."""

import base64
import io
import os
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps
from PIL import Image

from whyso.app.report import pages
from whyso.core.errors import InputError, whole
from whyso.core.files import replacing
from whyso.core.progress import announce
from whyso.core.results import TopInputs, Visuals
from whyso.core.words import number
from whyso.plots.visuals import mosaic, signal

_SHOWN_INPUTS, _LAYERS, _ACROSS = 4, 5, 32
_MAP_SIDE, _ICON_SIDE, _CROP_SIDE = 56, 96, 112


def explore(
    model: Any,
    X: Any,
    path: str | os.PathLike[str],
    *,
    layers: list[Any] | None = None,
    channels: int = 16,
    top: int = 6,
    steps: int | None = None,
    seed: int = 0,
    size: Any = None,
    processor: Any = None,
    normalize: Any = None,
) -> None:
    """Write a page that shows each layer's channels for the first four images of ``X``.

    Args:
        X: As for `whyso.neural.top_inputs`. The page holds crops of these images.
        layers: By default the last layer at each size of map; or five that are evenly spread.
        channels: How many of each layer, the most active, get a visualisation and their ``top`` inputs.
    """
    # Here, so that every public name can be imported without torch.
    from whyso.neural import objectives
    from whyso.neural.visual.examples import Ranking
    from whyso.neural.visual.intake import items
    from whyso.neural.visual.maps import activations_in, batches, listed
    from whyso.neural.visual.rendering import Recipe
    from whyso.neural.visual.viewer import Viewer

    viewer, stream = Viewer(model, processor, normalize), items(X)
    first, count = list(islice(stream, _SHOWN_INPUTS)), whole("channels", channels, 1)
    sides = next(batches(viewer, first, size))[1].shape[2:]
    if layers is not None and not (isinstance(layers, list | tuple) and layers):
        raise InputError(f"layers must be a list of layers, got {layers!r}.")
    names = dict.fromkeys(map(viewer.name, layers or _landmarks(listed(viewer, sides))))
    maps = {name: activations_in(viewer, first, name, size) for name in names}
    chosen = {name: _liveliest(one.values)[:count] for name, one in maps.items()}
    ranking = Ranking(viewer, chosen, top, size).read(chain(first, stream))
    shown: list[dict[str, Any]] = []
    for name, own in chosen.items():
        announce(f"Layer {len(shown) + 1} of {len(chosen)}")
        visuals = Recipe(min(_ICON_SIDE, *sides), steps, seed).render(viewer, objectives.channel(name, own))
        shown.append(_layer(name, maps[name].values, own, visuals, ranking.result(name)))
    inputs = [_address(one, 224) for one in maps[name].pictures]
    title = getattr(viewer.module, "name_or_path", None) or type(viewer.module).__name__
    page = pages.get_template("explorer.html").render(
        title=Path(title).name,
        seen=ranking.seen,
        notes=viewer.intake.notes,
        data={"inputs": inputs, "layers": shown, "across": _ACROSS},
    )
    with replacing(path) as draft:
        draft.write_text(page, "utf-8")


def _layer(name: str, values: Any, channels: list[int], visuals: Visuals, finds: TopInputs) -> dict[str, Any]:
    """What explorer.js shows of a layer, whose ``values`` are (inputs, channels, down, across)."""
    table = finds.table
    units = {
        channel: {
            "image": None if row.dead else _address(np.moveaxis(image, 0, 2)),
            "value": number(row.value),
            "finds": [_find(finds, one) for one in table[table["channel"] == channel].itertuples()],
        }
        for channel, image, row in zip(channels, visuals.images, visuals.table.itertuples(), strict=True)
    }
    return {
        "name": name,
        "shape": values.shape[1:],
        "sheets": [_sheet(one, values) for one in values],
        "peaks": [list(map(number, one)) for one in values.max(axis=(2, 3)).tolist()],
        "order": channels,
        "units": units,
    }


def _landmarks(listing: Any) -> list[str]:
    spatial = listing[listing["down"] * listing["across"] > 1]
    if spatial.empty:
        raise InputError("The model has no layer whose output is a map. Name some with layers.")
    # A layer that holds others comes after them, and gives the same output as their last.
    names = spatial.drop_duplicates(["down", "across"], keep="last").index
    if len(names) < 2:
        blocks = spatial.index[spatial.index.str.contains(r"\d$")]
        depths = blocks.str.count(r"\.")
        names = blocks[depths == depths.min()] if len(blocks) > 1 else spatial.index
    return list(names[np.unique(np.linspace(0, len(names) - 1, _LAYERS).round().astype(int))])


def _liveliest(values: Any) -> list[int]:
    """By how far a channel's peak stands above its usual value, so that a constant one comes last."""
    return np.argsort(np.median(values, axis=(0, 2, 3)) - values.max(axis=(0, 2, 3)), kind="stable").tolist()


def _find(finds: TopInputs, row: Any) -> dict[str, str]:
    file = getattr(row, "file", None)
    return {
        "crop": _address(finds.crops[row.Index], _CROP_SIDE),
        "signal": _address(signal(finds.deconvolutions[row.Index]), _CROP_SIDE),
        "value": number(row.activation),
        "source": Path(file).name if isinstance(file, str) else f"image {row.image}",
    }


def _sheet(maps: Any, every: Any) -> str:
    """All channels of one input. Each channel's colours span its own range over the shown inputs."""
    low, high = (end(axis=(0, 2, 3))[:, None, None] for end in (every.min, every.max))
    stride = -(-max(maps.shape[1:]) // _MAP_SIDE)
    shares = (maps - low) / np.maximum(high - low, 1e-4 * np.abs(every).mean() + 1e-30)
    sheet = mosaic(shares[:, ::stride, ::stride], np.divmod(np.arange(len(maps)), _ACROSS), 0, 0.0)
    image = Image.fromarray((255 * sheet).round().astype(np.uint8))
    image.putpalette(colormaps["magma"](np.arange(256), bytes=True)[:, :3].tobytes())
    return _encoded(image, "png")


def _address(picture: Any, side: int = 512) -> str:
    picture = np.atleast_3d(picture if picture.dtype == np.uint8 else 255 * picture)
    image = Image.fromarray(
        (picture if picture.shape[2] == 3 else picture.mean(axis=2)).round().astype(np.uint8)
    )
    image.thumbnail((side, side))
    return _encoded(image, "png" if max(image.size) < 48 else "webp")


def _encoded(image: Image.Image, kind: str) -> str:
    image.save(buffer := io.BytesIO(), kind, quality=88)
    return f"data:image/{kind};base64,{base64.b64encode(buffer.getvalue()).decode()}"
