"""The containers that users bring, read into arrays or pandas frames and made again for the model."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import narwhals as nw
import numpy as np
import pandas as pd
from scipy import sparse

from whyso.core.errors import InputError, listing


@dataclass(frozen=True)
class Container:
    """What a model is called with: a frame or an array, passed through ``finish`` if it is another type."""

    kind: Literal["frame", "array", "sparse"]
    finish: Callable[[Any], Any] | None = None
    blurred_zeros: bool = False
    """Whether some zeros were stored and others absent in sparse input. A table does not tell them apart."""


def unpack(name: str, data: Any) -> tuple[Any, Container]:
    """``data`` as a pandas frame, a 2-D array or a CSR array. A 1-D argument is one row."""
    if isinstance(data, pd.Series):
        data = data.to_frame().T.infer_objects()
    if isinstance(data, pd.DataFrame):
        rows, container = data, Container("frame")
    elif isinstance(data, np.ndarray):
        rows, container = _array(name, data), Container("array")
    elif sparse.issparse(data):
        kind = sparse.csr_array if isinstance(data, sparse.sparray) else sparse.csr_matrix
        rows, container = sparse.csr_array(data.reshape(-1, data.shape[-1])), Container("sparse", kind)
    elif is_dask_frame(data):
        raise InputError(
            f"{name} is a Dask frame. whyso.explain(model, X, out=folder, ...) explains one partition by "
            f"partition; here, pass {name}.compute() or a sample of it."
        )
    elif isinstance(frame := nw.from_native(data, pass_through=True), nw.DataFrame):
        rows, container = frame.to_pandas(), Container("frame", _native_frames(frame))
    elif hasattr(data, "new_tensor"):
        rows = np.atleast_2d((data.float() if data.dtype.itemsize == 2 else data).numpy(force=True))
        container = Container("array", data.new_tensor)
    else:
        rows, container = _array(name, data), Container("array")
    if rows.ndim != 2:
        raise InputError(f"{name} must be a table of rows and columns, got shape {rows.shape}.")
    if 0 in rows.shape:
        raise InputError(f"{name} has no {'columns' if len(data) and rows.shape[0] else 'rows'}.")
    if container.kind == "frame" and rows.columns.has_duplicates:
        twice = rows.columns[rows.columns.duplicated()].unique()
        raise InputError(f"{name} has more than one column named {listing(twice)}.")
    return rows, container


def is_dask_frame(data: Any) -> bool:
    return isinstance(data, getattr(sys.modules.get("dask.dataframe"), "DataFrame", ()))


def _array(name: str, data: Any) -> Any:
    if not isinstance(data, np.ndarray | list | tuple):
        raise InputError(
            f"{name} must be a data frame, an array or a sparse matrix, got {type(data).__name__}."
        )
    try:
        rows = np.asarray(data)
    except ValueError:
        raise InputError(f"The rows of {name} differ in length.") from None
    if rows.dtype.kind == "U" and not isinstance(data, np.ndarray):
        rows = np.asarray(data, dtype=object)  # NumPy would turn the numbers beside a string into text
    return np.atleast_2d(rows)


def _native_frames(like: nw.DataFrame[Any]) -> Callable[[pd.DataFrame], Any]:
    """A function from pandas frames to frames of the library and dtypes of ``like``."""
    import pyarrow as pa

    schema, backend = like.schema, like.implementation
    floats = [name for name, dtype in schema.items() if dtype.is_float()]
    with_nan = {name for name in floats if like[name].is_nan().any()}

    def finish(frame: pd.DataFrame) -> Any:
        native = nw.from_arrow(pa.Table.from_pandas(frame, preserve_index=False), backend=backend)
        changes = [nw.col(name).fill_null(float("nan")) for name in with_nan]
        for name, dtype in native.schema.items():
            # A background of means turns whole numbers into fractions, which must not be cut off.
            fractions = schema[name].is_integer() and dtype.is_float() and (frame[name] % 1 > 0).any()
            if dtype != schema[name] and name not in with_nan and not fractions:
                changes.append(nw.col(name).cast(schema[name]))
        return (native.with_columns(changes) if changes else native).to_native()

    return finish


def stack(rows: Any, background: Any, called: str) -> Any:
    """The rows of two unpacked containers as one, with the column names of whichever has any.

    Errors give the second the name ``called``.
    """
    framed = [part for part in (rows, background) if isinstance(part, pd.DataFrame)]
    if len(framed) == 2:
        same_columns(called, list(background.columns), "X", list(rows.columns))
    elif rows.shape[1] != background.shape[1]:
        raise InputError(f"X has {rows.shape[1]} columns, but {called} has {background.shape[1]}.")
    if not framed:
        if sparse.issparse(rows) or sparse.issparse(background):
            return sparse.vstack([sparse.csr_array(rows), sparse.csr_array(background)], format="csr")
        if rows.dtype == background.dtype or {rows.dtype.kind, background.dtype.kind} <= set("biuf"):
            return np.concatenate([rows, background])
        return np.concatenate([rows.astype(object), background.astype(object)])
    names = framed[0].columns
    rows, background = (_as_frame(part, names) for part in (rows, background))
    for name, ours, theirs in zip(names, rows.dtypes, background.dtypes, strict=True):
        if ours != theirs or isinstance(ours, pd.CategoricalDtype):
            rows[name], background[name] = _agree(name, rows[name], background[name], called)
    return pd.concat([rows, background], ignore_index=True)


def _as_frame(part: Any, names: pd.Index) -> pd.DataFrame:
    if isinstance(part, pd.DataFrame):
        return part[names].copy(deep=False)
    return pd.DataFrame(part.toarray() if sparse.issparse(part) else part, columns=names).infer_objects()


def _agree(name: Any, ours: pd.Series, theirs: pd.Series, called: str) -> tuple[pd.Series, pd.Series]:
    """Both in one dtype. The background's is preferred, since it is usually the training data's."""
    if ours.count() and theirs.count():
        kinds = [sort_of(part) for part in (ours, theirs)]
        if kinds[0] != kinds[1] and "mixed" not in kinds:
            raise InputError(f"Column {name!r} holds {kinds[0]} in X, but {kinds[1]} in {called}.")
    for first, second in ((theirs, ours), (ours, theirs)):
        if isinstance(first.dtype, pd.CategoricalDtype):
            known = first.cat.categories
            unseen = [level for level in second.dropna().unique() if level not in known]
            dtype = first.cat.add_categories(unseen).dtype
            return ours.astype(object).astype(dtype), theirs.astype(object).astype(dtype)
    if theirs.dtype != object and _fits(ours, theirs.dtype):
        return ours.astype(theirs.dtype), theirs
    if sort_of(theirs) == "numbers" and not ours.count():
        return ours.astype("Float64").astype(np.float64), theirs
    return ours, theirs


def sort_of(series: pd.Series) -> str:
    values = series.cat.categories if isinstance(series.dtype, pd.CategoricalDtype) else series
    found = pd.api.types.infer_dtype(values)
    if found in {"integer", "floating", "mixed-integer-float", "decimal", "boolean"}:
        return "numbers"
    return {"string": "text", "datetime64": "dates", "datetime": "dates"}.get(found, "mixed")


def _fits(series: pd.Series, dtype: Any) -> bool:
    try:
        cast = series.astype(dtype)
    except (TypeError, ValueError, OverflowError):
        return False
    known = series.notna()
    return bool(cast.notna().equals(known) and (cast[known] == series[known]).all())


def same_columns(name: str, columns: list[Any], other: str, wanted: list[Any]) -> None:
    """Refuse columns that are not the wanted ones, in any order."""
    have, want = set(columns), set(wanted)
    faults = [f"it lacks {listing(c for c in wanted if c not in have)}"] if want - have else []
    faults += [f"it has {listing(c for c in columns if c not in want)} besides"] if have - want else []
    if faults:
        raise InputError(f"{name} does not have the columns of {other}: {'; '.join(faults)}.")
