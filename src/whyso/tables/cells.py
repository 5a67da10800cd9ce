"""A column of text before it is read, and what is known of it afterwards."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from whyso.core.arrays import Bools, Ints
from whyso.core.errors import InputError
from whyso.tables import answers
from whyso.tables.dates import day_orders, like_dates
from whyso.tables.figures import LETTER, Figures, figures, matches
from whyso.tables.limits import MOST_LEVELS
from whyso.tables.spelling import key, rejoined

FEW = 10
BLANKS = " \t\r\n\0\xa0\u200b\u202f\u3000\ufeff"


@dataclass(frozen=True, eq=False)
class Column:
    values: pd.Series
    spellings: dict[Any, Any] = field(default_factory=dict)
    """From what the source holds to what it is read as; None for missing."""
    remarks: list[str] = field(default_factory=list)
    """What was done to it, for the reader of a report."""
    form: dict[str, str] = field(default_factory=dict)
    """What a plain reader would miss: the ``decimal`` mark and ``unit`` of numbers that are not plain, the
    order in ``dates``, and the ``header`` as it was typed."""
    warning: str = ""
    """What may be misread, although it is no error."""
    problem: InputError | None = None
    """Why it cannot be read. It is an error only once someone needs the column."""


@dataclass(frozen=True)
class Habits:
    """How the user, or else the rest of the file, settles what one column leaves open."""

    decimal: str | None
    dates: str | None
    marks: set[str]
    orders: set[str]
    delimiter: str | None

    def likely_marks(self, commas: bool) -> set[str]:
        """For 1,234 or else for 1.234. Semicolons go with decimal commas, and commas with decimal points."""
        if self.delimiter == ";":
            return (set() if self.marks == {"."} else {","}) if commas else self.marks
        if commas:
            return self.marks or ({"."} if self.delimiter == "," else set())
        return {","} if self.marks == {","} else {"."}


@dataclass(frozen=True, eq=False)
class Tally:
    """For each of some different texts: how many rows it stands for, and where the first of them is."""

    counts: Ints
    places: list[str]


class Texts:
    """An Arrow column of text. Each different text is looked at once."""

    def __init__(self, name: Any, cells: Any, codes: list[str], tally: Tally | None = None) -> None:
        self.name, self.cells, self.tally = name, cells.fill_null(""), tally
        self.raw, counts = pc.value_counts(self.cells).flatten()
        self.counts = tally.counts if tally else counts.to_numpy()
        self.texts = pc.utf8_trim(self.raw, BLANKS)
        self.missing = answers.gaps(name, self.texts)
        if codes:
            some = self.texts.to_pylist()
            words = {key(code) for code in [*codes, *rejoined(codes, some[:MOST_LEVELS])]}
            self.missing |= np.array([key(text) in words for text in some], bool)

    @cached_property
    def rows(self) -> Any:
        """For each row, the position of its text."""
        return pc.index_in(self.cells, self.raw).to_numpy()

    def spelt(self, names: Any) -> pd.Series:
        """The column with one of ``names`` in place of each text, and nothing where that is missing."""
        if not pc.all(pc.equal(names, self.raw)).as_py():
            return with_nan(pc.if_else(self.missing, None, names).take(self.rows).to_pandas())
        cells, gaps = self.cells, self.raw.filter(self.missing)
        if len(gaps):
            cells = pa.chunked_array(
                [_without(gaps, one) for one in pa.chunked_array(cells).chunks], cells.type
            )
        return with_nan(cells.to_pandas())

    def _may_hold(self, fits: Any) -> bool:
        """A look at a few of many texts spares free text the search for numbers and dates."""
        some = self.texts[:: len(self.texts) // 500 + 1]
        if not matches(some, r"(?i)[0-9\x{ff10}-\x{ff19}]|inf").any():
            return False
        return bool(fits(some).sum() > (len(some) / 4 if len(some) > 100 else 0))

    @cached_property
    def figures(self) -> Figures | None:
        """None for a column that is not meant to hold numbers."""
        if not self._may_hold(lambda some: figures(some).valid):
            return None
        found = figures(pc.if_else(self.missing, "", self.texts))
        choices = matches(self.texts, r"^\d\d?(,\d\d?)*$") | self.missing
        if choices.all() and matches(self.texts, ",.*,").any():  # the boxes that were ticked: 1,3,4
            return None
        worded = matches(found.units, f"^{LETTER}") | self.missing  # "3 months" and "6 months" are answers
        return None if worded.all() and len(worded) <= FEW and not found.marks() else found

    @cached_property
    def dated(self) -> Bools:
        return like_dates(self.texts) if self._may_hold(like_dates) else np.zeros(len(self.texts), bool)

    def marks(self) -> set[str]:
        """The decimal marks that the column shows beyond doubt."""
        sure = self.figures and (self.figures.valid | self.missing).all() and not self.paired()
        return self.figures.marks() if self.figures and sure else set()

    def orders(self) -> set[str]:
        return day_orders(self.texts.filter(self.dated)) or set() if self.dated.any() else set()

    def paired(self) -> bool:
        """Whether all that have a comma could be two ticked boxes, such as 1,3."""
        if not (matches(self.texts, r"^[1-9](,[1-9])?$") | self.missing).all():
            return False
        pairs = [text for text in self.texts.filter(~self.missing).to_pylist() if "," in text]
        return bool(pairs) and all(text[0] < text[2] for text in pairs)


def _without(gaps: Any, texts: Any) -> Any:
    """``texts`` with nulls in place of ``gaps``. Unlike Arrow's if_else, this copies no letter."""
    known = pc.not_equal(texts, gaps[0]) if len(gaps) == 1 else pc.invert(pc.is_in(texts, gaps))
    bits = pa.concat_arrays([pa.repeat(False, texts.offset), known]).buffers()[1]
    return pa.Array.from_buffers(texts.type, len(texts), [bits, *texts.buffers()[1:]], offset=texts.offset)


def with_nan(values: pd.Series) -> pd.Series:
    """Before pandas 3, Arrow's missing texts arrive as None."""
    return values.where(values.notna(), np.nan) if values.dtype == object else values
