"""The exercises of MFEC and NEC."""

import numpy as np
import torch

from rlcourse.classroom.exercises.exercise import Exercise
from rlcourse.rules import episode_returns, episodic_q


def _lookup_cases() -> list[tuple]:
    # Acting passes arrays, and NEC's learning passes tensors.
    distances, values = [[1.0, 3.0, 0.0], [4.0, 0.5, 9.0]], [[10.0, 40.0, -5.0], [2.0, 8.0, 1.0]]
    return [
        (kind(distances), kind(values), kernel, 0.5)
        for kind in (torch.tensor, np.array)
        for kernel in ("mean_idw", "mean")
    ]


def _return_cases() -> list[tuple]:
    rewards, values = np.array([1.0, 2.0, 3.0, 4.0]), np.array([10.0, 20.0, 40.0, 80.0, 160.0])
    return [(rewards, values, 0.5, 2), (rewards, values, 0.9, 9), (rewards, values[::-1], 1.0, 1)]


def _only_rewards(rewards: np.ndarray, values: np.ndarray, gamma: float, n: int) -> np.ndarray:
    return episode_returns(rewards, 0 * values, gamma, n)


def _only_values(rewards: np.ndarray, values: np.ndarray, gamma: float, n: int) -> np.ndarray:
    return episode_returns(0 * rewards, values, gamma, n)


EXERCISES = {
    "episodic_q": Exercise(
        "distances and values have shape (B, k), and the result (B,). They may be NumPy arrays or "
        "torch tensors,\n  so use only what both have: arithmetic, .sum(-1) and .mean(-1).",
        _lookup_cases,
        {
            "you ignore the kernel, and always take the plain mean.": (
                lambda d, v, kernel, delta: episodic_q(d, v, "mean", delta)
            ),
            'you ignore the kernel. With "mean", all neighbours weigh the same.': (
                lambda d, v, kernel, delta: episodic_q(d, v, "mean_idw", delta)
            ),
            "the weights do not sum to 1. Divide by their sum.": lambda d, v, kernel, delta: (
                v.mean(-1) if kernel == "mean" else (v / (d + delta)).sum(-1)
            ),
            "the distances are squared already. Use them as they are.": (
                lambda d, v, kernel, delta: episodic_q(d**2, v, kernel, delta)
            ),
            "far neighbours weigh more than near ones. The weight is 1 / (distance + delta).": (
                lambda d, v, kernel, delta: episodic_q(1 / (d + delta), v, kernel, 0)
            ),
        },
        differentiable=2,
    ),
    "episode_returns": Exercise(
        "rewards and the result are NumPy arrays of T numbers. values has T + 1.",
        _return_cases,
        {
            "you never bootstrap. After m rewards, add gamma ** m × values[t + m].": _only_rewards,
            "near the end you drop the last value. After a time limit it is not 0.": (
                lambda r, v, g, n: episode_returns(r, np.append(v[:-1], 0), g, n)
            ),
            "you discount the value by gamma ** n. Near the end it is only m steps away.": (
                lambda r, v, g, n: _only_rewards(r, v, g, n) + g**n * _only_values(r, v, 1, n)
            ),
            "you bootstrap one step early. After m rewards comes values[t + m].": (
                lambda r, v, g, n: episode_returns(r, np.roll(v, 1), g, n)
            ),
            "the value that you bootstrap from is not discounted.": (
                lambda r, v, g, n: _only_rewards(r, v, g, n) + _only_values(r, v, 1, n)
            ),
        },
    ),
}
