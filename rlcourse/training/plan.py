"""What a run is to do: its settings and a learner's own code, which build its parts."""

import copy
from collections import ChainMap
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from gymnasium.envs.registration import EnvSpec

from rlcourse import envs, presets
from rlcourse.agents import BUILT_IN, Agent
from rlcourse.envs.config import ATARI_KEYS, ENV_KEYS
from rlcourse.envs.names import OWN_TASK, import_named, portable_spec, resolve_id
from rlcourse.errors import UsageError, warn
from rlcourse.settings import standard_key
from rlcourse.storage.record import RETIRED, Record
from rlcourse.training.config import Config
from rlcourse.training.seeds import derive_seed, seeded
from rlcourse.training.transfer import TransferSource

Env = str | Callable[[], gym.Env] | None
FREE_IN_EVALUATION = "eval_epsilon", "eval_episode_cap", "num_envs", "threads", "solved_return"


@dataclass(frozen=True)
class Parts:
    """What was passed to `train` as code. A run folder records only the names."""

    env: Callable[[], gym.Env] | None = None
    network: Callable | None = None
    optimizer: Callable | None = None
    agent: type[Agent] | None = None
    rules: Mapping[str, Callable] | None = None

    def __post_init__(self) -> None:
        if self.agent:
            _check_agent(self.agent)
        if not isinstance(self.rules, Mapping | None):
            raise UsageError('rules must be a dictionary, such as {"dqn_target": my_target}.')
        for role, part in self.given().items():
            if not callable(part):
                example = " For example: env=lambda: MyEnv()." if role == "env" else ""
                raise UsageError(f"{role} must be a function or a class, not {part!r}.{example}")

    def given(self) -> dict[str, Any]:
        """Return each part by its role, such as "network" or "rules['dqn_target']"."""
        rules = {f"rules[{name!r}]": rule for name, rule in (self.rules or {}).items()}
        single = vars(self).items()
        return {role: part for role, part in single if part is not None and role != "rules"} | rules

    def names(self) -> dict[str, str]:
        given = self.given().items()
        return {role: getattr(part, "__name__", type(part).__name__) for role, part in given}

    def whose_code(self) -> str:
        """Say whose code the agent runs, or nothing if the learner did not offer any."""
        names, roles = self.names(), ("agent", "network", "optimizer")
        if own := [*(self.rules or ()), *(f"{r} ({names[r]})" for r in roles if r in names)]:
            return f"your {' and '.join(own)}"
        return "" if self.rules is None else "the package's code, and none of yours"


