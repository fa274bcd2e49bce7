"""The command `rlcourse lab`, which copies the lessons for a learner and opens JupyterLab."""

import os
import signal
import subprocess
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from rlcourse.errors import UsageError
from rlcourse.storage.files import replacing

FIRST_LESSON = "00_start_here.ipynb"
_PACKAGE = Path(__file__).parents[1]
LESSONS = _PACKAGE / "lessons" if (_PACKAGE / "lessons").is_dir() else _PACKAGE.parent / "notebooks"


def lab(
    context: typer.Context,
    folder: Annotated[Path, Argument(metavar="[DIR]")] = Path("rlcourse-lessons"),
    copy_only: Annotated[bool, Option("--copy-only", help="Do not start JupyterLab.")] = False,
) -> None:
    """Copy the lessons and workshops that DIR lacks, and open JupyterLab, with further options."""
    options = context.args
    if str(folder).startswith("-"):
        folder, options = Path("rlcourse-lessons"), [str(folder), *options]
    copied, kept = copy_lessons(folder.expanduser())
    print(f"Copied {len(copied)} notebooks into {folder}.", flush=True)
    if kept:
        print(f"Kept your {len(kept)}. For a fresh copy of one, rename it and run this again.")
    if not copy_only:
        raise typer.Exit(open_lab(folder.expanduser(), options))


def for_learners(folder: Path = LESSONS) -> list[Path]:
    """List the notebooks that a learner gets: the lessons, and then the workshops."""
    return [
        *sorted(folder.glob("[0-9][0-9]_*.ipynb")),
        *sorted(folder.glob("workshops/w[0-9]_*.ipynb")),
    ]


def copy_lessons(folder: Path) -> tuple[list[str], list[str]]:
    """Copy the notebooks that `folder` lacks. Return their names, and the names of the others."""
    if folder.is_file():
        raise UsageError(f"{folder} is a file. Name a folder for the lessons.")
    if (taken := folder / "workshops").is_file():
        raise UsageError(f"{taken} is a file, where the workshops' folder goes. Rename it.")
    copied, kept = list[str](), list[str]()
    for lesson in for_learners():
        name = lesson.relative_to(LESSONS).as_posix()
        if os.path.lexists(folder / name):
            kept.append(name)
            continue
        with replacing(folder / name) as path:
            path.write_bytes(lesson.read_bytes())
        copied.append(name)
    return copied, kept


def open_lab(folder: Path, options: list[str]) -> int:
    """Run JupyterLab in `folder`, opened on the first lesson, and return its exit status."""
    if hasattr(os, "geteuid") and os.geteuid() == 0:  # as in a container
        options = ["--allow-root", *options]
    # Ctrl-C reaches JupyterLab too, which asks before it shuts down.
    signal.signal(signal.SIGINT, lambda *_: None)
    start = (
        f"--ServerApp.root_dir={folder.absolute()}",
        f"--LabApp.default_url=/lab/tree/{FIRST_LESSON}",
    )
    return subprocess.call([sys.executable, "-m", "jupyterlab", *start, *options], cwd=folder)


def open_clone() -> None:
    """Open JupyterLab on the clone's own notebooks, without copying them. start.py calls this."""
    sys.exit(open_lab(LESSONS, sys.argv[1:]))
