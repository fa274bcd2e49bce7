"""What training on a second game did to a transferred network."""

from typing import Any

import ipywidgets
import numpy as np
import torch
from torch import nn

from rlcourse.agents import DQN
from rlcourse.errors import UsageError
from rlcourse.networks.surgery import layers_of, output_names
from rlcourse.plots.canvas import BLUE, ORANGE, Explorer, new_figure, slider
from rlcourse.training.evaluation import Episode

SHOWN = 8  # filters of a layer


def _strip(images: np.ndarray) -> np.ndarray:
    """Images side by side, with a gap between them."""
    spaced = np.pad(images, ((0, 0), (0, 0), (0, 1)), constant_values=np.nan)
    return np.hstack(list(spaced))[:, :-1]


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
    """Filters and feature maps of the `source` agent, and of the one that played `episode`."""
    agents: list[Any] = [source, episode.agent]
    layers = [
        list(layers_of(agent.network, nn.Conv2d).values()) if isinstance(agent, DQN) else []
        for agent in agents
    ]
    shapes = [[layer.get_parameter("weight").shape for layer in each] for each in layers]
    if not shapes[0] or shapes[0] != shapes[1]:
        raise UsageError("layer_changes needs two DQN agents with the same convolutions.")
    figure, axes = new_figure(9.5, 5.6, "of;oF;bm;bM", width_ratios=[1, 2.6])
    moved = _distances_moved(source.network, agents[1].network)
    bars = axes["b"].barh(list(moved), list(moved.values()))
    axes["b"].set(xlabel="distance moved:\n‖after − before‖ / ‖before‖")
    axes["b"].invert_yaxis()
    titles = {"o": "The newest frame", "f": "Filters before", "F": "Filters after"}
    titles |= {"m": "Their feature maps before", "M": "Their feature maps after"}
    images = {}
    for name, title in titles.items():
        colours = {"o": "gray", "f": "PuOr_r", "m": "viridis"}[name.lower()]
        shape = {} if name == "o" else {"extent": (0, SHOWN + 0.8, 0, 1)}
        images[name] = axes[name].imshow([[0]], cmap=colours, interpolation="nearest", **shape)
        axes[name].set_title(title, fontsize=10)
        axes[name].axis("off")

    def update(layer: int, t: int) -> None:
        observation, pair = episode.steps[t].observation, [each[layer - 1] for each in layers]
        frame = observation[-1].reshape(-1, *observation.shape[-2:]).mean(axis=0)
        images["o"].set(data=frame, clim=(frame.min(), frame.max()))
        # A filter has a slice for each input channel. We show the source's strongest.
        weights = [each.get_parameter("weight")[:SHOWN].detach().cpu().numpy() for each in pair]
        strongest = range(len(weights[0])), np.square(weights[0]).sum(axis=(2, 3)).argmax(axis=1)
        filters = np.array([each[strongest] for each in weights])
        maps = np.array([_feature_maps(agents[i], observation, pair[i]) for i in (0, 1)])
        reach = np.abs(filters).max()
        for i in (0, 1):
            images["fF"[i]].set(data=_strip(filters[i]), clim=(-reach, reach))
            images["mM"[i]].set(data=_strip(maps[i]), clim=(0, np.quantile(maps[i], 0.999) or 1))
        for place, bar in enumerate(bars):
            bar.set_color(ORANGE if place == layer - 1 else BLUE)

    last = len(episode.steps) - 1
    return Explorer(
        figure,
        update,
        "Layers before and after transfer. Left: a frame, and a bar for how far each layer's "
        "weights moved. Right: the chosen convolution's first filters and their feature maps, "
        "before and after training in the new environment.",
        layer=ipywidgets.Dropdown(options=range(1, len(layers[0]) + 1), description="convolution"),
        t=slider("step", min(last // 2, 12), 0, last),
    )
