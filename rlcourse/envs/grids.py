"""The three grids of Biedenkapp et al. (2021): reach the goal (+1) and avoid the lava (−1)."""

from typing import Any

import numpy as np

from rlcourse.envs.finite import FiniteTask, Outcome
from rlcourse.errors import UsageError

GRIDS = {
    "Cliff": (
        "S.######.G",
        "..######..",
        "..######..",
        "..........",
        "..........",
        "..........",
    ),
    "Bridge": (
        "S.######.G",
        "..######..",
        "..........",
        "..........",
        "..######..",
        "..######..",
    ),
    "ZigZag": (
        "S.##......",
        "..##......",
        "..##..##..",
        "..##..##..",
        "......##..",
        "......##.G",
    ),
}
MOVES = {"left": (0, -1), "up": (-1, 0), "right": (0, 1), "down": (1, 0)}
REWARDS = {"G": 1.0, "#": -1.0}
COLOURS = {".": (245, 245, 245), "S": (245, 245, 245), "#": (213, 94, 0), "G": (0, 158, 115)}
AGENT_COLOUR = (0, 60, 130)
CELL_PIXELS = 32


class Grid(FiniteTask):
    """A state is row × 10 + column. With probability `slip`, one of the other moves happens."""

    metadata: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 4}  # noqa: RUF012

    def __init__(self, name: str, slip: float = 0.0, render_mode: str | None = None) -> None:
        if not 0 <= slip <= 1:
            raise UsageError(f"slip is a probability, so it must be from 0 to 1, not {slip}.")
        self.cells = np.array([list(row) for row in GRIDS[name]])
        self.slip, self.render_mode = slip, render_mode
        states = range(self.cells.size)
        super().__init__([[self._outcomes(s, move) for move in MOVES] for s in states], starts=[0])

    def _outcomes(self, state: int, intended: str) -> list[Outcome]:
        if self.cells.flat[state] in REWARDS:
            return []
        rows, columns = self.cells.shape
        row, column = divmod(state, columns)
        outcomes = []
        for move, (down, right) in MOVES.items():
            if chance := 1 - self.slip if move == intended else self.slip / 3:
                to = min(max(row + down, 0), rows - 1), min(max(column + right, 0), columns - 1)
                reward = REWARDS.get(self.cells[to], 0.0)
                outcomes.append(Outcome(to[0] * columns + to[1], reward, reward != 0, chance))
        return outcomes

    def get_action_meanings(self) -> list[str]:
        return list(MOVES)

    def render(self) -> Any:
        colours = np.array([[COLOURS[cell] for cell in row] for row in self.cells], np.uint8)
        image = colours.repeat(CELL_PIXELS, axis=0).repeat(CELL_PIXELS, axis=1)
        image[::CELL_PIXELS] = image[:, ::CELL_PIXELS] = 200
        y, x = (CELL_PIXELS * (i + 0.5) for i in divmod(self.state, self.cells.shape[1]))
        ys, xs = np.indices(image.shape[:2])
        image[np.hypot(ys - y, xs - x) < CELL_PIXELS / 3] = AGENT_COLOUR
        return image
