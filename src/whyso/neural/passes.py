"""Forward and backward passes of a problem's rows, in batches that fit in memory."""

from collections.abc import Callable, Iterator
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from whyso.core.arrays import Floats, Ints
from whyso.core.errors import ModelError, WhysoError
from whyso.core.progress import advance
from whyso.core.settings import settings
from whyso.engine.model import failure
from whyso.neural.one_pass import Form, Pass, Points, Pulled
from whyso.neural.problem import Problem
from whyso.neural.sites import Site
from whyso.neural.tracing.codes import Codes, CodesMet
from whyso.neural.tracing.folding import Folding, has_batch_norm
from whyso.neural.tracing.trace import Rules, Trace, Unclear

PLAIN = Rules({})
# The first batch, of so many cells for each MB, shows what the model needs. A code counts as many.
_FIRST_CELLS, _CODE_CELLS, _MOST_ROWS = 2**8, 256, 2**13
_CACHED_BYTES = 2**25
Moves = Callable[[slice], Any] | None


@dataclass(frozen=True, eq=False)
class Batch:
    """By row and explained output; ``slopes`` and ``shares`` have the cells between those two axes."""

    some: slice
    scores: Floats
    """All outputs."""
    values: Floats
    base: Any = 0.0
    slopes: Any = None
    shares: Any = None
    """The slopes times the cells' differences from the reference, or from zero."""
    biases: Any = 0.0
    reference: Any = 0.0
    """The sum of the slopes times the reference's cells."""


