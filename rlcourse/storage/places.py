"""Chooses the folder of a run or a sweep that was given none."""

import atexit
import itertools
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

from rlcourse.errors import UsageError
from rlcourse.storage.files import LOCK, locked

LARGE = 100_000_000  # bytes
NOT_KEPT = "rlcourse-not-kept-"


@cache
def _temporary() -> Path:
    """Make and lock the folder of all runs with keep=False, which Python deletes as it exits."""
    _delete_abandoned()
    atexit.register((stack := ExitStack()).close)
    name = stack.enter_context(TemporaryDirectory(prefix=NOT_KEPT, ignore_cleanup_errors=True))
    stack.enter_context(locked(Path(name)))
    return Path(name)


def _delete_abandoned() -> None:
    """Delete the temporary folders of processes that were killed, whose locks are now free."""
    for lock in Path(gettempdir()).glob(f"{NOT_KEPT}*/{LOCK}"):
        if any(lock.parent.glob("*/")):  # while it is empty, its owner may be about to lock it
            with suppress(UsageError), locked(lock.parent):
                shutil.rmtree(lock.parent, ignore_errors=True)


def is_temporary(folder: Path) -> bool:
    """Say whether `folder` will be deleted when Python exits."""
    return bool(_temporary.cache_info().currsize) and folder.is_relative_to(_temporary())


def check_keep(out: str | Path | None, keep: bool) -> None:
    if out is not None and not keep:
        raise UsageError("keep=False uses a temporary folder, so it takes no out. Give only one.")


def numbered_folders(name: str, keep: bool) -> Iterator[tuple[Path, bool]]:
    """Yield runs/NAME-1, runs/NAME-2 and so on, each with whether this call has just made it.

    Only one process can make a folder, so parallel runs never take the same one.
    """
    root = Path(os.environ.get("RLCOURSE_RUNS") or "runs") if keep else _temporary()
    for number in itertools.count(1):
        folder, is_new = (root / f"{name}-{number}").expanduser().absolute(), False
        try:
            folder.parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileExistsError):
                folder.mkdir()
                is_new = True
        except OSError as error:
            raise UsageError(
                f"Cannot make a folder in {folder.parent}: {error.strerror}. Work in a folder that "
                "you can write to, or name one with out= or the environment variable "
                "RLCOURSE_RUNS. For a run that you do not need afterwards, pass keep=False."
            ) from None
        yield folder, is_new


@contextmanager
def run_folder(out: str | Path | None, name: str, keep: bool) -> Iterator[str | Path]:
    """Yield `out`, or else the first free runs/NAME-N, which is removed if it stays empty."""
    check_keep(out, keep)
    if out is not None:
        yield out
        return
    folder = next(folder for folder, is_new in numbered_folders(name, keep) if is_new)
    try:
        yield folder
    finally:
        with suppress(OSError):
            if {entry.name for entry in folder.iterdir()} <= {LOCK}:
                (folder / LOCK).unlink(missing_ok=True)
                folder.rmdir()


def mention_if_large(folder: Path) -> None:
    size = sum(file.stat().st_size for file in folder.rglob("*.safetensors"))
    if size >= LARGE and not is_temporary(folder):
        print(
            f"{as_typed(folder)} takes {size / 1e6:,.0f} MB. Delete it when you are done, or pass "
            "keep=False next time. A run's resume/ folder is needed only to train it further.",
            file=sys.stderr,
        )


def as_typed(folder: Path) -> str:
    """Return the path of `folder`, from the working folder if it lies inside that."""
    here = Path.cwd()
    return (folder.relative_to(here) if folder.is_relative_to(here) else folder).as_posix()
