"""Where an episodic memory's keys lie."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rlcourse.agents import NEC
from rlcourse.agents.episodic import EpisodicAgent
from rlcourse.errors import UsageError
from rlcourse.plots.canvas import BLUE, GREY, ORANGE, RED, as_text, draw_image, listed, new_figure
from rlcourse.plots.history import agents_by_step, environment_of, step_slider
from rlcourse.plots.output import Explorer, selector, slider
from rlcourse.run import Run
from rlcourse.training.evaluation import Episode

KEY_SIZES = 1, 2, 4, 8, 16, 32, 64, 128, 256
SAMPLES = 400


def projection(observations: np.ndarray, pairs: int = 1_500) -> Explorer:
    """Plot the distances between random keys against the distances between their byte images."""
    rng = np.random.default_rng(0)
    flat = np.asarray(observations, np.float32).reshape(len(observations), -1) / 255
    first, second = rng.integers(len(flat), size=(2, pairs))
    true = np.linalg.norm(flat[first] - flat[second], axis=1)
    if not true.any():
        raise UsageError("projection needs observations that differ, such as episode.observations.")
    keys = flat @ rng.standard_normal((flat.shape[1], max(KEY_SIZES)), np.float32)
    differences, true = (keys[first] - keys[second])[true > 0], true[true > 0]
    figure, (ax,) = new_figure(7, 4)
    (dots,) = ax.plot(true, true, ".", color=BLUE, alpha=0.3, ms=4, label="a pair of frames")
    ax.axline((0, 0), slope=1, color=RED, linestyle="--", label="equal distances")
    ax.set(xlim=(0, 1.05 * true.max()), ylim=(0, 1.8 * true.max()))
    ax.set(xlabel=f"distance in {flat.shape[1]:,} pixels", ylabel="distance between keys")
    ax.legend(loc="upper left")

    def draw(size: int) -> None:
        projected = np.linalg.norm(differences[:, :size], axis=1) / np.sqrt(size)
        dots.set_ydata(projected)
        error = np.median(np.abs(projected / true - 1))
        ax.set_title(f"Keys of {size}: the typical distance is off by {error:.0%}")

    description = (
        "Distances under a random projection. A dot for each pair of frames: the distance "
        "between their keys against their distance in pixels. The larger the key, the closer "
        "the dots lie to the dashed line of equal distances."
    )
    control = selector("key size", KEY_SIZES, KEY_SIZES.index(32))
    return Explorer(figure, draw, description, size=control)


def _principal_plane(keys: np.ndarray) -> np.ndarray:
    """Project the keys on their two directions of greatest spread."""
    centred = keys - keys.mean(axis=0)
    directions = np.linalg.svd(centred, full_matrices=False)[2][:2]
    points = centred @ (directions * np.sign(directions.sum(axis=1, keepdims=True))).T
    return np.pad(points, ((0, 0), (0, 2 - points.shape[1])))


def key_map(run: Run, most: int = 1_500) -> Explorer:
    """Map the keys of the first two actions, coloured by value, at each of the run's snapshots."""
    if not isinstance(run.agent, EpisodicAgent):
        raise UsageError("key_map needs a run of MFEC or NEC.")
    agents: dict[int, Any] = {step: each.agent for step, each in run.snapshots().items()}
    memories = {step: agent.memory[:2] for step, agent in agents.items() if all(agent.memory[:2])}
    if not memories:
        raise UsageError("This run's memory is still empty. Train for longer.")
    values = np.concatenate([each["values"] for pair in memories.values() for each in pair])
    figure, axes = new_figure(9.5, 4, min(2, run.agent.actions), sharex=True, sharey=True)
    limits = {"vmin": min(0, values.min()), "vmax": np.quantile(values, 0.99)}
    clouds = [ax.scatter([0], [0], c=[0], s=7, lw=0, **limits) for ax in axes]
    figure.colorbar(clouds[-1], label="stored value")
    axes[0].set_ylabel("their second direction")

    def draw(step: int) -> None:
        memory = memories[step]
        rows = [slice(None, None, 1 + len(each) // most) for each in memory]
        keys = [each["keys"][some] for each, some in zip(memory, rows, strict=True)]
        points = _principal_plane(np.concatenate(keys))
        for a, (ax, part) in enumerate(zip(axes, np.split(points, [len(keys[0])]), strict=False)):
            clouds[a].set(offsets=part, array=memory[a]["values"][rows[a]])
            ax.set_title(f"Action {a}: {len(memory[a]):,} entries")
            ax.set_xlabel("keys' direction of greatest spread")
        x, y = 1.1 * np.quantile(np.abs(points), 0.995, axis=0) + 1e-6
        ax.set(xlim=(-x, x), ylim=(-y, y))

    description = (
        "A map of the keys. For each of the first two actions, a dot for each stored key along "
        "the two directions of greatest spread, coloured by its stored value, at the chosen "
        "step of training."
    )
    return Explorer(figure, draw, description, step=step_slider(memories))


def key_weights(run: Run) -> Explorer:
    """Show how far each input of NoisyLine moves NEC's key, and where the keys then lie."""
    env = environment_of({"": run}, "NoisyLine")
    if not isinstance(run.agent, NEC):
        raise UsageError("key_weights needs a run of NEC.")
    agents = {step: agent for step, (agent,) in agents_by_step(run).items()}
    observations = np.array([env.reset(seed=seed)[0] for seed in range(SAMPLES)])
    coin_is_right, inputs = observations[:, 1] > observations[:, 0], observations.shape[1]
    lengths = {
        step: np.linalg.norm(agent.key(np.eye(inputs)) - agent.key(np.zeros(inputs)), axis=1)
        for step, agent in agents.items()
    }
    figure, (weights, keys) = new_figure(9.5, 3.8, 2, width_ratios=[3, 2])
    weights.set(title="The key network's weights", ylim=(0, 1.35 * np.max([*lengths.values()])))
    weights.set(xlabel="input", ylabel="how far it moves the key")
    keys.set(title=f"The keys of {SAMPLES} observations", xticks=[], yticks=[])
    keys.set(xlabel="direction of greatest spread", ylabel="second direction")

    def draw(step: int) -> None:
        bars = weights.bar(range(inputs), lengths[step], color=[BLUE] * 2 + [GREY] * (inputs - 2))
        weights.legend([bars[0], bars[-1]], ["the agent's and the coin's places", "noise"])
        points = _principal_plane(agents[step].key(observations))
        keys.plot(*points[~coin_is_right].T, "<", color=ORANGE, ms=4, label="coin on the left")
        keys.plot(*points[coin_is_right].T, ">", color=BLUE, ms=4, label="coin on the right")
        keys.legend(loc="upper right", fontsize=9)
        x, y = 1.1 * np.abs(points).max(axis=0) + 1e-6
        keys.set(xlim=(-x, x), ylim=(-y, 1.5 * y))

    description = (
        "What NEC's keys respond to. Left: a bar for how far each input moves the key, blue for "
        f"the agent's and the coin's places and grey for noise. Right: the keys of {SAMPLES} "
        "observations, marked by the side that the coin is on."
    )
    return Explorer(figure, draw, description, step=step_slider(agents))


def neighbours(agents: Mapping[str, Any], episode: Episode, others: list[Episode]) -> Explorer:
    """Show the frames of `others` that are nearest to one of `episode`, by each agent's keys."""
    if not episode.frames or not all(isinstance(a, EpisodicAgent) for a in agents.values()):
        raise UsageError("neighbours needs MFEC or NEC agents, and episodes with pictures.")
    pool = np.concatenate([other.observations for other in others])
    pictures = [frame for other in others for frame in other.frames[:-1]]
    sources = np.repeat(np.arange(len(others)), [len(other.steps) for other in others])
    keys = [(agent.key(episode.observations), agent.key(pool)) for agent in agents.values()]
    count = min(5, len(others))
    layout = [["now", *(f"{row} {i}" for i in range(count))] for row in range(len(agents))]
    figure, axes = new_figure(10, 2.35 * len(agents), layout)
    now, *images = (draw_image(ax, episode.frames[0], "") for ax in axes)
    axes[0].set_title("Now", fontsize=10)
    for ax, label in zip(axes[1::count], agents, strict=True):
        ax.set_title(f"Nearest by {as_text(label)}", fontsize=10, loc="left")

    def draw(t: int) -> None:
        now.set_data(episode.frames[t])
        for row, (queries, stored) in enumerate(keys):
            order = np.square(stored - queries[t]).sum(axis=1).argsort()
            # Take one from each episode, or the row would show five steps of the same second.
            firsts = np.sort(np.unique(sources[order], return_index=True)[1])
            for i, nearest in enumerate(order[firsts[:count]]):
                images[row * count + i].set_data(pictures[nearest])

    description = (
        "Neighbours by key. Left: a frame of one episode. Right: the nearest frames from other "
        f"episodes, in a row for each of {listed(agents)}."
    )
    last = len(episode.steps) - 1
    return Explorer(figure, draw, description, t=slider("step", last // 2, 0, last))
