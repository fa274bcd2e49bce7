"""How an experiment scores a run. A score reads only tables, so it needs no trained agent."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rlcourse.run import Run

Curve = tuple[np.ndarray, np.ndarray]

DECISION_COST = 0.2
EPISODES_AFTER = 30
SMALLEST_ERROR = 1e-5  # a smaller one is the rounding of 32-bit floats


class Score(NamedTuple):
    name: str
    of: Callable[[Run], float]  # higher is better
    curve: Callable[[Run], Curve]
    y_label: str
    x_label: str = "environment steps"
    y_scale: str = "linear"


def _returns(run: Run) -> Curve:
    return run.evaluations["step"], run.evaluations["return"]


def _training_returns(run: Run) -> Curve:
    return run.episodes["step"], run.episodes["return"].cumsum()


def _charged_returns(run: Run) -> Curve:
    steps, returns = _returns(run)
    return steps, returns - DECISION_COST * run.evaluations["decisions"]


def _value_errors(run: Run) -> Curve:
    return run.evaluations["step"], run.evaluations["value_error"].clip(min=SMALLEST_ERROR)


def _returns_since_success(run: Run) -> Curve:
    """Add up the greedy returns from the first training episode with a reward, if there is one."""
    offsets, paid = np.arange(EPISODES_AFTER), run.episodes["return"] > 0
    if not paid.any():
        return offsets, np.zeros(len(offsets))
    episodes, tests = run.episodes["episode"][paid][0] + offsets, run.evaluations
    return offsets, np.interp(episodes, tests["episode"], tests["return"]).cumsum()


SCORES = {
    "return": Score("final return", lambda run: _returns(run)[1][-1], _returns, "greedy return"),
    "training_return": Score(
        "mean return in training",
        lambda run: run.episodes["return"].mean(),
        _training_returns,
        "total return so far",
    ),
    "charged_return": Score(
        f"final return − {DECISION_COST} a decision",
        lambda run: _charged_returns(run)[1][-1],
        _charged_returns,
        f"greedy return − {DECISION_COST} a decision",
    ),
    "value_accuracy": Score(
        "−log₁₀ of the final error of Q",
        lambda run: -np.log10(_value_errors(run)[1][-1]),
        _value_errors,
        "RMS error of Q (lower is better)",
        y_scale="log",
    ),
    "return_after_success": Score(
        f"mean return, {EPISODES_AFTER} episodes after a success",
        lambda run: _returns_since_success(run)[1][-1] / EPISODES_AFTER,
        _returns_since_success,
        "greedy crossings so far",
        "episodes since the first success",
    ),
}
