"""A network, and the arrays that go into it."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from whyso.core.arrays import Floats, Ints
from whyso.core.errors import InputError, ModelError, listing
from whyso.engine.model import Model
from whyso.engine.torch_model import predicts_tokens
from whyso.neural.tracing.operations import tensors_in


@dataclass(frozen=True, eq=False)
class Problem:
    """``inputs`` and ``background`` are by position or keyword. An input that the latter lacks has none."""

    model: Model
    """Its scale and classes."""
    module: Any
    inputs: dict[Any, Any]
    background: dict[Any, Any]
    output: Any
    every_output: bool
    """Whether all outputs are explained by default, rather than the predicted one."""
    gather: Callable[[Floats, bool], Floats] = lambda values, slopes: values
    """From values or slopes by cell, (rows, cells, outputs), to those by the user's features."""
    owners: Ints | None = None
    """(cells,): the column or word that each belongs to, or -1, where a cell is no feature of its own."""
    spread: Floats | None = None
    """By feature, if ``gather`` changes a slope's unit: its standard deviation in the background."""
    link: str | None = None
    key: Any = None
    """The entry of a module's dict that is explained."""
    fixed: dict[Any, Any] = field(default_factory=dict)
    """Inputs that are passed on and not explained, such as masks."""
    position: int | None = None
    """The token whose logits a language model is asked for; by default its last."""
    name: Callable[[Any], Any] = lambda output: output
    """An output's label, as the result shows it."""
    around: Callable[[], Any] = nullcontext
    """Makes a context for each forward pass."""
    fill: str = "zeros"
    notes: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(next(iter(self.inputs.values())))

    @property
    def references(self) -> int:
        return max(map(len, self.background.values()), default=0)

    @property
    def cells(self) -> int:
        return sum(one[0].size for one in self.inputs.values())

    @property
    def structured(self) -> bool:
        """Whether a reference keeps something of the row: its masks, or the padding among its codes."""
        return bool(self.fixed) or any(one.dtype.kind != "f" for one in self.inputs.values())

    def scores(self, given: dict[Any, Any], rows: int) -> Any:
        """(rows, outputs)"""
        positional = [given[key] for key in sorted(key for key in given if isinstance(key, int))]
        for key in self.inputs:
            vars(given[key])["stream"] = key
        with self.around():
            answer = self.module(
                *positional, **{key: one for key, one in given.items() if isinstance(key, str)}
            )
        if isinstance(answer, Mapping):
            answer = answer[self._entry(answer)]
        scores = next(tensors_in(answer), None)
        shape = () if scores is None else tuple(scores.shape)
        if scores is None or (rows > 1 and shape[:1] != (rows,)):
            got = type(answer).__name__ if scores is None else f"shape {shape}"
            raise ModelError(f"The model returned {got} for {rows} rows. Its first axis must be theirs.")
        if len(shape) == 3 and predicts_tokens(self.module):
            mask = given.get("decoder_attention_mask" if "decoder_input_ids" in given else "attention_mask")
            last = -1 if mask is None else mask.cumsum(1).argmax(1)
            scores = scores[torch.arange(rows), last if self.position is None else self.position]
        scores = scores.reshape(rows, -1)  # traced like any operation, so the model's last one is checked too
        return (
            scores if self.link is None else scores.softmax(1) if self.link == "softmax" else scores.sigmoid()
        )

    def _entry(self, answer: Mapping[Any, Any]) -> Any:
        keys = [key for key, one in answer.items() if isinstance(one, torch.Tensor)]
        key = self.key or ("logits" if "logits" in keys else keys[0] if keys else None)
        if key not in keys:
            raise InputError(f"The model returns {listing(keys)}, and output names {key!r}.")
        if self.key is None and key != "logits" and len(keys) > 1 and not self.notes:
            self.notes.append(
                f"Of the model's {listing(keys)}, this explains {key!r}. output= can name another."
            )
        return key


@dataclass(frozen=True, eq=False)
class Found:
    """A method's answer for one problem. ``values`` is (rows, cells, outputs); the others (rows, outputs)."""

    values: Any
    base: Any = 0.0
    biases: Any = 0.0
    stderr: Any = None
    algorithm: str = ""
    note: str = ""
    exact: bool = True
    slopes: bool = False
    """Whether the values are changes for one unit of the input, rather than parts of the output."""
    finish: Callable[[Floats], Floats] = np.asarray
    """What is done to the values once they are by feature."""
    special: Any = 0.0
    """(rows, outputs): what tokens got that stand for no cell."""
    heads: list[Floats] | None = None
    """For each row, (layers, heads, tokens)."""
    shape: tuple[int, ...] | None = None
    """Of the cells, if they are a layer's."""


def pairs(rows: Ints, references: Any) -> tuple[Ints, Any]:
    """Every row with every reference. A batch shares its reference as far as it can."""
    return rows[None].repeat(len(references), axis=0).ravel(), references.repeat(len(rows))
