"""Summaries of noisy results."""

from collections.abc import Callable

import numpy as np


def running_mean(values: np.ndarray, window: int) -> np.ndarray:
    """Return the mean of the last `window` values, or of all so far while there are fewer."""
    sums = np.convolve(values, np.ones(window))[: len(values)]
    return sums / np.minimum(np.arange(1, len(values) + 1), window)


def mean_interval(values: np.ndarray) -> tuple[float, float, float]:
    """Return the mean of per-seed results, and its 95% confidence interval by Student's t.

    The ends are NaN for one seed or for equal seeds, which show no spread to estimate them from.
    """
    from scipy.special import stdtrit  # the quantiles of Student's t; slow to import

    mean, seeds = float(np.mean(values)), len(values)
    if np.ptp(values) == 0:
        return mean, np.nan, np.nan
    reach = float(stdtrit(seeds - 1, 0.975) * np.std(values, ddof=1) / np.sqrt(seeds))
    return mean, mean - reach, mean + reach


def interval_in_words(values: np.ndarray, style: Callable[[float], str]) -> str:
    """Write the ends of `mean_interval` with `style`, or say why there are none."""
    if np.ptp(values) == 0:
        return "none from one seed" if len(values) == 1 else "none from equal scores"
    _, low, high = mean_interval(values)
    return f"{style(low)} to {style(high)}"
