"""run.json: the settings and spaces from which a run's agent can be built again."""

import math
import platform
from functools import cache
from importlib.metadata import version
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from pydantic import BaseModel, Field
from pydantic_core import to_jsonable_python

from rlcourse.agents import ALGORITHMS
from rlcourse.envs import TaskConfig
from rlcourse.envs.forms import LARGEST_SPACE
from rlcourse.errors import UsageError
from rlcourse.training.config import LoopConfig

FORMAT = 1
# Settings that stored runs and printed presets may hold, with the value at which each did nothing.
RETIRED: dict[str, Any] = {"overlap": False, "plain_update": False, "trial_from_return": "off"}
RETIRED |= {"reward_pause": 0, "trial_every": 0, "trial_streak": 0, "trial_penalty": 0}


@cache
def package_versions() -> dict[str, str]:
    packages = "rlcourse", "torch", "numpy", "gymnasium", "ale-py"
    return {"python": platform.python_version()} | {name: version(name) for name in packages}


def describe_spaces(env: gym.Env) -> dict[str, dict[str, Any]]:
    """Describe the spaces, so that the agent can be built again without its environment."""

    def bounds(values: np.ndarray) -> list[str]:  # as text, since JSON has no infinity
        all_equal = np.all(values == values.flat[0])
        return [str(v) for v in (values.flat[:1] if all_equal else values.flat)]

    def describe(space: Any) -> dict[str, Any]:
        if isinstance(space, spaces.Discrete):
            return {"n": int(space.n)}
        if not isinstance(space, spaces.Box):
            raise UsageError(f"No agent here fits {space}. Use Discrete or Box actions.")
        box = {"shape": list(space.shape), "dtype": str(space.dtype)}
        return box | {"low": bounds(space.low), "high": bounds(space.high)}

    return {"observation": describe(env.observation_space), "action": describe(env.action_space)}


def build_space(description: dict[str, Any]) -> spaces.Space:
    shape = description.get("shape", [description.get("n")])
    if math.prod(map(int, shape)) > LARGEST_SPACE:
        raise ValueError(f"no environment has a shape of {shape}.")
    if "n" in description:
        return spaces.Discrete(description["n"])
    dtype = description["dtype"]
    low, high = (np.resize(np.array(description[end], dtype), shape) for end in ("low", "high"))
    return spaces.Box(low, high, dtype=dtype)


class Record(BaseModel):
    """The contents of run.json."""

    format: int = FORMAT
    preset: str
    config: dict[str, Any]
    parts: dict[str, str]
    spaces: dict[str, dict[str, Any]]
    versions: dict[str, str] = Field(default_factory=package_versions)
    device: str
    init: dict[str, Any] | None = None  # the run whose weights this one started from
    code: dict[str, str] | None = None  # a sweep's fingerprints of the code that trained it
    command: str | None = None  # how a shipped run was made
    retired: dict[str, Any] | None = None  # settings that were on in training, and are gone

    def migrated(self) -> "Record":
        """Return the record with the settings of today, whichever release wrote it."""
        gone = {key: self.config[key] for key in RETIRED.keys() & self.config.keys()}
        config = {key: value for key, value in self.config.items() if key not in gone}
        agent = None if "agent" in self.parts else ALGORITHMS.get(config.get("algorithm", ""))
        fields = TaskConfig.model_fields | LoopConfig.model_fields
        for key, field in (fields | (agent.Config.model_fields if agent else {})).items():
            if key not in config and not field.is_required():  # it was added since
                config[key] = to_jsonable_python(field.default)
        were_on = {key: value for key, value in sorted(gone.items()) if value != RETIRED[key]}
        return self.model_copy(update={"config": config, "retired": were_on or self.retired})

    def check_fits(self, env: gym.Env) -> None:
        for role, offered in describe_spaces(env).items():
            if _outline(offered) != _outline(self.spaces[role]):
                raise UsageError(
                    f"The agent was trained with {role}s {_outline(self.spaces[role])}, but this "
                    f"environment has {role}s {_outline(offered)}. Use one with the same {role}s, "
                    "or train a new agent on this one."
                )


def _outline(space: dict[str, Any]) -> str:
    return f"Discrete({space['n']})" if "n" in space else f"of shape {tuple(space['shape'])}"
