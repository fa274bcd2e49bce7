"""What the replay buffer and the target network prevent."""

from collections.abc import Mapping

import numpy as np

from rlcourse.envs.diagnostic.ring_road import BENDS
from rlcourse.errors import UsageError
from rlcourse.plots.canvas import BLUE, GREEN, ORANGE, RED, Explorer, as_text, listed, new_figure
from rlcourse.plots.history import agents_by_step, environment_of, step_slider
from rlcourse.run import Run
from rlcourse.training.player import Player


def ring_road_values(runs: Mapping[str, Run]) -> Explorer:
    """How each agent steers all round RingRoad, beside the stretch that it has just driven."""
    env, agents = environment_of(runs, "RingRoad"), agents_by_step(runs)
    if any(run.config["num_envs"] > 1 for run in runs.values()):
        raise UsageError("This figure follows one car. Train its runs with num_envs = 1.")
    road, places = env.unwrapped, np.linspace(0, BENDS, 400, endpoint=False)
    truth = 2 * (places.astype(int) % 2) - 1
    figure, axes = new_figure(9.5, 3.8, [list(runs)], sharey=True)
    marks = []
    preferences = {
        agent: np.diff(agent.q_values(road.observe(places)))[:, 0]
        for moment in agents.values()
        for agent in moment
    }
    for ax, history in zip(axes.values(), zip(*agents.values(), strict=True), strict=True):
        for agent in history:
            ax.plot(places, preferences[agent], color=BLUE, alpha=0.1)
        ax.plot(places, truth, color=GREEN, linewidth=1, label="the truth")
        (line,) = ax.plot(places, truth, color=BLUE, linewidth=2.2, label="the network")
        (driven,) = ax.plot([], "s", color=ORANGE, ms=7, label="where it has just driven")
        ax.axhline(0, color="k", linewidth=0.6)
        ax.set(xlabel="place on the ring, in bends", ylabel="Q(right) − Q(left)", ylim=(-1.9, 1.7))
        ax.label_outer()
        marks.append((ax, line, driven))
    figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=3)

    def update(step: int) -> None:
        for label, agent, (ax, line, driven) in zip(runs, agents[step], marks, strict=True):
            run, correct = runs[label], np.mean(preferences[agent] * truth > 0)
            line.set_ydata(preferences[agent])
            ax.set_title(f"{as_text(label)}: correct on {correct:.0%} of the ring")
            earlier = run.episodes["step"][run.episodes["step"] < step]
            Player(agent, env, run.task, run.config["seed"], False).start_game(len(earlier))
            path = road.place + road.speed * np.arange(step - earlier.max(initial=0))
            driven.set_data(path % BENDS, np.full(len(path), -1.7))

    control = step_slider(agents, start=len(agents) // 4)
    return Explorer(
        figure,
        update,
        f"Steering round the ring. A panel for each of {listed(runs)}, with Q(right) − Q(left) "
        "against the place on the ring, for the network and for the truth. Orange marks where "
        "the agent has just driven.",
        step=control,
    )


def baird_values(runs: Mapping[str, Run]) -> Explorer:
    """Each state's value of moving to the hub in Baird's example, and the target that it chases."""
    star, agents = environment_of(runs, "Baird").unwrapped, agents_by_step(runs)
    gamma, states = next(iter(runs.values())).config["gamma"], range(star.hub + 1)
    true = star.optimal_q_values(gamma)[0, star.hub]
    figure, axes = new_figure(9.5, 3.8, [list(runs)])
    marks = []
    for label, ax in axes.items():
        names = [*map(str, range(1, star.hub + 1)), "hub"]
        bars = ax.bar(names, 0, color=BLUE, label="Q(s, go to the hub)")
        target = ax.axhline(0, color=RED, linewidth=2, label="their target, y")
        ax.axhline(true, color=GREEN, linestyle="--", linewidth=2, label="the true value")
        ax.set(title=as_text(label), xlabel="state s", ylabel="value")
        marks.append((ax, bars, target))
    figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=3)

    def update(step: int) -> None:
        for agent, (ax, bars, target) in zip(agents[step], marks, strict=True):
            q = agent.q_values([star.observe(state) for state in states])
            for bar, height in zip(bars, q[:, star.hub], strict=True):
                bar.set_height(height)
            y = star.outcomes[0][star.hub][0].reward + gamma * q[star.hub].max()
            target.set_ydata([y, y])
            ax.set_ylim(min(0, q.min()), 1.1 * max(true, q.max()))

    control = step_slider(agents, start=len(agents) // 4)
    return Explorer(
        figure,
        update,
        f"Values on Baird's example. A panel for each of {listed(runs)}, with a bar for each "
        "state's Q-value of going to the hub, a red line at their target, and a dashed line at "
        "the true value.",
        step=control,
    )
