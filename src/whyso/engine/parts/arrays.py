"""Inputs that are arrays of one shape, such as images and one-hot sequences."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from whyso.core.arrays import Bools, Floats, Ints, slices
from whyso.core.containers import Container
from whyso.core.errors import InputError
from whyso.core.progress import advance
from whyso.core.results import View
from whyso.core.seeds import sample_rows
from whyso.core.settings import settings
from whyso.core.table import Table
from whyso.engine.backend import Dropper
from whyso.engine.caller import Caller
from whyso.engine.columns import first_step, trained_columns
from whyso.engine.model import Model, is_module
from whyso.engine.parts.base import Parts, by_part

_TABLE_CELLS = 2**14  # larger inputs are not tried as the rows of a table
_GRADIENT_CELLS = 2**19  # a backward pass keeps every layer's activations


class ArrayParts(Parts):
    """``layouts`` has one row for all inputs or one for each; it and ``stand_ins`` broadcast to an input.

    ``feed`` turns a batch into the container that the model takes.
    """

    def __init__(
        self,
        model: Model,
        cells: Any,
        layouts: Any,
        stand_ins: Any,
        fills: Ints,
        fill: str,
        views: list[View],
        feed: Callable[[Any], Any] | None = None,
        background: Any = None,
    ) -> None:
        self.model, self.cells, self.layouts, self.fills = model, cells, layouts, fills
        self.stand_ins, self.fill, self.views, self.notes = stand_ins.astype(cells.dtype), fill, views, []
        self.shape = cells.shape[1:]
        self.feed, self.background = _feeder(model.source, cells[0].size, feed), background
        self.playing = np.zeros((len(cells), int(layouts.max()) + 1), bool)
        for i, own in enumerate(cells):
            differs = (own != self.stand_ins[fills[i]]).any(axis=0)
            self.playing[i] = by_part(self.layout(i), differs, self.playing.shape[1]) > 0
        self._call = Caller(model, lambda some: self.feed(cells[some]))
        self.outputs, self.overhead = self._call.outputs, self._call.overhead
        self._batch = settings().cells * settings().threads / cells[0].size

    def ask(self, inputs: Ints, fills: Ints, kept: Bools) -> Floats:
        def build(some: Any) -> Any:
            advance(len(inputs[some]))
            return self.feed(self._mixed(inputs[some], fills[some], kept[some]))

        return self._call(build, len(inputs), self._batch)

    def ask_slopes(self, inputs: Ints, fills: Ints, kept: Bools, outputs: Ints) -> tuple[Floats, Floats]:
        values, slopes = np.empty(len(inputs)), np.empty(kept.shape)
        on_cpu = all(part.is_cpu for part in getattr(self.model.source, "parameters", tuple)())
        for some in slices(len(inputs), _GRADIENT_CELLS * (1 if on_cpu else 16) / self.cells[0].size):
            mixed = self._mixed(inputs[some], fills[some], kept[some]).astype(np.float32, copy=False)
            values[some], by_cell = self.gradient(mixed, outputs[some], lambda leaf: leaf)
            by_cell *= self.cells[inputs[some]].astype(np.float32, copy=False) - self.stand_ins[fills[some]]
            slopes[some] = [
                by_part(self.layout(i), one, kept.shape[1])
                for i, one in zip(inputs[some], by_cell, strict=True)
            ]
            advance(len(mixed))
        return values, slopes

    def layout(self, i: int) -> Ints:
        return self.layouts[i % len(self.layouts)]

    def usual(self, most: int) -> Floats | None:
        if self.background is None or len(self.background) < 2:
            return None
        rows = sample_rows(len(self.background), most, 0)
        return self._call(lambda some: self.feed(self.background[rows[some]]), len(rows), self._batch)

    def speed_up(self) -> Dropper | None:
        """A model that takes these arrays as rows has the table's back ends."""
        from whyso.engine.choice import bind, prepare  # slow imports, which whyso.neural does without
        from whyso.engine.parts.table import TableParts

        source, shape = self.model.source, self.shape
        if len(self.layouts) > 1 or self.cells[0].size > _TABLE_CELLS:
            return None
        if not is_module(source) and not hasattr(first_step(source), "n_features_in_"):
            return None
        stand_ins = np.broadcast_to(self.stand_ins, (len(self.stand_ins), *shape))
        table = Table.of(np.concatenate([self.cells, stand_ins]).reshape(-1, self.cells[0].size))
        if is_module(source):
            table = replace(table, container=Container("array", lambda rows: rows.reshape(-1, *shape)))
        engine = bind(*prepare(source, table, self.model.scale))
        if engine.backend.name == "opaque":
            return None
        owners, first = np.broadcast_to(self.layouts[0], shape).ravel(), len(self.cells)
        rows = TableParts(engine, first + self.fills, self.fills[0, :0], self.names(0), owners, owners, "")
        drops = rows.speed_up()
        self.backend, self.concurrent, self.overhead = rows.backend, rows.concurrent, rows.overhead
        return lambda inputs, fills, kept: drops(inputs, first + fills, kept)

    def _mixed(self, inputs: Ints, fills: Ints, kept: Bools) -> Any:
        if len(self.layouts) == 1:
            masks = kept.take(self.layouts[0], axis=1)
        else:
            masks = np.stack([mask[self.layouts[i]] for i, mask in zip(inputs, kept, strict=True)])
        return np.where(masks, self.cells[inputs], self.stand_ins[fills])


def _feeder(source: Any, size: int, feed: Callable[[Any], Any] | None) -> Callable[[Any], Any]:
    """An estimator takes each input as one row."""
    count = getattr(first_step(source), "n_features_in_", None)
    if count is None:
        return feed if feed and not is_module(source) else np.asarray
    if count != size:
        raise InputError(f"Each input has {size:,} values, but the model was trained on {count:,}.")
    names = trained_columns(source, [])
    if names is None:
        return lambda batch: batch.reshape(len(batch), -1)
    return lambda batch: pd.DataFrame(batch.reshape(len(batch), -1), columns=names)


def as_array(name: str, data: Any) -> tuple[Any, Callable[[Any], Any] | None]:
    """An array of numbers, and the way back to a tensor if it was one."""
    if isinstance(data, list | tuple) and len(data) and hasattr(data[0], "new_tensor"):
        return as_array(name, [as_array(name, one)[0] for one in data])[0], data[0].new_tensor
    if hasattr(data, "new_tensor"):
        cells, feed = (data.float() if data.dtype.itemsize == 2 else data).numpy(force=True), data.new_tensor
    else:
        try:
            cells, feed = np.asarray(data), None
        except ValueError:
            raise InputError(f"The inputs in {name} differ in shape.") from None
    if cells.dtype.kind not in "biuf" or not np.isfinite(cells).all():
        raise InputError(f"{name} must hold finite numbers only.")
    if not cells.size:
        raise InputError(f"{name} has no inputs.")
    return cells, feed
