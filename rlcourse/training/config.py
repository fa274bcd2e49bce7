"""A run's whole config: flat settings, each owned by the environment, the loop or the agent."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from rlcourse.agents import ALGORITHMS, Agent
from rlcourse.envs.config import TaskConfig, keys_reset_by
from rlcourse.errors import UsageError, nearest
from rlcourse.settings import Needs, Says, Settings, standard_key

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
MANY_GAMES = Needs(lambda run: run.is_atari and run.num_envs > 1, "it needs several Atari games")
PERIODIC = Needs(lambda run: run.eval_every or run.eval_every_episodes, "eval_every is 0")


class LoopConfig(Settings):
    seed: NonNegativeInt = 0
    """Every random choice of the run derives from this."""
    steps: NonNegativeInt = 0
    """The budget in environment steps; 0 if it is in episodes."""
    episodes: NonNegativeInt = 0
    """The budget in whole games; 0 if it is in steps."""
    num_envs: Annotated[int, Field(ge=1, le=1_024), Says("Environment", "{} at once", off=1)] = 1
    """Environments that take turns, and share each forward pass. Every count of steps, such as
    update_every, is of all their steps together. Evaluation plays as many games at once."""
    emulator_processes: Annotated[NonNegativeInt, MANY_GAMES] = 1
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
    eval_starts: Annotated[NonNegativeInt, PERIODIC] = 0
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


class Config(dict[str, Any]):
    """Every setting, by group (`config.agent.lr`) and as a dictionary (`config["lr"]`)."""

    def __init__(self, *layers: Mapping[str, Any], agent: type[Agent] | None = None) -> None:
        """Check `layers`, of which later ones override earlier ones. `agent` is a learner's."""
        values = _merge_layers(layers)
        if "algorithm" not in values:
            raise UsageError(
                'The config names no algorithm. Start it with a line such as base = "dqn-cartpole".'
            )
        self.algorithm = name = str(values.pop("algorithm")).lower()
        if name not in ALGORITHMS:
            raise UsageError(f"There is no algorithm '{name}'. {nearest(name, ALGORITHMS)}")
        self.own_agent, self.agent_class = agent, agent or ALGORITHMS[name]
        group = self.agent_class.Config
        of_every_run = TaskConfig.model_fields | LoopConfig.model_fields
        if taken := of_every_run.keys() & group.model_fields.keys():
            raise UsageError(f"Every run has a setting '{min(taken)}'. Rename your agent's own.")
        known = of_every_run | group.model_fields
        for key in sorted(values.keys() - known.keys()):
            hint = nearest(OTHER_NAMES.get(key, key), known)
            if agent:
                hint += " An agent that is no subclass of the preset's needs the preset 'blank'."
            raise UsageError(f"The algorithm '{name}' has no setting '{key}'. {hint}")
        self.agent, self.task = group.take_from(values), TaskConfig.take_from(values)
        self.loop = LoopConfig.take_from(values)
        self.groups = {"Environment": self.task, "Run": self.loop, "Agent": self.agent}
        self["algorithm"] = name
        for each in self.groups.values():
            self.update(each.model_dump(mode="json"))

    def replace(self, changes: Mapping[str, Any]) -> "Config":
        return Config(self, changes, agent=self.own_agent)

    def to_toml(self) -> str:
        """Write every setting with its meaning, as a file that `train` accepts."""
        import tomlkit

        lines = [f'algorithm = "{self.algorithm}"']
        for title, group in self.groups.items():
            lines += ["", f"# --- {title} ---"]
            for key in type(group).model_fields:
                value: Any = tomlkit.inline_table().add(key, self[key]).item(key)  # not a [table]
                lines += [f"# {group.meaning(key)}", f"{key} = {value.as_string()}"]
        return "\n".join(lines) + "\n"


def _merge_layers(layers: tuple[Mapping[str, Any], ...]) -> dict[str, Any]:
    """Merge settings. A new budget or environment drops those that were chosen for the old one."""
    values: dict[str, Any] = {}
    for layer in layers:
        layer = {standard_key(key): layer[key] for key in layer}
        if layer.keys() & {"steps", "episodes"}:
            values |= {"steps": 0, "episodes": 0}
        if layer.keys() & {"steps", "episodes", "env"}:
            values.pop("solved_return", None)
        if "env" in layer and "env" in values:
            for key in keys_reset_by(layer["env"], values["env"]):
                values.pop(key, None)
        values |= layer
    return values
