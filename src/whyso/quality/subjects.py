"""What the methods are compared on: the inputs, their parts, and the calls that explain them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from whyso.core.arrays import Floats, Ints, dense
from whyso.core.errors import InputError
from whyso.core.seeds import generator
from whyso.core.table import Table
from whyso.engine import boosters
from whyso.engine.parts.arrays import ArrayParts
from whyso.engine.parts.base import Parts, by_part
from whyso.engine.parts.choice import Inputs
from whyso.engine.parts.fills import categories_of
from whyso.engine.parts.images import Images
from whyso.engine.parts.rows import table_parts
from whyso.engine.parts.text import as_strings

_NOISE, _MANY_VALUES = 0.02, 20


@dataclass(frozen=True, eq=False)
class Call:
    """One call of a method, for the inputs at ``rows``."""

    rows: Ints
    X: Any
    options: dict[str, Any]
    without: Ints | None = None
    """For each of these texts, the word that it has lost, or -1."""


class Subject(ABC):
    kind: str
    calls: list[Call]
    features: list[Any]
    """A table's."""
    data: pd.DataFrame

    def __init__(self, model: Any, parts: Parts, output: Any) -> None:
        self.model, self.parts, self.features = model, parts, []
        chosen, labels = parts.model.chosen(output, parts.outputs)
        source = parts.model.source
        numbers = not parts.model.classes and (hasattr(source, "fit") or boosters.is_raw(source))
        if len(chosen) > 1 and (output is not None or numbers):
            raise InputError(f"Methods are compared on one output, not {len(chosen)}. Name it with output=.")
        among = parts.whole[:, chosen].argmax(axis=1)
        self.asked: Ints = chosen[among]
        self.labels = [labels[k] for k in among]
        self.data = pd.DataFrame(index=range(len(among)))

    def __len__(self) -> int:
        return len(self.asked)

    def _groups(self, keys: Ints) -> list[Ints]:
        return [np.flatnonzero(keys == key) for key in np.unique(keys)]

    @abstractmethod
    def nudged(self, seed: int) -> list[Call] | None:
        """The calls for inputs that are changed a little, if they can be."""

    def in_order(self, names: list[Any]) -> list[int] | slice:
        """The index that puts values by ``names`` in our order, if these are a table's parts or columns."""
        for ours in (self.features, list(self.data)):
            if len(names) == len(ours) and set(names) == set(ours):
                places = {name: j for j, name in enumerate(names)}
                return [places[name] for name in ours]
        return slice(None)

    def summed(self, i: int, values: Floats) -> Floats | None:
        """By part, unless ``values`` has neither an input's shape nor one number for each part."""
        return values if values.shape == (len(self.parts.names(i)),) else None


def subject_of(inputs: Inputs, output: Any, scale: str | None, groups: Any, seed: int) -> Subject:
    if inputs.kind == "table":
        return _Rows(inputs, output, scale, groups, seed)
    parts = inputs.parts(scale, groups, "sample", None, seed)
    return (
        _Pictures(inputs, parts, output) if isinstance(parts, ArrayParts) else _Texts(inputs, parts, output)
    )


class _Rows(Subject):
    kind = "table"

    def __init__(self, inputs: Inputs, output: Any, scale: str | None, groups: Any, seed: int) -> None:
        model, self.X, self.background = inputs.model, inputs.X, inputs.background
        rows = table_parts(model, self.X, self.background, scale, groups, "sample", None, None, seed)
        rows.parts.engine = replace(rows.parts.engine, truth=rows.parts.engine.backend)  # which is checked
        super().__init__(model, rows.parts, output)
        self.data, self.features, self.seats = rows.data, rows.parts.features, rows.parts.seats
        options = {"background": self.background, "output": output, "groups": groups}
        self.calls = [Call(np.arange(len(self)), self.X, options)]

    def nudged(self, seed: int) -> list[Call] | None:
        """Numbers with many values move by about 2% of their spread, in every row alike."""
        table, rows, others = Table.with_background(self.X, self.background)
        values, nominal = dense(table.values[rows]).copy(), categories_of(self.parts.model, table)
        before, noise = values.copy(), generator(seed, "nudge").standard_normal(len(table.columns))
        for j, column in enumerate(table.columns):
            pool = table.cells(j, others)
            pool = pool[np.isfinite(pool)]
            if (
                j not in nominal
                and column.levels is None
                and len(np.unique(pool)) > min(_MANY_VALUES, len(pool) / 2)
            ):
                step = _NOISE * pool.std() * noise[j]
                moved = values[:, j] + (step if (pool % 1).any() else np.round(step))
                # Zero often means "none", and the model may refuse what lies beyond the usual values.
                stays = (values[:, j] == 0) | (moved < pool.min()) | (moved > pool.max())
                values[:, j] = np.where(stays, values[:, j], moved)
        if np.array_equal(values, before, equal_nan=True):
            return None
        return [replace(self.calls[0], X=table.build(values))]

    def summed(self, i: int, values: Floats) -> Floats | None:
        if values.shape == self.seats.shape:
            return by_part(self.seats, values, len(self.features))
        return super().summed(i, values)


