"""Actors and critics for continuous actions. Both use the environment's own units of action."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from gymnasium import spaces
from torch import Tensor, nn

from rlcourse.networks.encoder import Encoder
from rlcourse.networks.layers import Convolutions, convolutional_trunk, dense_layers


class ActionBox(nn.Module):
    """Maps flat vectors in [−1, 1] to a Box of actions and back, each dimension by its bounds."""

    low: Tensor
    radius: Tensor

    def __init__(self, space: spaces.Box) -> None:
        super().__init__()
        low, high = (torch.tensor(end, dtype=torch.float32) for end in (space.low, space.high))
        self.register_buffer("low", low, persistent=False)
        self.register_buffer("radius", (high - low) / 2, persistent=False)
        self.size = low.numel()

    def from_unit(self, unit: Tensor) -> Tensor:
        return self.low + self.radius * (unit.reshape(-1, *self.low.shape) + 1)

    def to_unit(self, actions: Tensor) -> Tensor:
        unit = (actions.float() - self.low) / self.radius.clamp(min=1e-30) - 1
        return unit.reshape(-1, self.size)


@dataclass(eq=False)
class Layers:
    """The shape that an agent's actor and critic share. Each gets weights of its own."""

    encoder: Encoder
    convolutions: Convolutions | None
    hidden: Sequence[int]
    layer_norm: bool

    def trunk(self) -> tuple[nn.Sequential, int]:
        trunk, features = convolutional_trunk(self.encoder.output_space.shape, self.convolutions)
        return nn.Sequential(copy.deepcopy(self.encoder), *trunk), features

    def dense(self, inputs: int, widths: Sequence[int], outputs: int) -> nn.Sequential:
        # The output layer draws its weights first. Another order would change every seed's run.
        (last,) = dense_layers([inputs, *widths][-1], (), False, outputs)
        return nn.Sequential(*dense_layers(inputs, widths, self.layer_norm), last)


class Actor(nn.Module):
    """μ(s). With `repetitions`, its first layer also feeds a branch of that many logits."""

    def __init__(self, layers: Layers, actions: spaces.Box, repetitions: int = 0) -> None:
        super().__init__()
        self.box = ActionBox(actions)
        self.trunk, features = layers.trunk()
        shared, separate = layers.hidden[:1], layers.hidden[1:]
        self.trunk.extend(dense_layers(features, shared, layers.layer_norm))
        features = [features, *shared][-1]
        self.action = layers.dense(features, separate, self.box.size)
        if repetitions:
            self.repetition = layers.dense(features, separate, repetitions)

    def forward(self, observations: Tensor) -> Tensor:
        return self.box.from_unit(self.action(self.trunk(observations)).tanh())

    def with_logits(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        features = self.trunk(observations)
        return self.box.from_unit(self.action(features).tanh()), self.repetition(features)


class Critic(nn.Module):
    """Observations and actions in, `outputs` values for each pair out."""

    def __init__(self, layers: Layers, actions: spaces.Box, outputs: int, scale: float) -> None:
        super().__init__()
        self.box, self.scale = ActionBox(actions), scale
        self.trunk, features = layers.trunk()
        self.head = layers.dense(features + self.box.size, layers.hidden, outputs)

    def forward(self, observations: Tensor, actions: Tensor) -> Tensor:
        inputs = torch.cat([self.trunk(observations), self.box.to_unit(actions)], dim=1)
        return self.scale * self.head(inputs)
