"""Where the table is among a file's rows: titles, the names, and the questions' wording."""

import html
import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from whyso.core.errors import InputError
from whyso.tables.answers import MISSING
from whyso.tables.options import Reading
from whyso.tables.spelling import key, tidy

HEAD_ROWS = 100
_FIGURE = re.compile(r"[-+($€£\u2212 ]*\.?\d[-+\d.,:/' eET]*[%$€£)Z]?")
_NO_WORDING = ("", "Response", "Open-Ended Response")


@dataclass(frozen=True)
class Layout:
    names: list[str]
    """Blank where the file has none."""
    wording: list[str]
    start: int
    """How many rows come before the data."""
    notes: list[str]
    header: list[str]
    """The row of names, as it was typed."""


def layout(path: Path, head: list[list[str]], reading: Reading) -> Layout:
    """``head`` holds the file's first rows, empty ones too."""
    width = max(map(len, head), default=0)
    rows = [[tidy(cell) for cell in row] + [""] * (width - len(row)) for row in head]
    header = reading.get("header")
    if not any(map(any, rows)):
        raise InputError(f"{path} has no rows.")
    if header == 0:
        top = _header_row(rows) if len(set(map(len, filter(None, head)))) > 1 else 0  # a title is narrower
        width = max(map(len, head[top:]))
        return Layout([f"column {j + 1}" for j in range(width)], [""] * width, top, [], [])
    if header and not any(map(any, rows[header - 1 : header])):
        raise InputError(f"Row {header} of {path} is empty, and cannot be the header.")
    top = header - 1 if header else _header_row(rows)
    filled = [i for i in range(top + 1, len(rows)) if any(rows[i])]
    names, below = rows[top], [rows[i] for i in filled]
    extra = reading.get("wording_rows")
    extra = _wording_rows(names, below, reading) if extra is None else extra
    titled = header is None and any(map(any, rows[:top]))
    if header is None and not extra and _is_data(names, below, titled):
        raise InputError(
            f"Row {top + 1} of {path} looks like data, not like the columns' names. Give the names' row with "
            "header (--header 1), or 0 if there is none."
        )
    notes = [f"The names are in row {top + 1}; what stands above them is left out."] * titled
    used = [j for j in range(width) if any(row[j] for row in (names, *below))]
    if header is None and not extra and 2 * sum(not names[j] for j in used) >= max(len(used), 3):
        raise InputError(
            f"Row {top + 1} of {path} names only a few of the columns. Give the names' row with "
            "header (--header)."
        )
    if not (extra and below):
        return Layout(names, [""] * width, top + 1, notes, head[top])
    start = filled[:extra][-1] + 1
    notes.append(f"The data start in row {start + 1}; the rows before it describe the columns.")
    second = [""] * width if '"ImportId"' in "".join(below[0]) else below[0]
    return Layout(*_described(names, second), start, notes, head[top])


def _header_row(rows: list[list[str]]) -> int:
    """The first row that is neither empty, nor a title, nor a line such as "Exported by, Ann"."""
    filled = [[j for j, cell in enumerate(row) if cell] for row in rows]
    for i, cells in enumerate(filled):
        later = filled[i + 1 :]
        widest = max(later, key=len, default=[])
        if not cells or (rows[i][cells[0]].startswith("#") and len(cells) < len(widest)):
            continue
        if len(cells) < len(widest) - 1 and not later[0]:  # narrower than the table, and apart from it
            continue
        title = len(cells) == 1 and len(widest) > 1 and (cells[0] <= widest[0] or len(widest) > 2)
        # Lines of a label and its value often come as a block, with an empty row below it.
        apart = next((row for row in later if len(row) not in (1, 2)), None) == []
        detail = len(cells) == 2 and cells[1] == cells[0] + 1 and len(widest) > (2 if apart else 4)
        if not (title or detail):
            return i
    return next(i for i, cells in enumerate(filled) if cells)


