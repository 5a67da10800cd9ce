"""One batch's way through a module: the points that go in, and the slopes that come back."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import torch

from whyso.core.arrays import Ints
from whyso.core.errors import InputError
from whyso.engine.model import failure
from whyso.engine.torch_model import first_float
from whyso.neural.problem import Problem
from whyso.neural.sites import Site
from whyso.neural.tracing.codes import Source
from whyso.neural.tracing.trace import Trace, note


@dataclass(eq=False)
class Form:
    """How a module takes its tensors."""

    device: Any
    dtype: Any
    channels: int | None
    """Of images that go in with their channels last in memory, which makes a CPU a third faster."""

    @classmethod
    def of(cls, problem: Problem) -> "Form":
        given, like = next(iter(problem.inputs.values())), first_float(problem.module)
        like = torch.as_tensor(given[:0].copy()) if like is None else like
        parts = problem.module.modules() if given.ndim == 4 and like.is_cpu else ()
        channels = next((part.in_channels for part in parts if isinstance(part, torch.nn.Conv2d)), None)
        return cls(like.device, like.dtype if like.is_floating_point() else torch.float32, channels)

    def tensor(self, cells: Any) -> Any:
        return torch.as_tensor(
            cells, dtype=self.dtype if cells.dtype.kind == "f" else None, device=self.device
        )

    def copy(self, point: Any) -> Any:
        last = point.ndim == 4 and point.shape[1] == self.channels and len(point) > 1
        return point.clone(memory_format=torch.channels_last if last else torch.preserve_format)


class Points:
    """The module's arguments for some rows: each is ``reference + alpha * (row - reference) + shift``."""

    def __init__(
        self, problem: Problem, rows: Ints, references: Any, alpha: Any, shift: Any, form: Form
    ) -> None:
        tensor = form.tensor
        self.arguments = {key: tensor(cells[rows]) for key, cells in problem.fixed.items()}
        self.leaves: list[Any] = []
        self.gaps: list[Any] = []
        """For each input, the rows less their references."""
        width, first = problem.cells, 0
        for key, cells in problem.inputs.items():
            own, known = tensor(cells[rows]), references is not None and key in problem.background
            other = tensor(problem.background[key][references]) if known else None
            point, gap, span = own, own - other if known else own, slice(first, first + cells[0].size)
            if own.is_floating_point():
                if alpha is not None:
                    share = _part(alpha, span, own)
                    point = torch.lerp(other, own, share) if known else share * own
                if shift is not None:
                    point = point + _part(shift, span, own)
                point = point.detach().requires_grad_()
            with torch.enable_grad():
                self.arguments[key] = given = form.copy(point)  # the model may overwrite it
            note(given)["shadow"] = Source(own, other, first, width, known or len(problem.inputs) == 1)
            self.leaves.append(point)
            self.gaps.append(gap)
            first = span.stop


def _part(move: Any, span: slice, like: Any) -> Any:
    """The part of ``alpha`` or ``shift`` for one input."""
    if move.shape[1] == 1:
        return move.reshape(-1, *[1] * (like.ndim - 1))
    return move[:, span].reshape(-1, *like.shape[1:])


class Pulled(NamedTuple):
    """What a backward pass gives for one output of each row. `Batch` explains the fields."""

    slopes: Any
    shares: Any
    biases: Any
    reference: Any


@dataclass(frozen=True, eq=False)
class Pass:
    """A finished forward pass. One that only serves as a reference keeps no ``points``."""

    scores: Any
    trace: Trace
    site: Site | None
    points: Any = None
    mixtures: tuple[Any, ...] = ()

    def backward(self, start: Any, other: "Pass | None", again: bool) -> Pulled:
        """From the scores' slopes ``start``, to the layer if there is one, and else to the inputs."""
        trace = self.trace
        trace.absorbed = trace.codes.reference = start.new_zeros(trace.rows)
        trace.codes.credit = None
        leaves = [self.site.leaf] if self.site else [one for one in self.points.leaves if one.requires_grad]
        live = leaves if self.site else [*leaves, *self.mixtures]
        try:
            slopes = torch.autograd.grad(self.scores, live, start, retain_graph=again, allow_unused=True)
        except RuntimeError as error:
            raise failure(error) from error
        if self.site:
            return self._at_site(self.site, slopes[0], other.site if other else None)
        return self._at_inputs({id(leaf): one for leaf, one in zip(live, slopes, strict=True)})

    def _at_site(self, site: Site, slopes: Any, other: Site | None) -> Pulled:
        if slopes is None:
            raise InputError("The model does not use this layer's first output. Choose the layer after it.")
        slopes, gap, own = (
            self._flat([one]) for one in (site.by_row(slopes), site.gap(other), site.gap(None))
        )
        return Pulled(slopes, slopes * gap, self.trace.absorbed, (slopes * (own - gap)).sum(1))

    def _at_inputs(self, by_leaf: dict[int, Any]) -> Pulled:
        trace, leaves, gaps = self.trace, self.points.leaves, self.points.gaps
        parts = [
            torch.zeros_like(leaf, dtype=trace.codes.dtype)
            if by_leaf.get(id(leaf)) is None
            else by_leaf[id(leaf)]
            for leaf in leaves
        ]
        slopes, shares = self._flat(parts), self._flat(list(map(torch.mul, parts, gaps)))
        reference = trace.codes.reference
        if trace.rules.method == "LRP":
            references = self._flat([leaf.detach() - gap for leaf, gap in zip(leaves, gaps, strict=True)])
            reference = reference + (slopes * references).sum(1)
        if trace.codes.credit is not None:
            credit = trace.codes.credit[1:].view(trace.rows, -1)
            slopes, shares = slopes + credit, shares + credit
        return Pulled(slopes, shares, trace.absorbed, reference)

    def _flat(self, parts: list[Any]) -> Any:
        """(rows, cells)"""
        rows = [part.reshape(self.trace.rows, -1) for part in parts]
        return rows[0] if len(rows) == 1 else torch.cat(rows, dim=1)
