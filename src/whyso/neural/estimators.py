"""Estimators that are networks, also behind a pipeline, as torch modules on encoded rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy import sparse

from whyso.core.arrays import Floats, Ints, dense
from whyso.core.errors import InputError, ModelError
from whyso.core.schema import Column
from whyso.core.table import Table, row_labels
from whyso.engine.backend import Declined
from whyso.engine.choice import encoded_by, prepare
from whyso.engine.columns import model_order
from whyso.engine.in_context import InContext, is_tabpfn, unrounded
from whyso.engine.kernels import Activation
from whyso.engine.model import Model, adapt, classifies, split
from whyso.engine.network import Layer, read_network
from whyso.engine.parts.fills import categories_of
from whyso.engine.pipeline import owners_after
from whyso.engine.torch_model import evaluating
from whyso.neural.bridge import Bridge
from whyso.neural.passes import Passes
from whyso.neural.problem import Problem

_GAPS = (
    "A missing value has no gradient. It gets 0, and stays missing in the base value. "
    "whyso.shap gives its effect."
)
_UNROUNDED = (
    "This TabPFN predicts in half precision, which is too coarse for gradients. It was explained in single "
    "precision, so the predictions here can differ from its own by that rounding."
)
_FUNCTIONS = {
    Activation.IDENTITY: torch.nn.Identity,
    Activation.RELU: torch.nn.ReLU,
    Activation.TANH: torch.nn.Tanh,
    Activation.SIGMOID: torch.nn.Sigmoid,
    Activation.SOFTMAX: lambda: torch.nn.Softmax(1),
}


class _Exp(torch.nn.Module):  # type: ignore[misc]
    forward = staticmethod(torch.exp)


def _module(layers: list[Layer]) -> Any:
    """Its layers are named dense1, activation1, dense2 and so on."""
    module = torch.nn.Sequential()
    for i, layer in enumerate(layers, 1):
        linear = torch.nn.Linear(1, 1, device="meta")  # draws no random numbers
        linear.weight, linear.bias = (
            torch.nn.Parameter(torch.tensor(one)) for one in (layer.weights.T, layer.bias)
        )
        module.add_module(f"dense{i}", linear)
        module.add_module(f"activation{i}", _FUNCTIONS.get(layer.activation, _Exp)())
    return module


def estimator_problem(
    model: Any, X: Any, background: Any, output: Any, scale: str | None
) -> tuple[Problem, dict[str, Any]]:
    """The problem, and the fields of its result. An MLP's margin is the input of its last function."""
    if background is None:
        table = Table.of(X)
        rows, others = np.arange(len(table)), np.arange(0)
    else:
        table, rows, others = Table.with_background(X, background)
    bare = (
        scale == "margin"
        and classifies(model)
        and not hasattr(model, "decision_function")
        and not is_tabpfn(model)
    )
    adapted, table = prepare(precise := unrounded(model), table, None if bare else scale)
    order = model_order(adapted.source, table)
    order = np.arange(len(table.columns)) if order is None else order
    network = _network(adapted, table.select(order))
    module, cells, owners = network.module, network.cells, np.append(order, -1)[network.owners]
    fixed = [one[rows] for one in network.fixed]
    _check(adapted, table.select(order), network)
    if bare:
        module, adapted = network.scores, replace(adapted, scale="margin", log_odds=True)
    notes = [_GAPS] * any(one.any() for one in fixed) + [_UNROUNDED] * (precise is not model)

    def encode(table: Table) -> Floats:
        return network.encode(table.select(order))

    width = len(order) + (owners < 0).any()
    by_owner = sparse.csr_array(
        (np.ones(len(owners)), (owners % width, np.arange(len(owners)))), (width, len(owners))
    )
    categories = categories_of(adapted, table)
    numbers = [
        j for j, column in enumerate(table.columns) if j not in categories and column.dtype.kind in "iuf"
    ]

    def gather(values: Floats, slopes: bool) -> Floats:
        if slopes:
            against = (cells[rows] - (cells[others].mean(axis=0) if len(others) else 0)) * (owners >= 0)
            moves = _moves(table.take(rows), numbers, owners, encode, network.step)
            values = values * np.where(np.isin(owners, numbers), moves, against)[..., None]
        return np.stack([values[..., k] @ by_owner.T for k in range(values.shape[2])], axis=2)

    spread = np.ones(width)
    if len(others) > 1:
        spread[numbers] = table.frame(table.values[others]).iloc[:, numbers].std(ddof=0).fillna(0)
    stand_ins = {0: cells[others]} if len(others) else {}
    problem = Problem(
        adapted,
        module,
        {0: cells[rows]},
        stand_ins,
        output,
        True,
        gather,
        owners,
        spread,
        fixed=dict(enumerate(fixed, 1)),
        fill="the background",
        notes=notes,
    )
    return problem, {
        "features": list(table.names),
        "data": table.frame(table.values[rows], row_labels(X, len(rows))),
    }


