"""Holds an environment to Gymnasium's API and to its own spaces.

Gymnasium's checker looks at the first step only, and merely warns. So it judges the spaces here,
and every step is then read by `Checked`. What can be read without loss is accepted.
"""

import math
import re
import reprlib
import traceback
import warnings
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.utils.passive_env_checker import check_action_space, check_observation_space

from rlcourse.envs.readers import EnvError, TaskError, reader
from rlcourse.errors import UsageError, warn

RESET = "def reset(self, *, seed=None, options=None), and return observation, info"
STEP = "return observation, reward, terminated, truncated, info"
OLD_API = re.compile("keyword argument '(seed|options)'|values to unpack|unpack non-iterable")
# Bounds are checked on every early step, and then at a prime interval, which no episode keeps to.
EARLY_STEPS, BOUNDS_EVERY = 1_000, 97
LONG_EPISODE = 20_000


def check_env(env: Any) -> None:
    """What can be told without stepping it."""
    if not isinstance(env, gym.Env):
        kind, advice = type(env), "Make its class a subclass of gymnasium.Env."
        if isinstance(env, gym.vector.VectorEnv):
            advice = "Use gym.make and not gym.make_vec. The setting num_envs makes several."
        elif any(base.__module__ == "gym.core" for base in kind.__mro__):
            advice = "It uses the old gym package. Write `import gymnasium as gym` instead."
        elif env is None or isinstance(env, type):
            advice = "Pass a function such as env=lambda: MyEnv()."
        raise UsageError(f"env must return a gymnasium.Env, not a {kind.__name__}. {advice}")
    checks = {"observation_space": check_observation_space, "action_space": check_action_space}
    for name, check in checks.items():
        try:
            with warnings.catch_warnings(action="ignore"):  # such as about a constant feature
                check(getattr(env, name))
        except (AssertionError, AttributeError, TypeError) as error:
            raise UsageError(
                f"The environment has no usable {name}: {error}. In its __init__, set self.{name} "
                "to one of gymnasium.spaces, such as Discrete(4) or Box(-1, 1, (3,))."
            ) from None


class Checked(gym.Wrapper):
    """Only copies pass through, in either direction. A Box comes out as bytes or as float32."""

    def __init__(self, env: gym.Env, has_limit: bool = False) -> None:
        super().__init__(env)
        self.has_limit, self.too_long_at = has_limit, 0
        self.declared, self.steps, self.faults_reported = env.observation_space, 0, set[str]()
        self.early_steps = EARLY_STEPS
        self.observation_space, self.read = reader(self.declared)
        if self.observation_space.dtype != self.declared.dtype:
            self.rlcourse_change = f"cast from {self.declared.dtype} to float32"

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict]:
        generator = self.unwrapped._np_random  # None, until it is seeded or drawn from
        self.too_long_at = 0 if self.has_limit else self.steps + LONG_EPISODE
        try:
            result = self.env.reset(seed=seed, options=options)
            if isinstance(result, np.ndarray | Mapping):  # two numbers would pass for the pair
                raise EnvError(_old_api("reset", "it returned only an observation", RESET))
            observation, info = result
        except (TypeError, ValueError) as error:
            _explain(error, "reset", RESET)
            raise
        if seed is not None and generator and generator is self.unwrapped._np_random:
            self._warn("seed", "ignores its seed. Begin its reset with super().reset(seed=seed)")
        return self._observation(observation), self._info(info)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict]:
        try:
            own = action.copy() if isinstance(action, np.ndarray) else action
            observation, reward, terminated, truncated, info = self.env.step(own)
        except (TypeError, ValueError) as error:
            _explain(error, "step", STEP)
            raise
        if type(terminated) is not bool or type(truncated) is not bool:
            terminated = self._flag("terminated", terminated)
            truncated = self._flag("truncated", truncated)
        if type(reward) is not float:
            reward = _one_number("reward", reward)
        if not math.isfinite(reward):
            raise TaskError(f"The environment's reward became {reward}")
        self.steps += 1
        if self.steps == self.too_long_at:
            advice = "If its episodes never end, set max_episode_steps"
            self._warn("endless", f"is {LONG_EPISODE:,} steps into one episode. {advice}")
        return self._observation(observation), reward, terminated, truncated, self._info(info)

    def render(self) -> Any:
        frame = self.env.render()
        if not isinstance(frame, np.ndarray):
            return frame
        if self.render_mode != "rgb_array" or frame.dtype == np.uint8:
            return frame.copy()
        scale = 255 if frame.dtype.kind in "bf" and frame.max() <= 1 else 1  # as MinAtar draws
        return (scale * frame).round().clip(0, 255).astype(np.uint8)

    def _observation(self, observation: Any) -> Any:
        copy = self.read(observation)
        is_due = self.steps < self.early_steps or self.steps % BOUNDS_EVERY == 0
        if is_due and (fault := _bounds_fault(self.declared, observation)):
            self._warn("bounds", fault)
        return copy

    def _flag(self, name: str, value: Any) -> bool:
        if isinstance(value, Mapping | str | np.ndarray):
            value = _one_number(name, value)
        if value not in (True, False):
            self._warn(name, f"returned {name} = {value!r}, not True or False. It should {STEP}")
        return bool(value)

    def _info(self, info: Any) -> Any:
        if type(info) is dict or isinstance(info, Mapping):
            return info
        self._warn("info", f"returned {reprlib.repr(info)} as its info. Return {{}}, or a dict")
        return {}

    def _warn(self, kind: str, fault: str) -> None:
        if kind not in self.faults_reported:
            self.faults_reported.add(kind)
            warn(f"The environment {fault}.")


