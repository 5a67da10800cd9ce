"""Plain text for the terminal."""

import re
import shutil
import sys
import textwrap
from collections.abc import Iterable
from typing import Any, TextIO

_SHOWN_NAMES, _SHOWN_FINDINGS = 12, 12
_CONTROLS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def say(line: str = "", stream: TextIO | None = None) -> None:
    """Print a line in which a user's text can neither steer the terminal nor fail to be encoded."""
    stream = stream or sys.stdout
    encoding = stream.encoding or "utf-8"
    print(_CONTROLS.sub(" ", line).encode(encoding, "replace").decode(encoding), file=stream)


def paragraph(text: str, lead: str = "") -> None:
    width = max(len(lead) + 30, min(shutil.get_terminal_size().columns, 120))
    indent = {"initial_indent": lead, "subsequent_indent": " " * len(lead)}
    say(textwrap.fill(text, width, break_on_hyphens=False, **indent))  # type: ignore[arg-type]


def cut(name: Any, room: int) -> str:
    """The middle goes, since questions often differ only at their ends."""
    text = str(name)
    return text if len(text) <= room else f"{text[: room // 2 - 2]}...{text[-(room - room // 2 - 1) :]}"


def readings(columns: Iterable[tuple[Any, str]]) -> None:
    """Say how each column was read, with those that were read alike on one line."""
    alike: dict[str, list[str]] = {}
    for name, reading in columns:
        alike.setdefault(reading, []).append(cut(name, 40))
    say("\nHow the columns were read")
    for reading, names in alike.items():
        more = f" and {len(names) - _SHOWN_NAMES:,} more" * (len(names) > _SHOWN_NAMES)
        paragraph(f"{', '.join(names[:_SHOWN_NAMES])}{more}: {reading}", "  - ")


def print_findings(findings: Any, rest: str) -> None:
    """The first of a frame of findings. ``rest`` says where the others are."""
    shown = findings.head(_SHOWN_FINDINGS)
    names = [cut(name, 28) for name in shown.index]
    for name, (_, row) in zip(names, shown.iterrows(), strict=True):
        paragraph(row["explanation"], f"  {name:{max(map(len, names))}}  {row['verdict']:12}  ")
    if len(findings) > len(shown):
        say(f"  and {len(findings) - len(shown):,} more {rest}")
