"""CSV, TSV and Parquet files as pandas frames."""

import csv
import io
import os
import re
from collections import Counter
from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from whyso.core.errors import InputError, listing
from whyso.tables.cells import typed

_SNIFFED = 2**16


def read_table(path: str | os.PathLike[str], *, text: Collection[str] | bool = False) -> pd.DataFrame:
    """Read Parquet, or UTF-8 text whose first row names the columns.

    Blanks, ``?``, ``NA`` and the like are missing; "None" is an answer. What could be misread is an error
    that names the cell. The columns that ``text`` names (all, if it is True) stay as they were typed.

    >>> import pathlib, whyso
    >>> _ = pathlib.Path("pets.csv").write_text("pet;kg\\ncat;4,5\\nNone;?\\n")
    >>> whyso.read_table("pets.csv").to_dict("list")
    {'pet': ['cat', 'None'], 'kg': [4.5, nan]}
    """
    path = Path(path)
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".sav", ".gz", ".zip"):
        raise InputError(f"{path} is not a kind of file that whyso reads. Save it as CSV (UTF-8) or Parquet.")
    try:
        frame = (
            pd.read_parquet(path) if path.suffix.lower() in (".parquet", ".pq") else _delimited(path, text)
        )
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from None
    except (pa.ArrowInvalid, csv.Error) as error:
        raise InputError(f"Cannot read {path} as one table with its column names first: {error}") from None
    if not len(frame):
        raise InputError(f"{path} has no rows.")
    return frame


def _delimiter(content: str) -> str:
    bare = re.sub(r'"[^"]*"|\'', "", content[:_SNIFFED])
    lines = [line for line in bare.split("\n")[:40] if line.strip()] or [""]
    candidates = "".join(mark for mark in "\t;|," if mark in lines[0])
    if len(candidates) < 2:
        return candidates or ","
    sniffer = csv.Sniffer()
    sniffer.preferred = list(candidates)  # where several fit, commas are decimal marks or parts of names
    return sniffer.sniff("\n".join(lines[:-1] or lines), candidates).delimiter


def _check_quotes(path: Path, content: str, delimiter: str) -> None:
    """A quote that is never closed swallows the rows after it, and Arrow says nothing."""
    rows, line = csv.reader(io.StringIO(content), delimiter=delimiter, strict=True), 0
    try:
        for _ in rows:
            line = rows.line_num
    except csv.Error:
        raise InputError(f"{path} has a quotation mark that is not closed, on line {line + 1:,}.") from None


def _delimited(path: Path, text: Collection[str] | bool) -> pd.DataFrame:
    content = path.read_text("utf-8-sig").strip("\n") + "\n"
    if not content.strip():
        return pd.DataFrame()
    delimiter = _delimiter(content)
    keys = [
        str(j)
        for j, _ in enumerate(next(csv.reader(io.StringIO(content[: 64 * _SNIFFED]), delimiter=delimiter)))
    ]
    table = pyarrow.csv.read_csv(
        pa.py_buffer(content.encode()),
        pyarrow.csv.ReadOptions(column_names=keys, block_size=2**24),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter,
            newlines_in_values=True,
            invalid_row_handler=lambda row: "error" if row.text.strip() else "skip",
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.string())),
    )
    if content.count("\n") > table.num_rows:
        _check_quotes(path, content, delimiter)
    names = [" ".join(cells[0].as_py().split()) for cells in table.columns]
    body = [pc.utf8_trim_whitespace(cells[1:]) for cells in table.columns]
    filled = np.array([pc.not_equal(cells, "").to_numpy() for cells in body], bool)
    used = [j for j, name in enumerate(names) if name or filled[j].any()]
    if 2 * sum(not names[j] for j in used) >= max(len(used), 3):
        raise InputError(f"The first row of {path} must name the columns. Remove any title above the names.")
    names = [name or f"Unnamed: {j}" for j, name in enumerate(names)]
    if twice := [name for name, times in Counter(names).items() if times > 1]:
        raise InputError(f"{path} has more than one column named {listing(twice)}.")
    rows, as_typed = pa.array(filled.any(axis=0)), names if text is True else text or ()
    return pd.DataFrame(
        {
            names[j]: table[j][1:].filter(rows).to_pandas()
            if names[j] in as_typed
            else typed(names[j], body[j].filter(rows), delimiter == ";")
            for j in used
        }
    )
