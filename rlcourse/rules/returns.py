"""Sums of discounted rewards."""

import numpy as np
from numpy.typing import ArrayLike


def n_step_return(rewards: np.ndarray, lengths: np.ndarray, gamma: float) -> np.ndarray:
    """Return R = Σ_{i<m} γ^i r_i for each row of `rewards` (B, n), with m in `lengths` (B,)."""
    if rewards.ndim != 2 or lengths.shape != rewards.shape[:1]:
        raise ValueError(f"Expected shapes (B, n) and (B,), not {rewards.shape}, {lengths.shape}.")
    i = np.arange(rewards.shape[1])
    return (rewards * gamma**i * (i < lengths[:, None])).sum(axis=1)


def discounted_returns(rewards: ArrayLike, gamma: float) -> np.ndarray:
    """Return G_t = r_t + γ G_{t+1} for every step of one episode."""
    returns = np.array(rewards, dtype=float)
    for t in reversed(range(len(returns) - 1)):
        returns[t] += gamma * returns[t + 1]
    return returns
