"""`train`, `load`, `pretrained` and `reference`: the ways to get a run."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import gymnasium as gym
import torch

from rlcourse import presets
from rlcourse.agents import Agent
from rlcourse.envs.names import OWN_TASK
from rlcourse.errors import UsageError, nearest, whole_number
from rlcourse.run import Run
from rlcourse.storage.folder import Folder
from rlcourse.storage.places import run_folder
from rlcourse.training.loop import Callback
from rlcourse.training.plan import Env, Parts, Plan, merge_settings
from rlcourse.training.remarks import announce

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
    env: Env = None,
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
    named = {"env": env, "seed": seed, "steps": steps, "episodes": episodes}
    code = {"rules": rules, "network": network, "optimizer": optimizer, "agent": agent}
    plan = prepare(preset, config, init, **named, **code)
    announce("Training", plan.parts, progress)
    with run_folder(out, plan.preset, keep) as folder:
        return Run(Folder(folder), plan.parts, device)._train(plan, callbacks, progress)


def prepare(
    preset: str | Path, config: Mapping[str, Any] | None = None, init: Any = None, **named: Any
) -> Plan:
    """Check the arguments of `train` that describe the run, or an arm of a sweep."""
    code = {role: named.pop(role, None) for role in vars(Parts())}
    by_id = isinstance(code["env"], str | None)
    named["env"] = code.pop("env") if by_id else OWN_TASK
    parts, changes = Parts(**code), merge_settings(config, **named)
    if init is None:
        if "transfer_weights" in (parts.rules or ()):
            raise UsageError("The rule 'transfer_weights' needs init=rl.Transfer(...).")
        return Plan.new(preset, changes, parts)
    if not isinstance(init, Transfer):
        raise UsageError("init must be a Transfer: init=rl.Transfer(source).")
    plan, run = Plan.new(preset, changes, parts), _source_run(init.source)
    if init.freeze and "freeze" in plan.config:
        plan = Plan.new(preset, merge_settings(changes, freeze=init.freeze), parts)
    return replace(plan, source=run._as_source(init.new_head))


def _source_run(source: Run | str | Path) -> Run:
    if isinstance(source, Run):
        return source
    if Path(source).expanduser().exists():
        return load(source, device="cpu")
    try:
        return pretrained(str(source), device="cpu")
    except UsageError as error:
        raise UsageError(f"The folder {source} does not exist. {error}") from None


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
    parts = Parts(env=env, network=network, optimizer=optimizer, agent=agent, rules=rules)
    weights = files.best if best else None if snapshot is None else files.snapshot(snapshot)
    run = Run(files, parts, device, weights)._open()
    if weights and not weights.exists():
        moments = "evaluations (eval_episodes)" if best else "the multiples of snapshot_every"
        if best and run.config["best_by"] == "training":
            moments = "rows of metrics.csv"
        raise UsageError(f"There is no {weights}. A run keeps such agents only at {moments}.")
    return run


def pretrained(name: str, *, device: str | torch.device = "auto") -> Run:
    """Open a trained agent that comes with the course, such as "dqn-pong"."""
    return load(_asset("agents", name), device=device)


def reference(name: str) -> list[Run]:
    """Open the curves of many seeds that come with the course, such as "dqn-cartpole"."""
    runs = [load(seed, device="cpu") for seed in _asset("curves", name).glob("seed-*")]
    return sorted(runs, key=lambda run: run.config["seed"])


def _asset(kind: str, name: str) -> Path:
    shipped = {path.name: path for path in sorted((ASSETS / kind).glob("*/"))}
    if presets.standard_name(name) not in shipped:
        raise UsageError(f"The course has no '{name}' among its {kind}. {nearest(name, shipped)}")
    return shipped[presets.standard_name(name)]
