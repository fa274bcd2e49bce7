"""A replay buffer of whole episodes, sampled as windows of consecutive steps."""

from bisect import bisect, bisect_left, insort
from collections.abc import Callable
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor

from rlcourse import rules
from rlcourse.errors import UsageError
from rlcourse.memory.devices import to_device
from rlcourse.memory.replay import Replay

LANE_SPAN = 2**40  # more steps than any lane will be given


class Windows(NamedTuple):
    """B windows of L steps. A step's return spans m ≤ n steps, and stops at the window's end."""

    observations: Tensor  # (B, L + 1, …); all the rest are (B, L), but for `state`
    action: Tensor
    reward: Tensor
    terminated: Tensor
    discount: Tensor
    next_index: Tensor  # t + m: where in `observations` each step's target bootstraps
    mask: Tensor  # 1 for a real step, 0 for padding
    state: Tensor  # the hidden state that the agent had before the first observation


class SequenceReplay:
    """Lies on a `Replay`'s ring, and forgets an episode whole when its first frame is lost.

    A step's place is `LANE_SPAN` times its lane, plus its position in that lane. So the steps of
    an episode have consecutive places.
    """

    def __init__(
        self,
        size: int,
        observation_space: spaces.Space,
        action_space: spaces.Space,
        gamma: float,
        n_step: int = 1,
        state_shape: tuple[int, ...] = (0,),
        device: torch.device | str = "cpu",
        n_step_return: Callable = rules.n_step_return,
        lanes: int = 1,
    ) -> None:
        self.ring = Replay(
            size, observation_space, action_space, gamma, n_step, device, n_step_return, lanes
        )
        self.ring.columns["states"] = np.zeros((self.ring.slots, *state_shape), np.float32)
        # The place of each finished episode's first step, and its length, in order of place.
        self.episodes: list[tuple[int, int]] = []
        self.unfinished = [0] * lanes

    def __len__(self) -> int:
        """Return the number of transitions in finished episodes."""
        return sum(length for _, length in self.episodes)

    def add(
        self,
        observation: Any,
        action: Any,
        reward: float,
        next_observation: Any,
        terminated: bool,
        truncated: bool,
        first: bool,
        state: Any = 0,
    ) -> None:
        """Store a transition, with the hidden state from before its observation."""
        ring, lane = self.ring, self.ring.lane
        slot = ring.add(observation, action, reward, next_observation, terminated, first)
        ring.columns["states"][slot] = state
        length = 1 if first else self.unfinished[lane] + 1
        if length > (room := ring.lane_size - ring.history):
            raise UsageError(
                f"An episode has outgrown the {room:,} steps that replay_size leaves for each "
                "environment, and this replay buffer keeps episodes whole. Raise replay_size, or "
                "set max_episode_steps."
            )
        end = LANE_SPAN * lane + ring.written[lane] - 1
        if terminated or truncated:
            insort(self.episodes, (end - length, length))
        self.unfinished[lane] = 0 if terminated or truncated else length
        oldest = bisect_left(self.episodes, (LANE_SPAN * lane,))
        oldest_whole = bisect_left(self.episodes, (end - room,))
        del self.episodes[oldest:oldest_whole]

    def ready(self, count: int) -> bool:
        """Say whether there are `count` episodes, or as many as will ever fit."""
        full = max(self.ring.written) > self.ring.lane_size
        return len(self.episodes) >= (1 if full else count)

    def draw(self, count: int, window: int, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        """Draw the starts and lengths of windows from `count` episodes, distinct if possible."""
        if not self.episodes:
            raise UsageError("The replay buffer has no finished episode. Add one before sampling.")
        chosen = rng.choice(len(self.episodes), count, replace=len(self.episodes) < count)
        starts, lengths = np.array([self.episodes[index] for index in chosen]).T
        kept = np.minimum(lengths, window)
        return starts + rng.integers(lengths - kept + 1), kept

    def steps_before(self, starts: np.ndarray) -> np.ndarray:
        """Count, for each of `draw`'s starts, the earlier steps of its episode."""
        indices = (bisect(self.episodes, start, key=itemgetter(0)) - 1 for start in starts)
        return starts - np.array([self.episodes[index][0] for index in indices], int)

    def windows(self, starts: np.ndarray, lengths: np.ndarray) -> Windows:
        """Return the windows at `starts`, padded with zeros to the longest."""
        ring, columns = self.ring, self.ring.columns
        t = np.arange(lengths.max() + 1)
        lanes, positions = np.divmod(starts[:, None] + t, LANE_SPAN)
        slots = ring.slot_at(positions, lanes)
        observations, first_slots = ring.read(slots), slots[:, 0]
        if (padding := t > lengths[:, None]).any():
            wide = padding.reshape(*padding.shape, *[1] * (observations.ndim - 2))
            observations.masked_fill_(to_device(wide, ring.device), 0)
        slots, mask = slots[:, :-1], t[:-1] < lengths[:, None]
        m = np.clip(lengths[:, None] - t[:-1], 0, ring.n_step)
        rewards = columns["rewards"][ring.later(slots.reshape(-1, 1), np.arange(ring.n_step))]
        arrays = (
            columns["actions"][slots] * mask,
            ring.n_step_return(rewards, m.ravel(), ring.gamma).reshape(m.shape).astype(np.float32),
            (columns["terminated"][ring.later(slots, m - 1)] & mask).astype(np.float32),
            (ring.gamma**m * mask).astype(np.float32),
            t[:-1] + m,
            mask.astype(np.float32),
            columns["states"][first_slots],
        )
        return Windows(observations, *(to_device(array, ring.device) for array in arrays))

    def sample(self, count: int, window: int, rng: np.random.Generator) -> Windows:
        return self.windows(*self.draw(count, window, rng))

    def state_dict(self) -> dict[str, Any]:
        episodes = np.array(self.episodes, np.int64)
        unfinished = np.array(self.unfinished).squeeze().tolist()
        return {**self.ring.state_dict(), "episodes": episodes, "unfinished": unfinished}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.ring.load_state_dict(state)
        self.episodes = [(start, length) for start, length in state["episodes"].tolist()]
        self.unfinished = np.reshape(state["unfinished"], self.ring.lanes).tolist()
