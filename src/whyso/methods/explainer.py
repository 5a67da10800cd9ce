"""SHAP for a service: prepare a model once, then explain a row at a time."""

from dataclasses import replace
from typing import Any

import numpy as np

from whyso.core.errors import WhysoError
from whyso.core.results import Attribution
from whyso.core.table import Table
from whyso.engine.backend import Declined
from whyso.methods.shap import Problem, pose


class Explainer:
    """`whyso.shap` of tables with everything but the rows fixed: ``explainer(X)`` gives the same.

    The first call reads and checks a tree or linear model and works through the background; later calls
    reuse that, from any thread. Make a new explainer if the model or the background changes. It can be
    pickled if the model can.

    >>> import whyso
    >>> from sklearn.tree import DecisionTreeRegressor
    >>> explainer = whyso.Explainer(DecisionTreeRegressor().fit([[0], [1]], [0, 4]), background="cover")
    >>> explainer([1]).values[0]
    array([[2.]])
    """

    def __init__(
        self,
        model: Any,
        *,
        background: Any = None,
        output: Any = None,
        scale: str | None = None,
        groups: Any = None,
        budget: int | None = None,
        seed: int = 0,
    ) -> None:
        self.__setstate__((model, (background, output, scale, groups, None, seed), budget))

    def __getstate__(self) -> Any:
        return self._model, self._options, self._budget

    def __setstate__(self, state: Any) -> None:
        self._model, self._options, self._budget = state
        self._ready: tuple[Any, Problem] | None = None

    def __call__(self, X: Any) -> Attribution:
        table = Table.of(X)
        if self._ready and _form(table) == self._ready[0]:
            problem = self._ready[1]
            bound = problem.engine.table
            named = table if table.names == bound.names else table.renamed(bound.names)
            named = replace(named, container=bound.container)
            try:
                return problem.in_closed_form(
                    X, named, problem.engine.backend.encode(named), np.arange(len(table))
                )
            except (Declined, WhysoError):
                pass  # the whole way below serves these rows, or says why it cannot
        problem = pose(self._model, X, *self._options)
        result = problem.shap(X, self._budget)
        # Where the background changed the rows' dtypes, later rows need the same change: the whole way.
        stacked = replace(problem.engine.table, container=table.container)
        if problem.solver and _dtypes(table) == _dtypes(stacked):
            self._ready = _form(table), problem
        return result


def _dtypes(table: Table) -> list[Any]:
    """In a frame, a column of whole numbers may hold a fraction or a gap next time, and mean the same."""
    framed = table.container.kind == "frame"
    return [np.float64 if framed and column.dtype == np.int64 else column.dtype for column in table.columns]


def _form(table: Table) -> Any:
    return table.names, table.container.kind, table.container.blurred_zeros, _dtypes(table)
