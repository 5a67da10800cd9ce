"""Frames as CSV or Parquet files."""

import os
import unicodedata
from pathlib import Path
from typing import Any

import pandas as pd

from whyso.core.errors import InputError
from whyso.core.files import replacing

FORMATS = (".csv", ".parquet")
_FORMULAS = ("=", "+", "-", "@", "\t", "\r", "\n")


def inert(value: Any) -> Any:
    """Text that a spreadsheet would run as a formula, behind the apostrophe that keeps it text."""
    runs = isinstance(value, str) and unicodedata.normalize("NFKC", value).lstrip(" ").startswith(_FORMULAS)
    return f"'{value}" if runs else value


def check_format(path: str | os.PathLike[str]) -> None:
    if Path(path).suffix.lower() not in FORMATS:
        raise InputError(f"The name of {path} must end in .csv or .parquet.")


def write_table(frame: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write the columns of ``frame``, without its index."""
    check_format(path)
    frame = frame.rename(columns=str)
    texts = [name for name, dtype in frame.dtypes.items() if dtype.kind == "O"]
    with replacing(path) as draft:
        if draft.suffix.lower() == ".csv":
            for name in texts:
                frame[name] = frame[name].astype(object).map(inert)
            frame.rename(columns=inert).to_csv(draft, index=False)
        else:
            mixed = [name for name in texts if pd.api.types.infer_dtype(frame[name]).startswith("mixed")]
            frame.astype(dict.fromkeys(mixed, "string")).to_parquet(draft, index=False)
