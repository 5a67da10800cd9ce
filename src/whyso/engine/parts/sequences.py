"""DNA, RNA and protein sequences. A hidden position is an equal mixture of all letters."""

from typing import Any

import numpy as np
import pandas as pd

from whyso.core.arrays import Floats
from whyso.core.containers import unpack
from whyso.core.errors import InputError, ModelError, listing, unknown
from whyso.core.results import View
from whyso.engine.columns import first_step
from whyso.engine.model import Model, is_module, split
from whyso.engine.parts.arrays import ArrayParts, as_array
from whyso.engine.parts.base import Parts
from whyso.engine.parts.rows import table_parts
from whyso.engine.parts.text import StringParts, as_strings, holds_strings

_ALPHABETS = {"dna": "ACGT", "rna": "ACGU", "protein": "ACDEFGHIKLMNPQRSTVWY"}
# IUPAC's letters for several others
_BASES = {
    "R": "AG",
    "Y": "CT",
    "S": "CG",
    "W": "AT",
    "K": "GT",
    "M": "AC",
    "B": "CGT",
    "D": "AGT",
    "H": "ACT",
    "V": "ACG",
    "U": "T",
    "T": "T",
}
_RESIDUES = {"B": "DN", "Z": "EQ", "J": "IL"}
_FILL = "a uniform code"


def one_hot(sequences: Any, alphabet: str = "dna") -> Floats:
    """(sequences, length, letters). N, X and IUPAC's other letters are spread evenly over what they mean.

    ``alphabet`` is ``"dna"`` (ACGT), ``"rna"`` (ACGU), ``"protein"`` (its 20 letters in alphabetical
    order), or the letters in your model's order, in capitals.

    >>> import whyso
    >>> whyso.one_hot(["AN"])[0].tolist()
    [[1.0, 0.0, 0.0, 0.0], [0.25, 0.25, 0.25, 0.25]]
    """
    letters, strings = _letters(alphabet), as_strings(sequences)[0]
    meanings = _meanings(letters)
    if len(lengths := set(map(len, strings))) > 1 or not strings[0]:
        raise InputError(
            f"The sequences must have one length, above 0. Theirs are {listing(sorted(lengths))}."
        )
    _check_letters(strings, letters)
    codes = np.zeros((128, len(letters)))
    for sign, meant in meanings.items():
        codes[[ord(sign), ord(sign.lower())]] = [(letter in meant) / len(meant) for letter in letters]
    return codes[np.frombuffer("".join(strings).encode(), np.uint8).reshape(len(strings), -1)]


def _letters(alphabet: Any) -> str:
    letters = _ALPHABETS.get(str(alphabet).lower(), str(alphabet))
    if not (letters.isascii() and letters.isupper() and 1 < len(letters) == len(set(letters))):
        raise unknown("alphabet", alphabet, _ALPHABETS)
    return letters


def _any_letter(letters: str) -> str:
    return "N" if set(letters) <= set("ACGTU") else "X"


def _meanings(letters: str) -> dict[str, str]:
    several = _BASES if _any_letter(letters) == "N" else _RESIDUES
    meanings = {sign: meant.replace("T", "U") if "U" in letters else meant for sign, meant in several.items()}
    known = {sign: meant for sign, meant in meanings.items() if set(meant) <= set(letters)}
    return known | {_any_letter(letters): letters} | {letter: letter for letter in letters}


def _check_letters(strings: list[str], letters: str) -> None:
    allowed = set("".join(_meanings(letters)) + "".join(_meanings(letters)).lower())
    for i, one in enumerate(strings):
        if strange := set(one) - allowed:
            raise InputError(
                f"Sequence {i} has {listing(sorted(strange))}, which is not in the alphabet {letters}."
            )


