"""A study's log: one line of JSON for each decision, only ever added to."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from whyso.core.errors import InputError
from whyso.core.files import failing
from whyso.refine.disk import as_json, locked, now, sync

Entry = dict[str, Any]


class Log:
    def __init__(self, folder: Path) -> None:
        self.path = folder / "decisions.jsonl"

    def _lines(self) -> bytes:
        """A last line without its end is being written, or was cut short. It was never confirmed."""
        with failing("read", self.path):
            content = self.path.read_bytes()
        return content[: content.rfind(b"\n") + 1]

    def read(self) -> list[Entry]:
        entries = []
        for number, line in enumerate(self._lines().splitlines(), 1):
            try:
                entries.append(json.loads(line))
                whole = entries[-1]["number"] == number
            except (ValueError, KeyError, TypeError):
                whole = False
            if not whole:
                raise InputError(f"Line {number} of {self.path} is damaged. Restore the file from a copy.")
        return entries

    @contextmanager
    def adding(self) -> Iterator[Callable[[Entry], None]]:
        """Nobody else adds during the block. What it adds is on the disk when it ends, or else none of it."""
        new: list[Entry] = []
        with locked(self.path.with_name(".decisions.lock"), 30, f"Another program keeps {self.path} locked."):
            yield new.append
            if new:
                self._append(new)

    def _append(self, entries: list[Entry]) -> None:
        before = self._lines()
        numbered = enumerate(entries, before.count(b"\n") + 1)
        text = "".join(as_json({"number": number, "time": now()} | entry, None) for number, entry in numbered)
        with failing("save the decision in", self.path), self.path.open("r+b", buffering=0) as file:
            try:
                file.truncate(file.seek(len(before)))
                rest = memoryview(text.encode())
                while rest:
                    rest = rest[file.write(rest) :]
                sync(self.path)
            except BaseException:
                file.truncate(len(before))
                raise
