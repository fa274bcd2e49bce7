"""What the loop and an agent say to each other."""

import copy
import math
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from gymnasium import spaces
from torch import nn

from rlcourse import rules
from rlcourse.agents.batching import Round
from rlcourse.errors import UsageError, nearest
from rlcourse.networks.modes import depends_on_mode
from rlcourse.settings import Fraction, Settings

SMALL_NETWORK = 100_000  # weights
Names = tuple[str, ...]


class Decision(NamedTuple):
    action: Any
    hold: int = 1  # steps to repeat this action for
    carry: Any = None  # handed to the next `act` of this episode
    extras: Any = None  # handed to `observe`


class Step(NamedTuple):
    """One environment step as the agent learns it: maybe clipped, maybe ended by a lost life."""

    observation: Any
    decision: Decision
    reward: float
    next_observation: Any
    terminated: bool
    truncated: bool
    first: bool  # the environment was reset just before this step
    held: int  # the step's place in the decision's repetition, from 1

    @property
    def transition(self) -> tuple[Any, Any, float, Any, bool]:
        """(s, a, r, s′, terminated), as a replay buffer takes them."""
        action = self.decision.action
        return self.observation, action, self.reward, self.next_observation, self.terminated


@dataclass
class Clock:
    """Steps taken and whole games finished since the run began, in all environments together."""

    step: int = 0
    episode: int = 0


class AgentConfig(Settings):
    gamma: Fraction = 0.99
    """The discount per step."""
    eval_epsilon: Fraction = 0.0
    """The probability of a random action in evaluation."""


