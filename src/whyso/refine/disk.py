"""Writing so that a crash or a full disk leaves either the old state or the new one."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from whyso.core.errors import InputError
from whyso.core.files import failing

FORMAT = 1


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def fingerprint(path: Path) -> str:
    with failing("read", path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def plain(value: Any) -> Any:
    """A user's name or answer as a JSON value: itself where it can be, and else its text."""
    value = value.item() if isinstance(value, np.generic) else value
    return value if value is None or isinstance(value, str | int | float) else str(value)


def as_json(content: Any, indent: int | None = 1) -> str:
    return json.dumps(content, indent=indent, default=plain) + "\n"


def read_json(path: Path, newest: int = FORMAT) -> Any:
    try:
        with failing("read", path):
            content = json.loads(path.read_bytes())
    except json.JSONDecodeError as error:
        raise InputError(f"{path} is damaged ({error}). Restore it from a copy.") from error
    if content.get("format", newest) > newest:
        raise InputError(f"{path} was made by a newer whyso (format {content['format']}). Upgrade.")
    return content


def sync(path: Path) -> None:
    """Wait until a file, or a folder's list of names, is on the disk."""
    if path.is_dir() and os.name == "nt":
        return  # Windows opens no folders
    handle = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)


@contextmanager
def whole_folder(path: Path) -> Iterator[Path]:
    """A draft to fill, which becomes ``path`` at once or not at all. The caller holds a lock."""
    draft = path.with_name(".draft")
    with failing("write", path):
        shutil.rmtree(draft, ignore_errors=True)  # a killed process may have left one
        try:
            draft.mkdir(parents=True)
            yield draft
            for part in (*draft.iterdir(), draft):
                sync(part)
            draft.rename(path)
            sync(path.parent)
        finally:
            shutil.rmtree(draft, ignore_errors=True)


@contextmanager
def locked(path: Path, seconds: float, busy: str) -> Iterator[None]:
    """One thread of one process at a time. The system lifts the lock of a process that dies."""
    lock = FileLock(path)
    with failing("write", path.parent):
        try:
            lock.acquire(seconds, poll_interval=0.005)
        except Timeout:
            raise InputError(busy) from None
    try:
        yield
    finally:
        lock.release()
