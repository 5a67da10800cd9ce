"""Fused operations, written out in plain ones that have rules."""

from collections.abc import Callable
from functools import cache
from types import FunctionType
from typing import Any

import torch
from torch.nn import functional

from whyso.core.errors import ModelError
from whyso.neural.tracing import recurrent
from whyso.neural.tracing.operations import Op


@cache
def _opened(func: Any) -> Any:
    """One of torch's Python functions, which no longer hands itself to the tracer whole."""
    closed = {name: lambda *_: False for name in func.__globals__ if name.startswith("has_torch_function")}
    opened = FunctionType(func.__code__, func.__globals__ | closed, func.__name__, func.__defaults__)
    opened.__kwdefaults__ = func.__kwdefaults__
    return opened


def _body(op: Op) -> Any:
    return _opened(op.func)(*op.args, **op.kwargs)


def _attention(op: Op) -> Any:
    query, key, value = (op.arg(i, name) for i, name in enumerate(["query", "key", "value"]))
    mask, scale = op.arg(3, "attn_mask"), op.kwargs.get("scale") or query.shape[-1] ** -0.5
    if op.kwargs.get("enable_gqa"):
        key, value = (part.repeat_interleave(query.shape[-3] // part.shape[-3], -3) for part in (key, value))
    scores = (query * scale) @ key.transpose(-2, -1)
    if op.arg(5, "is_causal"):
        mask = torch.ones(scores.shape[-2:], dtype=torch.bool, device=scores.device).tril()
    if mask is None:
        return scores.softmax(-1) @ value
    hidden = ~mask if mask.dtype == torch.bool else mask == -torch.inf
    scores = (scores if mask.dtype == torch.bool else scores + mask).masked_fill(
        hidden, torch.finfo(scores.dtype).min
    )
    weights, blind = scores.softmax(-1), hidden.all(-1, keepdim=True)
    return (weights * ~blind if blind.any() else weights) @ value


def _glu(op: Op) -> Any:
    signal, gate = op.args[0].chunk(2, op.arg(1, "dim", -1))
    return signal * gate.sigmoid()


def _added_product(op: Op) -> Any:
    offset, left, right = op.args[:3]
    beta, alpha = op.kwargs.get("beta", 1), op.kwargs.get("alpha", 1)
    if (
        op.name == "addmm"
        and offset.ndim == 1
        and (beta, alpha) == (1, 1)
        and len(op.live) == 1
        and op.live[0] is left
    ):
        return functional.linear(left, right.T, offset)
    return beta * offset + alpha * (left @ right)


def _cosine(op: Op) -> Any:
    axis, least = op.arg(2, "dim", 1), op.arg(3, "eps", 1e-8)
    left, right = (
        functional.normalize(part, dim=axis, eps=least) for part in torch.broadcast_tensors(*op.args[:2])
    )
    return (left * right).sum(axis)


def _bag(op: Op) -> Any:
    rows = functional.embedding(op.args[0], op.arg(1, "weight"))
    if op.args[0].ndim != 2 or op.kwargs.get("padding_idx") is not None:
        raise ModelError(
            "An EmbeddingBag can be explained only with a row of codes for each input, and no padding."
        )
    mode, weights = op.kwargs.get("mode", "mean"), op.kwargs.get("per_sample_weights")
    if mode == "sum":
        return (rows if weights is None else rows * weights[..., None]).sum(1)
    return rows.amax(1) if mode == "max" else rows.mean(1)


def _random(op: Op) -> Any:
    raise ModelError(f"The model's {op.name} is random even in eval mode. Give it training=self.training.")


def _batch_statistics(op: Op) -> Any:
    raise ModelError(
        "The model has a batch norm without running statistics, so an input's output depends on the others."
    )


_EXPANSIONS: dict[str, Callable[[Op], Any]] = {
    **dict.fromkeys(["multi_head_attention_forward", "normalize", "softmin", "local_response_norm"], _body),
    **dict.fromkeys(["lp_pool1d", "lp_pool2d"], _body),
    **dict.fromkeys(recurrent.STEPS, recurrent.layers),
    **dict.fromkeys([f"{name}_cell" for name in recurrent.STEPS], recurrent.cell),
    **dict.fromkeys(["addmm", "baddbmm"], _added_product),
    "scaled_dot_product_attention": _attention,
    "glu": _glu,
    "cosine_similarity": _cosine,
}


def needed(op: Op, ruled: bool) -> Callable[[Op], Any] | None:
    """How to write ``op`` out, if the method is ``ruled`` or torch cannot differentiate it as it is."""
    if op.name == "batch_norm" and op.arg(1, "running_mean") is None:
        return _batch_statistics
    if "dropout" in op.name and op.arg(1, "p") and op.arg(2, "training", op.kwargs.get("train")):
        return _random
    if op.name == "embedding_bag":
        return _bag
    if op.name in recurrent.STEPS and not ruled:  # cuDNN keeps what a backward pass needs only in training
        at = 6 if isinstance(op.args[3], bool) else 7
        op.args = *op.args[: at - 1], 0.0, True, *op.args[at + 1 :]
    return _EXPANSIONS.get(op.name) if ruled else None


def plain(op: Op) -> Op:
    """One name for what torch spells in several ways."""
    if op.name in ("max", "min") and len(op.args) > 1 and isinstance(op.args[1], torch.Tensor):
        op.name += "imum"
    elif op.kind == "weights" and len(op.live) > 1:
        op.name = "matmul"
    return op
