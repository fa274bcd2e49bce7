"""How long actions are repeated, and what a repetition teaches."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rlcourse.agents import DDPG, FiGAR
from rlcourse.errors import UsageError
from rlcourse.plots.canvas import BLUE, GREY, ORANGE, RED, as_text, legend_below, listed, new_figure
from rlcourse.plots.history import environment_of
from rlcourse.plots.output import Explorer, slider
from rlcourse.run import Run
from rlcourse.training.evaluation import Episode
from rlcourse.training.screens import marked


def skip_graph(longest: int = 7) -> Explorer:
    """Draw the skips that one repetition teaches, as arcs between the states on its way."""
    figure, (ax,) = new_figure(8.5, 3.8)
    ax.plot([], color=ORANGE, linewidth=2.5, label="taught by the newest step")
    ax.plot([], color=BLUE, label="taught by earlier steps")
    ax.set_xticks(range(longest + 1), [f"$s_{i}$" for i in range(longest + 1)], fontsize=13)
    ax.set(xlim=(-0.4, longest + 0.4), ylim=(-0.2, longest / 2 + 0.5), yticks=[])
    ax.set_xlabel("the states that one repeated action passes through")
    ax.spines[["left", "bottom"]].set_visible(False)
    ax.legend(loc="upper right", frameon=False)
    arc = np.append(1 - np.exp(-1j * np.linspace(0, np.pi, 60)), np.nan) / 2  # from 0 to 1

    def draw(m: int) -> None:
        skips = [(i, j) for i in range(m) for j in range(1, m + 1 - i)]
        for newest, colour, width in (False, BLUE, 1), (True, ORANGE, 2.5):
            points = np.ravel([i + j * arc for i, j in skips if (i + j == m) == newest])
            ax.plot(points.real, points.imag, color=colour, linewidth=width)
        ax.plot(np.zeros(m + 1), "ko", ms=9, zorder=3)
        ax.set_title(f"Steps repeated: {m}.  Skips taught: {len(skips)}.")

    description = (
        "The skips in one repetition. The states that a repeated action passes through lie on a "
        "line, and an arc joins each state to every later one. Each arc is a skip, and those "
        "that end at the newest state are orange."
    )
    return Explorer(figure, draw, description, m=slider("steps repeated", 5, 1, longest))


def runway_decisions(runs: Mapping[str, Run]) -> Explorer:
    """Show how long each agent repeats each action of an episode of Runway."""
    runway = environment_of(runs, "Runway").unwrapped.runway
    longest = max(run.config.get("max_skip", 1) * run.task.action_repeat for run in runs.values())
    rows = [[row] for row in range(len(runs))]
    figure, axes = new_figure(9.5, 1 + 1.2 * len(runs), rows, sharex=True)

    def draw(episode: int) -> None:
        for ax, (label, run) in zip(axes, runs.items(), strict=True):
            played = run.play(episode, film=False)
            decided = [t for t, step in enumerate(played.steps) if step.held == 1]
            edges = np.array([*decided, len(played.steps)]) * run.task.action_repeat
            ax.axvspan(0, runway, color=GREY, alpha=0.15, linewidth=0, label="the runway")
            lengths = np.diff(edges)
            ax.stairs(lengths, edges, color=BLUE, fill=True, alpha=0.5, label="steps per action")
            ax.plot(edges[:-1], np.zeros(len(decided)), "k|", ms=12, mew=1.5, label="a decision")
            result = "unfinished" if np.isnan(played.score) else f"return {played.score:.1f}"
            ax.set_title(f"{as_text(label)}: {result}, with {len(decided)} decisions")
            ax.set(ylabel="repeat", ylim=(0, 1.1 * longest))
        ax.set(xlabel="step of the episode", xlim=(0, edges[-1]))
        legend_below(ax)

    description = (
        f"Decisions along the runway. A row for each of {listed(runs)}, with the length of each "
        "repetition against the step of the episode. Ticks mark the decisions, and the runway "
        "is shaded."
    )
    return Explorer(figure, draw, description, episode=slider("episode", 1, 1, 20))


def hold_explorer(episode: Episode) -> Explorer:
    """Step through an episode of FiGAR or TempoRL beside its choice of each skip's length."""
    agent: Any = episode.agent
    if not (isinstance(episode.agent, DDPG) and agent.holds_actions and episode.frames):
        raise UsageError("hold_explorer needs an episode of FiGAR or TempoRL-DDPG, with pictures.")
    actions, figar = episode.actions.reshape(len(episode.steps), -1)[:, 0], isinstance(agent, FiGAR)
    time, decided = np.arange(len(actions)), np.array([step.held == 1 for step in episode.steps])
    ratios = {"width_ratios": [1, 2], "height_ratios": [3, 2]}
    figure, (screen, choice, trace) = new_figure(9.5, 5.2, "sc;tt", **ratios)
    screen.axis("off")
    bars = choice.bar(range(1, agent.config.max_skip + 1), 0)
    label = "probability $p_j(s)$" if figar else "S(s, a, j), less its lowest"
    choice.set(xlabel="steps to repeat, j", ylabel=label)
    choice.locator_params("x", integer=True)
    trace.plot(actions, color=GREY, linewidth=0.7, drawstyle="steps-post")
    trace.plot(time[~decided], actions[~decided], ".", color=RED, ms=5, label="repeated")
    trace.plot(time[decided], actions[decided], "o", color=BLUE, ms=3.5, label="decided")
    trace.set(xlabel="step", ylabel="action", xlim=(-0.01 * len(time), 1.01 * len(time)))
    trace.set_title(f"{decided.sum()} decisions in {len(time)} steps", fontsize=10)
    figure.legend(loc="outside lower right", ncols=2, frameon=False)

    def draw(t: int) -> None:
        held = episode.steps[t].held
        opening = episode.steps[t - held + 1]
        if figar:
            heights = agent.repetition_chances(opening.observation)
        else:
            heights = agent.skip_values(opening.observation, opening.decision.action)
            heights -= heights.min()
        screen.imshow(marked(episode.frames[t][::2, ::2], held))
        for length, (bar, height) in enumerate(zip(bars, heights, strict=True), 1):
            bar.set(height=height, color=ORANGE if length == opening.decision.hold else GREY)
        choice.set_ylim(0, 1 if figar else 1.1 * heights.max() + 1e-6)
        choice.set_title(f"Step {held} of a skip of {opening.decision.hold} (orange)", size=10)
        trace.axvline(t, color="k", linewidth=1)

    description = (
        "Action repetition through an episode. Above, at the chosen step: the environment, and "
        f"a bar of each length's {'probability' if figar else 'skip value'}, with the chosen "
        f"length in orange. Below: the action against the step, with {decided.sum()} decisions "
        f"marked in {len(time)} steps."
    )
    last = len(time) - 1
    return Explorer(figure, draw, description, t=slider("step", last // 20, 0, last))
