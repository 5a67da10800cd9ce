"""What a user may say about how a table is to be read, as one plain value that JSON can hold."""

import codecs
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any, TypedDict, cast

from whyso.core.errors import InputError, unknown, whole
from whyso.tables.spelling import key, match


class Reading(TypedDict, total=False):
    """`whyso.read_table` describes each."""

    sheet: str | int | None
    header: int | None
    wording_rows: int | None
    encoding: str | None
    delimiter: str | None
    decimal: str | None
    dates: str | None
    missing: Any
    order: Any
    text: Any


_CHOICES = {"decimal": (".", ","), "dates": ("dmy", "mdy")}


def checked(reading: Mapping[str, Any]) -> Reading:
    """The options that were given. ``missing`` and ``order`` become lists of [column or pattern, texts]."""
    given: dict[str, Any] = {}
    for option, value in reading.items():
        if option not in Reading.__annotations__:
            raise unknown("option", option, Reading.__annotations__)
        if value is None or value is False:
            continue
        if option in _CHOICES and value not in _CHOICES[option]:
            raise InputError(f"{option} must be {' or '.join(map(repr, _CHOICES[option]))}, got {value!r}.")
        match option:
            case "header" | "wording_rows":
                value = whole(option, value, 0)
            case "sheet" if not isinstance(value, str):
                value = whole(option, value, 1)
            case "delimiter":
                value = "\t" if value in ("tab", r"\t") else value
                if not (isinstance(value, str) and len(value.encode()) == 1 and value not in '"\r\n'):
                    raise InputError(f"delimiter must be one character, or 'tab', got {value!r}.")
            case "encoding":
                try:
                    b"    ".decode(codecs.lookup(value).name, "ignore")
                except (LookupError, TypeError):
                    raise InputError(f"There is no encoding {value!r}. Try one like 'cp1250'.") from None
            case "missing" | "order":
                value = _rules(value)
            case "text" if value is not True:
                value = _texts(value)
        if value != []:
            given[option] = value
    if given.get("header") == 0 and given.get("wording_rows"):
        raise InputError("wording_rows counts rows below the names, and header=0 says that there are none.")
    return cast(Reading, given)


def _several(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


def as_list(values: Any) -> list[Any]:
    """For an argument that takes one value or any collection of them."""
    return list(values) if _several(values) else [values]


def _texts(values: Any) -> list[str]:
    return [str(value) for value in as_list(values)]


def _rules(value: Any) -> list[list[Any]]:
    items = as_list(value.items() if isinstance(value, Mapping) else value)
    if isinstance(value, Mapping) or all(_several(it) and len(it) == 2 and _several(it[1]) for it in items):
        return [[str(column), _texts(values)] for column, values in items]
    return [["*", _texts(one)] for one in (items if all(map(_several, items)) else [items])]


def columns_named(typed: str, names: Sequence[Any]) -> list[Any]:
    """One column by its name, or all that fit a pattern in which ``*`` stands for anything."""
    if "*" in typed and typed not in names:
        pattern = key(typed).replace("[", "[[]").replace("?", "[?]")
        if found := [name for name in names if fnmatchcase(key(name), pattern)]:
            return found
    return [match("column", typed, names)]


def refuse_idle(reading: Reading, options: Iterable[str], source: str) -> None:
    if idle := [option for option in options if option in reading]:
        raise InputError(f"{idle[0]} (--{idle[0].replace('_', '-')}) has no meaning for {source}.")
