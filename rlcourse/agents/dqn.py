"""DQN (Mnih et al., 2015), with Double, Dueling and n-step returns as independent switches."""

import copy
from collections.abc import Callable
from functools import cached_property
from typing import Any, Literal

import numpy as np
import torch
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn

from rlcourse import rules
from rlcourse.agents.base import Agent, Clock, Decision, Names, Step, count_actions
from rlcourse.agents.batching import batched
from rlcourse.agents.configs import EpsilonConfig, NetworkConfig, NStepConfig
from rlcourse.agents.descent import Descent
from rlcourse.errors import UsageError
from rlcourse.memory import Batch, Replay
from rlcourse.networks import QNetwork, own_head, predict, trunk_and_head
from rlcourse.networks.surgery import freeze_convolutions, output_names


class DQNConfig(EpsilonConfig, NStepConfig, NetworkConfig):
    double: bool = False
    """Let the online network choose the next action, and the target network value it."""
    dueling: bool = False
    """Give the network separate streams for value and advantage."""

    output_scale: PositiveFloat = 1.0
    """Multiplies the network's output. Below 1, Q-values start nearer 0 and jitter less."""
    freeze: NonNegativeInt = 0
    """How many convolutions, from the first on, keep their starting weights."""

    target_every: PositiveInt = 1_000
    """Steps between copies to the target network; 1 amounts to having none."""
    loss: Literal["huber", "squared"] = "huber"
    """ "huber" or "squared"."""
    reduction: Literal["mean", "sum"] = "mean"
    """How a batch's losses are combined: "mean" or "sum"."""


class DQN(Agent):
    """`self.rules` holds its equations by name, so that a learner's can take their place."""

    Config = DQNConfig
    config: DQNConfig
    policy_attributes: Names = "network", "epsilon", "updates"
    training_attributes: Names = "target_network", "replay"  # training_parts adds the optimiser
    rule_names: Names = "n_step_return", "td_loss", "epsilon_schedule", "transfer_weights"
    network_names: Names = "network", "target_network"

    def default_rules(self) -> dict[str, Callable]:  # adds those that depend on a switch
        switched: list[Callable] = [rules.double_target if self.config.double else rules.dqn_target]
        switched += [rules.dueling_q] if self.config.dueling else []
        return super().default_rules() | {rule.__name__: rule for rule in switched}

    def setup(self) -> None:
        self.actions = count_actions(self)
        self.network = self.build_network().to(self.device)
        freeze_convolutions(self.network, self.config.freeze)
        self.target_network = copy.deepcopy(self.network).requires_grad_(False)
        self.epsilon = self.epsilon_at(0)
        self.updates = 0

    def act(
        self, observation: Any, carry: Any, rng: np.random.Generator, explore: bool = True
    ) -> Decision:
        if rng.random() < (self.epsilon if explore else self.config.eval_epsilon):
            return Decision(int(rng.integers(self.actions)))
        return Decision(int(self.q_values(observation).argmax()))

    def observe(self, step: Step) -> None:
        self.replay.add(*step.transition, step.first)

    def update(self, clock: Clock) -> dict[str, float]:
        config, metrics = self.config, {}
        if config.update_is_due(clock.step) and (batch := self.sample()):
            metrics = self.learn(batch, clock)
        if clock.step % config.target_every == 0:
            self.target_network.load_state_dict(self.network.state_dict())
        self.epsilon = self.epsilon_at(clock.step)
        return {"epsilon": self.epsilon, **metrics}

    def sample(self) -> Batch | None:
        """Return the next batch to learn from, or None to wait for more data."""
        return self.replay.sample(self.config.batch_size, self.rng)

    def learn(self, batch: Batch, clock: Clock) -> dict[str, float]:
        """Take one gradient step that moves Q(s,a) towards the target y."""
        self.updates += 1
        with self.mode(training=True):
            return self.descent.minimise(self.batch_loss, batch, clock.step)

    def batch_loss(self, batch: Batch) -> dict[str, Tensor]:
        target = self.target(batch)
        q = self.network(batch.observation).gather(1, batch.action.unsqueeze(1)).view(-1)
        losses = self.rules["td_loss"](q, target, self.config.loss == "huber")
        loss = losses.sum() if self.config.reduction == "sum" else losses.mean()
        return {"loss": loss, "q": q.detach().mean()}

    @torch.no_grad()
    def target(self, batch: Batch) -> Tensor:
        reward, terminated, discount = batch.reward, batch.terminated, batch.discount
        next_q = self.target_network(batch.next_observation)
        if self.config.double:
            with self.mode(training=False):
                next_q_online = self.network(batch.next_observation)
            return self.rules["double_target"](reward, terminated, discount, next_q, next_q_online)
        return self.rules["dqn_target"](reward, terminated, discount, next_q)

    @batched
    def q_values(self, observation: Any) -> np.ndarray:
        """Return one value per action. A batch of observations gives a row for each."""
        return predict(self.network, observation, self.observation_space, self.device)

    def epsilon_at(self, step: int) -> float:
        return self.config.epsilon_at(step, self.rules["epsilon_schedule"])

    def start_from(self, source: "DQN", new_head: bool) -> None:
        """Take a trained agent's weights. The replay buffer, optimiser and ε all start afresh."""
        outputs = output_names(self.network) if new_head else set()
        old, fresh = source.network.state_dict(), self.network.state_dict()
        self.network.load_state_dict(self.rules["transfer_weights"](old, fresh, outputs))
        self.target_network.load_state_dict(self.network.state_dict())

    def build_network(self) -> QNetwork:
        config = self.config
        encoder = config.build_encoder(self.observation_space)
        if self.own_network:
            if config.dueling:
                raise UsageError("To use a network of your own, set dueling to false.")
            head = own_head(self.own_network, encoder.output_space, self.action_space)
            return QNetwork(encoder, nn.Identity(), head, config.output_scale)
        trunk, head = trunk_and_head(
            encoder.output_space.shape,
            self.actions,
            config.trunk_convolutions,
            config.hidden,
            config.layer_norm,
            self.rules.get("dueling_q"),
        )
        return QNetwork(encoder, trunk, head, config.output_scale)

    # Built on first use, because an agent that is loaded only to play needs neither.

    @cached_property
    def replay(self) -> Replay:
        return Replay(
            self.config.replay_size,
            self.observation_space,
            self.action_space,
            self.config.gamma,
            self.config.n_step,
            self.device,
            self.rules["n_step_return"],
            self.num_envs,
        )

    @cached_property
    def descent(self) -> Descent:
        return Descent(self.network, self.config, self.own_optimizer)

    def memory_needed(self) -> dict[str, int]:
        return self.config.bytes_needed(self, Replay)

    def load_policy_state(self, state: dict[str, Any]) -> None:
        super().load_policy_state(state)
        self.target_network.load_state_dict(state["network"])

    def training_parts(self) -> dict[str, Any]:
        return super().training_parts() | {"optimizer": self.descent}
