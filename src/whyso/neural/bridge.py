"""A fitted TabPFN as a torch module that computes what its own ``predict_proba`` or ``predict`` does.

The package's own method runs, preprocessing and ensemble included. Only the test rows that reach its networks
are replaced, by tensors that have a gradient.
"""

from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode

from whyso.core.arrays import Floats, Ints, dense, slices
from whyso.core.errors import ModelError
from whyso.core.table import Table
from whyso.engine.in_context import Contexts, intercepted
from whyso.engine.model import Model
from whyso.neural.tracing.operations import describe

_ROWS = 2048


class _LastRead(TorchFunctionMode):  # type: ignore[misc]
    """Keeps the last tensor with a gradient that becomes an array: the answer."""

    answer: Any = None

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if describe(func)[0] in ("numpy", "array") and args[0].requires_grad:
            self.answer = args[0]
        return func(*args, **(kwargs or {}))


class Bridge(torch.nn.Module):  # type: ignore[misc]
    """A cell is what one of the user's columns adds to one column of the networks' input.

    The last cells hold what no single column explains, such as a hash of the whole row.
    """

    def __init__(self, model: Model, table: Table) -> None:
        super().__init__()
        # The cells are summed in the precision of the first parameter, and must round back to the same rows.
        self.precision = torch.nn.Parameter(next(model.source.models_[0].parameters()).new_zeros(0).double())
        self.networks = torch.nn.ModuleList(model.source.models_)
        self.model, self.table, self.contexts, self.cached = model, table, Contexts(), True
        config = getattr(model.source, "configs_", [None])[0]
        self.extra_rows: int = getattr(config, "num_thinking_rows", 0)
        """Learnt rows that some versions put before the training rows."""
        self.inducing: int = getattr(config, "dist_embed_num_inducing_points", 0)
        values = dense(table.values)
        gaps = np.column_stack(
            [column.missing(cells) for column, cells in zip(table.columns, values.T, strict=True)]
        )
        self.anchor = values[gaps.argmin(axis=0), np.arange(values.shape[1])][None]
        self.origin = np.nan_to_num(self._prepared(table, self.anchor)[0])
        whole, parts = self._split(table)
        rest = np.nan_to_num(whole - self.origin - parts.sum(axis=1))
        reach = np.nan_to_num(np.abs(whole - self.origin)).max(axis=0)
        mixed = np.abs(rest).max(axis=0) > 1e-3 * reach + 1e-6
        self._owners, self._columns = np.nonzero(np.nan_to_num(parts).any(axis=0) & ~mixed)
        self.owners: Ints = np.append(self._owners, [-1] * len(self.origin))
        self._to = torch.tensor(np.append(self._columns, np.arange(len(self.origin))))
        self.cells, self.missing = self._cells(whole, parts), np.isnan(whole)

    def encode(self, table: Table) -> Floats:
        return self._cells(*self._split(table))

    def _cells(self, whole: Floats, parts: Floats) -> Floats:
        own = np.nan_to_num(parts[:, self._owners, self._columns])
        explained = own @ np.eye(len(self.origin))[self._columns]
        return np.hstack([own, np.nan_to_num(whole - self.origin - explained)])

    def _split(self, table: Table) -> tuple[Floats, Floats]:
        """The networks' input (rows, columns), and each feature's change to it (rows, features, columns)."""
        values, width = dense(table.values), len(table.columns)
        anchor = self.anchor.copy()
        for j, (ours, theirs) in enumerate(zip(self.table.columns, table.columns, strict=True)):
            if ours.levels is not None and theirs.levels is None:  # it has been made plain numbers
                anchor[:, j] = ours.decode(anchor[:, j])
        alone = np.where(np.eye(width, dtype=bool), values[:, None], anchor).reshape(-1, width)
        distinct, which = np.unique(alone.view(np.int64), axis=0, return_inverse=True)
        found = self._prepared(table, np.vstack([values, anchor, distinct.view(np.float64)]))
        parts = found[len(values) + 1 :][which] - np.nan_to_num(found[len(values)])
        return found[: len(values)], parts.reshape(len(values), width, -1)

    def _prepared(self, table: Table, values: Floats) -> Floats:
        """(rows, columns of all members). The networks see two rows only."""
        found: list[list[Any]] = []

        def before(network: Any, rows: Any, known: int, labels: Any, options: Any) -> Any:
            found[-1].append(rows[known:].flatten(1).double().numpy(force=True))
            return self.contexts.before(network, rows[: known + 1], known, labels, options)

        def after(answer: Any) -> Any:
            if answer is None:  # the network failed
                return None
            return answer[:1].repeat(len(found[-1][-1]), *[1] * (answer.ndim - 1))

        for some in slices(len(values), _ROWS):
            found.append([])
            with intercepted(self.model.source, before, after):
                self.model(table.build(values[some].copy()), some.stop - some.start)
        if any(len(one) != len(calls[0]) for calls in found for one in calls) or not found[0]:
            raise ModelError("This TabPFN splits its test rows in a way that whyso cannot follow.")
        return np.vstack([np.hstack(calls) for calls in found])

    def forward(self, cells: Any, missing: Any) -> Any:
        origin = cells.new_tensor(self.origin).expand(len(cells), -1)
        whole = origin.index_add(1, self._to.to(cells.device), cells).masked_fill(missing, torch.nan)
        taken, modes = 0, ExitStack()

        def before(network: Any, rows: Any, known: int, labels: Any, options: Any) -> Any:
            nonlocal taken
            modes.enter_context(torch.inference_mode(False))
            modes.enter_context(torch.enable_grad())
            start, taken = taken, taken + rows[0].numel()
            own = whole[:, start:taken].reshape(-1, *rows.shape[1:]).to(rows)
            if (usual := options.get("performance_options")) is not None:
                # Saving memory would overwrite what a backward pass needs.
                options = options | {"performance_options": replace(usual, save_peak_memory_factor=None)}
            if self.cached:
                return own, self.contexts.before(network, rows, known, labels, options)[1]
            return torch.cat([rows[:known], own]), options

        with (
            intercepted(self.model.source, before, lambda _: modes.close()),
            _LastRead() as reads,
            torch.enable_grad(),
        ):
            self.model.call(self.table.build(self.anchor.repeat(len(cells), axis=0)))
        if reads.answer is None:
            raise ModelError(
                "whyso.neural could not follow this TabPFN to its answer. whyso.shap can explain it."
            )
        if self.model.classes is not None:
            return reads.answer
        return reads.answer * self.model.source.y_train_std_ + self.model.source.y_train_mean_
