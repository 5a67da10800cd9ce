"""How torch modules, Hugging Face's among them, are called and differentiated."""

import threading
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode

from whyso.core.arrays import Floats, Ints
from whyso.core.errors import ModelError

_LINKS, _LAYERS = ("softmax", "sigmoid"), ("linear", "conv", "matmul", "addmm", "mm", "bmm", "einsum")
_QUESTIONS = {"__get__", "dim", "size"}
_modes = threading.RLock()  # one thread must not restore a module's mode while another still calls it


@contextmanager
def evaluating(module: Any) -> Iterator[None]:
    with _modes, torch.no_grad():
        modes = [(part, part.training) for part in module.modules() if part.training]
        if modes:
            module.eval()
        try:
            yield
        finally:
            for part, training in modes:
                part.training = training


def first_float(module: Any, otherwise: Any = None) -> Any:
    """A parameter or buffer that shows the module's device and precision."""
    return next(filter(torch.is_floating_point, chain(module.parameters(), module.buffers())), otherwise)


def as_tensor(module: Any, batch: Any) -> Any:
    """The batch on the module's device, and in its precision unless it holds an embedding's codes."""
    if not isinstance(batch, torch.Tensor):
        cells = batch.toarray() if hasattr(batch, "toarray") else np.ascontiguousarray(batch)
        batch = torch.tensor(cells.astype(np.float64) if cells.dtype == object else cells)
    like = first_float(module, torch.empty(0))
    codes = not batch.is_floating_point() and any(isinstance(m, torch.nn.Embedding) for m in module.modules())
    return batch.to(like.device, batch.dtype if codes else like.dtype)


class Recorder(TorchFunctionMode):  # type: ignore[misc]
    """Every operation of a forward pass, whether it comes from a module, a function or a hook."""

    def __init__(self, most: int | None = None) -> None:
        super().__init__()
        self.calls: deque[tuple[str, Any, dict[str, Any], Any]] = deque(maxlen=most)

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        answer = func(*args, **(kwargs or {}))
        if func.__name__ not in _QUESTIONS or isinstance(answer, torch.Tensor):
            self.calls.append((func.__name__.rstrip("_"), args, kwargs or {}, answer))
        return answer


class Call:
    """A module's answers for a batch, which is one array or a mapping of keyword arguments.

    ``link`` is ``"softmax"``, ``"sigmoid"``, None, or ``"either"`` to get probabilities from any module.
    """

    def __init__(self, module: Any, link: str | None) -> None:
        self.module, self.link = module, link

    def __call__(self, batch: Any) -> Any:
        with evaluating(self.module):
            return self._linked(self._scores(batch))

    def gradient(self, cells: Any, outputs: Ints, batch: Callable[[Any], Any]) -> tuple[Floats, Any]:
        """Each row's output, and the gradient by ``cells`` of a score that rises with it.

        For a probability that score is the log-odds, whose gradient does not vanish near certainty.
        """
        with evaluating(self.module), torch.inference_mode(False), torch.enable_grad():
            leaf = as_tensor(self.module, cells).clone().requires_grad_()
            scores = self._scores(batch(leaf)).reshape(len(leaf), -1)
            chosen = torch.as_tensor(outputs, device=scores.device)[:, None]
            rising = scores.gather(1, chosen)[:, 0]
            if self.link == "softmax":
                rising = rising - scores.scatter(1, chosen, -torch.inf).logsumexp(1)
            (slopes,) = (
                torch.autograd.grad(rising.sum(), leaf, allow_unused=True) if rising.requires_grad else [None]
            )
        if slopes is None:
            raise ModelError("The module's output has no gradient with respect to its input.")
        values = self._linked(scores.detach()).gather(1, chosen)[:, 0]
        return values.double().numpy(force=True), slopes.float().numpy(force=True)

    def _scores(self, batch: Any) -> Any:
        module = self.module
        with Recorder(16) if self.link == "either" else nullcontext() as recorder:
            if isinstance(batch, Mapping):
                answer = module(**{name: as_tensor(module, part) for name, part in batch.items()})
            else:
                answer = module(as_tensor(module, batch))
        if isinstance(answer, Mapping):
            if "logits" not in answer:
                raise ModelError(f"The module returns {', '.join(answer)}, but no logits. It needs a head.")
            answer = answer["logits"]
        answer = answer[0] if isinstance(answer, tuple | list) else answer
        if recorder:
            last = [name for name, *_ in recorder.calls if name.startswith((*_LINKS, *_LAYERS))][-1:]
            single = answer.ndim == 1 or answer.shape[1] == 1
            shares = not single and ((answer.sum(-1) - 1).abs() < 1e-4).all()
            done = (shares or set(last) & set(_LINKS)) and answer.min() >= 0 and answer.max() <= 1
            self.link = None if done else "sigmoid" if single else "softmax"
        return answer

    def _linked(self, scores: Any) -> Any:
        if self.link is None:
            return scores
        scores = scores.cpu().double()  # single precision rounds a confident answer to exactly 1
        return scores.softmax(-1) if self.link == "softmax" else scores.sigmoid()


def predicts_tokens(module: Any) -> bool:
    """Whether this is one of Hugging Face's language models."""
    return hasattr(module, "main_input_name") and module.get_output_embeddings() is not None


def torch_calls(module: Any) -> tuple[list[Any] | None, dict[str, Callable[[Any], Any]]]:
    """The module's classes, which only Hugging Face's classifiers name, and its scales."""
    config = getattr(module, "config", None)
    labels, problem = getattr(config, "id2label", None) or {}, getattr(config, "problem_type", None)
    if predicts_tokens(module):
        return None, {"margin": Call(module, None), "probability": Call(module, "softmax")}
    if len(labels) < 2 or problem == "regression" or not hasattr(module, "main_input_name"):
        return None, {"prediction": Call(module, None), "probability": Call(module, "either")}
    link = "sigmoid" if problem == "multi_label_classification" else "softmax"
    names = [labels[i] for i in sorted(labels)]
    shared = {name for name, times in Counter(names).items() if times > 1}  # ImageNet has two cranes
    classes = [f"{name} ({i})" if name in shared else name for i, name in enumerate(names)]
    return classes, {"probability": Call(module, link), "margin": Call(module, None)}
