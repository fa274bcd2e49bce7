"""What an agent carries, and how often it decides, along one episode."""

from collections.abc import Mapping

import numpy as np

from rlcourse.agents import DRQN
from rlcourse.errors import UsageError
from rlcourse.plots.canvas import BLUE, GREY, ORANGE, Explorer, as_text, listed, new_figure, slider
from rlcourse.plots.history import environment_of
from rlcourse.run import Run

STACK = 4


def cue_memory(run: Run) -> Explorer:
    """Along the T-maze, after each cue: what a stack of four holds, and what the LSTM does."""
    maze, agent = environment_of({"": run}, "TMaze").unwrapped, run.agent
    if not isinstance(agent, DRQN):
        raise UsageError("cue_memory needs a run of DRQN.")
    places = range(maze.delay + 1)
    seen = np.array([[maze.observe(cue, place) for place in places] for cue in (0, 1)])
    cells = np.array([[agent.remember(walk[: t + 1])[1][1] for t in places] for walk in seen])
    unit = np.abs(cells[0] - cells[1]).min(axis=0).argmax()
    figure, axes = new_figure(9.5, 4.2, "0cq;1cq", width_ratios=[3, 4, 2])
    stacks, bars = [], []
    for cue, (name, colour) in enumerate((("up", BLUE), ("down", ORANGE))):
        ax = axes[str(cue)]
        stacks.append(ax.imshow(np.zeros((3, STACK)), cmap="gray", vmin=0, vmax=1, aspect="auto"))
        ax.spines[:].set_visible(True)
        ax.set_yticks(range(3), ["up", "down", "junction"])
        ax.set_xticks(range(STACK), [f"t − {ago}" if ago else "t" for ago in range(STACK)[::-1]])
        ax.set_title(f'A stack of {STACK}, after "{name}"', color=colour)
        axes["c"].plot(cells[cue, :, unit], "o-", color=colour, label=f'after "{name}"')
        bars.append(axes["q"].bar(np.arange(2) + 0.4 * cue - 0.2, 0, 0.4, color=colour))
    axes["c"].set(xlabel="step t", ylabel="cell state c", title=f"LSTM unit {unit}")
    axes["c"].legend()
    axes["q"].set_xticks(range(2), ["turn up", "turn down"])
    axes["q"].set(ylabel="Q", ylim=(-0.1, 1.15), title="DRQN's values")
    cursor = axes["c"].axvline(0, color=GREY)

    def update(t: int) -> None:
        for walk, stack, pair in zip(seen, stacks, bars, strict=True):
            stack.set_data(walk[np.arange(t + 1 - STACK, t + 1).clip(min=0)].T)
            for bar, height in zip(pair, agent.q_values(walk)[t], strict=True):
                bar.set_height(height)
        cursor.set_xdata([t, t])

    return Explorer(
        figure,
        update,
        f"The cue in the LSTM. Left: a stack of the last {STACK} observations, after the cue "
        "'up' and after 'down'. Middle: one LSTM unit's cell state against the step, with a "
        "line for each cue. Right: the Q-values of turning up and down, after each cue.",
        t=slider("step t", maze.delay, 0, maze.delay),
    )


def runway_decisions(runs: Mapping[str, Run]) -> Explorer:
    """For each agent on Runway, how long it repeats each action of an episode."""
    runway = environment_of(runs, "Runway").unwrapped.runway
    figure, axes = new_figure(9.5, 1 + 1.2 * len(runs), [[label] for label in runs], sharex=True)
    longest = max(run.config.get("max_skip", 1) * run.task.action_repeat for run in runs.values())
    marks = []
    for ax in axes.values():
        ax.axvspan(0, runway, color=GREY, alpha=0.15, linewidth=0, label="the runway")
        steps = ax.stairs([0], [0, 1], color=BLUE, fill=True, alpha=0.5, label="steps per action")
        (dots,) = ax.plot([], "|", color="k", ms=12, mew=1.5, label="a decision")
        ax.set(ylabel="repeat", ylim=(0, 1.1 * longest))
        marks.append((ax, steps, dots))
    ax.set_xlabel("step of the episode")
    figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=3)

    def update(episode: int) -> None:
        for (label, run), (ax, steps, dots) in zip(runs.items(), marks, strict=True):
            played = run.play(episode, film=False)
            decided = [t for t, step in enumerate(played.steps) if step.held == 1]
            edges = np.array([*decided, len(played.steps)]) * run.task.action_repeat
            steps.set_data(np.diff(edges), edges)
            dots.set_data(edges[:-1], np.zeros(len(decided)))
            result = "unfinished" if np.isnan(played.score) else f"return {played.score:.1f}"
            ax.set_title(f"{as_text(label)}: {result}, with {len(decided)} decisions")
        ax.set_xlim(0, edges[-1])

    return Explorer(
        figure,
        update,
        f"Decisions along the runway. A row for each of {listed(runs)}, with the length of each "
        "repetition against the step of the episode. Ticks mark the decisions, and the runway "
        "is shaded.",
        episode=slider("episode", 1, 1, 20),
    )
