"""For DRQN: a cue that must be remembered, after the T-maze of Bakker (2001)."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from rlcourse.envs.diagnostic.common import RENDERS, draw, put
from rlcourse.errors import whole_number


class TMaze(gym.Env):
    """The first observation says up or down. `delay` steps later, turning that way pays 1.

    The agent is carried along the corridor whatever it does. It sees three lamps: the two cues,
    and one that is lit at the junction.
    """

    metadata = RENDERS

    def __init__(self, delay: int = 8, render_mode: str | None = None) -> None:
        self.delay, self.render_mode = whole_number("delay", delay, 1, 200), render_mode
        self.observation_space = spaces.Box(0, 1, (3,))
        self.action_space = spaces.Discrete(2)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self.cue, self.place = int(self.np_random.integers(2)), 0
        return self.observe(self.cue, 0), {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict]:
        turned = self.place == self.delay
        self.place += not turned
        reward = float(turned and action == self.cue)
        return self.observe(self.cue, self.place), reward, turned, False, {}

    def observe(self, cue: int, place: int) -> np.ndarray:
        lamps = place == 0 and cue == 0, place == 0 and cue == 1, place == self.delay
        return np.array(lamps, np.float32)

    def get_action_meanings(self) -> list[str]:
        return ["up", "down"]

    def render(self) -> Any:
        up, down = (
            ("a" if way == self.cue and not self.place else " ").ljust(self.delay)
            + ".+"[way == self.cue]
            for way in (0, 1)
        )
        return draw(up, put("." * (self.delay + 1), self.place, "@"), down)
