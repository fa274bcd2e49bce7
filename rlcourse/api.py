"""`train`, `load`, `pretrained` and `reference`: the ways to get a run."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gymnasium as gym
import torch

from rlcourse import presets
from rlcourse.agents import Agent
from rlcourse.config import whole_number
from rlcourse.envs.names import OWN_TASK
from rlcourse.errors import UsageError, nearest
from rlcourse.run import Run, as_source, start_run
from rlcourse.storage.folder import Folder
from rlcourse.storage.places import check_keep, new_folder
from rlcourse.training import notebook
from rlcourse.training.arguments import make_plan, merge_changes
from rlcourse.training.frontends import Frontend, NotebookFrontend
from rlcourse.training.loop import Callback
from rlcourse.training.parts import Parts, Plan

_PACKAGE = Path(__file__).parent
# A wheel has the assets inside the package, and a clone has them beside it.
ASSETS = (_PACKAGE if (_PACKAGE / "assets").is_dir() else _PACKAGE.parent) / "assets"


@dataclass(frozen=True)
class Transfer:
    """For `train(init=...)`: start from a trained agent's weights.

    Args:
        source: A run, a run folder, or the name of a shipped agent.
        freeze: How many convolutions, from the first on, are never trained.
        new_head: Replace the output layer by a fresh one. Keeping it is plain fine-tuning.
    """

    source: Run | str | Path
    freeze: int = 0
    new_head: bool = True

    def __post_init__(self) -> None:
        whole_number("freeze", self.freeze, least=0)
        if not isinstance(self.source, Run | str | Path):
            raise UsageError(
                "Transfer's source must be a run, a run folder or a shipped agent's name, not "
                f"a {type(self.source).__name__}."
            )


def train(
    preset: str | Path,
    *,
    env: str | Callable[[], gym.Env] | None = None,
    seed: int | None = None,
    steps: int | None = None,
    episodes: int | None = None,
    out: str | Path | None = None,
    config: Mapping[str, Any] | None = None,
    device: str | torch.device = "auto",
    rules: Mapping[str, Callable] | None = None,
    network: Callable | None = None,
    optimizer: Callable | None = None,
    agent: type[Agent] | None = None,
    callbacks: Sequence[Callback] = (),
    progress: bool = True,
    init: Transfer | None = None,
    keep: bool = True,
) -> Run:
    """Train a preset, or a TOML file of settings, and return the run.

    Args:
        env: An environment's id, `module:id` to import a module that registers it, or a function
            that builds an environment. An id means what it is registered as, and the settings
            that the preset has for its own environment, such as flicker, do not follow it.
        steps, episodes: The budget, in place of the preset's.
        out: A new folder for the run. By default it is the next free runs/PRESET-N.
        keep: If False, the run is in a temporary folder, which is deleted when Python exits.
        config: Settings that replace the preset's. `rlcourse presets NAME` explains each.
        rules: Your versions of functions in `rlcourse.rules`, by name.
        network: A function of (observation_space, action_space) that returns a torch module.
            It gets batches of floats: pixels scaled, and Discrete states one-hot.
        optimizer: A function of the parameters that returns a torch optimiser.
        agent: A subclass of the preset's agent; or, with the preset "blank", of `Agent`.
        progress: A live curve in a notebook, and a progress bar elsewhere.
        init: `Transfer(source)`, to start from a trained agent's weights.
    """
    plan = prepare(
        preset,
        env=env,
        seed=seed,
        steps=steps,
        episodes=episodes,
        config=config,
        rules=rules,
        network=network,
        optimizer=optimizer,
        agent=agent,
        init=init,
    )
    frontend = _frontend()
    if rules is not None or network or optimizer or agent:
        frontend.say_whose_code(f"Training with {plan.parts.whose_code()}.", progress)
    check_keep(out, keep)
    with new_folder(plan.preset, keep) if out is None else nullcontext(out) as folder:
        return start_run(
            plan, folder, device=device, frontend=frontend, callbacks=callbacks, progress=progress
        )


def prepare(
    preset: str | Path,
    *,
    env: str | Callable[[], gym.Env] | None = None,
    seed: int | None = None,
    steps: int | None = None,
    episodes: int | None = None,
    config: Mapping[str, Any] | None = None,
    rules: Mapping[str, Callable] | None = None,
    network: Callable | None = None,
    optimizer: Callable | None = None,
    agent: type[Agent] | None = None,
    init: Transfer | None = None,
) -> Plan:
    """What `train`'s arguments come to, checked."""
    own_env = None if isinstance(env, str) else env
    parts = Parts(env=own_env, network=network, optimizer=optimizer, agent=agent, rules=rules or {})
    if not isinstance(init, Transfer | None):
        raise UsageError("init must be a Transfer: init=rl.Transfer(source).")
    if "transfer_weights" in parts.rules and not init:
        raise UsageError("The rule 'transfer_weights' is called only with init=rl.Transfer(...).")
    env_name = OWN_TASK if own_env else env
    named = {"env": env_name, "seed": seed, "steps": steps, "episodes": episodes}
    plan = make_plan(preset, merge_changes(config, **named), parts)
    if not init:
        return plan
    source = as_source(_source_run(init.source), init.new_head)
    if init.freeze and "freeze" in plan.config:
        given = {"freeze": plan.config["freeze"]} if "freeze" in plan.chosen else {}
        changes = merge_changes(given, freeze=init.freeze)
        plan = plan._replace(config=plan.config.replace(changes))
    return plan._replace(source=source)


