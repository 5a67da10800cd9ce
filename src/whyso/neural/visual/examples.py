"""The images that excite a channel most, and what in them does it (Zeiler and Fergus, 2014)."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
import torch

from whyso.core.errors import InputError, whole
from whyso.core.progress import advance, progress
from whyso.core.results import TopInputs
from whyso.neural import objectives
from whyso.neural.gradients import DECONVNET
from whyso.neural.tracing.operations import Op
from whyso.neural.tracing.trace import Rules, Trace
from whyso.neural.visual.goals import Goal, spread_pool
from whyso.neural.visual.intake import as_size
from whyso.neural.visual.maps import batches
from whyso.neural.visual.viewer import Viewer

_MOST_CROPS = 20_000


def _open(trace: Trace, op: Op) -> Any:
    return trace.ruled(op(), op.live[:1], lambda slope: [slope])


_REACH = Rules({"rectifier": _open, "activation": _open, "max": spread_pool})
"""The gradient reaches every pixel that could move a unit."""


@dataclass(frozen=True, eq=False)
class _Find:
    activation: float
    image: int
    place: tuple[int, int]
    item: Any


class Ranking:
    """For some channels of some layers, the best images so far. Ties go to the earlier image."""

    def __init__(self, viewer: Viewer, channels: dict[str, list[int]], top: int, size: Any) -> None:
        self._viewer, self._top, self._size, self.seen = viewer, whole("top", top, 1), as_size(size), 0
        self._best: dict[str, dict[int, list[_Find]]] = {
            name: {k: [] for k in own} for name, own in channels.items()
        }
        self._fields: dict[Any, tuple[dict[int, slice], dict[int, slice]]] = {}
        """By layer and size: the pixels that each row and each column of the map can see."""
        if (count := top * sum(map(len, channels.values()))) > _MOST_CROPS:
            raise InputError(
                f"That makes {count:,} crops, and the most is {_MOST_CROPS:,}. Take fewer channels."
            )

    def read(self, X: Any) -> "Ranking":
        with self._viewer.working():
            for given, cells in batches(self._viewer, X, self._size):
                for name, own in self._best.items():
                    Goal(self._viewer, objectives.channel(name, list(own)), cells.shape[2:])  # checks them
                # A row of a loader's batch would keep the whole batch alive.
                given = tuple(one.clone() if isinstance(one, torch.Tensor) else one for one in given)
                for name, maps in self._viewer.maps(cells, self._best).items():
                    self._add(self._best[name], maps, given)
                self.seen += len(cells)
        return self

    def _add(self, best: dict[int, list[_Find]], maps: Any, given: tuple[Any, ...]) -> None:
        peaks, places = (one.T.tolist() for one in maps[:, list(best)].flatten(2).max(2))
        for finds, own, where in zip(best.values(), peaks, places, strict=True):
            for i, item in enumerate(given):
                finds.append(_Find(own[i], self.seen + i, divmod(where[i], maps.shape[3]), item))
            finds[:] = sorted(finds, key=lambda find: -find.activation)[: self._top]

    def result(self, name: str) -> TopInputs:
        finds = [(k, rank, one) for k, own in self._best[name].items() for rank, one in enumerate(own, 1)]
        found: dict[Any, Any] = {}
        with self._viewer.working(), progress("Deconvolving", len(finds)):
            for _, group in groupby(sorted(finds, key=lambda one: one[2].image), lambda one: one[2].image):
                found.update(self._cropped(name, list(group)))
        rows, crops, deconvolutions = zip(*(found[k, rank] for k, rank, _ in finds), strict=True)
        columns = ["channel", "rank", "image", "file", "activation", "top", "bottom", "left", "right"]
        return TopInputs(
            method="Top inputs",
            layer=name,
            table=pd.DataFrame(rows, columns=columns).dropna(axis=1, how="all"),
            crops=list(crops),
            deconvolutions=list(deconvolutions),
            seen=self.seen,
            notes=self._viewer.intake.notes,
        )

    def _cropped(self, name: str, finds: list[tuple[int, int, _Find]]) -> Iterator[tuple[Any, Any]]:
        """All of one image's finds share its forward passes."""
        viewer, item = self._viewer, finds[0][2].item
        leaf = viewer.intake.cells(item, self._size)[None].clone().requires_grad_()
        reach, deconvnet = (viewer.maps(leaf, [name], rules)[name][0] for rules in (_REACH, DECONVNET))
        picture = viewer.intake.pictures(leaf)[0]
        fields = self._fields.setdefault((name, leaf.shape), ({}, {}))

        def back(unit: Any) -> Any:
            return torch.autograd.grad(unit, leaf, retain_graph=True)[0][0]

        for channel, rank, find in finds:
            down, across = find.place
            if down not in fields[0] or across not in fields[1]:
                # Unevenly, since a layer norm's channels sum to a constant.
                uneven = torch.linspace(1, 2, len(reach)).to(reach)
                touched = back(reach[:, down, across] @ uneven).ne(0).any(0).numpy(force=True)
                fields[0][down], fields[1][across] = (_span(touched.any(axis)) for axis in (1, 0))
            rows, columns = fields[0][down], fields[1][across]
            signal = back(deconvnet[channel, down, across])[:, rows, columns].float().numpy(force=True)
            file = str(item) if isinstance(item, str | os.PathLike) else None
            edges = rows.start, rows.stop, columns.start, columns.stop
            row = channel, rank, find.image, file, find.activation, *edges
            yield (channel, rank), (row, picture[rows, columns].copy(), signal.copy())
            advance(1)


def _span(touched: Any) -> slice:
    some = np.flatnonzero(touched).tolist() or [0, len(touched) - 1]
    return slice(some[0], some[-1] + 1)


def top_inputs(
    model: Any,
    X: Any,
    layer: Any,
    channels: Any,
    *,
    top: int = 9,
    size: Any = None,
    processor: Any = None,
    normalize: Any = None,
) -> TopInputs:
    """For each channel, the ``top`` images by its peak, cropped to its receptive field, with deconvolutions.

    Args:
        X: A folder, files, PIL images, arrays, a data set or a loader. It is read once, as a stream.
    """
    viewer = Viewer(model, processor, normalize)
    name, chosen = viewer.name(layer), objectives.channel(layer, channels).terms[0].units
    return Ranking(viewer, {name: chosen}, top, size).read(X).result(name)
