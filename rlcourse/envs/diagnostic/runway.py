"""For learned action repetition: one stretch that needs no decisions, and one that needs many."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from rlcourse.envs.diagnostic.common import RENDERS, draw, put
from rlcourse.errors import whole_number

ROPE = 14  # steps
GAIN, GUSTS, WIDEST = 1.5, 0.35, 2.0
RUNNING_PAY = 0.2


class Runway(gym.Env):
    """For `runway` steps the action, from −1 to 1, pays 0.2 times itself. Then comes a tightrope.

    There the lean x becomes 1.5 (x + action) plus a gust, the step pays 1 − |x|, and x is cut to
    ±2. The agent sees the share of the runway that is left, whether it is on the rope, and x.
    """

    metadata = RENDERS

    def __init__(self, runway: int = 36, render_mode: str | None = None) -> None:
        self.runway, self.render_mode = whole_number("runway", runway, 0, 1_000), render_mode
        self.observation_space = spaces.Box(-WIDEST, WIDEST, (3,))
        self.action_space = spaces.Box(-1, 1, (1,))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self.place, self.lean = 0, 0.0
        return self.observe(0, 0), {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict]:
        push = min(max(float(action[0]), -1), 1)
        if self.place < self.runway:
            reward = RUNNING_PAY * push
        else:
            lean = GAIN * (self.lean + push) + self.np_random.normal(0, GUSTS)
            # Paid before the limit, or at the limit most actions would look alike to a critic.
            reward, self.lean = 1 - abs(lean), min(max(lean, -WIDEST), WIDEST)
        self.place += 1
        over = self.place == self.runway + ROPE
        return self.observe(self.place, self.lean), reward, over, False, {}

    def observe(self, place: int, lean: float) -> np.ndarray:
        left = max(self.runway - place, 0) / max(self.runway, 1)
        return np.array([left, place >= self.runway, lean], np.float32)

    def render(self) -> Any:
        beside, middle = "." * self.runway + " " * ROPE, "." * self.runway + "a" * ROPE
        rows = [row + "+" for row in (beside, beside, middle, beside, beside)]
        row = 2 + round(self.lean)
        rows[row] = put(rows[row], self.place, "@")
        return draw(*rows)
