"""MFEC (Blundell et al., 2016): fixed random keys, and the best return ever seen from a state."""

import math
from typing import Any

import numpy as np
import torch

from rlcourse.agents.base import Step
from rlcourse.agents.episodic import EpisodicAgent, EpisodicConfig
from rlcourse.errors import UsageError
from rlcourse.networks import Encoder, as_batch
from rlcourse.networks.layers import check_weights_fit
from rlcourse.settings import Fraction


class MFECConfig(EpisodicConfig):
    gamma: Fraction = 1.0
    """The discount per step."""


class MFEC(EpisodicAgent):
    Config = MFECConfig
    trusts_a_match = True
    policy_attributes = ("projection",)

    def setup(self) -> None:
        if self.own_network or self.own_optimizer:
            raise UsageError("MFEC has no network or optimizer. Use the preset 'nec-cartpole'.")
        super().setup()
        self.encoder, key_size = Encoder(self.observation_space), self.config.key_size
        inputs = math.prod(self.encoder.output_space.shape)
        check_weights_fit(key_size * inputs)
        self.projection = torch.randn(key_size, inputs) / math.sqrt(key_size)

    def key(self, observation: Any) -> np.ndarray:
        batch, single = as_batch(observation, self.observation_space, self.projection.device)
        keys = (self.encoder(batch).flatten(1) @ self.projection.T).numpy()
        return keys[0] if single else keys

    def merge(self, stored: float, new: float) -> float:
        return max(stored, new)

    def value_after(self, last: Step) -> float:
        return 0.0  # also at a time limit: the maximum in `merge` would keep a guess for ever
