"""CSV, TSV and Parquet files as pandas frames."""

import csv
import os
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


def read_table(path: str | os.PathLike[str], *, levels: Collection[str] = ()) -> pd.DataFrame:
    """Read Parquet, or UTF-8 text whose first row names the columns.

    Blanks, ``?``, ``NA`` and the like are missing; "None" is an answer. What could be misread is an error
    that names the cell. ``levels`` are the texts that a fitted model knows: they are kept as it spells them.

    >>> import pathlib, whyso
    >>> _ = pathlib.Path("pets.csv").write_text("pet;kg\\ncat;4,5\\nNone;?\\n")
    >>> whyso.read_table("pets.csv").to_dict("list")
    {'pet': ['cat', 'None'], 'kg': [4.5, nan]}
    """
    path = Path(path)
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".sav", ".gz", ".zip"):
        raise InputError(f"{path} is not a kind of file that whyso reads. Save it as CSV (UTF-8) or Parquet.")
    try:
        frame = pd.read_parquet(path) if path.suffix.lower() in (".parquet", ".pq") else _text(path, levels)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from None
    except (pa.ArrowInvalid, csv.Error) as error:
        raise InputError(f"Cannot read {path} as one table with its column names first: {error}") from None
    if not len(frame):
        raise InputError(f"{path} has no rows.")
    return frame


def _text(path: Path, levels: Collection[str]) -> pd.DataFrame:
    text = path.read_text("utf-8-sig").strip("\n")
    if not text:
        return pd.DataFrame()
    lines = text[:_SNIFFED].splitlines(keepends=True)
    delimiter = csv.Sniffer().sniff(lines[0], ",;\t|").delimiter if set(lines[0]) & set(",;\t|") else ","
    count = len(
        next(csv.reader((line + "\n" for line in text[: 64 * _SNIFFED].split("\n")), delimiter=delimiter))
    )
    keys = [str(j) for j in range(count)]
    table = pyarrow.csv.read_csv(
        pa.py_buffer((text + "\n").encode()),
        pyarrow.csv.ReadOptions(column_names=keys, block_size=2**24),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter,
            newlines_in_values=True,
            invalid_row_handler=lambda row: "error" if row.text.strip() else "skip",
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.string())),
    )
    names = [" ".join(cells[0].as_py().split()) for cells in table.columns]
    body = [pc.utf8_trim_whitespace(cells[1:]) for cells in table.columns]
    filled = np.array([pc.not_equal(cells, "").to_numpy() for cells in body], bool)
    used = [j for j, name in enumerate(names) if name or filled[j].any()]
    if 2 * sum(not names[j] for j in used) >= max(len(used), 3):
        raise InputError(f"The first row of {path} must name the columns. Remove any title above the names.")
    names = [name or f"Unnamed: {j}" for j, name in enumerate(names)]
    if twice := [name for name, times in Counter(names).items() if times > 1]:
        raise InputError(f"{path} has more than one column named {listing(twice)}.")
    rows = pa.array(filled.any(axis=0))
    return pd.DataFrame(
        {names[j]: typed(names[j], body[j].filter(rows), levels, delimiter == ";") for j in used}
    )
