"""Holds an environment to Gymnasium's API and to its own spaces.

Gymnasium's checker looks at the first step only, and merely warns. So it judges the spaces here,
and `Checked` then reads every step. Whatever can be read without loss is accepted.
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

from rlcourse.errors import DivergedError, UsageError, warn

API = (
    "Gymnasium's API differs from the old Gym API. Write def reset(self, *, seed=None, "
    "options=None), and return observation, info. In step, return observation, reward, "
    "terminated, truncated, info."
)
OLD_API = re.compile("keyword argument '(seed|options)'|values to unpack|unpack non-iterable")
BOUNDS_EVERY = 97  # steps, after as many at the start; it is prime, so no episode keeps to it
LONG_EPISODE = 20_000


def check_env(env: Any) -> None:
    """Refuse what can be seen to be wrong without a step."""
    if not isinstance(env, gym.Env):
        raise UsageError(
            f"env must return a gymnasium.Env, not a {type(env).__name__}. Pass a function such as "
            "env=lambda: MyEnv(). Use gymnasium and not the old gym package, and gym.make and not "
            "gym.make_vec: the setting num_envs makes several environments."
        )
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
    """Passes only copies, in either direction. A Box comes out as bytes or as float32."""

    def __init__(self, env: gym.Env, has_limit: bool = False) -> None:
        super().__init__(env)
        self.has_limit, self.steps, self.too_long_at = has_limit, 0, 0
        self.faults_reported = set[str]()
        space: Any = env.observation_space
        if isinstance(space, spaces.Box) and space.dtype not in (np.uint8, np.float32):
            self.rlcourse_change = f"cast from {space.dtype} to float32"
            if np.dtype(space.dtype).kind in "iu":
                _warn_of_rounding(space)
            with np.errstate(over="ignore"):  # float64's widest bounds become infinite
                space = spaces.Box(space.low.astype(np.float32), space.high.astype(np.float32))
        self.space = self.observation_space = space

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict]:
        generator = self.unwrapped._np_random  # None, until it is seeded or drawn from
        self.too_long_at = 0 if self.has_limit else self.steps + LONG_EPISODE
        try:
            result = self.env.reset(seed=seed, options=options)
            if isinstance(result, np.ndarray | Mapping):  # two numbers would pass for the pair
                raise UsageError(f"The environment's reset returned only an observation. {API}")
            observation, info = result
        except (TypeError, ValueError) as error:
            _note_old_api(error)
            raise
        if seed is not None and generator and generator is self.unwrapped._np_random:
            self._warn("seed", "ignores its seed. Begin its reset with super().reset(seed=seed)")
        return self._observation(observation), info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict]:
        try:
            own = action.copy() if isinstance(action, np.ndarray) else action
            observation, reward, terminated, truncated, info = self.env.step(own)
        except (TypeError, ValueError) as error:
            _note_old_api(error)
            raise
        if type(terminated) is not bool or type(truncated) is not bool:
            terminated = bool(_one_number("terminated", terminated))
            truncated = bool(_one_number("truncated", False if truncated is None else truncated))
        if type(reward) is not float:
            reward = _one_number("reward", reward)
        if not math.isfinite(reward):
            raise _not_finite("reward")
        self.steps += 1
        if self.steps == self.too_long_at:
            advice = "If its episodes never end, set max_episode_steps"
            self._warn("endless", f"is {LONG_EPISODE:,} steps into one episode. {advice}")
        if type(info) is not dict and not isinstance(info, Mapping):
            self._warn("info", f"returned {reprlib.repr(info)} as its info. Return a dictionary")
            info = {}
        return self._observation(observation), reward, terminated, truncated, info

    def render(self) -> Any:
        frame = self.env.render()
        if not isinstance(frame, np.ndarray):
            return frame
        if self.render_mode != "rgb_array" or frame.dtype == np.uint8:
            return frame.copy()
        scale = 255 if frame.dtype.kind in "bf" and frame.max() <= 1 else 1  # as MinAtar draws
        return (scale * frame).round().clip(0, 255).astype(np.uint8)

    def _observation(self, observation: Any) -> Any:
        copy = _read(self.space, observation)
        # Many environments overstep their bounds harmlessly, so that is no error.
        is_due = self.steps < BOUNDS_EVERY or self.steps % BOUNDS_EVERY == 0
        if is_due and copy not in self.space:
            self._warn(
                "bounds",
                f"returned {_shown(copy)}, which is outside {self.space}. Widen that space, or "
                "clip the observation: scale_by_bounds relies on it",
            )
        return copy

    def _warn(self, kind: str, fault: str) -> None:
        if kind not in self.faults_reported:
            self.faults_reported.add(kind)
            warn(f"The environment {fault}.")


def raised_by_env(error: Exception) -> bool:
    called = {frame.f_code for frame, _ in traceback.walk_tb(error.__traceback__)}
    return Checked.step.__code__ in called or Checked.reset.__code__ in called


def _read(space: Any, value: Any) -> Any:
    """Copy an observation into the type of its space, and refuse one that this would change."""
    kind = type(value)
    if kind is int and type(space) is spaces.Discrete and 0 <= value - space.start < space.n:
        return value
    fits = kind is np.ndarray and value.shape == space.shape and value.dtype in (space.dtype, bool)
    if fits and isinstance(space, spaces.Box):
        copy = value.astype(space.dtype, order="C")
    elif isinstance(space, spaces.Dict | spaces.Tuple):
        return _read_parts(space, value)
    elif space.shape is None:
        return value  # gymnasium.spaces.flatten copies it
    else:
        copy = _convert(space, value)
    if copy.dtype.kind == "f" and not np.isfinite(copy).all():
        raise _not_finite("observation")
    return int(copy) if isinstance(space, spaces.Discrete) else copy


def _read_parts(space: Any, value: Any) -> Any:
    with suppress(IndexError, KeyError, TypeError):
        if isinstance(space, spaces.Dict):
            return {key: _read(part, value[key]) for key, part in space.items()}
        if len(value) == len(space):
            return tuple(map(_read, space, value))
    raise _misfit(space, value, "has other parts")


def _convert(space: Any, value: Any) -> np.ndarray:
    try:
        given = np.asarray(value)
        if given.dtype.kind not in "biuf":
            given = np.asarray(given.tolist()).astype(float, casting="same_kind")
    except (RuntimeError, TypeError, ValueError):
        raise _misfit(space, value, "is no array of real numbers") from None
    is_image = isinstance(space, spaces.Box) and len(space.shape) > 1
    same_axes = given.squeeze().shape == tuple(size for size in space.shape if size != 1)
    if given.size != math.prod(space.shape) or (is_image and not same_axes):
        raise _misfit(space, value, f"has shape {given.shape}")
    with np.errstate(over="ignore", invalid="ignore"):
        copy = given.astype(space.dtype).reshape(space.shape)
    if space.dtype.kind != "f" and (copy.ravel() != given.ravel()).any():
        raise _misfit(space, value, f"has a number that is no {space.dtype}")
    if not isinstance(space, spaces.Box) and copy not in space:
        raise _misfit(space, value, "is out of range")
    return copy


def _warn_of_rounding(space: Any) -> None:
    ends = np.iinfo(space.dtype)  # which stand for no bound
    real = [b for b in (int(space.low.min()), int(space.high.max())) if ends.min < b < ends.max]
    if max(map(abs, real), default=0) > 2**24:
        warn(f"{space} becomes float32, which rounds whole numbers above 2²⁴. Scale them.")


def _one_number(name: str, value: Any) -> float:
    with suppress(TypeError, ValueError, OverflowError):
        number = value.item() if hasattr(value, "item") else np.asarray(value).item()
        if not isinstance(number, str):
            return float(number)
    raise UsageError(f"The environment's {name} = {_shown(value)} is not one number. {API}")


def _shown(value: Any) -> str:
    with np.printoptions(threshold=12):
        return " ".join(repr(value).split())[:200]


def _misfit(space: gym.Space, value: Any, fault: str) -> UsageError:
    return UsageError(
        f"The environment returned {_shown(value)}, which {fault}, where it declares {space}. "
        "Make reset and step agree with observation_space."
    )


def _not_finite(what: str) -> DivergedError:
    return DivergedError(
        f"The environment's {what} became nan or infinite. Look for a division by zero, or "
        "unstable physics."
    )


def _note_old_api(error: Exception) -> None:
    if OLD_API.search(str(error)):
        error.add_note(f"This may be the cause: {API}")
