"""The run folder: the only stored format. docs/run-folder.md describes it."""

import json
import math
import platform
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from pydantic import BaseModel, Field, ValidationError

from rlcourse.envs.forms import LARGEST_SPACE
from rlcourse.errors import UsageError
from rlcourse.storage.files import write_text
from rlcourse.storage.state import load_state
from rlcourse.storage.table import Tables

FORMAT = 1
LEFT_BY_WINDOWS = "thumbs.db", "desktop.ini"
# Settings that stored runs and printed presets may hold, with the value at which each did nothing.
RETIRED: dict[str, Any] = {"overlap": False, "plain_update": False, "trial_from_return": "off"}
RETIRED |= {"reward_pause": 0, "trial_every": 0, "trial_streak": 0, "trial_penalty": 0}


@cache
def package_versions() -> dict[str, str]:
    packages = "rlcourse", "torch", "numpy", "gymnasium", "ale-py"
    return {"python": platform.python_version()} | {name: version(name) for name in packages}


def describe_spaces(env: gym.Env) -> dict[str, dict[str, Any]]:
    """Enough to build the agent again without its environment. Equal bounds are stored once."""

    def bounds(values: np.ndarray) -> list[str]:  # as text, since JSON has no infinity
        all_equal = np.all(values == values.flat[0])
        return [str(v) for v in (values.flat[:1] if all_equal else values.flat)]

    def describe(space: Any) -> dict[str, Any]:
        if isinstance(space, spaces.Discrete):
            return {"n": int(space.n)}
        if not isinstance(space, spaces.Box):
            raise UsageError(f"No agent here fits {space}. Use Discrete or Box actions.")
        box = {"shape": list(space.shape), "dtype": str(space.dtype)}
        return box | {"low": bounds(space.low), "high": bounds(space.high)}

    return {"observation": describe(env.observation_space), "action": describe(env.action_space)}


def build_space(description: dict[str, Any]) -> spaces.Space:
    shape = description.get("shape", [description.get("n")])
    if math.prod(map(int, shape)) > LARGEST_SPACE:
        raise ValueError(f"no environment has a shape of {shape}.")
    if "n" in description:
        return spaces.Discrete(description["n"])
    dtype = description["dtype"]
    low, high = (np.resize(np.array(description[end], dtype), shape) for end in ("low", "high"))
    return spaces.Box(low, high, dtype=dtype)


class Record(BaseModel):
    """The contents of run.json."""

    format: int = FORMAT
    preset: str
    config: dict[str, Any]
    parts: dict[str, str]
    spaces: dict[str, dict[str, Any]]
    versions: dict[str, str] = Field(default_factory=package_versions)
    device: str
    init: dict[str, Any] | None = None  # the run whose weights this one started from
    code: dict[str, str] | None = None  # a sweep's fingerprints of the code that trained it
    command: str | None = None  # how a shipped run was made
    retired: dict[str, Any] | None = None  # settings that were on in training, and are gone

    def migrated(self) -> "Record":
        """Return the record with the settings of today, whichever release wrote it."""
        gone = {key: self.config[key] for key in RETIRED.keys() & self.config.keys()}
        config = {"num_envs": 1} | {k: v for k, v in self.config.items() if k not in gone}
        were_on = {key: value for key, value in sorted(gone.items()) if value != RETIRED[key]}
        return self.model_copy(update={"config": config, "retired": were_on or self.retired})

    def check_fits(self, env: gym.Env) -> None:
        for role, offered in describe_spaces(env).items():
            if _outline(offered) != _outline(self.spaces[role]):
                raise UsageError(
                    f"The agent was trained with {role}s {_outline(self.spaces[role])}, but this "
                    f"environment has {role}s {_outline(offered)}. Use one with the same {role}s, "
                    "or train a new agent on this one."
                )


def _outline(space: dict[str, Any]) -> str:
    return f"Discrete({space['n']})" if "n" in space else f"of shape {tuple(space['shape'])}"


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
        if self.is_blank():
            return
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
        self.check_unused()
        self._clear_if_blank()
        try:
            yield
        except Exception:
            self._clear_if_blank()
            raise

    def copy_to(self, target: "Folder", weights: Path) -> None:
        """Copy the run whole or not at all. With earlier `weights`, copy it as it was then."""
        target.check_unused()
        target._clear_if_blank()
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
