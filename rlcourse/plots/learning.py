"""Learning curves, over seeds."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.ticker import EngFormatter

from rlcourse.envs import TaskConfig
from rlcourse.errors import UsageError, nearest
from rlcourse.plots import canvas
from rlcourse.plots.canvas import BLUE, COLOURS, GREEN, GREY, ORANGE, as_text, listed, new_figure
from rlcourse.plots.output import Picture
from rlcourse.run import Run
from rlcourse.storage.table import Table, Tables
from rlcourse.sweeps.benchmarks import Benchmark
from rlcourse.sweeps.results import last_evaluations
from rlcourse.sweeps.statistics import running_mean

Groups = Mapping[str, Run | Sequence[Run]]

X_LABELS = {
    "step": "environment steps",
    "episode": "episodes",
    "seconds": "seconds since the first step",
}
Y_LABELS = {
    "return": "return per episode",
    "length": "steps per episode",
    "decisions": "decisions per episode",
    "q": "mean Q of the trained actions",
    "predicted": "predicted value of the first state",
    "discounted": "discounted return from the first state",
    "heldout_q": "mean max Q on held-out states",
    "value_error": "RMS error of the Q-values",
}
BAND = "A line is the median of the seeds, and its band runs from the lowest to the highest."
EACH_SEED = "A thin line is one seed, and a thick line is the median of the seeds."
END_APART = "The median stops where the first seed ends, and the others go on as thin lines."


def as_lists(groups: Groups | Run | Sequence[Run]) -> dict[str, Sequence[Run]]:
    """Return a list of runs for each label. Runs without a label get their preset's name."""
    if isinstance(groups, Benchmark):
        raise UsageError(
            f"This figure is for one environment, such as runs[{next(iter(groups), '')!r}]. For a "
            "whole benchmark, use plots.benchmark_curves(runs) or plots.aggregates(runs.compare())."
        )
    if not isinstance(groups, Mapping):
        groups = {(groups if isinstance(groups, Run) else groups[0]).preset: groups}
    return {label: [runs] if isinstance(runs, Run) else runs for label, runs in groups.items()}


def _is_last_of_group(x: np.ndarray) -> np.ndarray:
    """Mark the last of each group of episodes that parallel environments ended together."""
    return np.diff(x, append=np.inf) >= np.ptp(x) / len(x) / 50


