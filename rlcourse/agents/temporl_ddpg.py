"""TempoRL (Biedenkapp et al., 2021) on DDPG: a skip network says how long to repeat an action."""

from functools import cached_property
from typing import Any

import numpy as np
from pydantic import NonNegativeFloat
from torch import Tensor
from torch.nn.functional import mse_loss

from rlcourse.agents.base import Clock, Decision, Step
from rlcourse.agents.configs import SkipLength
from rlcourse.agents.ddpg import DDPG, DDPGConfig
from rlcourse.agents.descent import Descent
from rlcourse.memory import Hold, Replay, SkipBatch, SkipReplay
from rlcourse.networks import Critic
from rlcourse.settings import Fraction


class TempoRLDDPGConfig(DDPGConfig):
    max_skip: SkipLength = 20
    """J: the most steps that an action is repeated for."""
    skip_epsilon: Fraction = 0.1
    """The probability of a uniformly random skip in training."""
    decision_cost: NonNegativeFloat = 0.0
    """What a skip is credited for each decision that it saves. Reported returns leave it out."""


class TempoRLDDPG(DDPG):
    Config = TempoRLDDPGConfig
    config: TempoRLDDPGConfig
    holds_actions = True
    policy_attributes = ("skip_network",)
    training_attributes = "hold", "skip_replay", "skip_descent", "skip_rng"
    rule_names = ("skip_transitions",)
    network_names = ("skip_network",)

    def setup(self) -> None:
        super().setup()
        lengths, scale = self.config.max_skip, self.config.output_scale
        self.skip_network = Critic(self.layers, self.action_space, lengths, scale).to(self.device)
        self.hold = Hold()
        self.skip_rng = self.rng.spawn(1)[0]  # leaves DDPG's batches as they were

    def act(
        self, observation: Any, carry: Any, rng: np.random.Generator, explore: bool = True
    ) -> Decision:
        decision, config = super().act(observation, carry, rng, explore), self.config
        if config.max_skip == 1:
            return decision
        if explore and (self.warming_up or rng.random() < config.skip_epsilon):
            return decision._replace(hold=1 + int(rng.integers(config.max_skip)))
        values = self.skip_values(observation, decision.action)  # sees the action, noise and all
        return decision._replace(hold=1 + int(values.argmax()))

    def observe(self, step: Step) -> None:
        super().observe(step)  # DDPG learns from every single step, as before
        self.hold.add(step.observation, step.reward, step.held)
        for skip in self.hold.skips(
            self.rules["skip_transitions"],
            gamma=self.config.gamma,
            planned=step.decision.hold,
            terminated=step.terminated,
            cost=self.config.decision_cost,
        ):
            self.skip_replay.add(skip, step.decision.action, step.terminated, step.next_observation)

    def learn(self, clock: Clock) -> dict[str, float]:
        metrics = super().learn(clock)
        batch = self.skip_replay.sample(self.config.batch_size, self.skip_rng)
        fit = self.skip_descent.minimise(self.skip_loss, batch, clock.step)
        return {**metrics, "skip_loss": fit["loss"]}

    def skip_loss(self, batch: SkipBatch) -> dict[str, Tensor]:
        next_value = self.target_value(batch.next_observation)  # from DDPG, never from S itself
        y = self.rules["ddpg_target"](batch.reward, batch.terminated, batch.discount, next_value)
        every_length = self.skip_network(batch.observation, batch.action)
        value = every_length.gather(1, batch.length[:, None] - 1)[:, 0]
        return {"loss": mse_loss(value, y)}

    def skip_values(self, observation: Any, action: Any) -> np.ndarray:
        """Return S(s, a, j) for j = 1, 2, … J."""
        return self.ask(self.skip_network, observation, action)

    @cached_property
    def skip_replay(self) -> SkipReplay:
        size = self.config.replay_size
        return SkipReplay(size, self.observation_space, self.action_space, self.device)

    @cached_property
    def skip_descent(self) -> Descent:
        return Descent(self.skip_network, self.config, self.own_optimizer)

    def memory_needed(self) -> dict[str, int]:
        return self.config.bytes_needed(self, Replay, SkipReplay)
