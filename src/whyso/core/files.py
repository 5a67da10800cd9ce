"""Writing a file so that a failure leaves the earlier one whole."""

import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from whyso.core.errors import InputError


@contextmanager
def failing(verb: str, path: str | os.PathLike[str]) -> Iterator[None]:
    """Inside the block, an error of the system is an `InputError` that names the file."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot {verb} {path}: {error.strerror or error}.") from error


@contextmanager
def replacing(path: str | os.PathLike[str], suffix: str | None = None) -> Iterator[Path]:
    """A draft to write, which takes the place of ``path`` when the block ends well.

    It has the ending of ``path``, or ``suffix``.
    """
    target = Path(path).resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}{suffix or target.suffix}")
    with failing("write", path):
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def check_free(path: Path, overwrite: bool, inputs: Iterable[Path | None]) -> None:
    """Refuse, before any work, an output that would replace something or that cannot be written."""
    if path.exists() and any(one and one.exists() and path.samefile(one) for one in inputs):
        raise InputError(f"{path} is an input of this command. Choose another place for the output.")
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists already. Choose another place with --out, or add --overwrite.")
    folder = next(parent for parent in path.resolve().parents if parent.exists())
    if path.is_dir() or not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"Cannot write {path}: it must be a file in a folder that you may write to.")