@dataclass(frozen=True)
class Plan:
    """A run, checked. It names no file, so another machine can carry it out."""

    preset: str
    config: Config
    parts: Parts
    stored: Record | None = None  # of a run that exists already
    source: TransferSource | None = None
    chosen: frozenset[str] = frozenset()  # the settings that the user gave
    spec: EnvSpec | None = None  # of an id that another process may not know
    code: dict[str, str] | None = None  # a sweep's fingerprints

    @classmethod
    def new(cls, preset: str | Path, changes: Mapping[str, Any], parts: Parts) -> "Plan":
        """Plan a run of a preset or a config file, with the user's `changes` on top."""
        name, shipped, file = presets.find(preset)
        file = {k: v for k, v in merge_settings(file).items() if (k, v) not in RETIRED.items()}
        # A file that names no environment gives its settings for whichever one the run has.
        last = {key: file[key] for key in ENV_KEYS & file.keys() if "env" not in file} | {**changes}
        config = Config(*shipped, *map(_with_env_imported, (file, last)), agent=parts.agent)
        given = {*file, *changes}
        if parts.agent and "num_envs" not in given and _may_mix_episodes(parts.agent):
            config = config.replace({"num_envs": 1})
        chosen = _real_choices(given, config, ChainMap(*reversed(shipped)))
        return cls(name, config, parts, chosen=chosen)._with_env_checked(changes)

    @classmethod
    def of_stored(cls, record: Record, parts: Parts) -> "Plan":
        """Plan to use a stored run, which needs the same kinds of parts as it was trained with."""
        given = parts.names()
        if missing := [f"{r} ({name})" for r, name in record.parts.items() if r not in given]:
            raise UsageError(
                f"This run was trained with its owner's {', '.join(missing)}. A run folder holds "
                "no code, so pass the same again in Python, as in train: rl.load(folder, ...)."
            )
        if extra := given.keys() - record.parts.keys():
            raise UsageError(f"This run was trained without your own {min(extra)}. Leave it out.")
        try:
            config = Config(record.config, agent=parts.agent)
        except UsageError as error:
            raise UsageError(f"In this run's run.json: {error}") from None
        return cls(record.preset, config, parts, record)

    def changed(self, changes: Mapping[str, Any]) -> "Plan":
        return replace(self, config=self.config.replace(changes))

    def for_playing(self, env: Env, config: Mapping[str, Any] | None) -> "Plan":
        """Plan to play a trained agent in `env`, with any settings that may change."""
        id_, function = (env, None) if isinstance(env, str) else (None, env)
        changes = _with_env_imported(merge_settings(config, env=id_))
        chosen, names_id = frozenset(changes), changes.get("env", OWN_TASK) != OWN_TASK
        if function and names_id:
            raise UsageError("env is a function, and config names an environment too. Give one.")
        if function and not self.parts.env:  # in place of another function, it resets no setting
            changes["env"] = OWN_TASK
        if "env" in changes:  # these two decide what the agent sees, so they stay
            changes = {key: self.config[key] for key in ("crop", "image_layout")} | changes
        function = None if names_id else function or self.parts.env
        plan = replace(self, parts=replace(self.parts, env=function), chosen=chosen)
        plan = plan.changed(changes)._with_env_checked(changes)
        for key in changes.keys() - {*envs.TaskConfig.model_fields, *FREE_IN_EVALUATION}:
            if plan.config[key] != self.config[key]:
                raise UsageError(
                    f"'{key}' belongs to training. An evaluation can change the environment's "
                    "settings, eval_epsilon, eval_episode_cap, num_envs and threads."
                )
        return plan

    def build_env(self) -> gym.Env:
        shape = self.stored.spaces["observation"].get("shape") if self.stored else None
        for_table = self.config.agent_class.needs_states
        env = envs.make(self.config.task, self.parts.env, for_table=for_table, stored_shape=shape)
        if self.stored:
            self.stored.check_fits(env)
        return env

    def build_agent(
        self, observations: gym.Space, actions: gym.Space, device: torch.device
    ) -> Agent:
        config, parts, network = self.config, self.parts, self.parts.network
        if isinstance(network, torch.nn.Module):  # train a copy, so that a rerun starts afresh

            def network(*_: gym.Space) -> Any:
                return copy.deepcopy(parts.network)

        rng = np.random.default_rng(derive_seed(config.loop.seed, "agent"))
        own = parts.rules, network, parts.optimizer
        with seeded(derive_seed(config.loop.seed, "weights"), device):
            agent = config.agent_class(
                config.agent, observations, actions, rng, device, *own, config.loop.num_envs
            )
        if self.source:
            self.source.start(agent, config)
        return agent

    def _with_env_checked(self, changes: Mapping[str, Any]) -> "Plan":
        """Spell `env` as Gymnasium does, and refuse any Atari setting if it is no Atari game."""
        plan = self
        if not self.parts.env:  # with every setting given again, naming it resets none
            id_ = resolve_id(self.config.task.env)
            plan = replace(self.changed({**self.config, "env": id_}), spec=portable_spec(id_))
        for key in ATARI_KEYS.intersection(changes) if not plan.config.task.is_atari else ():
            if key in plan.config.task.model_dump(exclude_defaults=True):
                env = plan.config.task.env
                raise UsageError(f"{key} only acts on Atari games, not on {env}. Remove it.")
        return plan


def merge_settings(config: Mapping[str, Any] | None, **named: Any) -> dict[str, Any]:
    """Merge a `config` with the named arguments that were given, which overrule it."""
    if not isinstance(config, Mapping | None):
        raise UsageError('config must be a dictionary, such as {"lr": 0.001}.')
    given = [(key, value) for key, value in named.items() if value is not None]
    return collect_settings([*(config or {}).items(), *given])


def collect_settings(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """Collect settings by their standard names. Of two values, use the later, with a warning."""
    merged: dict[str, Any] = {}
    for typed, value in pairs:
        if (key := standard_key(typed)) in merged and not np.array_equal(merged[key], value):
            warn(f"{key} is given twice, as {merged[key]!r} and as {value!r}. The latter is used.")
        merged[key] = value
    return merged


def _with_env_imported(settings: dict[str, Any]) -> dict[str, Any]:
    return settings | {"env": import_named(str(settings["env"]))} if "env" in settings else settings


def _real_choices(given: set[str], config: Config, preset: Mapping[str, Any]) -> frozenset[str]:
    """Return the settings that the user chose. A printed preset gives many more than that."""
    if len(given) < len(config) / 2:
        return frozenset(given)
    unusual = (key for g in config.groups.values() for key in g.model_dump(exclude_defaults=True))
    return frozenset(key for key in unusual if key in given and config[key] != preset.get(key))


def _check_agent(agent: Any) -> None:
    if not (isinstance(agent, type) and issubclass(agent, Agent)):
        raise UsageError("agent must be a class, such as a subclass of rlcourse.agents.DQN.")
    if not hasattr(getattr(agent, "Config", None), "take_from"):
        raise UsageError(
            f"{agent.__name__} needs a Config that lists its settings. In its class, add "
            "`class Config(rlcourse.agents.AgentConfig):` with lines such as `lr: float = 0.01`."
        )
    if missing := sorted(agent.__abstractmethods__):
        raise UsageError(
            f"{agent.__name__} lacks the method {' and the method '.join(missing)}. "
            "rlcourse.agents.Agent says what each does."
        )


def _may_mix_episodes(agent: type[Agent]) -> bool:
    """Say whether a learner's `observe` may keep things between steps that it has not listed."""
    has_own_observe = all(agent.observe is not kind.observe for kind in BUILT_IN)
    return has_own_observe and not agent.episode_attributes
