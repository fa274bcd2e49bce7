"""For transfer: two games with the same hard pictures, and easy feedback in only one of them."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from rlcourse.envs.diagnostic.common import CELL_PIXELS, RENDERS
from rlcourse.errors import whole_number

SIDE = 9
INK, SPECKLE = 160, 64
_T, _L = [[1, 1, 1], [0, 1, 0], [0, 1, 0]], [[1, 0, 0], [1, 0, 0], [1, 1, 1]]
SIGNS = np.array([np.rot90(letter, turns) for letter in (_T, _L) for turns in range(4)])
DIRECTIONS = 0, 1, 1, 0, 1, 0, 0, 1  # what each sign means


class Signs(gym.Env):
    """At each of four forks, a sign somewhere in a speckled picture says left or right.

    A wrong turn ends the episode, and the last right one pays 1. The sign can be at `spread`
    places along each axis.
    """

    metadata = RENDERS
    forks = 4

    def __init__(self, spread: int = SIDE - 2, render_mode: str | None = None) -> None:
        self.spread, self.render_mode = whole_number("spread", spread, 1, SIDE - 2), render_mode
        self.observation_space = spaces.Box(0, 255, (SIDE, SIDE), np.uint8)
        self.action_space = spaces.Discrete(2)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self.passed = 0
        return self._next_sign(), {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict]:
        right = bool(action == self.right_action())
        self.passed += right
        arrived = self.passed == self.forks
        return self._next_sign(), float(arrived), arrived or not right, False, {}

    def right_action(self) -> int:
        return DIRECTIONS[self.sign]

    def _next_sign(self) -> np.ndarray:
        self.sign = self.np_random.integers(len(SIGNS))
        row, column = (SIDE - 2 - self.spread) // 2 + self.np_random.integers(self.spread, size=2)
        picture = self.np_random.integers(SPECKLE, size=(SIDE, SIDE))
        picture[row : row + 3, column : column + 3] += INK * SIGNS[self.sign]
        self.picture = picture.astype(np.uint8)
        return self.picture

    def render(self) -> Any:
        return np.dstack([self.picture.repeat(CELL_PIXELS, 0).repeat(CELL_PIXELS, 1)] * 3)


class SignNames(Signs):
    """One picture, an action for each sign, and 1 for naming it."""

    forks = 1

    def __init__(self, render_mode: str | None = None) -> None:
        super().__init__(render_mode=render_mode)
        self.action_space = spaces.Discrete(len(SIGNS))

    def right_action(self) -> int:
        return int(self.sign)
