"""DQN's forward passes under `overlap`: traced, two at once, and not repeated. No number changes.

Python runs one thread at a time, and torch hands over at every operation. A traced network is a
single call, so the two cores seldom wait for each other.
"""

import copy
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from rlcourse.agents import DQN, Agent
from rlcourse.memory import Batch
from rlcourse.speed import greedy
from rlcourse.speed.overlap import worker_thread

MOST_REMEMBERED = 20_000  # observations


def suits(agent: Agent) -> bool:
    """A trace would skip a learner's code."""
    return type(agent) is DQN and not agent.own_network and "dueling_q" not in agent.own_rules


def trace(network: nn.Module, example: Tensor) -> Callable[[Tensor], Tensor]:
    """The same function of the same weights. Tracing is deprecated, so a later torch may refuse."""
    try:
        with warnings.catch_warnings(action="ignore"):
            traced = torch.jit.trace(network, example, check_trace=False).forward
        # Optimising may change the rounding.
        return torch.jit.optimized_execution(False)(traced)  # type: ignore[attr-defined]
    except Exception:
        return network.forward


def with_forward(network: Any, forward: Callable[[Tensor], Tensor]) -> Any:
    twin = copy.copy(network)
    twin.forward = forward
    return twin


class TracedPasses:
    """Runs DQN's own methods on a twin of the agent, whose networks share its weights."""

    def __init__(self, agent: Any) -> None:
        space = agent.observation_space
        example = torch.from_numpy(np.zeros((2, *space.shape), space.dtype))
        self.online, target = trace(agent.network, example), trace(agent.target_network, example)
        self.twin = copy.copy(agent)
        self.twin.network = with_forward(agent.network, self.forward)
        self.twin.target_network = with_forward(agent.target_network, target)
        self.choose = greedy.chooser(agent.network, space)
        self.started_on: Tensor | None = None
        self.remembered: dict[int, int] = {}

    def batch_loss(self, batch: Batch) -> dict[str, Tensor]:
        """The second core works out Q(s, ·), while this one works out the target."""
        self.remembered.clear()  # the weights have just moved
        self.started_on = batch.observation
        self.started = worker_thread().submit(self.online, batch.observation)
        return self.twin.batch_loss(batch)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.started.result() if inputs is self.started_on else self.online(inputs)

    def greedy_action(self, observation: np.ndarray) -> int:
        """An evaluation in a deterministic game meets the same screens again and again."""
        if len(self.remembered) > MOST_REMEMBERED:
            self.remembered.clear()
        if (key := hash(np.asarray(observation).tobytes())) not in self.remembered:
            if not self.choose or (action := self.choose(observation)) is None:
                action = self.twin._greedy_action(observation)
            self.remembered[key] = action
        return self.remembered[key]


@contextmanager
def traced_passes(agent: Any) -> Iterator[None]:
    """Only for as long as the loop alone uses the agent."""
    passes = TracedPasses(agent)
    agent.batch_loss, agent._greedy_action = passes.batch_loss, passes.greedy_action
    try:
        yield
    finally:
        del agent.batch_loss, agent._greedy_action
        del passes.twin  # or a cycle of references would keep the replay buffer alive
