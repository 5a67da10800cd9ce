"""A column of text as the numbers, truth values or answers that it spells."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from whyso.core.errors import InputError

MISSING = ["", "?", "na", "n/a", "#n/a", "nan", "<na>", "null"]
_NUMBER = r"^[+-]?((\d+\.?\d*|\.\d+)([eE][+-]?\d+)?|[iI]nf)$"
_DRESSED_NUMBER = r"^[(+\-−]?[$€£]? ?[+\-−]?\d+([.,'’ \x{a0}\x{202f}]\d{3})*([.,]\d+)? ?[%$€£)]?$"  # noqa: RUF001


def typed(name: str, cells: Any, decimal_comma: bool) -> pd.Series:
    """``cells`` is an Arrow column of trimmed text. Each distinct text is looked at once."""
    coded = cells.combine_chunks().dictionary_encode()
    texts, codes = coded.dictionary, coded.indices.to_numpy()

    def matches(pattern: str, among: Any = texts) -> Any:
        return pc.match_substring_regex(among, pattern).to_numpy(zero_copy_only=False)

    lower = pc.utf8_lower(texts)
    missing = pc.is_in(lower, pa.array(MISSING)).to_numpy(zero_copy_only=False)
    plain = pc.replace_substring(texts, ",", ".") if decimal_comma else texts
    grouped = matches(r"^[+-]?[1-9]\d{0,2}\.\d{3}$")
    if (
        decimal_comma
        and grouped.any()
        and (grouped == matches(r"\.")).all()
        and not (grouped | missing).all()
    ):
        raise InputError(
            f"Column {name!r} has {texts[int(grouped.argmax())].as_py()}: is that a decimal point, "
            "or does it separate thousands? Save the numbers with decimal commas and no points."
        )
    numbers = matches(_NUMBER, plain)
    if (numbers | missing).all():
        plain = pc.utf8_ltrim(pc.if_else(missing, "nan", plain), "+")
        whole = len(texts) and matches(r"^-?\d{1,18}$", plain).all()
        return pd.Series(plain.cast(pa.int64() if whole else pa.float64()).to_numpy()[codes])
    if set(lower[:3].to_pylist()) <= {"true", "false"} and len(texts) <= 2:
        return pd.Series(matches("^true$", lower)[codes])

    words = np.array(texts.to_pylist(), object)
    dressed = matches(_DRESSED_NUMBER) | numbers
    odd = ~(numbers | missing)
    mostly = dressed[codes].sum() >= 0.95 * (~missing)[codes].sum()
    if mostly and (dressed.sum() > 10 or odd[codes].sum() == 1):
        row = int(odd[codes].argmax())
        raise InputError(
            f"Column {name!r} holds numbers, but data row {row + 1:,} has {words[codes[row]]!r}. "
            "Write it as a plain number, or leave it blank."
        )
    if matches("^[A-Z]{2}$")[~missing].all() and (~missing).sum() > 2:
        missing &= words != "NA"  # Namibia, or North America
    words[missing] = np.nan
    return pd.Series(words).take(codes).reset_index(drop=True)
