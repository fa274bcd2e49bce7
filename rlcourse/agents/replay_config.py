"""The settings of an agent that learns from a replay buffer."""

from pydantic import NonNegativeInt, PositiveInt

from rlcourse.agents.base import AgentConfig


class ReplayConfig(AgentConfig):
    replay_size: PositiveInt = 100_000
    """Transitions kept. Each game's opening observation takes the room of `history` more."""
    batch_size: PositiveInt = 32
    """Transitions in each update."""
    learning_starts: NonNegativeInt = 1_000
    """Steps before the first update. NEC and DRQN also wait for whole episodes."""
    update_every: PositiveInt = 4
    """Steps between updates."""

    def update_is_due(self, step: int) -> bool:
        return step >= self.learning_starts and step % self.update_every == 0
