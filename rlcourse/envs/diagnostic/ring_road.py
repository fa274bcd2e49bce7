"""For the replay buffer: experience that stays alike for many steps on end."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from rlcourse.envs.diagnostic.common import RENDERS, draw, put
from rlcourse.errors import whole_number

BENDS = 8


class RingRoad(gym.Env):
    """A car drives around a ring of bends, left and right in turn, at `bend_steps` steps a bend.

    It sees its place on a map. Steering with the bend pays 1, and never changes where it goes.
    """

    metadata = RENDERS

    def __init__(self, bend_steps: int = 64, render_mode: str | None = None) -> None:
        self.speed = 1 / whole_number("bend_steps", bend_steps, 1, 10_000)
        self.render_mode = render_mode
        self.observation_space = spaces.Box(-1, 1, (2,))
        self.action_space = spaces.Discrete(2)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self.place = self.np_random.uniform(0, BENDS)
        return self.observe(self.place), {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict]:
        reward = float(action == int(self.place) % 2)
        self.place = (self.place + self.speed) % BENDS
        return self.observe(self.place), reward, False, False, {}

    @staticmethod
    def observe(place: Any) -> np.ndarray:
        """Return the map coordinates of a place, counted in bends from the start of the ring."""
        angle = 2 * np.pi * place / BENDS
        return np.array([np.cos(angle), np.sin(angle)], np.float32).T

    def get_action_meanings(self) -> list[str]:
        return ["left", "right"]

    def render(self) -> Any:
        road = "aaabbb" * (BENDS // 2)
        return draw(put(" " * len(road), int(3 * self.place), "@"), road)
