"""Progress of long work, on standard error: a bar in a terminal, an occasional line anywhere else."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from whyso.core.settings import settings

QUIET_SECONDS = 2.0
"""Work that ends sooner shows nothing."""
LINE_SECONDS = 10.0
_terminal = threading.Lock()  # one bar at a time; work in other threads prints lines


class _Meter:
    def __init__(self, label: str, total: float) -> None:
        self.label, self.total, self.done = label, max(total, 1), 0.0
        self.start = self.due = 0.0
        self.early = 0.0
        self.lock = threading.Lock()
        self.bar: Any = None

    def advance(self, amount: float) -> None:
        with self.lock:
            self.done += amount
            now = time.monotonic()
            if not self.early:  # the first step may include compiling, so the pace is taken from the others
                self.early, self.start, self.due = self.done, now, now + QUIET_SECONDS
            elif now >= self.due and self.early < self.done < self.total:
                self._show(now, self.done / self.total)

    def _show(self, now: float, share: float) -> None:
        if self.bar is None and sys.stderr.isatty() and _terminal.acquire(blocking=False):
            from rich.console import Console
            from rich.progress import Progress

            self.bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
            self.bar.add_task(self.label, total=1.0, completed=share)
            self.bar.start()
        if self.bar is not None:
            self.bar.update(self.bar.task_ids[0], completed=share)
            self.due = now + 0.1
            return
        left = (now - self.start) * (self.total - self.done) / (self.done - self.early)
        wait = f"{left:.0f} s" if left < 120 else f"{left / 60:.0f} min"
        announce(f"{self.label} {share:.0%}, about {wait} left")
        self.due = now + max(LINE_SECONDS, (now - self.start) / 4)

    def close(self) -> None:
        if self.bar is not None:
            self.bar.stop()
            _terminal.release()


_meter: ContextVar[_Meter | None] = ContextVar("meter", default=None)


def announce(message: str) -> None:
    if settings().progress:
        print(f"whyso: {message}", file=sys.stderr, flush=True)


@contextmanager
def progress(label: str, total: float) -> Iterator[None]:
    """Measure the work inside the block, which reports ``total`` units through `advance`."""
    meter = _Meter(label, total) if settings().progress else None
    token = _meter.set(meter)
    try:
        yield
    finally:
        _meter.reset(token)
        if meter:
            meter.close()


def advance(amount: float) -> None:
    if meter := _meter.get():
        meter.advance(amount)
