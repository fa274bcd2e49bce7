"""An actor and a critic, drawn over Pendulum's states and torques."""

from typing import Any

import numpy as np

from rlcourse.agents import DDPG, FiGAR
from rlcourse.errors import UsageError
from rlcourse.plots.canvas import BLUE, GREY, ORANGE, Explorer, Picture, listed, new_figure, slider
from rlcourse.plots.history import step_slider
from rlcourse.run import Run

ANGLE, SPIN = "angle from upright (degrees)", "angular velocity (radians per second)"


def _observation(angle: Any, spin: Any) -> np.ndarray:
    radians = np.radians(angle)
    return np.stack([np.cos(radians), np.sin(radians), spin], axis=-1).astype(np.float32)


def _checked(agent: Any) -> Any:
    shapes = agent.observation_space.shape, agent.action_space.shape
    if not isinstance(agent, DDPG) or shapes != ((3,), (1,)):
        raise UsageError("This figure needs DDPG, FiGAR or TempoRL on Pendulum.")
    return agent


def critic_explorer(run: Run) -> Explorer:
    """The critic's curve over torque in one state, and the actor's place on it, by snapshot."""
    agents = {step: _checked(each.agent) for step, each in run.snapshots().items()}
    steps, torques = list(agents), np.linspace(-2, 2, 81, dtype=np.float32)
    figure, axes = new_figure(10, 3.6, "pqh", width_ratios=[1, 2, 2])
    (rod,) = axes["p"].plot([0, 0], [0, 1], color=GREY, linewidth=8, solid_capstyle="round")
    axes["p"].plot(0, 0, "ko")
    axes["p"].set(xlim=(-1.2, 1.2), ylim=(-1.2, 1.2), aspect="equal", title="The state")
    axes["p"].axis("off")
    (curve,) = axes["q"].plot(torques, torques, color=BLUE, label="the critic: Q(s, a)")
    (actor,) = axes["q"].plot(0, 0, "o", color=ORANGE, ms=11, label="the actor: μ(s)")
    axes["q"].set(xlabel="torque a (positive: anticlockwise)", ylabel="value")
    axes["q"].ticklabel_format(useOffset=False)
    (peaks,) = axes["h"].plot(steps, steps, "x", color=BLUE, label="the critic's peak")
    (path,) = axes["h"].plot(steps, steps, ".-", color=ORANGE)
    cursor = axes["h"].axvline(steps[-1], color="k", linewidth=1)
    axes["h"].set(xlabel="steps of training", ylabel="torque", ylim=(-2.2, 2.2))
    figure.legend(loc="outside lower center", ncols=3, frameon=False)

    def update(step: int, angle: int, spin: float) -> None:
        state = _observation(angle, spin)
        states = np.tile(state, (len(torques), 1))
        q = {t: agent.action_value(states, torques[:, None]) for t, agent in agents.items()}
        chosen = {t: agent.policy(state) for t, agent in agents.items()}
        rod.set_data([0, -state[1]], [0, state[0]])
        curve.set_ydata(q[step])
        actor.set_data(chosen[step], [agents[step].action_value(state, chosen[step])])
        margin = 0.1 * np.ptp(q[step]) + 1e-3
        axes["q"].set_ylim(q[step].min() - margin, q[step].max() + margin)
        axes["q"].set_title(f"After {step:,} steps")
        peaks.set_ydata([torques[values.argmax()] for values in q.values()])
        path.set_ydata([action[0] for action in chosen.values()])
        cursor.set_xdata([step, step])

    return Explorer(
        figure,
        update,
        "The critic's curve and the actor. Left: the pendulum's state. Middle: the critic's "
        "Q-value against the torque, with a dot at the actor's choice. Right: the torques of "
        "the critic's peak and of the actor against the steps of training.",
        step=step_slider(steps),
        angle=slider("angle (°, anticlockwise)", 15, -180, 180, 5),
        spin=slider("angular velocity (rad/s)", 0, -8, 8, 0.25),
    )


def pendulum_maps(agent: Any) -> Picture:
    """Torque over angle and angular velocity, beside the value or the length of a repetition."""
    angles, velocities = np.meshgrid(np.linspace(-180, 180, 91), np.linspace(-8, 8, 65))
    states = _observation(angles.ravel(), velocities.ravel())
    torques = _checked(agent).policy(states)
    maps = {
        "torque μ(s)": (torques, "PuOr_r", -2, 2),
        "value Q(s, μ(s))": (agent.action_value(states, torques), "viridis", None, None),
    }
    if agent.holds_actions:
        del maps["value Q(s, μ(s))"]
        longest = agent.config.max_skip
        if isinstance(agent, FiGAR):
            lengths = agent.repetition_chances(states) @ np.arange(1, longest + 1)
        else:
            lengths = 1 + agent.skip_values(states, torques).argmax(axis=1)
        maps["mean steps repeated"] = lengths, "cividis", 1, longest
    figure, axes = new_figure(9.5, 3.6, [list(maps)], sharey=True)
    options = {"origin": "lower", "extent": (-180, 180, -8, 8), "aspect": "auto"}
    for label, (values, colours, low, high) in maps.items():
        image = axes[label].imshow(values.reshape(angles.shape), colours, **options)
        image.set_clim(low, high)
        figure.colorbar(image, label=label)
        axes[label].set(xlabel=ANGLE, ylabel=SPIN, xticks=range(-180, 181, 90))
        axes[label].label_outer()
    return Picture(
        figure,
        f"{type(agent).__name__} over Pendulum's states. Heat maps of {listed(maps)}, over the "
        "angle from upright (horizontal axis) and the angular velocity (vertical axis).",
    )
