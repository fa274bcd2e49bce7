"""On a hub or a cluster, agents and movies get the pictures that plain Gymnasium gives."""

import os

import gymnasium as gym
import numpy as np
from helpers import quick

from rlcourse.envs import factory


class Lamp(gym.Env):
    """Like highway-env, it draws nothing under SDL's `dummy` driver."""

    render_mode = "rgb_array"
    observation_space = gym.spaces.Box(0, 255, (12, 12), np.uint8)
    action_space = gym.spaces.Discrete(2)

    def render(self):
        brightness = 0 if os.environ.get("SDL_VIDEODRIVER") == "dummy" else 200
        return np.full((12, 12, 3), brightness, np.uint8)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.render()[..., 0], {}

    def step(self, action):
        return self.render()[..., 0], 0.0, True, False, {}


def test_an_environment_draws_without_a_display(monkeypatch):
    monkeypatch.setattr(factory, "has_display", lambda: False)
    monkeypatch.setenv("SDL_VIDEODRIVER", "")  # so that the variable is restored afterwards
    monkeypatch.delenv("SDL_VIDEODRIVER")
    episode = quick("dqn-catch", 1, env=Lamp).play()
    assert episode.observations.max() == episode.frames[0].max() == 200
