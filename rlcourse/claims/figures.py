"""The experiments' figures. A variant has one colour in all of them, and the method is blue."""

import textwrap
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.patches import Patch

from rlcourse import envs
from rlcourse.api import prepare
from rlcourse.claims.claim import Claim, Runs, every_claim, load
from rlcourse.claims.scores import SCORES
from rlcourse.envs.diagnostic.common import CELL_PIXELS
from rlcourse.plots import canvas
from rlcourse.plots.canvas import BLUE, GREEN, GREY, ORANGE, PURPLE, as_text, listed, new_figure
from rlcourse.plots.learning import BAND
from rlcourse.plots.output import Picture
from rlcourse.plots.seeds import INTERVAL, NO_INTERVAL
from rlcourse.sweeps.statistics import mean_interval

ADDED_COLOURS = "black", "saddlebrown", "olive"  # for the variants that a learner adds


def _colours(claim: Claim) -> dict[str, str]:
    palette = {"method": [BLUE], "baseline": [ORANGE, PURPLE], "beside": [GREEN, GREY]}
    return {label: palette[arm.role].pop(0) for label, arm in claim.arm.items()}


def _draw_shipped(ax: Any, claim: Claim, shipped: Runs, **line: Any) -> None:
    score, colours = SCORES[claim.score], _colours(claim)
    for label, runs in shipped.items():
        curves = [score.curve(run) for run in runs]
        x = curves[0][0]
        rows = np.array([np.interp(x, *curve) for curve in curves])
        dashes = "--" if claim.arm[label].role == "beside" else "-"  # it may lie on the method's
        canvas.draw_band(ax, x, rows, colours[label], label=label, linestyle=dashes, **line)
    ax.set(xlabel=score.x_label, ylabel=score.y_label, yscale=score.y_scale)
    if shipped and claim.lowest_drawn is not None:
        ax.set_ylim(claim.lowest_drawn, ax.dataLim.y1 + 1)
    ax.grid(alpha=0.25)


def _draw_scores(ax: Any, column: int, values: np.ndarray, colour: str) -> dict[str, Any]:
    """Draw the reference seeds' scores and their mean, and return the legend's entries."""
    mean, low, high = mean_interval(values)
    (dots,) = ax.plot(column + np.linspace(-0.35, -0.1, len(values)), values, ".", color=colour)
    bar = ax.errorbar(column, mean, [[mean - low], [high - mean]], fmt="_", color="k", ms=12)
    return {"a shipped seed": dots, f"their mean, with {INTERVAL}": bar}


def _means_in_words(whose: str, scores: dict[str, np.ndarray]) -> str:
    means = (f"{label} {values.mean():.3g}" for label, values in scores.items())
    return f" The means of {whose}: {listed(means)}." if scores else ""


def _dial_values(claim: Claim, runs: Runs) -> set[Any]:
    return {run.task.env_options.get(claim.dial) for seeds in runs.values() for run in seeds}


def environment(claim: Claim | str) -> Picture:
    """Show the first frame of an episode of the experiment's environment, with its parts named."""
    claim = load(claim)
    with envs.make(prepare(claim.arm[claim.method].preset).config.task) as env:
        frames = []
        for seed in range(1 if claim.labels else 8):
            env.reset(seed=seed)
            frame = np.asarray(env.render())
            frames.append(np.pad(frame, ((0, 0), (0, 8), (0, 0)), constant_values=255))
    picture = np.hstack(frames)
    rows, columns = (side / CELL_PIXELS for side in picture.shape[:2])
    inches = min(0.45, 9 / columns)  # for a cell
    margin = 0.4 / inches if claim.labels else 0  # in cells
    figure, (ax,) = new_figure(9.5, (rows + 2 * margin) * inches + 0.1)
    ax.imshow(picture, extent=(-0.5, columns - 0.5, rows - 0.5, -0.5))
    ax.set_ylim(rows - 0.5 + margin, -0.5 - margin)
    ax.axis("off")
    for text, (column, row) in claim.labels.items():
        end = -0.5 - 0.7 * margin if row < rows / 2 else rows - 0.5 + 0.7 * margin
        style = {"ha": "center", "va": "center", "arrowprops": {"arrowstyle": "-", "color": GREY}}
        ax.annotate(text, (column, row), (column, end), **style)
    shown = f"The first frames of {len(frames)} episodes, side by side"
    if claim.labels:
        shown = f"An episode's first frame, with these labels: {'; '.join(claim.labels)}"
    return Picture(figure, f"The environment of the experiment '{claim.title}'. {shown}.")


