"""The greedy action for one image, in NumPy.

Between two steps of an emulator, torch's code has left the processor's caches, and a pass over one
image takes several times its arithmetic. NumPy rounds differently, so torch settles a close call.
"""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from torch import nn

from rlcourse.networks import QNetwork
from rlcourse.networks.q import DuelingHead

CLOSE_CALL = 3e-5  # far more than the difference in rounding
MOST_WEIGHTS = 400_000  # for larger products, NumPy would start threads of its own

Layer = Callable[[np.ndarray], np.ndarray]  # images are height × width × channels


def _encode(center: bool, differences: bool, scale: float, frames: np.ndarray) -> np.ndarray:
    x = frames.astype(np.float32)
    if center:
        x -= x.mean(axis=(-2, -1), keepdims=True)
    if differences:
        x[:-1] = x[1:] - x[:-1]
    x /= scale
    return np.ascontiguousarray(x.reshape(-1, *x.shape[-2:]).transpose(1, 2, 0))


def _convolve(stride: int, weight: np.ndarray, bias: np.ndarray, x: np.ndarray) -> np.ndarray:
    (height, width, channels), side = x.shape, weight.shape[-1]
    row, pixel = width * channels * x.itemsize, channels * x.itemsize
    rows, columns = (height - side) // stride + 1, (width - side) // stride + 1
    strides = stride * row, stride * pixel, row, x.itemsize
    patches = np.ndarray((rows, columns, side, side * channels), x.dtype, x, strides=strides)
    filters = weight.transpose(0, 2, 3, 1).reshape(len(weight), -1)
    return patches.reshape(rows, columns, -1) @ filters.T + bias


def _normalise(eps: float, weight: np.ndarray, bias: np.ndarray, x: np.ndarray) -> np.ndarray:
    x = x - x.sum() / len(x)
    return x * (weight / (x @ x / len(x) + eps) ** 0.5) + bias


def _in_numpy(module: Any) -> Layer:
    """It shares the module's weights, which the optimiser changes in place."""
    weights = [each.detach().numpy() for each in module.parameters()]
    match module:
        case nn.Conv2d():
            return partial(_convolve, module.stride[0], *weights)
        case nn.LayerNorm():
            return partial(_normalise, module.eps, *weights)
        case nn.Linear():
            return lambda x: weights[0] @ x + weights[1]
        case nn.ReLU():
            return lambda x: np.maximum(x, 0)
        case nn.Flatten():
            return lambda x: x.transpose(2, 0, 1).ravel()
        case nn.Sequential():
            layers = [_in_numpy(child) for child in module]
            return lambda x: reduce(lambda x, layer: layer(x), layers, x)
        case DuelingHead():  # a large V(s) can round two advantages to the same Q-value
            value, advantage = _in_numpy(module.value), _in_numpy(module.advantage)
            return lambda x: value(x) + (a := advantage(x)) - a.sum() / len(a)
    raise NotImplementedError(type(module).__name__)


def _unscaled_q(network: QNetwork) -> Layer:
    encoder, trunk, head = network.encoder, _in_numpy(network.trunk), _in_numpy(network.head)
    encode = partial(_encode, encoder.center, encoder.differences, float(encoder.scale))
    return lambda frames: head(trunk(encode(frames)))


def chooser(network: QNetwork, space: spaces.Space) -> Callable[[np.ndarray], int | None] | None:
    """None unless NumPy agrees with the network on a first image.

    Otherwise a function from an image to its greedy action, which declines a close call with None.
    """
    shape = space.shape or ()
    if len(shape) < 2 or sum(each.numel() for each in network.parameters()) > MOST_WEIGHTS:
        return None
    example = np.random.default_rng(0).integers(256, size=shape).astype(space.dtype)
    with torch.no_grad():
        expected = network(torch.from_numpy(example[None]))[0].numpy() / network.scale
    try:  # a learner may have edited the network's source
        q = _unscaled_q(network)
        if len(expected) < 2 or not np.allclose(q(example), expected, CLOSE_CALL, CLOSE_CALL):
            return None
    except Exception:
        return None

    def choose(observation: np.ndarray) -> int | None:
        values = q(observation).tolist()
        *_, second, best = sorted(values)
        is_clear = best - second > CLOSE_CALL * (1 + sum(map(abs, values)) / len(values))  # no NaN
        return values.index(best) if is_clear else None

    return choose
