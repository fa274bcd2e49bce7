"""Refuses an agent that would not fit in memory, before it fills any."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import psutil
import torch
from gymnasium.spaces import flatdim
from torch.overrides import TorchFunctionMode

from rlcourse.agents import DQN, Agent
from rlcourse.agents.configs import ReplayConfig
from rlcourse.errors import UsageError

COPIES_OF_WEIGHTS = 5  # a network, its target, its gradients, and Adam's two moments


class WeightLimit(TorchFunctionMode):
    """Around the building of an agent: refuses more than so many bytes of new weights."""

    def __init__(self, limit: float, message: str) -> None:
        self.left, self.message = limit, message

    def __torch_function__(
        self, function: Callable, types: Any, args: tuple = (), kwargs: Any = None
    ) -> Any:
        if function in (torch.empty, torch.randn) and args:
            shape = args[0] if isinstance(args[0], Sequence) else args
            if (size := 4 * math.prod(map(int, shape))) > self.left:
                raise UsageError(self.message)
            self.left -= size
        return function(*args, **(kwargs or {}))


def weights_that_fit() -> WeightLimit:
    total = psutil.virtual_memory().total
    return WeightLimit(
        total / COPIES_OF_WEIGHTS,
        f"This agent has too many weights to train in the machine's {total / 1e9:,.1f} GB of "
        "memory. Lower hidden, convolutions, lstm_size or key_size, or give it smaller "
        "observations or fewer actions.",
    )


def check_memory(agent: Agent) -> None:
    needed, total = agent.memory_needed() | _for_a_batch(agent), psutil.virtual_memory().total
    if (size := sum(needed.values())) > 0.9 * total:
        large = [name for name, each in needed.items() if 10 * each > size]
        raise UsageError(
            f"This run would fill {min(size, 10**30) / 1e9:,.1f} GB, and the machine has "
            f"{total / 1e9:,.1f} GB of memory. Lower {' or '.join(large or needed)}."
        )


def _for_a_batch(agent: Agent) -> dict[str, int]:
    """A lower bound: two observations as floats, the dense layers' outputs, and the rewards."""
    if not isinstance(config := agent.config, ReplayConfig):
        return {}
    numbers = 2 * flatdim(agent.observation_space) + sum(getattr(config, "hidden", ()))
    rewards = agent.config.n_step if isinstance(agent, DQN) else 0
    return {
        "batch_size": 4 * config.batch_size * numbers,
        "n_step": 16 * config.batch_size * rewards,
    }
