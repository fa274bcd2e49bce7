"""What DQN learns, and what replay, the target network, Double DQN and dueling each change."""

from collections.abc import Mapping

import numpy as np
import torch

from rlcourse import rules
from rlcourse.agents import Agent
from rlcourse.envs.diagnostic.casino import INSIDE
from rlcourse.envs.diagnostic.lanes import WINDS
from rlcourse.envs.diagnostic.ring_road import BENDS
from rlcourse.errors import UsageError
from rlcourse.plots import canvas
from rlcourse.plots.canvas import BLUE, GREEN, GREY, ORANGE, RED, as_text, listed, new_figure
from rlcourse.plots.history import agents_by_step, environment_of, step_slider
from rlcourse.plots.output import Explorer, slider
from rlcourse.run import Run
from rlcourse.training.player import Player


def q_landscape(agent: Agent) -> Explorer:
    """Map CartPole's values over the pole's angle and its velocity, with sliders for the state."""
    if agent.observation_space.shape != (4,):
        raise UsageError("q_landscape needs a CartPole agent. For others, use q_explorer.")
    angles, velocities = np.meshgrid(np.linspace(-12, 12, 49), np.linspace(-120, 120, 49))
    x, y = "pole's angle (degrees; right is positive)", "pole's angular velocity (°/s)"
    figure, axes = canvas.new_panels(2, 3.7, xlabel=x, ylabel=y)
    options = {"origin": "lower", "extent": (-12, 12, -120, 120), "aspect": "auto"}
    value = axes[0].imshow(angles, cmap="viridis", **options)
    gap = axes[1].imshow(angles, cmap="PuOr_r", **options)
    figure.colorbar(value, label="max Q(s, ·)")
    figure.colorbar(gap, label="Q(s, right) − Q(s, left)")
    axes[0].set_title("How good is this state?")
    axes[1].set_title("Push left (purple) or right (orange)?")

    def draw(position: float, velocity: float, angle: float, spin: float) -> None:
        def q_at(angle: np.ndarray, spin: np.ndarray) -> np.ndarray:
            state = np.broadcast_arrays(position, velocity, np.radians(angle), np.radians(spin))
            return agent.q_values(np.stack(state, axis=-1).astype(np.float32))

        q = q_at(angles.ravel(), velocities.ravel()).reshape(*angles.shape, 2)
        value.set(data=q.max(axis=-1), clim=(min(0, q.min()), q.max()))
        difference = q[..., 1] - q[..., 0]
        reach = np.abs(difference).max() + 1e-9
        gap.set(data=difference, clim=(-reach, reach))
        for ax in axes:
            ax.plot(angle, spin, "wo", mec="k", ms=8, clip_on=False, in_layout=False, zorder=3)
        left, right = q_at(np.array(angle), np.array(spin))
        figure.suptitle(f"At the dot: Q(s, left) = {left:.1f}, Q(s, right) = {right:.1f}")

    return Explorer(
        figure,
        draw,
        "CartPole's Q landscape. Two heat maps over the pole's angle (horizontal axis) and "
        "angular velocity (vertical axis). Left: the state's value. Right: how much better "
        "pushing right is than pushing left. A dot marks the chosen state.",
        position=slider("cart position (m)", 0, -2.4, 2.4, 0.1),
        velocity=slider("cart velocity (m/s)", 0, -2, 2, 0.1),
        angle=slider("pole angle (°)", 3, -12, 12),
        spin=slider("angular velocity (°/s)", 40, -120, 120, 5),
    )


