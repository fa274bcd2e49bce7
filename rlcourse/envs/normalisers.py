"""Wrappers that learn statistics, such as NormalizeObservation, and so are part of the agent.

Any wrapper with an `update_running_mean` attribute counts as one. Its statistics are its public
numbers, arrays and RunningMeanStds.
"""

import copy
from collections.abc import Iterator, Mapping
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.wrappers import NormalizeReward
from gymnasium.wrappers.utils import RunningMeanStd

from rlcourse.errors import UsageError, warn

Statistics = Mapping[str, Mapping[str, Any]]  # by wrapper, and then by attribute
RAW_SCORE = "rlcourse.score"


def layers(env: gym.Env) -> Iterator[gym.Wrapper]:
    """Yield an environment's wrappers, from the innermost out."""
    if isinstance(env, gym.Wrapper):
        yield from layers(env.env)
        yield env


class Normalisers:
    def __init__(self, env: gym.Env) -> None:
        self.wrappers: dict[str, Any] = {}
        for wrapper in layers(env):
            if hasattr(wrapper, "update_running_mean"):
                name = type(wrapper).__name__
                self.wrappers[f"{name} {len(self)}" if name in self.wrappers else name] = wrapper

    def __len__(self) -> int:
        return len(self.wrappers)

    def state_dict(self) -> Statistics:
        return {name: _statistics(wrapper) for name, wrapper in self.wrappers.items()}

    def load_state_dict(self, state: Statistics) -> None:
        for name in self.wrappers.keys() & state.keys():
            wrapper = self.wrappers[name]
            for key in _statistics(wrapper).keys() & state[name].keys():
                value = copy.deepcopy(state[name][key])
                if isinstance(value, dict):
                    vars(getattr(wrapper, key)).update(value)
                else:
                    setattr(wrapper, key, value)

    def freeze_at(self, state: Statistics) -> None:
        """Load `state` and stop learning, in order to play an agent that was trained with it."""
        for name in state.keys() - self.wrappers.keys():
            if not name.startswith("NormalizeReward"):  # which acting does not depend on
                raise UsageError(
                    f"The agent was trained behind {name}, which this environment lacks. Pass "
                    "env= a function that builds it with the same wrappers."
                )
        for name, wrapper in self.wrappers.items():
            if name in state:
                wrapper.update_running_mean = False
            elif wrapper.update_running_mean:
                warn(
                    f"The run holds no statistics for {name}, so they are learned while playing, "
                    "and the score may be too low. Train with this wrapper to store them."
                )
        self.load_state_dict(state)


def _statistics(wrapper: gym.Wrapper) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in vars(wrapper).items():
        if isinstance(value, RunningMeanStd):
            found[key] = vars(value)
        elif isinstance(value, int | float | np.number | np.ndarray):
            found[key] = value
    kept = (key for key in found if key[0] != "_" and key != "update_running_mean")
    return {key: copy.deepcopy(found[key]) for key in kept}


class _Scoring(gym.Wrapper):
    """Reports the return at every step, as a wrapper further out may end the episode."""

    score = 0.0

    def reset(self, **options: Any) -> Any:
        self.score = 0.0
        return self.env.reset(**options)

    def step(self, action: Any) -> Any:
        observation, reward, terminated, truncated, info = self.env.step(action)
        self.score += float(np.asarray(reward).sum())
        return observation, reward, terminated, truncated, {**(info or {}), RAW_SCORE: self.score}


def keep_raw_score(env: gym.Env) -> None:
    """Put the return before NormalizeReward into `info[RAW_SCORE]`, as that one's unit drifts."""
    first = next((each for each in layers(env) if isinstance(each, NormalizeReward)), None)
    if first is not None and not isinstance(first.env, _Scoring):
        first.env = _Scoring(first.env)
