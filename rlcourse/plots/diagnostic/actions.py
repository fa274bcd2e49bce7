"""Every action's value at once, beside the truth."""

from collections.abc import Mapping, Sequence

import numpy as np

from rlcourse.envs.diagnostic.casino import INSIDE
from rlcourse.envs.diagnostic.glass_bridge import SAFE_PANES
from rlcourse.envs.diagnostic.lanes import WINDS
from rlcourse.errors import UsageError
from rlcourse.plots.canvas import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    RED,
    Explorer,
    as_text,
    listed,
    new_figure,
    slider,
)
from rlcourse.plots.history import agents_by_step, environment_of, step_slider
from rlcourse.run import Run


def casino_values(run: Run) -> Explorer:
    """What a run's two networks think of each machine, and what each rule makes of that."""
    casino, period = environment_of({"": run}, "SlotMachines").unwrapped, run.config["target_every"]
    q = {step: agent.q_values(INSIDE) for step, (agent,) in agents_by_step({"": run}).items()}
    # The target network is the online one as it was at the last copy.
    pairs = {step: (q[step], q[copy]) for step in q if (copy := (step - 1) // period * period) in q}
    if not pairs:
        raise UsageError(f"Train with a snapshot_every that divides target_every, {period}.")
    true = casino.optimal_q_values(1)[INSIDE, 0]
    figure, axes = new_figure(9.5, 4.2, "mt")
    machines, trace = axes["m"], axes["t"]
    (dots,) = machines.plot([], "o", color=GREY, ms=4, alpha=0.6, label="a machine")
    chosen, answers = [], []
    for rule, chooser, colour in (("DQN", 1, ORANGE), ("Double DQN", 0, BLUE)):
        choices = {step: pair[chooser].argmax() for step, pair in pairs.items()}
        values = [pairs[step][1][choice] for step, choice in choices.items()]
        trace.plot(list(pairs), values, ".-", color=colour)
        (mark,) = machines.plot([], "o", color=colour, ms=11, label=f"{rule}'s choice")
        chosen.append((mark, choices))
        answers.append(np.array(values))
    for ax in axes.values():
        ax.axhline(true, color=GREEN, linestyle="--", label="the true value")
        ax.axhline(0, color="k", linewidth=0.8, label="going home")
    span = np.min(list(q.values())) - 0.1, max(0, np.max(list(q.values()))) + 0.2
    machines.set(xlabel="the online network's Q", ylabel="the target network's Q")
    machines.set(xlim=span, ylim=span, title="The machines")
    trace.set(xlabel="steps of training", ylabel="target for entering", ylim=span)
    trace.set_title("What each rule says the casino is worth")
    cursor = trace.axvline(min(pairs), color=GREY, linewidth=1)
    figure.legend(*machines.get_legend_handles_labels(), loc="outside lower center", ncols=5)

    def update(step: int) -> None:
        online, target = pairs[step]
        dots.set_data(online, target)
        for mark, choices in chosen:
            mark.set_data([online[choices[step]]], [target[choices[step]]])
        cursor.set_xdata([step, step])

    # Start where DQN would enter and Double would not, if they ever disagree.
    control = step_slider(pairs, start=int(np.minimum(answers[0], -answers[1]).argmax()))
    return Explorer(
        figure,
        update,
        "Two opinions of each machine. Left: a dot for each slot machine, the target network's "
        "Q against the online network's, with DQN's and Double DQN's choices marked. Right: "
        "each rule's target for entering the casino against the steps of training, beside the "
        "true value.",
        step=control,
    )


def lane_values(runs: Mapping[str, Run]) -> Explorer:
    """Each agent's value of every action in one state of Lanes, through training."""
    lanes, agents = environment_of(runs, "Lanes").unwrapped, agents_by_step(runs)
    truth = lanes.optimal_q_values(next(iter(runs.values())).config["gamma"])
    actions = np.arange(truth.shape[1])
    figure, axes = new_figure(9.5, 3.8, [list(runs)], sharey=True)
    marks = []
    for ax in axes.values():
        (bumpy,) = ax.plot(
            actions[::2], actions[::2], "v", color=RED, ms=4, label="into the pothole"
        )
        (clear,) = ax.plot(actions[1::2], actions[1::2], "o", color=BLUE, ms=4, label="past it")
        best = ax.axhline(0, color=GREEN, linestyle="--", label="the true value of going past")
        ax.set(xlabel="action", ylabel="Q")
        ax.label_outer()
        marks.append((ax, bumpy, clear, best))
    figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=3)

    def update(step: int, wind: float) -> None:
        state = 2 * int(np.abs(WINDS - wind).argmin())  # with the pothole in the left lane
        rows = [agent.q_values(lanes.observe(state)) for agent in agents[step]]
        for label, q, (ax, bumpy, clear, best) in zip(runs, rows, marks, strict=True):
            bumpy.set_ydata(q[::2])
            clear.set_ydata(q[1::2])
            best.set_ydata([truth[state, 1]] * 2)
            error = np.sqrt(np.mean((q - truth[state]) ** 2))
            ax.set_title(f"{as_text(label)}: RMS error {error:.3f}")
        ax.set_ylim(np.min([*rows, truth[state]]) - 0.05, np.max([*rows, truth[state]]) + 0.05)

    wind = slider("wind", 0.75, -1, 1, step=0.25)
    return Explorer(
        figure,
        update,
        f"Every action's value. A panel for each of {listed(runs)}, with the Q-value of each "
        "action in one state of Lanes. Actions into the pothole are red, those past it are "
        "blue, and a dashed line is the true value of going past.",
        step=step_slider(agents),
        wind=wind,
    )


def bridge_values(tables: Mapping[str, Sequence[np.ndarray]]) -> Explorer:
    """For each label, Q-values of shape (rows, 2) on GlassBridge, episode after episode."""
    count = min(map(len, tables.values()), default=0)
    if not count:
        raise UsageError("bridge_values needs at least one table of Q-values for each label.")
    figure, axes = new_figure(9.5, 3.6, [list(tables)], sharey=True)
    rows = np.arange(len(next(iter(tables.values()))[0]))
    safe, marks = np.array(SAFE_PANES)[rows], []
    for ax in axes.values():
        holds = ax.bar(rows + 0.8, 0, 0.4, color=BLUE, label="the pane that holds")
        breaks = ax.bar(rows + 1.2, 0, 0.4, color=RED, label="the pane that breaks")
        ax.set(xlabel="row of the bridge", ylabel="Q", xticks=rows + 1, ylim=(-0.1, 1.1))
        ax.label_outer()
        marks.append((ax, [*holds, *breaks]))
    figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=2)

    def update(episode: int) -> None:
        for (label, history), (ax, bars) in zip(tables.items(), marks, strict=True):
            q = history[episode]
            for bar, height in zip(bars, [*q[rows, safe], *q[rows, 1 - safe]], strict=True):
                bar.set_height(height)
            right = (q[rows, safe] > q[rows, 1 - safe]).sum()
            ax.set_title(f"{as_text(label)}: prefers the safe pane in {right} of {len(rows)} rows")

    control = slider("episodes since the success", 0, 0, count - 1)
    return Explorer(
        figure,
        update,
        f"Values along the bridge. A panel for each of {listed(tables)}, with two bars of Q for "
        "each row of the bridge: blue for the safe pane, and red for the one that breaks.",
        episode=control,
    )
