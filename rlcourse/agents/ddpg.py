"""DDPG (Lillicrap et al., 2016): a critic values actions, and an actor climbs the critic."""

import copy
from functools import cached_property
from typing import Annotated, Any

import numpy as np
import torch
from gymnasium import spaces
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn.functional import mse_loss

from rlcourse.agents.base import Agent, Clock, Decision, Names, Step
from rlcourse.agents.batching import batched
from rlcourse.agents.configs import BatchSize, NetworkConfig, NStepConfig, Widths
from rlcourse.agents.descent import Descent, LearningRate
from rlcourse.errors import UsageError
from rlcourse.memory import Replay
from rlcourse.networks import Actor, Critic, Layers, as_batch, predict
from rlcourse.networks.encoder import LARGEST_REAL_BOUND


class DDPGConfig(NStepConfig, NetworkConfig):
    hidden: Widths = (400, 300)
    """The widths of the dense layers of each network, as a list."""
    lr: LearningRate = 1e-3
    """The critic's learning rate."""
    actor_lr: LearningRate = 1e-3
    """The actor's learning rate. It falls as lr does."""
    output_scale: PositiveFloat = 1.0
    """Multiplies the critic's output, so that large values do not need large weights."""
    tau: Annotated[float, Field(gt=0, le=1)] = 0.005
    """τ: the fraction of the way that the target networks move in each update."""
    action_noise: NonNegativeFloat = 0.1
    """σ: the standard deviation of exploration noise, as a fraction of half the action's range."""
    replay_size: PositiveInt = 1_000_000
    """Transitions kept."""
    batch_size: BatchSize = 256
    """Transitions in each update."""
    random_steps: NonNegativeInt = 1_000
    """Steps at the start in which actions are uniformly random."""
    update_every: PositiveInt = 1
    """Steps between updates."""


