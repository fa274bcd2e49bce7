"""What transfer keeps of a network, and what training on a second task changes."""

from collections.abc import Mapping
from typing import Any

import ipywidgets
import numpy as np
import torch
from matplotlib import colormaps
from torch import nn

from rlcourse.agents import DQN
from rlcourse.envs.diagnostic.signs import SIGNS
from rlcourse.errors import UsageError
from rlcourse.networks import predict
from rlcourse.networks.surgery import layers_of, output_names
from rlcourse.plots.canvas import as_text, draw_bars, draw_image, listed, new_figure, to_grey
from rlcourse.plots.history import agents_by_step, environment_of, step_slider
from rlcourse.plots.output import Explorer, slider
from rlcourse.run import Run
from rlcourse.training.evaluation import Episode

SAMPLES = 400  # pictures that a read-out is fitted on, and as many that it is tested on
SHOWN = 8  # filters of a layer


def _last_hidden_layer(agent: Any, observations: np.ndarray) -> np.ndarray:
    layers = nn.Sequential(agent.network.encoder, agent.network.trunk, agent.network.head[:-1])
    return predict(layers, observations, agent.observation_space, agent.device)


def sign_features(runs: Mapping[str, Run]) -> Explorer:
    """Show how well a linear read-out can name the signs from each agent's last hidden layer."""
    env, agents = environment_of(runs, "Signs"), agents_by_step(*runs.values())
    samples = [(env.reset(seed=seed)[0], env.unwrapped.sign) for seed in range(2 * SAMPLES)]
    pictures, signs = map(np.array, zip(*samples, strict=True))
    fitted, shown = np.split(signs, 2)
    angles = 2 * np.pi * np.arange(len(SIGNS)) / len(SIGNS)
    corners = np.column_stack([np.sin(angles), np.cos(angles)])
    colours = colormaps["Dark2"](range(len(SIGNS)))
    figure, axes = new_figure(9.5, 4, len(runs))
    for ax in axes:
        for sign, (x, y), colour in zip(SIGNS, 1.25 * corners, colours, strict=True):
            ax.imshow(sign[..., None] * colour, extent=(x - 0.12, x + 0.12, y - 0.12, y + 0.12))
        ax.set(xlim=(-1.45, 1.45), ylim=(-1.45, 1.45))
        ax.axis("off")

    def draw(step: int) -> None:
        for ax, label, agent in zip(axes, runs, agents[step], strict=True):
            features = np.column_stack([_last_hidden_layer(agent, pictures), np.ones(len(signs))])
            seen, unseen = np.split(features, 2)
            votes = unseen @ np.linalg.lstsq(seen, np.eye(len(SIGNS))[fitted], rcond=1e-3)[0]
            shares = votes.clip(min=1e-6) ** 2
            ax.scatter(*(shares @ corners).T / shares.sum(axis=1), c=colours[shown], s=9)
            correct = np.mean(votes.argmax(axis=1) == shown)
            ax.set_title(f"{as_text(label)}\n{correct:.0%} named correctly")

    description = (
        f"The signs in each network. A panel for each of {listed(runs)}. The signs stand in a "
        "ring, and each picture is a dot in its sign's colour, drawn towards the sign that a "
        "linear read-out of the last hidden layer names."
    )
    return Explorer(figure, draw, description, step=step_slider(agents, start=0))


def _draw_strip(ax: Any, images: np.ndarray, title: str, colours: str, limits: tuple) -> None:
    """Draw images side by side, with a gap between them."""
    spaced = np.pad(images, ((0, 0), (0, 0), (0, 1)), constant_values=np.nan)
    style = {"cmap": colours, "clim": limits, "interpolation": "nearest"}
    draw_image(ax, np.hstack(list(spaced))[:, :-1], title, extent=(0, SHOWN + 0.8, 0, 1), **style)


@torch.no_grad()
def _feature_maps(agent: Any, observation: np.ndarray, layer: nn.Module) -> np.ndarray:
    outputs = []
    with layer.register_forward_hook(lambda _, __, output: outputs.append(output.relu())):
        agent.q_values(observation)
    return outputs[0][0, :SHOWN].cpu().numpy()


def _distances_moved(old: nn.Module, new: nn.Module) -> dict[str, float]:
    moved, counts = {}, {"convolution": 0, "dense": 0}
    for name, layer in layers_of(old, nn.Conv2d, nn.Linear).items():
        if f"{name}.weight" not in output_names(old):
            kind = "convolution" if isinstance(layer, nn.Conv2d) else "dense"
            counts[kind] += 1
            stream = next((s for s in ("value", "advantage") if s in name), counts[kind])
            before, after = (n.get_parameter(f"{name}.weight").detach().cpu() for n in (old, new))
            moved[f"{kind} {stream}"] = float((after - before).norm() / before.norm())
    return moved


def layer_changes(source: Any, episode: Episode) -> Explorer:
    """Compare the filters and feature maps of the `source` agent with those of `episode`'s."""
    agents: list[Any] = [source, episode.agent]
    layers: list[list[Any]] = [
        list(layers_of(agent.network, nn.Conv2d).values()) if isinstance(agent, DQN) else []
        for agent in agents
    ]
    shapes = [[layer.weight.shape for layer in each] for each in layers]
    if not shapes[0] or shapes[0] != shapes[1]:
        raise UsageError("layer_changes needs two DQN agents with the same convolutions.")
    moved = _distances_moved(source.network, agents[1].network)
    figure, axes = new_figure(9.5, 5.6, "of;oF;bm;bM", width_ratios=[1, 2.6])
    frame, bars, filter_rows, map_rows = axes[0], axes[3], axes[1:3], axes[4:]
    bars.set_xlabel("distance moved:\n‖after − before‖ / ‖before‖")
    bars.set_xlim(0, 1.05 * max(moved.values()) or 1)
    for ax in (frame, *filter_rows, *map_rows):
        ax.axis("off")

    def draw(layer: int, t: int) -> None:
        observation, pair = episode.steps[t].observation, [each[layer - 1] for each in layers]
        newest = to_grey(observation[-1])
        draw_image(frame, newest, "The newest frame", cmap="gray", interpolation="nearest")
        draw_bars(bars, list(moved), list(moved.values()), layer - 1)
        # A filter has a slice for each input channel. We show the source's strongest.
        weights = [each.weight[:SHOWN].detach().cpu().numpy() for each in pair]
        strongest = range(len(weights[0])), np.square(weights[0]).sum(axis=(2, 3)).argmax(axis=1)
        filters = np.array([each[strongest] for each in weights])
        reach = np.abs(filters).max()
        for i, when in enumerate(("before", "after")):
            _draw_strip(filter_rows[i], filters[i], f"Filters {when}", "PuOr_r", (-reach, reach))
            maps = _feature_maps(agents[i], observation, pair[i])
            limits = 0, np.quantile(maps, 0.999) or 1
            _draw_strip(map_rows[i], maps, f"Their feature maps {when}", "viridis", limits)

    last = len(episode.steps) - 1
    return Explorer(
        figure,
        draw,
        "Layers before and after transfer. Left: a frame, and a bar for how far each layer's "
        "weights moved. Right: the chosen convolution's first filters and their feature maps, "
        "before and after training in the new environment.",
        layer=ipywidgets.Dropdown(options=range(1, len(layers[0]) + 1), description="convolution"),
        t=slider("step", min(last // 2, 12), 0, last),
    )
