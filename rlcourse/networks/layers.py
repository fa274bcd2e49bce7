"""The stacks of layers that every agent's networks are built from."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from rlcourse.errors import UsageError, require_memory

Convolutions = Sequence[tuple[int, int, int]]  # filters, kernel size, stride

NATURE_CONVOLUTIONS = ((32, 8, 4), (64, 4, 2), (64, 3, 1))
SMALLEST_NATURE_IMAGE = 36
BYTES_PER_WEIGHT = 20  # in a network, its target, its gradients, and Adam's two moments


def check_weights_fit(count: int) -> None:
    advice = "Lower hidden, convolutions, lstm_size or key_size, or use smaller spaces."
    require_memory(count * BYTES_PER_WEIGHT, "This agent has too many weights. They", advice)


class Convolution(nn.Conv2d):
    """Keeps the channel as the last axis in memory, which is faster."""

    def forward(self, input: Tensor) -> Tensor:
        if input.is_cpu and input.ndim == 4 and 1 < input.shape[1] < 8 and input.is_contiguous():
            # With so few channels torch's own reordering is slow, and it would do it twice.
            input = torch.stack(input.unbind(1), dim=3).permute(0, 3, 1, 2)
        return super().forward(input)


def convolutional_trunk(
    shape: Sequence[int], convolutions: Convolutions | None, first_padding: int = 0
) -> tuple[nn.Sequential, int]:
    """Build convolutions with ReLUs, and count their flattened outputs. Vectors pass through."""
    if len(shape) == 1:
        return nn.Sequential(), shape[0]
    channels, height, width = shape
    if convolutions is None:
        side = min(height, width)
        small = ((16, min(3, side), 1),)
        convolutions = NATURE_CONVOLUTIONS if side >= SMALLEST_NATURE_IMAGE else small
    layers: list[nn.Module] = []
    for filters, kernel, stride in convolutions:
        padding = 0 if layers else first_padding
        height, width = height + 2 * padding, width + 2 * padding
        if kernel > min(height, width):
            raise UsageError(
                f"A {shape[1]}×{shape[2]} image is too small for the convolutions "
                f"{[list(layer) for layer in convolutions]}. Set convolutions to 'auto', "
                "or use smaller kernels and strides."
            )
        layers += [_convolution(channels, filters, kernel, stride, padding), nn.ReLU(inplace=True)]
        channels = filters
        height, width = (height - kernel) // stride + 1, (width - kernel) // stride + 1
    return nn.Sequential(*layers, nn.Flatten()), channels * height * width


def _convolution(channels: int, filters: int, kernel: int, stride: int, padding: int) -> nn.Conv2d:
    check_weights_fit(channels * filters * kernel**2)
    layer = Convolution(channels, filters, kernel, stride, padding)
    # With torch's own start, the biases drown out a ball that covers a pixel or two.
    weight = nn.init.kaiming_normal_(layer.weight.data)
    nn.init.zeros_(layer.get_parameter("bias"))
    layer.weight.data = weight.contiguous(memory_format=torch.channels_last)
    return layer


def dense_layers(
    inputs: int, widths: Sequence[int], layer_norm: bool, outputs: int = 0
) -> list[nn.Module]:
    """Build a dense layer with a ReLU for each width, and then any output layer."""
    sizes, layers = [inputs, *widths], list[nn.Module]()
    check_weights_fit(sum(before * after for before, after in pairwise([*sizes, outputs])))
    for before, width in pairwise(sizes):
        norm = [nn.LayerNorm(width)] if layer_norm else []
        layers += [nn.Linear(before, width), *norm, nn.ReLU()]
    return [*layers, nn.Linear(sizes[-1], outputs)] if outputs else layers
