"""Choosing the back end for a model, and checking it against the model's own predictions."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from pandas.api.types import infer_dtype
from sklearn.pipeline import make_pipeline

from whyso.core.arrays import Ints
from whyso.core.errors import ModelError, WhysoError
from whyso.core.seeds import generator
from whyso.core.table import Table
from whyso.core.work import single_blas
from whyso.engine.backend import Backend, Declined
from whyso.engine.columns import model_order, named
from whyso.engine.dense import Dense
from whyso.engine.in_context import Contexts, is_tabpfn, unrounded
from whyso.engine.mixing import mixed_rows
from whyso.engine.model import LABEL, Model, adapt, failure, is_module, split, transform
from whyso.engine.network import read_network
from whyso.engine.opaque import Opaque
from whyso.engine.pipeline import Encoded, owners_after
from whyso.engine.trees.backend import Trees, read_forest

_PROBES, _COSTLY_PROBES = 96, 16
_NUMBERS = ("integer", "floating", "mixed-integer-float")


@dataclass(frozen=True, eq=False)
class Engine:
    """A model bound to the table whose rows it will be asked about."""

    model: Model
    table: Table
    backend: Backend
    notes: list[str]
    truth: Backend
    """The one that calls the model itself."""

    @property
    def outputs(self) -> list[Any]:
        return self.model.classes or list(range(self.backend.outputs))

    def chosen(self, output: Any) -> tuple[Ints, list[Any]]:
        return self.model.chosen(output, self.backend.outputs)

    def evidence(self, *notes: str) -> dict[str, Any]:
        """The fields of a result that say what was explained, and by which back end."""
        return self.model.evidence(self.backend.name, [*self.notes, *notes])


def prepare(model: Any, table: Table, scale: str | None) -> tuple[Model, Table]:
    """The adapted model, and the table under the names that results will carry."""
    adapted = adapt(model, scale)
    return adapted, named(adapted.source, table)


def bind(model: Model, table: Table) -> Engine:
    """The fastest back end that gives the model's own predictions."""
    order = model_order(model.source, table)
    ordered = table if order is None else table.select(order)
    notes: list[str] = []
    try:
        if fast := _fast(model, ordered, notes):
            _check(fast, model, ordered)
    except Declined as reason:
        fast, notes = None, [f"The model is called as it is, which is slower, because {reason}."]
    truth = _reordered(Opaque(model, ordered, fast.outputs if fast else None), order)
    return Engine(model, table, _reordered(fast, order) if fast else truth, notes, truth)


def itself(model: Model, table: Table, outputs: int) -> Backend:
    """The back end that calls the model, whose number of ``outputs`` is known."""
    order = model_order(model.source, table)
    return _reordered(Opaque(model, table if order is None else table.select(order), outputs), order)


def _reordered(backend: Backend, order: Ints | None) -> Backend:
    """For the user's columns, where ``backend`` has them in the model's ``order``."""
    if order is None:
        return backend
    return Encoded(backend.name, backend, partial(Table.select, order=order), order, len(order))


def encoded_by(steps: list[Any], table: Table) -> Table:
    try:
        cells = transform(steps, table.build(table.values.copy()))
        # Nullable columns that pass through make the whole matrix one of objects.
        objects = isinstance(cells, np.ndarray) and cells.dtype == object
        if objects and infer_dtype(cells.ravel(), skipna=False) in _NUMBERS:
            cells = cells.astype(np.float64)
        return Table.of(cells)
    except WhysoError as error:
        raise Declined(f"the pipeline's output is no table ({error})") from error
    except Exception as error:
        raise failure(error) from error


def _fast(model: Model, table: Table, notes: list[str]) -> Backend | None:
    steps, last = split(model.source)
    end = adapt(last, model.scale)
    if not steps:
        if is_tabpfn(last):
            return _in_context(end, table)
        if forest := read_forest(last):
            return Trees(forest, end, table)
        layers = read_network(end, len(table.columns))
        return Dense(layers, table) if layers else None
    owners = np.arange(len(table.columns))
    for step in steps:
        owners = owners_after(step, owners)
    encoded = encoded_by(steps, table)
    if encoded.values.shape != (len(table), len(owners)):
        raise Declined("the pipeline's output has other columns than its steps suggest")
    try:
        backend = _fast(end, encoded, notes)
    except Declined as reason:
        notes.append(f"The pipeline's last step is called as it is, which is slower, because {reason}.")
        backend = None
    backend = backend or Opaque(end, encoded)
    return Encoded(
        f"pipeline + {backend.name}", backend, partial(encoded_by, steps), owners, len(table.columns)
    )


def _in_context(model: Model, table: Table) -> Backend:
    try:
        backend = Opaque(replace(model, call=Contexts().around(model.source, model.call)), table)
    except ModelError as error:
        raise Declined(f"its network does not keep a context as whyso expects ({error})") from error
    backend.name, backend.single = "in-context", True
    return backend


def _check(fast: Backend, model: Model, table: Table) -> None:
    if _agrees(fast, model, table):
        return
    steps, last = split(model.source)
    if (twin := unrounded(last)) is not last:  # half precision moves an answer with the rest of its batch
        precise = adapt(make_pipeline(*steps, twin) if steps else twin, model.scale)
        if (again := _fast(precise, table, [])) and _agrees(again, precise, table):
            return
    raise Declined(f"the {fast.name} back end did not reproduce its predictions")


def _agrees(fast: Backend, model: Model, table: Table) -> bool:
    """Compare it with the model on real rows and on rows mixed in all proportions."""
    rng = generator(0, "probe")
    count = _COSTLY_PROBES if fast.name.endswith("in-context") else _PROBES
    left, right = rng.integers(len(table), size=(2, count))
    masks = rng.random((count, fast.columns)) < rng.uniform(0, 1.5, (count, 1))
    query = left, right, masks, np.arange(count)
    with single_blas():  # BLAS's threads, once woken, would spin against whyso's for a tenth of a second
        expected = model(table.build(mixed_rows(table.values, *query)), count)
        found = fast.mix_batch(*query) if fast.outputs == expected.shape[1] else np.inf
    single = (
        fast.single or is_module(model.source) or any(column.dtype == np.float32 for column in table.columns)
    )
    size = max(np.abs(expected).max(), float(model.scale == "probability"))
    allowed = 0 if model.scale == LABEL else size * (2e-5 if single else 1e-9)
    return bool(np.abs(found - expected).max() <= allowed)
