"""Gives a learner who installed the package a copy of the lessons to work in."""

import os
import signal
import subprocess
import sys
from pathlib import Path

from rlcourse.errors import UsageError
from rlcourse.storage.files import replacing

FIRST_LESSON = "00_start_here.ipynb"
_PACKAGE = Path(__file__).parents[1]
LESSONS = _PACKAGE / "lessons" if (_PACKAGE / "lessons").is_dir() else _PACKAGE.parent / "notebooks"


def for_learners(folder: Path = LESSONS) -> list[Path]:
    """The lessons and then the workshops."""
    return [
        *sorted(folder.glob("[0-9][0-9]_*.ipynb")),
        *sorted(folder.glob("workshops/w[0-9]_*.ipynb")),
    ]


def copy_lessons(folder: Path) -> tuple[list[str], list[str]]:
    """The names of the notebooks that were copied, and of those that were there already."""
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
    if hasattr(os, "geteuid") and os.geteuid() == 0:  # as in a container
        options = ["--allow-root", *options]
    # Ctrl-C reaches JupyterLab too, which asks before it shuts down.
    signal.signal(signal.SIGINT, lambda *_: None)
    start = (
        f"--ServerApp.root_dir={folder.absolute()}",
        f"--LabApp.default_url=/lab/tree/{FIRST_LESSON}",
    )
    return subprocess.call([sys.executable, "-m", "jupyterlab", *start, *options], cwd=folder)


if __name__ == "__main__":  # for start.py, which opens the clone's own notebooks
    sys.exit(open_lab(LESSONS, sys.argv[1:]))
