"""The algorithms. Subclass one and pass it as `train(agent=...)` to change it."""

from rlcourse.agents.base import Agent, Clock, Decision, Step
from rlcourse.agents.dqn import DQN
from rlcourse.agents.q_learning import QLearning

ALGORITHMS: dict[str, type[Agent]] = {"q": QLearning, "dqn": DQN}

__all__ = ["ALGORITHMS", "DQN", "Agent", "Clock", "Decision", "QLearning", "Step"]
