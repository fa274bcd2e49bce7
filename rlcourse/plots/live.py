"""The training curve that redraws in a notebook while the run goes on."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from IPython.display import display

from rlcourse.api import ASSETS, reference
from rlcourse.plots import learning
from rlcourse.plots.canvas import BLUE, GREY, as_text, axes_in_words, new_figure
from rlcourse.plots.output import Picture, to_png
from rlcourse.training.loop import Callback, Training

SHORTEST_PAUSE = 2.0  # seconds
SHARE_OF_TIME = 0.03


class LivePlot:
    """A curve that updates one output in place, so that a saved notebook has its last state."""

    def __init__(self, tables: Sequence[Any], label: str, budget: float, unit: str) -> None:
        """Draw `tables`, the episodes of reference runs, as a band named `label`."""
        self.label, self.budget, self.unit = label if tables else "", budget, unit
        self.handle: Any = None
        self.next_draw = 0.0
        self.figure, (self.ax,) = new_figure(7.5, 3.8)
        (self.line,) = self.ax.plot([], color=BLUE, linewidth=2, zorder=3, label="this run")
        (self.dots,) = self.ax.plot([], ".", color=BLUE, ms=3, alpha=0.4, label="its episodes")
        # The last dots lie on the edge. The layout would count no dots as one in the corner.
        self.dots.set(clip_on=False, in_layout=False, zorder=3)
        self.window = learning.smoothing_window([t[unit] for t in tables]) if tables else 10
        if tables:
            seeds = [learning.seed_curve(table, unit, "return", self.window) for table in tables]
            band = f"{label}: median and range" if len(tables) > 1 else label
            learning.draw_seeds(self.ax, seeds, GREY, band)
        self.figure.legend(loc="outside lower center", ncols=2, fontsize=9, frameon=False)

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self.next_draw

    def draw(self, x: np.ndarray, returns: np.ndarray, status: str) -> None:
        started = time.monotonic()
        if len(returns):
            if not self.label:  # thousands of short episodes need a longer mean
                self.window = max(10, len(returns) // 15)
            self.dots.set_data(x, returns)
            self.line.set_data(*learning.smoothed(x, returns, self.window))
            self.ax.relim()
            self.ax.autoscale_view(scalex=False)
        learning.label_axes(self.ax, self.unit, "return", self.window)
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


class LiveCurve(Callback):
    """Plots a run of `preset` as it trains, over the preset's reference runs on the same `env`."""

    def __init__(self, preset: str, env: str) -> None:
        runs = reference(preset) if (ASSETS / "curves" / preset).is_dir() else []
        self.preset = preset
        self.runs = [run for run in runs if run.config["env"] == env and run.episodes]

    def on_start(self, training: Training) -> None:
        _, budget, unit = training.progress()
        protocol = learning.sticky_actions(self.runs[0].task) if self.runs else ""
        label = f"the unchanged preset {protocol}".rstrip()
        self.plot = LivePlot([run.episodes for run in self.runs], label, budget, unit)
        self._draw(training)

    def on_step(self, training: Training) -> None:
        if self.plot.is_due:
            self._draw(training)

    def on_end(self, training: Training) -> None:
        self._draw(training)

    def _draw(self, training: Training) -> None:
        episodes, (spent, budget, unit) = training.tables.episodes, training.progress()
        x, returns = (episodes[name] if len(episodes) else np.empty(0) for name in (unit, "return"))
        title = f"{self.preset} {learning.sticky_actions(training.config.task)}".rstrip()
        status = f"{title}: {unit} {spent:,} of {budget:,}, {training.seconds:.0f} s"
        self.plot.draw(x, returns, status)
