"""The training curve that redraws in a notebook while the run goes on."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from IPython.display import display

from rlcourse.plots.canvas import BLUE, GREY, Picture, as_text, axes_in_words, new_figure, to_png
from rlcourse.plots.learning import (
    draw_seeds,
    label_axes,
    smoothed,
    smoothing_window,
    sticky_actions,
)
from rlcourse.run import Run
from rlcourse.training.loop import Callback, Training

SHORTEST_PAUSE = 2.0  # seconds
SHARE_OF_TIME = 0.03


class LivePlot:
    """Updates one output in place, which is what leaves the last curve in the saved notebook."""

    def __init__(self, reference: Sequence[Any], label: str, budget: float, unit: str) -> None:
        """`reference` holds tables of episodes, which are drawn as a band named `label`."""
        self.label, self.budget, self.unit = label if reference else "", budget, unit
        self.handle: Any = None
        self.figure, axes = new_figure(7.5, 3.8)
        self.ax = axes["a"]
        self.window = smoothing_window([t[unit] for t in reference]) if reference else 10
        if reference:
            band = f"{label}: median and range" if len(reference) > 1 else label
            draw_seeds(self.ax, reference, "return", unit, self.window, GREY, band)
        medians, _ = self.ax.get_legend_handles_labels()
        (self.line,) = self.ax.plot([], [], color=BLUE, linewidth=2, label="this run")
        (self.dots,) = self.ax.plot([], [], ".", color=BLUE, ms=3, alpha=0.4, label="its episodes")
        # The last ones lie on the edge. Unclipped, no dots at all would count as one in the corner.
        self.dots.set(clip_on=False, in_layout=False)
        label_axes(self.ax, unit, "return", self.window)
        entries = [self.line, self.dots, *medians]
        self.figure.legend(
            handles=entries, loc="outside lower center", ncols=2, fontsize=9, frameon=False
        )
        self.next_draw = 0.0

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self.next_draw

    def draw(self, x: np.ndarray, returns: np.ndarray, status: str) -> None:
        started = time.monotonic()
        if len(returns):
            if not self.label:  # thousands of short episodes need a longer mean
                self.window = max(10, len(returns) // 15)
                label_axes(self.ax, self.unit, "return", self.window)
            self.dots.set_data(x, returns)
            self.line.set_data(*smoothed(x, returns, self.window))
            self.ax.relim()
            self.ax.autoscale_view(scalex=False)
        self.ax.set_xlim(0, np.max(x, initial=self.budget))
        self.ax.set_title(as_text(status), fontsize=11)
        description = (
            f"{status}. A learning curve of {axes_in_words(self.ax)}, with a dot for each episode"
            f"{f', over the median and range of {self.label}' if self.label else ''}."
        )
        picture = Picture(to_png(self.figure), description)
        if self.handle:
            self.handle.update(picture)
        else:
            self.handle = display(picture, display_id=True)
        cost = time.monotonic() - started
        self.next_draw = time.monotonic() + max(SHORTEST_PAUSE, min(cost / SHARE_OF_TIME, 6))


class LiveCurve(LivePlot, Callback):
    """The plot of a run, which opens when the run starts."""

    def __init__(self, title: str, reference: Sequence[Run]) -> None:
        self.title, self.reference = title, [run.episodes for run in reference]
        self.protocol = sticky_actions(reference[0].task) if reference else ""

    def on_start(self, training: Training) -> None:
        _, budget, unit = training.progress()
        label = f"the unchanged preset {self.protocol}".rstrip()
        super().__init__(self.reference, label, budget, unit)
        self._draw(training)

    def on_step(self, training: Training) -> None:
        if self.is_due:
            self._draw(training)

    def on_end(self, training: Training) -> None:
        self._draw(training)

    def _draw(self, training: Training) -> None:
        episodes, (spent, budget, unit) = training.tables.episodes, training.progress()
        x, returns = (episodes[name] if len(episodes) else np.empty(0) for name in (unit, "return"))
        title = f"{self.title} {sticky_actions(training.config.task)}".rstrip()
        status = f"{title}: {unit} {spent:,} of {budget:,}, {training.seconds:.0f} s"
        self.draw(x, returns, status)
