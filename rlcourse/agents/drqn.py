"""DRQN (Hausknecht and Stone, 2015): DQN with an LSTM, trained on windows of episodes."""

# DRQN swaps DQN's network, replay buffer and batch together, which mypy cannot see is consistent.
# mypy: disable-error-code="override,assignment"

from functools import cached_property
from typing import Any, Literal

import numpy as np
import torch
from pydantic import PositiveInt
from torch import Tensor

from rlcourse import rules
from rlcourse.agents.base import Decision, Step
from rlcourse.agents.batching import batched
from rlcourse.agents.configs import BatchSize, Widths
from rlcourse.agents.dqn import DQN, DQNConfig
from rlcourse.errors import UsageError
from rlcourse.memory import SequenceReplay, Windows
from rlcourse.memory.devices import to_device
from rlcourse.networks import RecurrentQNetwork, as_batch


class DRQNConfig(DQNConfig):
    double: bool = True
    """Let the online network choose the next action, and the target network value it."""
    hidden: Widths = ()
    """The widths of dense layers before the LSTM, as a list."""
    batch_size: BatchSize = 32
    """Windows in each update, each from another episode. Learning waits for that many."""
    lstm_size: PositiveInt = 512
    """Units in the LSTM."""
    window: PositiveInt = 10
    """Consecutive steps in a window. Gradients reach no further back."""
    start_state: Literal["stored", "zero"] = "stored"
    """A window's first hidden state: "stored" when the agent acted, or "zero"."""


class DRQN(DQN):
    """The carry is the LSTM's state: its output h and its cell c, as an array of two rows."""

    Config = DRQNConfig
    config: DRQNConfig
    network: RecurrentQNetwork
    has_fixed_shapes = False
    rule_names = ("masked_mean",)

    def act(
        self, observation: Any, carry: Any, rng: np.random.Generator, explore: bool = True
    ) -> Decision:
        q, state = self.advance(observation, carry)  # also before a random action
        random = rng.random() < (self.epsilon if explore else self.config.eval_epsilon)
        action = rng.integers(self.actions) if random else q.argmax()
        return Decision(int(action), carry=state, extras=carry)

    def observe(self, step: Step) -> None:
        before = step.decision.extras
        state = 0 if before is None or self.config.start_state == "zero" else before
        self.replay.add(*step.transition, step.truncated, step.first, state)

    def sample(self) -> Windows | None:
        config = self.config
        if not self.replay.ready(config.batch_size):
            return None
        return self.replay.sample(config.batch_size, config.window, self.rng)

    def batch_loss(self, batch: Windows) -> dict[str, Tensor]:
        """Compute the loss of the windows' real steps. Its gradient flows back through time."""
        every_q, _ = self.network(batch.observations, self.start_state(batch))
        q = every_q[:, :-1].gather(2, batch.action[:, :, None])[:, :, 0]
        target = self.window_target(batch, every_q)
        losses = self.rules["td_loss"](q.flatten(), target, self.config.loss == "huber")
        loss = self.rules["masked_mean"](losses.view_as(q), batch.mask)
        loss = loss * batch.mask.sum() if self.config.reduction == "sum" else loss
        return {"loss": loss, "q": rules.masked_mean(q.detach(), batch.mask)}

    @torch.no_grad()
    def window_target(self, batch: Windows, every_q: Tensor) -> Tensor:
        """Return DQN's target for each step of each window, flattened."""
        every_target_q, _ = self.target_network(batch.observations, self.start_state(batch))
        later = batch.next_index[:, :, None].expand(-1, -1, self.actions)
        next_q = every_target_q.gather(1, later).flatten(0, 1)
        next_q_online = every_q.gather(1, later).flatten(0, 1)
        outcome = batch.reward.flatten(), batch.terminated.flatten(), batch.discount.flatten()
        if self.config.double:
            return self.rules["double_target"](*outcome, next_q, next_q_online)
        return self.rules["dqn_target"](*outcome, next_q)

    def start_state(self, batch: Windows) -> Tensor | None:
        return batch.state if self.config.start_state == "stored" else None

    @batched
    @torch.inference_mode()
    def advance(self, observation: Any, carry: Any) -> Any:
        """Return the Q-values after one observation, and the new carry. A batch gives a list."""
        batch, single = as_batch(observation, self.observation_space, self.device)
        carries, before = [carry] if single else carry, None
        if known := [each for each in carries if each is not None]:
            blank = np.zeros_like(known[0])  # at the start of an episode
            before = to_device(np.array([blank if c is None else c for c in carries]), self.device)
        q, after = self.network(batch[:, None], before)
        rows = torch.cat([q[:, 0], after.flatten(1)], dim=1).cpu().numpy()  # a GPU is read once
        q_rows, states = rows[:, : self.actions], rows[:, self.actions :].reshape(after.shape)
        return (q_rows[0], states[0]) if single else list(zip(q_rows, states, strict=True))

    @torch.inference_mode()
    def remember(self, observation: Any, carry: Any = None) -> tuple[np.ndarray, np.ndarray]:
        """Return the Q-values after one observation or each of a sequence, and the last carry."""
        sequence, single = as_batch(observation, self.observation_space, self.device)
        before = None if carry is None else torch.tensor(carry, device=self.device)[None]
        q, after = (output[0].cpu().numpy() for output in self.network(sequence[None], before))
        return q[0] if single else q, after

    def q_values(self, observation: Any) -> np.ndarray:
        """Return one value per action. A batch is read as an episode, from its start."""
        return self.remember(observation)[0]

    def build_network(self) -> RecurrentQNetwork:
        config = self.config
        if self.own_network:
            raise UsageError(
                "A recurrent network cannot be passed as network=. Set convolutions, hidden and "
                "lstm_size, or override build_network in a subclass of rlcourse.agents.DRQN."
            )
        return RecurrentQNetwork(
            config.build_encoder(self.observation_space),
            config.trunk_convolutions,
            config.hidden,
            config.layer_norm,
            config.lstm_size,
            self.actions,
            self.rules.get("dueling_q"),
            config.output_scale,
        )

    @cached_property
    def replay(self) -> SequenceReplay:
        return SequenceReplay(
            self.config.replay_size,
            self.observation_space,
            self.action_space,
            self.config.gamma,
            self.config.n_step,
            (2, self.config.lstm_size) if self.config.start_state == "stored" else (0,),
            self.device,
            self.rules["n_step_return"],
            self.num_envs,
        )

    def memory_needed(self) -> dict[str, int]:
        config, needed = self.config, super().memory_needed()
        if config.start_state == "stored":
            needed["replay_size"] += 8 * config.lstm_size * config.replay_size
        return needed
