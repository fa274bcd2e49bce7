"""A run, finished or stopped: its curves, its agent, and the ways to go on with it."""

import copy
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import gymnasium as gym
import torch

from rlcourse import envs
from rlcourse.agents import Agent
from rlcourse.config import whole_number
from rlcourse.envs.checking import raised_by_env
from rlcourse.envs.names import OWN_TASK, import_named
from rlcourse.envs.normalisers import Normalisers, Statistics
from rlcourse.envs.protocol import Protocol
from rlcourse.envs.readers import EnvError
from rlcourse.errors import UsageError, warn
from rlcourse.storage.copying import copy_run
from rlcourse.storage.folder import Folder, Record, build_space
from rlcourse.storage.places import describe_if_large, is_temporary
from rlcourse.storage.state import explaining_misfit, load_state
from rlcourse.storage.table import Tables
from rlcourse.training import evaluation, notebook
from rlcourse.training.arguments import merge_changes
from rlcourse.training.config import NEWER_KEYS, Config
from rlcourse.training.devices import build_on_device, check_device, torch_settings
from rlcourse.training.environments import side_by_side
from rlcourse.training.evaluation import Episode, Evaluation
from rlcourse.training.frontends import Frontend
from rlcourse.training.loop import Callback
from rlcourse.training.parts import Parts, Plan
from rlcourse.training.remarks import name_algorithm, shortfalls
from rlcourse.training.screens import screens
from rlcourse.training.session import FinishedError, run_session
from rlcourse.training.stopping import StopButton, Stopped, stopping_at_once
from rlcourse.training.transfer import TransferSource

UNCHANGED = "Stopped. Playing changes nothing, so the run is as it was."


