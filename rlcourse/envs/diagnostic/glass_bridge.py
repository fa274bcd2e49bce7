"""For MFEC: a reward so rare that the first lucky episode must not be wasted."""

from typing import Any

import numpy as np
from gymnasium import spaces

from rlcourse.envs.diagnostic.common import RENDERS, draw
from rlcourse.envs.finite import FiniteTask, Outcome
from rlcourse.errors import whole_number

SAFE_PANES = 0, 1, 1, 0, 1, 0, 0, 0, 1, 1, 0, 1, 0, 1, 1, 0


class GlassBridge(FiniteTask):
    """Each of `length` rows has two panes, and the same one always breaks. Crossing pays 1.

    The agent sees the bridge from above, with itself on it. The panes all look alike.
    """

    metadata = RENDERS

    def __init__(self, length: int = 8, render_mode: str | None = None) -> None:
        self.length, self.render_mode = (
            whole_number("length", length, 1, len(SAFE_PANES)),
            render_mode,
        )
        rows = range(self.length)
        outcomes = [[[self._step_on(row, pane)] for pane in (0, 1)] for row in rows]
        super().__init__(outcomes, starts=[0])
        self.observation_space = spaces.Box(0, 255, (2, self.length + 1), np.uint8)

    def _step_on(self, row: int, pane: int) -> Outcome:
        holds = pane == SAFE_PANES[row]
        if holds and row + 1 < self.length:
            return Outcome(row + 1)
        return Outcome(row, float(holds), terminated=True)

    def observe(self, state: int) -> np.ndarray:
        picture = np.full((2, self.length + 1), 64, np.uint8)
        picture[SAFE_PANES[state - 1] if state else 0, state] = 255
        return picture

    def get_action_meanings(self) -> list[str]:
        return ["left", "right"]

    def render(self) -> Any:
        ground, lit = "." + "b" * self.length, self.observe(self.state) == 255
        return draw(*("".join(np.where(side, "@", list(ground))) + "+" for side in lit))
