"""How much to explore."""

import numpy as np


def epsilon_schedule(time: int, start: float, end: float, duration: int) -> float:
    """Return ε, which goes linearly from `start` at time 0 to `end` at `duration`, and stays."""
    if time >= duration:
        return end
    return start + (end - start) * max(time, 0) / duration


def epsilon_greedy(q: np.ndarray, epsilon: float, rng: np.random.Generator) -> int:
    """Choose an action. Ties go to a random one, so a blank table or memory tries everything."""
    if rng.random() < epsilon:
        return int(rng.integers(len(q)))
    best = np.flatnonzero(q == q.max())
    return int(best[rng.integers(len(best))])
