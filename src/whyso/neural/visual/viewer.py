"""A vision model: the images that it takes, and its layers' outputs as maps of channels."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch

from whyso.core.errors import InputError, ModelError, WhysoError
from whyso.core.settings import settings
from whyso.engine.model import failure, is_module
from whyso.engine.parts.choice import image_model
from whyso.engine.torch_model import as_tensor, evaluating
from whyso.neural.objectives import OUTPUT
from whyso.neural.sites import find_layer, with_first
from whyso.neural.tracing.codes import Codes
from whyso.neural.tracing.folding import Folding, has_batch_norm
from whyso.neural.tracing.operations import Op, tensors_in
from whyso.neural.tracing.trace import Rules, Trace, note
from whyso.neural.visual.intake import Intake, Size


class _Reached(BaseException):
    """Ends a forward pass, also in a model that catches every Exception."""


@dataclass(frozen=True, eq=False)
class Census:
    """What one image of some size meets, up to the end or to ``error``."""

    shapes: dict[str, tuple[int, ...]]
    """(channels, down, across), in the order of the calls."""
    calls: Counter[str]
    bytes: dict[str, int]
    """Of the activations up to each layer."""
    error: Exception | None


def _before_link(trace: Trace, op: Op) -> Any:
    answer = op()
    if op.name in ("softmax", "log_softmax", "sigmoid"):
        note(answer)["logits"] = op.live[0]
    return answer


class Viewer:
    def __init__(self, model: Any, processor: Any = None, normalize: Any = None) -> None:
        model, processor = image_model(model, processor)
        if not is_module(model):
            raise ModelError(f"This takes a torch module for images, got {type(model).__name__}.")
        self.module = getattr(model, "_orig_mod", model)  # as it was before torch.compile
        if isinstance(self.module, torch.jit.ScriptModule):
            raise ModelError("whyso cannot see into TorchScript. Pass the module as it was written.")
        with self.working():
            self.intake = Intake.of(self.module, processor, normalize)
        self.parts = dict(self.module.named_modules())
        self._censuses: dict[Size, Census] = {}
        self._foldings: dict[frozenset[str], Folding | None] = {}

    @contextmanager
    def working(self) -> Iterator[None]:
        with evaluating(self.module), torch.inference_mode(False), torch.enable_grad():
            yield

    def name(self, layer: Any) -> str:
        part = self.module if isinstance(layer, str) and layer == OUTPUT else find_layer(self.module, layer)
        return next(name for name, one in self.parts.items() if one is part)

    def census(self, size: Size) -> Census:
        shapes: dict[str, tuple[int, ...]] = {}
        calls, sizes, total, error = Counter[str](), {}, 0, None

        def count(name: str, output: Any) -> None:
            nonlocal total
            if (first := _first(output)) is not None and (maps := as_maps(first, 1, size)) is not None:
                total += first.nbytes * (next(self.parts[name].children(), None) is None)
                shapes[name], sizes[name] = tuple(maps.shape[1:]), total
                calls[name] += 1

        if size not in self._censuses:
            with evaluating(self.module), self._hooked(self.parts, count):
                try:
                    self.module(as_tensor(self.module, torch.zeros(1, self.intake.channels, *size)))
                except Exception as caught:
                    error = caught
            self._censuses[size] = Census(shapes, calls, sizes, error)
        return self._censuses[size]

    def room(self, layers: Collection[str], size: Size) -> int:
        """How many images fit in one pass up to these layers and back."""
        each = 3 * max(self.census(size).bytes.get(layer, 0) for layer in layers)
        return max(
            1, 2 * settings().memory_mb * 2**20 * (16 if self.intake.mean.is_cuda else 1) // (each + 1)
        )

    def reaches(self, layers: Collection[str], size: Size) -> bool:
        return all(layer in self.census(size).shapes for layer in layers)

    def shape(self, layer: str, size: Size) -> tuple[int, ...]:
        """(channels, down, across), or the reason why this layer cannot be read."""
        census = self.census(size)
        if layer not in census.shapes and census.error:
            reason = str(census.error).strip().partition("\n")[0]
            raise InputError(
                f"The model does not take images of shape {(self.intake.channels, *size)}: {reason}. "
                "Give the size that it was trained on."
            )
        if census.calls[layer] != 1:
            what = "more than once" if census.calls[layer] else "never, or its output is no map of channels"
            raise InputError(
                f"The model calls {layer!r} {what}. neural.layers(model) lists those that serve."
            )
        return census.shapes[layer]

    @contextmanager
    def _hooked(self, layers: Collection[str], hook: Callable[[str, Any], Any]) -> Iterator[None]:
        with ExitStack() as stack:
            for name in layers:
                own = partial(lambda name, _, __, output: hook(name, output), name)
                stack.enter_context(self.parts[name].register_forward_hook(own))
            yield

    def read(self, cells: Any, layers: Collection[str], rules: Rules | None = None) -> dict[str, Any]:
        """These layers' own tensors; the pass goes no further. With ``rules`` they have a gradient."""
        if rules is None:
            with torch.no_grad():
                return self._pass(cells.clone(), layers)
        if (key := frozenset(layers)) not in self._foldings:
            self._foldings[key] = self._folding(cells[:1], layers) if has_batch_norm(self.module) else None
        folding = self._foldings[key]
        links = dict.fromkeys(["softmax", "activation"], _before_link) if OUTPUT in layers else {}
        with _trace(
            cells := cells.clone(), Rules({**rules.table, **links}), folding and folding.start()
        ) as trace:
            found = self._pass(cells, layers)
        trace.release()
        return found

    def _folding(self, image: Any, layers: Collection[str]) -> Folding:
        """It keeps the usual order in memory if a trial, there and back, shows that the model needs it."""
        folding, leaf = Folding(), image.detach().requires_grad_()
        with _trace(first := leaf.clone(), Rules({}), folding.start(True)):
            self._pass(first, layers)
        try:
            with _trace(first := leaf.clone(), Rules({}), folding.start()) as trace:
                found = self._pass(first, layers)
            torch.autograd.grad(sum(one.sum() for one in found.values()), leaf)
            if not trace.minds_layout():
                return folding
        except (ModelError, RuntimeError):
            pass
        folding.keep_layout()
        return folding

    def maps(self, cells: Any, layers: Collection[str], rules: Rules | None = None) -> dict[str, Any]:
        found = self.read(cells, layers, rules)
        return {name: as_maps(one, len(cells), cells.shape[2:]) for name, one in found.items()}

    def _pass(self, cells: Any, layers: Collection[str]) -> dict[str, Any]:
        found: dict[str, Any] = {}

        def keep(name: str, output: Any) -> Any:
            first = _first(output)
            onward = first.clone()  # the model may overwrite it; and this use keeps a batch norm unfolded
            found[name] = note(first).get("logits", first) if name == OUTPUT else first
            if len(found) == len(layers):
                raise _Reached
            return with_first(output, first, onward)

        with self._hooked(layers, keep), suppress(_Reached):
            try:
                self.module(cells)
            except (WhysoError, MemoryError):
                raise
            except Exception as error:
                raise failure(error) from error
        return found