class Run:
    """Made by `train`, `load` and `pretrained`.

    `episodes`, `evaluations` and `metrics` are tables: `run.episodes["return"]` is an array.
    """

    def __init__(
        self,
        folder: Folder,
        parts: Parts,
        device: str | torch.device,
        frontend: Frontend,
        weights: Path | None = None,
    ) -> None:
        self._folder, self._parts, self._frontend = folder, parts, frontend
        check_device(device)  # refuses a wrong one now
        self._device, self._weights = device, weights or folder.agent
        self._statistics: Statistics = {}  # known once the agent is
        self._callbacks: Sequence[Callback] = ()
        self.interrupted = False

    def _open(self) -> Self:
        """Read the folder. Code that a run was trained with is named there, and never loaded."""
        self._record = self._folder.read_record()
        self.episodes, self.evaluations, self.metrics = Tables.open(self.folder)
        return self

    @property
    def folder(self) -> Path:
        return self._folder.path

    @property
    def preset(self) -> str:
        return self._record.preset

    @property
    def config(self) -> Mapping[str, Any]:
        """Every setting of the run, with its value."""
        return dict(self._record.config)

    @property
    def task(self) -> envs.TaskConfig:
        """The settings of the environment, for `rlcourse.envs.make`."""
        keys = envs.TaskConfig.model_fields.keys() & self.config.keys()
        if self._parts.agent:
            keys -= NEWER_KEYS & self._parts.agent.Config.model_fields.keys()
        return envs.TaskConfig(**{key: self.config[key] for key in keys})

    @property
    def algorithm(self) -> str:
        """The algorithm with its switches, such as "dqn (dueling, n_step=8)"."""
        return name_algorithm(self.config, self._parts.agent or self._record.parts.get("agent"))

    @property
    def protocol(self) -> Protocol:
        """The environment and the settings under which the run's scores were earned."""
        return Protocol.of(self.config)

    @cached_property
    def step(self) -> int:
        """How many steps the agent had trained for."""
        if self._weights.exists():
            return load_state(self._weights)["step"]
        return int(max(table["step"].max(initial=0) for table in (self.episodes, self.metrics)))

    @cached_property
    def agent(self) -> Agent:
        config = self._checked_config()
        if not self._weights.exists():
            raise UsageError(
                f"{self._weights} is missing, so this run has curves but no agent. "
                "Copy the whole folder, or train again."
            )
        state = load_state(self._weights)
        with explaining_misfit(self._folder.record):
            spaces = [build_space(self._record.spaces[role]) for role in ("observation", "action")]
        build = partial(self._parts.build_agent, config, spaces[0], spaces[1], stored=self._weights)
        try:
            agent, _ = build_on_device(build, self._device)
        except MemoryError:
            raise UsageError(
                f"{self._folder.record} describes too large an agent. Restore it from a copy."
            ) from None
        with explaining_misfit(self._weights):
            agent.load_policy_state(state["agent"])
        self._statistics = state.get("statistics", {})
        return agent

    def evaluate(
        self,
        episodes: int | None = None,
        seed: int = 1000,
        *,
        steps: int | None = None,
        env: str | Callable[[], gym.Env] | None = None,
        config: Mapping[str, Any] | None = None,
        video: str | Path | None = None,
        render: bool = False,
    ) -> Evaluation:
        """Play 10 games, or as many `episodes` or `steps` as asked, with `eval_epsilon`.

        Only whole games count, so the first is played to its end even if `steps` is too few.

        `env` and `config` change this call's environment: `config={"sticky_actions": 0.25}`.
        An id means what it is registered as, even if it is the run's own.
        """
        if episodes is not None and steps is not None:
            raise UsageError("Evaluate for a number of episodes or of steps, not both.")
        episodes = whole_number("episodes", 10 if episodes is None else episodes, least=1)
        steps = 0 if steps is None else whole_number("steps", steps, least=1)
        seed = whole_number("seed", seed, least=0)
        agent, build, settings = self._to_play(env, config)
        with (
            stopping_at_once(UNCHANGED),
            torch_settings(settings.loop.threads),
            ExitStack() as stack,
        ):
            first = stack.enter_context(build())
            watching = screens(first, Path(video) if video else None, render)
            count = 1 if steps or watching else min(settings.loop.num_envs, episodes)
            tasks = side_by_side(first, build, count, stack)
            return evaluation.evaluate(agent, tasks, settings, seed, episodes, steps, watching)

    def play(
        self,
        seed: int = 1000,
        *,
        steps: int = 3_000,
        env: str | Callable[[], gym.Env] | None = None,
        config: Mapping[str, Any] | None = None,
        film: bool = True,
    ) -> Episode:
        """One evaluation game of at most `steps` steps, kept with its pictures for `plots`."""
        seed, steps = whole_number("seed", seed, least=0), whole_number("steps", steps, least=1)
        agent, build, settings = self._to_play(env, config)
        with (
            stopping_at_once(UNCHANGED),
            closing(build()) as task,
            torch_settings(settings.loop.threads),
        ):
            return evaluation.play(agent, task, settings, seed, steps, film)

    def make_env(self) -> gym.Env:
        """A new environment as `agent` sees it in evaluation, for a loop of your own."""
        return self._to_play(None, None)[1]()

    def resume(
        self,
        steps: int | None = None,
        *,
        episodes: int | None = None,
        callbacks: Sequence[Callback] | None = None,
        progress: bool = True,
        solved_return: float | None = None,
    ) -> Self:
        """Go on from the last checkpoint to a new total, or else to the run's own budget.

        A new total is used to its end, and the last agent is kept even if it is worse, unless
        `solved_return` is given again. Without `callbacks`, the run keeps those that it had,
        unless a callback ended it.
        """
        config = self._open()._checked_config()
        if self._folder.never_began():
            raise UsageError(
                f"{self.folder} holds a run that ended before its first step, so there is nothing "
                "to resume. Train it again; the same folder can be used."
            )
        if not self._folder.checkpoint.exists():
            raise UsageError(
                f"{self._folder.checkpoint} is missing, so this run can be evaluated but not "
                "resumed. Shipped agents come without a replay buffer. To go on from the weights, "
                "train with init=rl.Transfer(run, new_head=False)."
            )
        if self._weights != self._folder.agent and self.step != self._folder.latest_step():
            raise UsageError(
                f"This is the agent of step {self.step:,}, and only the latest has a checkpoint. "
                "Load the run without best or snapshot to resume that, or start a new run from "
                "these weights with init=rl.Transfer(run, new_head=False)."
            )
        bar = config.loop.solved_return
        asked = {"steps": steps, "episodes": episodes, "solved_return": solved_return}
        config = config.replace({key: value for key, value in asked.items() if value is not None})
        if progress and solved_return is None and config.loop.solved_return != bar:
            print(
                f"With a new budget the run does not stop early. To let it: solved_return={bar:g}"
            )
        if retired := self._record.retired:
            warn(
                f"This run goes on without its {', '.join(retired)}, which rlcourse no longer has."
            )
        plan = Plan(self.preset, config, self._parts)
        for role, name in self._parts.names().items():
            if name != (before := self._record.parts[role]):
                warn(f"This run was trained with the {role} {before}, and goes on with {name}.")
        if self._parts.names().keys() - {"env"}:
            self._frontend.say_whose_code(f"Going on with {self._parts.whose_code()}.", progress)
        try:
            callbacks = self._callbacks if callbacks is None else callbacks
            return self._train(plan, callbacks, progress, self._record)
        except FinishedError as finished:
            if finished.overshot and not notebook.shell():  # cells are rerun in any order
                raise
            print(finished)
            self.interrupted = False
            return self

    def snapshots(self) -> dict[int, "Run"]:
        """The run with its agent as it was at each multiple of `snapshot_every`, and as it is."""
        earlier = {
            step: Run(self._folder, self._parts, self._device, self._frontend, path)._open()
            for step, path in self._folder.snapshots().items()
            if step < self.step
        }
        return earlier | {self.step: self}

    def save(self, out: str | Path) -> Path:
        """Copy the run to a new folder. The run itself stays, and resumes, where it is.

        A `best` agent or a `snapshot` is saved as the run was at its step, without a checkpoint.
        """
        target, is_latest = Folder(out), self._weights == self._folder.agent
        if not (is_latest and target.path == self.folder):
            copy_run(self._folder, target, self._weights)
        return target.path

    def __repr__(self) -> str:
        return (
            f"<Run {self.preset}, seed {self.config['seed']}: {self.algorithm}, "
            f"{self.step:,} steps on {self.protocol}>"
        )

    def _shortfalls(self) -> list[str]:
        """What the run said at its end, for a sweep to say in place of its workers."""
        if self.config["log_level"] == "error" or not self._weights.exists():
            return []
        state, own = load_state(self._weights), "agent" in self._record.parts
        return [*shortfalls(self.config, state["step"], state["agent"], self.evaluations, own)]

    def _train(
        self, plan: Plan, callbacks: Sequence[Callback], progress: bool, resuming: Record | None
    ) -> Self:
        for stale in ("agent", "step"):
            vars(self).pop(stale, None)
        self._weights = self._folder.agent
        extra = [*callbacks, *([self._frontend.progress(plan)] if progress else [])]
        session = partial(run_session, device=self._device, progress=progress, resuming=resuming)
        with StopButton() as button:
            try:
                training = session(plan, self._folder, extra=extra, button=button)
                self.agent, self.interrupted = training.agent, training.interrupted
                self._statistics = training.statistics()
                ended_by_callback = training.stopped and not training.interrupted
            except FinishedError:
                raise
            except Exception as error:
                if self._folder.latest_step() and not is_temporary(self.folder):
                    error.add_note(f"The run is kept, up to its last checkpoint, in {self.folder}")
                raise
            except KeyboardInterrupt:  # a second press: the last checkpoint stands
                if not self._folder.checkpoint.exists():
                    raise Stopped("Stopped before training began.") from None
                self.interrupted, ended_by_callback = True, False
            self._callbacks = [] if ended_by_callback else [*filter(_can_restart, callbacks)]
            with button.saving():
                self._open()
                if self.interrupted:
                    self._frontend.interrupted(self)
        if progress and ended_by_callback:
            self._say_if_solved(plan.config.loop.solved_return)
        if large := describe_if_large(self.folder):
            print(large, file=sys.stderr)
        return self

    def _say_if_solved(self, bar: float | str) -> None:
        """Or a run that stops far below its budget, on a low curve, looks cut off."""
        last = self.evaluations.last()
        if not isinstance(bar, str) and "return_min" in last and last["return_min"] >= bar:
            print(
                f"Solved at step {self.step:,}: all {last['games']:g} evaluation games scored "
                f"{bar:g} or more, with a mean of {last['return']:.1f}, on {self.protocol}."
            )

    def _checked_config(self) -> Config:
        """The config, once it is certain that the same parts are here as in training."""
        recorded, given = self._record.parts, self._parts.names()
        if missing := [f"{role} ({name})" for role, name in recorded.items() if role not in given]:
            raise UsageError(
                f"This run was trained with its owner's {', '.join(missing)}. A run folder holds "
                "no code, so pass the same again in Python, as in train: rl.load(folder, ...)."
            )
        if extra := given.keys() - recorded.keys():
            raise UsageError(f"This run was trained without your own {min(extra)}. Leave it out.")
        keys = self._parts.agent.Config if self._parts.agent else None
        try:
            config = Config.build(self._record.config, agent_keys=keys)
            self._record.check_sizes(config.task)
        except (KeyError, TypeError, ValueError) as error:
            raise UsageError(f"In {self._folder.record}: {error}") from None
        return config

    def _to_play(
        self, env: str | Callable[[], gym.Env] | None, changes: Mapping[str, Any] | None
    ) -> tuple[Agent, Callable[[], gym.Env], Config]:
        """Return the agent, a builder of the environment that was asked for, and the config."""
        agent, trained = self.agent, self._checked_config()
        own_env = None if isinstance(env, str) else env
        if own_env:  # a run that a function trained keeps the settings that it was given
            env = None if self._parts.env else OWN_TASK
        changes = merge_changes(changes, env=env)
        if names_id := not own_env and changes.get("env", OWN_TASK) != OWN_TASK:
            changes["env"] = import_named(str(changes["env"]))
        view = {key: getattr(trained.task, key) for key in ("crop", "image_layout")}
        config = trained.replace((view if "env" in changes else {}) | changes)  # as the agent sees
        if names_id:
            config = config.with_standard_id()
        config.task.refuse_idle_keys(changes)
        allowed = {*type(config.task).model_fields, "eval_epsilon", "eval_episode_cap", "threads"}
        allowed |= {"num_envs", "solved_return"}  # the latter goes with the environment
        if fixed := [key for key in config if config[key] != trained[key] and key not in allowed]:
            raise UsageError(
                f"'{fixed[0]}' belongs to training. An evaluation can change the environment's "
                "settings, eval_epsilon, eval_episode_cap, num_envs and threads."
            )
        if config.agent != trained.agent:
            agent = copy.copy(agent)
            agent.config = config.agent
        own_env = None if names_id else own_env or self._parts.env

        def build() -> gym.Env:
            task = replace(self._parts, env=own_env).build_env(config, self._record)
            self._record.check_fits(task)
            Normalisers(task).freeze_at(self._statistics)
            return task

        return agent, build, config


def _can_restart(callback: Callback) -> bool:
    """Not if `close` releases something that no `on_start` takes up again."""
    kind = type(callback)
    return kind.close is Callback.close or kind.on_start is not Callback.on_start


def start_run(
    plan: Plan,
    out: str | Path,
    *,
    device: str | torch.device,
    callbacks: Sequence[Callback],
    progress: bool,
    frontend: Frontend | None = None,
) -> Run:
    folder = Folder(out)
    run = Run(folder, plan.parts, device, frontend or Frontend())
    if not folder.never_began():
        folder.check_unused()
    try:
        return run._train(plan, callbacks, progress, resuming=None)
    except Exception as error:
        is_fault = isinstance(error, EnvError) or raised_by_env(error)
        if is_fault and not (folder.latest_step() or Tables.open(folder.path).episodes):
            folder.clear()  # nothing was learned, and the same call will follow the fix
        raise


def as_source(run: Run, new_head: bool) -> TransferSource:
    agent = copy.copy(run.agent)
    for part in ("replay", "descent"):  # a sweep would send these to every worker
        vars(agent).pop(part, None)
    return TransferSource(agent, run._checked_config(), run.step, new_head, run._statistics)
