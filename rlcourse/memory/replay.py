"""A uniform replay buffer that stores each frame once."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor

from rlcourse import rules
from rlcourse.errors import UsageError
from rlcourse.memory.columns import first_rows, load_rows, row_bytes, zeroed_columns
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
    """Return the shape and type of each column of one slot."""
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

    Each environment has a lane: of L lanes, lane i has the slots i, i + L, i + 2L and so on. So a
    slot's neighbours are L slots away, and no stack or return reaches into another environment.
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
        lanes: int = 1,
    ) -> None:
        shape = observation_space.shape or ()
        self.stacked = len(shape) > 1
        self.history = shape[0] if self.stacked else 1
        self.gamma, self.n_step, self.device = gamma, n_step, device
        self.n_step_return = n_step_return
        self.lanes, self.lane = lanes, 0  # the loop sets the lane that `add` writes to
        self.lane_size = -(-size // lanes) + self.history
        self.slots = lanes * self.lane_size
        self.written = [0] * lanes  # the frames that each lane has ever been given
        self.columns = zeroed_columns(self.slots, _layout(observation_space, action_space))
        frames = self.columns["frames"]
        on_gpu = self.stacked and fits(frames.nbytes, torch.device(device))
        self.mirror = Mirror(frames, device) if on_gpu else None

    @staticmethod
    def bytes_needed(size: int, observation_space: spaces.Space, action_space: spaces.Space) -> int:
        return size * row_bytes(_layout(observation_space, action_space))

    def __len__(self) -> int:
        """Return the number of transitions that can be sampled."""
        return int(self.columns["usable"].sum())

    @property
    def filled(self) -> int:
        """The number of slots, from the first on, beyond which all are empty."""
        return min(max(self.written) * self.lanes, self.slots)

    def slot_at(self, position: Any, lane: Any) -> Any:
        """Return the slot of a lane's frame number `position`, counted from 0."""
        return position % self.lane_size * self.lanes + lane

    def later(self, slots: Any, steps: Any) -> Any:
        """Return the slots that come `steps` after `slots` in their lanes."""
        return (slots + steps * self.lanes) % self.slots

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
        columns, lane = self.columns, self.lane
        if lane >= self.lanes:
            raise UsageError(
                f"This replay buffer has {self.lanes} lane(s), and the run has more environments. "
                "Build it with lanes=self.num_envs, or set num_envs to 1."
            )
        if first or not self.written[lane]:
            for frame in observation if self.stacked else [observation]:
                self._write(frame)
        else:
            previous = self.slot_at(self.written[lane] - 2, lane)
            columns["continues"][previous] = not columns["terminated"][previous]
        slot = self.slot_at(self.written[lane] - 1, lane)
        columns["actions"][slot] = action
        columns["rewards"][slot] = reward
        columns["terminated"][slot] = terminated
        columns["usable"][slot] = True
        self._write(next_observation[-1] if self.stacked else next_observation)
        return slot

    def _write(self, frame: Any) -> None:
        slot = self.slot_at(self.written[self.lane], self.lane)
        self.columns["frames"][slot] = frame
        self.columns["continues"][slot] = self.columns["usable"][slot] = False
        # The stack that began with the overwritten frame is no longer whole.
        self.columns["usable"][self.later(slot, self.history - 1)] = False
        self.written[self.lane] += 1
        if self.mirror:
            self.mirror.stale[slot] = True

    def usable_slots(self) -> np.ndarray:
        """Return every slot that `batch` can read, in order."""
        return np.flatnonzero(self.columns["usable"][: self.filled])

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Draw the slots of `count` transitions, uniformly and with replacement."""
        if not (filled := self.filled):
            raise UsageError("The replay buffer is empty. Add a transition before sampling.")
        slots = np.empty(0, np.int64)
        while len(slots) < count:
            candidates = rng.integers(filled, size=2 * count)
            slots = np.concatenate([slots, candidates[self.columns["usable"][candidates]]])
        return slots[:count]

    def batch(self, slots: np.ndarray) -> Batch:
        """Read the n-step transitions from `slots`, cut at an episode's end or the newest step."""
        columns = self.columns
        window = self.later(slots[:, None], np.arange(self.n_step))
        # Count each window's steps up to the first at which the episode does not continue.
        lengths = 1 + columns["continues"][window[:, :-1]].cumprod(axis=1).sum(axis=1)
        last = self.later(slots, lengths - 1)
        returns = self.n_step_return(columns["rewards"][window], lengths, self.gamma)
        return Batch(
            self.read(slots),
            to_device(columns["actions"][slots], self.device),
            to_device(returns.astype(np.float32), self.device),
            to_device(columns["terminated"][last].astype(np.float32), self.device),
            to_device((self.gamma**lengths).astype(np.float32), self.device),
            self.read(self.later(last, 1)),
        )

    def sample(self, count: int, rng: np.random.Generator) -> Batch:
        return self.batch(self.draw(count, rng))

    def observations(self, slots: np.ndarray) -> np.ndarray:
        return self.columns["frames"].take(self._frame_slots(slots), axis=0)

    def read(self, slots: np.ndarray) -> Tensor:
        """Return the observations, on the device."""
        if self.mirror:
            try:
                return self.mirror.read(self._frame_slots(slots))
            except torch.OutOfMemoryError:  # another process has taken the room since
                self.mirror = None
        return to_device(self.observations(slots), self.device)

    def _frame_slots(self, slots: np.ndarray) -> np.ndarray:
        if not self.stacked:
            return slots
        return self.later(slots[..., None], np.arange(1 - self.history, 1))

    def state_dict(self) -> dict[str, Any]:
        rows = first_rows(self.columns, self.filled)
        return {"written": np.array(self.written).squeeze().tolist(), **rows}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.written = np.reshape(state["written"], self.lanes).tolist()
        load_rows(self.columns, self.filled, state)
        self.columns["usable"][self.filled :] = False
        if self.mirror:
            self.mirror.stale[: self.filled] = True
