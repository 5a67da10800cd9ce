"""What every result has."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from html import escape

import pandas as pd

Z95 = 1.959963984540054
"""Standard errors from the middle to the end of a 95% interval."""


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

    def __repr__(self) -> str:
        return "\n".join([self.summary(), *(f"Note: {note}" for note in self.notes), repr(self.to_frame())])

    def _repr_html_(self) -> str:
        lines = "".join(f"<p>{escape(line)}</p>" for line in [self.summary(), *self.notes])
        table = self.to_frame().to_html(max_rows=20, max_cols=20, notebook=True)
        return f'<div class="tex2jax_ignore mathjax_ignore">{lines}{table}</div>'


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
