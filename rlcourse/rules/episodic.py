"""How an episodic memory is read, and what is written to it."""

from typing import TypeVar

import numpy as np
from torch import Tensor

from rlcourse.rules.returns import discounted_returns

Array = TypeVar("Array", np.ndarray, Tensor)


def episodic_q(distances: Array, values: Array, kernel: str, delta: float) -> Array:
    """Return Q = Σ w_i v_i / Σ w_i on the last axis. w_i is 1 for "mean", else 1 / (D_i + δ)."""
    if distances.shape != values.shape:
        raise ValueError(f"Expected equal shapes, not {distances.shape} and {values.shape}.")
    weights = distances**0 if kernel == "mean" else 1 / (distances + delta)
    return (weights * values).sum(-1) / weights.sum(-1)


def episode_returns(rewards: np.ndarray, values: np.ndarray, gamma: float, n: int) -> np.ndarray:
    """Return G_t = Σ_{i<m} γ^i r_{t+i} + γ^m V_{t+m} for T steps, with m = min(n, T − t).

    `values` has T + 1 entries, of which the last is 0 if the episode terminated.
    """
    if values.shape != (len(rewards) + 1,):
        raise ValueError(f"Expected {len(rewards) + 1} values, not shape {values.shape}.")
    to_the_end = np.append(discounted_returns(rewards, gamma), 0)
    t = np.arange(len(rewards))
    m = np.minimum(n, len(rewards) - t)
    # Take the whole return, and swap what comes after m steps for the agent's estimate of it.
    return to_the_end[t] + gamma**m * (values[t + m] - to_the_end[t + m])
