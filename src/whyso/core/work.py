"""Tasks on all cores, stopped promptly by an error or Ctrl-C."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from typing import Any, TypeVar

from whyso.core.settings import settings

Task = TypeVar("Task")
Answer = TypeVar("Answer")

_stop: ContextVar[threading.Event | None] = ContextVar("stop", default=None)
_blas_lock = threading.Lock()
_blas_limits: list[Any] = []


def checkpoint() -> None:
    """End a worker's task if its run has been stopped. Call this at least about once a second."""
    stop = _stop.get()
    if stop is not None and stop.is_set():
        raise CancelledError


def run(work: Callable[[Task], Answer], tasks: Sequence[Task], *, parallel: bool = True) -> list[Answer]:
    """``work`` of every task, in order. A run inside another run's worker stays on that worker."""
    threads = min(settings().threads, len(tasks))
    answers: list[Any] = [None] * len(tasks)
    queue = enumerate(tasks)
    lock = threading.Lock()

    def drain() -> None:
        while True:
            checkpoint()
            with lock:
                turn = next(queue, None)
            if turn is None:
                return
            answers[turn[0]] = work(turn[1])

    if not parallel or threads < 2 or _stop.get() is not None:
        drain()
        return answers

    stop = threading.Event()

    def worker() -> None:
        _stop.set(stop)
        drain()

    # A pool per run, so that no thread outlives a call and a forked process inherits none.
    with single_blas(), ThreadPoolExecutor(threads, "whyso") as pool:
        try:
            waiting = {pool.submit(copy_context().run, worker) for _ in range(threads)}
            while waiting:
                done, waiting = wait(waiting, 0.2, FIRST_EXCEPTION)
                for future in done:
                    future.result()
        finally:
            stop.set()
    return answers


@cache
def _thread_pools() -> Any:
    import scipy.linalg  # noqa: F401  # SciPy brings a BLAS of its own, which must be loaded to be found
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def single_blas() -> Iterator[None]:
    """Keep BLAS on one thread, so that it does not compete with whyso's own.

    The limit holds for the whole process, so the first block to enter sets it and the last one lifts it.
    """
    with _blas_lock:
        _blas_limits.append(None if _blas_limits else _thread_pools().limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _blas_lock:
            if limit := _blas_limits.pop():
                limit.restore_original_limits()