def _source_run(source: Run | str | Path) -> Run:
    if isinstance(source, Run):
        return source
    shipped = {path.name for path in (ASSETS / "agents").iterdir()}
    if presets.standard_name(str(source)) in shipped and not Path(source).exists():
        return pretrained(str(source), device="cpu")
    try:
        return load(source, device="cpu")
    except UsageError as error:
        hint = f"Or name a shipped agent. {nearest(Path(source).name, sorted(shipped))}"
        raise UsageError(f"Cannot start from this source. {error} {hint}") from None


def load(
    folder: str | Path,
    *,
    best: bool = False,
    snapshot: int | None = None,
    device: str | torch.device = "auto",
    env: Callable[[], gym.Env] | None = None,
    rules: Mapping[str, Callable] | None = None,
    network: Callable | None = None,
    optimizer: Callable | None = None,
    agent: type[Agent] | None = None,
) -> Run:
    """Open a run folder, with its latest agent, its `best` one, or the `snapshot` at a step.

    Its curves always open. To use its agent, pass again any code of your own that `train` got.
    """
    if isinstance(env, str):
        raise UsageError(
            f"A run keeps its environment. To try another, use run.evaluate(env={env!r})."
        )
    if best and snapshot is not None:
        raise UsageError("best and snapshot each name an agent. Give one of them.")
    files = Folder(folder)
    parts = Parts(env=env, network=network, optimizer=optimizer, agent=agent, rules=rules or {})
    weights = files.best if best else None if snapshot is None else files.snapshot(snapshot)
    run = Run(files, parts, device, _frontend(), weights)._open()
    if weights and not weights.exists():
        moments = "the multiples of snapshot_every"
        if best:
            by_training = run.config.get("best_by") == "training"
            moments = "rows of metrics.csv" if by_training else "evaluations (eval_episodes)"
        raise UsageError(f"There is no {weights}. A run keeps such agents only at {moments}.")
    return run


def pretrained(name: str, *, device: str | torch.device = "auto") -> Run:
    """A trained agent that comes with the course, such as "dqn-pong"."""
    return load(_asset("agents", name), device=device)


def reference(name: str) -> list[Run]:
    """The curves of many seeds that come with the course, such as "dqn-cartpole"."""
    runs = [load(seed, device="cpu") for seed in _asset("curves", name).glob("seed-*")]
    return sorted(runs, key=lambda run: run.config["seed"])


def _asset(kind: str, name: str) -> Path:
    shipped = {path.name: path for path in sorted((ASSETS / kind).glob("*/"))}
    if presets.standard_name(name) not in shipped:
        raise UsageError(f"The course has no '{name}' among its {kind}. {nearest(name, shipped)}")
    return shipped[presets.standard_name(name)]


def _frontend() -> Frontend:
    return NotebookFrontend(_live_curve) if notebook.shell() else Frontend()


def _live_curve(plan: Plan) -> Callback:
    from rlcourse.plots.live import LiveCurve

    return LiveCurve(plan.preset, plan.config.task.env)
