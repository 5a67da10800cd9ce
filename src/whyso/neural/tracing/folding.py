"""Batch norm, folded into the layer before it without touching the model: for LRP, and for speed."""

from typing import Any

import torch

from whyso.core.errors import ModelError
from whyso.neural.tracing.operations import Op


def has_batch_norm(module: Any) -> bool:
    return any("BatchNorm" in type(part).__name__ for part in module.modules())


class Folding:
    """A first pass finds the layers, by their turn, whose result goes to a batch norm and nowhere else."""

    def __init__(self) -> None:
        self.planning, self._turn, self._channels_last = True, 0, True
        self._uses: dict[int, list[Op]] = {}
        self._folded: dict[int, tuple[Any, Any]] = {}

    def start(self, planning: bool = False) -> "Folding":
        self.planning, self._turn = planning, 0
        if planning:
            self._uses.clear()
        return self

    def keep_layout(self) -> None:
        """From now on leave the order of a convolution's cells in memory alone."""
        self._channels_last = False
        self._folded.clear()

    def through(self, op: Op) -> Any:
        """The result of a batch norm that is folded already. Any other ``op`` is changed as needed."""
        for tensor in op.live:
            turn = vars(tensor).get("layer")
            if turn is not None and self.planning:
                self._uses.setdefault(turn, []).append(op)
            elif turn is not None and (norm := self._norm(turn)):
                if op.name != "batch_norm" or op.args[1] is not norm.args[1]:
                    raise ModelError("The model takes other steps for some inputs than for others.")
                del vars(tensor)["layer"]
                return tensor
        if op.kind == "weights" and not self.planning:
            self._fold(op)
        return None

    def after(self, op: Op, answer: Any) -> None:
        if op.kind == "weights":
            if len(op.live) == 1 and "transpose" not in op.name and (op.name != "linear" or answer.ndim == 2):
                vars(answer)["layer"] = self._turn
            self._turn += 1

    def owns(self, weight: Any) -> bool:
        return self._turn in self._folded and weight is self._folded[self._turn][0]

    def _norm(self, turn: int) -> Op | None:
        uses = self._uses.get(turn, ())
        return (
            uses[0]
            if len(uses) == 1 and uses[0].name == "batch_norm" and uses[0].arg(1, "running_mean") is not None
            else None
        )

    def _fold(self, op: Op) -> None:
        if not (norm := self._norm(self._turn)):
            return
        layout = torch.channels_last if op.name == "conv2d" and self._channels_last else torch.preserve_format
        if self._turn not in self._folded:
            weight, bias = op.arg(1, "weight"), op.arg(2, "bias")
            gain, shift = gain_and_shift(norm)
            folded = torch.empty_like(weight, memory_format=layout)
            torch.mul(weight, gain.reshape(-1, *[1] * (weight.ndim - 1)), out=folded)
            self._folded[self._turn] = folded, shift if bias is None else shift + gain * bias
        op.args = op.args[0], *self._folded[self._turn], *op.args[3:]
        op.kwargs = {key: value for key, value in op.kwargs.items() if key not in ("weight", "bias")}


def gain_and_shift(norm: Op) -> tuple[Any, Any]:
    """By channel, of a call to ``torch.nn.functional.batch_norm`` with its running statistics."""
    weight, bias = norm.arg(3, "weight"), norm.arg(4, "bias")
    gain = (norm.arg(2, "running_var") + norm.arg(7, "eps", 1e-5)).rsqrt() * (1 if weight is None else weight)
    return gain, (0 if bias is None else bias) - gain * norm.arg(1, "running_mean")
