"""The experiments of assets/claims.toml, in each of which one method beats its baselines."""

import csv
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel

from rlcourse.api import ASSETS, Transfer, reference
from rlcourse.claims.scores import SCORES
from rlcourse.errors import UsageError, nearest
from rlcourse.run import Run

Runs = Mapping[str, Sequence[Run]]
Record = Literal["trials", "variations", "attempts", "dial"]


class Arm(BaseModel, extra="forbid", frozen=True):
    """One variant in an experiment, with the grid of settings that it was tuned over."""

    role: Literal["method", "baseline", "beside"] = "baseline"
    preset: str  # also the name of its reference runs
    init: dict[str, Any] | None = None
    grid: dict[str, list[Any]] = {}

    def trials(self) -> list[dict[str, Any]]:
        """List the settings at each point of the grid. Those on one axis get the same value."""
        points = product(*self.grid.values()) if self.grid else ()
        return [
            {name: v for axis, v in zip(self.grid, point, strict=True) for name in axis.split()}
            for point in points
        ]


class Claim(BaseModel, extra="forbid", frozen=True):
    """One experiment: `arms` gives it to `rl.sweep`, and `scores` judges the runs."""

    name: str
    title: str
    lesson: int
    score: str
    perfect: float | None = None  # the score of perfect play
    lowest_drawn: float | None = None  # where an untrained agent's score would squash the curves
    dial: str  # the environment's option that makes the problem harder
    dial_label: str
    dial_values: list[int]
    labels: dict[str, tuple[int, int]] = {}  # for the environment's picture: a column and a row
    arm: dict[str, Arm]

    @property
    def method(self) -> str:
        """The label of the variant that should win."""
        return next(label for label, arm in self.arm.items() if arm.role == "method")

    @property
    def baselines(self) -> list[str]:
        """The labels of the variants that it should beat."""
        return [label for label, arm in self.arm.items() if arm.role == "baseline"]

    def arms(
        self,
        labels: Iterable[str] | None = None,
        *,
        dial: int | None = None,
        config: Mapping[str, Any] | None = None,
    ) -> dict[str, dict[str, Any]]:
        """Return the method and its baselines, or the variants with these labels, for `rl.sweep`.

        Each gets the same difficulty, `dial`, and the same changes to its `config`.
        """
        config = dict(config or {})
        if dial is not None:
            config["env_options"] = {**config.get("env_options", {}), self.dial: dial}
        return {
            label: {"preset": arm.preset, "config": dict(config)}
            | ({"init": Transfer(**arm.init)} if arm.init else {})
            for label, arm in self._chosen(labels).items()
        }

    def shipped(self, labels: Iterable[str] | None = None) -> dict[str, list[Run]]:
        """Return the reference runs of the same variants, on seeds that tuning never used."""
        return {label: reference(arm.preset) for label, arm in self._chosen(labels).items()}

    def _chosen(self, labels: Iterable[str] | None) -> dict[str, Arm]:
        chosen = [labels] if isinstance(labels, str) else [*(labels or [])]
        for label in chosen:
            if label not in self.arm:
                raise UsageError(f"There is no variant '{label}'. {nearest(label, self.arm)}")
        return {label: self.arm[label] for label in chosen or [self.method, *self.baselines]}

    def scores(self, runs: Runs | None = None) -> dict[str, np.ndarray]:
        """Score each of `runs`, or each reference run. Higher is better."""
        score = SCORES[self.score].of
        runs = self.shipped(self.arm) if runs is None else runs
        if not isinstance(runs, Mapping):
            raise UsageError('Give the runs by label, as rl.sweep returns them: {"mine": runs}.')
        if not all(len(run.evaluations) for seeds in runs.values() for run in seeds):
            raise UsageError("A run was never evaluated, so it has no score. Set eval_episodes.")
        return {label: np.array([score(run) for run in seeds]) for label, seeds in runs.items()}

    def record(self, kind: Record) -> Path:
        """Return the path of the file that `recorded` reads."""
        return ASSETS / "claims" / f"{self.name}-{kind}.csv"

    def recorded(self, kind: Record) -> dict[str, dict[str, np.ndarray]]:
        """Read the scores of the settings or difficulties that we tried, by variant and setting."""
        scores: dict[str, dict[str, np.ndarray]] = {}
        with self.record(kind).open(encoding="utf-8", newline="") as file:
            for label, setting, *by_seed in list(csv.reader(file))[1:]:
                scores.setdefault(label, {})[setting] = np.array(by_seed, float)
        return scores

    def __repr__(self) -> str:
        return f"<Claim {self.name}: {self.method} beats {' and '.join(self.baselines)}>"


def every_claim() -> dict[str, Claim]:
    """Return the course's experiments by name, in the order of the lessons."""
    tables = tomllib.loads((ASSETS / "claims.toml").read_text(encoding="utf-8"))
    return {name: Claim(name=name, **table) for name, table in tables.items()}


def load(name: str | Claim) -> Claim:
    """Return the experiment of this name, such as "replay"."""
    if isinstance(name, Claim):
        return name
    claims, standard = every_claim(), name.strip().lower()
    if standard not in claims:
        raise UsageError(f"There is no experiment '{name}'. {nearest(name, claims)}")
    return claims[standard]
