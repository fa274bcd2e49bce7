"""Networks: observations are encoded as floats, pass through a trunk, and end in a head."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn

from rlcourse.errors import UsageError

Convolutions = Sequence[tuple[int, int, int]]  # filters, kernel size, stride

NATURE_CONVOLUTIONS = ((32, 8, 4), (64, 4, 2), (64, 3, 1))
SMALLEST_NATURE_IMAGE = 36
LARGEST_REAL_BOUND = 1e6  # some tasks write "unbounded" as a huge number


class Encoder(nn.Module):
    """Stored observations to floats. Acting and learning share it, so they scale pixels alike."""

    def __init__(
        self,
        space: spaces.Space,
        pixel_scale: float = 255.0,
        center_pixels: bool = False,
        frame_differences: bool = False,
        scale_by_bounds: bool = False,
    ) -> None:
        super().__init__()
        self.states, self.center, self.differences = 0, False, False
        scale: float | np.ndarray = 1.0
        shape = space.shape or ()
        if isinstance(space, spaces.Discrete):
            self.states = int(space.n)
            shape = (self.states,)
        elif isinstance(space, spaces.Box) and space.dtype == np.uint8 and space.high.max() == 255:
            scale = pixel_scale if len(shape) > 1 else 255.0
        elif isinstance(space, spaces.Box) and scale_by_bounds:
            bound = np.maximum(np.abs(space.low.astype(float)), np.abs(space.high))
            scale = np.where((bound > 0) & (bound < LARGEST_REAL_BOUND), bound, 1)
        self.scale: Tensor
        self.register_buffer("scale", torch.tensor(scale, dtype=torch.float32), persistent=False)
        if len(shape) > 1:
            self.center, self.differences = center_pixels, frame_differences
            shape = (math.prod(shape[:-2]), *shape[-2:])
        self.output_space = spaces.Box(-np.inf, np.inf, shape, np.float32)

    def forward(self, observations: Tensor) -> Tensor:
        if self.states:
            return nn.functional.one_hot(observations.long(), self.states).float()
        x = observations.to(torch.float32, copy=True)
        if self.center:
            x -= x.mean(dim=(-2, -1), keepdim=True)
        if self.differences:
            x[:, :-1] = x[:, 1:] - x[:, :-1]
        x /= self.scale
        return x.flatten(1, -3) if x.ndim > 2 else x  # history × colours become the channels


def convolutional_trunk(
    shape: Sequence[int], convolutions: Convolutions | None
) -> tuple[nn.Sequential, int]:
    """Convolutions with ReLUs, flattened, and the size of their output. Vectors pass through."""
    if len(shape) == 1:
        return nn.Sequential(), shape[0]
    channels, height, width = shape
    if convolutions is None:
        side = min(height, width)
        small = ((16, min(3, side), 1),)
        convolutions = NATURE_CONVOLUTIONS if side >= SMALLEST_NATURE_IMAGE else small
    layers: list[nn.Module] = []
    for filters, kernel, stride in convolutions:
        if kernel > min(height, width):
            raise UsageError(
                f"A {shape[1]}×{shape[2]} image is too small for the convolutions "
                f"{[list(layer) for layer in convolutions]}. Set convolutions to 'auto', "
                "or use smaller kernels and strides."
            )
        layers += [_convolution(channels, filters, kernel, stride), nn.ReLU(inplace=True)]
        channels = filters
        height, width = (height - kernel) // stride + 1, (width - kernel) // stride + 1
    return nn.Sequential(*layers, nn.Flatten()), channels * height * width


def _convolution(channels: int, filters: int, kernel: int, stride: int) -> nn.Conv2d:
    layer = nn.Conv2d(channels, filters, kernel, stride)
    # With torch's own start, the biases drown out a ball that covers a pixel or two.
    weight = nn.init.kaiming_normal_(layer.weight.data)
    nn.init.zeros_(layer.get_parameter("bias"))
    layer.weight.data = weight.contiguous(memory_format=torch.channels_last)  # faster on a CPU
    return layer


def dense_layers(inputs: int, widths: Sequence[int], layer_norm: bool) -> list[nn.Module]:
    layers: list[nn.Module] = []
    for width in widths:
        norm = [nn.LayerNorm(width)] if layer_norm else []
        layers += [nn.Linear(inputs, width), *norm, nn.ReLU()]
        inputs = width
    return layers


class DuelingHead(nn.Module):
    """Two streams on the same features: one for V(s) and one for A(s,·)."""

    def __init__(self, value: nn.Module, advantage: nn.Module, combine: Callable) -> None:
        super().__init__()
        self.value, self.advantage, self.combine = value, advantage, combine

    def forward(self, features: Tensor) -> Tensor:
        return self.combine(self.value(features), self.advantage(features))


class QNetwork(nn.Module):
    """Observations in, one value per action out."""

    def __init__(self, encoder: Encoder, trunk: nn.Module, head: nn.Module, scale: float) -> None:
        super().__init__()
        self.encoder, self.trunk, self.head, self.scale = encoder, trunk, head, scale

    def forward(self, observations: Tensor) -> Tensor:
        return self.scale * self.head(self.trunk(self.encoder(observations)))


def trunk_and_head(
    shape: Sequence[int],
    actions: int,
    convolutions: Convolutions | None,
    hidden: Sequence[int],
    layer_norm: bool,
    dueling: Callable | None,
) -> tuple[nn.Module, nn.Module]:
    """The head starts at the last hidden layer, so that each dueling stream has one of its own."""
    trunk, features = convolutional_trunk(shape, convolutions)
    trunk.extend(dense_layers(features, hidden[:-1], layer_norm))
    sizes = [features, *hidden]

    def stream(outputs: int) -> nn.Module:
        last_hidden = dense_layers(sizes[-2], hidden[-1:], layer_norm) if hidden else []
        return nn.Sequential(*last_hidden, nn.Linear(sizes[-1], outputs))

    head = DuelingHead(stream(1), stream(actions), dueling) if dueling else stream(actions)
    return trunk, head


def own_head(build: Callable, inputs: spaces.Box, action_space: spaces.Space) -> nn.Module:
    """A learner's network, tried once so that a misfit shows before training."""
    head = build(inputs, action_space)
    given, wanted = (2, *inputs.shape), (2, spaces.flatdim(action_space))
    try:
        with torch.no_grad():
            outcome = f"it returned shape {tuple(head.cpu().eval()(torch.zeros(given)).shape)}"
    except (AttributeError, RuntimeError) as error:
        outcome = f"it failed with: {error}"
    if not outcome.endswith(f"shape {wanted}"):
        raise UsageError(
            f"Your network must be a torch.nn.Module that maps a batch of shape {given} to "
            f"Q-values of shape {wanted}, but {outcome}."
        )
    return head
