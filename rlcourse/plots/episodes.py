"""Views of one played episode."""

import io
from typing import Any

import numpy as np
from PIL import Image

from rlcourse import envs
from rlcourse.agents import DRQN, Agent
from rlcourse.errors import UsageError
from rlcourse.plots import canvas
from rlcourse.plots.canvas import BLUE, GREEN, GREY, ORANGE, RED, draw_image, listed, new_figure
from rlcourse.plots.output import Explorer, Picture, slider
from rlcourse.rules import discounted_returns
from rlcourse.run import Run
from rlcourse.training.evaluation import Episode
from rlcourse.training.screens import marked

PATCHES_PER_SIDE = 14  # of a saliency map


def movie(episode: Episode, most_frames: int = 400, height: int = 240) -> Picture:
    """Show the start of an episode as an animated PNG, which needs no display, codec or kernel."""
    if not episode.frames:
        raise UsageError(
            'This episode has no pictures. Build its environment with render_mode="rgb_array".'
        )
    frames, stride = episode.frames, max(1, round(episode.frames_per_second / 15))
    description = (
        f"An animation of {type(episode.agent).__name__} playing an episode of "
        f"{len(episode.steps):,} steps, {episode.outcome}."
    )
    if episode.agent.holds_actions:
        steps, stride = episode.steps[:most_frames], 1  # a longer stride would skip decisions
        frames = [marked(frames[t], step.held) for t, step in enumerate(steps)]
        description += " The border is blue at a decision, and red while the action is repeated."
    images = [Image.fromarray(frame) for frame in frames[::stride][:most_frames]]
    size = round(images[0].width * height / images[0].height), height
    images = [image.resize(size, Image.Resampling.NEAREST) for image in images]
    file, duration = io.BytesIO(), 1000 * max(stride / episode.frames_per_second, 1 / 15)
    images[0].save(file, "png", save_all=True, append_images=images[1:], duration=duration, loop=0)
    return Picture(file.getvalue(), description)


def preprocessing(run: Run, steps: int = 30) -> Picture:
    """Show each stage between an Atari screen and the observation, `steps` into an episode."""
    from rlcourse.envs.atari import preprocessing_stages

    task = run.task
    if not task.is_atari or task.observation != "pixels":
        raise UsageError("preprocessing needs a run on Atari pixels, such as the agent 'dqn-pong'.")
    env = envs.make(task)
    observation, _ = env.reset(seed=0)
    for _ in range(steps):
        observation = env.step(int(run.agent.q_values(observation).argmax()))[0]
    previous, latest = env.get_wrapper_attr("screens")
    stages = preprocessing_stages(previous, latest, task)
    pictures = {
        "1. The screen": np.asarray(env.render()),
        "2. Grey": latest,
        "3. Max of 2 frames": stages["pooled"],
        "4. Cropped": stages["cropped"],
        "5. Shrunk": stages["shrunk"],
    }
    ages = range(len(observation) - 1, -1, -1)
    stack = {f"t − {age}" if age else "t": observation[-1 - age] for age in ages}
    figure, _ = new_figure(9.5, 5.2)
    figure.clear()
    top, bottom = figure.subfigures(2, 1, squeeze=False)[:, 0]
    bottom.suptitle(f"6. The observation: a stack of the last {len(stack)} steps' frames")
    for row, images in ((top, pictures), (bottom, stack)):
        (axes,) = row.subplots(1, len(images), squeeze=False)
        for ax, (title, image) in zip(axes, images.items(), strict=True):
            draw_image(ax, image, title, cmap="gray", vmin=0, vmax=255)
            ax.set_xlabel(" × ".join(map(str, image.shape)))
    return Picture(
        figure,
        "The stages of Atari preprocessing. Top row: the screen, in grey, as the maximum of two "
        "frames, cropped, and shrunk. Bottom row: the observation, a stack of the last "
        f"{len(stack)} steps' frames.",
    )