class Passes:
    """A row's cells are those of all its inputs, flattened. A code moves from 0, the reference's, to 1."""

    def __init__(self, problem: Problem, rules: Rules = PLAIN, layer: Any = None, fold: bool = False) -> None:
        self.problem, self.rules, self.layer = problem, rules, layer
        self.folding: Folding | None = None
        self.form = Form.of(problem)
        self.device, self.dtype = self.form.device, self.form.dtype
        self.averaged = False
        """Whether the background is a mean, which no code can take."""
        self.centred = False
        """Whether outputs count from their mean. A language model's logits share a large, idle offset."""
        self.names: dict[int, str] = {}
        self.asked: Any = None
        """(rows, explained outputs): their positions; -1 until the predicted one is known."""
        self.predicting = problem.output is None and not problem.every_output
        """Whether each row's highest output is the explained one."""
        self.labels: list[Any] = []
        self.prediction: Any = None
        self.coded = np.zeros(problem.cells, bool)
        """The cells that the model has been seen to take as codes."""
        self.activations: Any = None
        """The layer's output for the last batch, less the reference's."""
        weight = sum(
            one[0].size * (1 if one.dtype.kind == "f" else _CODE_CELLS) for one in problem.inputs.values()
        )
        self._size, self._most = max(1, settings().memory_mb * _FIRST_CELLS // weight), _MOST_ROWS
        self._reference: tuple[Any, Pass] | None = None
        self._rearranging = False
        if fold and layer is None and has_batch_norm(problem.module):
            self._plan()
        self._rearranging = self.form.channels is not None or self.folding is not None

    @property
    def shape(self) -> tuple[int, ...] | None:
        """Of a row's cells, if they are a layer's."""
        return None if self.activations is None else tuple(self.activations.shape[1:])

    def _plan(self) -> None:
        """A pass of no rows costs next to nothing, but not every model takes one."""
        self.folding = Folding()
        with suppress(ModelError, IndexError):
            self._forward(np.arange(0), None, PLAIN, planning=True)
            return
        self._forward(np.arange(1), None, PLAIN, planning=True)

    def predict(self) -> Floats:
        """(rows, explained outputs)"""
        if self.prediction is None or np.isnan(self.prediction).any():
            for _ in self.run(np.arange(len(self.problem)), backward=False):
                pass
        return self.prediction

    def run(
        self,
        rows: Ints,
        references: Ints | None = None,
        *,
        alpha: Moves = None,
        shift: Moves = None,
        backward: bool = True,
        based: bool = False,
    ) -> Iterator[Batch]:
        """Row i at ``reference + alpha * (row - reference) + shift``. ``based`` adds a reference's pass.

        ``alpha`` and ``shift`` give arrays that broadcast to (rows, cells), for a slice of ``rows``.
        """
        if alpha or shift:
            self.predict()
        start = 0
        while start < len(rows):
            some = slice(start, min(len(rows), start + min(self._size, self._most)))
            moves = [
                move and torch.as_tensor(move(some), dtype=self.dtype, device=self.device)
                for move in (alpha, shift)
            ]
            try:
                batch = self._batch(
                    some, rows[some], None if references is None else references[some], moves, backward, based
                )
            except Unclear:
                self._most = 1
                continue
            except ModelError:
                if not self._rearranging:
                    raise
                self._keep_layout()
                continue
            advance(some.stop - some.start)
            yield batch
            start = some.stop

    def _keep_layout(self) -> None:
        """The model may have failed because it needs the usual order of cells in memory."""
        self._rearranging, self._reference, self.form.channels = False, None, None
        if self.folding:
            self.folding.keep_layout()

    def _batch(
        self, some: slice, rows: Ints, references: Any, moves: list[Any], backward: bool, based: bool
    ) -> Batch:
        other = self._based(rows, references) if based or (self.layer and references is not None) else None
        ends = None
        if self.layer and moves[0] is not None and other and other.site:
            ends = other.site.value, self._forward(rows, references, self.rules).site.value, moves[0]  # type: ignore[union-attr]
        with torch.set_grad_enabled(backward):
            done = self._forward(
                rows, references, self.rules, *moves, replay=other and other.trace.tape, ends=ends
            )
        self._size = self._fitting(done.trace.bytes / len(rows))
        numbers, each = _numbers(done.scores), np.arange(len(rows))[:, None]
        unmoved = all(move is None for move in moves)
        if unmoved:
            self._choose(rows, numbers)
        asked = self.asked[rows]
        values, base = numbers[each, asked], _numbers(other.scores)[each, asked] if other else 0.0
        if unmoved:
            self.prediction[rows] = values
        if self.centred:
            base = numbers.mean(axis=1, keepdims=True) + 0 * values
        return Batch(some, numbers, values, base, *self._backward(done, other, asked) if backward else ())

    def _fitting(self, each: float) -> int:
        """The rows of a batch, if the activations of each take so many bytes."""
        room = settings().memory_mb * 2**20
        if self.device.type == "cuda":
            room = max(room, torch.cuda.mem_get_info(self.device)[1] // 8)
        rows = room / (2 * each + 64 * self.problem.cells)
        if self.device.type == "cpu" and rows * each > _CACHED_BYTES:
            # A larger batch is slower, unless it spares going through still larger weights again.
            weights = sum(one.nbytes for one in self.problem.module.parameters())
            rows = min(rows, max(_CACHED_BYTES, 2 * weights) / each)
        return max(1, int(rows))

    def _choose(self, rows: Ints, scores: Floats) -> None:
        problem = self.problem
        if self.asked is None:
            chosen, self.labels = problem.model.chosen(problem.output, scores.shape[1])
            self.asked = np.array([[-1] if self.predicting else chosen]).repeat(len(problem), axis=0)
            self.prediction = self.asked * np.nan
        if self.predicting:
            self.asked[rows, 0] = np.where(
                self.asked[rows, 0] < 0, scores.argmax(axis=1), self.asked[rows, 0]
            )

    def _based(self, rows: Ints, references: Any) -> Pass:
        """The references' pass. It is kept, since the next batch often has the same."""
        key = (
            len(rows),
            self.problem.structured and rows.tobytes(),
            references is None or references.tobytes(),
        )
        if self._reference is None or self._reference[0] != key:
            self._reference = None
            done = self._forward(
                rows, references, self.rules, torch.zeros(1, 1, dtype=self.dtype, device=self.device)
            )
            self._reference = key, Pass(done.scores.detach(), done.trace, done.site)
        return self._reference[1]

    def _forward(
        self,
        rows: Ints,
        references: Any,
        rules: Rules,
        alpha: Any = None,
        shift: Any = None,
        *,
        replay: Any = None,
        ends: Any = None,
        planning: bool = False,
    ) -> Pass:
        problem, count, width = self.problem, len(rows), self.problem.cells
        points = Points(problem, rows, references, alpha, shift, self.form)
        mixture = torch.ones(1, 1, dtype=self.dtype, device=self.device) if alpha is None else alpha
        codes = Codes(
            (mixture if shift is None else mixture + shift).expand(count, width), self.dtype, self.averaged
        )
        trace = Trace(rules, count, codes, self.folding and self.folding.start(planning), self.names)
        trace.replay = replay
        site = Site(self.layer, trace, ends) if isinstance(self.layer, torch.nn.Module) else None
        with site or nullcontext():
            try:
                with trace:
                    scores = problem.scores(points.arguments, count)
            except (WhysoError, MemoryError, Unclear, CodesMet):
                raise
            except Exception as error:
                raise failure(error) from error
        if self._rearranging and (count > 1 or self.folding) and trace.minds_layout():
            raise ModelError("The model counts on the order of its cells in memory.")
        for cells in codes.seen:
            self.coded[(cells[cells > 0].numpy(force=True) - 1) % width] = True
        site = site or (Site.last_map(trace) if self.layer else None)
        done = Pass(scores, trace, site, points, tuple(codes.shares))
        points.arguments.clear()
        trace.release()
        return done

    def _backward(self, done: Pass, other: Pass | None, asked: Ints) -> list[Any]:
        """The fields of `Pulled`, with the explained outputs along a last axis."""
        if not done.scores.requires_grad:
            raise ModelError("The model's output has no gradient with respect to its input.")
        wide, parts = torch.promote_types(self.dtype, torch.float32), []
        for k, column in enumerate(asked.T):
            start = np.full(done.scores.shape, -self.centred / done.scores.shape[1])
            start[np.arange(len(column)), column] += 1
            start = torch.as_tensor(start, dtype=done.scores.dtype, device=self.device)
            pulled = done.backward(start, other, again=k < asked.shape[1] - 1)
            parts.append([one.to(wide).numpy(force=True)[..., None] for one in pulled])
        if done.site:
            self.activations = done.site.gap(other.site if other else None)
        fields = (
            parts[0] if len(parts) == 1 else [np.concatenate(one, -1) for one in zip(*parts, strict=True)]
        )
        if not np.isfinite(Pulled(*fields).shares).all():
            raise ModelError(
                "The model's gradient is NaN or infinite at one of the points that the method needs."
            )
        return fields


def _numbers(scores: Any) -> Floats:
    numbers = scores.detach().cpu().double().numpy()
    if not np.isfinite(numbers).all():
        raise ModelError(
            "The model returned NaN or infinity for an input, or on the way from the background."
        )
    return numbers
