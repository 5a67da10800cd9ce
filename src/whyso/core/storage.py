"""Results in files: a zip of one JSON document and NumPy arrays, with no pickle (docs/storage.md)."""

import dataclasses
import datetime as dt
import decimal
import json
import os
import zipfile
import zlib
from typing import Any

import numpy as np
import pandas as pd

from whyso.core import results
from whyso.core.errors import InputError, WhysoError
from whyso.core.files import failing, replacing
from whyso.core.results import Result

FORMAT = 1
_TYPES = {name: getattr(results, name) for name in results.__all__}
_AS_TEXT: dict[str, tuple[type, Any]] = {  # a datetime is a date too, so it comes first
    "timestamp": (dt.datetime, pd.Timestamp),
    "date": (dt.date, dt.date.fromisoformat),
    "time": (dt.time, dt.time.fromisoformat),
    "timedelta": (dt.timedelta, pd.Timedelta),
    "decimal": (decimal.Decimal, decimal.Decimal),
    "float": (float, float),  # JSON has no NaN or infinity
}
_MARKERS = {"NA": pd.NA, "NaT": pd.NaT}


def save(result: Result, path: str | os.PathLike[str]) -> None:
    """Write any result to ``path``, for `load`.

    >>> import whyso
    >>> result = whyso.shap(lambda X: X.sum(axis=1), [[1, 2]], background=[[0, 0]])
    >>> whyso.save(result, "sum.whyso")
    >>> whyso.load("sum.whyso").values[0, :, 0]
    array([1., 2.])
    """
    if not isinstance(result, Result):
        raise InputError(f"save takes a result of whyso and then a path, got {type(result).__name__}.")
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        document = {"format": FORMAT, "result": _write(result, archive)}
        archive.writestr("result.json", json.dumps(document, allow_nan=False), zipfile.ZIP_DEFLATED)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a result that `save` wrote. No code in the file is run."""
    try:
        with failing("read", path), zipfile.ZipFile(path) as archive:
            document = json.loads(archive.read("result.json"))
            if document["format"] > FORMAT:
                raise InputError(f"{path} was saved by a newer whyso (format {document['format']}). Upgrade.")
            return _read(document["result"], archive)
    except WhysoError:
        raise
    except (zipfile.BadZipFile, zlib.error, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not a result saved by whyso, or is damaged ({error}).") from error


def _write(value: Any, archive: zipfile.ZipFile) -> Any:
    """``value`` as JSON. What JSON lacks becomes ``{tag: content}``."""

    def each(items: Any) -> list[Any]:
        return [_write(item, archive) for item in items]

    if isinstance(value, np.datetime64 | np.timedelta64):
        value = pd.Series(value).iloc[0]
    elif isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int) or (isinstance(value, float) and np.isfinite(value)):
        return value
    if value is pd.NA or value is pd.NaT:
        return {"missing": "NA" if value is pd.NA else "NaT"}
    for tag, (kind, _) in _AS_TEXT.items():
        if isinstance(value, kind):
            return {tag: str(value)}
    match value:
        case list():
            return each(value)
        case tuple():
            return {"tuple": each(value)}
        case dict():
            return {"dict": [each(pair) for pair in value.items()]}
        case pd.Interval():
            return {"interval": each([value.left, value.right, value.closed])}
        case pd.Period():
            return {"period": [str(value.start_time), value.freqstr]}
        case np.ndarray() if value.dtype == object:
            return {"objects": each(value)}
        case np.ndarray():
            name = f"{len(archive.filelist)}.npy"
            with archive.open(name, "w", force_zip64=True) as file:
                np.save(file, value, allow_pickle=False)
            return {"array": name}
        case pd.DataFrame():
            return {"frame": each([value.index, value.columns, [column for _, column in value.items()]])}
        case pd.MultiIndex():
            return {"levels": each(map(value.get_level_values, range(value.nlevels)))}
        case pd.Index():
            return {"index": each([pd.Series(value, dtype=value.dtype), value.name])}
        case pd.Series() if isinstance(value.dtype, pd.CategoricalDtype):
            return {"categories": each([value.cat.codes.to_numpy(), value.cat.categories, value.cat.ordered])}
        case pd.Series():
            cells = value.to_numpy(None if isinstance(value.dtype, np.dtype) else object)
            return {"series": each([cells, str(value.dtype)])}
    if type(value) not in _TYPES.values():
        raise InputError(f"Cannot store {value!r}, a {type(value).__name__}. Give its column another dtype.")
    stored = [field.name for field in dataclasses.fields(value) if field.metadata.get("stored", True)]
    return {type(value).__name__: {name: _write(getattr(value, name), archive) for name in stored}}


def _read(node: Any, archive: zipfile.ZipFile) -> Any:
    if isinstance(node, list):
        return [_read(item, archive) for item in node]
    if not isinstance(node, dict):
        return node
    ((tag, content),) = node.items()
    if tag in _TYPES:
        return _TYPES[tag](**{name: _read(item, archive) for name, item in content.items()})
    if tag in _AS_TEXT:
        return _AS_TEXT[tag][1](content)
    match tag, _read(content, archive):
        case "missing", name:
            return _MARKERS[name]
        case "tuple", items:
            return tuple(items)
        case "dict", pairs:
            return dict(pairs)
        case "interval", parts:
            return pd.Interval(*parts)
        case "period", parts:
            return pd.Period(*parts)
        case "objects", items:
            return np.fromiter(items, object, len(items))
        case "array", name:
            with archive.open(name) as file:
                return np.lib.format.read_array(file, allow_pickle=False)
        case "frame", [index, names, columns]:
            frame = pd.DataFrame(dict(enumerate(columns)), index=range(len(index)))
            return frame.set_axis(index).set_axis(names, axis=1)
        case "levels", levels:
            return pd.MultiIndex.from_arrays(levels)
        case "index", [series, name]:
            return pd.Index(series, dtype=series.dtype, name=name, tupleize_cols=False)
        case "categories", parts:
            return pd.Series(pd.Categorical.from_codes(*parts))
        case "series", [cells, dtype]:
            return pd.Series(cells, dtype=dtype)
    raise ValueError(f"unknown tag {tag!r}")
