"""A column of text as the numbers, dates, truth values or answers that it spells."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from whyso.core.arrays import Bools
from whyso.core.errors import InputError, listing
from whyso.tables import answers
from whyso.tables.cells import FEW, Column, Habits, Texts
from whyso.tables.dates import day_orders, read_dates
from whyso.tables.figures import Figures, matches
from whyso.tables.limits import MOST_LEVELS
from whyso.tables.scales import known_order


def read_column(column: Texts, habits: Habits, verbatim: bool) -> Column:
    """``verbatim`` leaves answers and dates as they are spelt."""
    try:
        if column.missing.all():
            return _column(column, np.full(len(column.texts), np.nan), [], {})
        if column.dated.any() and (habits.dates or not verbatim) and _holds(column, "dates", column.dated):
            return _dates(column, habits)
        if column.figures and (numbers := _numbers(column, column.figures, habits)):
            return numbers
    except InputError as problem:
        return Column(read_answers(column, verbatim=True).values, problem=problem)
    return read_answers(column, verbatim)


def _refuse(column: Texts, kind: str, odd: Bools, advice: str) -> InputError:
    row = int(odd[column.rows].argmax())
    place = column.tally.places[row] if column.tally else f"data row {row + 1:,}"
    return InputError(
        f"Column {column.name!r} holds {kind}, but {place} has "
        f"{column.texts[column.rows[row]].as_py()[:60]!r}. {advice}"
    )


def _holds(column: Texts, kind: str, fits: Bools) -> bool:
    """Whether all texts fit. If nearly all do, the others are mistakes and not answers."""
    odd = ~(fits | column.missing)
    if not odd.any():
        return True
    good, bad = column.counts[fits].sum(), column.counts[odd].sum()
    varied = fits.sum() > FEW
    rare = good >= 19 * bad and (varied or column.counts[odd].max() == 1)
    lone = (bad == 1 and good > 2) or (varied and odd.sum() == 1)
    if rare or lone:
        bands = not varied and known_order(column.texts.filter(~column.missing).to_pylist())
        if not (bands and matches(column.texts.filter(odd), r"^[^\pL]*$| ").all()):  # 1, 2, 3, 4+
            raise _refuse(
                column,
                kind,
                odd,
                "Correct it, name it as a missing code (--missing), or read the column as text (--text).",
            )
    return False


def _unit(column: Texts, found: Figures) -> tuple[str, Bools]:
    """The commonest unit, and which texts are numbers with that or with none."""
    singular = pc.replace_substring_regex(pc.utf8_lower(found.units), "(..)s$", r"\1")
    which, bare = singular.dictionary_encode().indices.to_numpy(), matches(found.units, "^$")
    rows = np.bincount(which, column.counts * (found.valid & ~bare))
    usual = which == rows.argmax() if rows.any() else np.zeros(len(bare), bool)
    unit = found.units[int(usual.argmax())].as_py() if rows.any() else ""
    if unit.isalpha() and 2 * rows.max() < column.counts[found.valid].sum():  # one "5 million" is no unit
        usual, unit = np.zeros(len(bare), bool), ""
    fits = found.valid & (bare | usual)
    if (
        (found.valid | column.missing).all()
        and (found.valid & ~fits).any()
        and found.valid.sum() > 2 * FEW
        and np.count_nonzero(rows) < 4  # more are the letters of codes, as in 1234 AB
    ):
        raise _refuse(column, "numbers in one unit", found.valid & ~fits, "Convert it, or use --text.")
    return unit, fits


def _numbers(column: Texts, found: Figures, habits: Habits) -> Column | None:
    unit, fits = _unit(column, found)
    dots = matches(column.texts, r"^\.$")  # SAS and Stata write this for a missing number
    if not _holds(column, "numbers", fits | dots):
        return None
    column.missing |= dots
    mark = _mark(column, found, habits)
    values = found.read(mark)
    if unit == "%":  # beside 12%, a bare 0.5 may mean 50%
        bare = fits & matches(found.units, "^$")
        if (np.abs(values[bare]) <= 1).all() and (values[bare] % 1).any():
            fractions = bare & (values != values.round())
            raise _refuse(column, "percentages", fractions, "Write all with %, or none.")
    remarks = [f"in {unit}"] * bool(unit)
    remarks += ["decimal comma"] * bool(matches(found.digits, ",").any() and mark == ",")
    grouped = matches(found.digits, "[' ]|" + (r"\.\d{3}($|[.,])" if mark == "," else r",\d{3}($|[.,])"))
    remarks += ["thousands separators"] * bool((grouped & (np.abs(values) >= 1000)).any())
    if not column.missing.any() and matches(column.texts, r"^[+-]?\d{1,18}$").all():
        values = pc.utf8_ltrim(column.texts, "+").cast(pa.int64()).to_numpy()
    elif remarks and np.abs(values).max() < 2**53 and not (values % 1).any():
        values = values.astype(np.int64)
    plain = matches(column.texts.filter(fits), r"^[-+.\deE]+$").all() and not remarks
    return _column(column, values, remarks, {} if plain else {"decimal": mark, "unit": unit})


def _mark(column: Texts, found: Figures, habits: Habits) -> str:
    if habits.decimal:
        return habits.decimal
    if column.paired() and habits.delimiter != ";" and "," not in habits.marks:
        pair = column.texts.filter(matches(column.texts, ","))[0].as_py()
        raise InputError(
            f"Column {column.name!r} has {pair}: is that a number, or two choices? Give the decimal mark "
            "(--decimal ,), or read the column as text (--text)."
        )
    own, doubtful = found.marks(), column.texts.filter(found.doubtful)
    if not len(doubtful):
        return max(own, default=".")
    marks = own or habits.likely_marks(bool(matches(doubtful, ",").any()))
    if len(marks) != 1:
        raise InputError(
            f"Column {column.name!r} has {doubtful[0].as_py()}: does that mark start the decimals, or "
            "separate thousands? Give the decimal mark: --decimal . or --decimal ,"
        )
    return min(marks)


def _dates(column: Texts, habits: Habits) -> Column:
    texts = pc.if_else(column.missing, pa.scalar(None, pa.string()), column.texts)
    own = day_orders(texts)
    orders = {"dmy"} if own is None else {habits.dates} if habits.dates else own or habits.orders
    if len(orders) != 1:
        example = texts.filter(matches(texts, r"^\d\d?\D"))[0].as_py()
        raise InputError(
            f"Column {column.name!r} has dates such as {example}, and does not show whether the day or the "
            "month always comes first. Say which: --dates dmy or --dates mdy."
        )
    order = min(orders)
    values = read_dates(texts, order)
    if (wrong := np.isnat(values) & ~column.missing).any():
        raise _refuse(column, "dates", wrong, "Correct it, or see --dates, --missing and --text.")
    if own is None:
        return _column(column, values, [], {})
    return _column(column, values, [{"dmy": "day first", "mdy": "month first"}[order]], {"dates": order})


def read_answers(column: Texts, verbatim: bool, truths: bool = True) -> Column:
    if len(column.texts) > MOST_LEVELS:
        return Column(column.spelt(column.texts), remarks=_gap_remarks(column))
    counts: dict[str, int] = {}
    for text, count, missing in zip(
        column.texts.to_pylist(), column.counts.tolist(), column.missing, strict=True
    ):
        if not missing:
            counts[text] = counts.get(text, 0) + count
    verbatim |= len(counts) > max(100, len(column.cells) / 2)  # prose, or identifiers
    level: dict[str, Any] = {text: text for text in counts} if verbatim else answers.levels(counts)
    if truths and not column.missing.any() and {text.lower() for text in counts} <= {"true", "false"}:
        level = {text: text.lower() == "true" for text in counts}
    merged = [text for text, name in level.items() if name != text and isinstance(name, str)]
    merged = [text for text in merged if level[text] in counts]
    remarks = [", ".join(f"{text!r} as {level[text]!r}" for text in merged[:4])] * bool(merged)
    remarks += [f"{len(merged) - 4:,} more spellings joined"] * (len(merged) > 4)
    remarks += ["'NA' is an answer"] * ("NA" in counts)
    names = [level.get(text) for text in column.texts.to_pylist()]
    truth = any(isinstance(name, bool) for name in names)
    return Column(
        pd.Series(np.array(names)[column.rows])
        if truth
        else column.spelt(pa.array(names, pa.large_string())),
        dict(zip(column.raw.to_pylist(), names, strict=True)),
        remarks + _gap_remarks(column),
        warning=_mixture(column, list(counts)),
    )


def _mixture(column: Texts, texts: list[str]) -> str:
    if not column.figures or known_order(texts):
        return ""
    odd = ~(column.figures.valid | column.missing)
    if not 0 < odd.sum() <= min(5, column.figures.valid.sum()):
        return ""
    words = listing(column.texts.filter(odd).to_pylist(), 3)
    return (
        f"{column.name} is not read as numbers, because it has {words} among them. "
        "If that means no answer, use --missing."
    )


def _gap_remarks(column: Texts) -> list[str]:
    marks = sorted(set(column.texts.filter(column.missing).to_pylist()) - {""})
    return [f"missing: {listing(marks, 4)}"] * bool(marks)


def _column(column: Texts, values: Any, remarks: list[str], form: dict[str, str]) -> Column:
    """From one of ``values`` for each different text."""
    gaps = dict.fromkeys(column.raw.filter(column.missing).to_pylist())
    return Column(pd.Series(values[column.rows], copy=False), gaps, remarks + _gap_remarks(column), form)
