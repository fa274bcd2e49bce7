"""NEC (Pritzel et al., 2017): an episodic memory whose keys are learned through its own lookups."""

from functools import cached_property
from typing import Annotated, Any, Literal

import numpy as np
import torch
from gymnasium import spaces
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt
from torch import nn

from rlcourse.agents.base import Clock, Step
from rlcourse.agents.configs import IMAGES, OUR_NETWORK, NetworkConfig, ReplayConfig, Widths
from rlcourse.agents.descent import Descent
from rlcourse.agents.episodic import EpisodicAgent, EpisodicConfig
from rlcourse.agents.optimizers import rmsprop_inside
from rlcourse.memory import Batch, Dictionary, Replay
from rlcourse.networks import convolutional_trunk, dense_layers, own_head, predict


class NECConfig(EpisodicConfig, ReplayConfig, NetworkConfig):
    key_size: PositiveInt = 128
    """Numbers in a key."""
    k: PositiveInt = 50
    """Neighbours in a lookup."""
    kernel: Literal["mean", "mean_idw"] = "mean_idw"
    """ "mean_idw" weighs by 1 / (squared distance + kernel_delta). "mean" leaves keys untrained."""
    n_step: PositiveInt | Literal["all"] = 100
    """Real rewards in each return before it bootstraps, or "all"."""
    memory_size: PositiveInt = 500_000
    """Entries for each action. When it is full, the least recently used goes."""
    hidden: Widths = ()
    """The widths of dense layers before the key, as a list."""
    first_padding: Annotated[NonNegativeInt, IMAGES, OUR_NETWORK] = 0
    """Zeros added around an image for the first convolution."""
    write_rate: Annotated[float, Field(gt=0, le=1)] = 0.1
    """α: the fraction of the way that a repeated state's value moves towards its new return."""
    freeze_network: bool = False
    """Keep the network's starting weights. Without key_gradients too, no key ever changes."""
    key_gradients: bool = True
    """Let gradients move the stored keys."""
    value_gradients: bool = True
    """Let gradients move the stored values."""
    memory_optimizer: Literal["sgd", "rmsprop_inside"] = "sgd"
    """For stored keys and values: "sgd", or "rmsprop_inside" with the network's constants."""
    memory_lr: PositiveFloat = 1e-2
    """The learning rate of stored keys and values."""
    optimizer_eps: PositiveFloat = 1e-8
    """The constant added to the denominator of both optimisers."""
    rmsprop_decay: Annotated[float, Field(ge=0, lt=1)] = 0.95
    """The decay of RMSprop's running mean of squared gradients, in both optimisers."""


