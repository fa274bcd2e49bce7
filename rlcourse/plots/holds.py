"""How long actions are repeated, and what a repetition teaches."""

from typing import Any

import numpy as np
from matplotlib.patches import Arc

from rlcourse import envs, rules
from rlcourse.agents import DDPG, FiGAR, TempoRLQ
from rlcourse.envs.grids import MOVES, Grid
from rlcourse.errors import UsageError
from rlcourse.plots.canvas import BLUE, GREY, ORANGE, RED, Explorer, Picture, new_figure, slider
from rlcourse.run import Run
from rlcourse.training.evaluation import Episode
from rlcourse.training.screens import marked


def skip_graph(longest: int = 7) -> Explorer:
    """The skips that one repetition teaches, as arcs between the states that it passed through."""
    figure, axes = new_figure(8.5, 3.8)
    ax, states = axes["a"], np.arange(longest + 1)
    arcs = {
        (i, j): ax.add_patch(Arc((i + j / 2, 0), j, j, theta1=0, theta2=180))
        for i in range(longest)
        for j in range(1, longest + 1 - i)
    }
    (dots,) = ax.plot(states, 0 * states, "o", color="k", ms=9, zorder=3)
    ax.plot([], color=ORANGE, linewidth=2.5, label="taught by the newest step")
    ax.plot([], color=BLUE, label="taught by earlier steps")
    ax.set_xticks(states, [f"$s_{i}$" for i in states], fontsize=13)
    ax.set(xlim=(-0.4, longest + 0.4), ylim=(-0.2, longest / 2 + 0.5), yticks=[])
    ax.set_xlabel("the states that one repeated action passes through")
    ax.spines[["left", "bottom"]].set_visible(False)
    ax.legend(loc="upper right", frameon=False)

    def update(m: int) -> None:
        steps = [rules.skip_transitions([0] * n, 1, m, False) for n in range(1, m + 1)]
        taught = {(i, j): n for n, skips in enumerate(steps, 1) for i, j, _ in skips}
        for skip, arc in arcs.items():
            newest = taught.get(skip) == m
            arc.set(visible=skip in taught, color=ORANGE if newest else BLUE, lw=1 + 1.5 * newest)
        dots.set_data(states[: m + 1], np.zeros(m + 1))
        ax.set_title(f"Steps repeated: {m}.  Skips taught: {len(taught)}.")

    return Explorer(
        figure,
        update,
        "The skips in one repetition. The states that a repeated action passes through lie on a "
        "line, and an arc joins each state to every later one. Each arc is a skip, and those "
        "that end at the newest state are orange.",
        m=slider("steps repeated", 5, 1, longest),
    )


def grid_skips(run: Run) -> Picture:
    """Each cell's greedy move and skip, and the greedy path with its decision points."""
    agent = run.agent
    grid = envs.make(run.task).unwrapped if run.task.env.startswith("rlcourse/") else None
    if not (isinstance(grid, Grid) and isinstance(agent, TempoRLQ)):
        raise UsageError("grid_skips needs a run of tabular TempoRL on one of the course's grids.")
    cells, moves, episode = grid.cells, np.array(list(MOVES.values())), run.play(film=False)
    figure, axes = new_figure(10, 4.1, "ap", sharey=True)
    for ax in axes.values():
        ax.imshow(cells == "#", cmap="Greys", vmax=4)
        ax.set(xlabel="column")
        for (row, column), cell in np.ndenumerate(cells):
            if name := {"#": "lava", "G": "goal"}.get(cell):
                ax.text(column, row - 0.3 * (cell == "G"), name, ha="center", va="center", size=8)
    for state in np.flatnonzero(agent.table.max(axis=1) > 0):
        action, place = agent.table[state].argmax(), np.array(divmod(state, cells.shape[1]))
        length = agent.best_skips(state, action)[-1]
        half = moves[action] * (0.14 + 0.3 * length / agent.config.max_skip)
        arrow = {"arrowstyle": "-|>", "color": BLUE, "shrinkA": 0, "shrinkB": 0}
        axes["a"].annotate("", (place + half)[::-1], (place - half)[::-1], arrowprops=arrow)
        axes["a"].text(place[1] + 0.16, place[0] + 0.42, length, fontsize=8)
    axes["a"].set(ylabel="row", title="Each cell's move, and how long it is repeated")

    states = [*episode.observations, episode.steps[-1].next_observation]
    rows, columns = np.divmod(states, cells.shape[1])
    decided = np.array([step.held == 1 for step in episode.steps])
    axes["p"].plot(columns, rows, color=GREY)
    axes["p"].plot(columns[:-1][decided], rows[:-1][decided], "o", c=BLUE, ms=10, label="decided")
    axes["p"].plot(columns[:-1][~decided], rows[:-1][~decided], ".", c=RED, ms=10, label="repeated")
    axes["p"].set_title(f"The greedy path: {len(decided)} steps, {decided.sum()} decisions")
    figure.legend(loc="outside lower right", ncols=2, frameon=False)
    return Picture(
        figure,
        "Learned skips on the grid. Left: in each cell, an arrow for the greedy move and a "
        f"number for its skip. Right: the greedy path, which takes {len(decided)} steps and "
        f"{decided.sum()} decisions, with each decision marked.",
    )