def _trace(cells: Any, rules: Rules, folding: Folding | None) -> Trace:
    return Trace(rules, len(cells), Codes(cells.new_ones(1, 1).detach(), cells.dtype, False), folding, {})


def _first(output: Any) -> Any:
    scores = output["logits"] if isinstance(output, dict) and "logits" in output else output
    first = next(tensors_in(scores), None)
    return first if first is not None and first.is_floating_point() else None


def as_maps(cells: Any, count: int, size: Size) -> Any:
    """(images, channels, down, across), or None. A transformer's leading class tokens are left out."""
    if cells.ndim == 3 and cells.shape[0] != count:
        cells = cells.transpose(0, 1)
    if cells.ndim not in (1, 2, 3, 4) or len(cells) != count:
        return None
    if cells.ndim < 3:
        return cells.reshape(count, -1, 1, 1)
    if cells.ndim == 4:  # the channels are last if the two axes before them have the image's proportions
        first, last = (abs(cells.shape[k] * size[1] - cells.shape[k + 1] * size[0]) for k in (2, 1))
        return cells.movedim(3, 1) if last < first and first >= max(size) else cells
    down = max(1, int((cells.shape[1] * size[0] / size[1]) ** 0.5 + 1e-6))
    across = min(max(1, round(down * size[1] / size[0])), cells.shape[1] // down)
    return cells[:, -down * across :].mT.unflatten(2, (down, across)) if across else None
