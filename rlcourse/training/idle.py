"""Settings that a run was given, but that cannot act on it."""

from collections.abc import Iterable, Iterator
from typing import Any

import gymnasium as gym
import numpy as np

from rlcourse.agents import Agent
from rlcourse.envs.config import ATARI_KEYS
from rlcourse.errors import warn
from rlcourse.training.parts import Plan

RMSPROP = "rmsprop_decay", "rmsprop_momentum"
IMAGE_KEYS = "convolutions", "first_padding", "pixel_scale", "center_pixels", "frame_differences"
Case = tuple[Any, Iterable[str], str]  # whether it applies, the settings, and why


def idle_settings(plan: Plan, env: gym.Env, agent: Agent) -> dict[str, str]:
    """Why each has no effect. A subclass may use the agent's settings as it likes."""
    cases = [*_of_the_run(plan, env), *([] if agent.is_subclassed else _of_the_agent(plan, env))]
    return {key: why for applies, keys, why in reversed(cases) if applies for key in keys}


def warn_of_idle_settings(plan: Plan, env: gym.Env, agent: Agent) -> None:
    config, idle = plan.config, idle_settings(plan, env, agent)
    for key in sorted(plan.chosen & idle.keys()):
        asks_for_nothing = config[key] == "auto" or (key, config[key]) == ("history", 1)
        if config[key] and not asks_for_nothing:
            warn(f"{key} = {config[key]!r} has no effect, as {idle[key]}. Remove it.")


def _of_the_run(plan: Plan, env: gym.Env) -> Iterator[Case]:
    task, loop, axes = plan.config.task, plan.config.loop, len(env.observation_space.shape or ())
    yield not task.is_atari, ATARI_KEYS, "it acts only on Atari games that are named by their id"
    yield task.observation == "ram", ["screen_size", "crop"], 'observation is "ram"'
    own_env = "your own function builds the environment (give its keywords with functools.partial)"
    yield plan.parts.env, ["env_options"], own_env
    yield axes < 2, ["history"], "the observations are not images (vector_history stacks vectors)"
    names_channels = task.image_layout in ("channels_first", "channels_last")
    yield names_channels and axes < 4, ["image_layout"], "the observations have no channels"
    periodic = loop.eval_every or loop.eval_every_episodes
    yield not periodic, ["eval_starts"], "the run is evaluated only at its end (see eval_every)"
    is_remote = task.is_atari and loop.num_envs > 1
    yield not is_remote, ["emulator_processes"], "the run does not have several Atari games"


def _of_the_agent(plan: Plan, env: gym.Env) -> Iterator[Case]:
    value, parts, space = plan.config.get, plan.parts, env.observation_space
    layers = "hidden", "convolutions", "layer_norm", "first_padding"
    yield parts.network, layers, "you passed your own network"
    # NEC's memory has an optimiser of its own, which shares two constants.
    shared = {"optimizer_eps", "rmsprop_decay"} if value("memory_optimizer", "sgd") != "sgd" else ()
    constants = {"optimizer_eps", *RMSPROP}.difference(shared)
    replaced = "optimizer", "lr", "actor_lr", "adam_momentum", *constants
    yield parts.optimizer, replaced, "you passed your own optimizer"
    optimizer = f"optimizer is {value('optimizer')!r}"
    yield value("optimizer") == "sgd", constants, optimizer
    yield value("optimizer") != "adam", ["adam_momentum"], optimizer
    yield value("optimizer") == "adam", constants.intersection(RMSPROP), optimizer
    yield not value("lr_decay_steps"), ["lr_decay_to"], "lr_decay_steps is 0"

    yield len(space.shape or ()) < 2, IMAGE_KEYS, "the observations are not images"
    is_box = isinstance(space, gym.spaces.Box)
    is_bytes = is_box and space.dtype == np.uint8 and space.high.max() == 255  # type: ignore
    yield not is_bytes, ["pixel_scale"], "the observations are not bytes from 0 to 255"
    yield is_bytes or not is_box, ["scale_by_bounds"], "the observations are bytes or states"
    yield value("history") == 1, ["frame_differences"], "history is 1"

    yield value("kernel") == "mean", ["kernel_delta"], 'kernel is "mean"'
    yield value("index") == "exact", ["exact_up_to"], 'index is "exact"'
    constant = value("epsilon_decay") == "constant"
    yield constant, ["epsilon_start", "epsilon_episodes"], "ε stays at epsilon_end"