def ring_road_values(runs: Mapping[str, Run]) -> Explorer:
    """Show how each agent steers all round RingRoad, and the stretch that it has just driven."""
    env, agents = environment_of(runs, "RingRoad"), agents_by_step(*runs.values())
    if any(run.config["num_envs"] > 1 for run in runs.values()):
        raise UsageError("This figure follows one car. Train its runs with num_envs = 1.")
    road, places = env.unwrapped, np.linspace(0, BENDS, 400, endpoint=False)
    truth = 2 * (places.astype(int) % 2) - 1
    x, y = "place on the ring, in bends", "Q(right) − Q(left)"
    figure, axes = canvas.new_panels(len(runs), 3.8, xlabel=x, ylabel=y, ylim=(-1.9, 1.7))
    for moment in agents.values():
        for ax, agent in zip(axes, moment, strict=True):
            ax.plot(places, np.diff(agent.q_values(road.observe(places))), color=BLUE, alpha=0.1)

    def draw(step: int) -> None:
        for ax, (label, run), agent in zip(axes, runs.items(), agents[step], strict=True):
            preference = np.diff(agent.q_values(road.observe(places)))[:, 0]
            earlier = run.episodes["step"][run.episodes["step"] < step]
            Player(agent, env, run.task, run.config["seed"], False).start_game(len(earlier))
            path = (road.place + road.speed * np.arange(step - earlier.max(initial=0))) % BENDS
            ax.plot(places, truth, color=GREEN, linewidth=1, label="the truth")
            ax.plot(places, preference, color=BLUE, linewidth=2.2, label="the network")
            ax.plot(path, 0 * path - 1.7, "s", c=ORANGE, ms=7, label="where it has just driven")
            ax.axhline(0, color="k", linewidth=0.6)
            correct = np.mean(preference * truth > 0)
            ax.set_title(f"{as_text(label)}: correct on {correct:.0%} of the ring")
        canvas.legend_below(ax)

    description = (
        f"Steering round the ring. A panel for each of {listed(runs)}, with Q(right) − Q(left) "
        "against the place on the ring, for the network and for the truth. Orange marks where "
        "the agent has just driven."
    )
    return Explorer(figure, draw, description, step=step_slider(agents, len(agents) // 4))


def baird_values(runs: Mapping[str, Run]) -> Explorer:
    """Show each state's value of moving to the hub in Baird's example, and their common target."""
    star, agents = environment_of(runs, "Baird").unwrapped, agents_by_step(*runs.values())
    gamma, names = next(iter(runs.values())).config["gamma"], [*range(1, star.hub + 1), "hub"]
    true = star.optimal_q_values(gamma)[0, star.hub]
    figure, axes = new_figure(9.5, 3.8, len(runs))

    def draw(step: int) -> None:
        for ax, label, agent in zip(axes, runs, agents[step], strict=True):
            q = agent.q_values([star.observe(state) for state in range(len(names))])
            y = star.outcomes[0][star.hub][0].reward + gamma * q[star.hub].max()
            ax.bar([*map(str, names)], q[:, star.hub], color=BLUE, label="Q(s, go to the hub)")
            ax.axhline(y, color=RED, linewidth=2, label="their target, y")
            ax.axhline(true, color=GREEN, linestyle="--", linewidth=2, label="the true value")
            ax.set(title=as_text(label), xlabel="state s", ylabel="value")
            ax.set_ylim(min(0, q.min()), 1.1 * max(true, q.max()))
        canvas.legend_below(ax)

    description = (
        f"Values on Baird's example. A panel for each of {listed(runs)}, with a bar for each "
        "state's Q-value of going to the hub, a red line at their target, and a dashed line at "
        "the true value."
    )
    return Explorer(figure, draw, description, step=step_slider(agents, len(agents) // 4))


def overestimation(trials: int = 20_000) -> Explorer:
    """Compare DQN's and Double DQN's targets for a next state whose best action is worth 0."""
    most_actions = 18
    errors = torch.randn(2, trials, most_actions, generator=torch.Generator().manual_seed(0))
    outcome = torch.zeros(trials), torch.zeros(trials), torch.ones(trials)  # r = 0, d = 0, γ = 1
    edges = np.linspace(-14.025, 14.025, 188)  # wide enough for the sliders' ends; 0 is in mid-bin
    figure, (ax,) = new_figure(7.5, 3.6)
    ax.axvline(0, color=RED, linestyle="--", label="the true value")
    ax.set(xlabel="estimate of the next state's value", ylabel="share of trials")
    shapes = [ax.stairs(edges[1:], edges, fill=True, color=c, alpha=0.55) for c in (ORANGE, BLUE)]

    def draw(actions: int, noise: float, lead: float, correlation: float) -> None:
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
        draw,
        "The bias of a maximum. Histograms of DQN's and Double DQN's estimates of a next "
        "state's value, with a dashed line at the true value, 0. With independent errors and "
        "tied actions, DQN's lie above it and Double DQN's are centred on it.",
        actions=slider("actions", 6, 1, most_actions),
        noise=slider("size of the errors", 1, 0, 2, 0.1),
        lead=slider("best action's true lead", 0, 0, 4, 0.1),
        correlation=slider("errors' correlation", 0, 0, 1, 0.05),
    )


def casino_values(run: Run) -> Explorer:
    """Show both networks' values of each slot machine, and DQN's and Double DQN's targets."""
    casino, period = environment_of({"": run}, "SlotMachines").unwrapped, run.config["target_every"]
    q = {step: agent.q_values(INSIDE) for step, (agent,) in agents_by_step(run).items()}
    # The target network is the online one as it was at the last copy.
    pairs = {step: (q[step], q[copy]) for step in q if (copy := (step - 1) // period * period) in q}
    if not pairs:
        raise UsageError(f"Train with a snapshot_every that divides target_every, {period}.")
    true = casino.optimal_q_values(1)[INSIDE, 0]
    plain = np.array([target.max() for _, target in pairs.values()])
    double = np.array([target[online.argmax()] for online, target in pairs.values()])
    span = np.min(list(q.values())) - 0.1, max(0, np.max(list(q.values()))) + 0.2
    figure, (machines, trace) = new_figure(9.5, 4.2, 2)
    machines.set(xlabel="the online network's Q", ylabel="the target network's Q")
    machines.set(xlim=span, ylim=span, title="The machines")
    trace.plot(list(pairs), plain, ".-", color=ORANGE)
    trace.plot(list(pairs), double, ".-", color=BLUE)
    trace.set(xlabel="steps of training", ylabel="target for entering", ylim=span)
    trace.set_title("What each rule says the casino is worth")

    def draw(step: int) -> None:
        online, target = pairs[step]
        machines.plot(online, target, "o", color=GREY, ms=4, alpha=0.6, label="a machine")
        for rule, chooser, colour in (("DQN", target, ORANGE), ("Double DQN", online, BLUE)):
            a = chooser.argmax()
            machines.plot(online[a], target[a], "o", color=colour, ms=11, label=f"{rule}'s choice")
        for ax in (machines, trace):
            ax.axhline(true, color=GREEN, linestyle="--", label="the true value")
            ax.axhline(0, color="k", linewidth=0.8, label="going home")
        trace.axvline(step, color=GREY, linewidth=1)
        canvas.legend_below(machines)

    description = (
        "Two opinions of each machine. Left: a dot for each slot machine, the target network's "
        "Q against the online network's, with DQN's and Double DQN's choices marked. Right: "
        "each rule's target for entering the casino against the steps of training, beside the "
        "true value."
    )
    start = int(np.minimum(plain, -double).argmax())  # where only DQN would enter, if anywhere
    return Explorer(figure, draw, description, step=step_slider(pairs, start))


def lane_values(runs: Mapping[str, Run]) -> Explorer:
    """Show each agent's value of every action in one state of Lanes, through training."""
    lanes, agents = environment_of(runs, "Lanes").unwrapped, agents_by_step(*runs.values())
    truth = lanes.optimal_q_values(next(iter(runs.values())).config["gamma"])
    actions = np.arange(truth.shape[1])
    figure, axes = canvas.new_panels(len(runs), 3.8, xlabel="action", ylabel="Q")

    def draw(step: int, wind: float) -> None:
        state = 2 * int(np.abs(WINDS - wind).argmin())  # with the pothole in the left lane
        true, rows = truth[state], [agent.q_values(lanes.observe(state)) for agent in agents[step]]
        for ax, label, q in zip(axes, runs, rows, strict=True):
            ax.plot(actions[::2], q[::2], "v", color=RED, ms=4, label="into the pothole")
            ax.plot(actions[1::2], q[1::2], "o", color=BLUE, ms=4, label="past it")
            ax.axhline(true[1], color=GREEN, linestyle="--", label="the true value of going past")
            ax.set_title(f"{as_text(label)}: RMS error {np.sqrt(np.mean((q - true) ** 2)):.3f}")
        ax.set_ylim(np.min([*rows, true]) - 0.05, np.max([*rows, true]) + 0.05)
        canvas.legend_below(ax)

    description = (
        f"Every action's value. A panel for each of {listed(runs)}, with the Q-value of each "
        "action in one state of Lanes. Actions into the pothole are red, those past it are "
        "blue, and a dashed line is the true value of going past."
    )
    wind = slider("wind", 0.75, -1, 1, step=0.25)
    return Explorer(figure, draw, description, step=step_slider(agents), wind=wind)
