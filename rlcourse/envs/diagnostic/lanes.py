"""For the dueling network: many actions, whose values differ far less than the states' do."""

from typing import Any

import numpy as np
from gymnasium import spaces

from rlcourse.envs.diagnostic.common import RENDERS, draw
from rlcourse.envs.finite import FiniteTask, Outcome
from rlcourse.errors import whole_number

WINDS = np.linspace(-1, 1, 9)
POTHOLE = 0.05


class Lanes(FiniteTask):
    """A bicycle ride. Each step pays 1 plus the wind, which is from −1 to 1 for a whole episode.

    Even actions take the left lane and odd ones the right. One lane has a pothole, which costs
    0.05. As in Wang et al. (2016), the dial adds `actions` that do what others already do.
    A state is 2 × the wind's index + the pothole's lane.
    """

    metadata = RENDERS

    def __init__(self, actions: int = 100, render_mode: str | None = None) -> None:
        self.render_mode, choices = render_mode, range(whole_number("actions", actions, 2, 1_000))
        states = range(2 * len(WINDS))
        super().__init__([[_ride(state, a % 2) for a in choices] for state in states], states)
        self.observation_space = spaces.Box(-1, 1, (2,))

    def observe(self, state: int) -> np.ndarray:
        """Return the wind, and the pothole's side as ±1."""
        wind, blocked = divmod(state, 2)
        return np.array([WINDS[wind], 2 * blocked - 1], np.float32)

    def render(self) -> Any:
        wind, blocked = divmod(self.state, 2)
        left, right = ("......-..." if lane == blocked else ".........." for lane in (0, 1))
        return draw(("b" * (wind + 1)).ljust(10), left, "  @       ", right)


def _ride(state: int, lane: int) -> list[Outcome]:
    wind, blocked = divmod(state, 2)
    reward = float(1 + WINDS[wind] - POTHOLE * (lane == blocked))
    return [Outcome(2 * wind + side, reward, probability=0.5) for side in (0, 1)]
