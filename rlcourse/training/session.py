"""One stretch of training: sets the loop up, runs it, and makes sure that a stop loses nothing."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch

from rlcourse.agents import BUILT_IN, Agent
from rlcourse.envs.checking import EARLY_STEPS, raised_by_env
from rlcourse.envs.normalisers import Normalisers
from rlcourse.envs.readers import TaskError
from rlcourse.errors import DivergedError, UsageError, warn
from rlcourse.storage.files import locked
from rlcourse.storage.folder import Folder, Record, describe_spaces
from rlcourse.storage.places import as_typed, is_temporary
from rlcourse.storage.state import explaining_misfit, load_state, save_state, tensors_in
from rlcourse.storage.table import Table, Tables
from rlcourse.training.callbacks import Checkpoints, Evaluator, Spectator
from rlcourse.training.config import Config
from rlcourse.training.devices import build_on_device, seeded, torch_settings
from rlcourse.training.environments import evaluation_envs, training_envs
from rlcourse.training.graphs import use_graphs
from rlcourse.training.idle import warn_of_idle_settings
from rlcourse.training.loop import Callback, Training, loop
from rlcourse.training.parts import Plan
from rlcourse.training.preprocessing import describe_run
from rlcourse.training.remarks import shortfalls
from rlcourse.training.reporting import Log, TensorBoard
from rlcourse.training.seeds import derive_seed
from rlcourse.training.sizes import check_memory
from rlcourse.training.stopping import StopButton


class FinishedError(UsageError):
    """A run has had its budget. With `overshot`, it has had more."""

    overshot = False


def run_session(
    plan: Plan,
    folder: Folder,
    *,
    device: str | torch.device,
    extra: Sequence[Callback],
    progress: bool,
    resuming: Record | None,
    button: StopButton,
) -> Training:
    """Train to the plan's budget. Whatever can be refused is refused before anything is written."""
    config, parts, source = plan.config, plan.parts, plan.source
    for callback in extra:
        if not isinstance(callback, Callback):
            raise UsageError(
                f"A callback must be an instance of rl.Callback, not {callback!r}. "
                "For a stop condition, use rl.StopWhen(lambda env, step: ...)."
            )
    with ExitStack() as stack:
        stack.enter_context(torch_settings(config.loop.threads))
        build_env = partial(parts.build_env, config, resuming)
        env = stack.enter_context(build_env())
        stored = folder.checkpoint if resuming else None
        if resuming:
            resuming.check_fits(env)
        envs = training_envs(env, build_env, config, stack)
        spaces = env.observation_space, env.action_space
        build = partial(parts.build_agent, config, *spaces, stored=stored)
        agent, remark = build_on_device(build, device)
        if source:
            source.start(agent, config)
            for each in envs:
                Normalisers(each).load_state_dict(source.statistics or {})
        check_memory(agent)
        agent.prepare_to_train()
        _check_state(agent)
        # A learner's callback might replace what a graph has recorded.
        if all(type(callback).__module__.startswith("rlcourse.") for callback in extra):
            use_graphs(agent)
        record = resuming or Record(
            preset=plan.preset,
            config={},
            parts=parts.names(),
            spaces=describe_spaces(env),
            device=str(agent.device),
            init=source.describe() if source else None,
            code=plan.code,
        )

        log, settings = Log(config, folder), config.loop
        callbacks: list[Callback] = []
        if settings.evaluates:
            callbacks += [Evaluator(config, evaluation_envs(env, build_env, config, stack), folder)]
        callbacks += [log, *([TensorBoard(folder)] if settings.tensorboard else [])]
        if settings.render or settings.video_every:
            callbacks += [Spectator(config, env, folder)]
        checkpoints = Checkpoints(folder)
        callbacks += [checkpoints, *extra]
        for callback in callbacks:
            stack.callback(callback.close)

        warn_of_idle_settings(plan, env, agent)
        description = "\n".join(filter(None, [describe_run(plan, env, agent), remark]))
        if progress:
            print(description, flush=True)
        if progress and not is_temporary(folder.path):
            print(f"Folder: {as_typed(folder.path)}", flush=True)

        stack.enter_context(locked(folder.path))
        if not resuming:
            if folder.never_began():
                folder.clear()
            folder.check_unused()
        training = Training(config, agent, envs, Tables.open(folder.path))
        stack.enter_context(seeded(derive_seed(settings.seed, "torch"), agent.device))
        rebuilt = _restore(training, folder) if resuming else True
        folder.write_record(record.model_copy(update={"config": dict(config)}))
        for table in training.tables:
            table.keep_until(training.clock.step)

        button.on_press(training.interrupt)  # which waits for the step to end
        for callback in callbacks:
            callback.on_start(training)
        for line in description.splitlines():
            log.logger.debug(line)  # which reaches the file alone
        if not rebuilt:
            log.logger.warning(
                "The environment did not repeat an unfinished game from its seed and actions, "
                "so a new game starts. To resume exactly, draw its randomness from self.np_random."
            )
        try:
            loop(training, callbacks)
        except TaskError as error:
            raise DivergedError(
                f"{error} at step {training.clock.step + 1:,}. The likely cause is in the "
                "environment: a division by zero, or unstable physics. The last checkpoint is "
                "unharmed."
            ) from None
        except Exception as error:
            # The agent is between two updates then. A sweep's run starts afresh after the fix.
            step = training.clock.step
            if raised_by_env(error) and step >= EARLY_STEPS and not record.code:
                checkpoints.save(training)
                error.add_note(f"The run was saved at step {step:,}, and can resume.")
            raise
        with button.saving():
            checkpoints.save(training)  # before the last evaluation, which can be long
        for callback in callbacks:
            callback.on_end(training)
        facts = training.clock.step, agent.policy_state(), training.tables.evaluations
        for line in () if training.interrupted else shortfalls(config, *facts, agent.is_subclassed):
            (log.logger.info if record.code else log.logger.warning)(line)  # a sweep says it once
    return training