class NEC(EpisodicAgent):
    Config = NECConfig
    config: NECConfig
    trusts_a_match = has_fixed_shapes = False
    policy_attributes = "network", "updates"
    network_names = ("network",)

    def setup(self) -> None:
        super().setup()
        self.network = self.build_network().to(self.device)
        if self.config.freeze_network:
            self.network.requires_grad_(False)
        self.updates = 0

    def key(self, observation: Any) -> np.ndarray:
        return predict(self.network, observation, self.observation_space, self.device)

    def merge(self, stored: float, new: float) -> float:
        return stored + self.config.write_rate * (new - stored)

    def also_kept(self, step: Step) -> dict[str, Any]:
        return {**super().also_kept(step), "observation": step.observation}

    def write(self, episode: dict[str, np.ndarray], last: Step) -> np.ndarray:
        returns = super().write(episode, last)
        following = [*episode["observation"][1:], last.next_observation]
        columns = episode["observation"], episode["action"], returns, following, episode["first"]
        for observation, action, total, next_observation, first in zip(*columns, strict=True):
            # G stands in the reward's place, as a whole target with nothing left to add.
            self.replay.add(observation, action, total, next_observation, True, first)
        return returns

    def update(self, clock: Clock) -> dict[str, float]:
        config, metrics = self.config, super().update(clock)
        if config.update_is_due(clock.step) and self.replay.filled:
            metrics |= self.learn(self.replay.sample(config.batch_size, self.rng), clock)
        return metrics

    def learn(self, batch: Batch, clock: Clock) -> dict[str, float]:
        """Take one step down the mean of (Q(s,a) − G)², for the network and the neighbours."""
        with self.mode(training=True):
            queries = self.network(batch.observation)
        config, errors, used = self.config, [], []
        for action in batch.action.unique().tolist():
            rows, dictionary = batch.action == action, self.memory[action]
            h = queries[rows]
            slots, _ = dictionary.nearest(h.detach().cpu().numpy(), config.k)
            keys, values = (
                torch.from_numpy(dictionary[column][slots]).to(self.device).requires_grad_()
                for column in ("keys", "values")
            )
            distances = (keys - h[:, None]).square().sum(dim=2)
            q = self.rules["episodic_q"](distances, values, config.kernel, config.kernel_delta)
            errors.append(q - batch.reward[rows])
            used.append((dictionary, slots, keys, values))
        leaves = [leaf for *_, keys, values in used for leaf in (keys, values)]
        metrics = self.descent.step(torch.cat(errors).square().mean(), clock.step, also=leaves)
        for dictionary, slots, keys, values in used:
            dictionary.touch(slots)
            if config.key_gradients:
                self.descend(dictionary, "keys", slots, keys.grad)
            if config.value_gradients:
                self.descend(dictionary, "values", slots, values.grad)
        self.updates += 1
        return metrics

    def descend(self, dictionary: Dictionary, column: str, slots: np.ndarray, grad: Any) -> None:
        """Move stored keys or values. Gradients are summed by slot, as queries share neighbours."""
        config, (distinct, rows) = self.config, np.unique(slots.ravel(), return_inverse=True)
        each = grad.flatten(0, 1).cpu()
        step = each.new_zeros(len(distinct), *each.shape[1:])
        step.index_add_(0, torch.from_numpy(rows), each)
        if config.memory_optimizer == "rmsprop_inside":
            squares = torch.from_numpy(dictionary[f"{column}_squares"][distinct])
            step = rmsprop_inside(step, squares, config.rmsprop_decay, config.optimizer_eps)
            dictionary[f"{column}_squares"][distinct] = squares.numpy()
        dictionary.shift(column, distinct, -config.memory_lr * step.numpy())

    def build_network(self) -> nn.Module:
        config = self.config
        encoder = config.build_encoder(self.observation_space)
        if self.own_network:
            keys = spaces.Box(-np.inf, np.inf, (config.key_size,))
            return nn.Sequential(encoder, own_head(self.own_network, encoder.output_space, keys))
        shape, convolutions = encoder.output_space.shape, config.trunk_convolutions
        trunk, features = convolutional_trunk(shape, convolutions, config.first_padding)
        dense = dense_layers(features, config.hidden, config.layer_norm, config.key_size)
        return nn.Sequential(encoder, *trunk, *dense)

    def extra_columns(self) -> dict[str, tuple]:
        if self.config.memory_optimizer == "sgd":
            return super().extra_columns()
        keys, values = ((self.config.key_size,), np.float32), ((), np.float32)
        return super().extra_columns() | {"keys_squares": keys, "values_squares": values}

    @cached_property
    def replay(self) -> Replay:
        size, both = self.config.replay_size, (self.observation_space, self.action_space)
        return Replay(size, *both, gamma=1, device=self.device, lanes=self.num_envs)

    @cached_property
    def descent(self) -> Descent:
        return Descent(self.network, self.config, self.own_optimizer)

    def gains_from_gpu(self) -> bool:
        return self.config.memory_size > 100_000 or super().gains_from_gpu()

    def memory_needed(self) -> dict[str, int]:
        return super().memory_needed() | self.config.bytes_needed(self, Replay)

    def training_parts(self) -> dict[str, Any]:
        return super().training_parts() | {"optimizer": self.descent, "replay": self.replay}
