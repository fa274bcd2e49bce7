"""Boxes, arrows and words, placed in inches from the bottom left."""

from itertools import pairwise
from typing import Any, NamedTuple

from matplotlib.colors import to_rgb
from matplotlib.patches import FancyArrowPatch, FancyBboxPatch
from matplotlib.path import Path

from rlcourse.plots.canvas import BLUE, new_figure

Point = tuple[float, float]
INK = "#222222"


class Box(NamedTuple):
    """A box's centre and size. Each side gives a point on it, `shift` from its middle."""

    x: float
    y: float
    width: float
    height: float

    def left(self, shift: float = 0) -> Point:
        return self.x - self.width / 2, self.y + shift

    def right(self, shift: float = 0) -> Point:
        return self.x + self.width / 2, self.y + shift

    def top(self, shift: float = 0) -> Point:
        return self.x + shift, self.y + self.height / 2

    def bottom(self, shift: float = 0) -> Point:
        return self.x + shift, self.y - self.height / 2


class Sketch:
    def __init__(self, width: float, height: float) -> None:
        self.figure, (self.ax,) = new_figure(width, height)
        self.figure.set_layout_engine("none")
        self.ax.set(position=(0, 0, 1, 1), xlim=(0, width), ylim=(0, height))
        self.ax.axis("off")

    def text(self, x: float, y: float, text: str, colour: str = INK, **style: Any) -> None:
        defaults = {"ha": "center", "va": "center", "size": 11}
        self.ax.text(x, y, text, color=colour, **defaults | style)

    def value(self, x: float, y: float, text: str, width: float = 0.5, height: float = 0.4) -> Box:
        """Draw a quantity that passes between boxes, as text without a frame."""
        self.text(x, y, text, size=12)
        return Box(x, y, width, height)

    def box(
        self, x: float, y: float, text: str, width: float, height: float = 0.6, colour: str = BLUE
    ) -> Box:
        """Draw a part that computes or stores something, as text in a frame."""
        tint = tuple(0.85 + 0.15 * channel for channel in to_rgb(colour))
        corner, rounded = (x - width / 2, y - height / 2), "round,pad=0,rounding_size=0.08"
        frame = FancyBboxPatch(corner, width, height, rounded, fc=tint, ec=colour, lw=1.5)
        self.ax.add_patch(frame)
        self.text(x, y, text)
        return Box(x, y, width, height)

    def arrow(self, *points: Point, colour: str = INK, dashed: bool = False) -> None:
        """Draw straight lines through `points`, with an arrow's head at the last."""
        style: dict[str, Any] = {"color": colour, "linewidth": 1.3}
        self.ax.plot(*zip(*points, strict=True), "--" if dashed else "-", **style)
        # The head is drawn by itself, so that its outline is never dashed.
        last, tip = (complex(*point) for point in points[-2:])
        base = tip - 0.12 * (tip - last) / abs(tip - last)
        head = Path([(base.real, base.imag), points[-1]])
        self.ax.add_patch(FancyArrowPatch(path=head, arrowstyle="-|>", mutation_scale=14, **style))

    def chain(self, *boxes: Box) -> None:
        """Draw an arrow from each box to the next on its right."""
        for before, after in pairwise(boxes):
            self.arrow(before.right(), after.left())

    def bracket(self, first: Box, last: Box, y: float, text: str, colour: str) -> None:
        """Label the boxes from `first` to `last` with a bracket under them."""
        left, right = first.left()[0], last.right()[0]
        self.ax.plot([left, left, right, right], [y + 0.1, y, y, y + 0.1], color=colour)
        self.text((left + right) / 2, y - 0.18, text)
