"""Tabular TempoRL (Biedenkapp et al., 2021): Q-learning, and a second table for skip lengths."""

from typing import Any

import numpy as np
from pydantic import NonNegativeFloat

from rlcourse.agents.base import Decision, Step
from rlcourse.agents.configs import SkipLength
from rlcourse.agents.q_learning import QLearning, QLearningConfig
from rlcourse.memory import Hold


class TempoRLQConfig(QLearningConfig):
    max_skip: SkipLength = 7
    """J: the most steps that an action is repeated for."""
    skip_tolerance: NonNegativeFloat = 1e-9
    """Skips whose values are this close count as tied. Along a shortest path, all are."""
    decision_cost: NonNegativeFloat = 0.0
    """What a skip is credited for each decision that it saves. Reported returns leave it out."""


class TempoRLQ(QLearning):
    Config = TempoRLQConfig
    config: TempoRLQConfig
    holds_actions = True
    policy_attributes = ("skip_table",)
    training_attributes = ("hold",)
    rule_names = ("skip_transitions",)

    def setup(self) -> None:
        super().setup()
        self.skip_table = np.zeros((*self.table.shape, self.config.max_skip))
        self.hold = Hold()

    def act(
        self, observation: Any, carry: Any, rng: np.random.Generator, explore: bool = True
    ) -> Decision:
        action = super().act(observation, carry, rng, explore).action
        if self.config.max_skip == 1:
            return Decision(action)
        if explore and rng.random() < self.epsilon:
            return Decision(action, hold=1 + int(rng.integers(self.config.max_skip)))
        best = self.best_skips(observation, action)
        return Decision(action, hold=int(best[rng.integers(len(best)) if explore else -1]))

    def observe(self, step: Step) -> None:
        super().observe(step)  # Q learns from every single step, as before
        config, action = self.config, step.decision.action
        self.hold.add(step.observation, step.reward, step.held)
        next_q = self.table[step.next_observation].copy()  # from Q, never from S itself
        for skip in self.hold.skips(
            self.rules["skip_transitions"],
            gamma=config.gamma,
            planned=step.decision.hold,
            terminated=step.terminated,
            cost=config.decision_cost,
        ):
            entry = skip.observation, action, skip.length - 1
            self.skip_table[entry] = self.rules["q_update"](
                self.skip_table[entry],
                skip.reward,
                step.terminated,
                next_q,
                skip.discount,
                config.lr,
            )

    def skip_values(self, observation: Any, action: int) -> np.ndarray:
        """Return S(s, a, j) for j = 1, 2, … J."""
        return self.skip_table[observation, action].copy()

    def best_skips(self, observation: Any, action: int) -> np.ndarray:
        """Return the lengths that tie for the highest value, from the shortest to the longest."""
        values = self.skip_table[observation, action]
        return 1 + np.flatnonzero(values >= values.max() - self.config.skip_tolerance)