class DDPG(Agent):
    Config = DDPGConfig
    config: DDPGConfig
    action_space: spaces.Box
    policy_attributes: Names = "actor", "critic", "warming_up", "updates"
    training_attributes: Names = "replay", "target_actor", "actor_descent"
    training_attributes += "target_critic", "critic_descent"
    rule_names: Names = "ddpg_target", "actor_loss", "soft_update"
    network_names: Names = "actor", "critic", "target_actor", "target_critic"

    def setup(self) -> None:
        self._refuse_misfits()
        actor, critic = self.build_networks()
        self.actor, self.critic = actor.to(self.device), critic.to(self.device)
        self.target_actor = copy.deepcopy(self.actor).requires_grad_(False)
        self.target_critic = copy.deepcopy(self.critic).requires_grad_(False)
        self.warming_up, self.updates = self.config.random_steps > 0, 0

    def act(
        self, observation: Any, carry: Any, rng: np.random.Generator, explore: bool = True
    ) -> Decision:
        low, high = self.action_space.low, self.action_space.high
        if self.warming_up if explore else rng.random() < self.config.eval_epsilon:
            action = rng.uniform(low, high)
        else:
            spread = self.config.action_noise * (high - low) / 2 if explore else 0
            action = self.policy(observation) + spread * rng.standard_normal(low.shape)
        return Decision(np.array(np.clip(action, low, high), self.action_space.dtype))

    def observe(self, step: Step) -> None:
        self.replay.add(*step.transition, step.first)

    def update(self, clock: Clock) -> dict[str, float]:
        config = self.config
        self.warming_up = clock.step < config.random_steps
        if not config.update_is_due(clock.step):
            return {}
        with self.mode(training=True):
            return self.learn(clock)

    def learn(self, clock: Clock) -> dict[str, float]:
        """Fit the critic, move the actor uphill on it, and let both targets follow."""
        batch = self.replay.sample(self.config.batch_size, self.rng)
        fit = self.critic_descent.minimise(self.critic_loss, batch, clock.step)
        climb = self.actor_descent.minimise(self.actor_loss, batch, clock.step)
        self.move_targets()
        self.updates += 1
        return {**climb, **fit, "actor_loss": climb["loss"]}

    def critic_loss(self, batch: Any) -> dict[str, Tensor]:
        next_value = self.target_value(batch.next_observation)
        y = self.rules["ddpg_target"](batch.reward, batch.terminated, batch.discount, next_value)
        q = self.critic(batch.observation, batch.action)[:, 0]
        return {"loss": mse_loss(q, y), "q": q.detach().mean()}

    def actor_loss(self, batch: Any) -> dict[str, Tensor]:
        q = self.critic(batch.observation, self.actor(batch.observation))[:, 0]
        return {"loss": self.rules["actor_loss"](q)}

    @torch.no_grad()
    def target_value(self, observations: Tensor) -> Tensor:
        """Return Q̄(s, μ̄(s)), which stands where DQN has a maximum."""
        return self.target_critic(observations, self.target_actor(observations))[:, 0]

    @torch.no_grad()
    def move_targets(self) -> None:
        for target, online in (self.target_actor, self.actor), (self.target_critic, self.critic):
            for old, new in zip(target.parameters(), online.parameters(), strict=True):
                old.copy_(self.rules["soft_update"](old, new, self.config.tau))
            if not target.training:  # in eval mode, batch normalisation reads running statistics
                for statistic, latest in zip(target.buffers(), online.buffers(), strict=True):
                    statistic.copy_(latest)

    @batched
    def policy(self, observation: Any) -> np.ndarray:
        """Return μ(s), without noise. A batch of observations gives a row for each."""
        return predict(self.actor, observation, self.observation_space, self.device)

    def action_value(self, observation: Any, action: Any) -> Any:
        """Return Q(s, a), for one pair or for batches of equal length."""
        return self.ask(self.critic, observation, action)[..., 0]

    def value(self, observation: Any) -> float:
        return float(self.action_value(observation, self.policy(observation)))

    @torch.inference_mode()
    def ask(self, critic: Critic, observation: Any, action: Any) -> np.ndarray:
        """Run a critic on one observation and action, or on batches of them."""
        batch, single = as_batch(observation, self.observation_space, self.device)
        actions = torch.tensor(np.asarray(action, np.float32), device=self.device)
        shape = self.action_space.shape if single else (len(batch), *self.action_space.shape)
        if actions.shape != shape:
            raise UsageError(f"The actions should have shape {shape}, not {tuple(actions.shape)}.")
        values = critic(batch, actions).cpu().numpy()
        return values[0] if single else values

    def build_networks(self) -> tuple[Actor, Critic]:
        critic = Critic(self.layers, self.action_space, 1, self.config.output_scale)
        return Actor(self.layers, self.action_space), critic

    @property
    def layers(self) -> Layers:
        config = self.config
        encoder = config.build_encoder(self.observation_space)
        return Layers(encoder, config.trunk_convolutions, config.hidden, config.layer_norm)

    def _refuse_misfits(self) -> None:
        name, space = type(self).__name__, self.action_space
        if not isinstance(space, spaces.Box) or not np.issubdtype(space.dtype, np.floating):
            raise UsageError(
                f"{name} needs continuous actions, but this environment's are {space}. For "
                "Discrete actions use the preset 'dqn-cartpole', or choose an environment such as "
                "Pendulum-v1."
            )
        if float(np.abs([space.low, space.high]).max()) >= LARGEST_REAL_BOUND:
            raise UsageError(
                f"{name} keeps its actions between two bounds, but this environment's are "
                f"unbounded: {space}. Give its action_space a finite low and high."
            )
        if self.own_network:
            raise UsageError(
                f"{name} has an actor and a critic, so network= cannot stand for both. Set "
                f"hidden, or override build_networks in a subclass of rlcourse.agents.{name}."
            )

    @cached_property
    def replay(self) -> Any:
        size, gamma, n_step = self.config.replay_size, self.config.gamma, self.config.n_step
        both = self.observation_space, self.action_space
        return Replay(size, *both, gamma, n_step, self.device, lanes=self.num_envs)

    @cached_property
    def critic_descent(self) -> Descent:
        return Descent(self.critic, self.config, self.own_optimizer)

    @cached_property
    def actor_descent(self) -> Descent:
        config = self.config.model_copy(update={"lr": self.config.actor_lr})
        return Descent(self.actor, config, self.own_optimizer)

    def memory_needed(self) -> dict[str, int]:
        return self.config.bytes_needed(self, Replay)

    def load_policy_state(self, state: dict[str, Any]) -> None:
        super().load_policy_state(state)
        self.target_actor.load_state_dict(state["actor"])
        self.target_critic.load_state_dict(state["critic"])