def smoothing_window(ends: Sequence[np.ndarray]) -> int:
    """Choose a running mean's length from the steps at which each run's episodes end."""
    together = (round(1 / _is_last_of_group(x).mean()) for x in ends if len(x))
    return max(3, min(map(len, ends)) // 30, *together)


def smoothed(x: np.ndarray, y: np.ndarray, window: int) -> tuple[np.ndarray, np.ndarray]:
    """Return a running mean's points. Episodes that end together get one, to avoid a zigzag."""
    kept = _is_last_of_group(x)
    return x[kept], running_mean(y, window)[kept]


def seed_curve(table: Table, x: str, column: str, window: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """Return the smoothed points of a table's column, without the rows that lack a value."""
    known = ~np.isnan(table[column])
    if not known.any():
        fix = "Train for longer, or with a lower num_envs if no episode has ended."
        fix = "Train with eval_episodes." if table.path.stem == "evaluations" else fix
        raise UsageError(f"{table.path} has no '{column}' values yet. {fix}")
    return smoothed(table[x][known], table[column][known], window)


def origin(run: Run, x: str) -> float:
    """Return `x` when training began. An untrained agent's evaluation can take minutes."""
    return float(run.evaluations[x][run.evaluations["step"] == 0].sum()) if x == "seconds" else 0


def run_curve(run: Run, table: str, x: str, column: str, window: int) -> tuple[np.ndarray, ...]:
    places, values = seed_curve(getattr(run, table), x, column, window)
    return places - origin(run, x), values


def on_one_grid(seeds: list) -> tuple[np.ndarray, np.ndarray]:
    """Return points on the stretch that all curves cover, and a row of values for each curve."""
    start, end = max(x[0] for x, _ in seeds), min(x[-1] for x, _ in seeds)
    grid = np.unique(np.concatenate([x for x, _ in seeds]))
    grid = grid[(start <= grid) & (grid <= end)]
    if len(grid) > 200:  # with fewer, a median of straight lines between them would invent peaks
        grid = np.linspace(start, end, 200)
    return grid, np.array([np.interp(grid, x, y) for x, y in seeds])


def draw_seeds(ax: Any, seeds: list, colour: str, label: str, each_seed: bool = False) -> list[str]:
    """Draw the curves of `seeds` as a median and a band, and return the caption's sentences.

    The median and the band cover only the stretch that every seed has. Where seeds end far apart,
    each goes on as a thin line.
    """
    if len(seeds) == 1:
        ax.plot(*seeds[0], color=colour, label=as_text(label))
        return []
    (grid, rows), ends = on_one_grid(seeds), [x[-1] for x, _ in seeds]
    end_apart = min(ends) < 0.9 * max(ends)
    if each_seed or end_apart or not len(grid):
        for x, y in seeds:
            shown = x if each_seed else np.unique(np.maximum(x, min(ends)))
            ax.plot(shown, np.interp(shown, x, y), color=colour, linewidth=0.9, alpha=0.6)
    label = f"{as_text(label)} ({len(seeds)} seeds)"
    if each_seed:
        ax.plot(grid, np.median(rows, axis=0), color=colour, linewidth=2.2, label=label)
    else:
        canvas.draw_band(ax, grid, rows, colour, linewidth=2.2, label=label)
    return [EACH_SEED if each_seed else BAND, END_APART if end_apart else ""]


def sticky_actions(task: TaskConfig) -> str:
    """Say whether an Atari game has sticky actions. Other environments get an empty string."""
    if not task.is_atari:
        return ""
    chance = task.sticky_actions
    return f"with sticky actions at {chance:g}" if chance else "without sticky actions"


def protocol_note(lists: Mapping[str, Sequence[Run]]) -> str:
    """Say whether the Atari runs had sticky actions, label by label if they differ."""
    labels: dict[str, list[str]] = {}
    for label, runs in lists.items():
        for protocol in dict.fromkeys(sticky_actions(run.task) for run in runs):
            labels.setdefault(protocol, []).append(f"“{label}”")
    parts = [
        f"{protocol} for {listed(names)}" if len(labels) > 1 else protocol
        for protocol, names in labels.items()
        if protocol
    ]
    return f"Atari is played {', and '.join(parts)}." if parts else ""


def label_axes(ax: Any, x: str, column: str, window: int = 1) -> None:
    smoothing = f", mean of last {window}" if window > 1 else ""
    ax.set_xlabel(as_text(X_LABELS.get(x, x)))
    ax.set_ylabel(as_text(Y_LABELS.get(column, column) + smoothing))
    ax.xaxis.set_major_formatter(EngFormatter(sep=""))
    ax.grid(alpha=0.25)


def curves(
    groups: Groups | Run | Sequence[Run],
    column: str = "return",
    *,
    table: str = "episodes",
    x: str = "step",
    each_seed: bool = False,
    panels: bool = False,
    window: int | None = None,
    mark_evaluation: bool = False,
) -> Picture:
    """Plot a column of `episodes`, `evaluations` or `metrics`, for labelled runs or lists of runs.

    A list is drawn as its median over a band that spans all its seeds, or over `each_seed`.
    `panels` gives each label a panel of its own. `window` sets the rows in the running mean.
    `mark_evaluation` adds a star for each run's last evaluation. `x="seconds"` is wall time since
    the first step, with the evaluations that came after it.
    """
    if table not in Tables._fields:
        raise UsageError(f"A run has no table '{table}'. {nearest(table, Tables._fields)}")
    lists, notes = as_lists(groups), []
    if not window:
        ends = [getattr(run, table)["step"] for runs in lists.values() for run in runs]
        window = smoothing_window(ends) if table == "episodes" else 1
    figure, axes = canvas.new_panels(len(lists), 4.1) if panels else new_figure(7.5, 4.1)
    for (label, runs), colour, ax in zip(lists.items(), cycle(COLOURS), cycle(axes)):
        seeds = [run_curve(run, table, x, column, window) for run in runs]
        notes += draw_seeds(ax, seeds, colour, label, each_seed)
        names, star = ax.get_legend_handles_labels()[1], "last evaluation, greedy"
        if mark_evaluation:
            places, values = last_evaluations(label, runs, x, column)
            places = places - [origin(run, x) for run in runs]
            ax.plot(places, values, "*", color=colour, ms=11, label=None if star in names else star)
        label_axes(ax, x, column, window)
        ax.label_outer()
        if panels:
            ax.set_title(names[0], fontsize=10)
        else:
            ax.legend()
    description = f"Curves of {canvas.axes_in_words(axes[0])}, for {listed(lists)}."
    description += " A star marks each run's last evaluation." if mark_evaluation else ""
    return Picture(figure, description, [*notes, protocol_note(lists)])


def evaluations(run: Run) -> Picture:
    """Plot one run's evaluations: the spread of its returns, and its predicted and true values."""
    table = run.evaluations
    if not len(table):
        raise UsageError("This run was never evaluated. Train with eval_every and eval_episodes.")
    figure, (left, right) = new_figure(9.5, 3.6, 2)
    step, mean, std = table["step"], table["return"], table["return_std"]
    left.plot(step, mean, ".-", color=BLUE, label="mean")
    band = "± 1 standard deviation of the episodes"
    left.fill_between(step, mean - std, mean + std, color=BLUE, alpha=0.16, lw=0, label=band)
    left.plot(step, table["return_median"], "--", color=ORANGE, label="median")
    left.plot(step, table["return_min"], ":", color=GREY, label="min and max")
    left.plot(step, table["return_max"], ":", color=GREY)
    for column, colour in {"predicted": ORANGE, "discounted": BLUE, "heldout_q": GREEN}.items():
        if column in table.columns:
            right.plot(step, table[column], ".-", color=colour, label=Y_LABELS[column])
    for ax, quantity in ((left, "return"), (right, "value")):
        label_axes(ax, "step", quantity)
        ax.legend(fontsize=9)
    description = (
        f"Evaluations of {run.preset}, against environment steps. Left: the mean, median and "
        f"spread of the return per episode. Right: {listed(right.get_legend_handles_labels()[1])}."
    )
    return Picture(figure, description, [protocol_note({run.preset: [run]})])


def predicted_against_true(groups: Groups) -> Picture:
    """Plot the return that each label's agents expected from the first state, and what they got."""
    lists, notes = as_lists(groups), []
    figure, axes = canvas.new_panels(len(lists), 3.8)
    series = ("predicted", ORANGE, "predicted"), ("discounted", BLUE, "obtained")
    for (label, runs), ax in zip(lists.items(), axes, strict=True):
        for column, colour, name in series:
            seeds = [seed_curve(run.evaluations, "step", column) for run in runs]
            notes += draw_seeds(ax, seeds, colour, name, each_seed=True)
        label_axes(ax, "step", "discounted")
        ax.set_title(as_text(label))
        ax.label_outer()
    ax.legend()
    description = (
        "Curves of the discounted return from the first state against environment steps, as "
        f"predicted (orange) and as obtained (blue), with a panel for each of {listed(lists)}."
    )
    return Picture(figure, description, [*notes, protocol_note(lists)])


def lines(groups: Mapping[str, Mapping[float, float]], x_label: str, y_label: str) -> Picture:
    """Plot a line for each label, through its points `{x: y}`."""
    figure, (ax,) = new_figure(7.5, 3.6)
    for (label, points), colour, marker in zip(groups.items(), cycle(COLOURS), cycle("os^Dv")):
        ax.plot([*points], [*points.values()], marker=marker, color=colour, label=as_text(label))
    ax.set(xlabel=as_text(x_label), ylabel=as_text(y_label))
    ax.grid(alpha=0.25)
    ax.legend()
    return Picture(figure, f"Lines of {canvas.axes_in_words(ax)}, for {listed(groups)}.")
