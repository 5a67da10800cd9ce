"""The back end for any model: build the mixed rows and call it."""

from typing import Any

import numpy as np

from whyso.core.arrays import Bools, Floats, Ints
from whyso.core.table import Table
from whyso.engine.backend import Backend, Dropper
from whyso.engine.caller import Caller
from whyso.engine.mixing import distinct_mixed_rows, gathered_rows, row_width
from whyso.engine.model import Model


class Opaque(Backend):
    name = "opaque"

    def __init__(self, model: Model, table: Table, outputs: int | None = None) -> None:
        self.table, self.columns, self.width = table, len(table.columns), row_width(table.values)
        self.concurrent = _gains_from_threads(model.source)
        self._call = Caller(model, lambda some: table.build(table.values[some]), outputs)
        self.outputs = self._call.outputs

    def mix_batch(self, left: Ints, right: Ints, masks: Bools, which: Ints) -> Floats:
        rows, inverse = distinct_mixed_rows(self.table.values, left, right, masks, which)
        return self._call(lambda some: self.table.build(rows[some]), rows.shape[0])[inverse]

    def gather_batch(self, donors: Ints) -> Floats:
        rows = gathered_rows(self.table.values, donors)
        return self._call(lambda some: self.table.build(rows[some]), len(donors))

    def dropper(self, players: Ints, count: int) -> Dropper | None:
        """Where a player is one column, each row is a copy with one cell changed, and none repeats."""
        values, columns, batch = self.table.values, np.argsort(players), self.batch
        if not isinstance(values, np.ndarray) or not np.array_equal(players[columns], np.arange(count)):
            return None

        def drops(rows: Ints, fills: Ints, kept: Bools) -> Floats:
            theirs, (row, player) = values.take(fills, axis=0), kept.nonzero()
            ours = np.where(kept.take(players, axis=1), values.take(rows, axis=0), theirs)
            column = columns[player]
            cells = theirs[row, column]

            def build(some: Any) -> Any:
                mixed = ours.take(row[some], axis=0)
                mixed[np.arange(len(mixed)), column[some]] = cells[some]
                return self.table.build(mixed)

            return self._call(build, len(row), batch)

        return drops

    def overhead(self) -> float:
        return self._call.overhead()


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
