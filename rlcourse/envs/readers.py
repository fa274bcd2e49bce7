"""Copies an observation into the type of its space, or says why that would change it."""

import math
import reprlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from rlcourse.errors import DivergedError, UsageError, warn

Read = Callable[[Any], Any]
EXACT_IN_FLOAT32 = 2**24


class EnvError(UsageError):
    """The environment broke Gymnasium's API, or its own spaces."""


class TaskError(DivergedError):
    """The environment gave a number that is not finite."""


def reader(space: gym.Space) -> tuple[gym.Space, Read]:
    """The space of the copies, and the function that makes one."""
    if not isinstance(space, spaces.Box):
        return space, _part(space, "observation")
    dtype: Any = np.uint8 if space.dtype == np.uint8 else np.float32
    if np.dtype(space.dtype).kind in "iu" and dtype is np.float32:
        _warn_of_rounding(space)
    with np.errstate(over="ignore"):  # float64's widest bounds become infinite
        copies = spaces.Box(space.low.astype(dtype), space.high.astype(dtype), dtype=dtype)
    return copies, _array(space, "observation", np.dtype(dtype))


def _warn_of_rounding(space: Any) -> None:
    ends = np.iinfo(space.dtype)  # which stand for no bound
    real = [b for b in (int(space.low.min()), int(space.high.max())) if ends.min < b < ends.max]
    if max(map(abs, real), default=0) > EXACT_IN_FLOAT32:
        warn(
            f"Observations of {space} become float32, which rounds whole numbers above "
            f"{EXACT_IN_FLOAT32:,}. Scale them, or split them into smaller numbers."
        )


def _misfit(name: str, value: Any, fault: str, space: gym.Space) -> EnvError:
    shown = " ".join(reprlib.repr(value).split())
    return EnvError(
        f"The environment returned {name} = {shown}, which {fault}, but it declares {space}. "
        "Make reset and step agree with observation_space."
    )


def _part(space: gym.Space, name: str) -> Read:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        return _composite(space, name)
    if isinstance(space, spaces.Discrete):
        return _state(space, name)
    if isinstance(space, spaces.Box):
        return _array(space, name, np.dtype(space.dtype))
    if isinstance(space, spaces.MultiDiscrete | spaces.MultiBinary):
        return _states(space, name)
    return lambda value: value  # gymnasium.spaces.flatten copies it


def _composite(space: Any, name: str) -> Read:
    by_name = isinstance(space, spaces.Dict)
    keys = space.keys() if by_name else range(len(space))
    parts = {key: _part(space[key], f"{name}[{key!r}]") for key in keys}

    def read(value: Any) -> Any:
        try:
            found = {key: value[key] for key in parts}
        except (IndexError, KeyError, TypeError):
            raise _misfit(name, value, f"lacks some of the parts {[*parts]}", space) from None
        if not by_name and len(value) != len(parts):
            raise _misfit(name, value, f"has {len(value)} parts", space)
        copies = {key: part(found[key]) for key, part in parts.items()}
        return copies if by_name else tuple(copies.values())

    return read


def _state(space: spaces.Discrete, name: str) -> Read:
    first, last = int(space.start), int(space.start + space.n - 1)

    def read(value: Any) -> int:
        with suppress(TypeError, ValueError, OverflowError):
            state = value if type(value) is int else np.asarray(value).item()
            if first <= state <= last and state == int(state):
                return int(state)
        raise _misfit(name, value, f"is not a state from {first} to {last}", space)

    return read


def _states(space: Any, name: str) -> Read:
    copy = _array(space, name, np.dtype(space.dtype))

    def read(value: Any) -> np.ndarray:
        if (states := copy(value)) not in space:
            raise _misfit(name, value, "is out of range", space)
        return states

    return read


def _array(space: gym.Space, name: str, dtype: np.dtype) -> Read:
    shape, floats = space.shape or (), dtype.kind == "f"
    is_image = name == "observation" and isinstance(space, spaces.Box) and len(shape) > 1

    def converted(value: Any) -> np.ndarray:
        try:
            given = np.asarray(value)
            if given.dtype == object and not isinstance(value, Mapping | None):
                given = given.astype(float)
        except (RuntimeError, TypeError, ValueError) as error:
            raise _misfit(name, value, f"is no array of numbers ({error})", space) from None
        if given.dtype.kind not in "biuf":
            raise _misfit(name, value, "is no array of real numbers", space)
        same_axes = [n for n in given.shape if n != 1] == [n for n in shape if n != 1]
        if given.size != math.prod(shape) or (is_image and not same_axes):
            raise _misfit(name, value, f"has shape {given.shape}", space)
        with np.errstate(over="ignore", invalid="ignore"):
            copy = given.astype(dtype)
        if not floats and (changed := copy != given).any():
            raise _misfit(name, value, f"holds {given[changed][0]}, which is no {dtype}", space)
        return copy.reshape(shape)

    def read(value: Any) -> np.ndarray:
        fits = type(value) is np.ndarray and value.dtype in (dtype, bool) and value.shape == shape
        copy = value.astype(dtype, order="C") if fits else converted(value)
        if floats and not np.isfinite(copy).all():
            raise TaskError("The environment's observation became nan or infinite")
        return copy

    return read
