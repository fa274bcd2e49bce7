"""From an environment's name, as people type it, to its Gymnasium id."""

import dataclasses
import importlib
import re
import sys
import warnings
from collections.abc import Iterable
from contextlib import suppress
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, load_env_creator

from rlcourse.envs import catch
from rlcourse.envs.diagnostic import DIAGNOSTIC
from rlcourse.envs.grids import GRIDS
from rlcourse.envs.probes import PROBES
from rlcourse.errors import UsageError, nearest, require_extra

OWN_TASK = "your own task"  # in place of an id, where a function builds the environment
NOT_REGISTERED = (
    "If a package or a file of yours registers it, have that run first, or name it: "
    "env='module:Id-v0', or --import MODULE for a stored run."
)


def _register(names: Iterable[str], entry_point: str, limit: int | None) -> None:
    for name in names:
        gym.register(
            f"rlcourse/{name}-v0", entry_point, max_episode_steps=limit, kwargs={"name": name}
        )


_register(GRIDS, "rlcourse.envs.grids:Grid", limit=100)
_register(PROBES, "rlcourse.envs.probes:Probe", limit=3)
_register(catch.MOVES, "rlcourse.envs.catch:Catch", limit=None)
for _name, (_module, _limit) in DIAGNOSTIC.items():
    _class = f"rlcourse.envs.diagnostic.{_module}:{_name}"
    gym.register(f"rlcourse/{_name}-v0", _class, max_episode_steps=_limit)


def resolve_id(name: str) -> str:
    """Accept `cartpole-v1`, `Pong` or `ms_pacman`; refuse an id whose meaning has changed."""
    if name in gym.registry and not name.startswith("ALE/") and not _is_old_atari(name):
        return name
    namespace, stem, version = _parts(name)
    if _squash(namespace or "") == "minatar" and not _newest_ids(namespace):
        require_extra("minatar", "projects")
        importlib.import_module("minatar.gym").register_envs()
    if stem.startswith("popgym") and stem not in _newest_ids(namespace):
        require_extra("popgym", "projects")
        importlib.import_module("popgym")
    if stem not in _newest_ids(namespace):
        import ale_py

        gym.register_envs(ale_py)
    if not (newest := _newest_ids(namespace)):
        raise UsageError(
            f"There is no environment '{name}': no namespace '{namespace}' is "
            f"registered. {NOT_REGISTERED}"
        )
    if stem in newest:
        if version is None or newest[stem].endswith(f"-v{version}"):
            return newest[stem]
        raise UsageError(
            f"'{name}' is not the current version of that environment. Use '{newest[stem]}'."
        )
    game = re.sub("(ram)?(noframeskip|deterministic)?$", "", stem, count=1)
    if newest.get(game, "").startswith("ALE/"):
        if stem == f"{game}noframeskip" and version in (None, "0", "4"):
            return newest[game]
        raise UsageError(
            f"'{name}' is an old Atari id. Use '{newest[game]}', and choose its preprocessing with "
            "the settings frame_skip, sticky_actions and observation."
        )
    hint = nearest(stem, newest, offers=newest)
    raise UsageError(f"There is no environment '{name}'. {hint} {NOT_REGISTERED}")


def standard_id(name: str) -> str:
    """Return the id that `name` stands for, or `name` itself if nothing is registered under it."""
    with suppress(UsageError):  # building the environment reports that
        return name if name == OWN_TASK else resolve_id(name)
    return name


def registered_settings(name: str) -> dict[str, Any]:
    """Return the settings that give an Atari game the meaning that its id is registered with.

    Gymnasium itself applies the registration of any other environment.
    """
    if not (id_ := standard_id(name)).startswith("ALE/") or id_ not in gym.registry:
        return {}
    spec, (_, stem, version) = gym.spec(id_), _parts(name)
    if stem.endswith("noframeskip"):  # such an id leaves the frame skip to the preprocessing
        return {"sticky_actions": 0.25 if version == "0" else 0.0}
    return {
        "sticky_actions": spec.kwargs.get("repeat_action_probability", 0.25),
        "frame_skip": spec.kwargs.get("frameskip", 4),
        "max_episode_steps": spec.max_episode_steps or 0,
    }


def import_named(name: str) -> str:
    """Import the module of `module:Id-v0`, and return the id. Never pass a stored name."""
    module, colon, id_ = name.strip().partition(":")
    if not colon or name in gym.registry:
        return name
    import_registering(module)
    try:
        resolve_id(id_)
    except UsageError as error:
        raise UsageError(
            f"{str(error).removesuffix(NOT_REGISTERED).strip()} '{module}' was imported. If a "
            "function of it registers the id, call that function in a file such as my_envs.py, "
            f"and name that file instead: my_envs:{id_}"
        ) from None
    return id_


def import_registering(module: str) -> None:
    """Import a module, and call any function that its package declares as a Gymnasium plugin."""
    if not all(part.isidentifier() for part in module.split(".")) or module.endswith(".py"):
        raise UsageError(f"'{module}' is not a module's name. For my_envs.py, write my_envs.")
    if (here := str(Path.cwd())) not in sys.path:  # a command, unlike Python, does not look there
        sys.path.append(here)
    try:
        importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise UsageError(
            f"Cannot import '{module}': {error}. Install it, or work in the folder that holds it."
        ) from None
    for plugin in entry_points(group="gymnasium.envs"):  # which Gymnasium 1.0 does not load
        if plugin.attr and plugin.module.split(".")[0] == module.split(".")[0]:
            with warnings.catch_warnings(action="ignore"):  # about ids that are registered already
                plugin.load()()


def portable_spec(id_: str) -> EnvSpec | None:
    """Return what another process needs to register this id, even for a notebook's class."""
    spec = gym.registry.get(id_)
    if spec is None or str(spec.entry_point).startswith(("ale_py.", "gymnasium.", "rlcourse.")):
        return None
    if isinstance(spec.entry_point, str):
        creator: Any = load_env_creator(spec.entry_point)
        return dataclasses.replace(spec, entry_point=creator)
    return spec


def _parts(name: str) -> tuple[str | None, str, str | None]:
    """Split a name into its namespace, its stem without case or punctuation, and its version."""
    typed = re.fullmatch(r"(?:(.*)/)?(.*?)(?:-v(\d+))?", name.strip(), re.IGNORECASE | re.DOTALL)
    assert typed  # the pattern matches anything
    return typed[1], _squash(typed[2]), typed[3]


def _squash(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def _is_old_atari(id_: str) -> bool:
    spec = gym.registry[id_]
    return spec.namespace is None and str(spec.entry_point).startswith("ale_py")


def _newest_ids(namespace: str | None) -> dict[str, str]:
    """Return the newest id of each environment, by its name without case or punctuation."""
    specs = [spec for spec in gym.registry.values() if not _is_old_atari(spec.id)]
    specs = [spec for spec in specs if spec.namespace not in ("phys2d", "tabular")]  # JAX twins
    if namespace:
        specs = [spec for spec in specs if _squash(spec.namespace or "") == _squash(namespace)]
    specs.sort(key=lambda spec: spec.version or 0)
    return {_squash(spec.name): spec.id for spec in specs}
