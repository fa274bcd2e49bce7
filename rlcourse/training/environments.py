"""Builds the several environments of a run, for training and for evaluation."""

import math
from collections.abc import Callable
from contextlib import ExitStack, closing

import gymnasium as gym

from rlcourse.envs.emulators import MOST_GAMES, Emulators, RemoteGame
from rlcourse.envs.normalisers import Normalisers
from rlcourse.errors import UsageError
from rlcourse.training.config import Config
from rlcourse.training.plan import Plan

Build = Callable[[], gym.Env]


def emulator_processes(config: Config) -> int:
    """Count the processes that a run starts. Its first game stays here, for videos to show."""
    asked, others = config.loop.emulator_processes, config.loop.num_envs - 1
    if not (asked and config.task.is_atari):
        return 0
    return max(min(asked, others), math.ceil(others / MOST_GAMES))


def training_envs(first: gym.Env, plan: Plan, stack: ExitStack) -> list[gym.Env]:
    """Return `first` and the rest of `num_envs`, which `stack` will close."""
    config = plan.config
    others, processes = range(config.loop.num_envs - 1), emulator_processes(config)
    if not processes:
        return side_by_side(first, plan.build_env, config.loop.num_envs, stack)
    shares = (len(others[start::processes]) for start in range(processes))
    pool = [stack.enter_context(closing(Emulators(config.task, share))) for share in shares]
    return [first, *(RemoteGame(pool[i % processes], i // processes, first) for i in others)]


def side_by_side(first: gym.Env, build: Build, count: int, stack: ExitStack) -> list[gym.Env]:
    """Return `count` environments of this process, of which `stack` will close all but `first`."""
    envs = [first, *(another(first, build, stack) for _ in range(count - 1))]
    if len({id(env.unwrapped) for env in envs}) < len(envs):
        raise UsageError(
            "env returns the same object each time, but num_envs asks for several environments. "
            "Have it build a new one, as in env=lambda: MyEnv(), or set num_envs to 1."
        )
    return envs


def evaluation_envs(first: gym.Env, plan: Plan, stack: ExitStack) -> list[gym.Env]:
    """Return environments to evaluate in. One can be `first` only if that interrupts no game."""
    settings, env = plan.config.loop, another(first, plan.build_env, stack)
    if env.unwrapped is first.unwrapped and (settings.eval_every or Normalisers(env)):
        raise UsageError(
            "env returns the same object each time, so evaluation would disturb training. Have it "
            "build a new one: env=lambda: MyEnv()."
        )
    count = 1 if settings.eval_steps else min(settings.num_envs, settings.eval_episodes)
    return side_by_side(env, plan.build_env, count, stack)


def another(first: gym.Env, build: Build, stack: ExitStack) -> gym.Env:
    """Build an environment that does not repeat the warnings of `first`."""
    env = stack.enter_context(build())
    env.set_wrapper_attr("faults_reported", first.get_wrapper_attr("faults_reported"))
    return env
