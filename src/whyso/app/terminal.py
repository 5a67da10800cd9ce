"""Plain text for the terminal."""

import re
import shutil
import sys
import textwrap
from typing import TextIO

_CONTROLS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def say(line: str = "", stream: TextIO | None = None) -> None:
    """Print a line in which a user's text can neither steer the terminal nor fail to be encoded."""
    stream = stream or sys.stdout
    encoding = stream.encoding or "utf-8"
    print(_CONTROLS.sub(" ", line).encode(encoding, "replace").decode(encoding), file=stream)


def paragraph(text: str, lead: str = "") -> None:
    width = max(len(lead) + 30, min(shutil.get_terminal_size().columns, 120))
    indent = {"initial_indent": lead, "subsequent_indent": " " * len(lead)}
    say(textwrap.fill(text, width, break_on_hyphens=False, **indent))  # type: ignore[arg-type]
