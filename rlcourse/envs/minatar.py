"""MinAtar (Young and Tian, 2019): five Atari games on a 10×10 board."""

from typing import Any

import gymnasium as gym

from rlcourse.errors import require_extra


def register() -> None:
    """Register MinAtar's ids, which importing it does not do."""
    require_extra("minatar", "projects")
    from minatar.gym import register_envs

    register_envs()


class FreshJoystick(gym.Wrapper):
    """Starts each game with no action held, so that a seed and a list of actions repeat it.

    MinAtar's sticky actions would otherwise carry the last action of one game into the next.
    """

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict]:
        self.get_wrapper_attr("game").last_action = 0
        return self.env.reset(seed=seed, options=options)
