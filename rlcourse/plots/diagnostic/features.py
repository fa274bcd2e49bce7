"""What a network makes of its input: the features that transfer keeps, and NEC's keys."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib import colormaps
from torch import nn

from rlcourse.agents import NEC
from rlcourse.envs.diagnostic.signs import SIGNS
from rlcourse.errors import UsageError
from rlcourse.networks import predict
from rlcourse.plots.canvas import BLUE, GREY, ORANGE, Explorer, as_text, listed, new_figure
from rlcourse.plots.history import agents_by_step, environment_of, step_slider
from rlcourse.plots.keys import principal_plane
from rlcourse.run import Run

SAMPLES = 400


def _last_hidden_layer(agent: Any, observations: np.ndarray) -> np.ndarray:
    layers = nn.Sequential(agent.network.encoder, agent.network.trunk, agent.network.head[:-1])
    return predict(layers, observations, agent.observation_space, agent.device)


def sign_features(runs: Mapping[str, Run]) -> Explorer:
    """How well a linear read-out can name the signs from each agent's last hidden layer."""
    env, agents = environment_of(runs, "Signs"), agents_by_step(runs)
    samples = [(env.reset(seed=seed)[0], env.unwrapped.sign) for seed in range(2 * SAMPLES)]
    pictures, signs = map(np.array, zip(*samples, strict=True))
    fitted, shown = np.split(signs, 2)
    angles = 2 * np.pi * np.arange(len(SIGNS)) / len(SIGNS)
    corners = np.column_stack([np.sin(angles), np.cos(angles)])
    colours = colormaps["Dark2"](range(len(SIGNS)))
    figure, axes = new_figure(9.5, 4, [list(runs)])
    clouds = []
    for ax in axes.values():
        clouds.append(ax.scatter(*corners[shown].T, c=colours[shown], s=9))
        for sign, (x, y), colour in zip(SIGNS, 1.25 * corners, colours, strict=True):
            ax.imshow(sign[..., None] * colour, extent=(x - 0.12, x + 0.12, y - 0.12, y + 0.12))
        ax.set(xlim=(-1.45, 1.45), ylim=(-1.45, 1.45))
        ax.axis("off")

    def update(step: int) -> None:
        for label, agent, cloud, ax in zip(runs, agents[step], clouds, axes.values(), strict=True):
            features = np.column_stack([_last_hidden_layer(agent, pictures), np.ones(len(signs))])
            seen, unseen = np.split(features, 2)
            votes = unseen @ np.linalg.lstsq(seen, np.eye(len(SIGNS))[fitted], rcond=1e-3)[0]
            shares = votes.clip(min=1e-6) ** 2
            cloud.set_offsets(shares @ corners / shares.sum(axis=1, keepdims=True))
            correct = np.mean(votes.argmax(axis=1) == shown)
            ax.set_title(f"{as_text(label)}\n{correct:.0%} named correctly")

    return Explorer(
        figure,
        update,
        f"The signs in each network. A panel for each of {listed(runs)}. The signs stand in a "
        "ring, and each picture is a dot in its sign's colour, drawn towards the sign that a "
        "linear read-out of the last hidden layer names.",
        step=step_slider(agents, start=0),
    )


def key_weights(run: Run) -> Explorer:
    """How far each input of NoisyLine moves NEC's key, and where the keys then lie."""
    env = environment_of({"": run}, "NoisyLine")
    if not isinstance(run.agent, NEC):
        raise UsageError("key_weights needs a run of NEC.")
    agents = agents_by_step({"": run})
    observations = np.array([env.reset(seed=seed)[0] for seed in range(SAMPLES)])
    coin_is_right, inputs = observations[:, 1] > observations[:, 0], observations.shape[1]
    figure, axes = new_figure(9.5, 3.8, "wk", width_ratios=[3, 2])
    weights, keys = axes["w"], axes["k"]
    bars = weights.bar(range(inputs), 0, color=[BLUE] * 2 + [GREY] * (inputs - 2))
    weights.set(xlabel="input", ylabel="how far it moves the key")
    weights.set_title("The key network's weights")
    weights.legend([bars[0], bars[-1]], ["the agent's and the coin's places", "noise"])
    (left,) = keys.plot([], "<", color=ORANGE, ms=4, label="coin on the left")
    (right,) = keys.plot([], ">", color=BLUE, ms=4, label="coin on the right")
    keys.set(xlabel="direction of greatest spread", ylabel="second direction")
    keys.set(title=f"The keys of {SAMPLES} observations", xticks=[], yticks=[])
    keys.legend(loc="upper right", fontsize=9)

    lengths = {
        step: np.linalg.norm(agent.key(np.eye(inputs)) - agent.key(np.zeros(inputs)), axis=1)
        for step, (agent,) in agents.items()
    }
    weights.set_ylim(0, 1.35 * np.max(list(lengths.values())))

    def update(step: int) -> None:
        (agent,) = agents[step]
        for bar, length in zip(bars, lengths[step], strict=True):
            bar.set_height(length)
        points = principal_plane(agent.key(observations))
        left.set_data(*points[~coin_is_right].T)
        right.set_data(*points[coin_is_right].T)
        reach = 1.1 * np.abs(points).max(axis=0) + 1e-6
        keys.set(xlim=(-reach[0], reach[0]), ylim=(-reach[1], 1.5 * reach[1]))

    return Explorer(
        figure,
        update,
        "What NEC's keys respond to. Left: a bar for how far each input moves the key, blue for "
        f"the agent's and the coin's places and grey for noise. Right: the keys of {SAMPLES} "
        "observations, marked by the side that the coin is on.",
        step=step_slider(agents),
    )
