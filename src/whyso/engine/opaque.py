"""The back end for any model: build the mixed rows and call it."""

import time
from typing import Any

import numpy as np

from whyso.core.arrays import Bools, Floats, Ints, Matrix
from whyso.core.errors import ModelError
from whyso.core.table import Table
from whyso.core.work import checkpoint
from whyso.engine.backend import Backend
from whyso.engine.mixing import distinct_mixed_rows, row_width
from whyso.engine.model import Model

_CALL_SECONDS = 0.4  # compiled code cannot be interrupted, so no call should take much longer
_CALL_ROWS = 2**15  # bounds the memory that the model takes for itself


class Opaque(Backend):
    name = "opaque"

    def __init__(self, model: Model, table: Table) -> None:
        self.model, self.table = model, table
        self.columns, self.width = len(table.columns), row_width(table.values)
        self.concurrent = _gains_from_threads(model.source)
        self._step, self._shortest = 1024, np.inf
        first = np.zeros(
            2, np.intp
        )  # two rows, since a model that squeezes its answer loses a lone row's axis
        self.outputs = self._timed(table.values[first]).shape[1]

    def mix_batch(self, left: Ints, right: Ints, masks: Bools, which: Ints) -> Floats:
        rows, inverse = distinct_mixed_rows(self.table.values, left, right, masks, which)
        out, start = np.empty((rows.shape[0], self.outputs)), 0
        while start < len(out):
            checkpoint()
            stop = start + self._step
            stop += stop == len(out) - 1
            some = rows[start:stop] if len(out) > 1 else rows[[0, 0]]
            answer = self._timed(some)
            if answer.shape[1] != self.outputs:
                raise ModelError(
                    f"The model returned {self.outputs} outputs for one batch and {answer.shape[1]} for "
                    "another. It must return shape (rows,) or (rows, outputs)."
                )
            out[start:stop], start = answer[: len(out)], stop
        return out[inverse]

    def _timed(self, rows: Matrix) -> Floats:
        """Call the model, and size the next call by this one. A fixed cost per call stays a small share."""
        count, start = rows.shape[0], time.perf_counter()
        answer = self.model(self.table.build(rows), count)
        seconds = time.perf_counter() - start + 1e-9
        self._shortest = min(self._shortest, seconds)
        fitting = int(count * max(_CALL_SECONDS, 4 * self._shortest) / seconds)
        if count == 2 or count >= self._step or fitting < count:
            self._step = min(max(fitting, 8), _CALL_ROWS)
        return answer


def _gains_from_threads(model: Any) -> bool:
    """Whether the model is all scikit-learn's, whose predictions are safe in threads, and has none itself.

    Anything else is called from the caller's thread alone: a user's function may keep state.
    """
    if not type(model).__module__.startswith("sklearn.") or not hasattr(model, "get_params"):
        return False
    for name, part in [("", model), *model.get_params().items()]:
        module = type(part).__module__
        if hasattr(part, "fit") and (not module.startswith("sklearn.") or "hist_gradient" in module):
            return False
        if callable(part) and not isinstance(part, type | np.ufunc):
            return False
        if name.endswith("n_jobs") and part not in (None, 1):
            return False
    return True