class Agent(ABC):
    """An agent sees spaces and steps, never an environment. A subclass builds itself in `setup`."""

    Config: ClassVar[type[AgentConfig]]
    needs_states = False  # if so, observations of several discrete parts come as one number
    holds_actions = False  # if so, videos mark which steps were decisions
    has_fixed_shapes = True  # in its update, which can then be replayed as a CUDA graph
    policy_attributes: Names = ()  # what a saved agent holds: all that acting needs
    training_attributes: Names = ()  # what else a checkpoint holds, to go on training
    episode_attributes: Names = ()  # what each environment needs a copy of
    rule_names: Names = ()  # the functions of rlcourse.rules that a learner may replace
    network_names: Names = ()  # the networks that act in eval mode: see `mode`
    _round: Round | None = None  # while it decides for several environments

    def __init_subclass__(cls, **options: Any) -> None:
        """Join each of the five lists to the parent's, so a subclass names only what it adds."""
        super().__init_subclass__(**options)
        attributes = "policy_attributes", "training_attributes", "episode_attributes"
        for group in *attributes, "rule_names", "network_names":
            lists = (vars(kind).get(group, ()) for kind in reversed(cls.__mro__))
            names = (name for each in lists for name in ([each] if isinstance(each, str) else each))
            setattr(cls, group, tuple(dict.fromkeys(names)))

    def __init__(
        self,
        config: Any,
        observation_space: spaces.Space,
        action_space: spaces.Space,
        rng: np.random.Generator,
        device: torch.device,
        rules: Mapping[str, Callable] | None = None,
        network: Callable | None = None,
        optimizer: Callable | None = None,
        num_envs: int = 1,
    ) -> None:
        from rlcourse.agents import BUILT_IN  # which imports this module

        self.is_subclassed = type(self) not in BUILT_IN
        self.config, self.rng, self.device, self.num_envs = config, rng, device, num_envs
        self.observation_space, self.action_space = observation_space, action_space
        self.own_network, self.own_optimizer = network, optimizer
        self.rules = self.default_rules()
        for name, rule in (rules or {}).items():
            if name not in self.rules:
                raise UsageError(
                    f"With this config, {type(self).__name__} would never call a rule named "
                    f"'{name}'. {nearest(name, self.rules)} A rule may also need its switch, "
                    "such as double or dueling, turned on."
                )
            self.rules[name] = rule
        self.own_rules = set(rules or {})
        self.setup()
        if missing := [name for name in self.episode_attributes if not hasattr(self, name)]:
            raise UsageError(f"episode_attributes lists '{missing[0]}'. Create it in setup.")
        # Switching modes is slow, so a network that is the same in both stays in train mode.
        networks = (part for name, part in vars(self).items() if name in self.network_names)
        modal = [network.eval() for network in networks if depends_on_mode(network)]
        self._switched = [each for each in modal if any(w.requires_grad for w in each.parameters())]

    @contextmanager
    def mode(self, training: bool) -> Iterator[None]:
        """Turn dropout and the like on or off for a while. Frozen networks stay in eval mode."""
        others = [network for network in self._switched if network.training != training]
        for network in others:
            network.train(training)
        try:
            yield
        finally:
            for network in others:
                network.train(not training)

    def default_rules(self) -> dict[str, Callable]:
        """Return the rules that this agent calls under its config, by name."""
        return {name: getattr(rules, name) for name in self.rule_names}

    @abstractmethod
    def setup(self) -> None:
        """Refuse spaces that do not fit, and build tables or networks."""

    @abstractmethod
    def act(
        self, observation: Any, carry: Any, rng: np.random.Generator, explore: bool = True
    ) -> Decision:
        """Choose an action. Changes nothing in the agent, so evaluation cannot disturb training."""

    @abstractmethod
    def observe(self, step: Step) -> None:
        """Take in the outcome of one training step."""

    @abstractmethod
    def update(self, clock: Clock) -> dict[str, float]:
        """Learn, if it is time to. Called once after every `observe`; returns metrics."""

    def policy_state(self) -> dict[str, Any]:
        """Return what acting needs, which is the small part of the state that people share."""
        return {name: state_of(getattr(self, name)) for name in self.policy_attributes}

    def load_policy_state(self, state: dict[str, Any]) -> None:
        for name in self.policy_attributes:
            self.load_part(name, getattr(self, name), state[name])

    def load_part(self, name: str, part: Any, stored: Any) -> None:
        """Put a stored state into the attribute `name`, whose present value is `part`."""
        if hasattr(part, "load_state_dict"):
            part.load_state_dict(stored)
        elif isinstance(part, np.random.Generator):
            part.bit_generator.state = stored
        elif isinstance(part, np.ndarray | torch.Tensor):
            with torch.no_grad():
                part[...] = stored  # in place, as an optimiser may hold it
        elif isinstance(part, dict | deque | set):  # in place, as it may be a Counter or bounded
            stored = copy.copy(stored)  # which may be the part itself
            part.clear()
            part.extend(stored) if isinstance(part, deque) else part.update(stored)
        else:
            setattr(self, name, stored)

    def training_parts(self) -> dict[str, Any]:
        """Return what else training needs: things with a `state_dict`, arrays and numbers."""
        names = *self.training_attributes, *self.episode_attributes
        return {name: getattr(self, name) for name in names}

    def state_dict(self) -> dict[str, Any]:
        """Return all that training needs to go on, as arrays, tensors and what JSON can hold."""
        parts = {name: state_of(part) for name, part in self.training_parts().items()}
        return {**self.policy_state(), "rng": self.rng.bit_generator.state, **parts}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.load_policy_state(state)
        self.rng.bit_generator.state = state["rng"]
        for name, part in self.training_parts().items():
            self.load_part(name, part, state[name])

    def q_values(self, observation: Any) -> np.ndarray:
        """Return one value per action, for agents with discrete actions."""
        raise UsageError(f"{type(self).__name__} has no value per action. Use value() instead.")

    def value(self, observation: Any) -> float:
        """Return the discounted return that the agent expects, or NaN if it has no values."""
        if type(self).q_values is Agent.q_values:
            return math.nan
        return float(self.q_values(observation).max())

    def gains_from_gpu(self) -> bool:
        """Say whether there is enough arithmetic to outweigh the trips to a GPU and back."""
        networks = (part for part in vars(self).values() if isinstance(part, nn.Module))
        sizes = (sum(weights.numel() for weights in each.parameters()) for each in networks)
        return max(sizes, default=0) >= SMALL_NETWORK

    def memory_needed(self) -> dict[str, int]:
        """Count the bytes that training will fill, by the setting that decides them."""
        return {}


def state_of(part: Any) -> Any:
    """Return what a checkpoint holds of an agent's attribute."""
    if isinstance(part, np.random.Generator):
        return part.bit_generator.state
    if isinstance(part, deque | set):
        return list(part)
    return part.state_dict() if hasattr(part, "state_dict") else part


def count_actions(agent: Agent) -> int:
    """Count the actions, and refuse continuous ones, over which no maximum can be taken."""
    if not isinstance(agent.action_space, spaces.Discrete):
        raise UsageError(
            f"{type(agent).__name__} picks the best of a few actions, but this environment's are "
            f"{agent.action_space}. For continuous actions use the preset 'ddpg-pendulum', or "
            "choose an environment with Discrete actions, such as CartPole-v1."
        )
    return int(agent.action_space.n)