def sequence_parts(model: Model, X: Any, alphabet: str) -> Parts:
    """``X`` is strings, a table with a letter in each column, or one-hot codes."""
    letters, source = _letters(alphabet), model.source
    inputs = getattr(first_step(source), "n_features_in_", None)
    if not holds_strings(X):
        if np.ndim(X) > 2 or all(dtype.kind in "biuf" for dtype in pd.DataFrame(unpack("X", X)[0]).dtypes):
            return _coded(model, *as_array("X", X), letters)
        return _lettered(model, X, letters)
    strings, feed = as_strings(X)
    _check_letters(strings, letters)
    if inputs == len(strings[0]):
        return _lettered(model, np.array([list(one) for one in strings], object), letters)
    if inputs is not None or is_module(source):
        cells = one_hot(strings, letters)
        kernels = (part.shape for part in getattr(source, "parameters", tuple)() if part.ndim > 1)
        first: Any = next(kernels, ())  # a first convolution takes the letters as its channels
        channels = len(first) == 3 and first[1] == len(letters)
        try:
            parts = _coded(model, cells.swapaxes(1, 2) if channels else cells, None, letters)
        except ModelError:  # the module may turn its input round itself
            parts = _coded(model, cells if channels else cells.swapaxes(1, 2), None, letters)
        parts.views = _views(strings)
        return parts
    sign = _any_letter(letters)
    plain = StringParts(model, _views(strings), sign.lower() if strings[0].islower() else sign, feed)
    plain.notes.append(
        f"The model takes strings, so a hidden position is the letter {sign}, and the model decides what "
        "that means. For a uniform code, explain the model behind its encoding."
    )
    return plain


def _views(strings: list[str]) -> list[View]:
    return [View(kind="sequence", text=one) for one in strings]


def _coded(model: Model, cells: Any, feed: Any, letters: str) -> ArrayParts:
    count = len(letters)
    flat, lengthwise = cells.ndim == 2, cells.ndim == 3 and cells.shape[2] != count
    shaped = cells.swapaxes(1, 2) if lengthwise else cells
    if flat and not cells.shape[1] % count:
        shaped = cells.reshape(len(cells), -1, count)
    if shaped.shape[2:] != (count,) or shaped.min() < 0 or (shaped.sum(axis=2) > 1.001).any():
        raise InputError(
            f"X of shape {cells.shape} holds no one-hot codes of {count} letters. They are (sequences, "
            "length, letters), (sequences, letters, length), or the first of these with its last two axes "
            "flattened."
        )
    signs = np.array([*letters, _any_letter(letters)])
    strings = [
        "".join(row) for row in signs[np.where(shaped.max(axis=2) > 0.99, shaped.argmax(axis=2), count)]
    ]
    places = np.arange(shaped.shape[1])
    layout = np.repeat(places, count) if flat else places[None] if lengthwise else places[:, None]
    uniform, fills = np.full([1] * cells.ndim, 1 / count), np.zeros((len(cells), 1), np.intp)
    if cells.dtype.kind != "f":
        cells, feed = cells.astype(np.float32), None
    return ArrayParts(model, cells, layout[None], uniform, fills, _FILL, _views(strings), feed)


def _lettered(model: Model, X: Any, letters: str) -> Parts:
    """The mean code of one row for each letter is the uniform one. The encoder's own N is just a category."""
    if not split(model.source)[0]:
        raise InputError(
            "A uniform code needs a Pipeline with an encoder. Without alphabet, this is a table."
        )
    given = unpack("X", X)[0]
    cells = np.asarray(given, object)
    if not all(isinstance(cell, str) and len(cell) == 1 for cell in cells.flat):
        raise InputError("Each cell of X must hold one letter. Pass a column of whole sequences as a list.")
    strings = ["".join(row) for row in cells]
    _check_letters(strings, letters)
    signs = list(letters.lower() if strings[0].islower() else letters)
    rows = np.repeat(np.array(signs, object)[:, None], cells.shape[1], axis=1)
    parts = table_parts(model.source, X, rows, model.scale, None, "mode", "mean", None, 0).parts
    parts.views, parts.fill, parts.background = _views(strings), _FILL, parts.background[:0]
    return parts
