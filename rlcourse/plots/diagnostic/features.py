"""What a network makes of its input: the features that transfer keeps, and NEC's keys."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from rlcourse.agents import NEC
from rlcourse.envs.diagnostic.signs import SIGNS
from rlcourse.errors import UsageError
from rlcourse.networks import as_batch
from rlcourse.plots.canvas import BLUE, GREY, ORANGE, Explorer, new_figure
from rlcourse.plots.diagnostic.history import agents_by_step, environment_of, step_slider
from rlcourse.plots.keys import principal_plane
from rlcourse.run import Run

SAMPLES = 400


@torch.no_grad()
def _last_hidden_layer(agent: Any, observations: np.ndarray) -> np.ndarray:
    network, (batch, _) = (
        agent.network,
        as_batch(observations, agent.observation_space, agent.device),
    )
    return network.head[:-1](network.trunk(network.encoder(batch))).cpu().numpy()


def _rescale(ax: Any, points: np.ndarray) -> None:
    reach = 1.1 * np.abs(points).max(axis=0) + 1e-6
    ax.set(xlim=(-reach[0], reach[0]), ylim=(-reach[1], reach[1]))


def sign_features(runs: Mapping[str, Run]) -> Explorer:
    """Pictures of Signs as each agent's last hidden layer places them, coloured by their sign."""
    env, agents = environment_of(runs.values(), "Signs"), agents_by_step(runs)
    samples = [(env.reset(seed=seed)[0], env.unwrapped.sign) for seed in range(SAMPLES)]
    pictures, signs = map(np.array, zip(*samples, strict=True))
    figure, axes = new_figure(9.5, 3.8, [list(runs)])
    clouds = []
    for label, ax in axes.items():
        clouds.append(ax.scatter(signs, signs, c=signs, s=9, cmap="Dark2", vmin=-0.5, vmax=7.5))
        ax.set(title=label, xlabel="direction of greatest spread", xticks=[], yticks=[])
    axes[next(iter(runs))].set_ylabel("second direction")
    figure.colorbar(clouds[-1], label="which sign", ticks=range(len(SIGNS)))

    def update(step: int) -> None:
        for agent, cloud in zip(agents[step], clouds, strict=True):
            cloud.set_offsets(points := principal_plane(_last_hidden_layer(agent, pictures)))
            _rescale(cloud.axes, points)

    return Explorer(figure, update, "The signs in each network", step=step_slider(agents, start=0))


def key_weights(run: Run) -> Explorer:
    """How far each input of NoisyLine moves NEC's key, and where the keys then lie."""
    env = environment_of([run], "NoisyLine")
    if not isinstance(run.agent, NEC):
        raise UsageError("key_weights needs a run of NEC.")
    agents = agents_by_step({"": run})
    observations = np.array([env.reset(seed=seed)[0] for seed in range(SAMPLES)])
    coin_is_right, inputs = observations[:, 1] > observations[:, 0], observations.shape[1]
    figure, axes = new_figure(9.5, 3.8, "wk", width_ratios=[3, 2])
    weights, keys = axes["w"], axes["k"]
    bars = weights.bar(range(inputs), 0, color=[BLUE] * 2 + [GREY] * (inputs - 2))
    weights.set(
        xlabel="input", ylabel="how far it moves the key", title="The key network's weights"
    )
    weights.legend([bars[0], bars[-1]], ["the agent's and the coin's places", "noise"])
    (left,) = keys.plot([], "<", color=ORANGE, ms=4, label="coin on the left")
    (right,) = keys.plot([], ">", color=BLUE, ms=4, label="coin on the right")
    keys.set(xlabel="direction of greatest spread", ylabel="second direction")
    keys.set(title=f"The keys of {SAMPLES} observations", xticks=[], yticks=[])
    keys.legend(loc="upper right", fontsize=9)

    def update(step: int) -> None:
        (agent,) = agents[step]
        shifts = agent.key(np.eye(inputs)) - agent.key(np.zeros(inputs))
        lengths = np.linalg.norm(shifts, axis=1)
        for bar, length in zip(bars, lengths, strict=True):
            bar.set_height(length)
        weights.set_ylim(0, 1.35 * lengths.max())
        points = principal_plane(agent.key(observations))
        left.set_data(*points[~coin_is_right].T)
        right.set_data(*points[coin_is_right].T)
        _rescale(keys, points)

    return Explorer(figure, update, "What NEC's keys respond to", step=step_slider(agents))
