"""From observations, as environments give them, to the floats that a network reads."""

import math
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn

from rlcourse.errors import UsageError

LARGEST_REAL_BOUND = 1e6  # some environments write "unbounded" as a huge number


def is_bytes(space: spaces.Space) -> bool:
    return isinstance(space, spaces.Box) and space.dtype == np.uint8 and space.high.max() == 255


def as_batch(observation: Any, space: spaces.Space, device: torch.device) -> tuple[Tensor, bool]:
    """Make one observation or several a batch on `device`, and say whether it was one."""
    given = np.asarray(observation)
    batch = given.astype(np.float32) if given.dtype == np.float64 else given.copy()  # as MPS needs
    single = batch.shape == space.shape
    if not single and batch.shape[1:] != space.shape:
        raise UsageError(f"This agent's observations have shape {space.shape}, not {batch.shape}.")
    return torch.from_numpy(batch[None] if single else batch).to(device), single


@torch.inference_mode()
def predict(
    network: nn.Module, observation: Any, space: spaces.Space, device: torch.device
) -> np.ndarray:
    """Return a network's outputs for one observation, or a row for each of several."""
    batch, single = as_batch(observation, space, device)
    outputs = network(batch).cpu().numpy()
    return outputs[0] if single else outputs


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
        elif is_bytes(space):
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
        if observations.ndim == 2:
            return observations.float() / self.scale
        x = observations.to(torch.float32, copy=True)
        if self.center:
            x -= x.mean(dim=(-2, -1), keepdim=True)
        if self.differences:
            x[:, :-1] = x[:, 1:] - x[:, :-1]
        x /= self.scale
        return x.flatten(1, -3)  # history × colours become the channels
