"""The last few observations as one."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector.utils import batch_space


class Stack(gym.Wrapper):
    """Stacks `count` arrays, the oldest first. A game opens with copies of its first observation.

    Gymnasium's FrameStackObservation does the same, but takes longer than a small game's step.
    """

    def __init__(self, env: gym.Env, count: int) -> None:
        super().__init__(env)
        self.count, self.observation_space = count, batch_space(env.observation_space, count)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        observation, info = self.env.reset(seed=seed, options=options)
        self.frames = [observation] * self.count
        return np.array(self.frames), info

    def step(self, action: Any) -> Any:
        observation, *outcome = self.env.step(action)
        self.frames = [*self.frames[1:], observation]
        return np.array(self.frames), *outcome