def q_change_when_erased(agent: Agent, observation: np.ndarray) -> np.ndarray:
    """Return how Q changes when the patch around a pixel is erased, as (height, width, actions).

    Erasing paints the patch, in every frame of the stack, with that frame's median: its background.
    """
    height, width = observation.shape[-2:]
    side = -(-max(height, width) // PATCHES_PER_SIDE)
    patch_row, patch_column = np.indices((height, width)) // side
    patch = patch_row * (patch_column.max() + 1) + patch_column
    background = np.median(observation, axis=(-2, -1), keepdims=True).astype(observation.dtype)
    erased = [np.where(patch == i, background, observation) for i in range(patch.max() + 1)]
    return (agent.q_values(np.array(erased)) - agent.q_values(observation))[patch]


def _all_q_values(episode: Episode) -> np.ndarray:
    agent, steps = episode.agent, episode.steps
    if isinstance(agent, DRQN):  # each from the state that it had then
        return np.array([agent.remember(s.observation, s.decision.extras)[0] for s in steps])
    return np.array([agent.q_values(step.observation) for step in steps])


def _mark_rewards(ax: Any, rewards: np.ndarray) -> None:
    if np.count_nonzero(rewards) > len(rewards) / 2:
        return  # a mark on every step would say nothing
    for sign, marker, colour, name in ((1, "^", GREEN, "reward"), (-1, "v", RED, "penalty")):
        if len(steps := np.flatnonzero(sign * rewards > 0)):
            along_the_top = {"transform": ax.get_xaxis_transform(), "clip_on": False}
            ax.plot(steps, np.ones(len(steps)), marker, color=colour, label=name, **along_the_top)


def _draw_trace(ax: Any, values: np.ndarray, label: str, rewards: np.ndarray) -> None:
    ax.plot(values, color=BLUE, linewidth=1.2)
    ax.set(xlabel="step", ylabel=label, xlim=(-0.01 * len(values), 1.01 * len(values)))
    _mark_rewards(ax, rewards)


def _draw_saliency(ax: Any, observation: np.ndarray, change: np.ndarray, title: str) -> None:
    """Draw an observation's last frame, which glows where any of the values in `change` is big."""
    grey, heat = canvas.to_grey(observation[-1])[..., None], np.abs(change).max(-1, keepdims=True)
    glow = heat / (heat.max() or 1) * np.array([1.0, 0.45, 0.0])
    draw_image(ax, np.clip(0.1 + 0.9 * grey + 0.9 * glow * (1 - grey), 0, 1), title)
    ax.set_xlabel(f"brightest: a change of {heat.max():.2f}" if heat.any() else "", fontsize=9)


def _draw_actions(ax: Any, episode: Episode, values: np.ndarray, label: str, t: int) -> None:
    """Draw each action's value at step `t` as a bar, on a scale that fits the whole episode."""
    names = episode.action_names or [f"action {a}" for a in range(values.shape[1])]
    canvas.draw_bars(ax, [*map(str.lower, names)], values[t], episode.steps[t].decision.action)
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.set(xlabel=label, xlim=(min(values.min(), 0) - 0.01, max(values.max(), 0) + 0.01))
    ax.set_title("Orange: the action taken", fontsize=10)


def _step_slider(q: np.ndarray) -> Any:
    """Return a slider that starts at the step where the Q-values differ most."""
    return slider("step", int(np.ptp(q, axis=1).argmax()), 0, len(q) - 1)


def q_explorer(episode: Episode) -> Explorer:
    """Step through an episode beside its Q-values, its highest value and, for images, saliency."""
    q, pixels = _all_q_values(episode), np.ndim(episode.steps[0].observation) > 1
    recurrent = isinstance(episode.agent, DRQN)  # erasing a patch of one frame would say little
    top = "f" * bool(episode.frames) + "s" * pixels + "q"
    mosaic = f"{top};{'v' * len(top)}"
    figure, (*pictures, bars, trace) = new_figure(9.5, 5.2, mosaic, height_ratios=[2, 1])
    _draw_trace(trace, q.max(axis=1), "value: max Q(s, ·)", episode.rewards)

    def draw(t: int) -> None:
        observation = episode.steps[t].observation
        if episode.frames:
            draw_image(pictures[0], episode.frames[t], "The environment")
            pictures[0].axis("off")
        if pixels and recurrent:
            _draw_saliency(pictures[-1], observation, np.zeros(1), "The agent's view")
        elif pixels:
            change = q_change_when_erased(episode.agent, observation)
            _draw_saliency(pictures[-1], observation, change, "The agent's view, with saliency")
        _draw_actions(bars, episode, q, "Q(s, a)", t)
        trace.axvline(t, color="k", linewidth=1)

    panels = ["the environment"] * bool(episode.frames)
    panels += ["the agent's view" + ("" if recurrent else " with saliency")] * pixels
    panels += ["a bar for each action's Q-value, with the action taken in orange"]
    description = (
        f"Q-values through an episode. Above, at the chosen step: {listed(panels)}. "
        "Below: the highest Q-value against the step."
    )
    return Explorer(figure, draw, description, t=_step_slider(q))


def streams(episode: Episode) -> Explorer:
    """Step through a dueling agent's value and advantage streams, and the pixels that each uses."""
    dueling = getattr(episode.agent.config, "dueling", False)
    if not dueling or isinstance(episode.agent, DRQN) or np.ndim(episode.observations) < 3:
        raise UsageError("streams needs a dueling DQN on images, such as the agent 'dqn-pong'.")
    q = _all_q_values(episode)
    value = q.mean(axis=1)  # the advantages are centred, so this is the value stream's output
    figure, axes = new_figure(9.5, 5.8, "vab;VVV;AAA", height_ratios=[2.2, 1, 1])
    _draw_trace(axes[3], value, "V(s)", episode.rewards)
    _draw_trace(axes[4], np.ptp(q, axis=1), "max A − min A", episode.rewards)

    def draw(t: int) -> None:
        observation = episode.steps[t].observation
        change = q_change_when_erased(episode.agent, observation)
        shared = change.mean(axis=-1, keepdims=True)
        _draw_saliency(axes[0], observation, shared, "What the value stream uses")
        _draw_saliency(axes[1], observation, change - shared, "What the advantage stream uses")
        _draw_actions(axes[2], episode, q - value[:, None], "centred advantage A(s, a)", t)
        for ax in axes[3:]:
            ax.axvline(t, color="k", linewidth=1)

    description = (
        "Value and advantage through an episode. Above, at the chosen step: the parts of the "
        "frame that each stream uses, and a bar for each action's advantage. Below, against the "
        "step: the value V(s), and the gap between the highest and lowest advantage."
    )
    return Explorer(figure, draw, description, t=_step_slider(q))


def value_against_return(episode: Episode) -> Picture:
    """Plot the return that the agent expected at each step, and the one that then followed.

    If the episode was cut short, the last steps' returns lack the rewards that would have come.
    """
    predicted = _all_q_values(episode).max(axis=1)
    obtained = discounted_returns(episode.rewards, episode.agent.config.gamma)
    figure, (ax,) = new_figure(9.5, 3.2)
    ax.plot(predicted, color=ORANGE, linewidth=1.2, label=f"predicted: mean {predicted.mean():.2f}")
    ax.plot(obtained, color=BLUE, linewidth=1.2, label=f"obtained: mean {obtained.mean():.2f}")
    _mark_rewards(ax, episode.rewards)
    ax.set(xlabel="step", ylabel="discounted return", xlim=(0, len(obtained)))
    figure.legend(loc="outside lower center", ncols=4, frameon=False)
    return Picture(
        figure,
        "Predicted and obtained returns through an episode. Two lines of discounted return "
        f"against the step: the agent's prediction, with mean {predicted.mean():.2f}, and what "
        f"then followed, with mean {obtained.mean():.2f}.",
    )
