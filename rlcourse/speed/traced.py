"""DQN's forward passes under `overlap`: traced, two at once, and not repeated. No number changes.

Python runs one thread at a time, and torch hands over at every operation. A traced network is a
single call, so the two cores seldom wait for each other.
"""

import copy
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from rlcourse.agents import DQN, Agent
from rlcourse.memory import Batch
from rlcourse.speed.overlap import second_core


def suits(agent: Agent) -> bool:
    """A trace would skip a learner's code."""
    own_code = agent.own_network or "dueling_q" in agent.own_rules
    return type(agent) is DQN and not own_code


def trace(network: nn.Module, example: Tensor) -> Any:
    """The same function, of the same weights. torch is retiring traces, so it may refuse."""
    try:
        with warnings.catch_warnings(action="ignore"):
            traced = torch.jit.trace(network, example, check_trace=False).forward
        return torch.jit.optimized_execution(False)(traced)  # optimising may change the rounding
    except Exception:
        return network


class TracedPasses:
    """Stands in for two methods of an agent whose weights change only in its updates."""

    def __init__(self, agent: DQN) -> None:
        self.agent, self.twin = agent, copy.copy(agent)
        self.known: dict[int, np.ndarray] = {}
        space: Any = agent.observation_space
        example = torch.from_numpy(np.zeros((2, *space.shape), space.dtype))
        self.twin.network = trace(agent.network, example)
        self.twin.target_network = trace(agent.target_network, example)

    def batch_loss(self, batch: Batch) -> dict[str, Tensor]:
        self.known.clear()  # the weights have just moved
        values = second_core().submit(self.twin.network, batch.observation)
        target = self.twin.target(batch)
        q = values.result().gather(1, batch.action.unsqueeze(1)).view(-1)
        losses = self.agent.rules["td_loss"](q, target, self.agent.config.loss == "huber")
        loss = losses.sum() if self.agent.config.reduction == "sum" else losses.mean()
        return {"loss": loss, "q": q.detach().mean()}

    def q_values(self, observation: Any) -> np.ndarray:
        """An evaluation in a deterministic game meets the same screens again and again."""
        array = np.asarray(observation)
        key = hash((array.shape, array.dtype, array.tobytes()))
        if key not in self.known:
            self.known[key] = DQN.q_values(self.twin, observation)
        return self.known[key].copy()


class Temporary(partial):
    """Stands in for a method. A copy of the agent, which anyone may change, gets the plain one."""

    def __reduce__(self) -> Any:
        (passes,) = self.args
        return partial, (getattr(DQN, self.func.__name__), passes.agent)


@contextmanager
def traced_passes(agent: Any) -> Iterator[None]:
    passes = TracedPasses(agent)
    agent.batch_loss = Temporary(TracedPasses.batch_loss, passes)
    agent.q_values = Temporary(TracedPasses.q_values, passes)
    try:
        yield
    finally:
        del agent.batch_loss, agent.q_values
