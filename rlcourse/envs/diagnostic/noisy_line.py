"""For NEC: observations in which most of the distance between two states means nothing."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from rlcourse.envs.diagnostic.common import RENDERS, draw, put
from rlcourse.errors import whole_number

CELLS = 7


class NoisyLine(gym.Env):
    """Step left or right on a line of 7 cells. Reaching the coin pays 1, and the coin moves.

    An observation is the agent's place, the coin's, and `noise` numbers that are drawn afresh on
    every step. All are from −1 to 1.
    """

    metadata = RENDERS

    def __init__(self, noise: int = 30, render_mode: str | None = None) -> None:
        self.noise, self.render_mode = whole_number("noise", noise, 0, 1_000), render_mode
        self.observation_space = spaces.Box(-1, 1, (2 + self.noise,))
        self.action_space = spaces.Discrete(2)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self.place = int(self.np_random.integers(CELLS))
        self._move_coin()
        return self._observe(), {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict]:
        self.place = min(max(self.place + (1 if action else -1), 0), CELLS - 1)
        if reached := self.place == self.coin:
            self._move_coin()
        return self._observe(), float(reached), False, False, {}

    def _move_coin(self) -> None:
        self.coin = (self.place + int(self.np_random.integers(1, CELLS))) % CELLS

    def _observe(self) -> np.ndarray:
        places = 2 * np.array([self.place, self.coin]) / (CELLS - 1) - 1
        return np.append(places, self.np_random.uniform(-1, 1, self.noise)).astype(np.float32)

    def get_action_meanings(self) -> list[str]:
        return ["left", "right"]

    def render(self) -> Any:
        return draw(put(put("." * CELLS, self.coin, "a"), self.place, "@"))
