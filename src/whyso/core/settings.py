"""How much of the machine whyso may use."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from whyso.core.errors import whole


@dataclass(frozen=True)
class Settings:
    threads: int
    memory_mb: int = 256
    progress: bool = True

    @property
    def cells(self) -> int:
        """The float64 cells of one batch: a thread holds about four arrays of this size at a time."""
        return max(1024, self.memory_mb * 2**20 // (32 * self.threads))


_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_DEFAULT = Settings(_CORES)
_current: ContextVar[Settings] = ContextVar("settings", default=_DEFAULT)


def settings() -> Settings:
    return _current.get()


@contextmanager
def configure(
    *, threads: int | None = None, memory_mb: int | None = None, progress: bool | None = None
) -> Iterator[None]:
    """Limit whyso inside a ``with`` block, for the calling thread. No setting changes a result.

    ``threads`` defaults to every core. ``memory_mb`` (256) caps the batches of mixed rows; the data and
    the result come on top. ``progress=False`` keeps long work silent.

    >>> import whyso
    >>> with whyso.configure(threads=1, memory_mb=64):
    ...     pass
    """
    now = settings()
    token = _current.set(
        Settings(
            now.threads if threads is None else whole("threads", threads, 1),
            now.memory_mb if memory_mb is None else whole("memory_mb", memory_mb, 1),
            now.progress if progress is None else progress,
        )
    )
    try:
        yield
    finally:
        _current.reset(token)
