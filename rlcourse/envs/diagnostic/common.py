"""What the small environments share: pictures made of cells."""

from typing import Any

import numpy as np

RENDERS: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 4}
COLOURS = {
    " ": (255, 255, 255),
    ".": (225, 225, 225),  # open ground
    "@": (0, 60, 130),  # the agent
    "+": (0, 158, 115),  # pays
    "-": (213, 94, 0),  # costs
    "a": (230, 159, 0),
    "b": (86, 180, 233),
}
CELL_PIXELS = 24


def draw(*rows: str) -> np.ndarray:
    """Draw a picture with a square for each character of `COLOURS`."""
    cells = np.array([[COLOURS[cell] for cell in row] for row in rows], np.uint8)
    picture = cells.repeat(CELL_PIXELS, axis=0).repeat(CELL_PIXELS, axis=1)
    picture[::CELL_PIXELS] = picture[:, ::CELL_PIXELS] = 255
    return picture


def put(row: str, index: int, cell: str) -> str:
    return row[:index] + cell + row[index + 1 :]
