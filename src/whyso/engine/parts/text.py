"""Texts, whose parts are whole words, for a model that takes strings."""

import re
import unicodedata
from collections.abc import Callable
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from whyso.core.arrays import Bools, Floats, Ints
from whyso.core.errors import InputError
from whyso.core.progress import advance
from whyso.core.results import View
from whyso.core.settings import settings
from whyso.engine.caller import Caller
from whyso.engine.model import Model
from whyso.engine.parts.base import Parts, ragged

# A word with its inner joints; or an ideograph or sign, with its marks. It matches a text's kinds of
# character: w a letter or digit, c an ideograph, m a mark, z the joiner of emojis, ' an apostrophe, j a sign
# that joins words, p any other sign, and r a sign that repeats the one before it.
_WORD = re.compile(r"(?:(?<= )'(?=ww?(?: |$)))?w[wmz]*(?:['j]w[wmz]*)*|[^ ](?:zp|[mzr])*")
_UNSPACED = ("CJK", "HIRAGANA", "KATAKANA")


@lru_cache(4096)
def _kind(letter: str) -> str:
    category = unicodedata.category(letter)
    if letter.isspace() or category == "Cc":
        return " "
    if category[0] in "LN":
        return "c" if unicodedata.name(letter, "").startswith(_UNSPACED) else "w"
    if category[0] == "M" or category == "Cf":
        return "z" if letter == "\N{ZERO WIDTH JOINER}" else "m"
    return "'" if letter in "'’" else "j" if letter in "-_./&" else "p"  # noqa: RUF001


def word_spans(text: str) -> Ints:
    """(words, 2). A sign around a word is a word too; "don't" and "well-made" are one each."""
    pairs = zip(map(_kind, text), text, f" {text}", strict=False)
    kinds = "".join("r" if kind in "'jp" and letter == before else kind for kind, letter, before in pairs)
    found = [match.span() for match in _WORD.finditer(kinds)]
    return np.array(found, np.intp).reshape(-1, 2)


def holds_strings(X: Any) -> bool:
    """Whether this is a string, or a list or other single column of them, perhaps with gaps."""
    if isinstance(X, list | tuple):
        return any(isinstance(one, str) for one in X) and all(np.ndim(one) == 0 for one in X)
    return isinstance(X, str) or (len(getattr(X, "shape", ())) == 1 and holds_strings(list(X)))


def as_strings(X: Any) -> tuple[list[str], Callable[[list[str]], Any]]:
    """The strings, and the way back to their container."""
    if not holds_strings(X):
        raise InputError(f"X must be a string or a list of strings, got {type(X).__name__}.")
    strings = [X] if isinstance(X, str) else list(X)
    for i, one in enumerate(strings):
        if not isinstance(one, str):
            raise InputError(f"X must hold strings only, but at position {i} it has {one!r}.")
    if isinstance(X, pd.Series):
        return strings, lambda batch: pd.Series(batch, name=X.name, dtype=object)
    return list(map(str, strings)), np.array if isinstance(X, np.ndarray) else list


class StringParts(Parts):
    """A hidden word or letter becomes ``filler``."""

    def __init__(
        self, model: Model, views: list[View], filler: str, feed: Callable[[list[str]], Any]
    ) -> None:
        self.model, self.views, self.filler, self.feed, self.notes = model, views, filler, feed, []
        self.fill = repr(filler) if filler else "nothing: hidden words are dropped"
        self.fills, self._pieces = np.zeros((len(views), 1), np.intp), [_pieces(view) for view in views]
        self.playing = ragged([len(pieces) // 2 for pieces in self._pieces])
        for row, pieces in zip(self.playing, self._pieces, strict=True):
            row[: len(pieces) // 2] = pieces[1::2] != filler
        self._call = Caller(model, lambda _: feed([views[0].text] * 2))
        self.outputs, self.overhead = self._call.outputs, self._call.overhead
        self._batch = settings().cells / (1 + max(len(view.text) for view in views))

    def ask(self, inputs: Ints, fills: Ints, kept: Bools) -> Floats:
        def build(some: Any) -> Any:
            advance(len(inputs[some]))
            return self.feed(list(map(self._masked, inputs[some], kept[some])))

        return self._call(build, len(inputs), self._batch)

    def _masked(self, i: int, kept: Bools) -> str:
        pieces = self._pieces[i].copy()
        hidden, touching = ~kept[: len(pieces) // 2], pieces[:-1:2] + pieces[2::2] == ""
        # Without the comma in "good,great" its neighbours would be one new word.
        pieces[1::2][hidden] = self.filler or np.where(touching[hidden], " ", "")
        return "".join(pieces)


def _pieces(view: View) -> Any:
    """The text cut so that its parts are at the odd positions."""
    ends = np.arange(1, 2 * len(view.text) + 1) // 2 if view.spans is None else view.spans.ravel()
    cuts = [0, *ends.tolist(), len(view.text)]
    return np.array([view.text[a:b] for a, b in pairwise(cuts)], object)
