"""The config keys of ε-greedy exploration that falls with the step count."""

from collections.abc import Callable

from pydantic import NonNegativeInt

from rlcourse.agents.base import AgentConfig
from rlcourse.settings import Fraction


class EpsilonConfig(AgentConfig):
    epsilon_start: Fraction = 1.0
    """The chance of a random action at first."""
    epsilon_end: Fraction = 0.01
    """The chance of a random action once ε has fallen."""
    epsilon_steps: NonNegativeInt = 10_000
    """Steps over which ε falls."""
    epsilon_delay: NonNegativeInt = 0
    """Steps before ε starts to fall."""
    random_steps: NonNegativeInt = 0
    """Steps at the start in which every action is random, whatever ε's schedule says."""

    def epsilon_at(self, step: int, schedule: Callable) -> float:
        if step < self.random_steps:
            return 1.0
        time = step - self.epsilon_delay
        return schedule(time, self.epsilon_start, self.epsilon_end, self.epsilon_steps)
