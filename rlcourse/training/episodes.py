"""Keeps apart what an agent remembers of each environment's episode."""

import copy
from typing import Any

from rlcourse.agents import Agent
from rlcourse.agents.base import state_of
from rlcourse.memory import Hold, Replay, SequenceReplay, Trajectory


class EpisodeParts:
    """Lets `act`, `observe` and `update` be written as if there were one environment.

    Each environment has its own copy of the agent's `episode_attributes`, and of any `Hold` or
    `Trajectory`, and its own lane in each replay buffer.
    """

    def __init__(self, agent: Agent) -> None:
        self.agent, self.current = agent, 0
        parts = vars(agent) if agent.num_envs > 1 else {}
        self.replays = [
            part.ring if isinstance(part, SequenceReplay) else part
            for part in parts.values()
            if isinstance(part, Replay | SequenceReplay)
        ]
        names = [name for name, part in parts.items() if isinstance(part, Hold | Trajectory)]
        self.copies = {
            name: [copy.deepcopy(getattr(agent, name)) for _ in range(agent.num_envs)]
            for name in ([*names, *agent.episode_attributes] if parts else [])
        }

    def switch_to(self, index: int) -> None:
        """Give the agent the parts of the environment that it is about to deal with."""
        for name, copies in self.copies.items():
            copies[self.current] = getattr(self.agent, name)  # which it may have replaced
            setattr(self.agent, name, copies[index])
        for replay in self.replays:
            replay.lane = index
        self.current = index

    def state_dict(self) -> dict[str, list[Any]]:
        self.switch_to(self.current)
        return {name: [*map(state_of, copies)] for name, copies in self.copies.items()}

    def load_state_dict(self, state: dict[str, list[Any]]) -> None:
        for name in self.copies:
            for index, stored in enumerate(state[name]):
                self.switch_to(index)
                self.agent.load_part(name, getattr(self.agent, name), stored)
