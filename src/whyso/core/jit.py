"""Numba kernels, compiled once per machine."""

import threading
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from whyso.core.progress import announce

Function = TypeVar("Function", bound=Callable[..., Any])

# Fused multiply-add only: the other fast-math flags would drop NaN and reorder the exponential's rounding.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"contract"},
    "no_cfunc_wrapper": True,
}
_announced = threading.Lock()


def kernel(function: Function) -> Function:
    """Compile ``function`` at its first call. It releases the GIL.

    Numba keeps the code beside the source, or in the user's cache folder if the install is read-only. It
    notices changes to a kernel's own file only, so a kernel calls no kernel from another file.
    """
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # no folder is writable: compile in every process
        return cast(Function, numba.njit(**_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """An `inner` kernel that is called so often that passing its arrays would cost more than its work."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function))


def inner(function: Function) -> Function:
    """A kernel that only kernels call. Without an entry for Python it compiles much faster."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


class _Announcer(event.Listener):  # type: ignore[misc]
    def on_start(self, started: Any) -> None:
        ours = started.data["dispatcher"].py_func.__module__.startswith("whyso.")
        if ours and _announced.acquire(blocking=False):
            announce("compiling kernels for this machine; this takes a few seconds, once")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
