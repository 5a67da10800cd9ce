"""Any table as one float64 matrix, whose cells can be mixed and then handed back in the user's form."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from whyso.core.arrays import Floats, Ints, Matrix, dense
from whyso.core.containers import Container, stack, unpack
from whyso.core.errors import InputError, locate
from whyso.core.schema import Column, encode, holds_exactly

_DENSE_COLUMNS, _DENSE_CELLS = 512, 2**23  # a sparse matrix within both is faster to mix as a dense one


@lru_cache(8, typed=True)
def _labels(*names: Any) -> pd.Index:
    """Making an index of text takes longer than making the frame."""
    return pd.Index(names, tupleize_cols=False)


@dataclass(frozen=True, eq=False)
class Table:
    values: Matrix
    columns: tuple[Column, ...]
    container: Container

    @classmethod
    def of(cls, data: Any, name: str = "X") -> "Table":
        return cls._from(*unpack(name, data))

    @classmethod
    def with_background(cls, X: Any, background: Any, name: str = "background") -> tuple["Table", Ints, Ints]:
        """One table of both, and the positions of the rows of each. Errors call the latter by ``name``."""
        rows, ours = unpack("X", X)
        if name == "background" and isinstance(background, str | None):
            raise InputError(
                f"background must be rows that stand in for an absent feature, got {background!r}. "
                "Pass the training rows: X would only compare the explained rows with each other."
            )
        others, theirs = unpack(name, background)
        container = min(ours, theirs, key=lambda option: ["frame", "sparse", "array"].index(option.kind))
        container = replace(container, blurred_zeros=(ours.kind == "sparse") != (theirs.kind == "sparse"))
        table = cls._from(stack(rows, others, name), container)
        return table, np.arange(rows.shape[0]), np.arange(rows.shape[0], len(table))

    @classmethod
    def _from(cls, data: Any, container: Container) -> "Table":
        framed = container.kind == "frame"
        names = list(data.columns) if framed else [f"x{j}" for j in range(data.shape[1])]
        dtypes = list(data.dtypes) if framed else [data.dtype] * len(names)
        if container.kind == "sparse":
            small = data.shape[1] <= _DENSE_COLUMNS and data.shape[0] * data.shape[1] <= _DENSE_CELLS
            values = data.astype(np.float64)
            values.sum_duplicates()
            container = replace(container, blurred_zeros=container.blurred_zeros or not values.data.all())
            return cls(values.toarray() if small else values, tuple(map(Column, names, dtypes)), container)
        plain = all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in set(dtypes))
        if plain and len(set(dtypes)) == 1 and holds_exactly(np.asarray(data)):
            return cls(np.array(data, np.float64, order="C"), tuple(map(Column, names, dtypes)), container)
        series = (s for _, s in data.items()) if framed else (pd.Series(c, dtype=c.dtype) for c in data.T)
        columns, values = [], np.empty(data.shape)
        for j, (name, one) in enumerate(zip(names, series, strict=True)):
            column, values[:, j] = encode(name, one)
            columns.append(column)
        return cls(values, tuple(columns), container)

    def __len__(self) -> int:
        return self.values.shape[0]

    @cached_property
    def names(self) -> tuple[Any, ...]:
        return tuple(column.name for column in self.columns)

    @cached_property
    def _only_dtype(self) -> Any:
        """The dtype of all columns, if they share one and hold plain numbers."""
        dtypes = {column.dtype if column.levels is None else None for column in self.columns}
        return dtypes.pop() if len(dtypes) == 1 else None

    def position(self, feature: Any) -> int:
        return locate("feature", feature, self.names)

    def cells(self, column: int, rows: Ints | slice) -> Floats:
        return dense(self.values[:, column : column + 1])[:, 0][rows]

    def frame(self, values: Matrix, index: pd.Index | None = None) -> pd.DataFrame:
        """Cells as a pandas frame of the user's values."""
        values, names = dense(values), _labels(*self.names).view()
        if self._only_dtype is not None:
            return pd.DataFrame(values.astype(self._only_dtype, copy=False), index, names, copy=False)
        parts = {j: column.decode(values[:, j]) for j, column in enumerate(self.columns)}
        frame = pd.DataFrame(parts, copy=False)
        frame.columns, frame.index = names, frame.index if index is None else index
        return frame

    def build(self, values: Matrix) -> Any:
        """Cells in the container and dtypes that the model takes."""
        if self.container.kind == "frame":
            built = self.frame(values)
        elif self.container.kind == "sparse":
            built = sparse.csr_array(values).astype(self._only_dtype, copy=False)
        elif self._only_dtype is not None:
            built = dense(values).astype(self._only_dtype, copy=False)
        else:
            built = self.frame(values).to_numpy()
        return self.container.finish(built) if self.container.finish else built

    def take(self, rows: Ints) -> "Table":
        """Only ``rows``, which are different and in order."""
        return self if len(rows) == len(self) else replace(self, values=self.values[rows])

    def extended(self, values: Floats) -> tuple["Table", Ints]:
        """This table with more rows, and their positions."""
        if sparse.issparse(self.values):
            joined = sparse.vstack([self.values, sparse.csr_array(values)], format="csr")
        else:
            joined = np.concatenate([self.values, values])
        return replace(self, values=joined), np.arange(len(self), len(self) + len(values))

    def select(self, order: Ints) -> "Table":
        values = self.values[:, order]
        values = values if sparse.issparse(values) else np.ascontiguousarray(values)
        return replace(self, values=values, columns=tuple(self.columns[j] for j in order))

    def renamed(self, names: Sequence[Any]) -> "Table":
        columns = (replace(column, name=name) for column, name in zip(self.columns, names, strict=True))
        return replace(self, columns=tuple(columns))


def row_labels(X: Any, count: int) -> pd.Index:
    """The index of a pandas frame; positions for anything else."""
    if isinstance(X, pd.Series):
        return pd.Index([0 if X.name is None else X.name])
    return X.index if isinstance(X, pd.DataFrame) else pd.RangeIndex(count)


def players(table: Table, groups: Any) -> tuple[tuple[Any, ...], Ints]:
    """The names of the features after grouping, and which of them each column belongs to.

    ``groups`` maps a name to its columns, or lists sets of columns. Every other column stands alone.
    """
    if groups is None:
        return table.names, np.arange(len(table.names))
    if not isinstance(groups, Mapping | list | tuple):
        raise InputError(f"groups must map names to lists of columns, or list such lists, got {groups!r}.")
    named = groups.items() if isinstance(groups, Mapping) else [(None, members) for members in groups]
    keys: list[tuple[bool, Any]] = [(False, name) for name in table.names]
    for name, members in named:
        if isinstance(members, str) or not hasattr(members, "__len__") or not len(members):
            raise InputError(f"Each of groups must be a list of columns, got {members!r}.")
        positions = [table.position(member) for member in members]
        label = " + ".join(str(table.names[j]) for j in positions) if name is None else name
        for j in positions:
            if keys[j][0]:
                raise InputError(f"Column {table.names[j]!r} is in groups more than once.")
            keys[j] = (True, label)
    order = {key: i for i, key in enumerate(dict.fromkeys(keys))}
    for grouped, name in order:
        if grouped and (False, name) in order:
            raise InputError(f"The group {name!r} has the name of a column outside it.")
    return tuple(name for _, name in order), np.array([order[key] for key in keys])
