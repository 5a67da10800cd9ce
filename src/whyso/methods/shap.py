"""SHAP: Shapley values of the game whose absent features come from the background."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from whyso.core.arrays import Floats, Ints
from whyso.core.errors import InputError, whole
from whyso.core.progress import progress
from whyso.core.results import Attribution
from whyso.core.table import Table, players, row_labels
from whyso.engine.backend import Solver
from whyso.engine.choice import Engine, bind, prepare
from whyso.engine.parts.choice import Inputs
from whyso.methods.background import StandIn, stand_in
from whyso.methods.by_parts import shap_of_parts
from whyso.methods.coalitions import ENUMERATED, Games, over_part


def shap(
    model: Any,
    X: Any,
    *,
    background: Any = None,
    output: Any = None,
    scale: str | None = None,
    groups: Any = None,
    budget: int | None = None,
    background_size: int | None = None,
    tokenizer: Any = None,
    processor: Any = None,
    alphabet: str | None = None,
    seed: int = 0,
) -> Attribution:
    """Shapley values (Lundberg and Lee, 2017), as (rows, features, outputs).

    With ``base`` they sum to the output. They are exact for linear and tree models, and where ``budget``
    covers all coalitions of the features in which the row differs from the background. Otherwise they are
    estimates, with ``stderr``. docs/inputs.md has the arguments and defaults for text, sequences and images.

    Args:
        background: For a table, required: the rows that stand in for an absent feature, usually the
            training rows. For a tree model, ``"cover"`` gives path-dependent values instead.
        output: A class by its label, an output by its position, or a list of them. By default, all.
        scale: ``"probability"``, ``"margin"`` or ``"prediction"``. By default the margin for linear models
            and boosted trees, and otherwise what ``predict_proba`` or ``predict`` gives.
        groups: Columns that count as one feature: ``{"size": ["height", "width"]}``.
        budget: Coalitions for each row. By default 2,048 plus two for each feature.
        background_size: The most background rows to use. By default all of them for linear and tree
            models; for others a large background is cut down to 128 rows or more. ``base`` stays that of
            all rows, and ``stderr`` counts the error.

    >>> import whyso
    >>> result = whyso.shap(lambda X: X[:, 0] * X[:, 1], [[2.0, 3.0]], background=[[0.0, 0.0]])
    >>> result.values[0, :, 0]
    array([3., 3.])
    """
    inputs = Inputs(model, X, background, tokenizer, processor, alphabet)
    if inputs.kind != "table":
        parts = inputs.parts(scale, groups, "sample", background_size, seed)
        return shap_of_parts(parts, X, output, budget, seed)
    return pose(model, X, background, output, scale, groups, background_size, seed).shap(X, budget)


def pose(
    model: Any,
    X: Any,
    background: Any,
    output: Any,
    scale: str | None,
    groups: Any,
    size: int | None,
    seed: int,
) -> "Problem":
    if isinstance(background, str) and background == "cover":
        table = Table.of(X)
        rows, others = np.arange(len(table)), None
    else:
        table, rows, others = Table.with_background(X, background)
    engine = bind(*prepare(model, table, scale))
    features, owners = players(engine.table, groups)
    chosen, outputs = engine.chosen(output)
    return Problem(
        engine, rows, others, list(features), owners, chosen, outputs, size, whole("seed", seed, 0)
    )


@dataclass(frozen=True, eq=False)
class Problem:
    """The rows to explain, and the game that each of them plays."""

    engine: Engine
    rows: Ints
    background: Ints | None
    """None for the trees' cover."""
    features: list[Any]
    owners: Ints
    chosen: Ints
    outputs: list[Any]
    background_size: int | None
    seed: int

    @cached_property
    def solver(self) -> Solver | None:
        """The closed form over the whole background, if there is one."""
        solver = self.engine.backend.solver(self.background, self.owners, len(self.features))
        if self.background is None and solver is None:
            raise InputError(
                'background="cover" needs a tree model that whyso can read, on its trees\' own scale. '
                f"Pass training rows instead. {' '.join(self.engine.notes)}".strip()
            )
        if self.background is None and self.background_size is not None:
            raise InputError('background_size has no meaning with background="cover".')
        return solver

    def stand_in(self, budget: int) -> StandIn | None:
        """The background's rows to use; None if the closed form takes them all."""
        if self.background is None or (self.solver and self.background_size is None):
            return None
        coalitions = min(budget, 2 ** min(len(self.features), 62))
        used = stand_in(
            self.engine, self.background, self.owners, coalitions, self.background_size, self.seed
        )
        return None if self.solver and not used.left_out else used

    def solvers(self, used: StandIn) -> list[Any]:
        """The closed form for each part of the background."""
        weighted = zip(used.rows, used.weights, strict=True)
        return [
            self.engine.backend.solver(rows, self.owners, len(self.features), weights)
            for rows, weights in weighted
        ]

    def shap(self, X: Any, budget: int | None) -> Attribution:
        backend, count, solver = self.engine.backend, len(self.features), self.solver
        budget = 2048 + 2 * count if budget is None else whole("budget", budget, 1)
        used = self.stand_in(budget)
        if used is None or self.background is None:
            return self.in_closed_form(X, self.engine.table, backend.encoded, self.rows)
        if solver:
            parts, base, algorithm = self.solvers(used), solver.base, solver.algorithm
            with progress("SHAP", sum(part.work(len(self.rows)) for part in parts)):
                found = [part.solve(backend.encoded, self.rows, False)[0] for part in parts]
            by_part = np.stack(found, axis=2)
            gap = base - np.mean([part.base for part in parts], axis=0)
            values = by_part.mean(axis=2)
            stderr = np.sqrt(used.settle(values, used.variance(by_part), gap))
        else:
            with progress("Predicting", len(self.background)):
                base = backend.predict(self.background).mean(axis=0)
            games = Games(self.engine, self.rows, used, self.owners, base)
            values, stderr, algorithm = games.solve(count, budget, self.seed)
        evidence = self.engine.evidence(used.note(len(self.background)))
        evidence["algorithm"] = over_part(algorithm, used)
        evidence["exact"] = evidence["algorithm"] == ENUMERATED
        return self.result(X, self.engine.table, self.rows, values, stderr, base, evidence)

    def in_closed_form(self, X: Any, table: Table, encoded: Any, rows: Ints) -> Attribution:
        """For rows of the engine's own table, or of another one."""
        assert self.solver is not None
        with progress("SHAP", self.solver.work(len(rows))):
            values = self.solver.solve(encoded, rows, False)[0]
        return self.exactly(X, table, rows, values)

    def exactly(self, X: Any, table: Table, rows: Ints, values: Floats) -> Attribution:
        assert self.solver is not None
        evidence = self.engine.evidence() | {"algorithm": self.solver.algorithm, "exact": True}
        return self.result(X, table, rows, values, None, self.solver.base, evidence)

    def picked(self, values: Floats) -> Floats:
        """The chosen outputs, without a copy if they are all."""
        return values if self.outputs == self.engine.outputs else values[..., self.chosen]

    def result(
        self,
        X: Any,
        table: Table,
        rows: Ints,
        values: Floats,
        stderr: Floats | None,
        base: Floats,
        evidence: dict[str, Any],
    ) -> Attribution:
        values, base = self.picked(values), self.picked(base)
        return Attribution(
            method="SHAP",
            values=values,
            stderr=np.zeros(values.shape) if stderr is None else self.picked(stderr),
            base=base[None].repeat(len(rows), axis=0),
            prediction=base + values.sum(axis=1),
            features=list(self.features),
            outputs=list(self.outputs),
            data=table.frame(table.values[rows], row_labels(X, len(rows))),
            **evidence,
        )
