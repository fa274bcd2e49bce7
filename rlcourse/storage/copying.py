"""Copies a run folder, whole or not at all."""

import shutil
from pathlib import Path

from rlcourse.errors import UsageError
from rlcourse.storage.folder import Folder
from rlcourse.storage.state import load_state
from rlcourse.storage.table import Tables


def copy_run(source: Folder, target: Folder, weights: Path) -> None:
    """If `weights` is an earlier agent, the copy is of the run as it was then."""
    target.check_unused()
    partial = Folder(target.path / ".partial")  # hidden, so a killed copy is in nobody's way
    earlier = weights != source.agent
    left_out = shutil.ignore_patterns(".*", *([source.checkpoint.parent.name] if earlier else []))
    try:
        shutil.rmtree(partial.path, ignore_errors=True)
        shutil.copytree(source.path, partial.path, ignore=left_out)
        if earlier:
            _turn_back(partial, weights)
        for entry in sorted(partial.path.iterdir(), key=lambda path: path == partial.record):
            entry.replace(target.path / entry.name)
    except OSError as error:
        cause = error.args[0][0][2] if isinstance(error, shutil.Error) else error
        raise UsageError(
            f"Could not save the run in {target.path}: {cause}. It is still in {source.path}. "
            "Free some space or choose another folder, and save it again."
        ) from None
    finally:
        shutil.rmtree(partial.path, ignore_errors=True)


def _turn_back(folder: Folder, weights: Path) -> None:
    step = load_state(weights)["step"]
    shutil.copyfile(weights, folder.agent)
    for table in Tables.open(folder.path):
        table.keep_until(step)
    for taken_at, snapshot in folder.snapshots().items():
        if taken_at > step:
            snapshot.unlink()
    if folder.best.exists() and load_state(folder.best)["step"] > step:
        folder.best.unlink()