@dataclass(frozen=True, eq=False)
class _Network:
    module: Any
    scores: Any
    """The module without a classifier's last function."""
    encode: Callable[[Table], Floats]
    cells: Floats
    owners: Ints
    """The column of each cell, or -1."""
    fixed: tuple[Any, ...] = ()
    step: float = 1e-6
    """The relative change at which the encoding can be differentiated."""


class _Answers(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, model: InContext, probabilities: bool) -> None:
        super().__init__()
        self.network, self.forward = model.module, partial(model.answers, probabilities=probabilities)


def _network(model: Model, table: Table) -> _Network:
    source, owners = model.source, np.arange(len(table.columns))
    if is_tabpfn(source):
        bridge = Bridge(model, table)
        return _Network(bridge, bridge, bridge.encode, bridge.cells, bridge.owners, (bridge.missing,), 1e-3)
    steps, last = split(source)
    try:
        for step in steps:
            owners = owners_after(step, owners)
        layers = read_network(adapt(last, model.scale), len(owners))
    except Declined as reason:
        raise ModelError(
            f"whyso.neural cannot follow this model, because {reason}. whyso.shap can."
        ) from None
    if layers is None and not isinstance(last, InContext):
        raise ModelError(
            f"whyso.neural takes networks, not {type(last).__name__}. whyso.shap can explain it."
        )

    def encode(table: Table) -> Floats:
        encoded = encoded_by(steps, table)
        frame = encoded.frame(encoded.values)
        cells = np.asarray(frame, np.float64) if layers else last.encode(frame)
        if not np.isfinite(cells).all():
            raise InputError("The network's input has missing values, which have no gradient. Impute them.")
        return cells

    modules = (
        (_module(layers), _module(layers)[:-1]) if layers else (_Answers(last, True), _Answers(last, False))
    )
    return _Network(modules[0], modules[1], encode, encode(table), owners)


def _check(model: Model, table: Table, network: _Network) -> None:
    count = min(len(table), 16)
    truth = model(table.build(table.values[:count].copy()), count)
    given = {k: one[:count] for k, one in enumerate([network.cells, *network.fixed])}
    problem = Problem(model, network.module, {0: given.pop(0)}, {}, None, True, fixed=given)
    with evaluating(network.module), torch.enable_grad():
        ours = Passes(problem).predict()
    gap = np.abs(ours - truth).max() if ours.shape == truth.shape else np.inf
    if gap > (1e-4 if next(network.module.parameters(), torch.empty(0)).is_cpu else 5e-3) * max(
        1, np.abs(truth).max()
    ):
        raise ModelError(
            f"The function that whyso.neural can differentiate is up to {gap:.2g} from this model's own "
            "predictions, so it would explain another model. whyso.shap can explain this one."
        )


def _moves(table: Table, numbers: list[int], owners: Ints, encode: Any, share: float) -> Floats:
    """(rows, cells): how the encoding moves with one unit of each of the columns ``numbers``."""
    columns, values = list(table.columns), dense(table.values).copy()
    for j in numbers:
        values[:, j] = pd.Series(columns[j].decode(values[:, j])).to_numpy(np.float64, na_value=np.nan)
        columns[j] = Column(columns[j].name, np.dtype(float))
    step = np.zeros_like(values)
    step[:, numbers] = share * (np.abs(np.nan_to_num(values[:, numbers])) + 0.01)
    above, below = (
        encode(replace(table, values=values + way * step, columns=tuple(columns))) for way in (1, -1)
    )
    return (above - below) / (2 * step[:, owners] + 1e-300)
