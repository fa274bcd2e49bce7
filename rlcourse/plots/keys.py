"""Where an episodic memory's keys lie."""

from typing import Any

import ipywidgets
import numpy as np

from rlcourse.agents.episodic import EpisodicAgent
from rlcourse.errors import UsageError
from rlcourse.plots.canvas import BLUE, RED, Explorer, new_figure
from rlcourse.plots.history import step_slider
from rlcourse.run import Run

KEY_SIZES = 1, 2, 4, 8, 16, 32, 64, 128, 256


def projection(observations: np.ndarray, pairs: int = 1_500) -> Explorer:
    """Distances between pairs of byte images, against those between their random keys."""
    rng = np.random.default_rng(0)
    flat = np.asarray(observations, np.float32).reshape(len(observations), -1) / 255
    first, second = rng.integers(len(flat), size=(2, pairs))
    true = np.linalg.norm(flat[first] - flat[second], axis=1)
    if not true.any():
        raise UsageError("projection needs observations that differ, such as episode.observations.")
    keys = flat @ rng.standard_normal((flat.shape[1], max(KEY_SIZES)), np.float32)
    differences = (keys[first] - keys[second])[true > 0]
    true = true[true > 0]
    figure, axes = new_figure(7, 4)
    ax = axes["a"]
    (dots,) = ax.plot(true, true, ".", color=BLUE, alpha=0.3, ms=4, label="a pair of frames")
    ax.axline((0, 0), slope=1, color=RED, linestyle="--", label="equal distances")
    ax.set(xlim=(0, 1.05 * true.max()), ylim=(0, 1.8 * true.max()))
    ax.set(xlabel=f"distance in {flat.shape[1]:,} pixels", ylabel="distance between keys")
    ax.legend(loc="upper left")

    def update(size: int) -> None:
        projected = np.linalg.norm(differences[:, :size], axis=1) / np.sqrt(size)
        dots.set_ydata(projected)
        error = np.median(np.abs(projected / true - 1))
        ax.set_title(f"Keys of {size}: the typical distance is off by {error:.0%}")

    control = ipywidgets.SelectionSlider(options=KEY_SIZES, value=32, description="key size")
    return Explorer(
        figure,
        update,
        "Distances under a random projection. A dot for each pair of frames: the distance "
        "between their keys against their distance in pixels. The larger the key, the closer "
        "the dots lie to the dashed line of equal distances.",
        size=control,
    )


def principal_plane(keys: np.ndarray) -> np.ndarray:
    """The keys along their two directions of greatest spread."""
    centred = keys - keys.mean(axis=0)
    directions = np.linalg.svd(centred, full_matrices=False)[2][:2]
    points = centred @ (directions * np.sign(directions.sum(axis=1, keepdims=True))).T
    return np.pad(points, ((0, 0), (0, 2 - points.shape[1])))


def key_map(run: Run, most: int = 1_500) -> Explorer:
    """The keys of the first two actions, coloured by value, at each of the run's snapshots."""
    agents: dict[int, Any] = {step: each.agent for step, each in run.snapshots().items()}
    if not isinstance(run.agent, EpisodicAgent):
        raise UsageError("key_map needs a run of MFEC or NEC.")
    agents = {step: agent for step, agent in agents.items() if all(agent.memory[:2])}
    if not agents:
        raise UsageError("This run's memory is still empty. Train for longer.")
    values = np.concatenate([d["values"] for a in agents.values() for d in a.memory[:2]])
    actions = range(min(2, run.agent.actions))
    figure, axes = new_figure(9.5, 4, [[str(a) for a in actions]], sharex=True, sharey=True)
    limits = {"vmin": min(0, values.min()), "vmax": np.quantile(values, 0.99)}
    clouds = [ax.scatter([0], [0], c=[0], s=7, lw=0, **limits) for ax in axes.values()]
    figure.colorbar(clouds[-1], label="stored value")
    for ax in axes.values():
        ax.set_xlabel("keys' direction of greatest spread")
    axes["0"].set_ylabel("their second direction")

    def update(step: int) -> None:
        memory = agents[step].memory[:2]
        rows = [slice(None, None, 1 + len(each) // most) for each in memory]
        keys = [each["keys"][some] for each, some in zip(memory, rows, strict=True)]
        points = principal_plane(np.concatenate(keys))
        for action, part in zip(actions, np.split(points, [len(keys[0])]), strict=False):
            clouds[action].set(offsets=part, array=memory[action]["values"][rows[action]])
            axes[str(action)].set_title(f"Action {action}: {len(memory[action]):,} entries")
        reach = 1.1 * np.quantile(np.abs(points), 0.995, axis=0) + 1e-6
        axes["0"].set(xlim=(-reach[0], reach[0]), ylim=(-reach[1], reach[1]))

    return Explorer(
        figure,
        update,
        "A map of the keys. For each of the first two actions, a dot for each stored key along "
        "the two directions of greatest spread, coloured by its stored value, at the chosen "
        "step of training.",
        step=step_slider(agents),
    )