def _check_state(agent: Agent) -> None:
    """A network or optimiser that no checkpoint holds would come back new, without any error."""
    if not agent.is_subclassed:
        return
    state = agent.state_dict()
    with TemporaryDirectory() as scratch:  # to refuse now what a run folder cannot hold
        save_state(Path(scratch, "state"), {"agent": state})
    saved = {tensor.data_ptr() for tensor in tensors_in(state if agent.policy_state() else {})}
    listed = {n: getattr(agent, n) for n in agent.policy_attributes} | agent.training_parts()
    saves_by_hand = all(type(agent).state_dict is not kind.state_dict for kind in BUILT_IN)
    for name, part in vars(agent).items():
        weights = [*part.parameters()] if isinstance(part, torch.nn.Module) else []
        lost = any(w.requires_grad for w in weights) and not saved & {w.data_ptr() for w in weights}
        if isinstance(part, torch.optim.Optimizer) and not saves_by_hand:
            lost = all(part is not each for each in listed.values())  # it has no tensors yet
        if lost:
            warn(
                f"{type(agent).__name__}.{name} is not saved, so a loaded run would lack what it "
                "learned. List it in policy_attributes if acting needs it, and otherwise in "
                "training_attributes, under a name that the parent class does not save already."
            )


def is_finished(checkpoint: Mapping[str, Any], config: Config, evaluations: Table) -> bool:
    """Whether the budget is spent, and the last evaluation too is done."""
    settings = config.loop
    spent = checkpoint["step" if settings.steps else "episode"]
    budget = settings.steps or settings.episodes
    is_evaluated = evaluations.ends_at(checkpoint["step"]) or not settings.evaluates
    return spent > budget or (spent == budget and is_evaluated)


def _restore(training: Training, folder: Folder) -> bool:
    state = load_state(folder.checkpoint)
    with explaining_misfit(folder.checkpoint):
        rebuilt = training.load_state_dict(state)
    if is_finished(state, training.config, training.tables.evaluations):
        spent, budget, unit = training.progress()
        finished = FinishedError(
            f"This run has had {spent:,} {unit}s already. To go on, give a larger total, "
            f"such as {unit}s={2 * spent} (--{unit}s {2 * spent} on the command line)."
        )
        finished.overshot = spent > budget
        raise finished
    return rebuilt