def _standing(row: list[str], below: list[list[str]]) -> list[str]:
    """For each cell, whether it is a "figure" or an "answer" like those below it, or "foreign" among them."""
    found = []
    for j, cell in enumerate(row):
        others = [other[j] for other in below if other[j].casefold() not in MISSING]
        figures = sum(bool(_FIGURE.fullmatch(other)) for other in others) > 0.8 * len(others)
        if cell.casefold() in MISSING:
            found.append("")
        elif figures:
            found.append("figure" if _FIGURE.fullmatch(cell) else "answer" if cell in others else "foreign")
        elif key(cell) in map(key, set(others)):
            found.append("answer")
        else:
            asks = cell.endswith("?") or cell.count(" ") > 2 + max((o.count(" ") for o in others), default=0)
            found.append("foreign" if asks and 3 * len(set(others)) <= len(others) else "")
    return found


def _is_data(names: list[str], below: list[list[str]], titled: bool) -> bool:
    """Whether the supposed names look like the cells below them."""
    standing = _standing(names, below)
    figures = [name for name, kind in zip(names, standing, strict=True) if kind == "figure"]
    if "foreign" in standing:
        return False
    if titled and standing.count("answer") + len(figures) >= max(1, sum(map(bool, names)) / 2):
        return len(figures) < 3 or not _counts_up(figures)
    if len(figures) == 1:
        j = names.index(figures[0])
        return "answer" in standing or (
            len(names) > 1 and all(names) and any(row[j] == names[j] for row in below)
        )
    return bool(figures) and not _counts_up(figures)


def _counts_up(names: list[str]) -> bool:
    """Columns may be called 0, 1, 2 or by their years, dates or wavelengths."""
    places = [(len(name.partition(".")[0]), name) for name in names]
    if len(names) > 5:
        return all(a < b for a, b in pairwise(places)) or all(a > b for a, b in pairwise(places))
    steps = {int(b) - int(a) for a, b in pairwise(names)} if all(map(str.isdecimal, names)) else set()
    return len(steps) == 1 and min(steps) > 0 and (steps == {1} or len(names) > 2 or len(names[0]) == 4)


def _wording_rows(names: list[str], below: list[list[str]], reading: Reading) -> int:
    for i, row in enumerate(below[:2]):
        if any(cell.startswith(('{"ImportId"', "{'ImportId'")) for cell in row):  # Qualtrics
            return i + 1
    if len(below) < 2:
        return 0
    codes = {key(code) for _, some in reading.get("missing", ()) for code in some}
    second = ["" if key(cell) in codes else cell for cell in below[0]]
    standing = _standing(second, below[1:])
    if any(cell in _NO_WORDING[1:] and kind != "answer" for cell, kind in zip(second, standing, strict=True)):
        return int(not second[0] or not {"figure", "answer"} & set(standing))  # SurveyMonkey
    if key(names[0]).replace(" ", "") == "respondentid" and not second[0] and any(second):
        return 1
    return int(standing.count("foreign") > 1 and not {"figure", "answer"} & set(standing))


def _described(first: list[str], second: list[str]) -> tuple[list[str], list[str]]:
    """Names and wording from two rows. A question that spans columns stands only above the first of them."""
    parts = ["" if cell in _NO_WORDING else cell for cell in second]
    spanned = list(first)
    for j in range(1, len(first)):
        spanned[j] = first[j] or spanned[j - 1]
    both = [
        " - ".join(filter(None, (question, part))) if own or sub else ""
        for own, sub, question, part in zip(first, second, spanned, parts, strict=True)
    ]
    used = [j for j, whole in enumerate(both) if whole]
    times = Counter(spanned[j] for j in used)
    if len(times) == len(used) and all(first[j] for j in used):
        if set(second) & set(_NO_WORDING[1:]):
            return first, [_plain(whole) for whole in both]
        return first, [_plain(part) for part in parts]
    if len({parts[j] for j in used} - {""}) == len(used):  # names of groups above those of the columns
        return parts, [_plain(whole) for whole in both]
    names = [own if own and times[own] == 1 else whole for own, whole in zip(first, both, strict=True)]
    return names, [_plain(whole) for whole in both]


def _plain(wording: str) -> str:
    wording = re.sub(r"(?i)</?(span|font|b|i|u|em|strong)(\s[^<>]*)?>", "", wording)
    return tidy(html.unescape(re.sub(r"(?i)</?(br|p|div)(\s[^<>]*|/)?>", " ", wording)))