class _Texts(Subject):
    kind = "text"

    def __init__(self, inputs: Inputs, parts: Parts, output: Any) -> None:
        model, tokenizer, _ = inputs.unpiped
        super().__init__(model, parts, output)
        texts, self.feed = as_strings(inputs.X)
        self.data = pd.DataFrame(index=inputs.X.index) if isinstance(inputs.X, pd.Series) else self.data
        options = {"background": inputs.background, "tokenizer": tokenizer}
        self.calls = [
            Call(rows, self.feed([texts[i] for i in rows]), options | {"output": self.labels[rows[0]]})
            for rows in self._groups(self.asked)
        ]

    def nudged(self, seed: int) -> list[Call] | None:
        """A text of several words loses the one whose hiding changes the output least."""
        parts, texts, lost = self.parts, [], np.full(len(self), -1)
        for i, view in enumerate(parts.views or []):
            texts.append(view.text)
            if len(words := np.flatnonzero(parts.playing[i])) > 2 and view.spans is not None:
                kept = np.arange(parts.playing.shape[1]) != words[:, None]
                changes = (parts.answer(np.full(len(words), i), kept) - parts.whole[i])[:, self.asked[i]]
                lost[i] = words[np.abs(changes).argmin()]
                start, stop = view.spans[lost[i]]
                texts[i] = f"{view.text[:start].rstrip()} {view.text[stop:].lstrip()}".strip()
        return [
            replace(call, X=self.feed([texts[i] for i in call.rows]), without=lost[call.rows])
            for call in self.calls
        ]

    def summed(self, i: int, values: Floats) -> Floats | None:
        return super().summed(i, values[~np.isnan(values)] if values.ndim == 1 else values)


class _Pictures(Subject):
    """Methods get the images as the model takes them, and the same parts and stand-ins."""

    kind = "image"

    def __init__(self, inputs: Inputs, parts: ArrayParts, output: Any) -> None:
        model, _, processor = inputs.unpiped
        super().__init__(model, parts, output)
        self.cells, self.feed = parts.cells, Images.of(model, inputs.X, processor).feed or np.asarray
        self.calls, views = [], parts.views or []
        for rows in self._groups(parts.fills[:, 0] * parts.outputs + self.asked):
            stand_ins = parts.stand_ins[parts.fills[rows[0]]]
            options = {
                "background": np.array(np.broadcast_to(stand_ins, (len(stand_ins), *parts.shape))),
                "output": self.labels[rows[0]],
                "groups": np.array([views[i].segments for i in rows]),
            }
            self.calls.append(Call(rows, self.feed(self.cells[rows]), options))

    def nudged(self, seed: int) -> list[Call] | None:
        """Each cell moves by up to 2% of its image's range, and stays within that."""
        cells, axes = self.cells, tuple(range(1, self.cells.ndim))
        low, high = (end(axes, keepdims=True).astype(np.float64) for end in (cells.min, cells.max))
        noise = generator(seed, "nudge").uniform(-_NOISE, _NOISE, cells.shape[1:])
        moved = (cells + noise * (high - low)).clip(low, high)
        moved = (moved if cells.dtype.kind == "f" else moved.round()).astype(cells.dtype)
        return [replace(call, X=self.feed(moved[call.rows])) for call in self.calls]

    def summed(self, i: int, values: Floats) -> Floats | None:
        view = (self.parts.views or [])[i]
        for layout, shape in ((self.parts.layout(i), self.parts.shape), (view.segments, view.segments.shape)):
            if values.shape == shape:
                return by_part(layout, values, int(layout.max()) + 1)
        return super().summed(i, values)
