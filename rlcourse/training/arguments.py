"""From a preset, a `config` and named arguments to one set of settings, and who chose each."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from rlcourse import presets
from rlcourse.agents import BUILT_IN, Agent
from rlcourse.config import standard_key
from rlcourse.envs.config import ENV_KEYS
from rlcourse.envs.names import import_named, portable_spec
from rlcourse.errors import UsageError, warn
from rlcourse.training.config import Config
from rlcourse.training.parts import Parts, Plan


def last_word(settings: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """Of two values for one setting the later wins, as programs rely on, but never silently."""
    merged: dict[str, Any] = {}
    for typed, value in settings:
        if (key := standard_key(typed)) in merged and not np.array_equal(merged[key], value):
            warn(f"{key} is given twice, as {merged[key]!r} and as {value!r}. The latter is used.")
        merged[key] = value
    return merged


def merge_changes(config: Mapping[str, Any] | None, **named: Any) -> dict[str, Any]:
    if not isinstance(config, Mapping | None):
        raise UsageError('config must be a dictionary, such as {"lr": 0.001}.')
    arguments = [(key, value) for key, value in named.items() if value is not None]
    return last_word([*(config or {}).items(), *arguments])


def make_plan(preset: str | Path, changes: Mapping[str, Any], parts: Parts) -> Plan:
    name, layers = presets.find(preset)
    is_file = presets.standard_name(str(preset)) not in presets.descriptions()
    shipped, file = (layers[:-1], merge_changes(layers[-1])) if is_file else (layers, {})
    inherited = {key: value for layer in shipped for key, value in layer.items()}
    # A file that names no environment gives its settings for whichever one the run has.
    last = {key: file[key] for key in ENV_KEYS & file.keys() if "env" not in file} | {**changes}
    naming = last if "env" in last else file
    if isinstance(naming.get("env"), str):
        naming["env"] = import_named(naming["env"])
    config = _build([*shipped, file, last], inherited, parts.agent)
    if not parts.env:
        config = config.with_standard_id()
    config.task.refuse_idle_keys(changes)
    chosen = {*file, *changes}
    if parts.agent and "num_envs" not in chosen and _may_mix_episodes(parts.agent):
        config = config.replace({"num_envs": 1})
    if len(chosen) > len(config) / 2:  # a printed preset, or run.config: most are just defaults
        chosen &= _unusual(config) - {k for k, v in inherited.items() if config.get(k) == v}
    spec = None if parts.env else portable_spec(config.task.env)
    return Plan(name, config, parts, chosen=frozenset(chosen), spec=spec)


def _may_mix_episodes(agent: type[Agent]) -> bool:
    """A learner's `observe` may keep things from step to step. It is safe once they are listed."""
    has_own_observe = all(agent.observe is not kind.observe for kind in BUILT_IN)
    return has_own_observe and not agent.episode_attributes


def _build(
    layers: list[Mapping[str, Any]], inherited: Mapping[str, Any], agent: type[Agent] | None
) -> Config:
    if agent and inherited:
        known = {"algorithm", *Config.keys_of_every_run(), *agent.Config.model_fields}
        if unknown := sorted(inherited.keys() - known):
            raise UsageError(
                f"The preset sets '{unknown[0]}', which {agent.__name__}.Config lacks. Derive that "
                "Config from the one of the preset's agent, or start from the preset 'blank'."
            )
    return Config.build(*layers, agent_keys=agent.Config if agent else None)


def _unusual(config: Config) -> set[str]:
    groups = config.task, config.loop, config.agent
    return {key for group in groups for key in group.model_dump(exclude_defaults=True)}
