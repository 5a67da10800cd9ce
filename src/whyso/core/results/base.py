"""What every result has."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from html import escape
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from whyso.core.errors import InputError

Z95 = 1.959963984540054
"""Standard errors from the middle to the end of a 95% interval."""


class Appendix(NamedTuple):
    """A further table, which a notebook and a report show below the main one."""

    title: str
    caption: str
    table: pd.DataFrame


def positions(rows: Any, count: int) -> Any:
    """What ``result[rows]`` picks of ``count`` rows: one position, or an array of them."""
    if isinstance(rows, str):
        raise InputError(f"A result is indexed by row, got {rows!r}. For a table, use result.to_frame().")
    return np.arange(count)[rows]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result(ABC):
    notes: list[str] = field(default_factory=list)
    """What the reader must know: a back end that was declined, rows left out, a poor fit."""

    @abstractmethod
    def to_frame(self) -> pd.DataFrame:
        """The result as a table."""

    @abstractmethod
    def summary(self) -> str:
        """One line on what this is and how it was computed."""

    def lines(self) -> list[str]:
        """The result as text, without its summary and notes."""
        return repr(self.to_frame()).split("\n")

    def appendices(self) -> list[Appendix]:
        return []

    def __repr__(self) -> str:
        return "\n".join([self.summary(), *(f"Note: {note}" for note in self.notes), *self.lines()])

    def _repr_html_(self) -> str:
        parts = [f"<p>{escape(line)}</p>" for line in [self.summary(), *self.notes]]
        parts.append(self.to_frame().to_html(max_rows=20, max_cols=20, notebook=True))
        for _, caption, table in self.appendices():
            parts += [f"<p>{escape(caption)}</p>", table.head().to_html(max_cols=20, notebook=True)]
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Explanation(Result):
    """The answer of one method about one model."""

    method: str
    algorithm: str
    backend: str
    scale: str
    """``"probability"``, ``"margin"`` or ``"prediction"``; for importance, the score's name."""
    unit: str
    """The scale in words, for an axis."""
    exact: bool

    def summary(self) -> str:
        return f"{self.method} ({self.unit}): {self.algorithm}; {self.backend} back end."
