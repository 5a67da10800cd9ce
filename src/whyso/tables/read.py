"""Any file or frame that a user brings, as a pandas frame and an account of how it was read."""

import csv
import lzma
import os
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Unpack

import pandas as pd
import pyarrow as pa
import pyarrow.dataset

from whyso.core.containers import unpack
from whyso.core.errors import InputError
from whyso.core.files import failing
from whyso.tables import declared, limits
from whyso.tables.cells import Column
from whyso.tables.columns import from_text, from_values
from whyso.tables.delimited import read_delimited
from whyso.tables.grid import Grid
from whyso.tables.options import Reading, checked, columns_named, refuse_idle
from whyso.tables.spelling import match
from whyso.tables.spss import read_spss
from whyso.tables.workbook import read_workbook

_OF_TEXT = ("encoding", "delimiter")
_OF_GRIDS = ("sheet", "header", "wording_rows", *_OF_TEXT)
_DAMAGE = (pa.ArrowException, csv.Error, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


class _Wording(dict[Any, str]):
    def __deepcopy__(self, memo: Any) -> "_Wording":
        return self  # pandas copies a frame's attrs for every column that is taken from it


@dataclass(frozen=True, eq=False)
class Loaded:
    columns: dict[Any, Column]
    wording: dict[Any, str]
    notes: list[str]
    """On the file as a whole."""

    def name(self, what: str, typed: Any) -> Any:
        """The column that a user means, by its name or its question."""
        return match(what, typed, self.columns, [(text, name) for name, text in self.wording.items()])

    def check(self, names: Iterable[Any]) -> None:
        for name in names:
            if problem := self.columns[name].problem:
                raise problem

    def ordered(self, reading: Reading) -> "Loaded":
        columns = dict(self.columns)
        for typed, order in reading.get("order", ()):
            columns |= declared.ordered(columns, typed, order)
        return replace(self, columns=columns)

    def frame(self) -> pd.DataFrame:
        values = {name: column.values for name, column in self.columns.items()}
        return pd.DataFrame(values, copy=len(next(iter(values.values()))) < 50_000)


def read_table(path: str | os.PathLike[str], **reading: Unpack[Reading]) -> pd.DataFrame:
    """Read CSV or TSV (plain, .gz, .bz2, .xz or .zip), xlsx, Parquet or SPSS, as people save and type them.

    Blanks, ``?``, ``NA`` and the like are missing; "None" is an answer; Yes, yes and Y are one answer. What
    could be misread is an error that names the cell and the option that settles it. The questions of a
    survey export are in ``attrs["wording"]``, by column.

    Args:
        sheet: A workbook's sheet, by its name or its number from 1.
        header: The row that has the names, from 1; or 0 if there is none.
        wording_rows: How many rows below the names describe the columns.
        encoding: Such as ``"cp1250"``. UTF-8, UTF-16 and Windows-1252 need none.
        delimiter: The character between cells.
        decimal: ``"."`` or ``","``, for numbers such as 1.234.
        dates: ``"dmy"`` or ``"mdy"``, for dates such as 01/02/2024.
        missing: Codes for "no answer": a list for all columns, or lists by column or pattern (``"Q*"``).
        order: Answers from lowest to highest, given in the same ways. They become an ordered categorical.
        text: Columns that stay as they were typed; all, if it is True.

    >>> import pathlib, whyso
    >>> _ = pathlib.Path("pets.csv").write_text("pet;kg\\ncat;4,5\\nNone;?\\nCat;99\\ncat;1 200\\n")
    >>> whyso.read_table("pets.csv", missing={"kg": [99]}).to_dict("list")
    {'pet': ['cat', 'None', 'cat', 'cat'], 'kg': [4.5, nan, nan, 1200.0]}
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"path must be the path of a file, got {type(path).__name__}.")
    options = checked(reading)
    table = load(Path(path), options, lambda names: _text_columns(options, names))
    table.check(table.columns)
    frame = table.frame()
    frame.attrs["wording"] = _Wording(table.wording)
    return frame


def load(
    data: Any,
    reading: Reading,
    untouched: Callable[[list[Any]], Collection[Any]] = lambda names: (),
    verbatim: bool = False,
) -> Loaded:
    """Read a path, a frame, or rows that were taken from a file.

    ``untouched`` chooses, from all names, the columns that stay just as they are. ``verbatim`` keeps the
    spelling of all answers and dates, as a model that was trained elsewhere needs.
    """
    if isinstance(data, str | os.PathLike):
        source = _open(Path(data), reading, typed=not verbatim and "text" not in reading)
    else:
        source = data if isinstance(data, Grid | Loaded) else _of_frame(data, reading)
    names = list(source.columns)
    codes: dict[Any, list[str]] = {name: [] for name in names}
    for typed, some in reading.get("missing", ()):
        for name in columns_named(typed, names):
            codes[name] += some
    kept, text = set(untouched(names)), set(_text_columns(reading, names))
    rest = {name: column for name, column in source.columns.items() if name not in kept}
    if isinstance(source, Grid):
        columns = from_text(replace(source, columns=rest), reading, codes, text, verbatim)
        columns = {name: columns.get(name) or Column(source.columns[name].to_pandas()) for name in names}
        for name, typed in source.header.items():
            if typed != name:
                columns[name] = replace(columns[name], form=columns[name].form | {"header": typed})
    else:
        columns = source.columns | ({} if verbatim else from_values(rest, reading, codes, text))
    columns |= {name: declared.without(columns[name], some) for name, some in codes.items() if some}
    if not len(columns[names[0]].values):
        raise InputError(f"{data} has no rows.")
    wording = {name: words for name in names if (words := source.wording.get(name)) and words != name}
    return Loaded(columns, wording, source.notes).ordered(reading)


def _text_columns(reading: Reading, names: list[Any]) -> list[Any]:
    text = reading.get("text", ())
    return names if text is True else [name for typed in text for name in columns_named(typed, names)]


def _of_frame(data: Any, reading: Reading) -> Loaded:
    refuse_idle(reading, _OF_GRIDS, "a frame")
    frame = unpack("data", data)[0]
    if not isinstance(frame, pd.DataFrame):
        raise InputError("data must be a frame with named columns, or the path of a file.")
    wording = frame.attrs.get("wording")
    columns = {name: Column(values) for name, values in frame.items()}
    return Loaded(columns, wording if isinstance(wording, dict) else {}, [])


def file_kind(path: Path, reading: Reading) -> str:
    """``"workbook"``, ``"spss"``, ``"parquet"`` or ``"text"``. Options that it has no use for are refused."""
    match path.suffix.lower():
        case ".xlsx" | ".xlsm":
            refuse_idle(reading, _OF_TEXT, "a workbook")
            return "workbook"
        case ".sav" | ".zsav":
            refuse_idle(reading, _OF_GRIDS, "an SPSS file")
            return "spss"
        case ".parquet" | ".pq":
            refuse_idle(reading, _OF_GRIDS, "a Parquet file")
            return "parquet"
        case ".xls" | ".xlsb" | ".ods" | ".numbers" | ".dta" | ".sas7bdat" | ".json" | ".pdf" | ".docx":
            raise InputError(f"{path} is not a kind of file that whyso reads. Save it as xlsx or CSV.")
    refuse_idle(reading, ["sheet"], "a file that is no workbook")
    return "text"


@contextmanager
def unreadable(path: Path) -> Iterator[None]:
    """Inside the block, a missing or damaged file is an `InputError`."""
    try:
        with failing("read", path):
            yield
    except _DAMAGE as error:
        raise InputError(f"Cannot read {path} as a table: {error}") from None


def _open(path: Path, reading: Reading, typed: bool) -> Grid | Loaded:
    with unreadable(path):
        match file_kind(path, reading):
            case "workbook":
                return read_workbook(path, reading, typed)
            case "spss":
                return Loaded(*read_spss(path), [])
            case "parquet":
                return _of_frame(_parquet(path), reading)
        return read_delimited(path, reading, typed)


def _parquet(path: Path) -> pd.DataFrame:
    path.stat()
    files = pyarrow.dataset.dataset(path, partitioning="hive")
    parts = [part.metadata for part in files.get_fragments()]
    rows = sum(part.num_rows for part in parts)
    limits.check_shape(path, rows, len(files.schema))
    groups = (part.row_group(i) for part in parts for i in range(part.num_row_groups))
    limits.check_bytes(path, sum(group.total_byte_size for group in groups))
    if not rows:
        raise InputError(f"{path} has no rows.")
    return pd.read_parquet(path)
