"""An actor and a critic, drawn over Pendulum's states and torques."""

from typing import Any

import numpy as np

from rlcourse.agents import DDPG, FiGAR
from rlcourse.errors import UsageError
from rlcourse.plots.canvas import BLUE, GREY, ORANGE, listed, new_figure, new_panels
from rlcourse.plots.history import step_slider
from rlcourse.plots.output import Explorer, Picture, slider
from rlcourse.run import Run


def _observation(angle: Any, spin: Any) -> np.ndarray:
    radians = np.radians(angle)
    return np.stack([np.cos(radians), np.sin(radians), spin], axis=-1).astype(np.float32)


def _checked(agent: Any) -> Any:
    shapes = agent.observation_space.shape, agent.action_space.shape
    if not isinstance(agent, DDPG) or shapes != ((3,), (1,)):
        raise UsageError("This figure needs DDPG, FiGAR or TempoRL on Pendulum.")
    return agent


def critic_explorer(run: Run) -> Explorer:
    """Show the critic's curve over torque in one state, and the actor's choice, by snapshot."""
    agents = {step: _checked(each.agent) for step, each in run.snapshots().items()}
    steps, torques = list(agents), np.linspace(-2, 2, 81, dtype=np.float32)
    figure, (pendulum, curve, history) = new_figure(10, 3.6, 3, width_ratios=[1, 2, 2])
    pendulum.set(xlim=(-1.2, 1.2), ylim=(-1.2, 1.2), aspect="equal", title="The state")
    pendulum.axis("off")
    curve.set(xlabel="torque a (positive: anticlockwise)", ylabel="value")
    curve.ticklabel_format(useOffset=False)
    history.set(xlabel="steps of training", ylabel="torque", ylim=(-2.2, 2.2))

    def draw(step: int, angle: int, spin: float) -> None:
        state = _observation(angle, spin)
        states = np.tile(state, (len(torques), 1))
        q = {t: agent.action_value(states, torques[:, None]) for t, agent in agents.items()}
        chosen = {t: agent.policy(state) for t, agent in agents.items()}
        pendulum.plot([0, -state[1]], [0, state[0]], c=GREY, linewidth=8, solid_capstyle="round")
        pendulum.plot(0, 0, "ko")
        value, margin = agents[step].action_value(state, chosen[step]), 0.1 * np.ptp(q[step]) + 1e-3
        curve.plot(torques, q[step], color=BLUE, label="the critic: Q(s, a)")
        curve.plot(chosen[step], value, "o", color=ORANGE, ms=11, label="the actor: μ(s)")
        curve.set_ylim(q[step].min() - margin, q[step].max() + margin)
        curve.set_title(f"After {step:,} steps")
        peaks = [torques[values.argmax()] for values in q.values()]
        history.plot(steps, peaks, "x", color=BLUE, label="the critic's peak")
        history.plot(steps, list(chosen.values()), ".-", color=ORANGE)
        history.axvline(step, color="k", linewidth=1)
        if not figure.legends:
            figure.legend(loc="outside lower center", ncols=3, frameon=False)

    return Explorer(
        figure,
        draw,
        "The critic's curve and the actor. Left: the pendulum's state. Middle: the critic's "
        "Q-value against the torque, with a dot at the actor's choice. Right: the torques of "
        "the critic's peak and of the actor against the steps of training.",
        step=step_slider(steps),
        angle=slider("angle (°, anticlockwise)", 15, -180, 180, 5),
        spin=slider("angular velocity (rad/s)", 0, -8, 8, 0.25),
    )


def pendulum_maps(agent: Any) -> Picture:
    """Map the torque over angle and angular velocity, beside the value or the steps repeated."""
    angles, velocities = np.meshgrid(np.linspace(-180, 180, 91), np.linspace(-8, 8, 65))
    states = _observation(angles.ravel(), velocities.ravel())
    torques = _checked(agent).policy(states)
    maps = {"torque μ(s)": (torques, "PuOr_r", -2, 2)}
    if agent.holds_actions:
        longest = agent.config.max_skip
        if isinstance(agent, FiGAR):
            lengths = agent.repetition_chances(states) @ np.arange(1, longest + 1)
        else:
            lengths = 1 + agent.skip_values(states, torques).argmax(axis=1)
        maps["mean steps repeated"] = lengths, "cividis", 1, longest
    else:
        q = agent.action_value(states, torques)
        maps["value Q(s, μ(s))"] = q, "viridis", q.min(), q.max()
    x, y = "angle from upright (degrees)", "angular velocity (radians per second)"
    figure, axes = new_panels(2, 3.6, xlabel=x, ylabel=y, xticks=range(-180, 181, 90))
    options = {"origin": "lower", "extent": (-180, 180, -8, 8), "aspect": "auto"}
    for ax, (label, (values, colours, low, high)) in zip(axes, maps.items(), strict=True):
        image = ax.imshow(values.reshape(angles.shape), colours, vmin=low, vmax=high, **options)
        figure.colorbar(image, label=label)
    return Picture(
        figure,
        f"{type(agent).__name__} over Pendulum's states. Heat maps of {listed(maps)}, over the "
        "angle from upright (horizontal axis) and the angular velocity (vertical axis).",
    )