def contest(
    claim: Claim | str, runs: Runs | None = None, *, arms: list[str] | None = None
) -> Picture:
    """Plot the curves and scores of `runs` over those of the reference runs.

    Without `runs`, it plots only the reference runs of `arms`. Runs at another difficulty are
    drawn alone.
    """
    claim = load(claim)
    live, score, yours = runs or {}, SCORES[claim.score], claim.scores(runs or {})
    shipped, colours = claim.shipped([x for x in live if x in claim.arm] or arms), _colours(claim)
    added = [label for label in live if label not in claim.arm]
    colours |= dict(zip(added, cycle(ADDED_COLOURS)))
    if len(_dial_values(claim, live) | _dial_values(claim, shipped)) > 1:
        shipped = {}
    labels, shipped_scores = list({**shipped, **live}), claim.scores(shipped)
    keys: dict[str, Any] = {}
    figure, (curves, dots) = new_figure(9.5, 4.3, 2, width_ratios=[5, 3])
    _draw_shipped(curves, claim, shipped, linewidth=0 if live else 2.2)
    for column, label in enumerate(labels):
        colour, fresh_scores = colours[label], yours.get(label, np.empty(0))
        for run in live.get(label, []):
            curves.plot(*score.curve(run), color=colour, linewidth=1.5)
        if label in shipped:
            keys = _draw_scores(dots, column, shipped_scores[label], colour)
        x = column + np.linspace(0.15, 0.35, len(fresh_scores))
        (fresh,) = dots.plot(x, fresh_scores, "o", color=colour, mec="k")
    wrapped = [as_text(textwrap.fill(label, 12)) for label in labels]
    dots.set_xticks(range(len(labels)), wrapped, size=9)
    dots.set(ylabel=score.name, xlim=(-0.6, len(labels) - 0.4))
    dots.grid(axis="y", alpha=0.25)
    patches = [Patch(color=colours[label], label=as_text(label)) for label in labels]
    curves.legend(handles=patches, fontsize=9)
    if shipped and claim.perfect is not None:
        for ax in (curves, dots) if claim.score == "return" or not claim.perfect else (dots,):
            keys["perfect play"] = ax.axhline(claim.perfect, color="k", linestyle=":", zorder=0)
    keys |= {"your runs": fresh} if live else {}
    figure.legend(
        keys.values(), keys, loc="outside upper right", ncols=4, fontsize=9, frameon=False
    )
    over_band = "A line is one of your runs, and a band spans the shipped seeds, lowest to highest."
    notes = [over_band if live else BAND] if shipped else []
    notes += [NO_INTERVAL for values in shipped_scores.values() if np.ptp(values) == 0]
    description = (
        f"Learning curves and scores of {listed(labels)}. Left: {canvas.axes_in_words(curves)}. "
        f"Right: a dot for each seed's {score.name}.{_means_in_words('your runs', yours)}"
        f"{_means_in_words('the shipped seeds', shipped_scores)}"
    )
    return Picture(figure, description, notes)


def dial(claim: Claim | str) -> Picture:
    """Plot each variant's score against the environment's difficulty, with its tuned settings."""
    claim = load(claim)
    recorded = claim.recorded("dial")
    figure, (ax,) = new_figure(8, 3.5)
    colours, places = _colours(claim), range(len(claim.dial_values))
    for (label, by_value), marker in zip(recorded.items(), "os^vD", strict=False):
        rows = np.array(list(by_value.values())).T
        layer = 3 if label == claim.method else 2
        canvas.draw_band(ax, places, rows, colours[label], marker=marker, label=label, zorder=layer)
    ax.set_xticks(places, list(map(str, claim.dial_values)))
    ax.set(xlabel=claim.dial_label, ylabel=SCORES[claim.score].name)
    ax.grid(alpha=0.25)
    title = f"median and range of {len(rows)} seeds"
    figure.legend(loc="outside right center", frameon=False, title=title, fontsize=9)
    description = f"Lines of {canvas.axes_in_words(ax)}, for {listed(recorded)}."
    return Picture(figure, f"{description} Each is the {title}.")


def overview() -> Picture:
    """Plot each experiment's method, in blue, with its baselines and its best other variant."""
    claims = list(every_claim().values())
    layout = [[claim.name for claim in claims[row : row + 3]] for row in range(0, len(claims), 3)]
    figure, axes = new_figure(12, 3.1 * len(layout), layout)
    for claim, ax in zip(claims, axes, strict=True):
        runs, judged = claim.shipped(claim.arm), [claim.method, *claim.baselines]
        scores = claim.scores(runs)
        others = sorted(scores.keys() - judged, key=lambda label: scores[label].mean())
        _draw_shipped(ax, claim, {x: runs[x] for x in judged + others[-1:]}, linewidth=2.2)
        ax.set_title(f"{claim.lesson:02} · {claim.title}", fontweight="bold", loc="left")
        place = {"drqn": "right", "target": (0.42, 0.14)}.get(claim.name, "best")
        ax.legend(fontsize=8, framealpha=0.5, loc=place)
    description = "Learning curves of each method, in blue, beside its rivals."
    description += f" There is a panel for each of {listed(claim.title for claim in claims)}."
    return Picture(figure, description, [BAND])
