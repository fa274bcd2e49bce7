"""For the target network: the star of Baird (1995), on which Q-learning diverges."""

from typing import Any

import numpy as np
from gymnasium import spaces

from rlcourse.envs.diagnostic.common import RENDERS, draw, put
from rlcourse.envs.finite import FiniteTask, Outcome
from rlcourse.errors import whole_number


class Baird(FiniteTask):
    """`spokes` states and then a hub. Action i moves to state i, and entering the hub pays 0.15.

    The features are Baird's: each state has one of its own, and all share the last, which is
    twice as large at the hub. The reward is ours, so that there is something to learn.
    """

    metadata = RENDERS

    def __init__(self, spokes: int = 6, render_mode: str | None = None) -> None:
        self.hub, self.render_mode = whole_number("spokes", spokes, 1, 50), render_mode
        states = range(self.hub + 1)
        moves = [[Outcome(state, 0.15 * (state == self.hub))] for state in states]
        super().__init__([moves for _ in states], starts=states)
        self.features = np.column_stack([2 * np.eye(len(states)), np.ones(len(states))])
        self.features[self.hub, -2:] = 1, 2
        self.observation_space = spaces.Box(0, 2, (len(states) + 1,))

    def observe(self, state: int) -> np.ndarray:
        return self.features[state].astype(np.float32)

    def render(self) -> Any:
        blank = " " * (2 * self.hub - 1)
        spokes = " ".join("@" if state == self.state else "." for state in range(self.hub))
        return draw(spokes, blank, put(blank, self.hub - 1, "@" if self.state == self.hub else "+"))
