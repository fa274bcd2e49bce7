"""A live curve for any training loop: the environment itself records the returns."""

import json
import time
from typing import Any

import gymnasium as gym
import numpy as np

from rlcourse.api import ASSETS
from rlcourse.errors import UsageError, nearest
from rlcourse.plots.live import LivePlot

SHIPPED = ASSETS / "minimal"


def shipped_runs(agent: str) -> list[dict[str, Any]]:
    """Read a one-page agent's reference runs: each one's score, and its episodes' returns."""
    names = [path.stem for path in SHIPPED.glob("*.json")]
    if agent not in names:
        raise UsageError(f"There are no reference runs of '{agent}'. {nearest(agent, names)}")
    return json.loads((SHIPPED / f"{agent}.json").read_bytes())["runs"]


class Watched(gym.Wrapper):
    """Draws a live curve as the environment is stepped. `returns` has each episode's return."""

    def __init__(self, env: gym.Env, title: str, runs: list[dict[str, Any]]) -> None:
        super().__init__(env)
        band = [{name: np.array(run[name]) for name in ("step", "return")} for run in runs]
        self.plot = LivePlot(band, "the solution", max(run["step"][-1] for run in runs), "step")
        self.title, self.started = title, time.monotonic()
        self.ends, self.returns = list[int](), list[float]()
        self.steps, self.score = 0, 0.0

    def reset(self, **options: Any) -> tuple[Any, dict]:
        self.score = 0.0
        return super().reset(**options)

    def step(self, action: Any) -> tuple:
        observation, reward, terminated, truncated, info = super().step(action)
        self.steps, self.score = self.steps + 1, self.score + float(reward)
        if terminated or truncated:
            self.ends.append(self.steps)
            self.returns.append(self.score)
        if self.plot.is_due:
            self.draw()
        return observation, reward, terminated, truncated, info

    def draw(self) -> None:
        status = f"{self.title}: step {self.steps:,}, {time.monotonic() - self.started:.0f} s"
        self.plot.draw(np.array(self.ends), np.array(self.returns), status)
