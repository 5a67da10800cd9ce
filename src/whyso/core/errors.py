"""whyso's errors, and the checks on arguments that many functions share."""

import difflib
from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any


class WhysoError(Exception):
    """The base of every error that whyso raises on purpose."""


class InputError(WhysoError, ValueError):
    """Data, a file or an argument cannot be used."""


class ModelError(WhysoError, ValueError):
    """The model cannot be called, or its answers cannot be explained."""


class UnknownName(InputError, KeyError):
    """A column, class or option is not among those that exist."""

    def __str__(self) -> str:
        return str(self.args[0])  # KeyError would put quotes around the message


def listing(items: Iterable[Any], most: int = 8) -> str:
    """The first few of ``items``, for a message."""
    items = list(items)
    shown = ", ".join(repr(item.item() if hasattr(item, "item") else item) for item in items[:most])
    return shown + (f" and {len(items) - most:,} more" if len(items) > most else "")


def unknown(what: str, name: Any, known: Iterable[Any]) -> UnknownName:
    """The error for a name that does not exist, with the nearest one that does."""
    by_spelling = {str(option).casefold(): option for option in known}
    near = difflib.get_close_matches(str(name).casefold(), by_spelling, n=1)
    if near:
        return UnknownName(f"There is no {what} {name!r}. Did you mean {listing([by_spelling[near[0]]])}?")
    return UnknownName(f"There is no {what} {name!r}. Choose from {listing(by_spelling.values(), 20)}.")


def locate(what: str, key: Any, names: Sequence[Any]) -> int:
    """The position of ``key`` in ``names``. An integer is a position unless the names are numbers too."""
    if key in names:
        return names.index(key)
    numbered = any(isinstance(name, int | float) for name in names)
    if isinstance(key, Integral) and not numbered and -len(names) <= int(key) < len(names):
        return int(key) % len(names)
    raise unknown(what, key, names)


def whole(name: str, value: Any, least: int) -> int:
    """``value`` as an int, if it is a whole number of at least ``least``."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, got {value!r}.")
    return int(value)
