"""Finding attention in any forward pass: a softmax whose result is multiplied, as a matrix, with values."""

from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from whyso.neural.tracing import expansions
from whyso.neural.tracing.operations import QUESTIONS, Op, describe, tensors_in

_FUSED = ("scaled_dot_product_attention", "multi_head_attention_forward")
_KEEPS_WEIGHTS = ("move", "cast", "multiply", "pointwise")


class Attending(TorchFunctionMode):  # type: ignore[misc]
    """``visit(weights, asking, asked)`` returns the weights (..., queries, keys) to use in their place.

    ``asking`` and ``asked`` name the streams of tokens: an input's is its ``stream`` note, and a result
    belongs to that of its first operand. Tokens that come from no input, such as learnt queries, have None,
    and attention to those is visited only if it is to be ``everywhere``.
    """

    def __init__(self, visit: Callable[[Any, Any, Any], Any], everywhere: bool = False) -> None:
        super().__init__()
        self.visit, self.everywhere = visit, everywhere

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        op = Op(describe(func)[0], func, args, kwargs or {}, [])
        if op.name in QUESTIONS:
            return op()
        if op.name in _FUSED:
            with self:
                return expansions.needed(op, True)(op)  # type: ignore[misc]
        notes = [vars(tensor) for tensor in op.tensors]
        streams = [note["stream"] for note in notes if "stream" in note]
        found: dict[str, Any] = {"stream": streams[0]} if streams else {}
        pair = next((note["pair"] for note in notes if "pair" in note), None)
        weights = next((tensor for tensor in op.tensors if "weights" in vars(tensor)), None)
        multiplies = (op.kind == "product" or op.name == "baddbmm") and len(notes) > 1
        if multiplies and weights is not None and weights.ndim > 1 and pair:
            used = self.visit(weights, *pair)
            answer = op.changed(lambda tensor: used if tensor is weights else tensor)
            found = {"stream": pair[0]}
        else:
            answer = op()
            if multiplies and ("stream" in notes[-1] or self.everywhere):
                found["pair"] = notes[-2].get("stream"), notes[-1].get("stream")
            elif (pair or self.everywhere) and op.kind != "weights" and not multiplies:
                found["pair"] = pair or (None, None)
                if op.name == "softmax" or (weights is not None and op.kind in _KEEPS_WEIGHTS):
                    found["weights"] = True
        for tensor in tensors_in(answer):
            if not isinstance(tensor, torch.nn.Parameter):
                vars(tensor).update(found)
        return answer
