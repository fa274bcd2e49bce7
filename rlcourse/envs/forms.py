"""Brings observations and actions into the few forms that agents know."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces, wrappers

from rlcourse.envs.config import TaskConfig
from rlcourse.errors import UsageError

LARGEST_SPACE = 10**8  # numbers in an observation, or states
MOST_ACTIONS = 1_000_000
MOST_COMBINATIONS = 4_096


def noting(env: Any, change: str) -> gym.Env:
    """Keep a few words on what the outermost wrapper does, for the run to report."""
    env.rlcourse_change = change
    return env


def _choices(space: gym.Space) -> list[int] | None:
    """Return how many values each part of `space` has, if all of its parts are discrete."""
    if isinstance(space, spaces.Discrete):
        return [int(space.n)]
    if isinstance(space, spaces.MultiDiscrete):
        return space.nvec.ravel().tolist()
    if isinstance(space, spaces.MultiBinary):
        return [2] * min(math.prod(space.shape), 64)  # which is past every limit
    if not isinstance(space, spaces.Tuple | spaces.Dict):
        return None
    parts = [_choices(part) for _, part in _parts(space)]
    return None if None in parts else [count for part in parts for count in part or ()]


def _parts(space: Any) -> list[tuple[Any, gym.Space]]:
    return [*(space.items() if isinstance(space, spaces.Dict) else enumerate(space))]


def _digits(space: Any, value: Any) -> list[int]:
    """Return each part's value, counted from 0."""
    if isinstance(space, spaces.Tuple | spaces.Dict):
        return [digit for key, part in _parts(space) for digit in _digits(part, value[key])]
    return np.ravel(value - getattr(space, "start", 0)).tolist()


def _from_digits(space: Any, digits: Iterator[int]) -> Any:
    if isinstance(space, spaces.Tuple | spaces.Dict):
        parts = {key: _from_digits(part, digits) for key, part in _parts(space)}
        return parts if isinstance(space, spaces.Dict) else tuple(parts.values())
    values = np.fromiter(digits, space.dtype, math.prod(space.shape)).reshape(space.shape)
    return (values + getattr(space, "start", 0))[()]


def standard_actions(env: gym.Env) -> gym.Env:
    """Number the actions from 0 if they can be counted. Others are for the agent to judge."""
    space = env.action_space
    if (counts := _choices(space)) is None:
        return env
    count = math.prod(counts)
    if isinstance(space, spaces.Discrete):
        if count > MOST_ACTIONS:
            raise UsageError(
                f"The environment has {count:,} actions, and the limit is {MOST_ACTIONS:,}. Offer "
                "fewer, or make them a Box and use the preset 'ddpg-pendulum'."
            )
        if not space.start and space.dtype == np.int64:
            return env
        return wrappers.TransformAction(env, lambda a: a + space.start, spaces.Discrete(count))
    if count > MOST_COMBINATIONS:
        raise UsageError(
            f"The actions {space} have more than {MOST_COMBINATIONS:,} combinations, which is the "
            "limit. List the useful ones, and pick among them with "
            "gymnasium.wrappers.TransformAction."
        )
    combinations = list(np.ndindex(*counts))
    return wrappers.TransformAction(
        env, lambda a: _from_digits(space, iter(combinations[a])), spaces.Discrete(count)
    )


def check_observations(space: gym.Space, name: str = "observation") -> None:
    if isinstance(space, spaces.Tuple | spaces.Dict):
        for key, part in _parts(space):
            check_observations(part, f"{name}[{key!r}]")
        return
    try:
        size = spaces.flatdim(space)
    except (NotImplementedError, ValueError):
        advice = "Make it a Box or a Discrete."
        if name != "observation":
            advice = "Keep only the other parts, with gymnasium.wrappers.FilterObservation."
        if type(space).__module__.startswith("minigrid"):
            advice = "Use env=lambda: minigrid.wrappers.ImgObsWrapper(gym.make(...))."
        kind = "text" if space.dtype is not None and space.dtype.kind == "U" else "of no fixed size"
        raise UsageError(
            f"The environment's {name} is a {type(space).__name__}, which is {kind}, so no agent "
            f"here can read it. {advice}"
        ) from None
    check_size(size, f"The environment's {name}", "Make it smaller.")


def check_size(size: int, what: str, advice: str) -> None:
    if size > LARGEST_SPACE:
        raise UsageError(
            f"{what} has over {LARGEST_SPACE:,} numbers or states, the limit. {advice}"
        )


def standard_observations(
    env: gym.Env, config: TaskConfig, for_table: bool, stored_shape: Sequence[int] | None
) -> gym.Env:
    """Turn observations into Discrete from 0, a vector, or an image with its channels first."""
    space: Any = env.observation_space
    if isinstance(space, spaces.Discrete):
        start, states = int(space.start), spaces.Discrete(int(space.n))
        same = not start and space.dtype == np.int64
        return env if same else wrappers.TransformObservation(env, lambda s: s - start, states)
    if for_table and (counts := _choices(space)):
        check_size(count := math.prod(counts), f"A table for {space}", "Use 'dqn-cartpole'.")
        strides = [math.prod(counts[i + 1 :]) for i in range(len(counts))]
        env = wrappers.TransformObservation(
            env, lambda s: int(np.dot(_digits(space, s), strides)), spaces.Discrete(count)
        )
        return noting(env, f"numbered as {count:,} states")
    if not isinstance(space, spaces.Box):
        return _flattened(env)
    if len(space.shape) == 1:
        return env
    layout: str = config.image_layout
    layout = _guess_layout(space.shape, stored_shape) if layout == "auto" else layout
    if layout == "flat" or len(space.shape) not in (2, 3, 4):
        return _flattened(env)
    if len(space.shape) == 2:
        return env

    def convert(image: np.ndarray) -> np.ndarray:
        image = image.swapaxes(-1, -2).swapaxes(-2, -3) if layout == "channels_last" else image
        return image.reshape(-1, *image.shape[-2:]) if image.ndim == 4 else image

    images = spaces.Box(convert(space.low), convert(space.high), dtype=space.dtype.type)
    change = "read as {1}×{2} images of {0} channels (image_layout)".format(*images.shape)
    return noting(wrappers.TransformObservation(env, convert, images), change)


def _flattened(env: gym.Env) -> gym.Env:
    space = env.observation_space
    flat: Any = spaces.flatten_space(space)
    dtype: Any = np.uint8 if flat.dtype == np.uint8 else np.float32
    with np.errstate(over="ignore"):
        vectors = spaces.Box(flat.low.astype(dtype), flat.high.astype(dtype), dtype=dtype)
    env = wrappers.TransformObservation(
        env, lambda each: np.asarray(spaces.flatten(space, each), dtype), vectors
    )
    one_hot = ", with Discrete parts one-hot" if "Discrete" in repr(space) else ""
    return noting(env, f"flattened to {vectors.shape[0]:,} numbers{one_hot}")


def _guess_layout(shape: tuple[int, ...], stored_shape: Sequence[int] | None) -> str:
    """Guess where an image's channels are. A stored run keeps the layout that it had."""
    if len(shape) < 3:
        return "channels_first"
    if stored_shape and len(shape) == 4 and len(stored_shape) == 1:
        return "flat"
    if stored_shape and tuple(stored_shape[1:]) == shape:
        return "channels_first"
    a, b, c = shape[-3:]
    last = c <= 4 < a or a == b != c or (a > 4 and 2 * c <= min(a, b))
    return "channels_last" if last else "channels_first"
