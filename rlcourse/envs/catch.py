"""Two tiny games in pixels: a ball falls, bouncing off the walls, and a paddle must be under it."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

ROWS, COLUMNS = 10, 7
BRIGHT, DIM = 255, 128
MOVES = {
    "Catch": {"left": -1, "stay": 0, "right": 1},
    "Harvest": {"far left": -2, "left": -1, "stay": 0, "right": 1, "far right": 2},
}
CELL_PIXELS = 24


class Catch(gym.Env):
    """A catch pays 1 and a miss 0, so the mean return is the catch rate. A game has 9 steps.

    Harvest has two more moves, and a dim stone that falls like the ball and is worth nothing.
    `mirrored` swaps left and right on the controls.
    """

    metadata: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 4}  # noqa: RUF012

    def __init__(self, name: str, mirrored: bool = False, render_mode: str | None = None) -> None:
        self.name, self.mirrored, self.render_mode = name, mirrored, render_mode
        self.moves = list(MOVES[name].values())[:: -1 if mirrored else 1]
        self.observation_space = spaces.Box(0, 255, (ROWS, COLUMNS), np.uint8)
        self.action_space = spaces.Discrete(len(self.moves))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        falling = 2 if self.name == "Harvest" else 1
        self.starts = self.np_random.integers(COLUMNS, size=falling).tolist()
        self.drifts = self.np_random.integers(-1, 2, size=falling).tolist()
        self.row, self.paddle = 0, COLUMNS // 2
        return self._screen(), {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict]:
        self.paddle = min(max(self.paddle + self.moves[action], 0), COLUMNS - 1)
        self.row += 1
        landed = self.row == ROWS - 1
        return self._screen(), float(landed and self.paddle == self._column(0)), landed, False, {}

    @property
    def ball(self) -> tuple[int, int]:
        """The ball's row and column."""
        return self.row, self._column(0)

    def _column(self, index: int) -> int:
        unfolded = (self.starts[index] + self.row * self.drifts[index]) % (2 * COLUMNS - 2)
        return min(unfolded, 2 * COLUMNS - 2 - unfolded)

    def _screen(self) -> np.ndarray:
        screen = np.zeros((ROWS, COLUMNS), np.uint8)
        if self.name == "Harvest":
            screen[self.row, self._column(1)] = DIM
        screen[self.ball] = screen[-1, self.paddle] = BRIGHT
        return screen

    def get_action_meanings(self) -> list[str]:
        return list(MOVES[self.name])[:: -1 if self.mirrored else 1]

    def picture(self) -> np.ndarray:
        """Return the screen in colour, with a pixel for each cell."""
        colours = np.repeat(self._screen()[:, :, None], 3, axis=2)
        colours[-1, self.paddle] = 86, 180, 233
        colours[self.ball] = 230, 159, 0
        return colours

    def render(self) -> Any:
        return self.picture().repeat(CELL_PIXELS, axis=0).repeat(CELL_PIXELS, axis=1)
