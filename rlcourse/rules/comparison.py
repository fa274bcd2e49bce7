"""How agents' scores over seeds are compared."""

import numpy as np


def interquartile_mean(scores: np.ndarray) -> float:
    """Return the mean without the lowest and the highest ⌊n/4⌋ of the n scores."""
    cut = len(scores) // 4
    return float(np.sort(scores)[cut : len(scores) - cut].mean())


def probability_of_improvement(new: np.ndarray, old: np.ndarray) -> float:
    """Return the share of all pairs of runs in which `new` beats `old`. A tie counts as half."""
    gaps = np.subtract.outer(new, old)
    return float((gaps > 0).mean() + (gaps == 0).mean() / 2)
