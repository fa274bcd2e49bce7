"""Learning curves and final scores, over seeds."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.ticker import EngFormatter

from rlcourse.envs import TaskConfig
from rlcourse.errors import UsageError, nearest
from rlcourse.plots.canvas import (
    BLUE,
    COLOURS,
    GREEN,
    GREY,
    ORANGE,
    Picture,
    add_notes,
    as_text,
    axes_in_words,
    listed,
    new_figure,
)
from rlcourse.run import Run
from rlcourse.storage.table import Table, Tables
from rlcourse.sweeps.statistics import interval_in_words, mean_interval, running_mean

Groups = Mapping[str, Run | Sequence[Run]]

X_LABELS = {"step": "environment steps", "episode": "episodes", "seconds": "seconds of training"}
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
INTERVAL = "95% confidence interval (Student's t)"
NO_INTERVAL = "One seed, or equal scores, give no interval."


def _is_last_of_its_time(x: np.ndarray) -> np.ndarray:
    """Several environments' episodes can end together, within a few steps of each other."""
    return np.diff(x, append=np.inf) >= np.ptp(x) / len(x) / 50


def smoothing_window(ends: Sequence[np.ndarray]) -> int:
    """From the steps at which each run's episodes end. It covers those that end together."""
    together = (round(1 / _is_last_of_its_time(x).mean()) for x in ends if len(x))
    return max(3, min(map(len, ends)) // 30, *together)


def smoothed(x: np.ndarray, y: np.ndarray, window: int) -> tuple[np.ndarray, np.ndarray]:
    """A running mean's points. Episodes that end together get one, or the line would be a saw."""
    kept = _is_last_of_its_time(x)
    return x[kept], running_mean(y, window)[kept]


def draw_seeds(
    ax: Any,
    tables: Sequence[Table],
    column: str,
    x: str,
    window: int,
    colour: str,
    label: str,
    each_seed: bool = False,
) -> list[str]:
    """Draw one seed as a line, or several as their median over a band that spans them all.

    The median and the band cover only the stretch that every seed has. Where seeds end far apart,
    each goes on as a thin line. Returns the sentences that tell a reader what was drawn.
    """
    lines, label = [], as_text(label)
    for table in tables:
        known = ~np.isnan(table[column])
        if not known.any():
            fix = "Train for longer, or with a lower num_envs if no episode has ended."
            raise UsageError(f"{table.path} has no '{column}' values yet. {fix}")
        lines.append(smoothed(table[x][known], table[column][known], window))
    if len(lines) == 1:
        ax.plot(*lines[0], color=colour, label=label)
        return []
    start, ends = max(xs[0] for xs, _ in lines), [xs[-1] for xs, _ in lines]
    grid = np.unique(np.concatenate([xs for xs, _ in lines]))
    grid = grid[(start <= grid) & (grid <= min(ends))]
    if len(grid) > 200:  # with fewer, a median of straight lines between them would invent peaks
        grid = np.linspace(start, min(ends), 200)
    values = np.array([np.interp(grid, xs, ys) for xs, ys in lines])
    notes = [EACH_SEED if each_seed else BAND]
    if end_apart := min(ends) < 0.9 * max(ends):
        notes += [END_APART]
    for xs, ys in lines if each_seed or end_apart or not len(grid) else ():
        shown = np.append(xs[1:], np.inf) > (-np.inf if each_seed else min(ends))
        ax.plot(xs[shown], ys[shown], color=colour, linewidth=0.9, alpha=0.6)
    if not each_seed:
        ax.fill_between(grid, values.min(0), values.max(0), color=colour, alpha=0.16, linewidth=0)
    label = f"{label} ({len(lines)} seeds)"
    ax.plot(grid, np.median(values, axis=0), color=colour, linewidth=2.2, label=label)
    return notes


def sticky_actions(task: TaskConfig) -> str:
    """Words that say whether an Atari game has sticky actions. Other environments get none."""
    if not task.is_atari:
        return ""
    chance = task.sticky_actions
    return f"with sticky actions at {chance:g}" if chance else "without sticky actions"


def protocol_note(lists: Mapping[str, Sequence[Run]]) -> str:
    """A sentence that gives the protocol of the Atari runs, by label if they differ."""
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
    smoothed = f", mean of last {window}" if window > 1 else ""
    ax.set_xlabel(as_text(X_LABELS.get(x, x)))
    ax.set_ylabel(as_text(Y_LABELS.get(column, column) + smoothed))
    ax.xaxis.set_major_formatter(EngFormatter(sep=""))
    ax.grid(alpha=0.25)


def _last_evaluations(label: str, runs: Sequence[Run], *columns: str) -> np.ndarray:
    """A row for each of `columns`, with a value for each run."""
    if not all(len(run.evaluations) for run in runs):
        raise UsageError(f"A run of '{label}' was never evaluated. Train with eval_episodes.")
    return np.array([[run.evaluations[name][-1] for run in runs] for name in columns])


def _mark_evaluations(ax: Any, points: np.ndarray, colour: str) -> None:
    label = "last evaluation, greedy"
    is_explained = label in ax.get_legend_handles_labels()[1]
    ax.plot(*points, "*", color=colour, markersize=11, label=None if is_explained else label)


def _as_lists(groups: Groups | Run | Sequence[Run]) -> dict[str, Sequence[Run]]:
    if not isinstance(groups, Mapping):
        groups = {(groups if isinstance(groups, Run) else groups[0]).preset: groups}
    return {label: [runs] if isinstance(runs, Run) else runs for label, runs in groups.items()}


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
    """A column of `episodes`, `evaluations` or `metrics`, for labelled runs or lists of runs.

    A list is drawn as its median over a band that spans all its seeds, or over `each_seed`.
    `panels` gives each label a panel of its own. `window` sets the rows in the running mean.
    `mark_evaluation` adds a star for each run's last evaluation.
    """
    if table not in Tables._fields:
        raise UsageError(f"A run has no table '{table}'. {nearest(table, Tables._fields)}")
    lists = _as_lists(groups)
    tables = {label: [getattr(run, table) for run in runs] for label, runs in lists.items()}
    if not window:
        every = [each["step"] for seeds in tables.values() for each in seeds]
        window = smoothing_window(every) if table == "episodes" else 1
    places = [str(place) for place in range(len(tables) if panels else 1)]
    figure, axes = new_figure(9.5 if panels else 7.5, 4.1, [places], sharey=True)
    notes = []
    for (label, seeds), colour, ax in zip(tables.items(), cycle(COLOURS), cycle(axes.values())):
        notes += draw_seeds(ax, seeds, column, x, window, colour, label, each_seed)
        if mark_evaluation:
            _mark_evaluations(ax, _last_evaluations(label, lists[label], x, column), colour)
    for ax in axes.values():
        label_axes(ax, x, column, window)
    description = f"Curves of {axes_in_words(ax)}, for {listed(tables)}."
    description += " A star marks each run's last evaluation." if mark_evaluation else ""
    for ax in axes.values():
        ax.label_outer()
        if panels:
            ax.set_title(ax.get_legend_handles_labels()[1][0], fontsize=10)
        else:
            ax.legend()
    return Picture(figure, description + add_notes(figure, [*notes, protocol_note(lists)]))


def _short(number: float) -> str:
    return f"{number:.3g}" if abs(number) < 100 else f"{number:,.0f}"


def _seeds(count: int) -> str:
    return "1 seed" if count == 1 else f"{count} seeds"


def scores(groups: Groups, column: str = "return") -> Picture:
    """Each seed's last evaluation as a dot, and their mean with a 95% confidence interval.

    The interval is Student's t. One seed has none, and nor have seeds that all score the same.
    """
    lists = _as_lists(groups)
    figure, axes = new_figure(8, 1.4 + 0.5 * len(lists))
    ax, labels, means, notes = axes["a"], [], [], []
    for row, (label, runs) in enumerate(lists.items()):
        (values,) = _last_evaluations(label, runs, column)
        if np.isnan(values).any():
            raise UsageError(
                f"A run of '{label}' has no {column} in its last evaluation. If an episode did not "
                "end, give the environment a time limit with max_episode_steps."
            )
        mean, low, high = mean_interval(values)
        spread = np.linspace(-0.25, 0.25, len(values))  # so that equal scores can be counted
        dots = ax.scatter(values, row + spread, s=22, color=BLUE, alpha=0.6, linewidth=0)
        bar = ax.errorbar(mean, row, xerr=[[mean - low], [high - mean]], fmt="D", color="k", ms=5)
        means.append(f"{label} {_short(mean)} ({interval_in_words(values, _short)})")
        notes += [NO_INTERVAL] if np.isnan(low) else []
        labels.append(f"{as_text(label)}\nmean {_short(mean)} of {_seeds(len(values))}")
    ax.set_yticks(range(len(labels)), labels, fontsize=9)
    ax.set(xlabel=f"{Y_LABELS.get(column, column)} in the last evaluation")
    ax.axvline(0, color=GREY, linewidth=0.8)  # keeps small differences looking small
    ax.invert_yaxis()
    ax.grid(axis="x", alpha=0.25)
    names = ["one seed", f"mean, with {INTERVAL}"]
    figure.legend([dots, bar], names, loc="outside upper right", ncols=2, frameon=False)
    return Picture(
        figure,
        f"A row of dots for each agent, one for each seed, along an axis of {ax.get_xlabel()}. "
        f"The means, with 95% confidence intervals: {listed(means)}."
        + add_notes(figure, [*notes, protocol_note(lists)]),
    )


def evaluations(run: Run) -> Picture:
    """One run's evaluations: the spread of returns, and the agent's values beside the truth."""
    table = run.evaluations
    if not len(table):
        raise UsageError("This run was never evaluated. Train with eval_every and eval_episodes.")
    figure, axes = new_figure(9.5, 3.6, "rq")
    step, mean, std = table["step"], table["return"], table["return_std"]
    left, right = axes["r"], axes["q"]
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
    return Picture(
        figure,
        f"Evaluations of {run.preset}, against environment steps. Left: the mean, median and "
        "spread of the return per episode. Right: "
        f"{listed(right.get_legend_handles_labels()[1])}."
        + add_notes(figure, [protocol_note({run.preset: [run]})]),
    )


def predicted_against_true(groups: Groups) -> Picture:
    """For each label, what its agents expected from the first state, and what they then got."""
    lists = _as_lists(groups)
    figure, axes = new_figure(9.5, 3.8, [[*map(str, range(len(lists)))]], sharey=True)
    notes = []
    for (label, runs), ax in zip(lists.items(), axes.values(), strict=True):
        tables = [run.evaluations for run in runs]
        notes += draw_seeds(ax, tables, "predicted", "step", 1, ORANGE, "predicted", each_seed=True)
        draw_seeds(ax, tables, "discounted", "step", 1, BLUE, "obtained", each_seed=True)
        label_axes(ax, "step", "discounted")
        ax.set(title=as_text(label))
        ax.label_outer()
    ax.legend()
    return Picture(
        figure,
        "Curves of the discounted return from the first state against environment steps, as "
        f"predicted (orange) and as obtained (blue), with a panel for each of {listed(lists)}."
        + add_notes(figure, [*notes, protocol_note(lists)]),
    )


def lines(groups: Mapping[str, Mapping[float, float]], x_label: str, y_label: str) -> Picture:
    """For each label, a line through the points `{x: y}`."""
    figure, axes = new_figure(7.5, 3.6)
    ax = axes["a"]
    for (label, points), colour, marker in zip(groups.items(), cycle(COLOURS), cycle("os^Dv")):
        ax.plot([*points], [*points.values()], marker=marker, color=colour, label=as_text(label))
    ax.set(xlabel=as_text(x_label), ylabel=as_text(y_label))
    ax.grid(alpha=0.25)
    ax.legend()
    return Picture(figure, f"Lines of {axes_in_words(ax)}, for {listed(groups)}.")


def return_against_decisions(groups: Groups) -> Picture:
    """Each seed's last evaluation as a small mark, and each label's mean as a large one."""
    figure, axes = new_figure(9, 3.8)
    ax, lists = axes["a"], _as_lists(groups)
    for (label, runs), colour, marker in zip(lists.items(), cycle(COLOURS), cycle("os^DvPX")):
        x, y = _last_evaluations(label, runs, "decisions", "return")
        ax.plot(x, y, marker, color=colour, ms=4, alpha=0.6)
        name = f"{as_text(label)} ({_seeds(len(runs))})"
        ax.plot(np.mean(x), np.mean(y), marker, color=colour, ms=11, mec="k", label=name)
    ax.set(xlabel=Y_LABELS["decisions"], ylabel=Y_LABELS["return"], xlim=(0, None))
    ax.grid(alpha=0.25)
    figure.legend(loc="outside right center", frameon=False, labelspacing=1)
    return Picture(
        figure,
        f"A scatter plot of {axes_in_words(ax)}, for {listed(lists)}. Small marks are seeds, and "
        "large ones their means." + add_notes(figure, [protocol_note(lists)]),
    )
