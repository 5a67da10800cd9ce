"""CSV and its relatives as a grid of text."""

import codecs
import csv
import io
import re
from collections import Counter
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from whyso.core.errors import InputError
from whyso.tables import limits
from whyso.tables.content import as_utf8
from whyso.tables.grid import Grid, Stretch, grid
from whyso.tables.layout import HEAD_ROWS, Layout, layout
from whyso.tables.options import Reading
from whyso.tables.parser import Parser

HEAD_BYTES = 2**23
_DELIMITERS = "\t;|,"  # where several fit, commas are decimal marks or parts of names


def read_delimited(path: Path, reading: Reading, typed: bool) -> Grid:
    """``typed`` allows plain numbers and dates to arrive as such, and not as text."""
    content, notes = as_utf8(path, reading.get("encoding"))
    found = dialect(path, content, reading)
    body = memoryview(content)[len(found.head) :]
    if len(body) > limits.MOST_CELLS:
        limits.check_shape(path, _count_lines(body), found.width)
    table = found.read(path, body, content.find(b'"', len(found.head)) >= 0, typed, Stretch())
    return replace(table, notes=notes + table.notes)


@dataclass(frozen=True)
class Dialect:
    """What a file's first rows show about all of them."""

    layout: Layout
    delimiter: str
    width: int
    spaced: bool
    """Whether a space may stand between a delimiter and a quotation mark."""
    respace: bool
    """Whether such spaces change the cells, so that the rows must be written again without them."""
    head: bytes
    """All that comes before the data."""
    head_lines: int

    def read(self, path: Path, body: Any, quoted: bool, typed: bool, stretch: Stretch) -> Grid:
        """Whole rows from below the head."""
        if self.respace:
            body = memoryview(_respaced(body, self.delimiter))
        parser = Parser(path, self.delimiter, self.width, quoted or self.spaced)
        columns, gaps, notes = parser.read(body, typed)
        if parser.quoted and _count_lines(body) > len(columns[0]):
            _check_quotes(path, body, self.delimiter, self.head_lines + stretch.lines_before)
        return grid(self.layout, columns, notes, self.delimiter, gaps, stretch)


def dialect(path: Path, content: Any, reading: Reading) -> Dialect:
    """``content`` is the file in UTF-8, or more than `HEAD_BYTES` of it."""
    begin = 3 * (content[:3] == codecs.BOM_UTF8)
    count = HEAD_ROWS + (reading.get("header") or 0)
    lines = _first_lines(content, begin, count)
    first = lines[0] if lines else ""
    told = re.fullmatch(r'"?sep=(.)"?\s*', first)  # Excel's own hint
    delimiter = reading.get("delimiter") or (told[1] if told else _delimiter(lines))
    spaced = delimiter not in " \t" and any(f'{delimiter} "' in line for line in lines)
    rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=spaced)
    head: list[list[str]] = []
    ends = [0]
    for row in islice(rows, count):
        limits.check_shape(path, 1, len(row))
        head.append([] if told and not head else row)
        ends.append(rows.line_num)
    found = layout(path, head, reading)
    width, skipped = _width(path, head, found), ends[found.start]
    respace = spaced and list(csv.reader(lines, delimiter=delimiter)) != list(_spaced(lines, delimiter))
    above = content[: begin + len("".join(lines[:skipped]).encode())]
    return Dialect(found, delimiter, width, spaced, respace, above, skipped)


def _first_lines(content: Any, begin: int, rows: int) -> list[str]:
    """Enough for so many rows, also if their cells have line breaks."""
    for size in (2**18, HEAD_BYTES):
        lines = list(io.StringIO(content[begin:size].decode(errors="ignore"), newline=""))
        if len(lines) > 5 * rows or size >= len(content):
            break
    return lines[: min(50 * rows, max(1, len(lines) - (size < len(content))))]


def _width(path: Path, head: list[list[str]], found: Layout) -> int:
    """The rows may all end in one more delimiter than the header does."""
    above, body = head[: found.start], head[found.start :]
    named = max(j + 1 for j, name in enumerate(found.names) if name)
    width = max(named, _usual_width(body)[0])
    if width > max(map(len, above), default=width) and any("".join(row[named:]).strip() for row in body):
        raise InputError(
            f"The header of {path} has {named:,} names, but its rows have {width:,} cells. Name every "
            "column, or give the right header row (--header) or delimiter (--delimiter)."
        )
    return width


def _count_lines(body: Any) -> int:
    data = np.frombuffer(body, np.uint8)
    end = ord("\n" if (data[: 2**20] == ord("\n")).any() else "\r")
    breaks = sum(np.count_nonzero(data[i : i + 2**18] == end) for i in range(0, len(data), 2**18))
    return int(breaks + (data[-1:] != end).sum())


def _spaced(lines: Any, delimiter: str) -> Any:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _usual_width(rows: list[list[str]]) -> tuple[int, int]:
    """The commonest number of cells, and how many rows have it."""
    widths = Counter(len(row) for row in rows if "".join(row).strip())
    return max(widths.items(), key=lambda item: (item[1], -item[0]), default=(0, 0))


def _delimiter(lines: list[str]) -> str:
    """The mark that splits most rows alike. `csv.Sniffer` gives up on a short table under a title."""

    def agreement(mark: str) -> tuple[int, bool]:
        try:
            width, rows = _usual_width(list(islice(_spaced(lines, mark), HEAD_ROWS)))
        except csv.Error:
            return 0, False
        return rows * (width > 1), width > 1 or mark == ","

    return max(_DELIMITERS, key=agreement)


def _text(body: Any) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(body), "utf-8", newline="")


def _respaced(body: Any, delimiter: str) -> Any:
    """Arrow does not see a quotation mark that follows a space."""
    plain = io.StringIO()
    csv.writer(plain, delimiter=delimiter).writerows(_spaced(_text(body), delimiter))
    return plain.getvalue().encode()


def _check_quotes(path: Path, body: Any, delimiter: str, before: int) -> None:
    """A quote that is never closed swallows the rows after it, and Arrow says nothing."""
    rows, line = csv.reader(_text(body), delimiter=delimiter, strict=True), 0
    try:
        for _ in rows:
            line = rows.line_num
    except csv.Error:
        raise InputError(
            f"{path} has a quotation mark that is not closed, on line {before + line + 1:,}."
        ) from None
