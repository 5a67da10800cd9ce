"""torch modules: how they are called, and the plain stacks among them as weights."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode

from whyso.engine.backend import Declined
from whyso.engine.kernels import Activation
from whyso.engine.network import Layer

_modes = threading.RLock()  # one thread must not restore a module's mode while another still calls it
_ACTIVATIONS = {
    "relu": Activation.RELU,
    "leaky_relu": Activation.RELU,
    "tanh": Activation.TANH,
    "sigmoid": Activation.SIGMOID,
    "silu": Activation.SILU,
    "gelu": Activation.GELU,
    "elu": Activation.ELU,
    "softmax": Activation.SOFTMAX,
}
_RESHAPES = {"dropout", "flatten", "view", "reshape", "squeeze", "contiguous"}
_QUESTIONS = {"__get__", "dim", "size"}


@contextmanager
def _evaluating(module: Any) -> Iterator[None]:
    with _modes, torch.no_grad():
        modes = [(part, part.training) for part in module.modules()]
        module.eval()
        try:
            yield
        finally:
            for part, training in modes:
                part.training = training


def _tensor(module: Any, batch: Any) -> Any:
    """The batch on the module's device, and in its precision unless it holds an embedding's codes."""
    if not isinstance(batch, torch.Tensor):
        cells = batch.toarray() if hasattr(batch, "toarray") else np.asarray(batch)
        batch = torch.tensor(cells.astype(np.float64) if cells.dtype == object else cells)
    held = (tensor for tensor in chain(module.parameters(), module.buffers()) if tensor.is_floating_point())
    like = next(held, torch.empty(0))
    codes = not batch.is_floating_point() and any(isinstance(m, torch.nn.Embedding) for m in module.modules())
    return batch.to(like.device, batch.dtype if codes else like.dtype)


def torch_call(module: Any) -> Callable[[Any], Any]:
    def call(batch: Any) -> Any:
        with _evaluating(module):
            return module(_tensor(module, batch))

    return call


class _Recorder(TorchFunctionMode):  # type: ignore[misc]
    """Every operation of a forward pass, whether it comes from a module, a function or a hook."""

    def __init__(self) -> None:
        super().__init__()
        self.calls: list[tuple[str, Any, dict[str, Any], Any]] = []

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        answer = func(*args, **(kwargs or {}))
        if func.__name__ not in _QUESTIONS or isinstance(answer, torch.Tensor):
            self.calls.append((func.__name__.rstrip("_"), args, kwargs or {}, answer))
        return answer


def read_stack(module: Any, columns: int) -> list[Layer] | None:
    """The layers of a module that is one chain of linear maps and activations; None for any other."""
    current = _tensor(module, np.zeros((2, columns)))
    if current.device.type != "cpu":
        return None
    try:
        with _evaluating(module), _Recorder() as recorder:
            answer = module(current)
    except Exception:  # it may refuse a row of zeros; the opaque back end reports real failures
        return None
    layers: list[Layer] = []
    for name, args, kwargs, result in recorder.calls:
        if not args or args[0] is not current:
            raise Declined(f"the module is not one chain of layers (at {name})")
        _extend(layers, name, args[1:], kwargs)
        current = result
    return layers if layers and answer is current else None


def _extend(layers: list[Layer], name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    def numbers(tensor: Any, otherwise: float) -> Any:
        return otherwise if tensor is None else tensor.detach().double().numpy()

    bare = bool(layers) and layers[-1].activation == Activation.IDENTITY
    if name == "linear" and len(args) == 2:
        weights = numbers(args[0], 0).T
        layers.append(Layer(weights, np.zeros(weights.shape[1]) + numbers(args[1], 0)))
    elif name == "batch_norm" and len(args) == 2 and args[0] is not None:
        gain = numbers(kwargs["weight"], 1) / np.sqrt(numbers(args[1], 1) + kwargs["eps"])
        shift = numbers(kwargs["bias"], 0) - gain * numbers(args[0], 0)
        before = layers.pop() if bare else Layer(np.eye(len(gain)), np.zeros(len(gain)))
        layers.append(Layer(before.weights * gain, before.bias * gain + shift))
    elif name in _ACTIVATIONS and bare and kwargs.get("approximate", "none") == "none":
        slope = kwargs.get("negative_slope", kwargs.get("alpha", 0.0))
        layers[-1] = replace(layers[-1], activation=_ACTIVATIONS[name], slope=slope)
    elif name not in _RESHAPES:
        raise Declined(f"the module uses {name}, which the dense back end does not have there")
