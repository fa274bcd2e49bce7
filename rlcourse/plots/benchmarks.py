"""Figures of several arms on several environments."""

import textwrap
from itertools import cycle
from typing import Any

import numpy as np

from rlcourse.errors import UsageError, nearest
from rlcourse.plots.canvas import COLOURS, GREY, as_text, listed, new_figure
from rlcourse.plots.learning import (
    Y_LABELS,
    draw_seeds,
    label_axes,
    on_one_grid,
    protocol_note,
    run_curve,
    smoothing_window,
)
from rlcourse.plots.output import Picture
from rlcourse.run import Run
from rlcourse.storage.table import Tables
from rlcourse.sweeps.benchmarks import Benchmark
from rlcourse.sweeps.comparison import Comparison

PANELS_IN_A_ROW = 3


def _colours(labels: Any) -> dict[str, str]:
    return dict(zip(labels, cycle([*COLOURS, "saddlebrown", GREY, "olive", "darkviolet"])))


def _wrapped(label: str, width: int = 28) -> str:
    return as_text(textwrap.fill(label, width))


def _legend_above(figure: Any) -> None:
    """Name each line of all the panels once, in as many columns as fit."""
    named = (ax.get_legend_handles_labels() for ax in figure.axes)
    lines = {textwrap.fill(x, 50): line for each in named for line, x in zip(*each, strict=True)}
    columns = 4 if len(lines) > 6 or len(lines) == 4 else 3
    columns = max(1, min(columns, 110 // (7 + min(50, max(map(len, lines), default=0)))))
    figure.legend(
        [*lines.values()], [*lines], loc="outside upper center", ncols=columns, frameon=False
    )
    figure.set_figheight(figure.get_figheight() + 0.25 * -(-len(lines) // columns))


def _curve(run: Run, table: str, x: str, column: str, window: int) -> tuple[np.ndarray, np.ndarray]:
    places, values = run_curve(run, table, x, column, window)
    return places * (run.config["action_repeat"] if x == "step" else 1), values


def benchmark_curves(
    runs: Benchmark,
    column: str = "return",
    *,
    table: str = "evaluations",
    x: str = "step",
    dashed: str | None = None,
) -> Picture:
    """Plot a column of a table as `curves` does, with a panel for each environment.

    `dashed` names a second column, such as "predicted", whose medians are added as dashed lines.
    Under `action_repeat`, each repeat counts as a step.
    """
    if not isinstance(runs, Benchmark) or not runs:
        raise UsageError("Give what rl.benchmark returns. For one environment, use plots.curves.")
    if table not in Tables._fields:
        raise UsageError(f"A run has no table '{table}'. {nearest(table, Tables._fields)}")
    width = 2 if len(runs) == 4 else min(len(runs), PANELS_IN_A_ROW)
    cells = [*range(len(runs)), *"." * (-len(runs) % width)]
    layout = [cells[first : first + width] for first in range(0, len(cells), width)]
    figure, axes = new_figure(9.5, 0.8 + 2.4 * len(layout), layout)
    colours, notes, published = _colours(runs.labels), [], runs.cited(column)
    for index, (ax, (env, arms)) in enumerate(zip(axes, runs.items(), strict=True)):
        ends = [getattr(run, table)["step"] for run in arms.runs]
        window = smoothing_window(ends) if table == "episodes" and ends else 1
        for label in filter(arms.get, arms):
            curves = [_curve(run, table, x, column, window) for run in arms[label]]
            notes += draw_seeds(ax, curves, colours[label], label)
            if dashed:
                curves = [_curve(run, table, x, dashed, window) for run in arms[label]]
                grid, rows = on_one_grid(curves)
                ax.plot(grid, np.median(rows, axis=0), "--", color=colours[label], lw=1.5)
                notes.append(f"A dashed line is the median {Y_LABELS.get(dashed, dashed)}.")
        for (name, scores), dashes in zip(published.items(), cycle([":", "--", "-."])):
            if env in scores:
                ax.axhline(scores[env], color="k", linestyle=dashes, lw=1, label=as_text(name))
        label_axes(ax, x, column)
        ax.set_title(_wrapped(env), fontsize=11)
        ax.set_visible(bool(ends))
        ax.set_ylabel(textwrap.fill(ax.get_ylabel(), 24), visible=index % width == 0)
    _legend_above(figure)
    description = (
        f"Curves of {Y_LABELS.get(column, column)} against {axes[0].get_xlabel()}, for "
        f"{listed(runs.labels)}, with a panel for each of {listed(runs)}."
    )
    return Picture(figure, description, [*notes, protocol_note({e: runs[e].runs for e in runs})])


def _check(comparison: Any) -> None:
    if not isinstance(comparison, Comparison):
        raise UsageError("Give a comparison: runs.compare(), where rl.benchmark returned runs.")


def aggregates(comparison: Comparison) -> Picture:
    """Plot each arm's interquartile mean, and its probability of improvement over the baseline."""
    _check(comparison)
    labels, baseline, colours = (
        [*comparison.scores],
        comparison.baseline,
        _colours(comparison.scores),
    )
    iqms = {label: comparison.iqm(label) for label in labels}
    odds = {label: comparison.improvement(label) for label in labels if label != baseline}
    names = [*map(_wrapped, labels)]
    row_height = 0.2 + 0.16 * max(len(name.splitlines()) for name in names)
    figure, (left, right) = new_figure(9.5, 1.6 + row_height * len(labels), 2, sharey=True)
    for ax, estimates in (left, iqms), (right, odds):
        for label, (value, low, high) in estimates.items():
            row = labels.index(label)
            ax.plot([low, high], [row, row], color=colours[label], lw=9, solid_capstyle="butt")
            ax.plot(value, row, "|", color="k", ms=15, mew=2, clip_on=False)
        ax.grid(axis="x", alpha=0.25)
    left.set_yticks(range(len(labels)), names)
    left.set(xlabel="IQM of the normalised scores", ylim=(len(labels) - 0.4, -0.6))
    right.set(xlabel=_wrapped(f"probability of improvement over {baseline}", 42), xlim=(0, 1))
    right.set_visible(bool(odds))
    right.axvline(0.5, color=GREY, linestyle="--", zorder=0)
    in_words = [listed(f"{label} {each[label]}" for label in each) for each in (iqms, odds)]
    description = (
        f"Estimates over {listed(comparison.envs)}. Left, the interquartile means: {in_words[0]}. "
        f"Right, the probabilities of improvement over {baseline}: {in_words[1]}."
    )
    return Picture(figure, description, [comparison.notes])


def performance_profile(comparison: Comparison) -> Picture:
    """Plot, for each normalised score, the share of each arm's runs that score higher."""
    _check(comparison)
    every_run = np.concatenate([*comparison.normalised.values()])
    thresholds = np.linspace(min(0, every_run.min()) - 0.02, every_run.max() + 0.02, 200)
    figure, (ax,) = new_figure(9.5, 3.8)
    for label, colour in _colours(comparison.scores).items():
        share, low, high = comparison.profile(label, thresholds)
        ax.fill_between(thresholds, low, high, color=colour, alpha=0.16, lw=0, step="post")
        ax.step(thresholds, share, where="post", color=colour, lw=2, label=as_text(label))
    ax.set(xlabel="normalised score", ylabel="share of runs that score higher", ylim=(-0.02, 1.02))
    ax.grid(alpha=0.25)
    _legend_above(figure)
    description = (
        f"Performance profiles of {listed(comparison.scores)}: the share of runs that score higher "
        "(vertical axis) than each normalised score (horizontal axis)."
    )
    return Picture(figure, description, [comparison.notes])
