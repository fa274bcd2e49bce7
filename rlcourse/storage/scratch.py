"""Temporary folders, each of which lasts for as long as any run that lies in it."""

import shutil
import tempfile
import weakref
from pathlib import Path

_LIVE: "weakref.WeakValueDictionary[Path, Scratch]" = weakref.WeakValueDictionary()


class Scratch:
    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="rlcourse-")).resolve()
        self._remover = weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)
        _LIVE[self.path] = self

    def keep(self) -> None:
        self._remover.detach()


def scratch_around(path: Path) -> Scratch | None:
    """Hold on to the result, and the temporary folder stays."""
    path = path.resolve()
    return next(filter(None, map(_LIVE.get, (path, *path.parents))), None)
