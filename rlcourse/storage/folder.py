"""The run folder: the only stored format. docs/run-folder.md describes it."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pydantic import ValidationError

from rlcourse.errors import UsageError
from rlcourse.storage.files import write_text
from rlcourse.storage.record import FORMAT, Record
from rlcourse.storage.state import load_state
from rlcourse.storage.table import Tables

LEFT_BY_WINDOWS = "thumbs.db", "desktop.ini"


class Folder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser().absolute()
        self.record = self.path / "run.json"
        self.agent = self.path / "agent.safetensors"
        self.best = self.path / "best.safetensors"
        self.checkpoint = self.path / "resume" / "state.safetensors"
        self.log = self.path / "train.log"
        self.tensorboard = self.path / "tensorboard"
        self.videos = self.path / "videos"

    def snapshot(self, step: int) -> Path:
        return self.path / "snapshots" / f"step-{step}.safetensors"

    def snapshots(self) -> dict[int, Path]:
        paths = (self.path / "snapshots").glob("step-*.safetensors")
        named = ((path.stem.removeprefix("step-"), path) for path in paths)
        return dict(sorted((int(step), path) for step, path in named if step.isdecimal()))

    def latest_step(self) -> int:
        return load_state(self.agent)["step"] if self.agent.exists() else 0

    def is_blank(self) -> bool:
        """Say whether this holds a run that ended before it had anything worth keeping."""
        with suppress(UsageError):  # a damaged file may have held something
            self.read_record()
            steps = (load_state(file)["step"] for file in self.path.rglob("*.safetensors"))
            return not any(t["step"].any() for t in Tables.open(self.path)) and not any(steps)
        return False

    def check_unused(self) -> None:
        if self.record.exists():
            raise UsageError(
                f"{self.path} already holds a run, and nothing was overwritten. Continue it with "
                f"rl.load({str(self.path)!r}).resume(steps=...) or `rlcourse resume`, "
                "or choose another folder."
            )
        names = (entry.name.lower() for entry in self.path.glob("[!.]*"))
        if self.path.is_file() or any(name not in LEFT_BY_WINDOWS for name in names):
            raise UsageError(f"{self.path} is in use. Choose a new or empty folder for the run.")

    @contextmanager
    def starting_afresh(self) -> Iterator[None]:
        """Start a new run here. If it fails at once, leave nothing in the way of the next try."""
        self._clear_if_blank()
        self.check_unused()
        try:
            yield
        except Exception:
            self._clear_if_blank()
            raise

    def copy_to(self, target: "Folder", weights: Path) -> None:
        """Copy the run whole or not at all. With earlier `weights`, copy it as it was then."""
        target.check_unused()
        copy = Folder(target.path / ".partial")  # hidden, so a killed copy is in nobody's way
        left_out = shutil.ignore_patterns(".*", *(["resume"] if weights != self.agent else []))
        try:
            shutil.rmtree(copy.path, ignore_errors=True)
            shutil.copytree(self.path, copy.path, ignore=left_out)
            if weights != self.agent:
                copy._turn_back(weights)
            for entry in sorted(copy.path.iterdir(), key=lambda path: path == copy.record):
                entry.replace(target.path / entry.name)
        except OSError as error:
            cause = error.args[0][0][2] if isinstance(error, shutil.Error) else error
            raise UsageError(
                f"Could not save the run in {target.path}: {cause}. It is still in {self.path}. "
                "Free some space or choose another folder, and save it again."
            ) from None
        finally:
            shutil.rmtree(copy.path, ignore_errors=True)

    def _turn_back(self, weights: Path) -> None:
        step = load_state(weights)["step"]
        shutil.copyfile(weights, self.agent)
        for table in Tables.open(self.path):
            table.keep_until(step)
        for file in [*self.snapshots().values(), *filter(Path.exists, [self.best])]:
            if load_state(file)["step"] > step:
                file.unlink()

    def _clear_if_blank(self) -> None:
        if not self.is_blank():
            return
        tables = (self.path / f"{name}.csv" for name in Tables._fields)
        folders = self.checkpoint.parent, self.tensorboard, self.videos, self.snapshot(0).parent
        for folder in folders:
            shutil.rmtree(folder, ignore_errors=True)
        for file in (self.agent, self.best, self.log, *tables, self.record):
            file.unlink(missing_ok=True)

    def write_record(self, record: Record) -> None:
        write_text(self.record, record.model_dump_json(indent=1, exclude_none=True) + "\n")

    def read_record(self) -> Record:
        if not self.record.is_file():
            cause = "it has no run.json" if self.path.exists() else "it does not exist"
            raise UsageError(
                f"{self.path} is not a run folder: {cause}. Give the run's `out` folder."
            )
        try:
            stored = json.loads(self.record.read_text(encoding="utf-8-sig"))
            if stored["format"] <= FORMAT:
                return Record(**stored).migrated()
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            fault = error.errors()[0]["loc"] if isinstance(error, ValidationError) else error
            raise UsageError(
                f"{self.record} is damaged, or rlcourse did not write it ({fault}). "
                "Restore it from a copy."
            ) from None
        raise UsageError(
            f"{self.record} has format {stored['format']}, and this rlcourse reads up to {FORMAT}. "
            "Upgrade rlcourse."
        )
