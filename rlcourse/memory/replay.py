"""A uniform replay buffer that stores each frame once."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor

from rlcourse import rules
from rlcourse.errors import UsageError
from rlcourse.memory.columns import load_ring, ring_state, row_bytes, zeroed_columns
from rlcourse.memory.devices import Mirror, fits, to_device


class Batch(NamedTuple):
    """Transitions of m ≤ n steps each: `reward` is their discounted sum and `discount` is γ^m."""

    observation: Tensor
    action: Tensor
    reward: Tensor
    terminated: Tensor
    discount: Tensor
    next_observation: Tensor


def _layout(observation_space: spaces.Space, action_space: spaces.Space) -> dict[str, tuple]:
    """The shape and type of each column of one slot."""
    shape = observation_space.shape or ()
    return {
        "frames": (shape[1:] if len(shape) > 1 else shape, observation_space.dtype),
        "actions": (action_space.shape or (), action_space.dtype),
        "rewards": ((), np.float32),
        "terminated": ((), bool),
        "continues": ((), bool),  # the next slot holds this episode's next transition
        "usable": ((), bool),  # a transition starts here, and none of its frames is overwritten
    }


class Replay:
    """A ring of slots. A slot holds one frame, and the transition that starts from it.

    An image observation is a stack of `history` frames, and is rebuilt from neighbouring slots.
    Each game first writes its whole opening stack, so no stack reaches into another game.
    """

    def __init__(
        self,
        size: int,
        observation_space: spaces.Space,
        action_space: spaces.Space,
        gamma: float,
        n_step: int = 1,
        device: torch.device | str = "cpu",
        n_step_return: Callable = rules.n_step_return,
    ) -> None:
        shape = observation_space.shape or ()
        self.stacked = len(shape) > 1
        self.history = shape[0] if self.stacked else 1
        self.gamma, self.n_step, self.device = gamma, n_step, device
        self.n_step_return = n_step_return
        self.slots = size + self.history
        self.written = 0
        self.columns = zeroed_columns(self.slots, _layout(observation_space, action_space))
        frames = self.columns["frames"]
        on_gpu = self.stacked and fits(frames.nbytes, torch.device(device))
        self.mirror = Mirror(frames, device) if on_gpu else None

    @staticmethod
    def bytes_needed(size: int, observation_space: spaces.Space, action_space: spaces.Space) -> int:
        return size * row_bytes(_layout(observation_space, action_space))

    def __len__(self) -> int:
        """The number of transitions that can be sampled."""
        return int(self.columns["usable"].sum())

    def add(
        self,
        observation: Any,
        action: Any,
        reward: float,
        next_observation: Any,
        terminated: bool,
        first: bool,
    ) -> int:
        """Store a transition, and return its slot. `first` marks the first step after a reset."""
        columns = self.columns
        if first or not self.written:
            for frame in observation if self.stacked else [observation]:
                self._write(frame)
        else:
            previous = (self.written - 2) % self.slots
            columns["continues"][previous] = not columns["terminated"][previous]
        slot = (self.written - 1) % self.slots
        columns["actions"][slot] = action
        columns["rewards"][slot] = reward
        columns["terminated"][slot] = terminated
        columns["usable"][slot] = True
        self._write(next_observation[-1] if self.stacked else next_observation)
        return slot

    def _write(self, frame: Any) -> None:
        slot = self.written % self.slots
        self.columns["frames"][slot] = frame
        self.columns["continues"][slot] = self.columns["usable"][slot] = False
        # The stack that began with the overwritten frame is no longer whole.
        self.columns["usable"][(slot + self.history - 1) % self.slots] = False
        self.written += 1

    def usable_slots(self) -> np.ndarray:
        """Every slot that `batch` can read, in order."""
        return np.flatnonzero(self.columns["usable"][: self.written])

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """The slots of `count` transitions, uniformly and with replacement."""
        if not self.written:
            raise UsageError("The replay buffer is empty. Add a transition before sampling.")
        slots = np.empty(0, np.int64)
        while len(slots) < count:
            candidates = rng.integers(min(self.written, self.slots), size=2 * count)
            slots = np.concatenate([slots, candidates[self.columns["usable"][candidates]]])
        return slots[:count]

    def batch(self, slots: np.ndarray) -> Batch:
        """The n-step transitions from `slots`, cut short at an episode's end or the newest step."""
        columns = self.columns
        window = (slots[:, None] + np.arange(self.n_step)) % self.slots
        # Count each window's steps up to the first at which the episode does not continue.
        lengths = 1 + columns["continues"][window[:, :-1]].cumprod(axis=1).sum(axis=1)
        last = (slots + lengths - 1) % self.slots
        returns = self.n_step_return(columns["rewards"][window], lengths, self.gamma)
        return Batch(
            self.read(slots),
            to_device(columns["actions"][slots], self.device),
            to_device(returns.astype(np.float32), self.device),
            to_device(columns["terminated"][last].astype(np.float32), self.device),
            to_device((self.gamma**lengths).astype(np.float32), self.device),
            self.read(last + 1),
        )

    def sample(self, count: int, rng: np.random.Generator) -> Batch:
        return self.batch(self.draw(count, rng))

    def observations(self, slots: np.ndarray) -> np.ndarray:
        return self.columns["frames"].take(self._frame_slots(slots), axis=0, mode="wrap")

    def read(self, slots: np.ndarray) -> Tensor:
        """The observations, on the device."""
        if self.mirror:
            try:
                return self.mirror.read(self._frame_slots(slots) % self.slots, self.written)
            except torch.OutOfMemoryError:  # another process has taken the room since
                self.mirror = None
        return to_device(self.observations(slots), self.device)

    def _frame_slots(self, slots: np.ndarray) -> np.ndarray:
        return slots[..., None] + np.arange(1 - self.history, 1) if self.stacked else slots

    def state_dict(self) -> dict[str, Any]:
        return ring_state(self.columns, self.written)

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.written = load_ring(self.columns, state)
        self.columns["usable"][self.written :] = False
        if self.mirror:
            self.mirror.copied = 0
