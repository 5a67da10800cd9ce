"""The quick way for columns that a program wrote: plain numbers, ISO dates, and long runs of text."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from whyso.core.errors import listing
from whyso.tables.answers import MISSING
from whyso.tables.cells import BLANKS, Column, Texts, with_nan
from whyso.tables.dates import ISO
from whyso.tables.figures import matches
from whyso.tables.limits import MOST_LEVELS

_GAPS = pa.array(["", "NA", "?", "N/A", "null"])
_SURE_POINT = r"\.(\d{0,2}|\d{4,})$|^[+-]?(0|\d{4,})?\."
_FIRST = 500


def _cast(cells: Any, kind: Any, gaps: bool) -> Any:
    """None if a cell is neither of that kind nor, where allowed, a gap."""
    try:
        for some in (cells[:_FIRST], cells):  # Arrow goes through all cells before it fails
            some = (pc.if_else(pc.is_in(some, _GAPS), None, some) if gaps else some).cast(kind)
    except pa.ArrowInvalid:
        return None
    return some


def _numbers(cells: Any) -> Any:
    if _cast(cells[:_FIRST], pa.float64(), gaps=True) is None:  # as a whole number, 0x1F would pass
        return None
    ways = ((pa.int64(), False), (pa.float64(), False), (pa.float64(), True))
    return next((found for way in ways if (found := _cast(cells, *way)) is not None), None)


def gaps_among(cells: Any) -> list[str]:
    return pc.unique(cells.filter(pc.is_in(cells, _GAPS))).to_pylist()


def shows_point(cells: Any) -> bool:
    """Whether some of these plain numbers have a point that cannot separate thousands."""
    return bool(matches(cells[:_FIRST], _SURE_POINT).any()) if is_text(cells) else cells.type == pa.float64()


def is_text(cells: Any) -> bool:
    return cells.type in (pa.string(), pa.large_string())


def likely_type(first: Any) -> Any:
    """The type that the parser may try for a column that starts with these texts."""
    if (numbers := _numbers(first)) is not None and numbers.null_count < len(first):
        if _cast(first, pa.int64(), gaps=True) is not None:
            return pa.int64()
        return pa.float64() if shows_point(first) else pa.string()
    if matches(first, ISO).mean() > 0.5 and _cast(first, pa.timestamp("us"), gaps=True) is not None:
        return pa.timestamp("us")
    return pa.large_string()


def plain_column(name: Any, cells: Any, gaps: list[str], texts_too: bool) -> Column | None:
    """None for a column that needs a closer look. ``gaps`` are those that the parser has taken out."""
    typed = _numbers(cells) if is_text(cells) else cells
    if typed is None:
        return _many_texts(name, cells) if texts_too and len(cells) > 2 * MOST_LEVELS else None
    gaps = gaps_among(cells) if typed.null_count and is_text(cells) else gaps
    shown = sorted(filter(None, gaps))
    values = pd.Series(np.require(typed.to_numpy(), requirements="W"), copy=False)
    return Column(values, dict.fromkeys(gaps), [f"missing: {listing(shown)}"] * bool(shown))


def _many_texts(name: Any, cells: Any) -> Column | None:
    """Too many different texts to be answers: they are only trimmed, and their gaps marked."""
    if len(pc.unique(cells[: MOST_LEVELS * 5 // 4])) <= MOST_LEVELS:
        return None
    first = Texts(name, cells[:_FIRST], [])
    if first.figures or first.dated.any():
        return None
    return Column(with_nan(pa.chunked_array(map(_trimmed, cells.chunks), cells.type).to_pandas()))


def _trimmed(chunk: Any) -> Any:
    """Most chunks need no copy, and the lengths and outer bytes of their texts show that."""
    width = np.int64 if chunk.type == pa.large_string() else np.int32
    ends: Any = np.frombuffer(chunk.buffers()[1], width)[chunk.offset :][: len(chunk) + 1]
    letters = np.frombuffer(chunk.buffers()[2] or b" ", np.int8)  # the bytes of other alphabets are negative
    first, last = (letters.take(at, mode="clip") for at in (ends[:-1], ends[1:] - 1))
    if min(first.min(initial=127), last.min(initial=127)) <= ord(" "):
        chunk = pc.utf8_trim(chunk, BLANKS)
        short = np.ones(len(chunk), bool)
    else:
        lengths, digits = np.diff(ends), (last >= ord("0")) & (last <= ord("9"))
        short = (lengths <= max(map(len, MISSING))) & (
            ~digits | (lengths == 0)
        )  # no such word ends in a digit
    if short.any():
        short[short] = pc.is_in(pc.ascii_lower(chunk.filter(short)), pa.array(MISSING)).to_numpy(False)
    return pc.if_else(short, None, chunk) if short.any() else chunk
