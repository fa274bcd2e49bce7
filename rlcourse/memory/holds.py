"""The action repetition in progress, and a replay buffer of transitions that span several steps."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor

from rlcourse.memory.columns import first_rows, load_rows, row_bytes, zeroed_columns
from rlcourse.memory.devices import to_device


class Skip(NamedTuple):
    """From `observation`, an action was to be repeated for `length` steps."""

    observation: Any
    length: int
    reward: float
    discount: float


class Hold:
    """The observations and rewards since the last decision."""

    def __init__(self) -> None:
        self.observations: list[Any] = []
        self.rewards: list[float] = []

    def add(self, observation: Any, reward: float, held: int) -> None:
        if held == 1:
            self.observations, self.rewards = [], []
        self.observations.append(observation)
        self.rewards.append(reward)

    def skips(
        self, skip_transitions: Callable, gamma: float, planned: int, terminated: bool, cost: float
    ) -> Iterator[Skip]:
        """Yield TempoRL's transitions that end at the newest step.

        They bootstrap from a learner that decides on every step. Charging each skip for its one
        decision would move all lengths alike, so a skip is credited with the decisions it saves.
        """
        rewards = [reward + cost for reward in self.rewards]
        for i, j, total in skip_transitions(rewards, gamma, planned, terminated):
            yield Skip(self.observations[i], j, total - cost, gamma**j)

    def state_dict(self) -> dict[str, Any]:
        return {"observations": self.observations, "rewards": self.rewards}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.observations, self.rewards = list(state["observations"]), list(state["rewards"])


class SkipBatch(NamedTuple):
    observation: Tensor
    length: Tensor  # from 1 to J
    reward: Tensor
    discount: Tensor
    action: Tensor
    terminated: Tensor
    next_observation: Tensor


def _layout(observations: spaces.Space, actions: spaces.Space) -> dict[str, tuple]:
    number = (), np.float32
    observation = observations.shape, observations.dtype
    action = actions.shape, actions.dtype
    kinds = observation, ((), np.int64), number, number, action, number, observation
    return dict(zip(SkipBatch._fields, kinds, strict=True))


class SkipReplay:
    """A uniform ring. Skips overlap, so each keeps both of its observations."""

    def __init__(
        self,
        size: int,
        observation_space: spaces.Space,
        action_space: spaces.Space,
        device: torch.device | str = "cpu",
    ) -> None:
        self.size, self.device, self.written = size, device, 0
        self.columns = zeroed_columns(size, _layout(observation_space, action_space))

    @staticmethod
    def bytes_needed(size: int, observation_space: spaces.Space, action_space: spaces.Space) -> int:
        return size * row_bytes(_layout(observation_space, action_space))

    def __len__(self) -> int:
        return min(self.written, self.size)

    def add(self, skip: Skip, action: Any, terminated: bool, next_observation: Any) -> None:
        row = *skip, action, terminated, next_observation
        for column, value in zip(self.columns.values(), row, strict=True):
            column[self.written % self.size] = value
        self.written += 1

    def sample(self, count: int, rng: np.random.Generator) -> SkipBatch:
        rows = rng.integers(len(self), size=count)
        arrays = (column[rows] for column in self.columns.values())
        return SkipBatch(*(to_device(array, self.device) for array in arrays))

    def state_dict(self) -> dict[str, Any]:
        return {"written": self.written, **first_rows(self.columns, self.written)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.written = state["written"]
        load_rows(self.columns, self.written, state)
