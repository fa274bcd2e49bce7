"""Writing files so that a crash, a full disk or a second writer spoils nothing."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock
from safetensors import SafetensorError

from rlcourse.errors import UsageError

LOCK = ".lock"


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn a write that fails into an error that says what to do."""
    try:
        yield
    except (OSError, SafetensorError) as error:
        raise UsageError(
            f"Could not write {path}: {error}. Any earlier version of it is unharmed. "
            "Check the disk's free space and the folder's permissions."
        ) from None


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Write to the path that this yields; it takes the place of `path` once it is on the disk."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        with writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            yield partial
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
            partial.replace(path)
    finally:
        if partial.exists():
            partial.unlink()


def write_text(path: Path, text: str, encoding: str = "utf-8") -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding=encoding, errors="replace", newline="")


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    lock = filelock.FileLock(folder / LOCK)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise UsageError(
            f"Another run is writing to {folder}. Stop it, or choose another folder."
        ) from None
    except OSError as error:
        raise UsageError(
            f"Cannot write to {folder}: {error.strerror}. Choose another folder."
        ) from None
    try:
        yield
    finally:
        lock.release()
