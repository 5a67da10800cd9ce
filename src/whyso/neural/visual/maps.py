"""A layer's activations, and their parts in an output (Olah et al., "Building Blocks", 2018)."""

from collections.abc import Iterator
from itertools import groupby, islice
from math import prod
from typing import Any

import numpy as np
import pandas as pd
import torch

from whyso.core.arrays import slices
from whyso.core.errors import InputError
from whyso.core.results import LayerMaps
from whyso.neural import objectives
from whyso.neural.objectives import IMAGE, OUTPUT, Objective
from whyso.neural.tracing.trace import Rules
from whyso.neural.visual.goals import Goal
from whyso.neural.visual.intake import Size, as_size, items
from whyso.neural.visual.viewer import Viewer, as_maps

_BATCH_CELLS = 2**20


def layers(model: Any, *, size: Any = None, processor: Any = None) -> pd.DataFrame:
    """The layers that can be named, in the order of their calls, with the shape of their maps.

    >>> import torch
    >>> from whyso import neural
    >>> neural.layers(torch.nn.Sequential(torch.nn.Conv2d(3, 8, 5)), size=32).to_dict("index")
    {'0': {'kind': 'Conv2d', 'channels': 8, 'down': 28, 'across': 28}}
    """
    viewer = Viewer(model, processor)
    return listed(viewer, as_size(size) or viewer.intake.size or (128, 128))


def listed(viewer: Viewer, size: Size) -> pd.DataFrame:
    census = viewer.census(size)
    if not census.shapes:
        viewer.shape(OUTPUT, size)  # raises the reason
    names = [name for name in census.shapes if name != OUTPUT and census.calls[name] == 1]
    rows = [(type(viewer.parts[name]).__name__, *census.shapes[name]) for name in names]
    return pd.DataFrame(rows, pd.Index(names, name="layer"), ["kind", "channels", "down", "across"])


def batches(viewer: Viewer, X: Any, size: Any) -> Iterator[tuple[tuple[Any, ...], Any]]:
    """A few successive images of one size at a time: as they were given, and as the model takes them."""
    size, empty = as_size(size), True
    if isinstance(X, torch.Tensor | np.ndarray) and X.ndim == 4 and all(X.shape):
        for part in slices(len(X), _BATCH_CELLS / prod(X.shape[1:])):
            yield tuple(X[part]), viewer.intake.batch(X[part], size)
        return
    read = ((item, viewer.intake.cells(item, size)) for item in items(X))
    for shape, alike in groupby(read, lambda pair: pair[1].shape):
        while some := list(islice(alike, max(1, _BATCH_CELLS // shape.numel()))):
            given, cells = zip(*some, strict=True)
            empty = False
            yield given, torch.stack(cells)
    if empty:
        raise InputError("X holds no images.")


def _result(viewer: Viewer, parts: list[tuple[Any, Any]], **fields: Any) -> LayerMaps:
    if len({cells.shape[1:] for cells, _ in parts}) > 1:
        raise InputError("The images differ in size. Give size=, or pass them one at a time.")
    values = torch.cat([maps.to(torch.promote_types(maps.dtype, torch.float32)) for _, maps in parts])
    pictures = [one for cells, _ in parts for one in viewer.intake.pictures(cells)]
    return LayerMaps(values=values.numpy(force=True), pictures=pictures, **fields)


def activations(
    model: Any, X: Any, layer: Any, *, size: Any = None, processor: Any = None, normalize: Any = None
) -> LayerMaps:
    """Every channel's map for each image.

    Args:
        X: PIL images, their files or a folder; or arrays as the model takes them.
    """
    return activations_in(Viewer(model, processor, normalize), X, layer, size)


def activations_in(viewer: Viewer, X: Any, layer: Any, size: Any) -> LayerMaps:
    name, parts = viewer.name(layer), []
    with viewer.working():
        for _, cells in batches(viewer, X, size):
            viewer.shape(name, cells.shape[2:])
            parts.append((cells, viewer.maps(cells, [name])[name]))
    return _result(viewer, parts, method="Activations", layer=name, notes=viewer.intake.notes)


def layer_attribution(
    model: Any,
    X: Any,
    layer: Any,
    *,
    output: Any = None,
    size: Any = None,
    processor: Any = None,
    normalize: Any = None,
) -> LayerMaps:
    """Activation times gradient. ``.spatial`` sums it by position, and ``.by_channel`` by channel.

    Args:
        output: A class, by default the predicted one; or an objective, such as a later layer's position.
    """
    viewer, parts, explained, scores = Viewer(model, processor, normalize), [], [], []
    name = viewer.name(layer)
    for _, cells in batches(viewer, X, size):
        for some in cells.split(viewer.room([name, OUTPUT], cells.shape[2:])):
            maps, slopes, words, values = gradients(viewer, some, name, output)
            parts.append((some, maps * slopes))
            explained += words
            scores += values
    fields = {"explained": explained, "prediction": np.array(scores), "notes": viewer.intake.notes}
    return _result(viewer, parts, method="Activation x gradient", layer=name, **fields)


def gradients(viewer: Viewer, cells: Any, name: str, output: Any) -> tuple[Any, Any, list[str], list[float]]:
    """The layer's maps and their gradient; and for each image, the name and value of what is explained."""
    count, size = len(cells), cells.shape[2:]
    viewer.shape(name, size)
    objective = (
        output if isinstance(output, Objective) else objectives.output(0 if output is None else output)
    )
    with viewer.working():
        goal = Goal(viewer, objective, size)
        if len(goal.names) > 1 or goal.together or any(term.layer is IMAGE for term in goal.terms):
            raise InputError("output must be one class, or one objective about the model's units.")
        found = viewer.read(cells.clone().requires_grad_(), {name, *goal.layers}, Rules({}))
        maps = {layer: as_maps(one, count, size) for layer, one in found.items()}
        if output is None:
            goal = Goal(viewer, objectives.output(maps[OUTPUT].mean((2, 3)).argmax(1).tolist()), size)
        scores: Any = sum(term(maps[term.layer], range(count)) for term in goal.terms)
        (slopes,) = torch.autograd.grad(scores.sum(), found[name], allow_unused=True)
    if slopes is None:
        raise InputError(f"{goal.names[0]} does not depend on {name}. Choose an earlier layer.")
    names = goal.names if output is None else goal.names * count
    return maps[name].detach(), as_maps(slopes, count, size), names, scores.tolist()
