"""What stands in for a table's hidden cells: a typical row, real rows, or codes that no category has."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.pipeline import make_pipeline

from whyso.core.arrays import Floats, Ints, dense
from whyso.core.errors import InputError, unknown
from whyso.core.schema import Column, encode
from whyso.core.table import Table
from whyso.engine.backend import Declined
from whyso.engine.choice import encoded_by
from whyso.engine.columns import model_order
from whyso.engine.levels import coded_columns
from whyso.engine.model import Model, adapt, split
from whyso.engine.pipeline import owners_after

CODES = ("mean", "zero", "uniform")


def categories_of(model: Model, table: Table) -> set[int]:
    """The columns whose mean means nothing: text, truth values, and numbers that the model takes as codes."""
    order = model_order(model.source, table)
    coded = {j if order is None else int(order[j]) for j in coded_columns(model.source, len(table.columns))}
    return coded | {
        j
        for j, column in enumerate(table.columns)
        if not column.ordered or column.dtype.kind == "b" or isinstance(column.dtype, pd.CategoricalDtype)
    }


def with_typical_row(table: Table, background: Ints, modal: set[int], fractions: bool) -> Table:
    """The table with one more row: the mode of the ``modal`` columns, the middle of dates, else the mean.

    Missing values do not count. Whole numbers become floats for a mean, unless ``fractions`` is False.
    """
    values, columns = table.values[background], list(table.columns)
    if sparse.issparse(values):
        row = np.asarray(values.mean(axis=0)).ravel()
        rare = np.bincount(values.indices, minlength=len(columns)) < len(background) / 2
    else:
        known = ~np.isnan(values)
        with np.errstate(invalid="ignore"):
            row = np.where(known, values, 0).sum(axis=0) / known.sum(axis=0)
        rare = np.zeros(len(columns), bool)
    recoded = {}
    for j, column in enumerate(columns):
        if j in modal:
            row[j] = 0.0 if rare[j] else _commonest(column, table.cells(j, background))
        elif column.levels is not None:
            cells = table.cells(j, background)
            cells = np.sort(cells[~column.missing(cells)] if not column.missing(cells).all() else cells)
            row[j] = cells[len(cells) // 2]
            if fractions and column.dtype.kind in "iuf" and not isinstance(column.dtype, np.dtype):
                whole = pd.Series(column.decode(table.cells(j, slice(None)))).astype("Float64")
                whole.loc[len(whole)] = whole.iloc[background].mean()
                columns[j], recoded[j] = encode(column.name, whole)
        elif column.dtype.kind == "f":
            row[j] = column.dtype.type(row[j])
        elif not fractions:
            row[j] = np.round(row[j])
        elif row[j] % 1:
            columns[j] = replace(column, dtype=np.dtype(float))
    changed = any(new is not old for new, old in zip(columns, table.columns, strict=True))
    if changed and table.container.kind != "frame":
        columns = _as_floats(columns)  # an array has one dtype
    table = replace(table.extended(row[None])[0], columns=tuple(columns))
    for j, cells in recoded.items():
        table.values[:, j] = cells
    return table


def _commonest(column: Column, cells: Floats) -> float:
    distinct, counts = np.unique(cells, return_counts=True)
    return distinct[np.argmax(counts * ~column.missing(distinct))]


def _as_floats(columns: Any) -> list[Column]:
    return [
        replace(one, dtype=np.dtype(float)) if one.levels is None and one.dtype.kind != "f" else one
        for one in columns
    ]


def _with_last_row(table: Table, keep: int, row: Floats) -> Table:
    """The first ``keep`` rows and then ``row``, which may have fractions anywhere."""
    return replace(table.take(np.arange(keep)).extended(row)[0], columns=tuple(_as_floats(table.columns)))


def with_codes(
    model: Model, table: Table, background: Ints, players: Ints, codes: str
) -> tuple[Model, Table, Ints]:
    """Hide categories behind their encoder: the model from there on, the encoded table, its columns' players.

    The table's last row is the stand-in, before and after. Without an encoder, a group is a one-hot code.
    """
    if codes not in CODES:
        raise unknown("kind of codes", codes, CODES)
    count = len(table)
    steps, last = split(model.source)
    if (order := model_order(model.source, table)) is not None:
        table, players = table.select(order), players[order]
    categories = sorted(categories_of(model, table)) if steps else []
    if not categories:
        return model, _group_codes(table, players, codes), players

    averaged = dict.fromkeys(categories, background)
    if codes == "uniform":  # a row for each level, so that the encoder tells its code
        levels = {j: np.unique(table.cells(j, background)) for j in categories}
        levels = {j: cells[~table.columns[j].missing(cells)] for j, cells in levels.items()}
        rows = np.repeat(dense(table.values[-1:]), max(map(len, levels.values())), axis=0)
        for j, cells in levels.items():
            rows[: len(cells), j], averaged[j] = cells, count + np.arange(len(cells))
        table = table.extended(rows)[0]
    sources = np.arange(len(table.columns))
    try:
        while steps and (coded_columns(make_pipeline(*steps), len(sources)) or _has_labels(table)):
            sources, table, steps = owners_after(steps[0], sources), encoded_by(steps[:1], table), steps[1:]
    except Declined as reason:
        raise InputError(f"codes needs to follow each column to its codes, but {reason}.") from None
    if _has_labels(table) or not np.isin(sources, categories).any():
        raise InputError("codes needs a pipeline that turns the categories into numbers. This one does not.")
    row = dense(table.values[count - 1 : count]).copy()
    for j, those in averaged.items():
        block = np.flatnonzero(sources == j)
        if len(block) and len(those):
            row[0, block] = 0 if codes == "zero" else table.values[those][:, block].mean(axis=0)
    table = _with_last_row(table, count - 1, row)
    return adapt(make_pipeline(*steps, last) if steps else last, model.scale), table, players[sources]


def _has_labels(table: Table) -> bool:
    return any(column.levels is not None for column in table.columns)


def _group_codes(table: Table, players: Ints, codes: str) -> Table:
    sizes = np.bincount(players)[players]
    if _has_labels(table) or sizes.max() < 2:
        raise InputError(
            "codes needs a pipeline that encodes categories, or one-hot columns that groups joins. Without "
            "codes, the commonest category stands in."
        )
    row = dense(table.values[-1:]).copy()
    if codes != "mean":
        row[0, sizes > 1] = 0 if codes == "zero" else 1 / sizes[sizes > 1]
    return _with_last_row(table, len(table) - 1, row)
