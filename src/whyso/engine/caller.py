"""Calling a model on many inputs, in batches that are sized by its pace."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

from whyso.core.arrays import Floats
from whyso.core.errors import ModelError
from whyso.core.work import checkpoint
from whyso.engine.model import Model

_CALL_SECONDS = 0.4  # compiled code cannot be interrupted, so no call should take much longer
_CALL_ROWS = 2**15  # bounds the memory that the model takes for itself
_FIRST_ROWS = 128


class Caller:
    """``build`` makes the model's input from an index into the rows that are asked about.

    A first call finds the number of ``outputs``, unless it is given.
    """

    def __init__(self, model: Model, build: Callable[[Any], Any], outputs: int | None = None) -> None:
        self.model = model
        self._step, self._shortest, self._fewest = _FIRST_ROWS, np.inf, np.inf
        self._rows, self._seconds = 0, 1e-9
        # Two rows, since a model that squeezes its answer loses a lone row's axis.
        self.outputs = outputs or self._timed(build([0, 0]), 2).shape[1]

    def overhead(self) -> float:
        """About how many rows take as long as a call's fixed cost."""
        return self._shortest * self._rows / self._seconds

    def __call__(self, build: Callable[[Any], Any], count: int, most: float = np.inf) -> Floats:
        """(count, outputs), from no more than ``most`` rows at a time."""
        out, start = np.empty((count, self.outputs)), 0
        while start < count:
            checkpoint()
            stop = min(count, start + int(max(2, min(self._step, most))))
            stop += stop == count - 1
            answer = self._timed(build(slice(start, stop) if count > 1 else [0, 0]), max(2, stop - start))
            if answer.shape[1] != self.outputs:
                raise ModelError(
                    f"The model returned {self.outputs} outputs for one batch and {answer.shape[1]} for "
                    "another. It must return shape (rows,) or (rows, outputs)."
                )
            out[start:stop], start = answer[:count], stop
        return out

    def _timed(self, batch: Any, count: int) -> Floats:
        """Call the model, and size the next call by this one. A fixed cost per call stays a small share."""
        start = time.perf_counter()
        answer = self.model(batch, count)
        seconds = time.perf_counter() - start + 1e-9
        self._shortest, self._fewest = min(self._shortest, seconds), min(self._fewest, count)
        if count >= 8:
            self._rows += count
            self._seconds += max(seconds - self._shortest, seconds / 8)
        fixed = self._shortest if self._fewest <= 8 else 0.0  # only a call of few rows shows it
        fitting = int(count * max(_CALL_SECONDS, 4 * fixed) / seconds)
        if count == 2 or count >= self._step or fitting < count:
            self._step = min(max(fitting, 8), _CALL_ROWS)
        return answer
