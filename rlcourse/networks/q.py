"""Networks with one value per action: an encoder, a trunk and a head."""

from collections.abc import Callable, Sequence

import torch
from gymnasium import spaces
from torch import Tensor, nn

from rlcourse.errors import UsageError
from rlcourse.networks.encoder import Encoder
from rlcourse.networks.layers import Convolutions, convolutional_trunk, dense_layers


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
    """Build both. The head has the last hidden layer, so each dueling stream gets its own."""
    trunk, features = convolutional_trunk(shape, convolutions)
    trunk.extend(dense_layers(features, hidden[:-1], layer_norm))
    inputs = [features, *hidden[:-1]][-1]

    def stream(outputs: int) -> nn.Module:
        return nn.Sequential(*dense_layers(inputs, hidden[-1:], layer_norm, outputs))

    head = DuelingHead(stream(1), stream(actions), dueling) if dueling else stream(actions)
    return trunk, head


def own_head(build: Callable, inputs: spaces.Box, action_space: spaces.Space) -> nn.Module:
    """Build a learner's network, and try it once so that a wrong shape shows before training."""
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
            f"{'keys' if isinstance(action_space, spaces.Box) else 'Q-values'} "
            f"of shape {wanted}, but {outcome}."
        )
    return head.train()
