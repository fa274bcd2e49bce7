"""A Q-network with an LSTM between its trunk and its head."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from rlcourse.networks.encoder import Encoder
from rlcourse.networks.layers import (
    Convolutions,
    check_weights_fit,
    convolutional_trunk,
    dense_layers,
)
from rlcourse.networks.q import DuelingHead


class RecurrentQNetwork(nn.Module):
    """Sequences (B, T, …) and LSTM states (B, 2, units) in; values (B, T, A) and states out."""

    def __init__(
        self,
        encoder: Encoder,
        convolutions: Convolutions | None,
        hidden: Sequence[int],
        layer_norm: bool,
        units: int,
        actions: int,
        dueling: Callable | None,
        scale: float,
    ) -> None:
        super().__init__()
        self.encoder, self.scale = encoder, scale
        self.trunk, features = convolutional_trunk(encoder.output_space.shape, convolutions)
        self.trunk.extend(dense_layers(features, hidden, layer_norm))
        inputs = [features, *hidden][-1]
        check_weights_fit(units * (4 * (inputs + units) + actions))
        self.lstm = nn.LSTM(inputs, units, batch_first=True)
        self.head: nn.Module = nn.Linear(units, actions)
        if dueling:
            self.head = DuelingHead(nn.Linear(units, 1), self.head, dueling)

    def forward(self, observations: Tensor, state: Tensor | None = None) -> tuple[Tensor, Tensor]:
        sequences = observations.shape[:2]
        features = self._features(observations.flatten(0, 1)).unflatten(0, sequences)
        if state is None:
            state = features.new_zeros(len(features), 2, self.lstm.hidden_size)
        outputs, h, c = self._recur(features, *state.unbind(dim=1))
        q = self.scale * self.head(outputs.flatten(0, 1)).unflatten(0, sequences)
        return q, torch.stack([h, c], dim=1)

    def _recur(self, features: Tensor, h: Tensor, c: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        if features.shape[1] == 1:  # acting: the whole layer would spend longer setting up
            h, c = torch.lstm_cell(features[:, 0], (h, c), *self.lstm.parameters())
            return h[:, None], h, c
        self.lstm.flatten_parameters()  # cuDNN wants one block, which a copied network has lost
        outputs, (h, c) = self.lstm(features, (h[None].contiguous(), c[None].contiguous()))
        return outputs, h[0], c[0]

    def _features(self, observations: Tensor) -> Tensor:
        if observations.ndim < 3 or len(observations) == 1 or observations.device.type != "cpu":
            return self.trunk(self.encoder(observations))
        # Under flicker half the images are blank, and one pass through the trunk serves them all.
        lit = observations.flatten(1).amax(dim=1).ne(0) | observations.flatten(1).amin(dim=1).ne(0)
        distinct = torch.cat([torch.zeros_like(observations[:1]), observations[lit]])
        return self.trunk(self.encoder(distinct)).index_select(0, lit.cumsum(0) * lit)
