"""A run's settings and a learner's own code, which build its environment and agent."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
import torch
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec

from rlcourse import envs
from rlcourse.agents import ALGORITHMS, Agent, AgentConfig
from rlcourse.errors import UsageError
from rlcourse.storage.folder import Record
from rlcourse.storage.state import WeightsWithin
from rlcourse.training.config import Config
from rlcourse.training.devices import seeded
from rlcourse.training.seeds import derive_seed
from rlcourse.training.sizes import weights_that_fit
from rlcourse.training.transfer import TransferSource

PART_OF_AGENT = "agent", "network", "optimizer"


def _check_agent(agent: Any) -> None:
    if not (isinstance(agent, type) and issubclass(agent, Agent)):
        raise UsageError("agent must be a class, such as a subclass of rlcourse.agents.DQN.")
    config = getattr(agent, "Config", None)
    if not (isinstance(config, type) and issubclass(config, AgentConfig)):
        raise UsageError(
            f"{agent.__name__} needs a Config that lists its settings. In its class, add "
            "`class Config(rlcourse.agents.AgentConfig):` with lines such as `lr: float = 0.01`."
        )
    if missing := sorted(agent.__abstractmethods__):
        raise UsageError(
            f"{agent.__name__} lacks the method {' and the method '.join(missing)}. "
            "rlcourse.agents.Agent says what each does."
        )


@dataclass(frozen=True)
class Parts:
    """What was passed to `train` as code. A run folder records only the names."""

    env: Callable[[], gym.Env] | None = None
    network: Callable | None = None
    optimizer: Callable | None = None
    agent: type[Agent] | None = None
    rules: Mapping[str, Callable] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if isinstance(self.env, gym.Env):
            raise UsageError(
                "Training and evaluation each need their own environment, so pass a function that "
                "makes one: env=lambda: MyEnv()."
            )
        if self.agent:
            _check_agent(self.agent)
        if not isinstance(self.rules, Mapping):
            raise UsageError('rules must be a dictionary, such as {"dqn_target": my_target}.')
        for name, part in self.given().items():
            if not callable(part):
                raise UsageError(f"{name} must be a function or a class, not {part!r}.")

    def given(self) -> dict[str, Any]:
        single = {f.name: getattr(self, f.name) for f in fields(self) if f.name != "rules"}
        given = {name: part for name, part in single.items() if part is not None}
        return given | {f"rules[{name!r}]": rule for name, rule in self.rules.items()}

    def names(self) -> dict[str, str]:
        given = self.given().items()
        return {role: getattr(part, "__name__", type(part).__name__) for role, part in given}

    def whose_code(self) -> str:
        names = self.names()
        parts = [f"{role} ({names[role]})" for role in PART_OF_AGENT if role in names]
        if own := [*self.rules, *parts]:
            return f"your {' and '.join(own)}"
        return "the package's code, and none of yours"

    def agent_class(self, config: Config) -> type[Agent]:
        return self.agent or ALGORITHMS[config.algorithm]

    def build_env(self, config: Config, stored: Record | None = None) -> gym.Env:
        shape = stored.spaces["observation"].get("shape") if stored else None
        for_table = self.agent_class(config).needs_states
        return envs.make(config.task, self.env, for_table=for_table, stored_shape=shape)

    def build_agent(
        self,
        config: Config,
        observation_space: spaces.Space,
        action_space: spaces.Space,
        device: torch.device,
        stored: Path | None = None,
    ) -> Agent:
        """`stored` is the file whose state the agent is about to be given."""
        is_known = stored and not (self.network or self.agent)
        guard = WeightsWithin(stored) if stored and is_known else weights_that_fit()
        network = self.network
        if isinstance(network, torch.nn.Module):  # train a copy, so that a rerun starts afresh

            def network(*_: spaces.Space) -> Any:
                return copy.deepcopy(self.network)

        rng = np.random.default_rng(derive_seed(config.loop.seed, "agent"))
        with seeded(derive_seed(config.loop.seed, "weights"), device), guard:
            return self.agent_class(config)(
                config.agent,
                observation_space,
                action_space,
                rng,
                device,
                self.rules,
                network,
                self.optimizer,
                config.loop.num_envs,
            )


class Plan(NamedTuple):
    """A run, as `api.prepare` checked it. It names no file, so another machine can carry it out."""

    preset: str
    config: Config
    parts: Parts
    source: TransferSource | None = None
    chosen: frozenset[str] = frozenset()  # the settings that the user gave
    spec: EnvSpec | None = None  # of an id that another process may not know
    code: dict[str, str] | None = None  # a sweep's fingerprints
