"""Widgets over values: a grid's table, CartPole's Q landscape, and the bias of a maximum."""

from collections.abc import Mapping

import numpy as np
import torch

from rlcourse import envs, rules
from rlcourse.agents import Agent
from rlcourse.envs.grids import MOVES, Grid
from rlcourse.errors import UsageError
from rlcourse.plots.canvas import BLUE, ORANGE, RED, Explorer, new_figure, slider
from rlcourse.plots.history import step_slider
from rlcourse.run import Run


def grid_values(run: Run, tables: Mapping[int, np.ndarray] | None = None) -> Explorer:
    """A grid's values and greedy moves. `tables` holds copies of the Q-table by episode."""
    grid = envs.make(envs.TaskConfig(env=run.config["env"])).unwrapped
    if not isinstance(grid, Grid):
        raise UsageError(f"grid_values draws the course's grids, not {run.config['env']}.")
    cells = grid.cells
    tables = tables or {len(run.episodes): np.array([*map(run.agent.q_values, range(cells.size))])}
    open_cells = np.isin(cells, [".", "S"])
    figure, axes = new_figure(7.5, 4.3)
    ax = axes["a"]
    ax.imshow(cells == "#", cmap="Greys", vmax=4)
    colours = ax.imshow(np.zeros(cells.shape), cmap="Blues", vmin=0, vmax=1.7)
    bar = figure.colorbar(colours, label="value: max Q(s, ·)", shrink=0.85)
    bar.ax.set_ylim(0, 1)
    rows, columns = np.indices(cells.shape)
    arrows = ax.quiver(columns, rows - 0.02, 1, 0, pivot="middle", scale=30, width=0.005)
    numbers = {}
    for (row, column), cell in np.ndenumerate(cells):
        if open_cells[row, column]:
            numbers[row, column] = ax.text(column, row + 0.4, "", ha="center", fontsize=8)
        if name := {"#": "lava", "G": "goal", "S": "start"}.get(cell):
            height = row - 0.33 * (cell == "S")
            ax.text(column, height, name, ha="center", va="center", fontsize=8, fontweight="bold")
    ax.set(xlabel="column", ylabel="row")

    def update(episode: int) -> None:
        q = tables[episode].reshape(*cells.shape, -1)
        value = q.max(axis=-1)
        colours.set_data(np.ma.array(value, mask=~open_cells))
        down, right = np.array(list(MOVES.values()))[q.argmax(axis=-1)].transpose(2, 0, 1)
        arrows.set_UVC(np.ma.array(right, mask=value <= 0), np.ma.array(-down, mask=value <= 0))
        for place, text in numbers.items():
            text.set_text(f"{value[place]:.2f}" if value[place] else "0")
        ax.set_title(f"After {episode:,} episodes")

    episodes = sorted(tables)
    reached = [(tables[episode].max(axis=1) > 0).sum() for episode in episodes]
    halfway = int(np.argmax(np.array(reached) >= max(reached) / 2))
    return Explorer(
        figure,
        update,
        "Values on the grid. Each cell shows its highest Q-value as a number and a shade of "
        "blue, and its greedy move as an arrow, after the chosen number of episodes. The start, "
        "the goal and the lava are named.",
        episode=step_slider(episodes, halfway, "episodes"),
    )