def hold_explorer(episode: Episode) -> Explorer:
    """Scrub through an episode of FiGAR or TempoRL beside its choice of each skip's length."""
    agent: Any = episode.agent
    if not (isinstance(episode.agent, DDPG) and agent.holds_actions and episode.frames):
        raise UsageError("hold_explorer needs an episode of FiGAR or TempoRL-DDPG, with pictures.")
    actions, draws = episode.actions.reshape(len(episode.steps), -1)[:, 0], isinstance(agent, FiGAR)
    decided = np.array([step.held == 1 for step in episode.steps])
    figure, axes = new_figure(9.5, 5.2, "fj;tt", width_ratios=[1, 2], height_ratios=[3, 2])
    screen = axes["f"].imshow(episode.frames[0][::2, ::2])
    axes["f"].axis("off")
    bars = axes["j"].bar(range(1, agent.config.max_skip + 1), 0)
    label = "probability $p_j(s)$" if draws else "S(s, a, j), less its lowest"
    axes["j"].set(xlabel="steps to repeat, j", ylabel=label)
    axes["j"].locator_params("x", integer=True)
    time = np.arange(len(actions))
    axes["t"].plot(actions, color=GREY, linewidth=0.7, drawstyle="steps-post")
    axes["t"].plot(time[~decided], actions[~decided], ".", color=RED, ms=5, label="repeated")
    axes["t"].plot(time[decided], actions[decided], "o", color=BLUE, ms=3.5, label="decided")
    cursor = axes["t"].axvline(0, color="k", linewidth=1)
    axes["t"].set(xlabel="step", ylabel="action", xlim=(-0.01 * len(time), 1.01 * len(time)))
    axes["t"].set_title(f"{decided.sum()} decisions in {len(actions)} steps", fontsize=10)
    figure.legend(loc="outside lower right", ncols=2, frameon=False)

    def update(t: int) -> None:
        held = episode.steps[t].held
        opening = episode.steps[t - held + 1]
        if draws:
            heights = agent.repetition_chances(opening.observation)
        else:
            heights = agent.skip_values(opening.observation, opening.decision.action)
            heights -= heights.min()
        screen.set_data(marked(episode.frames[t][::2, ::2], held))
        for length, (bar, height) in enumerate(zip(bars, heights, strict=True), 1):
            bar.set(height=height, color=ORANGE if length == opening.decision.hold else GREY)
        axes["j"].set_ylim(0, 1 if draws else 1.1 * heights.max() + 1e-6)
        axes["j"].set_title(f"Step {held} of a skip of {opening.decision.hold} (orange)", size=10)
        cursor.set_xdata([t, t])

    last = len(actions) - 1
    return Explorer(
        figure,
        update,
        "Action repetition through an episode. Above, at the chosen step: the environment, and "
        f"a bar of each length's {'probability' if draws else 'skip value'}, with the chosen "
        f"length in orange. Below: the action against the step, with {decided.sum()} decisions "
        f"marked in {len(actions)} steps.",
        t=slider("step", last // 20, 0, last),
    )
