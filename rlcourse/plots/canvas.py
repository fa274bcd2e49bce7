"""The colours, layouts and drawing steps that figures share."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

# Okabe and Ito's palette, which stays distinct under colour blindness.
COLOURS = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9"
BLUE, ORANGE, GREEN, RED, PURPLE, SKY = COLOURS
GREY = "#777777"


def new_figure(width: float, height: float, layout: Any = 1, **options: Any) -> tuple[Figure, list]:
    """Create a figure, and return it with its axes in reading order.

    `layout` is a number of panels in a row, or a mosaic such as "ab;cc". The figure is outside
    pyplot, so a notebook neither shows it twice nor keeps it in memory.
    """
    figure = Figure((width, height), dpi=90, layout="constrained")
    FigureCanvasAgg(figure)
    mosaic: Any = [list(range(layout))] if isinstance(layout, int) else layout
    axes = list(figure.subplot_mosaic(mosaic, **options).values())
    for ax in axes:
        ax.spines[["top", "right"]].set_visible(False)
        ax.set_title("", y=1)  # or matplotlib would work out the title's height at every drawing
    return figure, axes


def new_panels(count: int, height: float, **settings: Any) -> tuple[Figure, list]:
    """Create a row of panels that share their vertical axis and their `settings`."""
    figure, axes = new_figure(9.5, height, count, sharey=True)
    for ax in axes:
        ax.set(**settings)
        ax.label_outer()
    return figure, axes


def legend_below(ax: Any) -> None:
    """Put the legend of one panel under its figure, unless the figure has a legend already."""
    if not ax.figure.legends:
        handles, labels = ax.get_legend_handles_labels()
        ax.figure.legend(handles, labels, loc="outside lower center", ncols=len(labels))


def draw_image(ax: Any, image: np.ndarray, title: str, **options: Any) -> Any:
    """Draw an image under a title, without ticks."""
    ax.set(xticks=[], yticks=[])
    ax.set_title(title, fontsize=10)
    return ax.imshow(image, **options)


def draw_bars(ax: Any, names: Sequence[str], values: Any, chosen: int) -> None:
    """Draw a horizontal bar for each name, from the top down, with the `chosen` one in orange."""
    colours = [ORANGE if place == chosen else BLUE for place in range(len(names))]
    # ax.barh would make a patch for each bar, which slows a widget down by a tenth.
    boxes = [[(0, y - 0.4), (x, y - 0.4), (x, y + 0.4), (0, y + 0.4)] for y, x in enumerate(values)]
    ax.add_collection(PolyCollection(boxes, color=colours))
    ax.set(yticks=range(len(names)), yticklabels=names, ylim=(len(names) - 0.4, -0.6))


def draw_band(ax: Any, x: Any, rows: np.ndarray, colour: str, **line: Any) -> None:
    """Draw the median of `rows` as a line, over a band from their minimum to their maximum."""
    ax.fill_between(x, rows.min(axis=0), rows.max(axis=0), color=colour, alpha=0.16, linewidth=0)
    ax.plot(x, np.median(rows, axis=0), color=colour, **line)


def to_grey(frame: np.ndarray) -> np.ndarray:
    """Average a frame's channels, and stretch the result from 0 to 1."""
    grey = frame.reshape(-1, *frame.shape[-2:]).mean(axis=0)
    return (grey - grey.min()) / (np.ptp(grey) or 1)


def as_text(label: object) -> str:
    """Escape a user's label. matplotlib reads $…$ as a formula, and leaves _… out of a legend."""
    text = str(label).replace("$", r"\$")
    return f"\N{ZERO WIDTH SPACE}{text}" if text.startswith("_") else text


def listed(labels: Iterable[object]) -> str:
    """Join labels as a sentence would: "a, b and c"."""
    *others, last = [*map(str, labels)] or ["nothing"]
    return f"{', '.join(others)} and {last}" if others else last


def axes_in_words(ax: Any) -> str:
    return f"{ax.get_ylabel()} (vertical axis) against {ax.get_xlabel()} (horizontal axis)"