def raised_by_env(error: Exception) -> bool:
    called = {frame.f_code for frame, _ in traceback.walk_tb(error.__traceback__)}
    return Checked.step.__code__ in called or Checked.reset.__code__ in called


def _one_number(name: str, value: Any) -> float:
    with suppress(TypeError, ValueError, OverflowError):
        number = value.item() if hasattr(value, "item") else np.asarray(value).item()
        if not isinstance(number, str):
            return float(number)
    raise EnvError(
        f"The environment returned {name} = {reprlib.repr(value)}, which is not one "
        f"{'number' if name == 'reward' else 'True or False'}. Its step should {STEP}."
    )


def _bounds_fault(space: gym.Space, observation: Any) -> str | None:
    """Many environments overstep their bounds harmlessly, so this is no error."""
    if isinstance(space, spaces.Tuple | spaces.Dict):
        keys = space.keys() if isinstance(space, spaces.Dict) else range(len(space))
        faults = (_bounds_fault(space[key], observation[key]) for key in keys)  # type: ignore
        return next(filter(None, faults), None)
    if not isinstance(space, spaces.Box):
        return None
    values = np.asarray(observation).reshape(space.shape)
    if space.dtype == np.float32:
        values = values.astype(np.float32)  # as the bounds were rounded
    if not (outside := (values < space.low) | (values > space.high)).any():
        return None
    value, low, high = (float(each[outside][0]) for each in (values, space.low, space.high))
    return (
        f"returned an observation with {value:g}, where its observation_space allows {low:g} to "
        f"{high:g}. Widen that space, or clip the observation: scale_by_bounds relies on it"
    )


def _old_api(method: str, cause: str, fix: str) -> str:
    return (
        f"The environment's {method} does not follow Gymnasium's API ({cause}), perhaps because "
        f"it was written for the old Gym API. Write: {fix}."
    )


def _explain(error: Exception, method: str, fix: str) -> None:
    """The first wrapper round an old environment is what fails, be it ours or Gymnasium's."""
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    in_a_wrapper = isinstance(frame.f_locals.get("self"), gym.Wrapper)
    if in_a_wrapper and frame.f_code.co_name == method and OLD_API.search(str(error)):
        raise EnvError(_old_api(method, str(error), fix)) from None
