"""Tabular Q-learning (Watkins, 1989)."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from gymnasium import spaces
from pydantic import Field, NonNegativeInt, model_validator

from rlcourse.agents.base import Agent, AgentConfig, Clock, Decision, Names, Step, count_actions
from rlcourse.errors import UsageError, require_memory
from rlcourse.rules.exploration import epsilon_greedy
from rlcourse.settings import Fraction, Needs

FALLS = Needs(lambda run: run.epsilon_decay != "constant", "ε stays at epsilon_end")


class QLearningConfig(AgentConfig):
    lr: Annotated[float, Field(gt=0, le=1)] = 0.5
    """α: the fraction of the way that a value moves towards its target."""
    epsilon_decay: Literal["linear", "geometric", "constant"] = "linear"
    """How ε falls: "linear", "geometric", or "constant" at epsilon_end."""
    epsilon_start: Annotated[Fraction, FALLS] = 1.0
    """The probability of a random action in the first episode."""
    epsilon_end: Fraction = 0.0
    """The probability of a random action once ε has fallen."""
    epsilon_episodes: Annotated[NonNegativeInt, FALLS] = 10_000
    """Episodes over which ε falls."""

    @model_validator(mode="after")
    def _geometric_needs_positive_ends(self) -> Self:
        if self.epsilon_decay == "geometric" and not (self.epsilon_start and self.epsilon_end):
            raise ValueError("A geometric ε never reaches 0. Set epsilon_end to 1e-6, say.")
        return self


class QLearning(Agent):
    Config = QLearningConfig
    config: QLearningConfig
    policy_attributes: Names = "table", "epsilon"
    needs_states = True
    rule_names: Names = "q_update", "epsilon_schedule"

    def setup(self) -> None:
        actions = count_actions(self)
        if not isinstance(self.observation_space, spaces.Discrete):
            raise UsageError(
                "A table needs Discrete observations, but this environment's are arrays of shape "
                f"{self.observation_space.shape}. Use the preset 'dqn-cartpole' for vectors, "
                "or 'dqn-pong' for images."
            )
        if self.own_network or self.own_optimizer:
            raise UsageError("A table has no network or optimizer. Use the preset 'dqn-cartpole'.")
        states = int(self.observation_space.n)
        size = 8 * states * actions * getattr(self.config, "max_skip", 1)
        require_memory(size, f"A table for {states:,} states", "Use the preset 'dqn-cartpole'.")
        self.table = np.zeros((states, actions))
        self.epsilon = self.epsilon_at(0)

    def q_values(self, observation: Any) -> np.ndarray:
        if not self.observation_space.contains(observation):
            raise UsageError(f"{observation!r} is not one of the states {self.observation_space}.")
        return self.table[observation].copy()

    def act(
        self, observation: Any, carry: Any, rng: np.random.Generator, explore: bool = True
    ) -> Decision:
        epsilon = self.epsilon if explore else self.config.eval_epsilon
        return Decision(epsilon_greedy(self.table[observation], epsilon, rng))

    def observe(self, step: Step) -> None:
        entry = step.observation, step.decision.action
        self.table[entry] = self.last_q = self.rules["q_update"](
            self.table[entry],
            step.reward,
            step.terminated,
            self.table[step.next_observation].copy(),
            self.config.gamma,
            self.config.lr,
        )

    def update(self, clock: Clock) -> dict[str, float]:
        self.epsilon = self.epsilon_at(clock.episode)
        return {"epsilon": self.epsilon, "q": float(self.last_q)}

    def memory_needed(self) -> dict[str, int]:
        tables = (getattr(self, name) for name in self.policy_attributes)
        return {"the number of states": sum(getattr(each, "nbytes", 0) for each in tables)}

    def epsilon_at(self, episode: int) -> float:
        config, schedule = self.config, self.rules["epsilon_schedule"]
        start, end = config.epsilon_start, config.epsilon_end
        if config.epsilon_decay == "geometric":
            return start * (end / start) ** schedule(episode, 0, 1, config.epsilon_episodes)
        start = end if config.epsilon_decay == "constant" else start
        return schedule(episode, start, end, config.epsilon_episodes)
