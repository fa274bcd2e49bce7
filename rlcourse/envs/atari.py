"""The Atari protocol of Mnih et al. (2015), with the sticky actions of Machado et al. (2018)."""

from typing import Any

import cv2
import gymnasium as gym
import numpy as np
from ale_py import Action, ALEInterface
from gymnasium import spaces

from rlcourse.envs.config import TaskConfig


def preprocessing_stages(
    previous: np.ndarray, latest: np.ndarray, config: TaskConfig
) -> dict[str, np.ndarray]:
    """Return each stage from the last two grey screens to the frame that the agent gets."""
    pooled = np.maximum(previous, latest)  # some games draw a sprite on every other frame only
    cropped = pooled[config.crop[0] : len(pooled) - config.crop[1]]
    shrunk = cv2.resize(cropped, (config.screen_size,) * 2, interpolation=cv2.INTER_AREA)
    return {"pooled": pooled, "cropped": cropped, "shrunk": shrunk}


class AtariProtocol(gym.Wrapper):
    """Random starts, frame skip, sticky actions and small grey frames. Rewards stay raw.

    Stickiness is drawn here and not in the emulator, so that a seed and a list of actions always
    give the same game. `info["life_lost"]` tells the loop about a lost life.
    """

    def __init__(self, env: Any, config: TaskConfig) -> None:
        super().__init__(env)
        self.config = config
        self.ale: ALEInterface = env.ale
        env.reset(seed=0)
        self.power_on = self.ale.cloneState(include_rng=True)
        self.joystick = [Action.__members__[name] for name in env.get_action_meanings()]
        self.screens = np.zeros((2, *self.ale.getScreenDims()), np.uint8)
        ram = config.observation == "ram"
        shape = (self.ale.getRAMSize(),) if ram else (config.screen_size,) * 2
        self.observation_space = spaces.Box(0, 255, shape, np.uint8)
        self.metadata = {**env.metadata, "render_fps": 60 / config.frame_skip}

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        if seed is not None:
            self.np_random = np.random.default_rng(seed)
        # As repeatable as loading the game again, and far quicker.
        self.ale.restoreState(self.power_on)
        self.ale.reset_game()
        self.pressed = Action.NOOP
        noops = self.np_random.integers(1, self.config.noop_max + 1) if self.config.noop_max else 0
        opening = [Action.NOOP] * noops
        if self.config.fire_reset and Action.FIRE in self.joystick:
            opening += [Action.FIRE] * self.config.frame_skip
        for action in opening:
            self.ale.act(action)
        self.lives = self.ale.lives()
        self.screens[:] = self.ale.getScreenGrayscale()
        return self._observation(), {"lives": self.lives}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict]:
        config, reward = self.config, 0.0
        for frames_left in reversed(range(config.frame_skip)):
            if not config.sticky_actions or self.np_random.random() >= config.sticky_actions:
                self.pressed = self.joystick[action]
            if frames_left == 0 and config.frame_skip > 1:
                self.ale.getScreenGrayscale(self.screens[0])
            reward += self.ale.act(self.pressed)  # does nothing once the game is over
        self.ale.getScreenGrayscale(self.screens[1])
        if config.frame_skip == 1:
            self.screens[0] = self.screens[1]
        lives = self.ale.lives()
        info = {"lives": lives, "life_lost": lives < self.lives}
        self.lives = lives
        terminated = self.ale.game_over(with_truncation=False)
        return self._observation(), reward, terminated, self.ale.game_truncated(), info

    def _observation(self) -> np.ndarray:
        if self.config.observation == "ram":
            return self.ale.getRAM()
        return preprocessing_stages(self.screens[0], self.screens[1], self.config)["shrunk"]

    def render(self) -> Any:
        return self.ale.getScreenRGB()
