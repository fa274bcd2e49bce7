"""A run's whole config: flat settings, each owned by the environment, the loop or the agent."""

import json
import reprlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    NonNegativeInt,
    PositiveInt,
    ValidationError,
    model_validator,
)
from pydantic.fields import FieldInfo

from rlcourse.agents import ALGORITHMS
from rlcourse.agents.base import AgentConfig
from rlcourse.config import Settings, standard_key
from rlcourse.envs.config import TaskConfig, keys_reset_by
from rlcourse.envs.names import resolve_id
from rlcourse.errors import UsageError, nearest

# Added since the first release, so an agent subclass may have a setting of that name, and keeps it.
NEWER_KEYS = {"action_repeat", "vector_history", "eval_value_error", "image_layout"}

# Settings that stored runs and printed presets may hold, with the value at which each did nothing.
RETIRED: dict[str, Any] = {"overlap": False, "plain_update": False, "trial_from_return": "off"}
RETIRED |= {"reward_pause": 0, "trial_every": 0, "trial_streak": 0, "trial_penalty": 0}

# What other libraries call our settings. These are only ever suggested.
OTHER_NAMES = {
    "alpha": "lr",
    "learning_rate": "lr",
    "discount": "gamma",
    "buffer_size": "replay_size",
    "total_timesteps": "steps",
    "n_envs": "num_envs",
    "train_freq": "update_every",
    "target_update_interval": "target_every",
    "net_arch": "hidden",
    "frame_stack": "history",
    "repeat_action_probability": "sticky_actions",
}


class LoopConfig(Settings):
    seed: NonNegativeInt = 0
    """Every random choice of the run derives from this."""
    steps: NonNegativeInt = 0
    """The budget in environment steps; 0 if it is in episodes."""
    episodes: NonNegativeInt = 0
    """The budget in whole games; 0 if it is in steps."""
    num_envs: Annotated[int, Field(ge=1, le=1_024)] = 1
    """Environments that take turns, and share each forward pass. Every count of steps, such as
    update_every, is of all their steps together. Evaluation plays as many games at once."""
    emulator_processes: NonNegativeInt = 1
    """Atari, with num_envs above 1: other processes that emulate while this one learns. With 0,
    this one does both. The results are the same."""
    solved_return: float | Literal["off"] = "off"
    """Stop early once a training game, and then every game of an evaluation, reaches this return.
    A new budget or environment turns it off, unless it is given again with them."""
    threads: Annotated[int, Field(ge=0, le=1_024)] = 1
    """CPU threads for torch; 0 leaves torch's choice. Results repeat only at one thread count."""

    eval_episodes: NonNegativeInt = 10
    """Episodes in each evaluation. With this and eval_steps at 0, the run is never evaluated."""
    eval_steps: NonNegativeInt = 0
    """If not 0, each evaluation plays this many steps instead, and at least one whole episode."""
    eval_every: NonNegativeInt = 0
    """Steps between evaluations; 0 evaluates only at the end."""
    eval_every_episodes: NonNegativeInt = 0
    """Training episodes between evaluations; 0 for none."""
    eval_starts: NonNegativeInt = 0
    """Steps before the first periodic evaluation."""
    eval_episode_cap: PositiveInt = 27_000
    """An evaluation gives up on an episode after this many steps, and then has no score. A time
    limit, which does end an episode with a score, is max_episode_steps."""
    heldout_states: Annotated[int, Field(ge=0, le=1_000_000)] = 0
    """States from random play on which each evaluation reports the mean of max Q."""
    eval_value_error: bool = False
    """Report the error of the Q-values in each evaluation, where the true ones are known."""

    checkpoint_every: NonNegativeInt = 100_000
    """Steps between saves of the whole state; 0 saves only at the start, a stop and the end."""
    snapshot_every: NonNegativeInt = 0
    """Steps between kept copies of the agent; 0 for none."""
    best_by: Literal["evaluation", "training"] = "evaluation"
    """The best agent is that of the best "evaluation", or of the best logged "training" mean."""
    log_every: NonNegativeInt = 1_000
    """Steps between rows of metrics.csv, lines of train.log, and TensorBoard points; 0 for none."""
    log_every_episodes: NonNegativeInt = 0
    """Episodes between such rows, whose means then span that many and not 100; 0 for none."""
    log_level: Literal["info", "warning", "error"] = "warning"
    """What reaches the console: "info", "warning" or "error". train.log gets everything."""
    tensorboard: bool = False
    """Write scalars, and histograms of every parameter and gradient. Needs the extra."""
    video_every: NonNegativeInt = 0
    """Record a video of one training episode in this many, of the first environment; 0 for none.
    Needs the video extra."""
    eval_video: bool = False
    """Record a video of each evaluation. Needs the video extra."""
    render: bool = False
    """Show the first environment of training in a window."""
    eval_render: bool = False
    """Show each evaluation in a window."""

    @property
    def evaluates(self) -> bool:
        return bool(self.eval_episodes or self.eval_steps)

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if bool(self.steps) == bool(self.episodes):
            raise ValueError("A run needs one budget. Set either steps or episodes to 1 or more.")
        keys = "eval_every", "eval_every_episodes", "heldout_states", "eval_video", "eval_render"
        for key in (*keys, "eval_value_error"):
            if getattr(self, key) and not self.evaluates:
                raise ValueError(f"{key} is set, but evaluation is off. Set eval_episodes too.")
        if self.solved_return != "off" and not self.evaluates:
            raise ValueError(
                'solved_return needs evaluation. Set eval_episodes, or set it to "off".'
            )
        if self.best_by == "training" and not (self.log_every or self.log_every_episodes):
            raise ValueError('best_by = "training" needs log_every or log_every_episodes. Set one.')
        return self


