"""An SPSS file, with its labels and missing codes."""

from pathlib import Path
from typing import Any

import pandas as pd
import pyreadstat

from whyso.core.errors import InputError
from whyso.tables import limits
from whyso.tables.cells import Column
from whyso.tables.scales import known_order
from whyso.tables.spelling import tidy


def read_spss(path: Path) -> tuple[dict[str, Column], dict[str, str]]:
    """The columns, and their wording."""
    limits.check_bytes(path, path.stat().st_size)
    try:
        about = pyreadstat.read_sav(str(path), metadataonly=True)[1]
        row_bytes = max(sum(about.variable_storage_width.values()), 1)
        limits.check_shape(path, about.number_rows or 0, about.number_columns)
        limits.check_bytes(path, (about.number_rows or 0) * row_bytes)
        # A file need not count its rows. Then one row past the limit is enough to refuse it.
        most = 0 if about.number_rows else limits.MOST_BYTES // row_bytes + 1
        frame, about = pyreadstat.read_sav(str(path), user_missing=True, row_limit=most)
    except pyreadstat.ReadstatError as error:
        raise InputError(f"Cannot read {path} as an SPSS file: {error}.") from None
    limits.check_bytes(path, len(frame) * row_bytes)
    wording = {name: tidy(label or "") for name, label in about.column_names_to_labels.items()}
    return {name: _column(values, about) for name, values in frame.items()}, wording


def _column(values: pd.Series, about: Any) -> Column:
    labels = about.variable_value_labels.get(values.name, {})
    spans = about.missing_ranges.get(values.name, ())
    seen = values.dropna().unique().tolist() if labels or spans else []
    codes = [code for code in seen if any(span["lo"] <= code <= span["hi"] for span in spans)]
    values = values.mask(values.isin(codes)) if codes else values
    spellings: dict[Any, Any] = dict.fromkeys([*codes, *(labels[code] for code in codes if code in labels)])
    remarks = [f"missing in SPSS: {', '.join(str(code).removesuffix('.0') for code in codes)}"] * bool(codes)
    answers = sorted(set(seen) - {*codes, ""})
    if not answers or not all(labels.get(code) for code in answers):
        if values.dtype.kind == "f" and (values % 1 == 0).all() and values.abs().max() < 2**53:
            values = values.astype("int64")
        elif pd.api.types.infer_dtype(values) == "date":
            values = pd.to_datetime(values)
        unused = any(code in labels for code in answers)
        return Column(values, spellings, remarks + ["only some of its codes have labels"] * unused)
    named = {code: tidy(labels[code]) for code in answers}
    levels, values = list(dict.fromkeys(named.values())), values.map(named)
    if about.variable_measure.get(values.name) == "ordinal" and not known_order(levels):
        values = values.astype(pd.CategoricalDtype(levels, ordered=True))
    return Column(values, spellings | named, [*remarks, "by its SPSS labels"])