def q_landscape(agent: Agent) -> Explorer:
    """CartPole's values over the pole's angle and angular velocity, with sliders for the state."""
    if agent.observation_space.shape != (4,):
        raise UsageError(
            "q_landscape draws CartPole's states. For other environments, use q_explorer."
        )
    angles, velocities = np.meshgrid(np.linspace(-12, 12, 49), np.linspace(-120, 120, 49))
    figure, axes = new_figure(9.5, 3.7, "vd", sharey=True)
    options = {"origin": "lower", "extent": (-12, 12, -120, 120), "aspect": "auto"}
    value = axes["v"].imshow(angles, cmap="viridis", **options)
    gap = axes["d"].imshow(angles, cmap="PuOr_r", **options)
    figure.colorbar(value, label="max Q(s, ·)")
    figure.colorbar(gap, label="Q(s, right) − Q(s, left)")
    axes["v"].set(title="How good is this state?", ylabel="pole's angular velocity (°/s)")
    axes["d"].set(title="Push left (purple) or right (orange)?")
    dot = {"mfc": "w", "mec": "k", "ms": 8, "clip_on": False, "in_layout": False, "zorder": 3}
    markers = [ax.plot(0, 0, "o", **dot)[0] for ax in axes.values()]
    for ax in axes.values():
        ax.set_xlabel("pole's angle (degrees; right is positive)")

    def update(position: float, velocity: float, angle: float, spin: float) -> None:
        def q_at(angle: np.ndarray, spin: np.ndarray) -> np.ndarray:
            state = np.broadcast_arrays(position, velocity, np.radians(angle), np.radians(spin))
            return agent.q_values(np.stack(state, axis=-1).astype(np.float32))

        q = q_at(angles.ravel(), velocities.ravel()).reshape(*angles.shape, 2)
        value.set_data(q.max(axis=-1))
        value.set_clim(min(0, q.min()), q.max())
        difference = q[..., 1] - q[..., 0]
        gap.set_data(difference)
        reach = np.abs(difference).max() + 1e-9
        gap.set_clim(-reach, reach)
        for marker in markers:
            marker.set_data([angle], [spin])
        left, right = q_at(np.array(angle), np.array(spin))
        figure.suptitle(f"At the dot: Q(s, left) = {left:.1f}, Q(s, right) = {right:.1f}")

    return Explorer(
        figure,
        update,
        "CartPole's Q landscape. Two heat maps over the pole's angle (horizontal axis) and "
        "angular velocity (vertical axis). Left: the state's value. Right: how much better "
        "pushing right is than pushing left. A dot marks the chosen state.",
        position=slider("cart position (m)", 0, -2.4, 2.4, 0.1),
        velocity=slider("cart velocity (m/s)", 0, -2, 2, 0.1),
        angle=slider("pole angle (°)", 3, -12, 12),
        spin=slider("angular velocity (°/s)", 40, -120, 120, 5),
    )


def overestimation(trials: int = 20_000) -> Explorer:
    """DQN's and Double DQN's targets for a next state whose best action is truly worth 0."""
    most_actions = 18
    errors = torch.randn(2, trials, most_actions, generator=torch.Generator().manual_seed(0))
    outcome = torch.zeros(trials), torch.zeros(trials), torch.ones(trials)  # r = 0, d = 0, γ = 1
    edges = np.linspace(-14.025, 14.025, 188)  # wide enough for the sliders' ends; 0 is in mid-bin
    figure, axes = new_figure(7.5, 3.6)
    ax = axes["a"]
    ax.axvline(0, color=RED, linestyle="--", label="the true value")
    ax.set(xlabel="estimate of the next state's value", ylabel="share of trials")
    shapes = [ax.stairs(edges[1:], edges, fill=True, color=c, alpha=0.55) for c in (ORANGE, BLUE)]

    def update(actions: int, noise: float, lead: float, correlation: float) -> None:
        true_q = torch.tensor([0.0] + [-lead] * (actions - 1))
        shared, own = noise * errors[:, :, :actions]
        next_q = true_q + shared
        next_q_online = true_q + correlation * shared + (1 - correlation**2) ** 0.5 * own
        targets = {
            "DQN": rules.dqn_target(*outcome, next_q),
            "Double": rules.double_target(*outcome, next_q, next_q_online),
        }
        for shape, (name, target) in zip(shapes, targets.items(), strict=True):
            shape.set_data(np.histogram(target.numpy(), edges)[0] / trials)
            shape.set_label(f"{name}: mean {target.mean():+.2f}")
        ax.set_ylim(0, 1.1 * max(shape.get_data().values.max() for shape in shapes))
        reach = max(6, *(float(target.abs().max()) + 0.3 for target in targets.values()))
        ax.set_xlim(-reach, reach)
        ax.legend(loc="upper left")

    return Explorer(
        figure,
        update,
        "The bias of a maximum. Histograms of DQN's and Double DQN's estimates of a next "
        "state's value, with a dashed line at the true value, 0. With independent errors and "
        "tied actions, DQN's lie above it and Double DQN's are centred on it.",
        actions=slider("actions", 6, 1, most_actions),
        noise=slider("size of the errors", 1, 0, 2, 0.1),
        lead=slider("best action's true lead", 0, 0, 4, 0.1),
        correlation=slider("errors' correlation", 0, 0, 1, 0.05),
    )