@dataclass(frozen=True, eq=False, repr=False)
class Config(Mapping[str, Any]):
    """Reads like a dictionary of every setting: `config["lr"]`."""

    algorithm: str
    task: TaskConfig
    loop: LoopConfig
    agent: AgentConfig

    @classmethod
    def build(cls, *layers: Mapping[str, Any], agent_keys: type[AgentConfig] | None = None) -> Self:
        """Check the settings of `layers`, of which later ones override earlier ones."""
        values: dict[str, Any] = {}
        for layer in layers:
            layer = {standard_key(key): layer[key] for key in layer}
            if layer.keys() & {"steps", "episodes"}:
                values |= {"steps": 0, "episodes": 0}  # a new budget replaces the old one
            if layer.keys() & {"steps", "episodes", "env"}:
                values.pop("solved_return", None)
            if "env" in layer and "env" in values:
                reset = keys_reset_by(layer["env"], values["env"])
                values = {key: value for key, value in values.items() if key not in reset}
            values |= layer
        if "algorithm" not in values:
            raise UsageError(
                'The config names no algorithm. Start it with a line such as base = "dqn-cartpole".'
            )
        algorithm = str(values.pop("algorithm")).lower()
        if algorithm not in ALGORITHMS:
            raise UsageError(
                f"There is no algorithm '{algorithm}'. {nearest(algorithm, ALGORITHMS)}"
            )
        groups = TaskConfig, LoopConfig, agent_keys or ALGORITHMS[algorithm].Config
        known = [key for group in groups for key in group.model_fields]
        for key in list(values):
            if key in RETIRED and key not in known:
                if values.pop(key) != RETIRED[key]:
                    raise UsageError(f"The setting '{key}' is gone. Remove it: see CHANGELOG.md.")
            elif key not in known:
                hint = nearest(OTHER_NAMES.get(key, key), known)
                raise UsageError(f"The algorithm '{algorithm}' has no setting '{key}'. {hint}")
        agent = _validate(groups[2], values)
        for key in NEWER_KEYS & groups[2].model_fields.keys():
            values.pop(key, None)
        return cls(algorithm, _validate(TaskConfig, values), _validate(LoopConfig, values), agent)

    @staticmethod
    def keys_of_every_run() -> list[str]:
        return [*TaskConfig.model_fields, *LoopConfig.model_fields]

    def replace(self, changes: Mapping[str, Any]) -> Self:
        return self.build(self, changes, agent_keys=type(self.agent))

    def with_standard_id(self) -> Self:
        """The same settings, with `env` spelled as Gymnasium's id. An unknown name is refused."""
        return self.build({**self, "env": resolve_id(self.task.env)}, agent_keys=type(self.agent))

    @cached_property
    def _flat(self) -> dict[str, Any]:
        flat = {"algorithm": self.algorithm}
        for group in (self.task, self.loop, self.agent):
            flat |= group.model_dump(mode="json")
        return flat

    def __getitem__(self, key: str) -> Any:
        return self._flat[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._flat)

    def __len__(self) -> int:
        return len(self._flat)

    def __repr__(self) -> str:
        return repr(self._flat)

    def to_toml(self) -> str:
        """Every setting with its meaning, as a file that `train` accepts."""
        lines = [f'algorithm = "{self.algorithm}"']
        groups = {"Environment": self.task, "Run": self.loop, "Agent": self.agent}
        for title, group in groups.items():
            lines += ["", f"# --- {title} ---"]
            for key, field in type(group).model_fields.items():
                lines += [f"# {_meaning(field)}", _toml_line(key, self[key])]
        return "\n".join(lines) + "\n"


def _meaning(field: FieldInfo) -> str:
    return " ".join((field.description or "").split())


def _toml_line(key: str, value: Any) -> str:
    if isinstance(value, dict) and value:  # dotted keys, as a [table] would swallow later lines
        return "\n".join(_toml_line(f"{key}.{name}", inner) for name, inner in value.items())
    return f"{key} = {json.dumps(value, ensure_ascii=False)}"


def _validate(group: type[Settings], values: dict[str, Any]) -> Any:
    try:
        return group(**{key: values[key] for key in group.model_fields if key in values})
    except ValidationError as error:
        problem = error.errors()[0]
    reason = problem["msg"].removeprefix("Value error, ")
    if not problem["loc"]:
        raise UsageError(reason)
    key = str(problem["loc"][0])
    field = group.model_fields[key]
    if key not in values:
        raise UsageError(f"The config does not set '{key}'. Add it. {field.description}")
    if reason.startswith("Recursion"):
        reason = "it is nested too deeply"
    reason = reason.replace("Input should", "it should").replace("a valid tuple", "a list")
    raise UsageError(
        f"{key} = {reprlib.repr(values[key])} is not allowed: {reason}. ({key}: {_meaning(field)})"
    )
