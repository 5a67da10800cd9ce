"""The rows of a CSV file as Arrow columns."""

import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

import pyarrow as pa
import pyarrow.csv

from whyso.core.errors import InputError
from whyso.tables.content import LARGE
from whyso.tables.grid import FOOTNOTE, empty_rows
from whyso.tables.plain import gaps_among, likely_type


@dataclass(frozen=True)
class Parser:
    path: Path
    delimiter: str
    width: int
    quoted: bool

    def read(self, body: Any, typed: bool) -> tuple[list[Any], list[list[str]], list[str]]:
        """The columns, the words for "missing" that were taken out of each, and notes.

        A large file is first tried with the types that its first rows suggest.
        """
        as_text = [pa.string()] * self.width
        if len(body) < 3 and not bytes(body).strip():
            raise InputError(f"{self.path} has no rows.")
        if typed and len(body) > LARGE:
            with suppress(pa.ArrowInvalid, InputError):
                start = bytes(body[: max(2**17, 500 * self.width)])
                first = self._parse(start[: start.rfind(b"\n") + 1], as_text, [], whole=False)[0]
                types = [likely_type(cells) for cells in first]
                gaps = [
                    gaps_among(cells) if pa.types.is_primitive(kind) else []
                    for cells, kind in zip(first, types, strict=True)
                ]
                words = list({""}.union(*gaps))
                columns, notes = self._parse(body, types, words)
                if len(words) == 1 or not len(empty_rows(columns)):  # a row of NA is not an empty one
                    return columns, gaps, notes
        columns, notes = self._parse(body, as_text, [])
        return columns, [], notes

    def _parse(
        self, body: Any, types: list[Any], gaps: list[str], whole: bool = True
    ) -> tuple[list[Any], list[str]]:
        keys, notes, uneven = [str(j) for j in range(self.width)], [], []

        def judge(row: Any) -> str:
            if FOOTNOTE.match(row.text):
                notes.append("Left out a footnote.")
            elif whole and row.text.replace(self.delimiter, "").strip():
                uneven.append(row)
                return "error"
            return "skip"

        try:
            with _lending() as lend:
                table = pyarrow.csv.read_csv(
                    pa.py_buffer(lend(memoryview(body))),
                    pyarrow.csv.ReadOptions(column_names=keys, block_size=max(2**22, 2000 * self.width)),
                    pyarrow.csv.ParseOptions(
                        delimiter=self.delimiter,
                        newlines_in_values=self.quoted,
                        invalid_row_handler=lend(partial(judge)),
                    ),
                    pyarrow.csv.ConvertOptions(
                        check_utf8=False, column_types=dict(zip(keys, types, strict=True)), null_values=gaps
                    ),
                )
        except pa.ArrowInvalid as error:
            if "straddl" in str(error):
                raise InputError(
                    f"{self.path} has a row of several MB, or a quotation mark that is not closed."
                ) from None
            if not uneven:
                raise
            raise InputError(
                f"{self.path} has {self.width:,} columns, but this row has {uneven[0].actual_columns:,}: "
                f"{uneven[0].text[:60]!r}. Look for a missing or stray {self.delimiter!r} or quotation mark, "
                "or give --delimiter or --header."
            ) from None
        return table.columns, notes


@contextmanager
def _lending() -> Iterator[Callable[[Any], Any]]:
    """Wait at the end until each object lent is gone. Nothing else may refer to one.

    Arrow's threads drop Python's objects after a read has returned. If Python is exiting then, it aborts.
    """
    returned: SimpleQueue[Any] = SimpleQueue()
    loans = []

    def lend(thing: Any) -> Any:
        loans.append(weakref.ref(thing, returned.put))
        return thing

    try:
        yield lend
    finally:
        with suppress(Empty):
            for _ in loans:
                returned.get(timeout=1)
