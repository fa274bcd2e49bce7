"""The algorithms. Subclass one and pass it as `train(agent=...)` to change it."""

from rlcourse.agents.base import Agent, AgentConfig, Clock, Decision, Step
from rlcourse.agents.batching import batched
from rlcourse.agents.ddpg import DDPG
from rlcourse.agents.dqn import DQN
from rlcourse.agents.drqn import DRQN
from rlcourse.agents.figar import FiGAR
from rlcourse.agents.mfec import MFEC
from rlcourse.agents.nec import NEC
from rlcourse.agents.q_learning import QLearning
from rlcourse.agents.temporl_ddpg import TempoRLDDPG
from rlcourse.agents.temporl_q import TempoRLQ

ALGORITHMS: dict[str, type[Agent]] = {
    "q": QLearning,
    "dqn": DQN,
    "drqn": DRQN,
    "mfec": MFEC,
    "nec": NEC,
    "ddpg": DDPG,
    "figar": FiGAR,
    "temporl-q": TempoRLQ,
    "temporl-ddpg": TempoRLDDPG,
}
BUILT_IN = frozenset(ALGORITHMS.values())  # whatever a learner adds to the table later

__all__ = [
    "ALGORITHMS",
    "DDPG",
    "DQN",
    "DRQN",
    "MFEC",
    "NEC",
    "Agent",
    "AgentConfig",
    "Clock",
    "Decision",
    "FiGAR",
    "QLearning",
    "Step",
    "TempoRLDDPG",
    "TempoRLQ",
    "batched",
]
