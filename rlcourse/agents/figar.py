"""FiGAR (Sharma et al., 2017) on DDPG: the actor also draws how often to repeat its action.

The paper's critic takes the repetition as an input vector. It is then trained on one-hot vectors
and asked about soft ones, which biases it, so ours has an output for each repetition instead.
"""

from functools import cached_property
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat
from torch import Tensor
from torch.nn.functional import mse_loss

from rlcourse import rules
from rlcourse.agents.base import Clock, Decision, Step
from rlcourse.agents.batching import batched
from rlcourse.agents.configs import SkipLength
from rlcourse.agents.ddpg import DDPG, DDPGConfig
from rlcourse.memory import Hold, Skip, SkipBatch, SkipReplay
from rlcourse.networks import Actor, Critic, as_batch
from rlcourse.settings import Fraction


class FiGARConfig(DDPGConfig):
    n_step: Annotated[int, Field(ge=1, le=1)] = 1
    """Always 1, because each of FiGAR's targets covers one repetition."""
    max_skip: SkipLength = 20
    """J: the most steps that an action is repeated for."""
    skip_epsilon: Fraction = 0.1
    """The probability of a uniformly random repetition in training."""
    entropy_bonus: NonNegativeFloat = 0.0
    """The actor's reward for keeping its repetitions varied."""
    decision_cost: NonNegativeFloat = 0.0
    """What the agent learns to pay for each decision. Reported returns leave it out."""


class FiGAR(DDPG):
    Config = FiGARConfig
    config: FiGARConfig
    holds_actions = True
    training_attributes = ("hold",)
    rule_names = ("figar_value",)

    def setup(self) -> None:
        super().setup()
        self.hold = Hold()

    def act(
        self, observation: Any, carry: Any, rng: np.random.Generator, explore: bool = True
    ) -> Decision:
        action = super().act(observation, carry, rng, explore).action
        uniform = explore and (self.warming_up or rng.random() < self.config.skip_epsilon)
        chances = None if uniform else self.repetition_chances(observation)  # blind to the action
        return Decision(action, hold=1 + int(rng.choice(self.config.max_skip, p=chances)))

    def observe(self, step: Step) -> None:
        """Store one transition for each decision, once its repetition is over."""
        self.hold.add(step.observation, step.reward, step.held)
        if step.held == step.decision.hold or step.terminated or step.truncated:
            gamma = self.config.gamma
            total = rules.discounted_returns(self.hold.rewards, gamma)[0]
            length = step.decision.hold if step.terminated else step.held
            reward = total - self.config.decision_cost
            skip = Skip(self.hold.observations[0], length, reward, gamma**step.held)
            self.replay.add(skip, step.decision.action, step.terminated, step.next_observation)

    def learn(self, clock: Clock) -> dict[str, float]:
        return super().learn(clock) if len(self.replay) else {}

    def critic_loss(self, batch: SkipBatch) -> dict[str, Tensor]:
        next_value = self.target_value(batch.next_observation)
        y = self.rules["ddpg_target"](batch.reward, batch.terminated, batch.discount, next_value)
        q = self.critic(batch.observation, batch.action).gather(1, batch.length[:, None] - 1)[:, 0]
        return {"loss": mse_loss(q, y), "q": q.detach().mean()}

    def actor_loss(self, batch: SkipBatch) -> dict[str, Tensor]:
        action, logits = self.actor.with_logits(batch.observation)
        value = self.rules["figar_value"](logits, self.critic(batch.observation, action))
        entropy = -(logits.softmax(dim=1) * logits.log_softmax(dim=1)).sum(dim=1)
        loss = self.rules["actor_loss"](value + self.config.entropy_bonus * entropy)
        return {"loss": loss, "entropy": entropy.detach().mean()}

    @torch.no_grad()
    def target_value(self, observations: Tensor) -> Tensor:
        action, logits = self.target_actor.with_logits(observations)
        return self.rules["figar_value"](logits, self.target_critic(observations, action))

    @batched
    @torch.inference_mode()
    def repetition_chances(self, observation: Any) -> np.ndarray:
        """Return p(s), the probabilities of repeating the action for 1, 2, … J steps."""
        batch, single = as_batch(observation, self.observation_space, self.device)
        chances = self.actor.with_logits(batch)[1].cpu().double().softmax(dim=1).numpy()
        return chances[0] if single else chances

    def action_value(self, observation: Any, action: Any) -> Any:
        q = self.ask(self.critic, observation, action)
        return (self.repetition_chances(observation) * q).sum(axis=-1)

    def build_networks(self) -> tuple[Actor, Critic]:
        lengths, scale = self.config.max_skip, self.config.output_scale
        actor = Actor(self.layers, self.action_space, repetitions=lengths)
        return actor, Critic(self.layers, self.action_space, outputs=lengths, scale=scale)

    @cached_property
    def replay(self) -> SkipReplay:
        size = self.config.replay_size
        return SkipReplay(size, self.observation_space, self.action_space, self.device)

    def memory_needed(self) -> dict[str, int]:
        return self.config.bytes_needed(self, SkipReplay)
