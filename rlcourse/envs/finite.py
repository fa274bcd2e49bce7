"""Environments small enough to list every outcome, and so to solve exactly."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from rlcourse.errors import UsageError
from rlcourse.settings import Says

if TYPE_CHECKING:  # the settings import the registry, which imports this module
    from rlcourse.envs.config import TaskConfig


class Outcome(NamedTuple):
    next_state: int
    reward: float = 0.0
    terminated: bool = False
    probability: float = 1.0


class FiniteTask(gym.Env):
    """`outcomes[state][action]` lists what can happen. A terminal state lists nothing."""

    def __init__(
        self, outcomes: Sequence[Sequence[Sequence[Outcome]]], starts: Sequence[int]
    ) -> None:
        self.outcomes, self.starts = outcomes, starts
        self.observation_space: spaces.Space = spaces.Discrete(len(outcomes))
        self.action_space = spaces.Discrete(len(outcomes[0]))
        self.state = starts[0]

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict]:
        super().reset(seed=seed)
        self.state = int(self.np_random.choice(self.starts))
        return self.observe(self.state), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict]:
        possible = self.outcomes[self.state][action]
        if not possible:
            raise UsageError("This episode has ended. Call reset() before the next step().")
        chances = [outcome.probability for outcome in possible]
        outcome = possible[self.np_random.choice(len(chances), p=chances) if chances[1:] else 0]
        self.state = outcome.next_state
        return self.observe(self.state), outcome.reward, outcome.terminated, False, {}

    def observe(self, state: int) -> Any:
        """Return what the agent is shown in `state`."""
        return state

    def optimal_q_values(self, gamma: float) -> np.ndarray:
        """Return Q*(s,a) by value iteration, without a time limit."""
        q = np.zeros((len(self.outcomes), len(self.outcomes[0])))
        for _ in range(10_000):
            value = q.max(axis=1)
            for state, action in np.ndindex(q.shape):
                q[state, action] = sum(
                    probability * (reward + gamma * (1 - terminated) * value[next_state])
                    for next_state, reward, terminated, probability in self.outcomes[state][action]
                )
            if np.abs(q.max(axis=1) - value).max() < 1e-12:
                return q
        raise UsageError(f"The values do not settle with gamma = {gamma}. Use a smaller gamma.")


def true_values(
    env: gym.Env, gamma: float, config: "TaskConfig | None" = None
) -> tuple[list[Any], np.ndarray]:
    """Return the observation of each state in which an agent acts, and a row of Q* for each."""
    task = env.unwrapped
    altered = config and any(
        getattr(config, key) != says.off
        for key, says in config.marks(Says)
        if says.topic == "Rewards" or key in ("flicker", "action_repeat")
    )
    if (
        altered
        or not isinstance(task, FiniteTask)
        or env.observation_space != task.observation_space
    ):
        raise UsageError(
            "The true values are known only for an rlcourse.envs.FiniteTask, such as "
            "rlcourse/Baird-v0, with its own observations, steps and rewards. Set "
            "eval_value_error to false."
        )
    states = [state for state, actions in enumerate(task.outcomes) if all(actions)]
    return [task.observe(state) for state in states], task.optimal_q_values(gamma)[states]
